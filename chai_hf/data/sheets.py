"""CSV and TSV text to rows, as spreadsheets save it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator

from chai_hf.data.columns import REQUIRED, find_columns, meaning
from chai_hf.data.records import Records

SEPARATORS = ",;\t|"
HEADER_WITHIN = 50


def read_sheet(text: str) -> Records:
    """The rows below the header, each a dict by header, numbered as a spreadsheet shows them."""
    lines = text.split("\n")
    declared = re.match(r'"?sep=(.)"?[,;\t ]*$', lines[0], re.IGNORECASE)
    start, separator = _find_header(lines, declared[1] if declared else SEPARATORS)
    rows = list(_rows("\n".join(lines[start:]), separator, start + 1))
    (_, headers), body = rows[0], [(number, cells) for number, cells in rows[1:] if any(cells)]
    try:
        find_columns(headers)
    except ValueError as error:
        raise ValueError(f"row {start + 1}: {error}") from None

    # Some programs end every row but the header with a separator. One row that is wider than the rest has shifted.
    width = max([len(headers), *(size for size, _ in Counter(len(cells) for _, cells in body).most_common(1))])
    records: Records = []
    for number, cells in body:
        if cells == headers:
            continue
        if len(cells) > width or any(cells[len(headers) :]):
            raise ValueError(
                f"row {number}: {len(cells)} cells under a header of {len(headers)}; "
                f"put double quotes around any cell that contains {separator!r}"
            )
        if cells[0] and any(f"\n{cells[0]}{separator}" in cell for cell in cells):
            raise ValueError(f'row {number}: a quoted cell runs on into the next row; write a quote in a cell as ""')
        cells += [""] * (len(headers) - len(cells))
        records.append((f"row {number}", dict(zip(headers, cells, strict=False))))
    return records


def _find_header(lines: list[str], separators: str) -> tuple[int, str]:
    """The line and the separator that give the most column names."""
    best, found = 0, (0, separators[0])
    for index, line in enumerate(lines[:HEADER_WITHIN]):
        for separator in separators:
            names = {known[0] for cell in line[:5000].split(separator) if (known := meaning(cell.strip(' "')))}
            if len(names) > best:
                best, found = len(names), (index, separator)
    if best < 2:
        raise ValueError(
            f"no header in the first {HEADER_WITHIN} rows; name the columns {', '.join(REQUIRED)}, "
            "with commas, semicolons or tabs between them"
        )
    return found


def _rows(text: str, separator: str, number: int) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            yield number, [_cell(cell) for cell in cells]
            number += 1
    except csv.Error as error:
        raise ValueError(
            f"row {number}: a quoted cell does not close properly, or is too long ({error}); "
            'close the quote, and write a quote inside a cell as ""'
        ) from None


def _cell(text: str) -> str:
    """A cell without padding, or the guards that stop a spreadsheet from taking it for a number or a formula."""
    return re.sub(r'^="([^"]*)"$|^\'(?=[=+@-])', r"\1", text.strip())
