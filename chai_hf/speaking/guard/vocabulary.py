"""The owner's rules on wording. A proposed utterance is sent only if every sentence of it passes."""

import re

from chai_hf.dialogue.state import PRICE, Act, State
from chai_hf.reading.figures import find_figures
from chai_hf.reading.text import normalise, sentences, words
from chai_hf.speaking.guard.lexicon import CLOSING_WORDS, HAGGLING_WORDS, fact_stems
from chai_hf.speaking.guard.promises import GETTING_IN_TOUCH, NEGATION, forbidden_promise
from chai_hf.speaking.plain import earlier_replies
from chai_hf.speaking.telling import answer_places

_AGREES = re.compile(
    r"\b(?:deal|agree\w*|sold|yours|works|ok|okay|alright|all right|sure|fine|perfect|done|see you|you got it|it is\W*$"
    r"|(?<!n't )(?<!not )accept\w*|sounds?(?! to you|\W*\?)|(?:that|it|this)(?:'ll| will| would| could| should) work"
    r"|(?:can|could|will|would|'ll|'d|let's) (?:do|take|go with|make) (?:that|it\W*$|your)"
    r"|(?:that's|that is|offer is|it's) (?:a |very |really )*(?:good|great|fair|reasonable))\b"
    r"|^(?:great|good)\b(?! [dmae])",
    re.I,
)
_NAMES_FLOOR = re.compile(
    r"\b(?:lowest|minimum|floor|bottom|final|least|limit|best (?:i|price|offer)|my best|as (?:low|far) as|no lower"
    r"|(?:lower|less) than|any (?:lower|less|further)|below|under)\b|(?:n't|not) go (?:much )?lower",
    re.I,
)
_BUYER_VOICE = re.compile(
    r"\b(?:i|we)(?:'\w+)?(?: (?!you\b|it\b)[\w']+){0,4} (?:pay|buy\w*|purchas\w+|pick|interested|go up|come up"
    r"|come (?:to|by|and|get)"
    r"|rent(?! it)|take it|have \$P|give you \$P)\b|\bmy budget\b"
    r"|\byou (?:\w+ ){0,3}(?:take|accept|sell\w*|asking|(?:come|go) down|lower)\b"
    r"|\btoo (?:much|high|steep)\b|\byour (?:listing|ad|item|price)\b|\b(?:is it|is this|are they)\b"
    r"|\bmeet you\b(?! (?:at|in))",
    re.I,
)
_REFUSAL = re.compile(
    r"\b(?:too|bit|little|very|pretty|quite|really|rather|way|is|that's|of) low\b"
    r"|(?:n't|not) (?:\w+ ){0,4}(?:that|so|this) (?:low|much|far)\b"
    r"|(?:n't|not) (?:do|accept|take) that\b|\b(?:need|want|for|worth) (?:a (?:bit|little) )?more than that\b",
    re.I,
)
_COURTESY = re.compile(
    r"^(?:(?:hi|hello|hey)(?: there)?|good (?:morning|afternoon|evening|day)|sorry|i'm sorry|i understand|welcome)\W*$"
    r"|^(?:(?:hi|hello|hey)(?: there)?\W+)?(?:(?:thanks|thank you) for (?:your|the|asking|reaching|looking)"
    r"|i appreciate (?:your|the))"
    r" ?(?:interest|offer|out)?(?: in (?:my|the|this)(?: \w+){1,3})?\W*$",
    re.I,
)
_INVITATION = re.compile(
    r"^(?:(?:hi|hello|hey)(?: there)?\W+)?(?:(?:are|were) you interested|do you have any questions"
    r"|what (?:would|do) you (?:like|want) to know"
    r"|how (?:can|may) i help|what can i (?:tell|help|do for|answer)|what questions"
    r"|would you like to (?:make an offer|know|buy)"
    r"|what (?:price|offer|is your (?:offer|budget)))\b[^.!]*\?$|^let me know if you have any questions\W*$",
    re.I,
)
_TAG_QUESTION = re.compile(
    r"^(?:how does that sound|what do you (?:think|say)|is that (?:fair|reasonable))(?: to you)?\?$", re.I
)
_CLOSING = re.compile(
    r"\b(?:thanks?|deal|great|good|perfect|pleasure|enjoy|welcome|okay|ok|alright|awesome|works|fair|sold)\b", re.I
)
_PRICE_FRAME = re.compile(
    r"\b(?:about|do|doing|for|to|at|take|accept|is|asking|need|want|get|consider|pay|offer|does|would|say|with|on|me"
    r"|it) \$P"
    r"|\$P (?:works|would|sounds|is|it is|will)\b",
    re.I,
)
_CONCEDES = re.compile(r"\b(?:down|lower|drop|middle|meet|compromise|discount|instead|negotiate)\b", re.I)
_HOLDS = re.compile(r"\b(?:firm|stay|stick|hold|still|list|listed|listing|asking)\b", re.I)


