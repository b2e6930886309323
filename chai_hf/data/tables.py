"""A table with one row a turn to dialogues in the public shape."""

import re
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any

from chai_hf.data.columns import find_columns, meaning
from chai_hf.data.records import Records
from chai_hf.data.words import MOVES, is_null, read_result
from chai_hf.dialogue.keys import SPEAKERS, fold
from chai_hf.dialogue.money import find_currency, parse_amount

AMOUNTS = ("list_price", "floor", "price", "sold_price", "buyer_target")
TEXTS = ("dialogue_id", "title", "description", "category", "content")
PER_DIALOGUE = (
    *("title", "description", "category", "list_price", "currency", "floor", "extras"),
    *("outcome", "sold_price", "buyer_target"),
)
_SIGNS = {"EUR": "€", "GBP": "£", "JPY": "¥", "CNY": "¥", "INR": "₹", "KRW": "₩", "RUB": "₽", "TRY": "₺", "PLN": "zł"}
_SIGNS |= dict.fromkeys(("USD", "CAD", "AUD", "NZD", "MXN", "SGD", "HKD", "BRL"), "$")
_SIGNS |= dict.fromkeys(("SEK", "NOK", "DKK"), "kr") | {"CZK": "Kč"}

Row = dict[str, Any]


def holds_turns(records: Records) -> bool:
    """Whether the records are turns rather than whole dialogues."""
    if not records or not all(isinstance(record, Mapping) for _, record in records):
        return False
    first = records[0][1]
    return not {"messages", "events", "agent_turn"} & first.keys() and any(
        (meaning(header) or ("",))[0] == "role" for header in first
    )


def group_turns(records: Records, decimal: str | None, notes: list[str]) -> Records:
    """Gather turns into dialogues, in order of first appearance. A cell that cannot be read is a `ValueError`."""
    columns = find_columns(list(dict.fromkeys(header for _, record in records for header in record)))
    rows = [{"place": place} | _cells(record, columns) for place, record in records]
    _refuse_split_cells(rows)
    used = [row for row in rows if len(row) > 1 and not _is_footer(row)]
    if skipped := [row["place"] for row in rows if len(row) > 1 and _is_footer(row)]:
        notes.append(f"skipped as totals or remarks: {', '.join(skipped[:5])}{' and more' * (len(skipped) > 5)}")
    commas = _uses_decimal_commas(used)
    units = [unit for name in AMOUNTS if (unit := find_currency(str(columns.get(name, ""))))]
    for row in used:
        _read_row(row, columns, decimal, commas)

    dialogues: Records = []
    reordered = 0
    for name, group in _groups(used).items():
        turns = [row for row in group if "role" in row]
        ordered = _in_order(turns)
        reordered += ordered != turns
        dialogues.append((group[0]["place"], _dialogue(name, group, ordered, units)))
    if reordered:
        notes.append(f"turns were sorted by their number or time in {reordered:,} of the dialogues")
    return dialogues


def _cells(record: Mapping[str, Any], columns: Mapping[str, Any]) -> Row:
    """The cells that are filled, by column."""
    row: Row = {}
    for column, header in columns.items():
        value = record.get(header)
        if column in TEXTS and isinstance(value, str):
            if value.strip() and value not in ("NULL", "\\N", "#N/A"):
                row[column] = value.strip()
        elif not is_null(value):
            row[column] = str(value).removesuffix(".0") if column in TEXTS else value
    return row


def _refuse_split_cells(rows: list[Row]) -> None:
    """A line break outside quotes leaves the rest of a message in a row of its own, where it looks like an id."""
    for above, row, below in zip(rows, rows[1:], rows[2:], strict=False):
        inside = "role" in above and "role" in below and below.get("dialogue_id") in (None, above.get("dialogue_id"))
        if inside and row.keys() == {"place", "dialogue_id"} and row["dialogue_id"] != above.get("dialogue_id"):
            raise ValueError(
                f"{row['place']}: {row['dialogue_id'][:40]!r} stands alone inside a dialogue; "
                "put double quotes around any cell that has a line break, or remove the row"
            )


def _is_footer(row: Row) -> bool:
    if "role" in row or "type" in row or "content" in row:
        return False
    label = row.get("dialogue_id") or row.get("title") or ""
    return row.keys() == {"place", "dialogue_id"} or fold(label) in ("total", "totals", "grandtotal", "sum")


def _uses_decimal_commas(rows: list[Row]) -> bool:
    """Whether some amount has a comma before its cents, and none has a point there."""
    cells = [row[column] for row in rows for column in AMOUNTS if isinstance(row.get(column), str)]
    return {match[1] for cell in cells if (match := re.search(r"\d([.,])\d{1,2}(?![\d.,])", cell))} == {","}


