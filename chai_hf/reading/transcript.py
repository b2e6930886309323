"""Dialogues to states. Each turn that has words is read once, by the default reader or a user's."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from chai_hf.dialogue.reading import Context, Reading
from chai_hf.dialogue.replay import replay
from chai_hf.dialogue.schema import Dialogue, Turn, parse_dialogue
from chai_hf.dialogue.state import State
from chai_hf.reading.text import own_words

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
    """A reading for each turn of each dialogue, in one batch where the reader has `read_batch`.

    No reader sees the lines that a turn quotes from an earlier e-mail.
    """
    if hasattr(reader, "read_dialogues"):
        return reader.read_dialogues(dialogues)
    spoken = [tuple(replace(turn, content=own_words(turn.content)) for turn in each.turns) for each in dialogues]
    asked = []
    for dialogue, turns in zip(dialogues, spoken, strict=True):
        listing = dialogue.listing.public()
        asked += [(turn, Context(listing, turns[:at])) for at, turn in enumerate(turns) if _speaks(turn)]
    readings: list[Reading] = []
    if asked:
        read = get_reader(reader)
        readings = list(read.read_batch(asked)) if hasattr(read, "read_batch") else [read(*item) for item in asked]
    if len(readings) != len(asked) or not all(isinstance(reading, Reading) for reading in readings):
        raise ValueError("reader: must return a chai_hf.Reading for each turn")
    given = iter(readings)
    return [
        [
            _of_own_words(next(given) if _speaks(own) else Reading(), own, whole)
            for own, whole in zip(turns, dialogue.turns, strict=True)
        ]
        for dialogue, turns in zip(dialogues, spoken, strict=True)
    ]


def read_states(dialogue: Dialogue | Mapping[str, Any], reader: Any = None) -> list[State]:
    """One dialogue's state before each turn, and then after the last."""
    dialogue = dialogue if isinstance(dialogue, Dialogue) else parse_dialogue(dialogue)
    return replay(dialogue, read_turns([dialogue], reader)[0])


def _of_own_words(reading: Reading, own: Turn, whole: Turn) -> Reading:
    """A reading with no text stands for the whole turn, so one of a part of the turn is given that part."""
    return reading if reading.text is not None or own == whole else replace(reading, text=" ".join(own.content.split()))


def _speaks(turn: Turn) -> bool:
    return bool(turn.content.strip())
