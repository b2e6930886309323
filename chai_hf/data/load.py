"""Dialogues from any source, as rows of one fixed shape."""

import logging
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from chai_hf.data.cleaning import CONTRADICTION, INVALID, OTHER_PRICE, Unusable, clean
from chai_hf.data.corpus import to_dialogue
from chai_hf.data.exports.cells import CellReader
from chai_hf.data.exports.chats import Chat
from chai_hf.data.exports.dialogues import read_exports
from chai_hf.data.exports.listings import read_listings
from chai_hf.data.exports.nested import is_stored
from chai_hf.data.options import Options
from chai_hf.data.records import Broken, Part, check_version
from chai_hf.data.report import Faults, Report, printable
from chai_hf.data.sources import read_source, several, source_name
from chai_hf.dialogue.keys import EXTRAS

if TYPE_CHECKING:
    from datasets import Dataset, Features

logger = logging.getLogger(__name__)


def load_dialogues(source: Any, split: str | None = None, **options: Any) -> "Dataset":
    """Load and clean dialogues, and log how many were kept.

    Args:
        source: The path of a CSV, TSV, JSON, JSON Lines, Parquet or `.xlsx` file, gzipped or not, or of a saved data
            set; a list of such paths; a `Dataset`, a `DatasetDict`, a `DataFrame` or a list of dicts; a Hub id;
            `"sample"`; or `"craigslist_bargain"`.
        split: The split to take from a source that has splits; `"train"` by default.
        **options: The fields of `ReadingOptions`: `columns`, `roles`, `types` and `outcomes`, each a dict from your
            word to ours; `listings`, a second source; `strict`; `date_order`; `newest_first`; `decimal`; `encoding`.

    Returns:
        A `Dataset` with the columns of `dialogue_features()`.

    Raises:
        ValueError: The source is broken or ambiguous, has no usable dialogue, or has any fault under `strict`.
        OSError: The source is missing, or could not be downloaded.
    """
    rows, report = read_dialogues(source, split, **options)
    if not rows:
        raise Faults(report.format())
    logger.log(
        logging.WARNING if report.dropped or report.faults or report.notes else logging.INFO, "%s", report.summary()
    )
    for doubt in report.doubt_lines():
        logger.warning("%s", doubt)
    return to_dataset(rows)


def to_dataset(rows: list[dict[str, Any]]) -> "Dataset":
    """Rows from `read_dialogues` as a `Dataset`."""
    from datasets import Dataset

    return Dataset.from_list(rows, features=dialogue_features())


def read_dialogues(source: Any, split: str | None = None, **options: Any) -> tuple[list[dict[str, Any]], Report]:
    """The rows of `load_dialogues` as plain dicts, possibly none, and the report of what was kept and dropped."""
    settings, report = Options(**options), Report(source_name(source))
    reader = CellReader(settings, report)
    try:
        listings = None
        if settings.listings is not None:
            listings = read_listings(_parts(settings.listings, None, reader, listings=True), reader)
        records = read_exports(_parts(source, split, reader), listings, reader)
        reader.headers.refuse_unseen()
    except ValueError as error:
        raise ValueError(f"{printable(report.source)}: {printable(str(error), 1000)}") from None

    rows = []
    for number, (place, record) in enumerate(records, 1):
        name = _id(record.record if isinstance(record, Chat) else record) or str(number)
        try:
            row, repairs = _clean(place, record, settings, report)
        except Unusable as fault:
            report.drop(fault.reason, f"{name[:60]} ({place}){': ' if fault.detail else ''}{fault.detail}")
        else:
            rows.append({"id": name} | row)
            report.keep(row)
            report.repairs.update(sorted(repairs))
    if reader.ambiguous or (settings.strict and report.faults):
        cause = "prices can be read in two ways" if reader.ambiguous else f"{settings.name('strict')} allows no fault"
        raise Faults(f"{printable(report.source)}: " + "\n".join([*report.fault_lines(), f"Stopped: {cause}."]))
    return rows, report


def _parts(source: Any, split: str | None, reader: CellReader, listings: bool = False) -> list[Part]:
    """The records of each file or sheet, whose places name it where there is more than one."""
    parts, sources = [], several(source)
    for each in sources:
        file = source_name(each) if listings or len(sources) > 1 else ""
        try:
            for part in read_source(each, split, reader.headers, reader.report.notes, listings):
                for place, record in part.records:
                    check_version(place, record)
                name = " ".join(filter(None, (file, part.name)))
                parts.append(Part([(f"{name} {at}".lstrip(), record) for at, record in part.records], name, part.sheet))
        except FileNotFoundError as error:
            raise FileNotFoundError(f"{reader.options.name('listings')}: {error}" if listings else error) from None
        except ValueError as error:
            raise ValueError(f"{file}: {error}" if file else str(error)) from None
    return parts


def _clean(place: str, record: Any, options: Options, report: Report) -> tuple[dict[str, Any], set[str]]:
    """Clean one dialogue, and list among the faults what cleaning finds wrong."""
    chat = record if isinstance(record, Chat) else Chat(place, {}, [])
    if chat.faults:
        raise Unusable(INVALID, chat.faults[0])
    try:
        if isinstance(record, Broken):
            raise Unusable(INVALID, record.problem)
        dialogue = chat.record | {"messages": chat.rows} if chat is record else to_dialogue(record)
        row, repairs = clean(dialogue, options.decimal, is_stored(record))
    except Unusable as fault:
        if fault.reason in (INVALID, CONTRADICTION):
            report.fault(place, fault.detail)
        raise
    if OTHER_PRICE in repairs:
        place = next((turn["place"] for turn in chat.rows if turn["type"] == "accept"), place)
        report.fault(
            place, f"the accept names another price than the pending offer; {row['sold_price']:.12g} was taken"
        )
    return row, repairs | chat.repairs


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
                "id": text,
                "fees": dict.fromkeys(EXTRAS, price),
                "after_deal": List(text),
                "reserved_for": text,
                "best_bid": price,
            },
            "messages": List({"role": text, "type": text, "content": text, "price": price, "by": text}),
            "outcome": text,
            "sold_price": price,
            "buyer_target": price,
        }
    )


def _id(record: Any) -> str:
    names = [record.get(key) for key in ("id", "uuid", "dialogue_id")] if isinstance(record, Mapping) else []
    return next((str(name) for name in names if name not in (None, "")), "").encode("utf-8", "replace").decode()
