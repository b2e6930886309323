"""What buyers and sellers in the arena have in common.

A player is a function from a dialogue, in the public shape, to its next turn. One with a true `batched` attribute
takes a list and returns a list. Each dialogue carries a `seed`; a buyer's also has its `buyer_target`, and no floor.
A turn may be text alone. The reader then reads it, and a deal in words counts as a sale.
"""

import random
from collections.abc import Callable, Mapping
from typing import Any

from chai_hf.dialogue.reading import Context, Reading
from chai_hf.dialogue.schema import Turn
from chai_hf.dialogue.state import State
from chai_hf.reading.transcript import get_reader, read_states

Player = Callable[[Any], Any]


def buyer_limit(list_price: float, target: float) -> float:
    """The most that a scripted buyer pays: halfway from its target to the list price."""
    return (list_price + min(target, list_price)) / 2


def as_meant(turn: Turn, context: Context) -> Reading:
    """A reader for simulated players: a turn that gives its price means just that, and only the others are read."""
    return Reading() if turn.price is not None or not turn.content.strip() else get_reader()(turn, context)


def read(dialogue: Mapping[str, Any], reader: Any = as_meant) -> tuple[State, random.Random]:
    """The dialogue's state, and random numbers that depend on its seed and its turn alone."""
    return read_states(dialogue, reader)[-1], random.Random(f"{dialogue.get('seed')}/{len(dialogue['messages'])}")
