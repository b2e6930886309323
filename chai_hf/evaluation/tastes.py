"""For markets in which the seller's words matter: what buyers notice in a counter, and how logged sellers word one.

Buyers go by simple patterns, which the critic never sees. The sentences are model-written, and no seller of ours
has them.
"""

import random
import re
from collections.abc import Callable

from chai_hf.reading.text import sentences, words

_MERITS = (
    *("It is in excellent condition.", "Barely used since spring.", "Works perfectly every time."),
    *("Well maintained by one owner.", "The finish was recently restored.", "Sturdy and carefully built."),
    *("Upgraded with better parts.", "It still looks brand new.", "A genuine original, made in Sweden."),
    *("Gently used in a smoke-free home.", "Solid metal fittings throughout.", "Comes with a new cover."),
)
_FACTS = ("Collection from the north side.", "Photos were taken on Monday.", "Selling because of a move.")
_PRICES = (
    *("I'd accept {}.", "{} would do it.", "Call it {}.", "Say {}?", "My figure is {}.", "You can have it for {}."),
    *("Could we land on {}?", "I'm thinking {}.", "It would have to be {}.", "Can you reach {}?"),
)
_WARMTH = (
    *("Thanks for getting in touch.", "I do understand your position.", "I appreciate you making an offer."),
    *("Lovely to hear from you.", "I know every dollar counts.", "I'm glad it caught your eye."),
    *("That's a fair thing to ask.", "Thank you, I'd like to help.", "I can see why you'd want to pay less."),
)
_ASIDES = (
    *("Let me look at the numbers.", "Hmm, not quite.", "I talked it over at home.", "We're still some way apart."),
    *("That won't cover it.", "Here is where I stand at the moment.", "Collect it this week."),
)
_WARM = re.compile(
    r"\b(?:thank|understand|appreciat|lovely|glad|happy|hear you|I know|I see|I get|see why|fair thing|fair enough"
    r"|makes sense)",
    re.I,
)
_BRIEF = 10


def _gives_reason(text: str, description: str) -> bool:
    return len({word for word in words(text) if len(word) > 3} & {*words(description)} - {"with", "still", "from"}) >= 2


NOTICED: dict[str, Callable[[str, str], bool]] = {
    "reason": _gives_reason,
    "warmth": lambda text, _: bool(_WARM.search(text)),
    "brevity": lambda text, _: len(text.split()) <= _BRIEF,
}
"""Whether a counter has each quality, given its text and the listing's description."""


def made_up_description(rng: random.Random) -> str:
    """Four merits, and a fact that is none."""
    return " ".join([*rng.sample(_MERITS, 4), rng.choice(_FACTS)])


def logged_counter(price: str, description: str, rng: random.Random) -> str:
    """A counter with warmth, an aside or a reason from the listing, each about a third of the time."""
    merits = [part for part in sentences(description) if part in _MERITS]
    parts = [rng.choice(choices) for choices in (_WARMTH, _ASIDES, merits) if choices and rng.random() < 0.35]
    return " ".join([*parts, rng.choice(_PRICES).format(price)])
