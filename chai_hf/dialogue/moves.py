"""The moves that a seller may make. The owner's rules on prices hold because no other move is ever scored."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

from chai_hf.dialogue.currencies import minor_digits
from chai_hf.dialogue.money import round_price, round_up
from chai_hf.dialogue.state import SLIP, Act, State

STALLED_AFTER = 4
"""A dialogue has stalled after this many bids in a row that are no better than an earlier one."""
STOOD_BY = 2
"""A repeated bid lowers no ask. After this many repeats it is the buyer's last word, and may be taken as it stands."""


@dataclass(frozen=True)
class Move:
    """An act and its price. `drawn` tells a sampled price from one that the state dictates."""

    act: Act
    price: float | None = None
    drawn: bool = False


def standing_ask(state: State) -> float:
    """The most that the seller may ask: its last price, or where that lies below the floor, the floor or the bid."""
    if state.ask < state.listing.floor:
        return max(state.listing.floor, round_up(min(state.bid or 0.0, state.listing.price), state.listing.currency))
    return round_up(round(state.ask, max(2, minor_digits(state.listing.currency))), state.listing.currency)


def is_settled(state: State) -> bool:
    """Whether a price is agreed that the floor allows."""
    return state.agreed is not None and state.agreed >= state.listing.floor


def draw_prices(state: State, count: int, lowest_share: float, rng: random.Random, rules: bool = True) -> list[float]:
    """Prices from `lowest_share` of the ask up to all of it; under the rules, above the floor and the bid.

    They are uniform. Where they span the whole gap, one falls in each equal part of it, so that none is left bare.
    """
    ask = standing_ask(state) if rules else state.ask
    lowest = max(lowest_share * ask, state.listing.floor, state.bid or 0.0) if rules else lowest_share * ask
    if not lowest_share and lowest < ask:
        return [lowest + (ask - lowest) * (part + rng.random()) / count for part in range(count)]
    return [rng.uniform(min(lowest, ask), ask) for _ in range(count)]


def legal_moves(state: State, prices: Sequence[float] = (), rules: bool = True) -> list[Move]:
    """Every move open to the seller, given drawn `prices`. Never empty."""
    for scale in (state.listing.price, state.listing.price / 5):  # finer, where rounding would leave no concession
        drawn = sorted({round_price(price, scale, state.listing.currency) for price in prices}, reverse=True)
        if any(price < state.ask for price in drawn):
            break
    return _ruled_moves(state, drawn) if rules or state.gone else _free_moves(state, drawn)


def is_slip(state: State) -> bool:
    """Whether the buyer's pending offer is so far above the list price that it is to be queried."""
    return (state.buyer_offer or 0.0) > SLIP * state.listing.price


def must_confirm(state: State) -> bool:
    """Whether the seller must ask before it counts the ask as taken."""
    unclear_offer = state.buyer_offer is not None and state.buyer_offer >= state.ask and not state.firm
    return state.in_doubt or unclear_offer or is_slip(state)


def status_after(state: State, move: Move) -> tuple[str, float | None]:
    """Where the sale stands once the seller has made `move`, and the price if one is agreed."""
    if move.act == Act.ACCEPT:
        return "sold", move.price
    if move.act in (Act.REJECT, Act.QUIT) or (move.price is None and (state.gone or state.left)):
        return "closed", None
    if move.price is None:
        return ("agreed", state.agreed) if state.is_agreed and not state.obstacle else ("open", None)
    meets = state.firm and state.bid is not None and move.price <= round_up(state.bid, state.listing.currency)
    return ("agreed", move.price) if meets and not state.obstacle else ("open", None)


def _ruled_moves(state: State, drawn: list[float]) -> list[Move]:
    floor, ask, bid, offer = state.listing.floor, standing_ask(state), state.bid, state.buyer_offer
    if state.obstacle:
        return [Move(Act.SAY)]
    if must_confirm(state):
        return [Move(Act.ASK, ask)]
    if offer is not None and offer >= ask:
        return [Move(Act.ACCEPT, offer)]
    on_price = state.fresh_bid or state.asks("price", "discount")
    on_facts = any(turn.reading.questions or turn.reading.conditions for turn in state.unanswered)
    walk_away = [Move(Act.QUIT if offer is None else Act.REJECT)]
    walk_away = walk_away if bid is not None and bid < floor and state.stalls >= STALLED_AFTER else []

    if bid is not None and bid >= ask:
        if on_price:
            return [Move(Act.AGREE, ask), Move(Act.OFFER, ask)]
        return [Move(Act.SAY)] if on_facts or state.seller_offer == ask else [Move(Act.SAY), Move(Act.OFFER, ask)]
    if not on_price and (on_facts or (bid is None and ask == state.listing.price)):
        return [Move(Act.SAY)]

    concede = state.may_concede and not is_settled(state)
    lower = [price for price in drawn if concede and floor <= price < ask and price > (bid or 0.0)]
    counters = [Move(Act.ASK, ask), *(Move(Act.ASK, price, drawn=True) for price in lower)]
    if bid is None or not state.firm:  # a formal offer could be accepted as if it met the buyer's conditions
        return counters + walk_away
    moves = counters + [Move(Act.OFFER, move.price, move.drawn) for move in counters]
    stood_by = state.fresh_bid and bid == state.best_bid and state.stalls >= STOOD_BY and not is_settled(state)
    if bid < floor or not (concede or stood_by):
        return moves + walk_away
    if offer is not None:
        return [*moves, Move(Act.ACCEPT, offer)]
    taken = round_up(bid, state.listing.currency)
    return [*moves, Move(Act.AGREE, taken), Move(Act.OFFER, taken)]


def _free_moves(state: State, drawn: list[float]) -> list[Move]:
    """The method as published: any move that the game itself allows."""
    moves = [Move(Act.SAY), Move(Act.QUIT)]
    for act in (Act.ASK, Act.OFFER):
        moves += [Move(act, state.ask), *(Move(act, price, drawn=True) for price in drawn if price != state.ask)]
    if state.bid is not None:
        moves += [Move(Act.AGREE, state.bid), Move(Act.OFFER, state.bid)]
    if state.buyer_offer is not None:
        moves += [Move(Act.ACCEPT, state.buyer_offer), Move(Act.REJECT)]
    return list(dict.fromkeys(moves))


def acts_to_propose(state: State, count: int, rules: bool = True) -> list[Act | None]:
    """The act that each of `count` utterances is to open with; `None` lets the proposer choose.

    The floor is left out, so that nothing the proposer reads depends on it.
    """
    if not rules:
        return [None] * count
    if state.obstacle or must_confirm(state):
        return []  # these must be said exactly
    acts = sorted({move.act for move in legal_moves(state.public()) if move.act.type == "message"})
    if state.buyer_offer is not None and not acts:
        return []
    return [acts[index % len(acts)] for index in range(count)]
