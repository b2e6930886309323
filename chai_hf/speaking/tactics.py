"""Tactics: the ways in which one counter can be put. The critic chooses among those that suit the moment."""

import random
import re

from chai_hf.dialogue.fees import CARRIAGE
from chai_hf.dialogue.state import Act, State
from chai_hf.speaking.answers import open_answers
from chai_hf.speaking.guard.lexicon import fact_stems
from chai_hf.speaking.naming import item_of
from chai_hf.speaking.occasions import COUNTERS, occasion, sellers_words
from chai_hf.speaking.reasons import unused_reason

TACTICS = {
    "understanding": "Be friendly, and show that you have heard what they said.",
    "plain": "Use as few words as are still courteous and complete.",
    "reason": "Back the price with one merit that the listing states, and that you have not used yet.",
    "question": "End by asking whether the price works for them.",
    "pickup": "Tie the price to a quick pickup, with no deadline.",
}
"""Each tactic, as an instruction to a chat model."""

_EXPLAINS = 10
"""A buyer who writes this many words has most often given a reason for their bid."""
_OF_ANY_BUYER = fact_stems(
    "$P afford blame bring coming concern cost drop feels high keep less money moving new prefer raising return spend "
    "staying than trying wanting moment"
)
_BARE, _COURTESY = 8, re.compile(r"\b(?:thank|appreciate|happy|glad|sorry)", re.I)
_PICKUP = re.compile(r"\bpick\w* ?(?:\w+ ){0,2}up\b|\bcollect|\bcome (?:and )?get\b", re.I)
_NO_PICKUP = re.compile(r"\b(?:no|not|cannot|cant|unable|without)\b|n't\b|\b(?:deliver|ship)|pick ?up truck", re.I)


def open_tactics(state: State, act: Act, holding: bool | None) -> list[str | None]:
    """The tactics for a move. One that is no counter has only `None`."""
    if occasion(state, act, holding) not in COUNTERS:
        return [None]
    closed = {"reason": unused_reason(state) is None, "pickup": holding or not _suits_pickup(state)}
    return [tactic for tactic in TACTICS if not closed.get(tactic)]


def simplest_tactic(state: State, act: Act, holding: bool | None) -> str | None:
    """`plain` for a counter, and `None` for any other move."""
    return "plain" if occasion(state, act, holding) in COUNTERS else None


def tactics_in_order(state: State, act: Act, holding: bool | None, rng: random.Random) -> list[str | None]:
    """The open tactics. Those that take up what the buyer has said come first, and the others in a random order.

    Of candidates with equal scores the first is sent, so this order decides where the critic has no preference.
    """
    tactics = open_tactics(state, act, holding)
    explains = sum(len(turn.masked.split()) for turn in state.unanswered) >= _EXPLAINS and not open_answers(state)
    reason = unused_reason(state) if "reason" in tactics else None
    weights: dict[str | None, float] = {
        "plain": 0.2,
        "pickup": 20 if offers_pickup(state) else 3,
        "understanding": 6 if explains else 0.3,
        "question": 8 if holding and not state.fresh_bid else 1,  # a refusal alone would leave the buyer no next step
        "reason": 0.02 if reason and reason.quoted else 0.7,
    }
    return sorted(tactics, key=lambda tactic: rng.expovariate(weights.get(tactic, 1)))


def shows(tactic: str | None, text: str, state: State) -> bool:
    """Whether words that were written for a tactic have it.

    A reason must be the listing's own, unchanged, and understanding must be of something that the buyer has said.
    Plain words are few and have no courtesy, so that the critic has them for buyers who want none.
    """
    if tactic == "understanding":
        own = fact_stems(text) - _OF_ANY_BUYER - fact_stems(item_of(state.listing.title, state.listing.category).name)
        heard = own & fact_stems(" ".join(turn.text for turn in state.unanswered))
        return not own or 2 * len(heard) > len(own)
    if tactic == "pickup" and offers_pickup(state) and re.search(r"\bif you\b", text, re.I):
        return False  # it makes a condition of what the buyer has offered
    if tactic == "plain":
        return len(text.split()) <= _BARE and not _COURTESY.search(text)
    if tactic == "reason":
        reason = unused_reason(state)
        return reason is not None and reason.clause.lower() in text.lower()
    return text.endswith("?") if tactic == "question" else tactic != "pickup" or bool(_PICKUP.search(text))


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
