"""JSON and JSON Lines text to records, each with its place in the file."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from chai_hf.data.splits import SPLITS, choose_split

FORMAT_VERSION = 2
"""Version 2 adds the listing's id, fees, `after_deal` and rivals, and the owner's turns. Version 1 needs no change."""

Records = list[tuple[str, Any]]
"""Pairs of a place, such as "line 3", and what was found there."""

_SPACE = re.compile(r"\s*")
DIALOGUE_KEYS = {"listing", "messages", "scenario", "events", "agent_turn"}


class Part(NamedTuple):
    """The records of one file or sheet. It has a `name` where a source has several."""

    records: Records
    name: str = ""
    sheet: bool = False


class Broken(dict[Any, Any]):
    """A row or a line that is malformed, with any cells that it seems to have."""

    def __init__(self, problem: str, cells: Mapping[Any, Any] | None = None) -> None:
        super().__init__(cells or {})
        self.problem = problem


def flatten(record: Mapping[Any, Any]) -> dict[Any, Any]:
    """`{"sender": {"role": …}}` as `{"sender.role": …}`. A listing's fees are opened too."""
    flat = {}
    for key, value in record.items():
        if isinstance(value, Mapping):
            fees = flatten({"fees": value["fees"]}) if "fees" in value else {}
            flat.update({f"{key}.{name}": item for name, item in {**value, **fees}.items()})
        else:
            flat[key] = value
    return flat


def numbered(records: Iterable[Any]) -> Records:
    """Records that have no place but their position."""
    return [(f"record {number}", record) for number, record in enumerate(records, 1)]


def read_json(text: str, split: str | None) -> Records:
    """The records of one JSON document, or of one document after another."""
    decoder = json.JSONDecoder(object_pairs_hook=_object)
    records: Records = []
    line, counted, position = 1, 0, 0
    while (space := _SPACE.match(text, position)) and (start := space.end()) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        try:
            value, position = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            place = f"line {error.lineno}, column {error.colno}"
            begun = f", in the record that starts on line {line}" if line != error.lineno else ""
            problem = f"not valid JSON ({error.msg.removesuffix(' at')}{begun}); correct it, or export it again"
            if not re.search(r"(?m)^\{.*\}[ \t]*$", text) or text.lstrip()[0] == "[":
                raise ValueError(f"{place}: {problem}") from None
            following = text.find("\n{", start)  # in JSON Lines, the other lines can still be read
            value, position = Broken(problem), len(text) if following < 0 else following
        except RecursionError:
            raise ValueError(f"line {line}: nested too deeply to be a dialogue; export the file again") from None
        except ValueError as error:
            raise ValueError(f"the JSON that starts on line {line}: {error}") from None
        records.append((f"line {line}", value))
    return _unwrap(*records[0], split) if len(records) == 1 else records


def check_version(place: str, record: Any) -> None:
    """Refuse a record that a newer release wrote."""
    version = record.get("format_version") if isinstance(record, Mapping) else None
    if version is not None and str(version).removesuffix(".0") not in map(str, range(1, FORMAT_VERSION + 1)):
        raise ValueError(
            f"{place}: format_version is {str(version)[:20]!r}, and this release reads up to {FORMAT_VERSION}; "
            "upgrade with `pip install --upgrade chai-hf`"
        )


def _unwrap(place: str, document: Any, split: str | None) -> Records:
    """A whole document is a list of records, one record, or an object that holds the list under a key."""
    if isinstance(document, list):
        return numbered(document)
    if isinstance(document, dict) and not DIALOGUE_KEYS & document.keys():
        check_version(place, document)
        lists = [name for name, value in document.items() if isinstance(value, list)]
        if splits := [name for name in lists if name in SPLITS]:
            return numbered(document[choose_split(splits, split)])
        if len(lists) == 1 and all(isinstance(item, dict) for item in document[lists[0]]):
            return numbered(document[lists[0]])
    return [(place, document)]


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        for key, value in pairs:
            if value != found[key]:
                raise ValueError(f"the key {key[:40]!r} has two values in one object; remove one")
    return found
