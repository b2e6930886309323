"""The rows of each chat in the order in which they were written, with a warning where that is in doubt."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC
from itertools import pairwise

from chai_hf.data.exports.chats import Chat, Row
from chai_hf.data.exports.times import day_orders, is_clock, read_time, seconds
from chai_hf.data.options import Options
from chai_hf.data.report import Report
from chai_hf.dialogue.schema import BUYER, SELLER

Keys = Sequence[float | None]
SKEW = 15 * 60
"""Clocks in different zones are at least this many seconds apart."""


def put_in_order(chats: list[Chat], options: Options, report: Report) -> None:
    """Sort by turn number or time. Ties, and rows with neither, follow the direction in which the file runs."""
    files = defaultdict(list)
    for chat in chats:
        if len(chat.rows) > 1:
            files[chat.rows[0]["file"]].append(chat)
    moved = 0
    for group in files.values():
        orders = day_orders((row.get("timestamp") for chat in group for row in chat.rows), options.date_order)
        keys = [_keys(chat, orders, options, report) for chat in group]
        directions = [_direction(each) or _id_direction(chat.rows) for chat, each in zip(group, keys, strict=True)]
        usual = -1 if options.newest_first else _sign(sum(directions))
        clocks = _clocks(group, keys)
        for chat, each, direction, own in zip(group, keys, directions, clocks, strict=True):
            rows = chat.rows[::own] if own else _sort(chat, each, direction or usual, options, report)
            if own:
                report.doubt(
                    chat.name, "each side seems to be on its own clock, so the times were not used; export one zone"
                )
            moved += rows != chat.rows
            chat.rows = rows
        _check_blocks(group, keys, report)
        if not usual:
            _check_openings(group, options, report)
    if moved:
        report.notes.append(f"turns were put in order in {moved:,} of the dialogues")


def _keys(chat: Chat, orders: Sequence[bool], options: Options, report: Report) -> Keys:
    """Of the ways to read a chat's times, the likeliest."""
    turns = [_number(row.get("turn")) for row in chat.rows]
    cells = [str(row["timestamp"]) if "timestamp" in row else None for row in chat.rows]
    if not any(cells) or (None not in turns and len(set(turns)) > 1):
        return turns
    readings: list[Keys] = []
    dated = not all(is_clock(cell) for cell in cells if cell)
    for day_first in orders:
        times = [read_time(cell, day_first) if cell and not (dated and is_clock(cell)) else None for cell in cells]
        zoned = [time.tzinfo for time in times if time and time.tzinfo]
        readings += [[seconds(time, zone) if time else None for time in times] for zone in (*zoned[:1], UTC)]
    keys = min(readings, key=_oddness)
    for row, cell, key in zip(chat.rows, cells, keys, strict=True):
        if cell and key is None:
            report.fault(row["place"], "cannot read the time; write it like 2026-03-04 10:03")
    if len({tuple(_ranking(reading)) for reading in readings}) > 1:
        dates = " or ".join(options.example("date_order", order) for order in ("dmy", "mdy"))
        cause = f"day and month can be swapped; give {dates}" if len(orders) > 1 else "only some times have a zone"
        report.doubt(chat.name, f"the likelier reading was taken, but {cause}")
    if not dated and _is_shuffled(keys):
        report.doubt(chat.name, "the times have no date, so the file's order was kept; export the dates too")
        return turns
    return keys


def _oddness(keys: Keys) -> tuple[bool, float]:
    """A file is more likely to run one way than to be shuffled, and a chat to be short than long."""
    return _is_shuffled(keys), max(_known(keys), default=0) - min(_known(keys), default=0)


def _sort(chat: Chat, keys: Keys, direction: int, options: Options, report: Report) -> list[Row]:
    rows, known = chat.rows, _known(keys)
    timed = any("timestamp" in row for row in rows)
    if timed and len(set(known)) < 2 and not direction:
        fix = options.example("newest_first", True)
        report.doubt(chat.name, f"the times do not show it, so the file's order was kept; if it is wrong, give {fix}")
    if len(set(known)) < 2 and direction < 0 and not options.newest_first:
        report.doubt(chat.name, "no times show it, so it was reversed, as its message ids or the other chats run")
    if direction < 0:
        rows, keys = rows[::-1], keys[::-1]
    ids = [_number(row.get("message_id")) for row in rows]
    by_id = _ranking(ids)
    if None not in ids and len(set(known)) > 1 and _is_sorted([keys[at] for at in by_id]):
        return [rows[at] for at in by_id]
    if not _is_sorted(keys) and len(set(known)) < len(keys):
        report.doubt(chat.name, "the rows are shuffled, and some share a time or have none; add a turn column")
    return [rows[at] for at in _ranking(keys)]


