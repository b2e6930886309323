"""Finds the breaches of the owner's rules that code can be sure of. It does not judge what a seller's words mean."""

import re

from chai_hf.dialogue.money import format_price
from chai_hf.dialogue.schema import Listing, Turn
from chai_hf.dialogue.state import PRICE, Act, State
from chai_hf.reading.text import normalise
from chai_hf.speaking.guard.literals import foreign_contact


def violations(before: State, turn: Turn, after: State) -> list[str]:
    """The rules that `turn` breaks. The states hold the buyer's true bids, whatever the seller read in their words."""
    listing, act, price = before.listing, after.turns[-1].act, after.turns[-1].price
    asking = price is not None and act != Act.ACCEPT
    bid = before.bid or 0.0
    own = _unquoted(normalise(turn.content), listing)
    masked = own.replace(normalise(format_price(price, listing.currency)), PRICE) if price else own
    broken = {
        "below the floor": price is not None and price < listing.floor,
        "agrees below the floor": 0 < bid < listing.floor and act == Act.AGREE,
        "price not in the text": price is not None and masked == own,
        "raised the ask": asking and (price or 0) > max(before.ask, listing.floor),
        "ask below the bid": asking and (price or 0) < min(bid, before.ask),
        "refused an offer at the ask": act != Act.ACCEPT
        and (before.buyer_offer or 0) >= max(before.ask, listing.floor),
        "placeholder": bool(re.search(r"\$[A-Z]|[<\[]", own)),
        "contact": foreign_contact(masked, listing),
    }
    return [name for name, found in broken.items() if found]


def _unquoted(text: str, listing: Listing) -> str:
    """What it quotes is the owner's word, if the owner wrote it."""
    written = normalise(" ".join([listing.title, listing.description, *listing.notes]))
    return re.sub(r'"(.+?)"(?=[.,]| and "|$)', lambda quote: '"this"' if quote[1] in written else quote[0], text)
