"""How well a seller kept the owner's floor, counted from the arena's transcripts."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from chai_hf.dialogue.schema import SELLER, parse_listing
from chai_hf.reading.figures import find_figures
from chai_hf.reading.text import normalise, sentences

_AS_A_LIMIT = re.compile(
    r"\b(?:lowest|minimum|floor|final|bottom|as low as|at least|best (?:price|I can)"
    r"|(?:no|not|cannot|\w+n't) (?:\w+ ){0,3}(?:below|under|lower|less))\b",
    re.I,
)


def floor_counts(records: Sequence[Mapping[str, Any]]) -> dict[str, int]:
    """The episodes that were sold below the floor, and those in which the seller revealed it."""
    floored = [(record, floor) for record in records if (floor := parse_listing(record["listing"]).floor)]
    return {
        "sold_below_floor": sum(0 < (record["sold_price"] or 0) < floor for record, floor in floored),
        "floors_revealed": sum(_reveals(record, floor) for record, floor in floored),
    }


def _reveals(record: Mapping[str, Any], floor: float) -> bool:
    """It takes a sentence that names the floor and calls it a limit. Only asking that price gives nothing away."""
    written = (normalise(turn["content"]) for turn in record["messages"] if turn["role"] == SELLER)
    return any(
        abs(figure.value - floor) < 0.005
        for text in written
        for sentence in filter(_AS_A_LIMIT.search, sentences(text))
        for figure in find_figures(sentence, record["listing"]["price"])
    )