def _clocks(chats: list[Chat], keys: list[Keys]) -> list[int]:
    """The direction of each chat whose sides keep different clocks. In a shuffled file, some only look like that."""
    pairs = list(zip((chat.rows for chat in chats), keys, strict=True))
    clocks = [_own_clocks(rows, each) if any("timestamp" in row for row in rows) else 0 for rows, each in pairs]
    shuffled = sum(any(map(_is_shuffled, _sides(rows, each))) for rows, each in pairs)
    return clocks if sum(map(abs, clocks)) > shuffled else [0] * len(chats)


def _own_clocks(rows: list[Row], keys: Keys) -> int:
    """The direction of a chat in which each side's times run one way, but sorting would pull the sides apart."""
    for direction in (1, -1) if _is_shuffled(keys) else ():
        steps = [direction * (late - early) for early, late in pairwise(_known(keys))]
        if min(steps) <= -SKEW and all(_is_sorted(side[::direction]) for side in _sides(rows, keys)):
            return direction if _changes([rows[at] for at in _ranking(keys)]) < _changes(rows) else 0
    return 0


def _sides(rows: list[Row], keys: Keys) -> list[Keys]:
    return [[key for row, key in zip(rows, keys, strict=True) if row.get("role") == role] for role in (BUYER, SELLER)]


def _check_blocks(chats: list[Chat], keys: list[Keys], report: Report) -> None:
    """A file that was sorted by two clocks has all of one side's turns, a long gap, and then all of the other's."""
    long, apart = 0, []
    for chat, each in zip(chats, keys, strict=True):
        roles = [row.get("role") for row in chat.rows]
        if min(roles.count(BUYER), roles.count(SELLER)) > 1:
            long += 1
            gaps = [late - early for early, late in pairwise(sorted(_known(each)))]
            if _changes(chat.rows) == 1 and max(gaps, default=0) >= SKEW:
                apart.append(chat)
    for chat in apart if 2 * len(apart) > long else ():
        report.doubt(chat.name, "one side says everything first, as if each were on its own clock; export one zone")


def _check_openings(chats: list[Chat], options: Options, report: Report) -> None:
    """With no times, a log that runs backwards shows in who has the first word and who the last."""
    odd = [chat for chat in chats if (chat.rows[0].get("role"), chat.rows[-1].get("role")) == (SELLER, BUYER)]
    usual = [chat for chat in chats if chat.rows[0].get("role") == BUYER]
    ends_with_buyer = all(chat.rows[-1].get("role") == BUYER for chat in chats)
    fix = options.example("newest_first", True)
    for chat in odd if len(odd) > 2 and (ends_with_buyer or 4 * len(usual) < len(odd)) else ():
        report.doubt(chat.name, f"the seller opens and the buyer ends; if the log runs backwards, give {fix}")


def _ranking(keys: Keys) -> list[int]:
    """The positions in sorted order. A row with no key stays behind the one before it."""
    filled = [float("-inf")]
    for key in keys:
        filled.append(filled[-1] if key is None else key)
    return sorted(range(len(keys)), key=lambda at: filled[at + 1])


def _direction(keys: Keys) -> int:
    return _sign(sum(_sign(late - early) for early, late in pairwise(_known(keys))))


def _id_direction(rows: list[Row]) -> int:
    ids = [_number(row.get("message_id")) for row in rows]
    return 0 if _is_shuffled(ids) else _direction(ids)


def _changes(rows: list[Row]) -> int:
    return sum(a != b for a, b in pairwise(row["role"] for row in rows if row.get("role") in (BUYER, SELLER)))


def _is_sorted(keys: Keys) -> bool:
    return _known(keys) == sorted(_known(keys))


def _is_shuffled(keys: Keys) -> bool:
    return not _is_sorted(keys) and not _is_sorted(keys[::-1])


def _known(keys: Keys) -> list[float]:
    return [key for key in keys if key is not None]


def _number(cell: object) -> float | None:
    text = str(cell).strip().replace(",", ".")
    return float(text) if text.removeprefix("-").replace(".", "", 1).isdecimal() else None


def _sign(number: float) -> int:
    return (number > 0) - (number < 0)
