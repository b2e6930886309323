"""What buyers and sellers in the arena have in common.

A player is a function from a dialogue, in the public shape, to its next turn. One with a true `batched` attribute
takes a list and returns a list. Each dialogue carries a `seed`; a buyer's also has its `buyer_target`, and no floor.
"""

import random
from collections.abc import Callable, Mapping
from typing import Any

from chai_hf.dialogue.schema import parse_dialogue
from chai_hf.dialogue.state import State, replay

Player = Callable[[Any], Any]


def buyer_limit(list_price: float, target: float) -> float:
    """The most that a scripted buyer pays: halfway from its target to the list price."""
    return (list_price + min(target, list_price)) / 2


def read(dialogue: Mapping[str, Any]) -> tuple[State, random.Random]:
    """The dialogue's state, and random numbers that depend on its seed and its turn alone."""
    return replay(parse_dialogue(dialogue))[-1], random.Random(f"{dialogue.get('seed')}/{len(dialogue['messages'])}")
