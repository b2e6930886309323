"""A record's cells as amounts, labels and flags. A cell that cannot be read is a fault of its row."""

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from chai_hf.data.exports.chats import Row
from chai_hf.data.exports.columns import FEES, FLAGS, Headers
from chai_hf.data.exports.times import is_clock, is_date
from chai_hf.data.exports.words import MOVES, RESULTS, Vocabulary, is_false, is_null, is_true, word_key
from chai_hf.data.options import Options
from chai_hf.data.records import Broken, Records
from chai_hf.data.report import Report
from chai_hf.dialogue.money import AmbiguousAmount, find_currency, parse_amount

_SPARE = (*FEES.values(), "best_bid")
"""Amounts that a dialogue can do without."""
AMOUNTS = ("list_price", "floor", "price", "sold_price", "buyer_target", *_SPARE)
_IDS = ("dialogue_id", "listing_id", "message_id")
_TEXTS = (*_IDS, "title", "description", "category", "content")
_LABELS = {"role": "role", "type": "type", "outcome": "outcome", "listing_outcome": "outcome"}
_EXAMPLES = {"role": "seller", "type": "message", "outcome": "deal"}
_HIDDEN = re.compile(
    r"(?:private|internal|staff|agents?|team|admins?)(?:only|note)?|deleted|removed|draft|hidden|unsent|note"
)
_TOTAL = re.compile(r"(?:\S*\d\S* )?(?:(?:grand |sub-? ?)?totals?|sum|summe|gesamt|average)(?: ?[:(].*)?", re.I)
_ROUNDED = re.compile(r"\d(?:[.,]\d+)?[eE]\+\d+|\d{15}0+")
"""A spreadsheet keeps 15 digits of a number, and may save still fewer."""
_IF_ROUNDED = {
    "dialogue_id": "chats may have been merged",
    "listing_id": "listings may have been merged",
    "message_id": "they were not used to find repeats or the order",
}


