"""What identifies a logged request: its dialogue, its item and how far its chat has come."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from chai_hf.dialogue.schema import turn_words

MADE_UP = "auto-"
DEALS = ("agreed", "sold")
"""The statuses of a reply in which the buyer has the item."""
_ID_KEYS = ("id", "uuid", "dialogue_id")


def dialogue_id(dialogue: Mapping[str, Any]) -> str:
    """The id that a dialogue is logged under: its own as text, or else one made from what it holds."""
    return own_id(dialogue) or MADE_UP + digest(dialogue)[:16]


def chat_id(dialogue: Mapping[str, Any]) -> str:
    """An id that is the same in every request of one chat. Without the caller's own, it is that of the first turn."""
    return own_id(dialogue) or earlier_id(dialogue, 1)


def earlier_id(dialogue: Mapping[str, Any], turns: int) -> str:
    """The id that the dialogue had when it had only this many turns."""
    return dialogue_id({**dialogue, "messages": dialogue["messages"][:turns]} if dialogue.get("messages") else dialogue)


def own_id(dialogue: Mapping[str, Any]) -> str:
    """The id that the caller gave, or an empty string."""
    return storable(next((dialogue[key] for key in _ID_KEYS if dialogue.get(key) not in (None, "")), None))


def item_id(dialogue: Mapping[str, Any]) -> str:
    """Its `listing.id`, or an empty string."""
    return storable(dialogue["listing"].get("id")).strip()


def storable(name: Any) -> str:
    """A name as text that either database takes: with no NUL, and no half of a surrogate pair."""
    return "" if name is None else str(name).encode("utf-8", "replace").decode().replace("\0", "?")


def trail(dialogue: Mapping[str, Any]) -> str:
    """A short digest of each turn, without the caller's own keys. A chat's trail starts with its earlier trails."""
    turns = dialogue.get("messages") or []
    return "".join(digest([turn.get("role"), turn_words(turn), turn.get("price")])[:8] for turn in turns)


def goes_on(later: str, earlier: str) -> bool:
    """Whether one trail holds all of another's turns, and more."""
    return later != earlier and later.startswith(earlier)


def digest(value: Any) -> str:
    """The same for equal JSON, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
