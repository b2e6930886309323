"""The moves that a seller may make. The owner's rules on prices hold because no other move is ever scored."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from chai_hf.dialogue.currencies import minor_digits
from chai_hf.dialogue.money import round_price, round_up
from chai_hf.dialogue.schema import BUYER
from chai_hf.dialogue.state import SLIP, Act, Stage, State

STALLED_AFTER = 4
"""A dialogue has stalled after this many bids in a row that are no better than an earlier one."""
STOOD_BY = 2
"""A repeated bid lowers no ask. After this many repeats it is the buyer's last word, and may be taken as it stands."""
IN_STEP = 2
"""Once a bid has been countered, the ask falls by at most this many times the buyer's raise."""


@dataclass(frozen=True)
class Move:
    """An act and its price. `drawn` tells a sampled price from one that the state dictates."""

    act: Act
    price: float | None = None
    drawn: bool = False


def standing_ask(state: State) -> float:
    """The most that the seller may ask: its last price, or where that lies below the floor, the floor or the bid."""
    if state.asking < state.floor:
        return max(state.floor, round_up(min(state.bid or 0.0, state.listing.price), state.listing.currency))
    return round_up(round(state.asking, max(2, minor_digits(state.listing.currency))), state.listing.currency)


def is_settled(state: State) -> bool:
    """Whether a price is agreed that the floor allows."""
    return state.agreed is not None and state.agreed >= state.floor


def lowest_counter(state: State) -> float:
    """The least that the seller's next counter may be. It is the ask where nothing may be conceded."""
    ask = standing_ask(state)
    if not state.may_concede or is_settled(state):
        return ask
    if state.countered_bid is None or state.best_bid is None:
        return state.floor
    return max(state.floor, round(ask - IN_STEP * (state.best_bid - state.countered_bid), 6))


def draw_prices(state: State, count: int, lowest_share: float, rng: random.Random, rules: bool = True) -> list[float]:
    """Prices from `lowest_share` of the ask up to all of it; under the rules, above `lowest_counter` and the bid.

    They are uniform. Where they span the whole gap, one falls in each equal part of it, so that none is left bare.
    """
    ask = standing_ask(state) if rules else state.ask
    lowest = max(lowest_share * ask, lowest_counter(state), state.bid or 0.0) if rules else lowest_share * ask
    if not lowest_share and lowest < ask:
        return [lowest + (ask - lowest) * (part + rng.random()) / count for part in range(count)]
    return [rng.uniform(min(lowest, ask), ask) for _ in range(count)]


def legal_moves(state: State, prices: Sequence[float] = (), rules: bool = True) -> list[Move]:
    """Every move open to the seller, given drawn `prices`. Never empty."""
    if state.gone or state.listing.reserved or state.stage == Stage.SOLD or (rules and state.obstacle):
        return [Move(Act.SAY)]
    lowest = lowest_counter(state) if rules else 0.0
    for scale in (state.listing.price, state.listing.price / 5):  # finer, where rounding would leave no concession
        drawn = sorted({round_price(price, scale, state.listing.currency) for price in prices}, reverse=True)
        if any(lowest <= price < state.ask for price in drawn):
            break
    return _MOVES[state.stage](state, drawn) if rules else _free_moves(state, drawn)


def is_slip(state: State) -> bool:
    """Whether the buyer's pending offer is so far above the list price that it is to be queried."""
    return (state.buyer_offer or 0.0) > SLIP * state.listing.price


def must_confirm(state: State) -> bool:
    """Whether the seller must ask before it counts the ask as taken."""
    return state.in_doubt or is_slip(state)


def status_after(state: State, move: Move) -> tuple[str, float | None]:
    """Where the sale stands once the seller has made `move`, and the price if one is agreed."""
    if move.act == Act.ACCEPT or state.stage == Stage.SOLD:
        return "sold", state.deal_price or move.price
    if move.act in (Act.REJECT, Act.QUIT) or (move.price is None and (state.gone or state.stage == Stage.CLOSED)):
        return "closed", None
    if move.price is None:
        return ("agreed", standing_ask(state)) if state.is_agreed else ("open", None)
    meets = state.firm and state.bid is not None and move.price <= round_up(state.bid, state.listing.currency)
    return ("agreed", move.price) if meets and not state.obstacle else ("open", None)


