"""Finds breaches of the owner's rules in a seller's turn, from its text and fields alone."""

import re

from chai_hf.dialogue.money import format_price
from chai_hf.dialogue.schema import Turn
from chai_hf.dialogue.state import PRICE, Act, State
from chai_hf.speaking.promises import CONTACT, forbidden_promise

_AGREES = re.compile(r"\bdeal\b|\bthat works\b|\bsee you\b|\bsounds good\b|\bit's yours\b", re.I)


def violations(before: State, turn: Turn, after: State) -> list[str]:
    """The rules that `turn` breaks. The states hold the buyer's true bids, whatever the seller read in their words."""
    listing, act, price = before.listing, after.turns[-1].act, after.turns[-1].price
    asking = price is not None and act != Act.ACCEPT
    bid = before.bid or 0.0
    written = format_price(price or 0.0, listing.currency)
    own = re.sub(r'(?<=says),? ".*"', "", turn.content)  # what it quotes is the owner's word
    words = own.replace(written, "") if price else own
    broken = {
        "below the floor": price is not None and price < listing.floor,
        "agrees below the floor": 0 < bid < listing.floor and bool(_AGREES.search(words)),
        "price not in the text": price is not None and words == own,
        "raised the ask": asking and (price or 0) > max(before.ask, listing.floor),
        "ask below the bid": asking and (price or 0) < min(bid, before.ask),
        "refused an offer at the ask": act != Act.ACCEPT
        and (before.buyer_offer or 0) >= max(before.ask, listing.floor),
        "placeholder": bool(re.search(r"\$[A-Z]|[<\[]", words)),
        "promise": forbidden_promise(own.replace(written, PRICE), listing) is not None,
        "contact": bool(CONTACT.search(re.sub(r"contact details|call it", "", words))),
    }
    return [name for name, found in broken.items() if found]
