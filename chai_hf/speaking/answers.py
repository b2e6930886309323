"""What a reply must tell the buyer, before its move and after it, and when the owner must be asked."""

import re
from dataclasses import dataclass

from chai_hf.dialogue.fees import CARRIAGE
from chai_hf.dialogue.keys import EXTRAS, extra_kind, fold
from chai_hf.dialogue.money import format_price
from chai_hf.dialogue.moves import Move, is_on_price, status_after
from chai_hf.dialogue.placing import conditions
from chai_hf.dialogue.reading import ALERTS, Question
from chai_hf.dialogue.schema import SELLER
from chai_hf.dialogue.state import Act, ReadTurn, Stage, State
from chai_hf.reading.statements import bare
from chai_hf.speaking.guard.promises import NEGATION
from chai_hf.speaking.passages import owners_words, was_told

QUOTED = ("listed", "noted", "aside")
"""The kinds of answer that are told in the owner's own words."""

_LATEST_TURNS, _MOST_QUOTES = 3, 8
_OPENING = (
    "bot",
    "available",
    "listed",
    "noted",
    "unlisted",
    "aside",
    "other",
    "offered",
    "charged",
    "promised",
    "declined",
    "contact",
)
_ADDRESS = re.compile(r"\b\d+\w?,? [A-Z][a-z]+ [A-Z][a-z]")
_COLLECTION = re.compile(r"\bcollect|\bpick.{0,6}up\b", re.I)


@dataclass(frozen=True)
class Answer:
    """One thing to tell the buyer.

    | `kind` | says | `details` |
    |---|---|---|
    | `bot`, `available`, `contact` | that it is automated, is for sale, or gives no contact details | |
    | `listed`, `noted` | the description's words, or the owner's from a note or the chat | the passages |
    | `aside` | what bears on the question and does not answer it, such as another defect | the passages |
    | `unlisted`, `other` | that the owner will be asked or shown | `more`, `doubt` or `also`, by what else is told |
    | `offered`, `promised`, `declined` | that an extra is allowed, granted, or for the owner | the extras |
    | `charged` | what an extra costs | such as `delivery for $25` |
    | `total` | the price with its fees | such as `delivery at $25`; none if nothing is added |
    | `after_deal` | what the owner keeps for after the deal | the facts |
    | `visit`, `arrange` | that the owner will confirm a time, or is being told | `asked`, `thanked` or `next` |
    """

    kind: str
    details: tuple[str, ...] = ()


def open_answers(state: State) -> tuple[Answer, ...]:
    """The answers that the buyer is waiting for, whatever the move. A reply opens with them."""
    answers = _merged([answer for turn in state.unanswered[-_LATEST_TURNS:] for answer in turn_answers(turn, state)])
    if state.obstacle == "reserved":
        return tuple(answer for answer in answers if answer.kind in ("bot", *QUOTED, "unlisted"))
    if state.obstacle not in (None, "terms", "person") or (state.gone and state.stage != Stage.SOLD):
        return tuple(answer for answer in answers if answer.kind == "bot")
    closing = {"visit", *(("contact", "other", "available") if state.is_dealt else ())}
    closing |= {"unlisted", "other"} if state.obstacle else set()  # the reply already says that the owner will be asked
    closing |= {"charged"} if is_on_price(state) and not state.obstacle and state.stage != Stage.SOLD else set()
    return tuple(answer for answer in answers if answer.kind not in closing)


def closing_answers(state: State, move: Move) -> tuple[Answer, ...]:
    """What a reply tells after its move: the total, and with a deal what comes next."""
    if state.obstacle:
        return (Answer("arrange"),) if state.obstacle == "left" and _had_plans(state) else ()
    dealt, answers = status_after(state, move)[1] is not None, []
    asked_total = any(_asks_total(turn, state) for turn in state.unanswered)
    if (asked_total and not any(turn.terms for turn in state.unanswered)) or (move.price is not None and state.charges):
        fees = (f"{kind} at {format_price(fee, state.listing.currency)}" for kind, fee in state.charges.items())
        answers.append(Answer("total", tuple(fees)))
    if dealt and (facts := _after_deal(state)):
        answers.append(Answer("after_deal", facts))
    if _needs_arranging(state, move, dealt):
        asked = not facts if dealt and state.asks("fact", "contact") else any("?" in t.text for t in state.unanswered)
        manner = ("asked",) if asked or not dealt else ("thanked",) * state.remarks("thanks")
        manner = ("next",) if dealt and state.stage != Stage.AGREED and move.price is not None else manner
        answers.append(Answer("visit") if state.asks("visit") else Answer("arrange", manner))
    return tuple(answers)


