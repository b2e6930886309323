"""A dialogue as the proposer reads it: one line a turn, each opened by a mark, with every amount masked.

    Title: Oak desk
    Description: Solid oak, two drawers.
    Buyer asks: Is it scratched? I could pay $P. [not listed]
    Seller asks: The listing doesn't say, so I can't confirm that. I could do $P.

The floor is no part of it. Users' text cannot hold a line break, a bracket or a mark, so it cannot forge a turn.
"""

import re
from functools import lru_cache

from chai_hf.dialogue.numbers import normalise
from chai_hf.dialogue.plain import answers_to
from chai_hf.dialogue.prices import find_amounts
from chai_hf.dialogue.questions import Question, read_questions
from chai_hf.dialogue.schema import BUYER, Listing
from chai_hf.dialogue.state import OTHER_AMOUNT, PRICE, Act, ReadTurn, mask_amounts

SCRIPT_VERSION = 1
"""Saved with proposers and cached proposals, which are only good for the script that they were made with."""

_VERBS = dict(zip(Act, ("says", "asks", "agrees", "offers", "accepts", "rejects", "quits"), strict=True))
_FORGED_MARK = re.compile(rf"\b(seller|buyer|title|description)((?: ?(?:{'|'.join(_VERBS.values())}))? ?):+", re.I)
_LONGEST_TEXT = 1_500


def as_text(text: str) -> str:
    """Strip users' normalised text of whatever could pass for a mark or a special token."""
    return _FORGED_MARK.sub(r"\1\2,", " ".join(re.sub(r"[<>\[\]|]", " ", text).split()))


@lru_cache(maxsize=256)
def listing_lines(listing: Listing) -> tuple[str, str]:
    """The title's line and the description's."""

    def masked(text: str) -> str:
        text = normalise(text[:_LONGEST_TEXT])
        return as_text(mask_amounts(text, find_amounts(text, listing.price)).replace(PRICE, OTHER_AMOUNT))

    return f"Title: {masked(listing.title)}", f"Description: {masked(listing.description)}".strip()


def mark(role: str, act: Act | None) -> str:
    """The opening of a turn's line; with no act, only the speaker."""
    return role.capitalize() + ("" if act is None else f" {_VERBS[act]}:")


def turn_text(turn: ReadTurn) -> str:
    """What follows the mark. A formal move is its mark alone."""
    return as_text(turn.masked[-_LONGEST_TEXT:]) if turn.act.type == "message" else ""


def turn_notes(turn: ReadTurn, listing: Listing) -> str:
    """What the listing and the extras say to the questions in a buyer's turn."""
    questions = read_questions(turn.masked, listing) if turn.role == BUYER else ()
    return " ".join(_note(question) for question in questions if question.kind != "price")


def split_mark(sample: str) -> tuple[Act, str]:
    """The act and the text of a sample that chose its own mark. One with no formal mark is a message."""
    verb, colon, text = sample.strip().partition(":")
    act = next((act for act, known in _VERBS.items() if colon and verb == known), None)
    text = sample.strip() if act is None else text.strip()
    if act is None or (act in (Act.SAY, Act.ASK)):
        act = Act.ASK if PRICE in text else Act.SAY
    return act, text


def _note(question: Question) -> str:
    if question.kind == "listed":
        return f"[listing: {as_text(question.detail)}]"
    # Rare notes spell the answer out, as the logs hold too few of each for the proposer to learn it.
    return "[not listed]" if question == Question("unlisted") else f"[say: {answers_to(question)[0]}]"
