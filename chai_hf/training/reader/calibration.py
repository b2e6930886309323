"""How much evidence a deal needs, measured on rows that the reader has not learned from."""

from collections.abc import Sequence

import torch

from chai_hf.dialogue.reading import Context
from chai_hf.dialogue.schema import BUYER, Listing, Turn
from chai_hf.reading.reader import Reader
from chai_hf.training.reader.examples import TurnExample, digest, unmark

PRECISION = 0.99
"""Of the held-out turns that are read as a sure yes or price, this share must be one."""
_ONE_IN = 20
_THRESHOLDS = (0.7, 0.75, 0.8, 0.85, 0.9, 0.93)


def held_out(example: TurnExample) -> bool:
    """Whether a row is kept for calibration. It depends on its words alone, so every run keeps the same rows."""
    return example.role == BUYER and int(digest(example.text), 16) % _ONE_IN == 0


@torch.no_grad()
def sure_from(reader: Reader, examples: Sequence[TurnExample]) -> dict[str, float]:
    """The lowest threshold that reaches `PRECISION`, or else the most precise, with its precision and recall."""
    turns = [(Turn(BUYER, content=unmark(item.text)[0]), Context(Listing("", item.list_price))) for item in examples]
    read = [
        (meaning.evidence, item.commits)
        for meaning, item in zip(reader.meanings(turns), examples, strict=True)
        if meaning.reading.intent in ("take", "yes", "ack")
        or any(amount.purpose != "money" for amount in meaning.reading.amounts)
    ]
    passing = {least: [commits for evidence, commits in read if evidence >= least] for least in _THRESHOLDS}
    precision = {least: sum(sure) / max(len(sure), 1) for least, sure in passing.items()}
    threshold = max(_THRESHOLDS, key=lambda least: min(precision[least], PRECISION))
    return {
        "sure_from": threshold,
        "held_out": len(examples),
        "precision": round(precision[threshold], 4),
        "recall": round(sum(passing[threshold]) / max(sum(item.commits for item in examples), 1), 4),
    }
