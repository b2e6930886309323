"""Simulated markets whose best strategies differ. Each writes logs by sellers of mixed habits, and scores a seller.

A score is 0 for the logged sellers' revenue and 1 for that of the best script, tuned on the market itself.
"""

import itertools
import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from statistics import fmean
from typing import Any, NamedTuple

from chai_hf.dialogue.money import format_price
from chai_hf.dialogue.moves import IN_STEP, Move
from chai_hf.dialogue.schema import BUYER
from chai_hf.dialogue.state import Act
from chai_hf.evaluation.arena import MAX_ROUNDS, Scenario, play
from chai_hf.evaluation.buyers import bid_message, formal, take_ask
from chai_hf.evaluation.players import read
from chai_hf.evaluation.sellers import plain_reply
from chai_hf.evaluation.tastes import NOTICED, logged_counter, made_up_description
from chai_hf.model.critic.features import haggling

_GOODS = ("desk", "bike", "sofa", "phone", "camera", "guitar", "fridge", "laptop", "mirror", "drill", "tent", "watch")
_LOOKS = ("Black", "White", "Vintage", "Large", "Small", "Used", "Grey", "Modern", "Blue", "Classic")

# Model-written. The first half of each list is for logs, and the second for play, so that play has new wordings.
_KEEN = (
    *("I've been hunting for one of these for months.", "This is exactly what I need."),
    *("I love it, and I need it this week.", "Mine just broke, so I need one urgently."),
    *("My daughter would adore this.", "It's perfect, I really want it."),
    *("I'm very keen on this one.", "I can't wait to get my hands on it."),
    *("Finally, the model I was after!", "I have my heart set on it."),
    *("I've wanted one like this for ages.", "It's just the thing for our new place."),
    *("I have to have one by Friday.", "Gorgeous, I'd hate to miss out."),
    *("So glad I found your ad.", "I'm desperate for one."),
    *("It's my dream find.", "I'm really excited about it."),
)
_BROWSING = (
    *("Just looking around, really.", "I don't need one, but I'm curious."),
    *("I've seen plenty of others like it.", "I'm in no hurry to buy."),
    *("Not sure that I even want one.", "I'm comparing a few ads."),
    *("It's only a passing thought.", "I could take it or leave it."),
    *("I already have one that works.", "Just browsing on my lunch break."),
    *("Only window shopping for now.", "There are loads of these about."),
    *("I'm not that fussed either way.", "Still weighing up my options."),
    *("No rush on my side.", "I might not bother at all."),
    *("Just seeing what's out there.", "I can do without it, to be honest."),
)

Range = tuple[float, float]


class Habit(NamedTuple):
    """A script: give up `share` of the gap each turn; take a bid of `enough` of the list price, or the `last` bid.

    With `in_step` it keeps the owner's rule that the ask falls in step with the buyer's raises.
    """

    share: float
    enough: float
    last: int
    in_step: bool = False

    @property
    def knows_bids(self) -> bool:
        """In the arena it is told each bid, and never misreads one."""
        return True

    def answer(self, ask: float, bids: Sequence[float]) -> float:
        """The next ask; the latest bid itself to take it."""
        if bids[-1] >= self.enough or len(bids) >= self.last:
            return bids[-1]
        most = IN_STEP * max(0.0, bids[-1] - max(bids[:-1])) if self.in_step and len(bids) > 1 else 1.0
        return ask - min(most, self.share * (ask - bids[-1]))

    def __call__(self, dialogue: Mapping[str, Any]) -> dict[str, Any]:
        state, rng = read(dialogue)
        scale, bid = state.listing.price, state.bid or 0.0
        if state.buyer_offer is not None and state.buyer_offer >= state.ask:
            return plain_reply(state, Move(Act.ACCEPT, state.buyer_offer), rng)
        bids = [price / scale for price in haggling(state)[0]]
        price = max(bid, round(scale * self.answer(state.ask / scale, bids))) if bids else state.ask
        return plain_reply(state, Move(Act.ASK if price > bid else Act.AGREE, price), rng)


SCRIPTS = [
    Habit(*values)
    for values in itertools.product((0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.65), (0.6, 0.7, 0.8, 0.9, 1), (1, 2, 3, 4, 6, 10))
]
_MIXED = {"share": (0, 0, 0.1, 0.2, 0.3, 0.5, 0.7), "enough": (0.6, 0.7, 0.8, 0.9, 1, 1), "last": (1, 2, 3, 4, 6, 10)}


