"""How to read a log: the keyword arguments of `load_dialogues`, which are also flags of `check`, `train` and `eval`."""

import argparse
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from chai_hf.dialogue.keys import fold


class _AddPairs(argparse.Action):
    """Adds to the pairs of an earlier flag, or of a config, where they may be a dict."""

    def __call__(self, parser: Any, namespace: argparse.Namespace, values: Any, option_string: Any = None) -> None:
        setattr(
            namespace,
            self.dest,
            [f"{theirs}={ours}" for theirs, ours in _split(getattr(namespace, self.dest))] + values,
        )


def _split(given: Any) -> list[tuple[Any, Any]]:
    if isinstance(given, Mapping):
        return list(given.items())
    return [str(pair).rpartition("=")[::2] for pair in ([given] if isinstance(given, str) else given or ())]


def _pairs(text: str) -> Any:
    return field(default=None, metadata={"help": text, "nargs": "+", "action": _AddPairs, "metavar": "YOURS=OURS"})


@dataclass
class ReadingOptions:
    """How to read a log. In Python, `columns`, `roles`, `types` and `outcomes` may be dicts."""

    columns: list[str] | None = _pairs("What columns hold, as in Nachricht=content status=ignore.")
    roles: list[str] | None = _pairs("Who speakers are, as in Sam=seller; '*=buyer' is everyone else.")
    types: list[str] | None = _pairs("What types of row mean, as in haggle=offer memo=note.")
    outcomes: list[str] | None = _pairs("What outcomes mean, as in completed=deal stale=no_deal.")
    listings: str | None = field(
        default=None, metadata={"help": "A file with one row a listing, joined to the chats by listing_id or title."}
    )
    strict: bool = field(default=False, metadata={"help": "Stop if the log has any fault, and list them all."})
    date_order: str | None = field(
        default=None, metadata={"help": "dmy or mdy: how to read 3/4/26, where the file leaves it in doubt."}
    )
    newest_first: bool = field(
        default=False, metadata={"help": "Each chat runs backwards, and has no times that show it."}
    )
    decimal: str | None = field(
        default=None, metadata={"help": "The decimal mark of prices, where the file leaves it in doubt."}
    )
    encoding: str | None = field(default=None, metadata={"help": "The file's encoding, where it is in doubt."})


def add_reading_flags(parser: argparse.ArgumentParser) -> None:
    """Give a plain parser the flags that `HfArgumentParser` makes of `ReadingOptions`."""
    group = parser.add_argument_group("reading a log")
    for option in fields(ReadingOptions):
        names = dict.fromkeys([f"--{option.name}", f"--{option.name.replace('_', '-')}"])
        settings: dict[str, Any] = {"action": "store_true"} if option.type is bool else {}
        group.add_argument(*names, **settings, **option.metadata)


def reading_arguments(parsed: argparse.Namespace | ReadingOptions) -> dict[str, Any]:
    """Parsed flags as keyword arguments of `read_dialogues` and `load_dialogues`, whose messages then name flags."""
    return {option.name: getattr(parsed, option.name) for option in fields(ReadingOptions)} | {"flags": True}


@dataclass
class Options(ReadingOptions):
    """The options of one load. `flags` says that they came from the command line."""

    flags: bool = False

    def __post_init__(self) -> None:
        for name, choices in (("decimal", (".", ",")), ("date_order", ("dmy", "mdy"))):
            if (value := getattr(self, name)) not in (None, *choices):
                raise ValueError(f"{self.name(name)}: must be {' or '.join(map(repr, choices))}, not {value!r:.40}")

    def name(self, option: str) -> str:
        """An option as the user writes it."""
        return f"--{option}" if self.flags else option

    def example(self, option: str, value: str | bool | tuple[Any, str]) -> str:
        """An option with a value, or with a pair of the user's word and ours, as the user would write it."""
        if isinstance(value, tuple):
            theirs, ours = str(value[0])[:40], value[1]
            return f"--{option} {f'{theirs}={ours}'!r}" if self.flags else f"{option}={ {theirs: ours}!r}"
        if self.flags:
            return f"--{option}" if value is True else f"--{option} {value!r}"
        return f"{option}={value!r}"

    def mapping(self, option: str, known: Mapping[str, str]) -> dict[str, str]:
        """The user's words with their meanings. `known` has the meaning of each word that they may be mapped to."""
        pairs = _split(getattr(self, option))
        for theirs, ours in pairs:
            if theirs == "":
                raise ValueError(f"{self.name(option)}: {ours!r:.60} is no pair; write YOURS=OURS, after any files")
            if fold(ours) not in known:
                raise ValueError(
                    f"{self.name(option)}: {theirs!r:.40} cannot mean {ours!r:.40}; "
                    f"give your own word first, and then one of {', '.join(dict.fromkeys(known.values()))}"
                )
        return {str(theirs): known[fold(ours)] for theirs, ours in pairs}
