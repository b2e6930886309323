"""A dialogue as the proposer reads it: one line a turn, each opened by a mark, with every amount masked.

    Title: Oak desk
    Description: Solid oak, two drawers.
    Buyer asks: Is it scratched? I could pay $P. [not listed]
    Seller asks: The listing doesn't say, so I'll ask the owner. I could do $P.

The floor is no part of it. Users' text cannot hold a line break, a bracket or a mark, so it cannot forge a turn.
"""

import re
from functools import lru_cache

from chai_hf.dialogue.reading import Amount
from chai_hf.dialogue.schema import BUYER, Listing
from chai_hf.dialogue.state import PRICE, Act, ReadTurn, mask_amounts
from chai_hf.reading.figures import find_figures
from chai_hf.reading.text import normalise
from chai_hf.speaking.answers import Answer, turn_answers

SCRIPT_VERSION = 1
"""Saved with proposers and cached proposals, which are only good for the script that they were made with."""

_VERBS = dict(zip(Act, ("says", "asks", "agrees", "offers", "accepts", "rejects", "quits"), strict=True))
_FORGED_MARK = re.compile(rf"\b(seller|buyer|title|description)((?: ?(?:{'|'.join(_VERBS.values())}))? ?):+", re.I)
_LONGEST_TEXT = 1_500
_SAYINGS = {
    "available": "It's still available.",
    "more": "The listing doesn't say more than that.",
    "offered": "I can offer {}.",
    "contact": "I can't share contact details in this chat.",
    "visit": "We can arrange a time once the sale is confirmed.",
    "free items": "I can't add anything to what is listed.",
    **dict.fromkeys(("delivery", "shipping"), "You would need to collect it yourself."),
    **dict.fromkeys(("warranty", "refunds"), "It comes as is, I'm afraid."),
}
"""Part of the script, which stored proposers have learned. What is sent is worded in `plain.py`, and may change."""


def check_script_version(version: int, source: object) -> None:
    """Refuse what was made for a script that this release does not write."""
    if version != SCRIPT_VERSION:
        raise ValueError(
            f"{source} was made for version {version} of the proposer's script, and this chai-hf writes version "
            f"{SCRIPT_VERSION}; upgrade chai-hf"
        )


def as_text(text: str) -> str:
    """Strip users' text of whatever could pass for a mark or a special token."""
    return _FORGED_MARK.sub(r"\1\2,", " ".join(re.sub(r"[<>\[\]|]", " ", normalise(text)).split()))


@lru_cache(maxsize=256)
def listing_lines(listing: Listing) -> tuple[str, str]:
    """The title's line and the description's."""

    def masked(text: str) -> str:
        text = normalise(text[:_LONGEST_TEXT])
        money = [item for item in find_figures(text, listing.price) if item.currency or item.value == listing.price]
        return as_text(mask_amounts(text, [Amount(item.value, "money", item.start, item.end) for item in money]))

    return f"Title: {masked(listing.title)}", f"Description: {masked(listing.description)}".strip()


def mark(role: str, act: Act | None) -> str:
    """The opening of a turn's line; with no act, only the speaker."""
    return role.capitalize() + ("" if act is None else f" {_VERBS[act]}:")


def turn_text(turn: ReadTurn) -> str:
    """What follows the mark. A formal move is its mark alone."""
    return as_text(turn.masked[-_LONGEST_TEXT:]) if turn.act.type == "message" else ""


def turn_notes(turn: ReadTurn, listing: Listing) -> str:
    """What the listing and the extras say to the questions in a buyer's turn."""
    return " ".join(filter(None, map(_note, turn_answers(turn, listing)))) if turn.role == BUYER else ""


def split_mark(sample: str) -> tuple[Act, str]:
    """The act and the text of a sample that chose its own mark. One with no formal mark is a message."""
    verb, colon, text = sample.strip().partition(":")
    act = next((act for act, known in _VERBS.items() if colon and verb == known), None)
    text = sample.strip() if act is None else text.strip()
    if act is None or (act in (Act.SAY, Act.ASK)):
        act = Act.ASK if PRICE in text else Act.SAY
    return act, text


def _note(answer: Answer) -> str:
    if answer.kind in ("listed", "noted"):
        return f"[listing: {as_text('. '.join(answer.details))}]"
    if answer == Answer("unlisted"):
        return "[not listed]"
    # Rare notes spell the answer out, as the logs hold too few of each for the proposer to learn it.
    saying = _SAYINGS.get(answer.details[0] if answer.kind in ("declined", "unlisted") else answer.kind)
    return f"[say: {saying.format(*answer.details)}]" if saying else ""
