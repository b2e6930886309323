"""Weights that make a log stand for all buyers, where part of it is known to lack some kinds of dialogue."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

_LONGEST, _HEAVIEST = 14, 10.0


def weights_like(rows: Sequence[Mapping[str, Any]], sample: Sequence[Mapping[str, Any]]) -> list[float]:
    """For each row, with a mean of 1: those that give the rows the lengths and results of a fair `sample`."""
    own, wanted = Counter(map(_kind, rows)), Counter(map(_kind, sample))
    pooled = len(sample) / len(rows)  # a kind that the sample happens to lack keeps a little weight
    weights = np.array([(wanted[kind] + pooled) / (own[kind] + 1) / pooled for kind in map(_kind, rows)])
    weights = weights.clip(max=_HEAVIEST)
    return (weights / weights.mean()).tolist()


def _kind(row: Mapping[str, Any]) -> tuple[int, Any]:
    return min(len(row["messages"]), _LONGEST) // 2, row.get("outcome")
