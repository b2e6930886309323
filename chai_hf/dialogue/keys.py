"""The spellings that programs use for a dialogue's keys and labels. None of them is ever looked for in a message."""

import re
import unicodedata
from typing import Any

SPEAKERS = dict.fromkeys(["buyer", "user", "customer", "client"], "buyer") | {"system": "system"}
SPEAKERS |= dict.fromkeys(["seller", "assistant", "vendor", "owner", "merchant"], "seller")
MESSAGE_TYPES = ("msg", "text", "chat", "photo", "image", "picture", "video", "attachment", "sticker")
TEXT_KEYS = ("content", "text", "body", "message", "utterance", "caption")
FLOOR_KEYS = tuple(
    f"{name}{suffix}"
    for name in ("floor", "reserve", "reservation", "min", "minimum", "lowest", "bottomline")
    for suffix in ("", "price")
) + ("pricefloor", "minoffer", "minimumoffer")

EXTRAS = {
    "delivery": r"del[ei]+ver|drop.{0,9}off|bring|meet",
    "shipping": r"ship|post|mail|courier",
    "warranty": r"warrant|g[ua]+r[ae]nt",
    "refunds": r"refund|return|money.?back",
    "free items": r"free|gift|bonus|throw",
}
"""What an owner may allow, and how an entry of `extras` names it."""


def fold(value: Any) -> str:
    """A word with its case, spacing and punctuation taken away: `"No-Deal "` is `"nodeal"`."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", str(value)).casefold())


def extra_kind(extra: str) -> str | None:
    """What an entry of `extras` allows. "Free delivery" allows delivery, and no free items; "no delivery", nothing."""
    if re.match(r"no\b", extra, re.I):
        return None
    return next((kind for kind, names in EXTRAS.items() if re.search(rf"\b(?:{names})", extra, re.I)), None)
