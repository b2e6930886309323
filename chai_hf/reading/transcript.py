"""Dialogues to states. Each turn that has words is read once, by the default reader or a user's."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from chai_hf.dialogue.reading import Context, Reading
from chai_hf.dialogue.schema import Dialogue, Turn, parse_dialogue
from chai_hf.dialogue.state import State, replay

AnyReader = Callable[[Turn, Context], Reading]


def get_reader(reader: Any = None) -> AnyReader:
    """The default reader, the one in a folder, or a user's own as it is."""
    if reader is None or isinstance(reader, str | os.PathLike):
        from chai_hf.reading.reader import Reader  # torch is not imported until there are words to read

        return Reader.from_pretrained(reader)
    if not callable(reader):
        raise ValueError("reader: must be a folder, or a function or object that is called with (turn, context)")
    return reader


def read_turns(dialogues: Sequence[Dialogue], reader: Any = None) -> list[list[Reading]]:
    """A reading for each turn of each dialogue, in one batch where the reader has `read_batch`."""
    asked = []
    for dialogue in dialogues:
        listing = dialogue.listing.public()
        asked += [
            (turn, Context(listing, dialogue.turns[:at])) for at, turn in enumerate(dialogue.turns) if _speaks(turn)
        ]
    readings: list[Reading] = []
    if asked:
        read = get_reader(reader)
        readings = list(read.read_batch(asked)) if hasattr(read, "read_batch") else [read(*item) for item in asked]
    if len(readings) != len(asked) or not all(isinstance(reading, Reading) for reading in readings):
        raise ValueError("reader: must return a chai_hf.Reading for each turn")
    given = iter(readings)
    return [[next(given) if _speaks(turn) else Reading() for turn in dialogue.turns] for dialogue in dialogues]


def read_states(dialogue: Dialogue | Mapping[str, Any], reader: Any = None) -> list[State]:
    """One dialogue's state before each turn, and then after the last."""
    dialogue = dialogue if isinstance(dialogue, Dialogue) else parse_dialogue(dialogue)
    return replay(dialogue, read_turns([dialogue], reader)[0])


def _speaks(turn: Turn) -> bool:
    return bool(turn.content.strip())
