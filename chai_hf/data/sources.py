"""Any source to its records: files, folders, data sets, the Hub and the names that are built in."""

import os
import re
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from chai_hf.data.records import Records, numbered, read_json
from chai_hf.data.sample import sample_dialogues
from chai_hf.data.sheets import read_sheet
from chai_hf.data.splits import choose_split
from chai_hf.data.text import read_text

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
DATA_SUFFIXES = (*JSON_SUFFIXES, ".csv", ".tsv", ".parquet")
NAMES = "a file, 'sample', 'craigslist_bargain' or a Hub id such as 'owner/name'"


def read_source(source: Any, split: str | None, encoding: str | None, notes: list[str]) -> Records:
    """The records of `source`: dialogues in any layout, or turns. A source with no splits ignores `split`."""
    if not isinstance(source, str | os.PathLike):
        return _read_object(source, split)
    if source == "sample":
        return numbered(sample_dialogues(split))
    if source == "craigslist_bargain":
        from chai_hf.data.download import corpus_file

        return _read_file(corpus_file(split), None, None, notes)
    if not os.fspath(source).strip():
        raise ValueError(f"the source is empty; give {NAMES}")
    path = Path(os.path.expanduser(source))
    if path.is_dir():
        return _read_folder(path, split, encoding, notes)
    if path.exists():
        return _read_file(path, split, encoding, notes)
    if isinstance(source, str) and _is_hub_id(source):
        return _read_hub(source, split)
    raise FileNotFoundError(f"no such file: {os.fspath(source)!r}. Check the path; a source is {NAMES}.")


def _read_object(source: Any, split: str | None) -> Records:
    datasets = sys.modules.get("datasets")  # whoever passes a Dataset has imported it already
    if datasets and isinstance(source, datasets.DatasetDict | datasets.IterableDatasetDict):
        source = source[choose_split(list(source), split)]
    if datasets and isinstance(source, datasets.Dataset | datasets.IterableDataset):
        return numbered(source.with_format(None))
    if isinstance(source, Mapping):
        return numbered([source])
    if isinstance(source, bytes) or not isinstance(source, Iterable):
        raise ValueError(f"cannot read dialogues from {type(source).__name__}; give a list, a Dataset, {NAMES}")
    return numbered(source)


def _read_file(path: Path, split: str | None, encoding: str | None, notes: list[str]) -> Records:
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        return _read_parquet(path)
    if suffix in (".pkl", ".pickle", ".pt"):
        raise ValueError("pickles are never read, as they can run code; export CSV, JSON Lines or Parquet")
    text = read_text(path, encoding, notes)
    if not text.strip():
        return []
    if suffix in JSON_SUFFIXES or re.match(r'\s*(\{\s*"|\[\s*\{)', text):
        return read_json(text, split)
    return read_sheet(text)


def _read_parquet(path: Path) -> Records:
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            return numbered(file.read().to_pylist())
    except (pyarrow.ArrowException, OSError) as error:
        raise ValueError(f"not a whole Parquet file ({error}); export it again") from None


def _read_folder(path: Path, split: str | None, encoding: str | None, notes: list[str]) -> Records:
    """A folder that `save_to_disk` wrote, or one with a file for each split, named after it."""
    if (path / "state.json").is_file() or (path / "dataset_dict.json").is_file():
        from datasets import load_from_disk

        return _read_object(load_from_disk(str(path)), split)
    files = [file for file in sorted(path.iterdir()) if file.suffix.lower() in DATA_SUFFIXES]
    named = [file for file in files if file.stem == (split or "train")]
    if len(named) != 1:
        held = ", ".join(file.name for file in files[:5]) or "no CSV, JSON or Parquet file"
        raise ValueError(f"this is a folder (it holds {held}); give the path of one file")
    return _read_file(named[0], split, encoding, notes)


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
