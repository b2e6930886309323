"""What a buyer's message asks for, and so what a reply must cover."""

import re
from dataclasses import dataclass
from functools import lru_cache

from chai_hf.dialogue.facts import has_topic, is_general, look_near, look_up, names_a_fact, summary
from chai_hf.dialogue.promises import EXTRAS, allowed_extras
from chai_hf.dialogue.schema import Listing
from chai_hf.dialogue.speech import NEGATION, sentences
from chai_hf.dialogue.state import PRICE, State

MAX_QUESTIONS = 3

_QUESTION = re.compile(
    r"\?|(?:^|, |^(?:hi|hello|hey|ok|okay|and|so|also|great|well)\W+)(?:is|are|does|do you|did|has|have you|was|were"
    r"|can (?:you|i|we)"
    r"|could (?:you|i|we)|would you|will (?:you|it)"
    r"|how|what(?! an? )|what's|whats|why|(?:when|where)(?! (?:i|you|we) )|which|any)\b"
    r"|\bwondering\b|\btell me\b|\b(?:like|want|need|love) to (?:know|hear)\b|\bcurious\b"
    r"|\b(?:like|want|need|love|get) (?:some |a (?:little|bit) )?(?:more )?(?:info|detail)|\b(?:find out|learn) more\b",
    re.I,
)
_REMARK = re.compile(r"^\W*(?:(?:hi|hello|yes|oh|well)\W+)*(?:i|i'm|im|we|that's)\b[^,]*\?+$", re.I)
_ASKS_WITHIN = re.compile(
    r"\b(?:is|are|does|did|has|was|can|will) (?:it|they|you|there|th\w+)\b"
    r"|\b(?:how|what|why|if|assume|hope|know|wonder\w*)\b",
    re.I,
)
_SECOND_QUESTION = re.compile(
    r",? and (?=(?:(?:is|are|does|do|can|could|would|will|has|have) (?:it|you|the\w*)|how|what)\b.*\?)", re.I
)
_PRICE = re.compile(
    r"\b(?:pric(?:e|es|ed|ing|ey)|lowest|lower|cheap\w*|discount\w*|negotia\w+|budget|afford\w*|expensive|steep"
    r"|flexib\w+"
    r"|wiggle|bottom|minimum|asking|haggle|less|reduc\w+|counter\w*|offers?)\b|\btoo (?:much|high)\b"
    r"|\b(?:come|go|(?:cut|bring) (?:it|that)) down\b|\bdrop (?:it|that) (?:a|any|some)\b|\bpay (?:so|that) much\b"
    r"|\blast (?:you can|amount)\b|\bwhat(?:'s| is| kind of)? (?:the )?(?:range|amount|deal)\b"
    r"|\b(?:knock|shave|take)\b.{0,24}\boff\b|\b(?:bucks|dollars) off\b"
    r"|\bhow (?:low|much(?=\W*$|\W+(?:is|are|was|for|do|does|would|will|can|could|you|u|it|to|of|off|money)\b| \$)"
    r"(?!.{0,24}\b(?:weigh|hold|deposit)))\b"
    r"|\b(?:do|go) (?:any )?better\b|\b(?:a|better|good) deal\b|\bbest you\b|\bwhat can you do\b"
    r"|\bwork (?:with me|something)\b"
    r"|\b(?:your|the) floor\W*$|\bwhat\b.{0,20}\b(?:take|want|do) for\b|\bthe rent\b|\bbit (?:high|much)\b"
    r"|\byou\b.{0,24}\b(?:accept|consider|take(?! (?:a|good|care|cash|check|card|credit|paypal|venmo)))\b|\$N.{0,40}\?",
    re.I,
)
_ONLY_THE_PRICE = re.compile(
    r"^(?!.*\b(?:low\w*|best|least|less|negotia\w+|flexib\w+|down|off|discount|deal|take|accept|willing|firm|but)\b)"
    r".*\b(?:how much|what(?:'s| is| was) (?:the|your) (?:asking )?(?:price|rent)|what are you asking)\b",
    re.I,
)
_WHAT_THE_PRICE_COVERS = re.compile(r"\b(?:the|that|this) (?:asking )?(?:price|rent)(?= includ| comes? with)", re.I)
_AVAILABLE = re.compile(
    r"\bstill (?:\w+ )?(?:avai?l?\w*ble|for s(?:ale|ell)|for rent|there|around|selling|on the market|got)\b"
    r"|\bstill have (?:it|them|th\w+|your)\b"
    r"|^(?!.*\b(?:when|parking|any)\b).*\b(?:is|are) (?:it|this|these|they|the|your)\b.{0,40}\bavailable\b|\bsold yet\b"
    r"|(?<!why )(?<!much )\bare you (?:the one )?selling (?:the|an?)\b"
    r"|\bfor (?:sale|rent)\W*$",
    re.I,
)
_CONTACT = re.compile(
    r"\byour (?:phone |cell )?(?:number|address|e-?mail)\b|\b(?:the|an) address\b|\bphone number\b|\bwhatsapp\b"
    r"|\b(?:call|text|e-?mail) (?:me|you)\b|\blink\b|\bwhere (?:do you live|are you|can (?:i|we)|should (?:i|we))\b",
    re.I,
)
_VISIT = re.compile(
    r"\b(?:i|we)\b.{0,24}\b(?:come(?! with| from)|pick(?! one| some)|collect|see it|view|test|try|look at|stop by"
    r"|move in|get it|meet)\b"
    r"|\bwhat time\b|\bwhen (?:are|would|works|can we)\b|\bwhat day\b"
    r"|\b(?:get (?:it|them)|meet)\b.{0,12}\b(?:today|tomorrow|tonight|now|this (?:even|after|week)\w+)",
    re.I,
)
_DESCRIBE = re.compile(
    r"\b(?:tell me|know|hear|learn|find out)\b.{0,24}\b(?:about|more)\b|\bmore (?:info|detail)|\bdescribe\b"
    r"|\b(?:some|any) (?:info|detail)",
    re.I,
)
_ABOUT_IT = re.compile(r"\b(?:it|them|this|more|info\w*|details|the \w+(?: \w+)?|your \w+)\W*$", re.I)
_CONDITION = re.compile(
    r"\b(?:if|(?<!come )(?<!comes )with|includ\w+|you|provided|appreciate|deal|throw|toss)\b"
    r"|^\W*(?:deliver|ship|bring)\b",
    re.I,
)
_BY_THE_BUYER = re.compile(
    r"\b(?:i|we)\b(?:(?!\byou\b).){0,40}?\b(?:(?:bring|drive|haul|transport) (?:it|them|this)|throw|toss)\b", re.I
)
_OPEN_QUESTION = re.compile(r"\b(?:how (?:many|much|long|far|often)|where|which)\b.*\?", re.I)
_SMALL_TALK = re.compile(
    r"\bhow (?:are |r |about )?(?:you|u|we|things)\b|\band (?:you|yourself)\W*$|\bmy messages?\b|\bwhat i mean\b"
    r"|\bare you (?:sure|interested in (?:my|the))\b[^.?]*"
    r"|\bhow(?:'s| is) (?:it going|your)\b|\bwhat do you (?:say|think)\b"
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
    if chat := _SMALL_TALK.search(sentence):
        sentence = sentence if _ASKS_WITHIN.search(sentence[chat.end() :]) is None else sentence[chat.end() :]
    sentence = _WHAT_THE_PRICE_COVERS.sub("it", sentence)
    found = [Question("price", "only" if _ONLY_THE_PRICE.search(sentence) else "")] if _PRICE.search(sentence) else []
    if asking or _CONDITION.search(sentence):
        wished, allowed = _BY_THE_BUYER.sub("", sentence), allowed_extras(listing)
        for kind, pattern in EXTRAS.items():
            if (extra := pattern.search(wished)) and (asking or not NEGATION.search(wished[: extra.start()])):
                found.append(Question("offered" if kind in allowed else "declined", kind))
    if _CONTACT.search(sentence):
        found.append(Question("contact"))
    if not asking or (_REMARK.search(sentence) and not _ASKS_WITHIN.search(sentence)):
        return found
    if available := _AVAILABLE.search(sentence):
        found.append(Question("available"))
        sentence = sentence[available.end() :].partition(" and ")[2]
        sentence = sentence if has_topic(sentence) or _ASKS_WITHIN.search(sentence) else ""
    elif found or PRICE in sentence or _SMALL_TALK.search(sentence):
        if found != [Question("price")] or "$" in sentence or not (has_topic(sentence) and _DESCRIBE.search(sentence)):
            return found
    elif _VISIT.search(sentence) and not _DESCRIBE.search(sentence):
        return [Question("visit")]
    return found + _facts_asked(sentence, listing)


def _facts_asked(sentence: str, listing: Listing) -> list[Question]:
    named, describe = names_a_fact(sentence), _DESCRIBE.search(sentence)
    if describe and is_general(sentence, listing):
        statement = summary(listing)  # the title would only repeat the question
    else:
        statement = look_up(sentence, listing) if named else None
        if statement is None and describe and not has_topic(sentence) and _ABOUT_IT.search(sentence):
            statement = summary(listing)
    if statement:
        return [Question("listed", statement)]
    if near := look_near(sentence, listing):
        return [Question("listed", near), Question("unlisted", "more")]
    asked = named or describe or _OPEN_QUESTION.search(sentence)
    return [Question("unlisted")] if asked else []