def broken_rule(text: str, act: Act, state: State) -> str | None:
    """Why a masked utterance that passes `literals.CHECKS` may not be sent as `act`, or `None` if it may."""
    if not re.fullmatch(r"[A-Z$].*[.!?]", text):
        return "is not a whole sentence"
    rest, unanswered = text, False
    for choices in answer_places(state):
        answer = next((answer for answer in choices if answer in rest), None)
        rest, unanswered = " ".join(rest.replace(answer or "", "", 1).split()), unanswered or answer is None
    parts = sentences(rest)
    for part in parts:
        if reason := broken_sentence_rule(part, act, state):
            return reason
    if unanswered:
        return "ignores a question"
    if act == Act.SAY and rest == text and not state.is_agreed and all(_COURTESY.search(part) for part in parts):
        return "says nothing"
    assent = [word for word in words(rest) if word in CLOSING_WORDS]
    if (
        len(set(parts)) < len(parts)
        or len(set(assent)) < len(assent)
        or any(sum(bool(kind.search(part)) for part in parts) > 1 for kind in (_REFUSAL, _INVITATION))
    ):
        return "repeats itself"
    return "repeats an earlier reply" if tuple(words(text)) in earlier_replies(state) else None


def broken_sentence_rule(sentence: str, act: Act, state: State) -> str | None:
    """Why one masked sentence of a proposal may not be sent, or `None` if it may."""
    listing = state.listing
    closing = act == Act.AGREE or (act == Act.SAY and state.is_agreed)
    unpriced = re.sub(r"(?<![\w$])\$P(?![\w$]|[.,]\d)", "", sentence)
    if not re.fullmatch(r"[A-Z$].*[^.!?][.!?]", sentence) or re.search(r"(?i:\b(\w+) \1\b)|\b[A-Z]{2}", sentence):
        return "is not a whole sentence"
    if GETTING_IN_TOUCH.search(sentence.replace("call it", "")):
        return "gives a phone number, address or link"
    if not re.fullmatch(r"[A-Za-z0-9 ,.'!?-]*", unpriced):
        return "holds a placeholder, a mark or another amount"
    if kind := forbidden_promise(sentence, listing):
        return f"promises {kind}, which is not among the extras"
    if not closing and (_AGREES.search(sentence) or (state.bid is not None and re.search(r"\byes\b", sentence, re.I))):
        return "agrees in words to a price that is not being taken"
    if _NAMES_FLOOR.search(sentence):
        return "names a price as the floor"
    if _BUYER_VOICE.search(sentence):
        return "speaks as the buyer"
    if any(figure.kind != "middle" for figure in find_figures(unpriced, listing.price)):
        return "names another amount"
    if not closing and CLOSING_WORDS.intersection(words(sentence)):
        return "agrees in words to a price that is not being taken"
    title = fact_stems(normalise(listing.title))
    if fact_stems(unpriced) - title or re.search(r"\d", unpriced):
        return "states something that is not quoted from the listing"
    return None if _has_a_purpose(sentence, act, state, closing) else "does not fit the move"


def clashes_with_price(text: str, holding: bool) -> bool:
    """Whether a counter speaks of coming down while it holds the ask, or of holding while it comes down."""
    priced = next((part for part in sentences(text) if PRICE in part), "")
    return bool((_CONCEDES if holding else _HOLDS).search(priced))


def _has_a_purpose(sentence: str, act: Act, state: State, closing: bool) -> bool:
    refusing = act == Act.ASK and state.fresh_bid and bool(_REFUSAL.search(sentence))
    if PRICE in sentence:
        described = re.search(
            r"\b(?:it's|it is|is|are|has) (?:\w+ )?(?:in|good|great|close)\b|\b(?:since|because|and it|close to)\b",
            sentence,
            re.I,
        )
        about_theirs = act == Act.ASK and re.search(r"\byour\b|\bthat\b", sentence, re.I)
        named = [word for word in words(sentence.replace(PRICE, "")) if word not in HAGGLING_WORDS | CLOSING_WORDS]
        doubtful = NEGATION.search(sentence) or (act == Act.AGREE and "?" in sentence)
        framed = _PRICE_FRAME.search(sentence) and 3 <= len(words(sentence)) <= 20 and not described
        return bool(framed) and len(named) <= 2 and (refusing or not (about_theirs or doubtful))
    if closing:
        short = len(words(sentence)) <= 8 and not fact_stems(sentence)
        return short and bool(_CLOSING.search(sentence)) and not NEGATION.search(sentence) and "?" not in sentence
    if _COURTESY.search(sentence):
        return not (state.seller_turns and re.match(r"hi|hello|hey|good|welcome", sentence, re.I))
    if act == Act.SAY:
        return bool(_INVITATION.search(sentence)) and len(words(sentence)) <= 14
    return (refusing and len(words(sentence)) <= 14 and "?" not in sentence) or bool(_TAG_QUESTION.search(sentence))