@dataclass(frozen=True)
class Buyers:
    """A kind of buyer. Prices are shares of the list price, and each buyer draws its own from the ranges.

    Args:
        opening: The first bid.
        reach: How far above that the buyer's limit lies. It takes an ask within the limit that is `near` its bid.
        step: What it adds to its bid each turn, besides `returns` times the seller's concession.
        demands: It leaves, with the chance `offended`, if a counter gives up less than this share of the gap.
        leaves: The chance of leaving at any counter that it does not take.
        patience: The bids that it makes at most.
        words: What it says with its first bid.
        taste: A key of `NOTICED`, and whether it wants that. A counter that fails its taste offends it too.
    """

    opening: Range = (0.5, 0.75)
    reach: Range = (0.1, 0.3)
    near: float = 0.04
    step: Range = (0.03, 0.07)
    returns: float = 0.0
    demands: Range = (0.0, 0.0)
    offended: float = 0.0
    leaves: float = 0.02
    patience: int = 10
    words: tuple[str, ...] = field(default=(), repr=False)
    taste: tuple[str, bool] | None = None

    def likes(self, text: str, description: str) -> bool:
        """Whether a counter's words are to its taste."""
        return self.taste is None or NOTICED[self.taste[0]](text, description) == self.taste[1]

    def draw(self, rng: random.Random) -> tuple[float, ...]:
        """One buyer: its four traits, and its luck in each round."""
        traits = (rng.uniform(*bounds) for bounds in (self.opening, self.reach, self.step, self.demands))
        return (*traits, *(rng.random() for _ in range(MAX_ROUNDS)))

    def answer(
        self, buyer: tuple[float, ...], before: float, ask: float, bid: float, bids: int, liked: bool
    ) -> float | None:
        """The next bid, once the seller has gone from `before` to `ask`: the ask to take it, and `None` to leave."""
        opening, reach, step, demands = buyer[:4]
        offended = not liked or before - ask < demands * (before - bid)
        if offended and buyer[3 + bids] < self.offended:
            return None
        if ask <= min(opening + reach, bid + self.near):
            return ask
        if bids >= self.patience or buyer[3 + bids] > 1 - self.leaves:
            return None
        return min(ask, max(bid, min(opening + reach, bid + step + self.returns * (before - ask))))

    def revenue(self, habit: Habit, buyer: tuple[float, ...], liked: Callable[[], bool] = lambda: True) -> float:
        """What a script earns from one buyer. `liked` says whether its next counter's words please."""
        ask, bids = 1.0, [buyer[0]]
        while len(bids) < MAX_ROUNDS:
            before, ask, bid = ask, habit.answer(ask, bids), bids[-1]
            answer = bid if ask <= bid else self.answer(buyer, before, ask, bid, len(bids), liked())
            if answer is None or answer >= ask:
                return answer or 0.0
            bids.append(answer)
        return 0.0


@dataclass(frozen=True)
class Market:
    """Kinds of buyer in equal shares, as a buyer for the arena. `logging` selects the wordings of the logs."""

    kinds: Sequence[Buyers]
    logging: bool = False

    def __call__(self, dialogue: Mapping[str, Any]) -> dict[str, Any]:
        (state, rng), (kind, buyer) = read(dialogue), self._buyer(dialogue["seed"])
        scale, (bids, asks) = state.listing.price, haggling(state)
        if not bids:
            message = bid_message(round(buyer[0] * scale), state, rng)
            half = len(kind.words) // 2
            words = kind.words[:half] if self.logging else kind.words[half:]
            return message | {"content": f"{rng.choice(words or [''])} {message['content']}".strip()}
        if state.ask <= bids[-1]:
            return take_ask(state)
        liked = kind.likes(dialogue["messages"][-1]["content"], state.listing.description)
        answer = kind.answer(buyer, asks[-1] / scale, state.ask / scale, bids[-1] / scale, len(bids), liked)
        if answer is None:
            return formal("quit")
        price = max(bids[-1], round(answer * scale))
        return take_ask(state) if price >= state.ask else bid_message(price, state, rng)

    def write_log(self, count: int) -> list[dict[str, Any]]:
        """Dialogues by sellers of mixed habits. A bid is in its words alone."""
        seller = _MixedHabits(worded=any(kind.taste for kind in self.kinds))
        log = play(seller, replace(self, logging=True), scenarios(count, 0), refereed=False)
        for message in (message for row in log for message in row["messages"]):
            message["price"] = None if message["role"] == BUYER and message["content"] else message["price"]
        return [{name: row[name] for name in ("id", "listing", "messages", "outcome", "sold_price")} for row in log]

    def marks(self, played: Sequence[Scenario]) -> tuple[float, float]:
        """What the logged sellers and the best script would earn from these scenarios' buyers."""
        rng, wording = random.Random(0), random.Random(1)
        logged = fmean(
            kind.revenue(_habit(rng), buyer, partial(_liked_as_logged, kind, wording))
            for kind, buyer in (self._buyer(item.seed) for item in played)
            for _ in range(20)
        )
        return logged, self.best_revenue(played)

    def best_revenue(self, played: Sequence[Scenario], in_step: bool = False) -> float:
        """The best script is tuned on other buyers, is told the kind of each, and always finds words that they like."""
        tuning = [self._buyer(item.seed) for item in scenarios(1000, -1)]
        scripts = [habit._replace(in_step=in_step) for habit in SCRIPTS]
        best = {
            kind: max(scripts, key=lambda habit: sum(kind.revenue(habit, one) for of, one in tuning if of is kind))  # noqa: B023
            for kind in self.kinds
        }
        return fmean(kind.revenue(best[kind], buyer) for kind, buyer in (self._buyer(item.seed) for item in played))

    def _buyer(self, seed: int) -> tuple[Buyers, tuple[float, ...]]:
        rng = random.Random(seed)
        kind = rng.choice(self.kinds)
        return kind, kind.draw(rng)


