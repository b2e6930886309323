"""Dialogues to transitions. A transition runs from one seller turn to the next."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

from chai_hf.dialogue.moves import Move
from chai_hf.dialogue.reading import Reading
from chai_hf.dialogue.replay import replay
from chai_hf.dialogue.schema import SELLER, Dialogue, parse_dialogue
from chai_hf.dialogue.state import Act, Stage, State
from chai_hf.reading.transcript import read_turns

_AT_ONCE = 128


@dataclass(frozen=True)
class Logged:
    """A logged dialogue that has been read. `states` has the state before each turn and after the last, at floor 0."""

    states: list[State]
    outcome: str
    sold_price: float | None
    buyer_target: float | None = None
    weight: float = 1.0
    """How many dialogues it counts for in training."""


def read_log(dialogues: Iterable[Mapping[str, Any] | Logged], reader: Any = None) -> list[Logged]:
    """Read each dialogue once, in batches. Every later stage works on the result, which passes through unchanged."""
    rows: list[Any] = list(dialogues)
    parsed = {at: parse_dialogue(row) for at, row in enumerate(rows) if not isinstance(row, Logged)}
    order = sorted(parsed, key=lambda at: parsed[at].listing.title)  # so that a listing's facts are encoded once
    for start in range(0, len(order), _AT_ONCE):
        places = order[start : start + _AT_ONCE]
        for at, readings in zip(places, read_turns([parsed[at] for at in places], reader), strict=True):
            rows[at] = _logged(rows[at], parsed[at], readings)
    return rows


def _logged(row: Mapping[str, Any], dialogue: Dialogue, readings: list[Reading]) -> Logged:
    """A row holds its listing as it was at the end, so what that says of rivals and of stock holds for no turn.

    An owner's price is a move like any other, and no floor: the critic learns what every lower price is worth too.
    """
    listing = replace(dialogue.listing.public(), reserved=False, vouched=False)
    states = replay(replace(dialogue, listing=listing), readings)
    states = [state if state.owner_price is None else replace(state, owner_price=None) for state in states]
    last = states[-1]
    outcome, price = row.get("outcome") or "unknown", row.get("sold_price") or last.deal_price
    if last.turns and dialogue.turns[-1].type == "accept" and last.turns[-1].act == Act.OFFER and outcome != "no_deal":
        outcome, price = "deal", price or last.turns[-1].price  # as `load_dialogues` reads a log that stops there
    elif last.ended and outcome == "unknown":
        outcome = "deal" if last.deal_price else "no_deal"
    if (outcome == "deal" and price is None) or (outcome == "no_deal" and dialogue.listing.reserved):
        outcome = "unknown"  # a buyer who could not have the item was not lost by a price
    return Logged(states, outcome, price if outcome == "deal" else None, row.get("buyer_target"))


@dataclass(frozen=True)
class Transition:
    """What a reward function is given.

    Args:
        state: The state before the seller's turn, at floor 0.
        move: The seller's act and price.
        done: No seller turn follows.
        outcome: `"deal"`, `"no_deal"` or `"unknown"`, for the whole dialogue.
        deal_price: The price of the deal, if there was one.
        buyer_target: The buyer's private target, where the data has it. No state holds it.
    """

    state: State
    move: Move
    done: bool
    outcome: str
    deal_price: float | None = None
    buyer_target: float | None = None


def dialogue_transitions(dialogue: Mapping[str, Any] | Logged, abandoned: str = "no_deal") -> list[Transition]:
    """A transition for each seller turn. `abandoned` is the outcome of a failed dialogue that nobody ended."""
    (logged,) = read_log([dialogue])
    last = logged.states[-1]
    outcome = (
        abandoned if logged.outcome == "no_deal" and last.stage not in (Stage.SOLD, Stage.CLOSED) else logged.outcome
    )
    moves = [
        (state, after.turns[-1])
        for state, after in pairwise(logged.states)
        if after.turns[-1].role == SELLER and not state.ended
    ]
    return [
        Transition(
            state, Move(turn.act, turn.price), index == len(moves), outcome, logged.sold_price, logged.buyer_target
        )
        for index, (state, turn) in enumerate(moves, 1)
    ]
