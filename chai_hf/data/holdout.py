"""A split of training dialogues by listing, for choosing settings without touching the validation data."""

import zlib
from collections.abc import Mapping
from typing import Any


def is_held_out(dialogue: Mapping[str, Any], share: float) -> bool:
    """Whether the dialogue's listing is among the `share` of listings that are held out, by its title."""
    if not 0 <= share < 1:
        raise ValueError(f"holdout: must be at least 0 and below 1, not {share}")
    return zlib.crc32(dialogue["listing"]["title"].encode()) / 2**32 < share
