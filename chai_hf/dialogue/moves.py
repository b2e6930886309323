"""The moves that a seller may make. The owner's rules on prices hold because no other move is ever scored."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

from chai_hf.dialogue.money import cents_up, round_price
from chai_hf.dialogue.questions import Question, open_questions
from chai_hf.dialogue.state import Act, State

STALLED_AFTER = 4
"""A dialogue has stalled after this many bids in a row that are no better than an earlier one."""


@dataclass(frozen=True)
class Move:
    """An act and its price. `drawn` tells a sampled price from one that the state dictates."""

    act: Act
    price: float | None = None
    drawn: bool = False


def standing_ask(state: State) -> float:
    """The most that the seller may ask: its last price, or where that lies below the floor, the floor or the bid."""
    if state.ask < state.listing.floor:
        return max(state.listing.floor, min(state.bid or 0.0, state.listing.price))
    return max(round(state.ask, 2), state.listing.floor, 0.01)


def is_settled(state: State) -> bool:
    """Whether a price is agreed that the floor allows."""
    return state.agreed is not None and state.agreed >= state.listing.floor


def draw_prices(state: State, count: int, lowest_share: float, rng: random.Random, rules: bool = True) -> list[float]:
    """Uniform prices from `lowest_share` of the ask up to all of it; under the rules, above the floor and the bid."""
    ask = standing_ask(state) if rules else state.ask
    lowest = max(lowest_share * ask, state.listing.floor, state.bid or 0.0) if rules else lowest_share * ask
    return [rng.uniform(min(lowest, ask), ask) for _ in range(count)]


def legal_moves(state: State, prices: Sequence[float] = (), rules: bool = True) -> list[Move]:
    """Every move open to the seller, given drawn `prices`. Never empty."""
    for scale in (state.listing.price, state.listing.price / 5):  # finer, where rounding would leave no concession
        drawn = sorted({round_price(price, scale) for price in prices}, reverse=True)
        if any(price < state.ask for price in drawn):
            break
    return _ruled_moves(state, drawn) if rules else _free_moves(state, drawn)


def _ruled_moves(state: State, drawn: list[float]) -> list[Move]:
    floor, ask, bid, offer = state.listing.floor, standing_ask(state), state.bid, state.buyer_offer
    if offer is not None and offer >= ask:
        return [Move(Act.ACCEPT, offer)]
    asked = {question.kind for question in open_questions(state)}
    walk_away = [Move(Act.QUIT if offer is None else Act.REJECT)]
    walk_away = walk_away if bid is not None and bid < floor and state.stalls >= STALLED_AFTER else []

    if bid is not None and bid >= ask:
        close = [Move(Act.AGREE, ask), Move(Act.OFFER, ask)]
        if state.fresh_bid or "price" in asked:
            return close
        return [Move(Act.SAY)] if asked or state.seller_offer == ask else [Move(Act.SAY), Move(Act.OFFER, ask)]
    if is_settled(state):
        if state.fresh_bid or "price" in asked:
            return [Move(Act.ASK, ask), Move(Act.OFFER, ask), *walk_away]
        return [Move(Act.SAY)] if asked else [Move(Act.ASK, ask), Move(Act.OFFER, ask)]
    if not state.fresh_bid and "price" not in asked and (asked or bid is None):
        return [Move(Act.SAY)]  # nobody has asked for a discount

    lower = [price for price in drawn if floor <= price < ask and price > (bid or 0.0)]
    counters = [Move(Act.ASK, ask), *(Move(Act.ASK, price, drawn=True) for price in lower)]
    if bid is None:
        return counters[:1] if Question("price", "only") in open_questions(state) else counters
    moves = counters + [Move(Act.OFFER, move.price, move.drawn) for move in counters]
    if bid < floor:
        return moves + walk_away
    if offer is not None:
        return [*moves, Move(Act.ACCEPT, offer)]
    return [*moves, Move(Act.AGREE, cents_up(bid)), Move(Act.OFFER, cents_up(bid))]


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
    acts = sorted({move.act for move in legal_moves(state.without_floor()) if move.act.type == "message"})
    if state.buyer_offer is not None and not acts:
        return []
    return [acts[index % len(acts)] for index in range(count)]