def handoff(state: State, move: Move) -> str | None:
    """Why the owner should look at the dialogue after this move, if they should."""
    if state.obstacle in (*ALERTS, "terms"):
        return state.obstacle
    kinds = {answer.kind for answer in (*open_answers(state), *closing_answers(state, move))}
    dealing = state.fresh_bid or state.stage == Stage.CONFIRMING or state.buyer_offer is not None
    if "declined" in kinds or (dealing and not state.obstacle and any(turn.terms for turn in state.unanswered)):
        return "terms"
    if kinds & {"visit", "arrange"}:
        return "arrange"
    return "question" if kinds & {"unlisted", "other"} or ("contact" in kinds and move.price is None) else None


def for_owner(state: State) -> str:
    """The buyer's own words that the owner is to see: those since the seller last spoke, or else their latest."""
    written = [turn for turn in state.turns if turn.role != SELLER and turn.content.strip()]
    turns = [turn for turn in state.unanswered if turn.content.strip()] or written[-1:]
    return "\n".join(turn.content.strip() for turn in turns)


def turn_answers(turn: ReadTurn, state: State) -> tuple[Answer, ...]:
    """The answers to one turn of the buyer's."""
    answers, reading, covered = [], turn.reading, False
    settled = _settled_carriage(turn, state)
    extras = sorted(conditions(state, reading) & EXTRAS.keys() - settled)
    for question in reading.questions:
        quotes = [] if question.kind == "visit" and state.is_dealt else _quotes(question, state)  # times go stale
        if question.kind == "fact" and not reading.asks("arrange"):
            quotes = _with_asides(quotes, question.partly)
        if question.kind == "terms":  # "Collection only" does not answer where delivery is allowed after all
            quotes = [quote for quote in quotes if _bears_on(quote, extras, state) and not settled]
            covered = bool(quotes)
        answers += quotes
        if question.kind in ("fact", "describe") and (question.partly or not quotes):
            brought = state.granted & state.wanted & CARRIAGE and any(map(_COLLECTION.search, question.answers))
            answers += [Answer("promised", tuple(state.wanted & CARRIAGE))] if brought else []
            answers += [] if brought or reading.asks("arrange") else [Answer("unlisted")]
        elif question.kind == "visit" or (question.kind in ("bot", "available", "contact", "other") and not quotes):
            answers.append(Answer(question.kind))
    for extra in extras:
        if fee := dict(state.fees).get(extra):
            named = any(f"{fee:g}" in text for answer in answers for text in answer.details)
            answers += (
                [] if named else [Answer("charged", (f"{extra} for {format_price(fee, state.listing.currency)}",))]
            )
        elif not covered:
            kind = "offered" if extra in state.listing.allowed else "promised" if extra in state.granted else "declined"
            answers.append(Answer(kind, (extra,)))
    return _merged(answers)


def _asks_total(turn: ReadTurn, state: State) -> bool:
    """Where no fee is known, "does that include utilities?" is a question of fact, which the total would not answer."""
    return turn.reading.asks("total") and bool(state.fees or turn.reading.conditions or not turn.reading.asks("fact"))


def _had_plans(state: State) -> bool:
    """Whether a buyer who leaves had a deal, and had begun to arrange it, so that the owner may be waiting."""
    since = [at for at, turn in enumerate(state.turns) if turn.role == SELLER and turn.act == Act.AGREE]
    later = state.turns[since[0] : -1] if since and state.turns[-1].reading.intent == "leave" else ()
    return any(turn.by_owner or turn.reading.asks("arrange", "visit") for turn in later)


def _after_deal(state: State) -> tuple[str, ...]:
    """Each is told once, and again when the buyer asks for such a thing."""
    again = state.asks("contact") or (state.asks("arrange") and _lacks_a_fact(state))
    said = fold(" ".join(turn.content for turn in state.turns if turn.role == SELLER))
    needless = _needless_places(state)
    return tuple(fact for fact in state.listing.after_deal if again or not (fold(fact) in said or fact in needless))


