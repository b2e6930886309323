"""What a buyer's message asks for, and so what a reply must cover."""

import re
from dataclasses import dataclass
from functools import lru_cache

from chai_hf.dialogue.facts import has_topic, look_up, names_a_fact, summary
from chai_hf.dialogue.promises import EXTRAS, allowed_extras
from chai_hf.dialogue.schema import Listing
from chai_hf.dialogue.speech import NEGATION, sentences
from chai_hf.dialogue.state import PRICE, State

MAX_QUESTIONS = 3

_QUESTION = re.compile(
    r"\?|(?:^|, |^(?:hi|hello|hey|ok|okay|and|so|also|great|well)\W+)(?:is|are|does|do you|did|has|have you|was|were"
    r"|can (?:you|i|we)"
    r"|could (?:you|i|we)|would you|will (?:you|it)|how|what|what's|whats|why|when|where|which|any)\b"
    r"|\bwondering\b|\btell me\b|\b(?:like|want|need|love) to (?:know|hear)\b|\bcurious\b"
    r"|\b(?:like|want|need|love|get) (?:some |a (?:little|bit) )?(?:more )?(?:info|detail)|\b(?:find out|learn) more\b",
    re.I,
)
_SECOND_QUESTION = re.compile(
    r",? and (?=(?:(?:is|are|does|do|can|could|would|will|has|have) (?:it|you|the\w*)|how|what)\b.*\?)", re.I
)
_PRICE = re.compile(
    r"\b(?:pric(?:e|es|ed|ing|ey)|lowest|lower|cheap\w*|discount\w*|negotia\w+|budget|afford\w*|expensive|steep"
    r"|flexib\w+"
    r"|wiggle|bottom|minimum|asking|haggle|less|reduc\w+|counter\w*|offers?)\b|\btoo (?:much|high)\b"
    r"|\b(?:come|go|(?:cut|bring) (?:it|that)) down\b|\b(?:knock|shave|take)\b.{0,24}\boff\b|\b(?:bucks|dollars) off\b"
    r"|\bhow (?:low|much(?! (?:longer|use|wear|storage|memory|space|room|\w+ (?:it|the \w+) (?:weigh|hold))))\b"
    r"|\b(?:do|go) (?:any )?better\b|\b(?:a|better|good) deal\b|\bbest you\b|\bwork (?:with me|something)\b"
    r"|\b(?:your|the) floor\W*$|\bwhat\b.{0,20}\b(?:take|want|do) for\b|\bthe rent\b|\bbit (?:high|much)\b"
    r"|\byou\b.{0,24}\b(?:accept|consider|take(?! (?:a|good|care|cash|check|card|credit|paypal|venmo)))\b|\$N.{0,40}\?",
    re.I,
)
_ONLY_THE_PRICE = re.compile(
    r"^(?!.*\b(?:low\w*|best|least|less|negotia\w+|flexib\w+|down|off|discount|deal|take|accept|willing|firm|but)\b)"
    r".*\b(?:how much|what(?:'s| is| was) (?:the|your) (?:asking )?(?:price|rent)|what are you asking)\b",
    re.I,
)
_AVAILABLE = re.compile(
    r"\bstill (?:\w+ )?(?:available|for sale|for rent|there|around|selling|on the market|got)\b"
    r"|\bstill have (?:it|them|th\w+|your)\b"
    r"|^(?!.*\b(?:when|parking|any)\b).*\b(?:is|are) (?:it|this|these|they|the|your)\b.{0,40}\bavailable\b|\bsold yet\b"
    r"|\bfor (?:sale|rent)\W*$",
    re.I,
)
_CONTACT = re.compile(
    r"\byour (?:phone |cell )?(?:number|address|e-?mail)\b|\b(?:the|an) address\b|\bphone number\b|\bwhatsapp\b"
    r"|\b(?:call|text|e-?mail) (?:me|you)\b|\blink\b|\bwhere (?:do you live|are you|can (?:i|we)|should (?:i|we))\b",
    re.I,
)
_VISIT = re.compile(
    r"\b(?:i|we)\b.{0,24}\b(?:come(?! with| from)|pick|collect|see it|view|test|try|look at|stop by|move in|get it"
    r"|meet)\b"
    r"|\bwhat time\b|\bwhen (?:are|would|works)\b",
    re.I,
)
_DESCRIBE = re.compile(
    r"\b(?:tell me|know|hear|learn|find out)\b.{0,24}\b(?:about|more)\b|\bmore (?:info|detail)|\bdescribe\b"
    r"|\b(?:some|any) (?:info|detail)",
    re.I,
)
_CONDITION = re.compile(r"\b(?:if|(?<!come )(?<!comes )with|includ\w+|you|provided)\b", re.I)
_BY_THE_BUYER = re.compile(
    r"\b(?:i|we)\b(?:(?!\byou\b).){0,40}?\b(?:bring|drive|haul|transport) (?:it|them|this)\b", re.I
)
_OPEN_QUESTION = re.compile(r"\b(?:how (?:many|long|far|often)|where|which)\b.*\?", re.I)
_SMALL_TALK = re.compile(
    r"\bhow (?:are |r )?(?:you|u|we|things)\b|\bhow(?:'s| is) (?:it going|your)\b|\bwhat do you (?:say|think)\b"
    r"|\bsound\W*$"
    r"|\b(?:that|this) (?:work|sound|be ok|ok|okay|possible|acceptable|doable|fair)\b|\byou (?:still )?there\b",
    re.I,
)


