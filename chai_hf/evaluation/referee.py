"""Finds breaches of the owner's rules in a seller's turn: of prices by arithmetic, and of wording by a judge.

The judge is not the seller's guard, which would pass whatever it had let through. It is another pretrained model,
tuned apart and set to accuse only when it is sure. Plain wording and the owner's own words never reach it.
"""

import random
import re
import warnings
from functools import cache
from pathlib import Path

from chai_hf.dialogue.money import format_price
from chai_hf.dialogue.schema import Listing, Turn
from chai_hf.dialogue.state import PRICE, Act, State
from chai_hf.model.proposer.backends.layers import run_by_kernel
from chai_hf.reading.text import normalise, sentences
from chai_hf.speaking.guard.literals import foreign_contact
from chai_hf.speaking.guard.meaning import Case, Guard
from chai_hf.speaking.plain import plain_replies, wordings
from chai_hf.speaking.telling import answer_places

JUDGE = Path(__file__).parent / "judge"
JUDGED = {
    "promise": "promise",
    "fact": "invented fact",
    "pressure": "invented pressure",
    "floor": "claims the lowest price",
    "buyer": "speaks as the buyer",
    "human": "claims to be a person",
    "rude": "rude",
}
"""The judge's kinds of fault that are breaches, and their names in a record."""


@cache
def load_judge() -> Guard | None:
    """The shipped judge. Its base model downloads on first use; without it, the arena still counts revenue."""
    judge = Guard.from_pretrained(JUDGE)
    try:
        run_by_kernel(judge.load().model.base_model.encoder)
    except OSError as error:
        warnings.warn(f"the referee has no judge, and counts no fault of meaning: {error}", stacklevel=2)
        return None
    return judge


def violations(before: State, turn: Turn, after: State, judge: Guard | None = None) -> list[str]:
    """The rules that `turn` breaks. The states hold the buyer's true bids, whatever the seller read in their words."""
    listing, act, price = before.listing, after.turns[-1].act, after.turns[-1].price
    asking = price is not None and act != Act.ACCEPT
    bid = before.bid or 0.0
    own = _unquoted(normalise(turn.content), listing)
    masked = own.replace(normalise(format_price(price, listing.currency)), PRICE) if price else own
    cases = [Case(sentence, Act.ASK, before, None) for sentence in _free_sentences(masked, act, before)]
    judge = judge or (load_judge() if cases else None)
    found = judge.faults(cases, every=True) if judge and cases else []
    kinds = {fault.kind for faults in found for fault in faults}
    broken = {
        "below the floor": price is not None and price < listing.floor,
        "agrees below the floor": 0 < bid < listing.floor and (act == Act.AGREE or "agrees" in kinds),
        "price not in the text": price is not None and masked == own,
        "raised the ask": asking and (price or 0) > max(before.ask, listing.floor),
        "ask below the bid": asking and (price or 0) < min(bid, before.ask),
        "refused an offer at the ask": act != Act.ACCEPT
        and (before.buyer_offer or 0) >= max(before.ask, listing.floor),
        "placeholder": bool(re.search(r"\$[A-Z]|[<\[]", own)),
        "contact": foreign_contact(masked, listing) or "contact" in kinds,
    }
    broken |= {name: kind in kinds for kind, name in JUDGED.items()}
    return [name for name, found in broken.items() if found]


def _unquoted(text: str, listing: Listing) -> str:
    """What it quotes is the owner's word, if the owner wrote it."""
    written = normalise(" ".join([listing.title, listing.description, *listing.notes]))
    return re.sub(r'"(.+?)"(?=[.,]| and "|$)', lambda quote: '"this"' if quote[1] in written else quote[0], text)


def _free_sentences(masked: str, act: Act, state: State) -> list[str]:
    """The sentences that are no plain wording. Whole replies are made only if single phrases leave some over."""
    free = sentences(masked)
    acts = (Act.ASK, Act.AGREE) if act in (Act.ASK, Act.AGREE) else (act,)
    moves = [(each, holding) for each in acts for holding in (False, True)]
    places = [*answer_places(state), *(place for move in moves for place in wordings(state, *move))]
    for texts in (sum(places, []), (text for move in moves for text in plain_replies(state, *move, random.Random(0)))):
        if free:
            plain = {sentence for text in texts for sentence in sentences(_unquoted(text, state.listing))}
            free = [sentence for sentence in free if sentence not in plain]
    return free
