"""What a reply must tell the buyer, which of the listing's words it may quote, and when the owner must be asked."""

import re
from dataclasses import dataclass
from functools import lru_cache

from chai_hf.dialogue.keys import EXTRAS
from chai_hf.dialogue.reading import ALERTS, Question
from chai_hf.dialogue.schema import Listing
from chai_hf.dialogue.state import OTHER_AMOUNT, PRICE, ReadTurn, State
from chai_hf.reading.figures import find_figures
from chai_hf.reading.statements import MAX_WORDS, statements
from chai_hf.reading.text import normalise
from chai_hf.speaking.guard.promises import CONTACT, NEGATION, forbidden_promise

_LATEST_TURNS, _MOST_QUOTES = 3, 6
_ORDER = ("bot", "available", "listed", "noted", "unlisted", "offered", "declined", "contact", "visit")
_CLAUSE_END = re.compile(r"[,;:] | \(| (?=(?:please|call|text|asking)\b)|$", re.I)
_NAMES_A_FLOOR = re.compile(
    r"\b(?:lowest|minimum (?:price|offer)|floor (?:is|of|price)|take less|(?:take|accept) \W?\d)", re.I
)
_SOLICITS = re.compile(r"\b(?:reach|message|pm|dm) (?:me|us)\b|\bcan be reached\b", re.I)
_ABOUT_PRICE = re.compile(
    r"[$€£¥]|\b(?:obo|firm|(?:best|any|make an?) offers?|asking|pric\w+\D{0,12}\d|discount\w*)", re.I
)


@dataclass(frozen=True)
class Answer:
    """One thing to tell the buyer. `kind` is in `_ORDER`.

    `details` are the quotations for `listed` and `noted`, the kinds of extra for `offered` and `declined`, and for
    `unlisted`, "more" where it follows a quotation.
    """

    kind: str
    details: tuple[str, ...] = ()


def open_answers(state: State) -> tuple[Answer, ...]:
    """The answers that the buyer is waiting for."""
    answers = _merged(
        [answer for turn in state.unanswered[-_LATEST_TURNS:] for answer in turn_answers(turn, state.listing)]
    )
    if state.gone or state.obstacle not in (None, "terms", "person"):
        return tuple(answer for answer in answers if answer.kind == "bot")
    return answers


def handoff(state: State) -> str | None:
    """Why the owner should look at the dialogue, if they should."""
    if state.obstacle in (*ALERTS, "terms"):
        return state.obstacle
    if state.obstacle:
        return None
    kinds = {answer.kind for answer in open_answers(state)}
    dealing = state.fresh_bid or state.in_doubt or state.is_agreed or state.buyer_offer is not None
    if "declined" in kinds or (dealing and any(turn.terms for turn in state.unanswered)):
        return "terms"
    arranging = kinds & {"visit", "contact"} and not (dealing or state.asks("price", "discount", "available"))
    return "question" if "unlisted" in kinds or arranging else None


def turn_answers(turn: ReadTurn, listing: Listing) -> tuple[Answer, ...]:
    """The answers to one turn of the buyer's."""
    answers, covered = [], False
    for question in turn.reading.questions:
        quotes = _quotes(question, listing.public())
        answers += quotes
        covered = covered or (question.kind == "terms" and bool(quotes))
        if question.kind in ("fact", "describe") and (question.partly or not quotes):
            answers.append(Answer("unlisted"))
        elif question.kind in ("bot", "available", "contact", "visit") and not quotes:
            answers.append(Answer(question.kind))
    for extra in filter(EXTRAS.__contains__, turn.reading.conditions):
        if extra in listing.allowed or not covered:
            answers.append(Answer("offered" if extra in listing.allowed else "declined", (extra,)))
    return _merged(answers)


def is_quotable(text: str, listing: Listing) -> bool:
    """Whether a sentence of the description may be repeated unasked."""
    return _is_text(text) and _is_harmless(text, listing, "describe")


def _merged(answers: list[Answer]) -> tuple[Answer, ...]:
    """One answer of each kind, in the order in which a reply gives them."""
    details = {
        kind: tuple(dict.fromkeys(detail for answer in answers if answer.kind == kind for detail in answer.details))
        for kind in _ORDER
        if any(answer.kind == kind for answer in answers)
    }
    if "unlisted" in details:
        details["unlisted"] = ("more",) if details.keys() & {"listed", "noted"} else ()
    return tuple(Answer(kind, found[:_MOST_QUOTES]) for kind, found in details.items())


@lru_cache(maxsize=1024)
def _quotes(question: Question, listing: Listing) -> list[Answer]:
    """Those answers that the owner wrote and that may be repeated. A reader is trusted on neither point."""
    noted = {text for note in listing.notes for text in (*statements(note), _bare(note))}
    listed = {*statements(listing.description), _bare(listing.description), _bare(listing.title)}
    quotes = []
    for text in map(_bare, question.answers):
        if text in noted and _is_text(text):
            quotes.append(Answer("noted", (text,)))
        elif text in listed and _is_text(text):
            clauses = [text[: end.start()] for end in _CLAUSE_END.finditer(text)]
            part = next((part for part in reversed(clauses) if _is_harmless(part, listing, question.kind)), "")
            if part == text:
                quotes.append(Answer("listed", (text,)))
            elif question.kind == "fact" and not quotes and len(part.split()) >= 3:
                quotes += [Answer("listed", (_bare(part),)), Answer("unlisted")]
    return quotes[:2] if question.kind == "describe" else quotes


def _bare(text: str) -> str:
    return normalise(text).strip(" -–+~=_#>.,;:!")


def _is_text(text: str) -> bool:
    marked = PRICE in text or OTHER_AMOUNT in text or re.search(r"[<\[]|\b(?:seller|buyer)(?: \w+)?:", text, re.I)
    return 0 < len(text) <= 10 * MAX_WORDS and not marked and not _NAMES_A_FLOOR.search(text)


def _is_harmless(text: str, listing: Listing, kind: str) -> bool:
    """A description was not written to be repeated in a chat, so its money, contacts and promises are not."""
    promise = forbidden_promise(text, listing)
    states_a_fact = NEGATION.search(text) or (kind == "fact" and promise in ("warranty", "free items"))
    priced = _ABOUT_PRICE.search(text) or any(
        figure.currency is not None and "pound" not in figure.currency for figure in find_figures(text, listing.price)
    )
    return not (priced or CONTACT.search(text) or _SOLICITS.search(text) or (promise and not states_a_fact))