def _read_row(row: Row, columns: Mapping[str, Any], decimal: str | None, commas: bool) -> None:
    """Turn the row's amounts into numbers and its labels into the usual words."""
    place = row["place"]
    row["currencies"] = []
    for column in AMOUNTS:
        if column in row:
            cell = row[column]
            if isinstance(cell, str) and (currency := find_currency(cell)):
                row["currencies"].append(currency)
            try:
                row[column] = _amount(cell, decimal, commas)
            except ValueError as error:
                hint = (
                    ", or name the decimal mark with decimal=',' or decimal='.'" if re.search(r"\d", str(cell)) else ""
                )
                raise ValueError(f"{place}, column {columns[column]!r}: {error}{hint}") from None
    for column, words, fix in (
        ("role", SPEAKERS, "write 'buyer' or 'seller'"),
        ("type", MOVES, "write message, offer, accept, reject or quit, or leave it empty"),
    ):
        if column in row:
            if fold(row[column]) not in words:
                cell = str(row[column])[:40]
                raise ValueError(f"{place}, column {columns[column]!r}: unknown {column} {cell!r}; {fix}")
            row[column] = words[fold(row[column])]
    if "role" not in row and row.keys() & {"type", "content", "price"}:
        raise ValueError(f"{place}, column {columns['role']!r}: no role is given; write 'buyer' or 'seller'")
    if row.get("sold_price") == 0:
        del row["sold_price"]


def _amount(cell: Any, decimal: str | None, commas: bool) -> float:
    if isinstance(cell, str) and re.fullmatch(r"\d(?:[.,]\d+)?[eE][-+]?\d+", cell):
        return parse_amount(float(cell.replace(",", ".")))
    if decimal is None and commas and isinstance(cell, str):
        if re.search(r"\d,\d{3}(?!\d)", cell):
            raise ValueError(f"{cell[:40]!r} is ambiguous among prices with decimal commas; write it as they are")
        decimal = ","
    return parse_amount(cell, decimal)


def _groups(rows: list[Row]) -> dict[str, list[Row]]:
    """Rows by dialogue. A row with no id continues the one above, as merged cells do, unless dialogues interleave."""
    groups: dict[str, list[Row]] = {}
    name, interleaved = None, False
    for row in rows:
        previous, name = name, row.get("dialogue_id", name)
        if name is None:
            raise ValueError(f"{row['place']}: no dialogue_id; give each row the id of its dialogue")
        interleaved |= name != previous and name in groups
        groups.setdefault(name, []).append(row)
    if interleaved and (nameless := next((row for row in rows if "dialogue_id" not in row), None)):
        raise ValueError(f"{nameless['place']}: no dialogue_id, and the dialogues are interleaved; fill it in")
    return groups


def _in_order(turns: list[Row]) -> list[Row]:
    """Sorted by turn number or ISO time where every turn has one, and else as they stand."""
    keys: list[Callable[[Row], Any]] = [
        lambda row: parse_amount(row["turn"]),
        lambda row: datetime.fromisoformat(str(row["time"])),
    ]
    for key in keys:
        try:
            return sorted(turns, key=key)
        except (KeyError, TypeError, ValueError):
            continue
    return turns


def _dialogue(name: str, rows: list[Row], turns: list[Row], units: list[str]) -> dict[str, Any]:
    facts = {column: _shared(name, rows, column) for column in PER_DIALOGUE}
    extras = facts["extras"]
    return {
        "id": name,
        "listing": {column: facts[column] for column in ("title", "description", "category", "floor")}
        | {
            "price": facts["list_price"],
            "currency": _currency(rows, facts["currency"]) or next(iter(units), None),
            "extras": re.split(r"[,;|]", extras) if isinstance(extras, str) else extras,
        },
        "messages": [{column: row.get(column) for column in ("role", "type", "content", "price")} for row in turns],
    } | {column: facts[column] for column in ("outcome", "sold_price", "buyer_target")}


def _shared(name: str, rows: list[Row], column: str) -> Any:
    """The one value that a dialogue's rows give for `column`, on whichever of them it stands."""
    filled = [row for row in rows if column in row]
    if column == "outcome":
        known = [row | {column: read_result(row[column])} for row in filled]
        filled = [row for row in known if row[column] in ("deal", "no_deal")] or filled[-1:]
    for row in filled[1:]:
        here, there = (" ".join(str(each[column]).casefold().split()) for each in (row, filled[0]))
        if here != there:
            raise ValueError(
                f"{row['place']}: dialogue {name[:40]!r} has the {column} {here[:40]!r} here and {there[:40]!r} in "
                f"{filled[0]['place']}; make them agree, or give each dialogue an id of its own"
            )
    return filled[0][column] if filled else None


def _currency(rows: list[Row], currency: Any) -> Any:
    for row in rows:
        for found in row["currencies"]:
            currency = currency or found
            if _sign(found) != _sign(str(currency)):
                raise ValueError(f"{row['place']}: a price in {found} in a dialogue in {currency}; use one currency")
    return currency


def _sign(currency: str) -> str:
    return "$" if currency.endswith("$") else _SIGNS.get(currency.strip().upper(), currency.strip())
