"""What a chat model is shown of a listing and a chat. Nothing private gets into a request but through here."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from chai_hf.dialogue.money import format_price
from chai_hf.dialogue.schema import OWNER, Listing, Turn
from chai_hf.reading.statements import statements
from chai_hf.speaking.passages import names_a_floor

LATEST_TURNS, LONGEST_TURN, _LONGEST_TEXT = 60, 2_000, 20_000


def tellable(listing: Listing) -> Listing:
    """The listing less its private fields, and less any sentence in which the owner names their lowest price."""
    notes = tuple(filter(None, map(_without_floors, listing.notes)))
    return replace(listing.public(), description=_without_floors(listing.description), notes=notes)


def shown_listing(listing: Listing, granted: Collection[str] = ()) -> dict[str, Any]:
    """All of the listing that may be told."""
    listing = tellable(listing)
    shown = {
        "title": listing.title,
        "list_price": format_price(listing.price, listing.currency),
        "description": _cut(listing.description, _LONGEST_TEXT),
        "owners_notes": [_cut(note, _LONGEST_TEXT // len(listing.notes)) for note in listing.notes],
        "extras_on_offer": sorted(listing.allowed.union(granted)),
        "fees": {kind: format_price(fee, listing.currency) for kind, fee in listing.fees},
    }
    return {name: value for name, value in shown.items() if value}


def shown_chat(turns: Sequence[Turn]) -> list[dict[str, Any]]:
    """The latest turns, and before them the owner's, each with its number from 1."""
    recent = len(turns) - LATEST_TURNS
    numbered = [(at + 1, turn) for at, turn in enumerate(turns) if at >= recent or turn.by_owner]
    return [
        {"turn": number, "from": OWNER if turn.by_owner else turn.role, "text": _cut(turn.content, LONGEST_TURN)}
        | ({} if turn.type == "message" else {"formal": turn.type})
        | ({} if turn.price is None or (turn.content and turn.type == "message") else {"price": turn.price})
        for number, turn in numbered[-2 * LATEST_TURNS :]
    ]


def _without_floors(text: str) -> str:
    parts = statements(text)
    return ". ".join(part for part in parts if not names_a_floor(part)) if any(map(names_a_floor, parts)) else text


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most // 2]} … {text[-most // 2 :]}"