def _needless_places(state: State) -> list[str]:
    """Where to collect is nothing to a buyer who has the item brought. The owner needs their address instead."""
    places = (fact for fact in state.listing.after_deal if _COLLECTION.search(fact) or _ADDRESS.search(fact))
    return list(places) if state.wanted & CARRIAGE else []


def _lacks_a_fact(state: State) -> bool:
    facts = (item for turn in state.unanswered for item in turn.reading.questions if item.kind == "fact")
    return any(item.partly or not item.answers for item in facts)


def _settled_carriage(turn: ReadTurn, state: State) -> set[str]:
    """The carriage that a turn speaks of, where the deal already includes it. That is only an arrangement."""
    if state.stage not in (Stage.AGREED, Stage.SOLD) or turn.reading.asks("total"):
        return set()
    earlier = state.turns[: len(state.turns) - len(state.unanswered)]
    asked = {extra for past in earlier if past.role != SELLER for extra in conditions(state, past.reading)}
    return conditions(state, turn.reading) & asked & state.allowed & CARRIAGE


def _needs_arranging(state: State, move: Move, dealt: bool) -> bool:
    """Before a deal, a time that only sweetens a bid needs no owner, nor does a question that the notes answer."""
    if dealt:
        regrets = any(turn.reading.intent in ("leave", "withdraw") for turn in state.unanswered)
        carriage = any(_settled_carriage(turn, state) for turn in state.unanswered)
        carriage = carriage or (state.stage not in (Stage.AGREED, Stage.SOLD) and bool(_needless_places(state)))
        return state.asks("arrange", "visit", "contact", "other") or carriage or (regrets and state.stage == Stage.SOLD)
    if state.asks("visit"):
        return True
    answered = state.asks("fact") and any(answer.kind in ("listed", "noted") for answer in open_answers(state))
    return state.asks("arrange") and not answered and (move.price is None or not (is_on_price(state) or state.in_doubt))


def _bears_on(quote: Answer, extras: list[str], state: State) -> bool:
    """Whether a passage is about the extras that are asked for, and denies none that is allowed."""
    (text,), allowed = quote.details, state.allowed.intersection(extras)
    if allowed:
        return extra_kind(text) in allowed and not NEGATION.search(text)
    named = any(re.search(EXTRAS[extra], text, re.I) for extra in extras)
    return not extras or named or bool(CARRIAGE.intersection(extras) and _COLLECTION.search(text))


def _quotes(question: Question, state: State) -> list[Answer]:
    """Those answers that the owner wrote and that may be repeated. What is left out of a fact goes to the owner."""
    quotes, withheld = [], False
    for text in map(bare, question.answers):
        found = owners_words(text, state.listing.public(), question.kind)
        found = found or (("noted", text) if was_told(text, state) else None)
        if state.granted & state.wanted & CARRIAGE and _COLLECTION.search(text):
            continue
        quotes += [Answer(found[0], (found[1],))] if found else []
        withheld = withheld or found is None or found[1] != text
    if question.kind == "describe":
        return quotes[:2]
    return quotes + [Answer("unlisted")] * (withheld and bool(quotes) and question.kind == "fact")


def _with_asides(quotes: list[Answer], partly: bool) -> list[Answer]:
    """Only the first passage answers, and none does where the question is not settled."""
    return [
        Answer("aside", quote.details) if quote.details and (at or partly) else quote for at, quote in enumerate(quotes)
    ]


def _merged(answers: list[Answer]) -> tuple[Answer, ...]:
    """One answer of each kind, in the order in which a reply gives them."""
    details = {
        kind: tuple(dict.fromkeys(detail for answer in answers if answer.kind == kind for detail in answer.details))
        for kind in (*_OPENING, "visit")
        if any(answer.kind == kind for answer in answers)
    }
    told = (*details.get("listed", ()), *details.get("noted", ()))
    if asides := tuple(text for text in details.get("aside", ()) if text not in told):
        details["aside"] = asides
    else:
        details.pop("aside", None)
    if "unlisted" in details:
        manner = "more" if told else "doubt" if asides else "also" if "available" in details else None
        details["unlisted"] = (manner,) if manner else ()
    return tuple(Answer(kind, found[:_MOST_QUOTES]) for kind, found in details.items())
