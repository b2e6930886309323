"""Tactics: the ways in which one counter can be put. The critic chooses among those that suit the moment."""

import re

from chai_hf.dialogue.fees import CARRIAGE
from chai_hf.dialogue.state import Act, State
from chai_hf.speaking.naming import item_of
from chai_hf.speaking.occasions import COUNTERS, occasion, sellers_words
from chai_hf.speaking.reasons import unused_reason

TACTICS = {
    "plain": "Name the price simply and politely.",
    "reason": "Back the price with one true merit of the item, taken from the listing.",
    "understanding": "Show that you understand the buyer's position, then name the price.",
    "question": "Name the price, and end with a question back to the buyer.",
    "pickup": "Tie the lower price to a quick pickup, with no deadline.",
}
"""Each tactic, as an instruction to a writer."""

_PICKUP = re.compile(r"\bpick\w* ?(?:\w+ ){0,2}up\b|\bcollect|\bcome (?:and )?get\b", re.I)
_NO_PICKUP = re.compile(r"\b(?:no|not|cannot|cant|unable|without)\b|n't\b|\b(?:deliver|ship)|pick ?up truck", re.I)


def open_tactics(state: State, act: Act, holding: bool | None) -> list[str | None]:
    """The tactics for a move. One that is no counter has only `None`."""
    if occasion(state, act, holding) not in COUNTERS:
        return [None]
    closed = {"reason": unused_reason(state) is None, "pickup": holding or not _suits_pickup(state)}
    return [tactic for tactic in TACTICS if not closed.get(tactic)]


def offers_pickup(state: State) -> bool:
    """Whether the buyer has just said that they would collect it."""
    return any(
        turn.reading.collects or (_PICKUP.search(turn.text) and not _NO_PICKUP.search(turn.text))
        for turn in state.unanswered
    )


def _suits_pickup(state: State) -> bool:
    """It is tried once, and not on a home or with a buyer who has asked to have the item brought."""
    asked = {condition for turn in state.turns for condition in turn.reading.conditions}
    home = item_of(state.listing.title, state.listing.category).home
    return not (home or asked & CARRIAGE or _PICKUP.search(sellers_words(state)))
