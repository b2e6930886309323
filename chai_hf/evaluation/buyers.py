"""Scripted buyers, after the rule buyer of He et al. (2018)."""

import random
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from chai_hf.dialogue.money import format_price, round_price
from chai_hf.dialogue.schema import BUYER, SELLER
from chai_hf.dialogue.state import State
from chai_hf.evaluation.players import buyer_limit, read

_OPENINGS = [
    "Hi, would you take {price}?",
    "Hello! I'm interested. How about {bare}?",
    "Is it still available? I could pay {price}.",
    "I saw your ad. {ask} is more than I can spend, but I can do {price}.",
    "{price} cash and I pick it up today.",
    "hey, can u do {bare}",
    "What condition is it in? I was thinking {price}.",
]
_BIDS = [
    "I can go up to {price}.",
    "How about {bare}?",
    "That's still a bit much. Could you do {price}?",
    "{ask} is too high for me. {price}?",
    "Would {price} work for you?",
    "I could stretch to {bare}.",
    "My budget is {price}.",
    "Let's say {price} and I'll collect it.",
    "{bare}",
]


def bid_message(price: float, state: State, rng: random.Random) -> dict[str, Any]:
    """A bid, in one of many wordings."""
    money = {
        name: format_price(value, state.listing.currency) for name, value in (("price", price), ("ask", state.ask))
    }
    content = rng.choice(_BIDS if state.bid else _OPENINGS).format(bare=f"{price:.2f}".removesuffix(".00"), **money)
    return {"role": BUYER, "type": "message", "content": content, "price": price}


def formal(kind: str, price: float | None = None) -> dict[str, Any]:
    """A buyer's offer, accept, reject or quit."""
    return {"role": BUYER, "type": kind, "content": "", "price": price}


def take_ask(state: State) -> dict[str, Any]:
    """Close at the seller's price: accept its formal offer, or make one."""
    return formal("offer", state.ask) if state.seller_offer is None else formal("accept")


@dataclass(frozen=True)
class RuleBuyer:
    """Opens at `opening` times its target, and moves `step` of the gap each turn, never past its limit.

    It takes an ask that it is content with, and a formal offer up to its limit. After `rounds` bids it makes a last
    formal offer, and takes a counter to that if it is within the limit. With `patience`, it leaves once the seller
    has failed that many times to lower the ask.
    """

    opening: float = 0.8
    step: float = 0.5
    rounds: int = 6
    patience: int | None = None

    def __call__(self, dialogue: Mapping[str, Any]) -> dict[str, Any]:
        state, rng = read(dialogue)
        target = min(dialogue["buyer_target"], state.listing.price)
        limit = buyer_limit(state.listing.price, target)
        if state.seller_offer is not None and state.seller_offer <= limit:
            return formal("accept")
        if state.bid is None:
            return bid_message(round_price(self.opening * target, state.listing.price), state, rng)
        if state.ask <= max(state.bid, 0.7 * target + 0.3 * limit):
            return take_ask(state)
        bids = sum(turn.role == BUYER and turn.price is not None for turn in state.turns)
        if bids > self.rounds:
            return take_ask(state) if state.ask <= limit else formal("quit")
        if self.patience is not None and _times_unmoved(state) >= self.patience:
            return formal("quit")
        price = round_price(state.bid + self.step * (state.ask - state.bid), state.listing.price)
        price = max(state.bid, min(price, state.ask, _rounded_down(limit)))
        return formal("offer", price) if bids == self.rounds or price >= state.ask else bid_message(price, state, rng)


def _rounded_down(price: float) -> float:
    return float(int(price)) if price >= 20 else int(price * 100) / 100


def _times_unmoved(state: State) -> int:
    ask, bidding, count = state.listing.price, False, 0
    for turn in state.turns:
        bidding = bidding or (turn.role == BUYER and turn.price is not None)
        if turn.role == SELLER:
            count += bidding and (turn.price is None or turn.price >= ask)
            ask = turn.price or ask
    return count


SCRIPTED_BUYERS = {
    "rule": RuleBuyer(),
    "stingy": RuleBuyer(step=0.25),
    "impatient": RuleBuyer(patience=2),
    "lowballer": RuleBuyer(opening=0.5, step=0.15),
}
