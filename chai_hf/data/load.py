"""Dialogues from any source, as rows of one fixed shape."""

import logging
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from chai_hf.data.cleaning import Unusable, clean
from chai_hf.data.corpus import to_dialogue
from chai_hf.data.records import check_version
from chai_hf.data.report import Report, printable
from chai_hf.data.sources import read_source
from chai_hf.data.tables import group_turns, holds_turns

if TYPE_CHECKING:
    from datasets import Dataset, Features

logger = logging.getLogger(__name__)


def load_dialogues(
    source: Any, split: str | None = None, *, decimal: str | None = None, encoding: str | None = None
) -> "Dataset":
    """Load and clean dialogues, and log how many were kept.

    Args:
        source: The path of a CSV, TSV, JSON, JSON Lines or Parquet file or of a saved data set; a `Dataset`, a
            `DatasetDict` or a list of dicts; a Hub id; `"sample"`; or `"craigslist_bargain"`.
        split: The split to take from a source that has splits; `"train"` by default.
        decimal: The decimal mark of prices written as text, `"."` or `","`, where the file leaves it in doubt.
        encoding: The encoding of a text file, where the file leaves it in doubt.

    Returns:
        A `Dataset` with the columns of `dialogue_features()`.

    Raises:
        ValueError: The source is broken or ambiguous, or has no usable dialogue.
        OSError: The source is missing, or could not be downloaded.
    """
    rows, report = read_dialogues(source, split, decimal=decimal, encoding=encoding)
    if not rows:
        raise ValueError(report.format())
    logger.log(logging.WARNING if report.dropped else logging.INFO, "%s", report.summary())
    return to_dataset(rows)


def to_dataset(rows: list[dict[str, Any]]) -> "Dataset":
    """Rows from `read_dialogues` as a `Dataset`."""
    from datasets import Dataset

    return Dataset.from_list(rows, features=dialogue_features())


def read_dialogues(
    source: Any, split: str | None = None, *, decimal: str | None = None, encoding: str | None = None
) -> tuple[list[dict[str, Any]], Report]:
    """The rows of `load_dialogues` as plain dicts, possibly none, and the report of what was kept and dropped."""
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal: must be '.' or ',', not {decimal!r}")
    report = Report(os.fspath(source) if isinstance(source, str | os.PathLike) else f"the {type(source).__name__}")
    try:
        records = read_source(source, split, encoding, report.notes)
        for place, record in records:
            check_version(place, record)
        if holds_turns(records):
            records = group_turns(records, decimal, report.notes)
    except ValueError as error:
        raise ValueError(f"{printable(report.source)}: {printable(str(error), 1000)}") from None

    rows = []
    for number, (place, record) in enumerate(records, 1):
        name = _id(record) or str(number)
        try:
            row, repairs = clean(to_dialogue(record), decimal)
        except Unusable as fault:
            report.drop(fault.reason, f"{name[:60]} ({place}){': ' if fault.detail else ''}{fault.detail}")
        else:
            rows.append({"id": name} | row)
            report.keep(row)
            report.repairs.update(sorted(repairs))
    return rows, report


def dialogue_features() -> "Features":
    """The columns of every loaded data set. `floor` and `buyer_target` are private to their sides."""
    from datasets import Features, List, Value

    text, price = Value("string"), Value("float64")
    return Features(
        {
            "id": text,
            "listing": {
                "title": text,
                "price": price,
                "description": text,
                "category": text,
                "currency": text,
                "floor": price,
                "extras": List(text),
                "notes": List(text),
                "available": Value("bool"),
                "pace": price,
            },
            "messages": List({"role": text, "type": text, "content": text, "price": price}),
            "outcome": text,
            "sold_price": price,
            "buyer_target": price,
        }
    )


def _id(record: Any) -> str:
    names = [record.get(key) for key in ("id", "uuid", "dialogue_id")] if isinstance(record, Mapping) else []
    return next((str(name) for name in names if name not in (None, "")), "").encode("utf-8", "replace").decode()