@dataclass(frozen=True)
class Question:
    """Something that a reply must cover.

    `kind` is `price` (`detail` is "only" if no discount is asked for), `available`, `listed` (`detail` is the listing's
    statement), `unlisted` (`detail` is "more" if it follows such a statement), `offered` or `declined` (`detail` is
    the kind of extra), `contact` or `visit`.
    """

    kind: str
    detail: str = ""


def open_questions(state: State) -> tuple[Question, ...]:
    """What the buyer has asked since the seller last spoke."""
    asked = [read_questions(turn.masked, state.listing) for turn in state.unanswered[-MAX_QUESTIONS:]]
    return _most_pressing([question for questions in asked for question in questions])


@lru_cache(maxsize=1024)
def read_questions(masked: str, listing: Listing) -> tuple[Question, ...]:
    """What one masked message of the buyer's asks."""
    parts = [part for sentence in sentences(masked)[-20:] for part in _SECOND_QUESTION.split(sentence[-600:])]
    return _most_pressing([question for part in parts for question in _in_sentence(part, listing)])


def _most_pressing(questions: list[Question]) -> tuple[Question, ...]:
    """One question of each kind, in the order in which a reply takes them."""
    first = {question.kind: question for question in reversed(questions)}
    if Question("price") in questions:
        first["price"] = Question("price")
    if "listed" in first and "unlisted" in first:
        first["unlisted"] = Question("unlisted", "more")
    kinds = ("available", "listed", "unlisted", "offered", "declined", "contact", "visit", "price")
    return tuple(first[kind] for kind in kinds if kind in first)


def _in_sentence(sentence: str, listing: Listing) -> list[Question]:
    asking = bool(_QUESTION.search(sentence))
    found = [Question("price", "only" if _ONLY_THE_PRICE.search(sentence) else "")] if _PRICE.search(sentence) else []
    if asking or _CONDITION.search(sentence):
        wished, allowed = _BY_THE_BUYER.sub("", sentence), allowed_extras(listing)
        for kind, pattern in EXTRAS.items():
            if (extra := pattern.search(wished)) and (asking or not NEGATION.search(wished[: extra.start()])):
                found.append(Question("offered" if kind in allowed else "declined", kind))
    if _CONTACT.search(sentence):
        found.append(Question("contact"))
    if not asking:
        return found
    if _AVAILABLE.search(sentence):
        found.append(Question("available"))
        sentence = next(iter(re.split(r"\band\b", sentence, maxsplit=1)[1:]), "")
    elif found or PRICE in sentence or _SMALL_TALK.search(sentence):
        if found != [Question("price")] or "$" in sentence or not (has_topic(sentence) and _DESCRIBE.search(sentence)):
            return found
    elif _VISIT.search(sentence) and not _DESCRIBE.search(sentence):
        return [Question("visit")]
    statement = look_up(sentence, listing) if names_a_fact(sentence) else None
    if statement is None and re.search(
        r"\b(?:it|them|this|more|info\w*|details|the \w+(?: \w+)?|your \w+)\W*$", sentence, re.I
    ):
        statement = summary(listing) if _DESCRIBE.search(sentence) and not has_topic(sentence) else None
    if statement:
        found.append(Question("listed", statement))
    elif names_a_fact(sentence) or _DESCRIBE.search(sentence) or _OPEN_QUESTION.search(sentence):
        found.append(Question("unlisted"))
    return found