def _asking(state: State, drawn: list[float]) -> list[Move]:
    """Answer, and name a price only to a buyer who asks about it."""
    return _haggling(state, drawn) if is_on_price(state) else [Move(Act.SAY)]


def _haggling(state: State, drawn: list[float]) -> list[Move]:
    """Hold, come down, take the bid or walk away."""
    floor, ask, bid, offer = state.floor, standing_ask(state), state.bid, state.buyer_offer
    if bid is not None and bid >= ask and state.firm:  # an earlier ask was below the floor, and the bid is not
        return [Move(Act.ACCEPT, offer)] if offer else [Move(Act.AGREE, ask), Move(Act.OFFER, ask)]
    walk_away = [Move(Act.QUIT if offer is None else Act.REJECT)]
    walk_away = walk_away if bid is not None and bid < floor and state.stalls >= STALLED_AFTER else []
    idle = bid is None and ask == state.listing.price
    if not is_on_price(state) and (_is_on_facts(state) or idle or state.remarks("later")):
        return [Move(Act.SAY)]

    lower = [price for price in drawn if lowest_counter(state) <= price < ask and price > (bid or 0.0)]
    counters = [Move(Act.ASK, ask), *(Move(Act.ASK, price, drawn=True) for price in lower)]
    if bid is None or not state.firm:  # a formal offer could be accepted as if it met the buyer's conditions
        return counters + walk_away
    moves = counters + [Move(Act.OFFER, move.price, move.drawn) for move in counters]
    stood_by = state.fresh_bid and bid == state.best_bid and state.stalls >= STOOD_BY
    if bid < floor or is_settled(state) or not (state.may_concede or stood_by):
        return moves + walk_away
    if offer is not None:
        return [*moves, Move(Act.ACCEPT, offer)]
    taken = round_up(bid, state.listing.currency)
    return [*moves, Move(Act.AGREE, taken), Move(Act.OFFER, taken)]


def _confirming(state: State, drawn: list[float]) -> list[Move]:
    """Confirm a clear yes, and ask about any other."""
    if must_confirm(state):
        return [Move(Act.ASK, standing_ask(state))]
    return _agreed(state, drawn) if state.is_agreed else _haggling(state, drawn)


def _agreed(state: State, drawn: list[float]) -> list[Move]:
    """Stay at the price. One formal offer puts the deal on record, unless the handover is already being arranged."""
    price = standing_ask(state)
    if state.buyer_offer is not None:
        return [Move(Act.ACCEPT, state.buyer_offer)]
    message = Move(Act.AGREE, price) if is_on_price(state) else Move(Act.SAY)
    since = takewhile(lambda turn: turn.role == BUYER or turn.price is None, reversed(state.turns))
    arranging = any(turn.by_owner or turn.reading.asks("arrange", "visit") for turn in since)
    busy = (_is_on_facts(state) or (arranging and state.stage == Stage.AGREED)) and not state.fresh_bid
    return [message] if busy or state.seller_offer == price else [message, Move(Act.OFFER, price)]


def _speaking(state: State, drawn: list[float]) -> list[Move]:
    """No price is left to settle."""
    return [Move(Act.SAY)]


_MOVES = {
    Stage.ASKING: _asking,
    Stage.HAGGLING: _haggling,
    Stage.CONFIRMING: _confirming,
    Stage.AGREED: _agreed,
    Stage.SOLD: _speaking,
    Stage.CLOSED: _speaking,
}


def is_on_price(state: State) -> bool:
    """Whether the buyer has named a price or asked about one since the seller last spoke."""
    return state.fresh_bid or state.asks("price", "discount", "total")


def _is_on_facts(state: State) -> bool:
    return any(turn.reading.questions or turn.reading.conditions for turn in state.unanswered)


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
    if not acts or (acts == [Act.SAY] and state.asks("arrange", "visit", "other")):
        return []
    return [acts[index % len(acts)] for index in range(count)]
