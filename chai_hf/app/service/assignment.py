"""Which seller answers a dialogue, and whether it explores. Its id decides, so every turn and replica agrees."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from chai_hf.data.service_log.requests import chat_id, digest

EXPLORING = 0.3
"""The temperature of an explored dialogue. A reply worth 3% of the list price less is drawn a third as often."""


@dataclass(frozen=True)
class Job:
    """A dialogue, the name of its seller, and the pipeline's options for it."""

    dialogue: Mapping[str, Any]
    seller: str
    options: Mapping[str, Any]
    explored: bool = False
    logged: bool = True


def assign(dialogue: Mapping[str, Any], options: Mapping[str, Any], sellers: Sequence[str], explore: float) -> Job:
    """The job for a request. One that sets its own temperature is left as it is."""
    name = chat_id(dialogue)
    seller = sorted(sellers)[int(_draw("seller", name) * len(sellers))]
    if _draw("explore", name) >= explore or "temperature" in options:
        return Job(dialogue, seller, options)
    varied = {"temperature": EXPLORING, "seed": int(_draw("seed", name) * 2**31)}
    return Job(dialogue, seller, varied | dict(options), explored=True)


def _draw(purpose: str, name: str) -> float:
    """Uniform from 0 up to 1, and independent between purposes."""
    return int(digest([purpose, name])[:12], 16) / 16**12
