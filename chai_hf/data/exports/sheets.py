"""CSV text and workbooks to rows, numbered as a spreadsheet shows them."""

import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from chai_hf.data.exports.columns import REQUIRED, Headers
from chai_hf.data.records import Broken, Records

SEPARATORS = ",;\t|"
HEADER_WITHIN = 50


class _Unclosed(list[str]):
    """The cells that a line with a stray quote seems to have."""


def read_csv(text: str, headers: Headers) -> Records:
    """The rows below the header, each a dict by header."""
    lines = text.split("\n")
    declared = re.match(r'"?sep=(.)"?[,;\t ]*$', lines[0], re.IGNORECASE)
    found = {
        separator: _find_header((line[:5000].split(separator) for line in lines[:HEADER_WITHIN]), headers)
        for separator in (declared[1] if declared else SEPARATORS)
    }
    separator = max(found, key=lambda separator: len(found[separator][1]))
    start, columns = found[separator]
    if len(columns) < 2:
        raise _no_header(headers)
    return _records(list(_rows(lines[start:], separator)), start + 1, separator)


def read_workbook(data: bytes, headers: Headers, listings: bool) -> dict[str, Records]:
    """The rows of each sheet that holds chats, or of each that holds only `listings`."""
    from openpyxl import load_workbook

    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and other parts that hold no data
            book = load_workbook(io.BytesIO(data), data_only=True, read_only=True)
            filled = {sheet.title: list(_sheet_rows(sheet)) for sheet in book.worksheets}
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        raise ValueError(f"not a whole .xlsx workbook ({error}); save it again, or as CSV") from None
    sheets = {}
    for title, rows in filled.items():
        start, columns = _find_header(rows[:HEADER_WITHIN], headers)
        if len(columns) >= 2 and bool(columns & {"role", "content"}) != listings:
            width = len(rows[start])
            sheets[title] = _records([row and (row + [""] * width)[:width] for row in rows[start:]], start + 1, ",")
    if not sheets:
        raise _no_header(headers)
    return sheets


def _sheet_rows(sheet: Any) -> Iterator[list[Any]]:
    """Each row up to its last value. The size that a sheet declares counts cells that are only formatted."""
    from openpyxl.utils.escape import unescape

    sheet.reset_dimensions()
    for row in sheet.values:
        width = max((at for at, cell in enumerate(row, 1) if cell is not None), default=0)
        yield [_cell(unescape(cell)) if isinstance(cell, str) else "" if cell is None else cell for cell in row[:width]]


def _find_header(rows: Iterable[Sequence[Any]], headers: Headers) -> tuple[int, set[str]]:
    """The row that names the most columns, and those columns."""
    named = [{known[0] for cell in row if (known := headers.meaning(str(cell).strip(' "')))} for row in rows]
    return max(enumerate(named), key=lambda item: len(item[1]), default=(0, set()))


def _no_header(headers: Headers) -> ValueError:
    return ValueError(
        f"no header in the first {HEADER_WITHIN} rows; name the columns {', '.join(REQUIRED)}, "
        f"or say which of yours they are, as in {headers.options.example('columns', ('HEADER', 'content'))}"
    )


def _records(rows: list[list[Any]], first: int, separator: str) -> Records:
    header = rows[0]
    body = [(number, cells) for number, cells in enumerate(rows, first) if cells != header and set(cells) - {""}]
    names = [f"{name} ({at + 1})" if name in header[:at] else name for at, name in enumerate(header)]
    # Some programs end every row but the header with a separator. One row that is wider than the rest has shifted.
    width = max([len(header), *(size for size, _ in Counter(len(cells) for _, cells in body).most_common(1))])
    records: Records = []
    for number, cells in body:
        record = dict(zip(names, cells + [""] * len(header), strict=False))
        if isinstance(cells, _Unclosed):
            record = Broken('a quoted cell does not close, or is too long; write a quote in a cell as ""', record)
        elif len(cells) > width or any(cells[len(header) :]):
            fix = f"put double quotes around any cell that contains {separator!r}"
            record = Broken(f"{len(cells)} cells under a header of {len(header)}; {fix}", record)
        elif cells[0] and any(f"\n{cells[0]}{separator}" in str(cell) for cell in cells):
            record = Broken('a quoted cell runs on into the next row; write a quote in a cell as ""', record)
        records.append((f"row {number}", record))
    return records


def _rows(lines: list[str], separator: str) -> Iterator[list[Any]]:
    """A row whose quotes do not close is its first line alone, and the reading goes on from the next."""
    start = 0
    while start < len(lines):
        rest = (f"{lines[at]}\n" for at in range(start, len(lines)))
        reader, read = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True), 0
        try:
            for cells in reader:
                yield [_cell(cell) for cell in cells]
                read = reader.line_num
        except csv.Error:
            yield _Unclosed(cell.strip(' "') for cell in lines[start + read].split(separator))
        start += read + 1


def _cell(cell: str) -> str:
    """A cell with plain line ends, and without padding or the guards against being taken for a number or a formula."""
    cell = re.sub(r"(?:\r|_x000D_)\n?", "\n", cell)
    return re.sub(r'^="([^"]*)"$|^\'(?=[=+@-])', r"\1", cell.strip())
