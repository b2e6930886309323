"""Any source to its records: files, folders, data sets, the Hub and the names that are built in."""

import gzip
import os
import re
import sys
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from chai_hf.data import service_log
from chai_hf.data.exports.columns import Headers
from chai_hf.data.exports.sheets import read_csv, read_workbook
from chai_hf.data.records import Part, Records, numbered, read_json
from chai_hf.data.sample import sample_dialogues
from chai_hf.data.service_log.location import is_address, is_service_log, shown
from chai_hf.data.splits import choose_split
from chai_hf.data.text import decode

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
DATA_SUFFIXES = (*JSON_SUFFIXES, ".csv", ".tsv", ".parquet", ".xlsx", ".gz")
NAMES = "a file, 'sample', 'craigslist_bargain' or a Hub id such as 'owner/name'"


def several(source: Any) -> list[Any]:
    """The sources in a list of paths or tables. Anything else, such as a list of dialogues, is one source."""
    items = list(source) if isinstance(source, list | tuple) else []
    whole = items and all(isinstance(item, str | os.PathLike) or hasattr(item, "shape") for item in items)
    return items if whole else [source]


def source_name(source: Any) -> str:
    """What a report calls a source."""
    names = [shown(s) if isinstance(s, str | os.PathLike) else f"the {type(s).__name__}" for s in several(source)]
    return ", ".join(names)


def read_source(
    source: Any, split: str | None, headers: Headers, notes: list[str], listings: bool = False
) -> list[Part]:
    """The records of one source: dialogues in any layout, turns or `listings`. One with no splits ignores `split`."""
    if not isinstance(source, str | os.PathLike):
        return [Part(_read_object(source, split))]
    if source == "sample":
        return [Part(numbered(sample_dialogues(split)))]
    if source == "craigslist_bargain":
        from chai_hf.data.download import corpus_file

        return [Part(read_json(corpus_file(split).read_text(encoding="utf-8"), None))]
    if not os.fspath(source).strip():
        raise ValueError(f"the source is empty; give {NAMES}")
    if is_address(source):
        return [Part(numbered(service_log.read_service_log(source, notes)))]
    path = Path(os.path.expanduser(source))
    if (path / "state.json").is_file() or (path / "dataset_dict.json").is_file():
        from datasets import load_from_disk

        return [Part(_read_object(load_from_disk(str(path)), split))]
    if path.exists():
        return _read_file(_file_of_split(path, split) if path.is_dir() else path, split, headers, notes, listings)
    if isinstance(source, str) and _is_hub_id(source):
        return [Part(_read_hub(source, split))]
    raise FileNotFoundError(f"no such file: {os.fspath(source)!r}. Check the path; a source is {NAMES}.")


def _read_object(source: Any, split: str | None) -> Records:
    datasets, pandas = map(sys.modules.get, ("datasets", "pandas"))  # whoever passes one of theirs has imported them
    if datasets and isinstance(source, datasets.DatasetDict | datasets.IterableDatasetDict):
        source = source[choose_split(list(source), split)]
    if datasets and isinstance(source, datasets.Dataset | datasets.IterableDataset):
        return numbered(source.with_format(None))
    if pandas and isinstance(source, pandas.DataFrame):
        frame = source.reset_index(drop=not set(source.index.names) - {None, *source.columns})
        frame = frame.astype(object).where(frame.notna(), None)
        return numbered(map(_without_arrays, frame.to_dict("records")))
    if isinstance(source, Mapping):
        return numbered([source])
    if isinstance(source, bytes) or not isinstance(source, Iterable):
        raise ValueError(f"cannot read dialogues from {type(source).__name__}; give a list, a Dataset, {NAMES}")
    return numbered(source)


def _without_arrays(value: Any) -> Any:
    """A DataFrame holds nested lists as arrays."""
    if isinstance(value, dict):
        return {key: _without_arrays(item) for key, item in value.items()}
    return [_without_arrays(item) for item in value] if getattr(value, "ndim", 0) else value


def _read_file(path: Path, split: str | None, headers: Headers, notes: list[str], listings: bool) -> list[Part]:
    if is_service_log(path):
        return [Part(numbered(service_log.read_service_log(path, notes)))]
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in (".pkl", ".pickle", ".pt"):
        raise ValueError("pickles are never read, as they can run code; export CSV, JSON Lines or Parquet")
    data = path.read_bytes()
    try:
        data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
    except (OSError, EOFError, zlib.error) as error:
        raise ValueError(f"not a whole gzip file ({error}); export it again") from None
    if suffix == ".parquet":
        return [Part(_read_parquet(data))]
    if suffix in (".xlsx", ".xlsm"):
        sheets = read_workbook(data, headers, listings)
        return [Part(records, f"sheet {name}" * (len(sheets) > 1), True) for name, records in sheets.items()]
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise ValueError("this is an archive or another kind of workbook; unpack it, or save the sheet as CSV or .xlsx")
    if data.startswith(b"SQLite format 3\0"):
        raise ValueError("this SQLite database is no log of `chai-hf serve`; export its table of messages as CSV")
    text = decode(data, headers.options, notes)
    if not text.strip():
        return []
    if suffix in JSON_SUFFIXES or re.match(r'\s*(\{\s*"|\[\s*\{)', text):
        return [Part(read_json(text, split))]
    return [Part(read_csv(text, headers), sheet=True)]


def _read_parquet(data: bytes) -> Records:
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data)) as file:
            return numbered(file.read().to_pylist())
    except (pyarrow.ArrowException, OSError) as error:
        raise ValueError(f"not a whole Parquet file ({error}); export it again") from None


def _file_of_split(path: Path, split: str | None) -> Path:
    """A folder has a file for each split, named after it."""
    files = [file for file in sorted(path.iterdir()) if file.suffix.lower() in DATA_SUFFIXES]
    named = [file for file in files if file.name.partition(".")[0] == (split or "train")]
    if len(named) != 1:
        held = ", ".join(file.name for file in files[:5]) or "no CSV, JSON or Parquet file"
        raise ValueError(f"this is a folder (it holds {held}); give the paths of the files")
    return named[0]


def _is_hub_id(source: str) -> bool:
    """Whether a string that names no file is shaped like `owner/name`, and unlike a mistyped path."""
    path = Path(source)
    return (
        re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", source, re.ASCII) is not None
        and path.suffix.lower() not in DATA_SUFFIXES
        and not re.fullmatch(r"\.[A-Za-z]{2,5}", path.suffix)
        and not path.parent.exists()
    )


def _read_hub(name: str, split: str | None) -> Records:
    if name == "stanfordnlp/craigslist_bargains":
        raise ValueError("this is a loading script, which `datasets` does not run; use 'craigslist_bargain'")
    from datasets import load_dataset

    try:
        loaded = load_dataset(name, split=split)
    except (OSError, RuntimeError) as error:
        raise FileNotFoundError(
            f"no such file: {name!r}, and it did not load from the Hub either ({error}). "
            "Check the name; for a private data set, run `hf auth login`."
        ) from error
    return _read_object(loaded, split)
