"""Checks on free wording that need no model: that it is whole, answers the buyer and does not repeat itself."""

import re

from chai_hf.dialogue.schema import SELLER
from chai_hf.dialogue.state import OTHER_AMOUNT, PRICE, Act, State
from chai_hf.reading.text import normalise, sentences, words
from chai_hf.speaking.answers import QUOTED, Answer, open_answers
from chai_hf.speaking.guard.lexicon import fact_stems
from chai_hf.speaking.plain import courtesies, earlier_replies
from chai_hf.speaking.telling import answer_places, answer_wordings

MAX_CHARACTERS = 800

_ASKS_OWNER = r"\bowner|\b(?:ask|check|find out|get back|not sure|n't (?:know|say|mention)|no idea)\b"
_SIGNS = {
    "bot": r"\b(?:automat\w+|bot|assistant|AI|program)\b",
    "available": r"\b(?:available|for sale|still (?:have|here|got|up)|yes|yep)\b",
    "unlisted": _ASKS_OWNER,
    "other": _ASKS_OWNER,
    "contact": r"\b(?:contact|number|details|chat|here)\b",
    "delivery": r"deliver|pick|collect|bring|drop",
    "shipping": r"ship|post|mail|pick|collect",
    "warranty": r"warrant|guarant|as.is",
    "refunds": r"refund|return|as.is|money back",
    "free items": r"extra|throw|\badd|includ|list|free",
}
"""What shows that a reply has taken a point up. Whether it is right about it is for the guard."""
_REFUSES_A_BID = re.compile(r"\bthat's (?:not quite enough|a bit low|too low|less than)|\bmore than that\b", re.I)
_EVENTS = {
    "an offer": re.compile(r"\b(?:thank\w*(?: you)? for|appreciate) (?:the|your) offer\b", re.I),
    "a deal": re.compile(r"\bhope (?:you|it|the)\b[^.!?]* (?:love|enjoy|suit|serve|good value)", re.I),
    "thanks": re.compile(r"\byou're (?:\w+ )?welcome\b(?! to)", re.I),
}
_AS_THE_BUYER = re.compile(r"\b(?:would|could|can|will) you (?:be \w+ to )?(?:(?:come|go) down|take \$P)", re.I)
_DROPPED_IN = re.compile(
    r"(?:'s|\bis|\bare) (?:still |very |a )*(?:good|great|excellent|perfect) (?:condition|shape)\b"
)
"""Listings write "good condition" with no verb, and a small model often supplies only half of what is missing."""


def flaw(text: str, act: Act, state: State) -> str | None:
    """Why a masked utterance is no fit reply, whatever it means, or `None`."""
    if not text or text[-1].isalnum() or text[-1] in ",;:-'($" or not re.search(r"[^\W\d]", text):
        return "is not a whole sentence"
    if len(text) > MAX_CHARACTERS:
        return "is too long"
    if unanswered(text, state):
        return "ignores a question"
    asked = open_answers(state) or any("?" in turn.text for turn in state.unanswered)
    if not asked and re.search(r"\b(?:ask|check with|from) the owner", text):
        return "defers to the owner where nothing was asked"
    if not state.fresh_bid and _REFUSES_A_BID.search(text):
        return "refuses a bid where none was made"
    if event := _not_yet(text, act, state):
        return f"speaks of {event} where there was none"
    if _AS_THE_BUYER.search(text):
        return "speaks as the buyer"
    if _DROPPED_IN.search(text):
        return "is not a whole sentence"
    parts, said = [tuple(words(part)) for part in sentences(text)], words(text)
    runs = list(zip(said, said[1:], said[2:], said[3:], said[4:], strict=False))
    stutters = re.search(r"\b([a-z]{3,}(?: [a-z]+)?),?(?: and| or)? \1\b(?<!very)(?<!that)", text)
    stutters = stutters or re.search(r"\b(the \w+)\b[^.!?]* \1\b", text)
    if len(set(parts)) < len(parts) or len(set(runs)) < len(runs) or stutters:
        return "repeats itself"
    # A question that is asked again may be answered in the same words.
    own = [part for part in sentences(text) if PRICE in part or not open_answers(state)]
    before = {tuple(words(part)) for turn in state.turns if turn.role == SELLER for part in sentences(turn.masked)}
    again = any(len(part) > 2 and part in before for part in map(tuple, map(words, own)))
    return "repeats an earlier reply" if again or tuple(said) in earlier_replies(state) else None


def unanswered(text: str, state: State) -> list[Answer]:
    """The answers that the buyer is waiting for, and of which `text` shows no sign."""
    return [answer for answer in open_answers(state) if not _takes_up(text, answer, state)]


def completed(text: str, state: State, strict: bool) -> str:
    """Another proposer's text as a reply: on one line, ended, and after plain wording for each answer that it lacks."""
    text = normalise(text)
    text = f"{text}." if text[-1:].isalnum() else text
    lacking = open_answers(state) if strict else unanswered(text, state)
    places = [choices for answer in lacking for choices in answer_wordings(answer, state)]
    missing = [choices[0] for choices in places if not any(choice in text for choice in choices)]
    return " ".join([*missing, text]) if text else ""


def own_words(text: str, state: State) -> str:
    """`text` less any plain greeting and answers, which are true by their making."""
    for choice in (choice for choices in courtesies(state) + answer_places(state) for choice in choices):
        text = re.sub(rf"(?:^|(?<=[.!?] )){re.escape(choice)}(?: |$)", "", text)
    return text.strip()


def _not_yet(text: str, act: Act, state: State) -> str | None:
    """An event that the words take for granted, and that has not happened."""
    happened = {
        "an offer": state.first_bid is not None or state.fresh_bid or state.is_agreed,
        "a deal": act == Act.AGREE or state.is_dealt,
        "thanks": state.remarks("thanks"),
    }
    return next((event for event, sign in _EVENTS.items() if sign.search(text) and not happened[event]), None)


def _takes_up(text: str, answer: Answer, state: State) -> bool:
    if answer.kind in QUOTED:
        asked = " ".join(turn.masked for turn in state.unanswered).replace(PRICE, "").replace(OTHER_AMOUNT, "")
        wanted = fact_stems(asked) - fact_stems(state.listing.title)
        if sum(len(turn.reading.questions) for turn in state.unanswered) > 1:  # one word cannot stand for them all
            said, facts = fact_stems(text), list(map(fact_stems, answer.details))
            return all(fact & wanted <= said and (fact & said or not fact) for fact in facts)
        about = fact_stems(" ".join(answer.details)) | wanted
        return bool(about & fact_stems(text)) or any(detail.lower() in text.lower() for detail in answer.details)
    if answer.kind == "charged":
        return all(detail in text for detail in answer.details)
    kinds = answer.details if answer.kind in ("offered", "promised", "declined") else (answer.kind,)
    return all(re.search(_SIGNS[kind], text, re.I) for kind in kinds)
