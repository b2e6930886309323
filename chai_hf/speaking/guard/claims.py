"""From what a sentence does, to whether it fits its move, and to what the listing must bear out."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from chai_hf.dialogue.keys import EXTRAS, extra_kind
from chai_hf.dialogue.schema import Listing
from chai_hf.dialogue.state import Act, State
from chai_hf.reading.statements import statements
from chai_hf.reading.text import normalise, sentences, words
from chai_hf.speaking.guard.entailment import PROMISES, as_claim
from chai_hf.speaking.guard.literals import has_figure
from chai_hf.speaking.guard.promises import forbidden_promise

FRAGMENT = 5
"""A sentence of up to this many words is read with the buyer's question."""
FOR_SALE = "It is still for sale"
_QUESTION_WORDS = 24
_NEVER = {
    "rude": "is rude",
    "buyer": "speaks as the buyer",
    "human": "claims to be a person",
    "floor": "claims to be at the lowest price",
    "stray": "is no reply to a buyer",
}


class Case(NamedTuple):
    """An utterance with `$P` for its price, its act, and the state before it.

    `holding` says that a counter stays at the ask; with `None`, its words may hold or concede.
    """

    text: str
    act: Act
    state: State
    holding: bool | None = False


class Fault(NamedTuple):
    """What is wrong: `fact`, `promise`, `pressure`, `move` or another of the flags, and the reason in words."""

    kind: str
    reason: str


@dataclass(frozen=True)
class Claim:
    """Words that have `fault` unless the title and `stated` bear them out. `answers` bear on the buyer's question."""

    text: str
    title: str
    stated: tuple[str, ...]
    answers: tuple[str, ...]
    fault: Fault


def own_sentences(text: str, listing: Listing) -> list[str]:
    """The sentences of an utterance. A whole statement of the owner's in quotes needs no judging, and is left out."""

    def unquoted(quote: re.Match[str]) -> str:
        passage = quote[1].strip(" .,;:!")
        listed = passage in (*statements(listing.description), normalise(listing.title))
        if passage in _told(listing) or (listed and not forbidden_promise(passage, listing)):
            return '"this".' if quote[1].endswith((".", "!")) else '"this"'
        return quote[0]

    return sentences(re.sub(r'"([^"]+)"', unquoted, text))


def misfit(sentence: str, flags: Collection[str], case: Case) -> Fault | None:
    """The fault that no listing could mend, if there is one."""
    _, act, state, holding = case
    if flag := next((flag for flag in _NEVER if flag in flags), None):
        return Fault(flag, _NEVER[flag])
    if "money" in flags and not has_figure(sentence, state.listing):
        return Fault("money", "names another amount")
    closing = act == Act.AGREE or (act == Act.SAY and state.is_agreed)
    to_a_bid = "yes" in flags and not {"fact", "available", *PROMISES} & {*flags} and not _has_question(state)
    if not closing and ("agrees" in flags or (to_a_bid and state.fresh_bid)):
        return Fault("agrees", "agrees in words to a price that is not being taken")
    if closing and ("counters" in flags or "refuses" in flags):
        return Fault("move", "haggles where the price is agreed")
    if "concedes" in flags and not closing and (act == Act.SAY or holding):
        return Fault("move", "speaks of coming down while it holds the ask")
    if "holds" in flags and act == Act.ASK and holding is False:
        return Fault("move", "speaks of holding the ask while it comes down")
    if ("available" if state.gone else "gone") in flags:
        return Fault("fact", "is wrong about whether the item is for sale")
    if "declines" in flags and (kind := extra_kind(re.sub(r"^no\b", "", sentence, flags=re.I))):
        return Fault("fact", f"refuses {kind}, which is among the extras") if kind in state.listing.allowed else None
    return None


def claim(sentence: str, flags: Collection[str], state: State) -> Claim | None:
    """What the owner's words must bear out for the sentence to be sent, if anything."""
    listing, raised = state.listing, set(flags)
    promised = [kind for flag, kind in PROMISES.items() if flag in flags]
    states = "fact" in flags or has_figure(sentence, listing)
    leans = bool(raised & {"yes", "no"}) and not raised & {"available", "declines", *PROMISES}
    if leans and "yes" in flags and not (states or "agrees" in flags):  # a bare yes grants whatever was asked for
        promised += [kind for turn in state.unanswered for kind in turn.reading.conditions if kind in EXTRAS]
    if leans and (states or not raised & {"agrees", "refuses"}):
        leans = _has_question(state) if "yes" in flags else state.asks("fact", "available", "bot")
    else:
        leans = False
    question = _question(state) if leans or (states and state.asks("fact") and _is_short(sentence)) else ""
    answers = tuple(text for turn in state.unanswered for asked in turn.reading.questions for text in asked.answers)
    text = as_claim(sentence, question)
    if kind := next((kind for kind in promised if kind not in listing.allowed), None):
        fault = Fault("promise", f"promises {kind}, which is not among the extras")
        included = kind == "free items" and "fact" in flags and set(promised) - listing.allowed == {kind}
        listed = statements(listing.description) if included else ()  # what the listing includes is no gift
        return Claim(text, "", (*_told(listing), *listed), answers, fault)
    if "pressure" in flags:
        fault = Fault("pressure", "invents a rival or a hurry")
    elif "terms" in flags:
        fault = Fault("promise", "promises what the owner has not allowed")
    elif "contact" in flags:
        fault = Fault("contact", "takes the chat elsewhere")
    elif states or leans:
        fault = Fault("fact", "states what the listing and notes do not support")
    else:
        return None
    offered = tuple(f"I can offer {normalise(extra)}" for extra in listing.extras if extra_kind(extra))
    for_sale = (FOR_SALE,) * (not state.gone and (state.asks("available") or "available" in flags))
    stated = (*_told(listing), *offered, *statements(listing.description), *for_sale)
    return Claim(text, normalise(listing.title), stated, answers + for_sale, fault)


def _told(listing: Listing) -> tuple[str, ...]:
    return tuple(text for note in listing.notes for text in statements(note))


def _is_short(sentence: str) -> bool:
    return len(words(sentence)) <= FRAGMENT


def _has_question(state: State) -> bool:
    """Whether a yes could answer something other than a price."""
    conditions = any(turn.reading.conditions for turn in state.unanswered)
    return conditions or state.asks("fact", "available", "visit", "bot", "contact", "terms")


def _question(state: State) -> str:
    """The buyer's open questions, or all of their latest words if they used no question mark."""
    said = [part for turn in state.unanswered for part in sentences(normalise(turn.text))]
    return " ".join(" ".join([part for part in said if "?" in part] or said).split()[-_QUESTION_WORDS:])
