"""Which of the owner's words may be told, and as what sentence. A reader is trusted on neither point."""

import re
from functools import lru_cache

from chai_hf.dialogue.schema import SELLER, Listing
from chai_hf.dialogue.state import OTHER_AMOUNT, PRICE, TOTAL, State
from chai_hf.reading.figures import find_figures
from chai_hf.reading.statements import MAX_WORDS, bare, statements
from chai_hf.speaking.guard.literals import CONTACT
from chai_hf.speaking.guard.promises import GETTING_IN_TOUCH, NEGATION, forbidden_promise

_CLAUSE_END = re.compile(r"[,;:] | \(| (?=(?:please|call|text|asking)\b)|$", re.I)
_NAMES_A_FLOOR = re.compile(
    r"\b(?:(?:lowest|minimum|floor)(?: price| offer| (?:i|we)\b\D{0,20})?(?: is| of|:)?|take less than|take|accept) "
    r"\W?\d[\d,.]*(?![\d,.]| ?(?!or\b|for\b|cash\b|and\b|but\b|if\b|dollars\b|bucks\b|quid\b|euros?\b)[a-z\"'%-])"
    r"|\d (?:is|would be) (?:the |my |our )?(?:lowest|minimum|floor)\b(?! (?!price|offer|i\b|we\b)\w)|\btake less\b",
    re.I,
)
_SOLICITS = re.compile(r"\b(?:reach|message|pm|dm) (?:me|us)\b|\bcan be reached\b", re.I)
_ABOUT_PRICE = re.compile(
    r"[$€£¥]|\b(?:obo|(?<!extra )(?<!medium )(?<!-)firm\b(?! mattress| cushion)|(?:best|any|make an?) offers?|asking"
    r"|pric\w+\D{0,12}\d|discount\w*)",
    re.I,
)
_SUBJECTS = {
    "It's in": r"(?:(?:very|really|near|overall|still) )*"
    r"(?:good|great|nice|excellent|perfect|mint|fair|pristine|like.new)(?: \w+)? (?:condition|shape|order)\b",
    "It's": r"(?:still )?in (?:[\w-]+ ){1,3}(?:condition|shape|order)\b|(?:located|situated|made (?:of|from|in|by))\b"
    r"|(?:brand new|like new|(?:factory )?unlocked|(?:barely|hardly|lightly|gently) used)(?=$|[,;]| and | with | in )",
    "It has": r"(?:(?:only|about|around|just) )?\d[\d,.]*k? (?:\w+ )?(?:miles|drawers|shelves|bedrooms?|speeds|gears)\b"
    r"(?! (?:from|to|away|per|of|an?)\b)"
    r"|no (?:\w+ ){0,2}(?:issues|problems|scratches|dents|stains|rips|cracks|damage)\b",
    "It": r"(?:(?:also|still|only) )?(?:has|comes|includes|works|runs|rides|drives|needs|fits|measures|weighs|does)\b",
}
"""Listings leave the subject out, and a chat message does not."""


@lru_cache(maxsize=1024)
def owners_words(text: str, listing: Listing, kind: str) -> tuple[str, str] | None:
    """Whether a passage is `noted` or `listed`, and as much of it as may be told for this kind of question."""
    if not _is_text(text):
        return None
    if any(text in (*statements(note), bare(note)) for note in listing.notes):
        return "noted", text
    if text not in (*statements(listing.description), bare(listing.description), bare(listing.title)):
        return None
    clauses = [text[: end.start()] for end in _CLAUSE_END.finditer(text)]
    part = next((part for part in reversed(clauses) if _is_harmless(part, listing, kind)), "")
    return ("listed", bare(part)) if part == text or (kind == "fact" and len(part.split()) >= 3) else None


def was_told(text: str, state: State) -> bool:
    """Whether a passage is from an earlier turn of the seller's, and may be repeated. Prices go stale."""
    return _is_text(text) and any(
        text in statements(turn.content) and not (turn.price and _names_money(text, state.listing))
        for turn in state.turns
        if turn.role == SELLER and (turn.by_owner or _is_harmless(text, state.listing, "fact"))
    )


def is_quotable(text: str, listing: Listing) -> bool:
    """Whether a sentence of the description may be repeated unasked."""
    return _is_text(text) and _is_harmless(text, listing, "describe")


def as_sentence(text: str) -> str:
    """A passage as a sentence of a chat: in the owner's words, not shouted, and with its subject."""
    letters = re.sub(r"\w*\d\w*|\W", "", text)
    if len(letters) > 8 and sum(map(str.isupper, letters)) > 0.8 * len(letters):
        text = re.sub(r"\b[^\W\d]{2,}\b|(?<=')\w\b|\bA\b", lambda word: word[0].lower(), text)
    text = re.sub(r" (?=[,;:!?])", "", text)
    subject = next((subject for subject, opening in _SUBJECTS.items() if re.match(opening, text, re.I)), None)
    if subject:
        text = f"{subject} {re.sub(r'^[^ ]+(?: (?:New|Condition|Shape|Good|Great))*', lambda m: m[0].lower(), text)}"
    elif not re.match(r"\w+[A-Z]", text):
        text = text[0].upper() + text[1:]
    return text if text[-1] in ".!?。！？" else f"{text}."


def names_a_floor(text: str) -> bool:
    """Whether the owner gives their lowest price away in a passage."""
    return bool(_NAMES_A_FLOOR.search(text))


def is_whole_sentence(text: str) -> bool:
    """Whether a passage opens with its subject, as the fragments of a list of features do not."""
    return bool(re.match(r"(?:it|this|these|they|there|the|i|we|my|our|she|everything|all)\b", text, re.I))


def _is_text(text: str) -> bool:
    marked = any(mark in text for mark in (PRICE, OTHER_AMOUNT, TOTAL))
    return 0 < len(text) <= 10 * MAX_WORDS and not marked and not names_a_floor(text)


def _names_money(text: str, listing: Listing) -> bool:
    return any(figure.currency or figure.value > listing.price / 5 for figure in find_figures(text, listing.price))


def _is_harmless(text: str, listing: Listing, kind: str) -> bool:
    """A description was not written to be repeated in a chat, so its money, contacts and promises are not."""
    promise = forbidden_promise(text, listing)
    states_a_fact = NEGATION.search(text) or (kind == "fact" and promise in ("warranty", "free items"))
    priced = _ABOUT_PRICE.search(text) or any(
        figure.currency is not None and "pound" not in figure.currency for figure in find_figures(text, listing.price)
    )
    contact = any(pattern.search(text) for pattern in (CONTACT, GETTING_IN_TOUCH, _SOLICITS))
    return not (priced or contact or (promise and not states_a_fact))