class CellReader:
    """Reads the rows of one load, and tells the report how. `ambiguous` is set once an amount reads in two ways."""

    def __init__(self, options: Options, report: Report) -> None:
        self.options, self.report = options, report
        self.headers, self.words = Headers(options), Vocabulary(options)
        self.ambiguous = False
        self._files = 0

    def read(self, records: Records, columns: Mapping[Any, str], table: bool = True) -> list[Row]:
        """One row for each record. The report shows every header and word of a `table`, and else the unusual ones."""
        self._files += 1
        named = {column: header for header, column in columns.items()}
        rows: list[Row] = [
            {"place": place, "file": self._files} | _filled(record, columns, table) for place, record in records
        ]
        for at, (row, (_, record)) in enumerate(zip(rows, records, strict=True)):
            if table and _is_total(row, record, at == len(rows) - 1):
                rows[at] = {"place": row["place"], "file": row["file"], "total": True}
        self._check_ids(rows, named)
        marks = {
            mark[1]
            for row in rows
            for column in AMOUNTS
            if isinstance(row.get(column), str) and (mark := re.search(r"\d([.,])\d{1,2}(?![\d.,])", row[column]))
        }
        for header in dict.fromkeys(header for _, record in records for header in record):
            if table or columns.get(header) != header:
                self.report.read_as("Columns", header, columns.get(header))
        for row, (_, record) in zip(rows, records, strict=True):
            if isinstance(record, Broken):
                for column in row.keys() - {"place", "file", "dialogue_id"}:  # its cells may have shifted
                    del row[column]
                self.fault(row, record.problem)
            elif not is_remark(row) or not table:
                where = {
                    column: f", column {named[column]!r}" if table else f".{named[column]}"
                    for column in named.keys() & row
                }
                self._labels(row, where, table)
                self._amounts(row, where, named, marks)
        return rows

    def check_ignored(self, records: Sequence[Mapping[Any, Any]], columns: Mapping[Any, str]) -> None:
        """Name the ignored headers of turns, and point out one that seems to hold times or to mark private rows."""
        ordered = {"timestamp", "date", "turn"} & {*columns.values()}
        for header in dict.fromkeys(header for record in records for header in record if header not in columns):
            self.report.read_as("Columns", header, None)
            cells = {str(record[header]) for record in records if not is_null(record.get(header))}
            if len(cells) < 2 or self.headers.is_mapped(header):
                continue
            if not ordered and all(map(is_date, cells)):
                fix = self.options.example("columns", (header, "timestamp"))
                self.report.doubt(f"column {header!r}", f"its times are not used; to sort by them, give {fix}")
            elif len(cells) < 10 and any(map(_hides, cells)):
                fix = self.options.example("columns", (header, "visibility"))
                self.report.doubt(f"column {header!r}", f"if it marks private rows, give {fix}", "What was said")

    def fault(self, row: Row, problem: str, where: str = "") -> None:
        """Report a fault that drops the row's dialogue."""
        self.report.fault(row["place"], problem, where)
        row.setdefault("fault", f"{row['place']}{where}: {problem}")

    def _check_ids(self, rows: list[Row], named: Mapping[str, Any]) -> None:
        """Warn of a column whose long ids are all rounded, since some of any ids end in 0."""
        for column, harm in _IF_ROUNDED.items():
            long = [row for row in rows if re.fullmatch(r"\d{16,}|[\d.,]+[eE]\+\d+", str(row.get(column)))]
            if long and all(_ROUNDED.fullmatch(row[column]) for row in long):
                cause = f"a spreadsheet rounded the ids, so {harm}; export the file again, with that column as text"
                self.report.doubt(f"column {named[column]!r}", cause, "What belongs together")
                for row in long if column == "message_id" else ():
                    del row[column]

    def _labels(self, row: Row, where: Mapping[str, str], table: bool) -> None:
        row["written_type"] = word_key(row.get("type"))
        if "role" in row and "seller_id" in row and self._role(row) is None:
            row["role"] = "seller" if word_key(row["role"]) == word_key(row["seller_id"]) else "buyer"
        row["passing"] = MOVES.get(word_key(row.get("outcome"))) in ("decline", "lapse")
        for column in ("type", "role", "outcome", "listing_outcome"):
            if column not in row:
                continue
            kind, word = _LABELS[column], row[column]
            meaning = self.words.read(kind, word)
            if table or meaning != word:
                self.report.read_as(f"{kind.title()}s", word, meaning)
            row[column] = meaning or word
            if meaning == "note":
                row["hidden"] = True
            elif meaning is None and kind == "outcome":
                fix = self.options.example("outcomes", (word, "deal"))
                self.report.fault(
                    row["place"], f"unknown outcome {str(word)[:40]!r}, ignored; map it, as in {fix}", where[column]
                )
            elif meaning is None and not row.get("hidden") and "system" not in (row.get("type"), self._role(row)):
                fix = self.options.example(f"{kind}s", (word, _EXAMPLES[kind]))
                self.fault(row, f"unknown {kind} {str(word)[:40]!r}; say what it means, as in {fix}", where[column])
            elif meaning is None:
                row[column] = "system"
        spoken = row.get("type", "message") in ("message", "offer", "reject", "quit") and not row.get("hidden")
        if "role" not in row and spoken and row.keys() & {"type", "content", "price"}:
            self.fault(row, "no role is given; write 'buyer', 'seller' or 'system'")

    def _role(self, row: Row) -> str | None:
        return self.words.read("role", row["role"]) if "role" in row else None

    def _amounts(self, row: Row, where: Mapping[str, str], named: Mapping[str, Any], marks: set[str]) -> None:
        row["currencies"] = []
        for column in (column for column in AMOUNTS if column in row):
            cell, header = row.pop(column), str(named[column])
            if column == "price" and (row.get("hidden") or row.get("type") == "refund"):
                continue
            try:
                free = column in _SPARE and word_key(cell) == "free"
                amount = 0.0 if free else _amount(cell, self.options.decimal, marks == {","})
            except AmbiguousAmount as error:
                fix = " or ".join(self.options.example("decimal", mark) for mark in ",.")
                self.fault(row, f"{error}, or name the decimal mark with {fix}", where[column])
                self.ambiguous |= not marks
            except ValueError as error:
                if column in _SPARE:
                    self.report.fault(row["place"], f"{error}; the chat was kept, without it", where[column])
                else:
                    self.fault(row, str(error), where[column])
            else:
                if amount or column not in ("price", "sold_price"):
                    row[column] = amount / 100 if re.search(r"(?<![a-z])(?:cents|pence)", header, re.I) else amount
                if amount and column == "sold_price" and re.match("listing|item", header, re.I):
                    row.setdefault("listing_outcome", "deal")
                if currency := isinstance(cell, str) and find_currency(cell):
                    row["currencies"].append(currency)
                elif unit := find_currency(re.split(r"[ _(\[]", header.upper())[-1]):
                    row["unit"] = unit


