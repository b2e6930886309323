"""Dialogues to transitions. A transition runs from one seller turn to the next."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from chai_hf.dialogue.moves import Move
from chai_hf.dialogue.schema import SELLER, parse_dialogue
from chai_hf.dialogue.state import State, replay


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


def dialogue_transitions(dialogue: Mapping[str, Any], abandoned: str = "no_deal") -> list[Transition]:
    """A transition for each seller turn. `abandoned` is the outcome of a failed dialogue that nobody formally ended."""
    states = replay(parse_dialogue(dialogue))
    last = states[-1]
    outcome, price = dialogue.get("outcome") or "unknown", dialogue.get("sold_price") or last.deal_price
    if last.ended and outcome == "unknown":
        outcome = "deal" if last.deal_price else "no_deal"
    elif not last.ended and outcome == "no_deal":
        outcome = abandoned
    if outcome == "deal" and price is None:
        outcome = "unknown"
    moves = [(state, turn) for state, turn in zip(states, last.turns, strict=False) if turn.role == SELLER]
    return [
        Transition(
            state.without_floor(),
            Move(turn.act, turn.price),
            done=index == len(moves),
            outcome=outcome,
            deal_price=price if outcome == "deal" else None,
            buyer_target=dialogue.get("buyer_target"),
        )
        for index, (state, turn) in enumerate(moves, 1)
    ]
