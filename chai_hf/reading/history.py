"""What a question is read with: what the seller has told so far, and the question before it."""

from collections.abc import Sequence
from dataclasses import replace

from chai_hf.dialogue.keys import fold
from chai_hf.dialogue.reading import Context
from chai_hf.dialogue.schema import BUYER, SELLER, Turn
from chai_hf.reading.facts import Asked, Sources
from chai_hf.reading.statements import statements

_MOST_TURNS, _MOST_TOLD = 60, 24
_SHORT = 5
"""An owner's answer of so few words means little without its question, and a follow-up of so few without the last."""


def sources(context: Context, follow_up: bool) -> Sources:
    """The listing, and the statements that the seller's turns have added to it. Haggling adds none."""
    listing, told, question, said = context.listing, {}, "", ""
    known = [fold(text) for part in (listing.description, *listing.notes) for text in statements(part)]
    for turn in context.earlier[-_MOST_TURNS:]:
        if turn.role == BUYER:
            question = turn.content
        elif turn.role == SELLER:
            said = turn.content if follow_up or ("?" in question and not turn.by_owner) else ""
            for text in statements(turn.content) if turn.by_owner or turn.price is None else ():
                stock = not turn.by_owner and ("owner" in text or any(own in fold(text) for own in known))
                if not stock and not text.endswith("?"):
                    told[text] = question[-200:] if turn.by_owner and len(text.split()) <= _SHORT else ""
    return Sources(listing, tuple((lead, text) for text, lead in told.items())[-_MOST_TOLD:], said)


def earlier_turns(context: Context) -> list[Turn]:
    """The buyer's last few turns with words, latest first."""
    return [turn for turn in context.earlier[:-7:-1] if turn.role == BUYER and turn.content.strip()]


def followed_up(asked: Sequence[Asked], text: str, before: Sequence[Asked]) -> tuple[Asked, ...]:
    """A follow-up's questions. One that has no subject of its own takes that of the question before."""
    own = [item for item in asked if item.kind == "fact"] or [Asked("fact", text)]
    if len(before) > 1 and not asked:
        return tuple(before)
    last = before[-1]
    leaning = (
        replace(item, faults=item.faults or last.faults, before=last.words)
        if len(item.words.split()) <= _SHORT or not asked
        else item
        for item in own
    )
    return (*leaning, *(item for item in asked if item.kind != "fact"))