def is_remark(row: Row) -> bool:
    """Whether a row is a total or a remark, and no part of a dialogue."""
    return row.keys() <= {"place", "file", "dialogue_id", "message_id", "total"}


def _is_total(row: Row, record: Mapping[Any, Any], last: bool) -> bool:
    """A total has no speaker, and its label under any column. On the last row it may be sums alone."""
    first = next((cell for cell in record.values() if not is_null(cell)), None)
    labels = [cell for cell in (first, row.get("dialogue_id")) if _TOTAL.fullmatch(str(cell)[:80])]
    sums = last and "list_price" in row and row.keys() <= {"place", "file", *AMOUNTS}
    return sums or (bool(labels) and row.get("role") in (None, *labels))


def _hides(cell: Any) -> bool:
    """Whether a cell says, in a word, that the other side did not see its row."""
    return _HIDDEN.fullmatch(word_key(cell)) is not None


def _is_set(cell: Any) -> bool:
    """A flag is set by a yes, or by the time at which it was."""
    return is_true(cell) or is_date(cell)


def _refund(cell: Any) -> float:
    """The amount that was paid back. A word or a date stands for all of it."""
    if _is_set(cell) or RESULTS.get(word_key(cell)) == "refund":
        return math.inf
    with suppress(ValueError):
        return abs(parse_amount(cell))
    return 0


def _filled(record: Mapping[Any, Any], columns: Mapping[Any, str], table: bool) -> Row:
    row: Row = {}
    for header, column in columns.items():
        value = record.get(header)
        if column in _TEXTS and isinstance(value, str):
            if not table or (value.strip() and value not in ("NULL", "\\N", "#N/A")):
                row[column] = unicodedata.normalize("NFC", value.strip()) if table else value
        elif is_null(value):
            continue
        elif column in FLAGS:
            flagged = is_false(value) if column == "public" else column == "private" and _is_set(value)
            if flagged or _hides(value):
                row["hidden"] = True
            elif column == "visibility" and MOVES.get(word_key(value)) in ("accept", "decline", "lapse"):
                row["offer_status"] = value  # one status column serves both messages and offers
        elif column == "refunded":
            row[column] = max(row.get(column, 0), _refund(value))
        else:
            row[column] = str(value).removesuffix(".0") if column in _TEXTS and not isinstance(value, list) else value
    if "date" in row and ("timestamp" not in row or is_clock(row["timestamp"])):
        day = str(row["date"]).removesuffix(" 00:00:00")
        row["timestamp"] = f"{day} {row['timestamp']}" if "timestamp" in row and not re.search(r"\d:\d", day) else day
    return row


def _amount(cell: Any, decimal: str | None, commas: bool) -> float:
    if isinstance(cell, str) and re.fullmatch(r"\d(?:[.,]\d+)?[eE][-+]?\d+", cell):
        cell = float(cell.replace(",", "."))
    if decimal is None and commas and isinstance(cell, str):
        if re.search(r"\d,\d{3}(?!\d)", cell):
            raise AmbiguousAmount(f"{cell[:40]!r} is ambiguous among prices with decimal commas; write it as they are")
        decimal = ","
    amount = parse_amount(cell, decimal)
    if amount < 0:
        raise ValueError(f"must not be negative, and is {amount:.12g}")
    return amount
