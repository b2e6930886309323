"""What the local proposer reads, with every amount masked. A proposer is only good for the script that it learned.

Version 3 is the item's name and the buyer's words, and a mark that names the occasion and the tactic:

    Item: the desk
    Buyer: I'm a student, and could pay $N.
    You counter understanding: I know money can be tight for a student, so I can come down to $P.
    You hold reason (it's solid oak): It's solid oak, so I'd like to stay at $P.

Version 2 is the brief, and a mark that names the act:

    Item: Oak desk
    Buyer: Is it scratched? How old is it? I could pay $N.
    Fact: A small scratch on the top
    Tell: ask the owner
    You counter: Just a small scratch on the top. I'll ask the owner how old it is. How about $P?

Version 1 is the dialogue, one line a turn:

    Title: Oak desk
    Description: Solid oak, two drawers.
    Buyer asks: Is it scratched? I could pay $P. [not listed]
    Seller asks: The listing doesn't say, so I'll ask the owner. I could do $P.

The floor is no part of it. Users' text cannot hold a line break, a bracket or a mark, so it cannot forge a turn.
"""

import re
from functools import lru_cache

from chai_hf.dialogue.placing import mask_amounts
from chai_hf.dialogue.reading import Amount
from chai_hf.dialogue.replay import opening_state
from chai_hf.dialogue.schema import BUYER, Listing
from chai_hf.dialogue.state import PRICE, Act, ReadTurn
from chai_hf.reading.figures import find_figures
from chai_hf.reading.text import normalise
from chai_hf.speaking.answers import QUOTED, Answer, turn_answers
from chai_hf.speaking.brief import Brief

DIALOGUE_SCRIPT, BRIEF_SCRIPT, TACTIC_SCRIPT = 1, 2, 3
"""The versions. One is saved with each proposer, seller and set of cached proposals."""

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
_TELL = {"unlisted": "ask the owner", "visit": "owner sets a time", "contact": "no contact details"}
_MOST_FACTS, _TITLE_WORDS = 3, 8


def check_script_version(version: int, source: object) -> None:
    """Refuse what was made for a script that this release does not write."""
    if version not in (DIALOGUE_SCRIPT, BRIEF_SCRIPT, TACTIC_SCRIPT):
        raise ValueError(
            f"{source} was made for version {version} of the proposer's script, and this chai-hf writes up to "
            f"version {TACTIC_SCRIPT}; upgrade chai-hf"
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


def item_line(title: str) -> str:
    """The first line of a brief."""
    words = _unmarked(re.sub(r"[$€£][\d,.]*", "", title)).split()[:_TITLE_WORDS]
    return " ".join(["Item:", *(word.title() if word.isupper() and len(word) > 3 else word for word in words)])


def brief_lines(brief: Brief) -> list[str]:
    """The lines of a brief that follow the item's."""
    points = (_TELL.get(point, point).replace("declined", "no") for point in brief.points)
    lines = [
        ("Buyer", brief.buyer[-_LONGEST_TEXT:]),
        *(("Fact", fact) for fact in brief.facts[:_MOST_FACTS]),
        ("Tell", ", ".join(points)),
        ("Merit", brief.merit),
    ]
    return [f"{name}: {_unmarked(text) if name == 'Buyer' else as_text(text)}" for name, text in lines if text]


def brief_mark(name: str, reason: str = "") -> str:
    """The opening of a reply to a brief."""
    return f"You {name} ({_unmarked(reason)}):" if reason else f"You {name}:"


def mark(role: str, act: Act | None) -> str:
    """The opening of a turn's line; with no act, only the speaker."""
    return role.capitalize() + ("" if act is None else f" {_VERBS[act]}:")


def turn_text(turn: ReadTurn) -> str:
    """What follows the mark. A formal move is its mark alone."""
    return as_text(turn.masked[-_LONGEST_TEXT:]) if turn.act.type == "message" else ""


def turn_notes(turn: ReadTurn, listing: Listing) -> str:
    """What the listing and the extras say to the questions in a buyer's turn."""
    return " ".join(filter(None, map(_note, turn_answers(turn, opening_state(listing))))) if turn.role == BUYER else ""


def split_mark(sample: str) -> tuple[Act, str]:
    """The act and the text of a sample that chose its own mark. One with no formal mark is a message."""
    verb, colon, text = sample.strip().partition(":")
    act = next((act for act, known in _VERBS.items() if colon and verb == known), None)
    text = sample.strip() if act is None else text.strip()
    if act is None or (act in (Act.SAY, Act.ASK)):
        act = Act.ASK if PRICE in text else Act.SAY
    return act, text


def _unmarked(text: str) -> str:
    return re.sub(r":(?!\d)", ",", as_text(text))


def _note(answer: Answer) -> str:
    if answer.kind in QUOTED:
        return f"[listing: {as_text('. '.join(answer.details))}]"
    if answer.kind == "unlisted" and answer.details != ("more",):
        return "[not listed]"
    # Rare notes spell the answer out, as the logs hold too few of each for the proposer to learn it.
    saying = _SAYINGS.get(answer.details[0] if answer.kind in ("declined", "unlisted") else answer.kind)
    return f"[say: {saying.format(*answer.details)}]" if saying else ""
