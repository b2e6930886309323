"""A reading: what a turn means. The state, the moves and the rules on prices see nothing else of a turn's words."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

from chai_hf.dialogue.keys import EXTRAS
from chai_hf.dialogue.schema import MAX_PRICE, Listing, Turn

INTENTS = ("none", "take", "yes", "ack", "refuse", "withdraw", "leave", "gone")
PURPOSES = ("price", "off", "more", "share", "middle", "money")
QUESTIONS = (
    "available",
    "price",
    "discount",
    "describe",
    "fact",
    "visit",
    "contact",
    "bot",
    "terms",
    "arrange",
    "total",
    "other",
)
REMARKS = ("greets", "wellbeing", "interest", "thanks", "later")
CONDITIONS = (*EXTRAS, "bundle", "trade", "hold", "instalments", "other")
ALERTS = ("scam", "complaint", "language", "person")
"""Reasons to hand over, the most pressing first."""


@dataclass(frozen=True)
class Amount:
    """Money in a message.

    Args:
        value: The amount; for a `share`, a fraction.
        purpose: `price` (put forward for the item), `off` (the ask), `more` (than the writer's bid), `share` (of the
            ask), `middle` (of ask and bid; the value is unused) or `money` (any other).
        start: With `end`, its place in the reading's text. That span is masked in prompts.
        currency: The sign, code or name that it was written with, if any.
    """

    value: float
    purpose: str = "price"
    start: int = 0
    end: int = 0
    currency: str = ""

    def __post_init__(self) -> None:
        _check("purpose", self.purpose, PURPOSES)
        if not isinstance(self.value, Real) or not math.isfinite(self.value):
            raise ValueError(f"value: must be a finite number, not {self.value!r:.40}")

    def price(self, ask: float, bid: float | None) -> float | None:
        """The price that this amount puts forward, given where the two sides stand."""
        prices = {"price": self.value, "off": ask - self.value, "share": ask * self.value}
        if bid is not None:
            prices |= {"more": bid + self.value, "middle": (ask + bid) / 2}
        price = round(float(prices.get(self.purpose, 0)), 3 if self.purpose == "price" else 2)
        return price if 0.01 <= price <= MAX_PRICE else None


@dataclass(frozen=True)
class Question:
    """Something that a reply must cover.

    Args:
        kind: One of `QUESTIONS`. A `terms` question carries what the listing says to the message's conditions.
            `arrange` is a time, a place, a payment or a dispatch, and `other` is what the reader did not understand.
        answers: Passages of the title, the description, the notes or the seller's earlier turns that answer it, best
            first. Each is told, and nothing else ever is.
        partly: The answers bear on the question, but may not settle it.
    """

    kind: str
    answers: tuple[str, ...] = ()
    partly: bool = False

    def __post_init__(self) -> None:
        _check("kind", self.kind, QUESTIONS)
        object.__setattr__(self, "answers", _tuple("answers", self.answers, str))


@dataclass(frozen=True)
class Reading:
    """What a reader makes of one turn.

    Args:
        intent: One of `INTENTS`. `take` commits to the sale; `yes` does if it answers a price; `ack` may.
        amounts: Its money. The last amount that leads to a price is the writer's bid or ask.
        conditions: Those of `CONDITIONS` that the buyer asks for or attaches, or that the seller grants.
        questions: What the buyer asks.
        alert: One of `ALERTS`, or `None`.
        sure: `False` where a deal should not rest on this reading, so that the seller asks first.
        text: The text that the amounts' places refer to, if it is not the turn's own.
        embedding: The words as a vector, for the critic; optional.
        inclusive: The buyer's price is to include the fees, or what the seller grants is free.
        collects: The buyer will collect it, and wants no delivery.
        remarks: The buyer's small talk, from `REMARKS`.
        fallback: A chat model was to read the turn and failed, so that the local reader did.
    """

    intent: str = "none"
    amounts: tuple[Amount, ...] = ()
    conditions: tuple[str, ...] = ()
    questions: tuple[Question, ...] = ()
    alert: str | None = None
    sure: bool = True
    text: str | None = None
    embedding: Any = field(default=None, compare=False, repr=False)
    inclusive: bool = False
    collects: bool = False
    remarks: tuple[str, ...] = ()
    fallback: bool = False

    def __post_init__(self) -> None:
        _check("intent", self.intent, INTENTS)
        _check("alert", self.alert, (None, *ALERTS))
        for name, kind in (("amounts", Amount), ("conditions", str), ("questions", Question), ("remarks", str)):
            object.__setattr__(self, name, _tuple(name, getattr(self, name), kind))
        for condition in self.conditions:
            _check("conditions", condition, CONDITIONS)
        for remark in self.remarks:
            _check("remarks", remark, REMARKS)

    @property
    def is_blank(self) -> bool:
        """Whether the reader made nothing of the turn."""
        return self == Reading(sure=self.sure, text=self.text, fallback=self.fallback)

    def asks(self, *kinds: str) -> bool:
        """Whether it holds a question of one of these kinds."""
        return any(question.kind in kinds for question in self.questions)


@dataclass(frozen=True)
class Context:
    """What a reader may know beside the turn: the listing, less its private fields, and the turns before."""

    listing: Listing
    earlier: tuple[Turn, ...] = ()


def _check(name: str, value: object, allowed: Collection[object]) -> None:
    if value not in allowed:
        raise ValueError(f"{name}: must be one of {', '.join(map(str, allowed))}, not {value!r:.40}")


def _tuple(name: str, values: Any, kind: type) -> tuple[Any, ...]:
    if not isinstance(values, list | tuple) or not all(isinstance(value, kind) for value in values):
        raise ValueError(f"{name}: must be a list of {kind.__name__}")
    return tuple(values)