def scenarios(count: int, seed: int) -> list[Scenario]:
    """Made-up listings, at floor 0."""
    rng, made = random.Random(f"market {seed}"), []
    for index in range(count):
        title, price = f"{rng.choice(_LOOKS)} {rng.choice(_GOODS)}", 10.0 * rng.randint(10, 150)
        seed = rng.getrandbits(32)
        description = made_up_description(random.Random(f"about {seed}"))
        listing = {"title": title, "price": price, "floor": 0, "description": description}
        made.append(Scenario(str(index), listing, price, seed))
    return made


def revenue(records: Iterable[Mapping[str, Any]]) -> float:
    """The mean price over the list price, with no deal as 0."""
    return fmean((row["sold_price"] or 0.0) / row["listing"]["price"] for row in records)


def _habit(rng: random.Random) -> Habit:
    return Habit(*(rng.choice(values) for values in _MIXED.values()))  # type: ignore[arg-type]


def _liked_as_logged(kind: Buyers, rng: random.Random) -> bool:
    description = made_up_description(rng)
    return kind.likes(logged_counter("$1", description, rng), description)


@dataclass(frozen=True)
class _MixedHabits:
    worded: bool = False
    knows_bids = True

    def __call__(self, dialogue: Mapping[str, Any]) -> dict[str, Any]:
        reply = _habit(random.Random(f"seller {dialogue['seed']}"))(dialogue)
        if self.worded and reply["status"] == "open":
            rng, price = random.Random(f"words {dialogue['seed']}/{len(dialogue['messages'])}"), reply["price"]
            reply["content"] = logged_counter(format_price(price, "$"), dialogue["listing"]["description"], rng)
        return reply


def _pair(keen: Buyers, browsing: Buyers) -> Market:
    return Market([replace(keen, words=_KEEN), replace(browsing, words=_BROWSING)])


MARKETS = {
    "creeping": Market([Buyers()]),
    "creeping_briefly": Market([Buyers(opening=(0.4, 0.7), reach=(0.15, 0.4), step=(0.06, 0.1), patience=4)]),
    "reciprocal": Market([Buyers(reach=(0.2, 0.35), step=(0, 0.02), returns=0.9, demands=(0.1, 0.25), offended=0.8)]),
    "demanding": Market([Buyers(opening=(0.4, 0.65), near=0.15, returns=0.5, demands=(0.25, 0.45), offended=0.6)]),
    "hasty": Market([Buyers(opening=(0.55, 0.8), near=0.1, leaves=0.45)]),
    "hasty_but_rich": Market([Buyers(opening=(0.45, 0.7), reach=(0.22, 0.4), near=0.3, leaves=0.6)]),
    "keen_or_browsing": _pair(Buyers(reach=(0.3, 0.5), near=0.3, step=(0.08, 0.12)), Buyers(leaves=0.7)),
    "keen_or_wary": _pair(Buyers(reach=(0.25, 0.4), step=(0.06, 0.1)), Buyers(reach=(0, 0.1), leaves=0.4)),
    **{
        f"{'wants' if wanted else 'dislikes'}_{name}": Market(
            [Buyers(reach=(0.15, 0.35), step=(0.06, 0.1), offended=0.45, taste=(name, wanted))]
        )
        for name in NOTICED
        for wanted in (True, False)
    },
}
"""In pairs: buyers who wait, who want a real concession, who soon leave, who differ only in their words, and who want
or dislike a reason, warmth or brevity in the seller's."""
