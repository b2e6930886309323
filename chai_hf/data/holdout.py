"""Keeping dialogues out of training, and telling afterwards whether some were in it."""

import zlib
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from chai_hf.data.transitions import Logged

_SKETCHED = 200


def is_held_out(dialogue: Mapping[str, Any], share: float) -> bool:
    """Whether the dialogue's listing is among the `share` of listings that are held out, by its title."""
    if not 0 <= share < 1:
        raise ValueError(f"holdout: must be at least 0 and below 1, not {share}")
    return zlib.crc32(dialogue["listing"]["title"].encode()) / 2**32 < share


def sketch(log: Iterable["Logged"]) -> str:
    """The smallest of the dialogues' checksums: a small random sample of a log, which holds none of its text."""
    return " ".join(sorted(_checksums(log))[:_SKETCHED])


def shares_dialogues(sketched: str, log: Iterable["Logged"]) -> bool:
    """Whether a tenth or more of `log` was in the log that was sketched, as far as the sample shows."""
    sample = set(sketched.split())
    last = max(sample) if len(sample) == _SKETCHED else "g"
    covered = {checksum for checksum in _checksums(log) if checksum <= last}
    return len(covered & sample) >= max(1, len(covered) / 10)


def _checksums(log: Iterable["Logged"]) -> set[str]:
    talks = ([(last := logged.states[-1]).listing.title, [turn.text for turn in last.turns]] for logged in log)
    return {f"{zlib.crc32(repr(talk).encode()):08x}" for talk in talks}
