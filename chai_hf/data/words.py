"""The words that logs use for speakers, moves, results and nothing at all."""

import math
import re
from typing import Any

from chai_hf.dialogue.keys import fold


def _table(**meanings: str) -> dict[str, str]:
    return {word: meaning for meaning, words in meanings.items() for word in words.split()}


MOVES = _table(
    message="message msg text chat",
    offer="offer counteroffer",
    accept="accept accepted",
    decline="decline declined",
    reject="reject rejected",
    quit="quit",
)
RESULTS = _table(
    deal="deal sold sale yes y won win closedwon 1 true accept accepted agreed success successful purchased bought",
    no_deal="nodeal notsold unsold nosale no n lost loss closedlost 0 false reject rejected declined fail failed "
    "failure quit abandoned cancelled canceled ghosted walkedaway",
    unknown="unknown open pending ongoing inprogress",
)
_NULLS = {"", "-", "--", "–", "—", "n/a", "#n/a", "na", "nan", "null", "none", "\\n", "<na>"}


def is_null(value: Any) -> bool:
    """Whether `value` is one of the ways in which exports write a missing number or label."""
    if isinstance(value, str):
        return value.strip().lower() in _NULLS
    return value is None or (isinstance(value, float) and math.isnan(value))


def read_result(value: Any) -> str | None:
    """`deal`, `no_deal` or `unknown` for a stated result, and `None` for a word that is not recognised."""
    if is_null(value):
        return "unknown"
    if not isinstance(value, str | int | float):
        return None
    if number := re.fullmatch(r"(-?\d+)(?:[.,]0+)?", str(value).strip()):
        return RESULTS.get(number[1])
    return None if re.search(r"[\d?]", str(value)) else RESULTS.get(fold(value))
