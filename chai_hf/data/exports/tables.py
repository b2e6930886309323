"""Tables with one row a turn, to chats."""

from collections.abc import Mapping
from typing import Any

from chai_hf.data.exports.cells import CellReader, is_remark
from chai_hf.data.exports.chats import Chat, Row
from chai_hf.data.exports.columns import REQUIRED, Headers
from chai_hf.data.exports.words import word_key
from chai_hf.data.records import DIALOGUE_KEYS, Broken, Records, flatten


def holds_turns(records: Records, headers: Headers) -> bool:
    """Whether the records are turns rather than whole dialogues."""
    if not records or not all(isinstance(record, Mapping) for _, record in records):
        return False
    first = flatten(next((record for _, record in records if record), {}))
    whole = any(isinstance(first.get(key), list | tuple) for key in DIALOGUE_KEYS)
    return not whole and any((headers.meaning(header) or ("",))[0] in ("role", "content") for header in first)


def read_table(records: Records, reader: CellReader) -> tuple[list[Row], dict[Any, str]]:
    """The rows of one table, each with the id of its dialogue, and the columns of its headers."""
    records = [(place, record if isinstance(record, Broken) else flatten(record)) for place, record in records]
    cells = [record for _, record in records]
    columns = reader.headers.find(cells)
    needed = REQUIRED if reader.options.listings is None else ("dialogue_id", "role", "content")
    reader.headers.require(columns, needed, dict.fromkeys(header for record in cells[:50] for header in record))
    rows = reader.read(records, columns)
    reader.check_ignored(cells, columns)
    for above, row, below in zip(rows, rows[1:], rows[2:], strict=False):
        inside = "role" in above and "role" in below and below.get("dialogue_id") in (None, above.get("dialogue_id"))
        rest = row.get("dialogue_id") or row.get("message_id")
        if inside and is_remark(row) and len(row) == 3 and rest not in (None, above.get("dialogue_id")):
            fix = "put double quotes around any cell that has a line break, or remove the row"
            reader.fault(row, f"{str(rest)[:40]!r} stands alone inside a dialogue; {fix}")
            row["dialogue_id"] = above.get("dialogue_id")
    if skipped := [row["place"] for row in rows if len(row) > 2 and is_remark(row)]:
        reader.report.notes.append(
            f"skipped as totals or remarks: {', '.join(skipped[:5])}{' and more' * (len(skipped) > 5)}"
        )
    return _with_ids(
        [row for row in rows if not is_remark(row) and row.keys() != {"place", "file", "fault"}], reader
    ), columns


def group_rows(tables: list[list[Row]]) -> list[Chat]:
    """Chats in order of first appearance. An id goes on in a later file, unless it is about another listing there."""
    chats: list[Chat] = []
    earlier: dict[str, list[Chat]] = {}
    for rows in tables:
        groups: dict[str, list[Row]] = {}
        for row in rows:
            groups.setdefault(row["dialogue_id"], []).append(row)
        for name, group in groups.items():
            namesakes = earlier.setdefault(name, [])
            if begun := next((chat for chat in namesakes if _same_listing(chat.rows, group)), None):
                begun.rows += group
            else:
                chats.append(
                    Chat(group[0]["place"], {"id": f"{name}#{len(namesakes) + 1}" if namesakes else name}, group)
                )
                namesakes.append(chats[-1])
    return chats


def _with_ids(rows: list[Row], reader: CellReader) -> list[Row]:
    """A row with no id continues the one above, as merged cells do, unless dialogues interleave."""
    names = [row["dialogue_id"] for row in rows if row.get("dialogue_id")]
    interleaved = len(set(names)) <= sum(a != b for a, b in zip(names, names[1:], strict=False))
    kept: list[Row] = []
    for row in rows:
        if row.get("dialogue_id"):
            kept.append(row)
        elif kept and not interleaved:
            kept.append(row | {"dialogue_id": kept[-1]["dialogue_id"]})
        else:
            cause = ", and the dialogues are interleaved" if kept else ""
            reader.fault(row, f"no dialogue_id{cause}, so the row was left out; fill it in")
    return kept


def _same_listing(rows: list[Row], others: list[Row]) -> bool:
    for column in ("listing_id", "title"):
        ours, theirs = ({word_key(row[column]) for row in each if column in row} for each in (rows, others))
        if ours and theirs:
            return bool(ours & theirs)
    return True
