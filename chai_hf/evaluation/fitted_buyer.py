"""A buyer whose bids, acceptance and leaving are fitted to logged human buyers."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from chai_hf.data.transitions import read_log
from chai_hf.dialogue.money import round_price
from chai_hf.dialogue.moves import IN_STEP
from chai_hf.dialogue.schema import BUYER, SELLER
from chai_hf.dialogue.state import State
from chai_hf.evaluation.arena import MAX_ROUNDS, Scenario
from chai_hf.evaluation.buyers import bid_message, formal, take_ask
from chai_hf.evaluation.markets import SCRIPTS, Habit
from chai_hf.evaluation.players import read
from chai_hf.model.critic.features import haggling

CHOICES = ("counter", "accept", "leave")
_QUANTILES = np.linspace(0.025, 0.975, 20)
_TUNING_BUYERS = 4000
_SHIPPED = Path(__file__).with_name("fitted_buyer.json")


@dataclass
class _Behaviour:
    """What logged buyers did: their openings, and their answers to each counter of the seller's."""

    left_early: list[bool] = field(default_factory=list)
    openings: list[float] = field(default_factory=list)
    situations: list[list[float]] = field(default_factory=list)
    choices: list[int] = field(default_factory=list)
    steps: list[float] = field(default_factory=list)
    given: list[float] = field(default_factory=list)
    """The share of the gap that the seller gave up before each of `steps`."""


@dataclass(frozen=True)
class FittedBuyer:
    """Answers a counter by a multinomial logit over `CHOICES`, and draws its prices from logged quantiles.

    Args:
        leaves_early: The chance of leaving before any bid.
        openings: Quantiles of the first bid over the target.
        steps: Quantiles of the share of the gap that a later bid closes, less what it returns.
        weights: The logit's weights, (features, choices). The last feature, which may be left out, is the share of
            the gap that the seller has just given up.
        returns: How much of that share the buyer adds to its step.
    """

    leaves_early: float
    openings: list[float]
    steps: list[float]
    weights: list[list[float]]
    returns: float = 0.0

    @classmethod
    def shipped(cls) -> "FittedBuyer":
        """The one fitted to CraigslistBargain's validation split, which the shipped seller did not learn from."""
        return cls(**json.loads(_SHIPPED.read_text(encoding="utf-8")))

    @classmethod
    def fit(cls, dialogues: Iterable[Mapping[str, Any]]) -> "FittedBuyer":
        """Fit to dialogues that have a `buyer_target` and a known outcome."""
        seen = _observe(dialogues)
        inputs, chosen = np.array(seen.situations), np.eye(len(CHOICES))[seen.choices]
        weights = np.zeros((inputs.shape[1], len(CHOICES)))
        for _ in range(3000):
            weights -= 0.5 * (inputs.T @ (_softmax(inputs @ weights) - chosen) + 0.1 * weights) / len(inputs)
        returns = round(float(np.polyfit(seen.given, seen.steps, 1)[0]), 3) if np.ptp(seen.given) else 0.0
        own_steps = np.array(seen.steps) - returns * np.array(seen.given)
        openings, steps = (np.quantile(values, _QUANTILES).round(3).tolist() for values in (seen.openings, own_steps))
        return cls(round(float(np.mean(seen.left_early)), 3), openings, steps, weights.round(3).tolist(), returns)

    def closeness(self, dialogues: Iterable[Mapping[str, Any]]) -> dict[str, dict[str, float]]:
        """Human buyers beside this one, put in the same situations."""
        seen = _observe(dialogues)
        chances, chosen = self._chances(seen.situations), np.eye(len(CHOICES))[seen.choices]
        pairs = {
            "leaves before bidding": (np.mean(seen.left_early), self.leaves_early),
            "first bid over target": (np.mean(seen.openings), np.mean(self.openings)),
            "share of the gap conceded": (
                np.mean(seen.steps),
                np.mean(self.steps) + self.returns * np.mean(seen.given),
            ),
            **{
                f"answers a counter: {name}": (chosen[:, at].mean(), chances[:, at].mean())
                for at, name in enumerate(CHOICES)
            },
        }
        table = {name: {"humans": float(human), "fitted": float(fitted)} for name, (human, fitted) in pairs.items()}
        losses = (-np.log((guess * chosen).sum(1)).mean() for guess in (chosen.mean(0), chances))
        return table | {"log loss of the answers": dict(zip(("base rates", "fitted"), map(float, losses), strict=True))}

    def __call__(self, dialogue: Mapping[str, Any]) -> dict[str, Any]:
        state, rng = read(dialogue)
        target, list_price = dialogue["buyer_target"], state.listing.price
        if state.bid is None:
            price = min(state.ask, round_price(rng.choice(self.openings) * target, list_price))
            return formal("quit") if rng.random() < self.leaves_early else bid_message(price, state, rng)
        if state.ask <= state.bid:
            return take_ask(state)
        choice = rng.choices(CHOICES, self._chances([_situation(state, target)])[0])[0]
        step = rng.choice(self.steps) + self.returns * _given(state)
        price = max(state.bid, round_price(state.bid + step * (state.ask - state.bid), list_price))
        if choice == "leave":
            return formal("quit")
        return take_ask(state) if choice == "accept" or price >= state.ask else bid_message(price, state, rng)

    def revenue(self, habit: Habit, targets: np.ndarray) -> float:
        """What a script earns from one such buyer for each target, a share of the list price, all at once.

        Every script meets the same luck. This is fast enough to tune a script by.
        """
        rng, count = np.random.default_rng(0), len(targets)
        ask, bid = np.ones(count), (rng.choice(self.openings, count) * targets).clip(max=1)
        left, earned, most = np.full(count, 1 - self.leaves_early), np.zeros(count), np.ones(count)
        for bids in range(1, MAX_ROUNDS):
            gap, taken = ask - bid, (bid >= habit.enough) | (bids >= habit.last) | (bid >= ask)
            earned, left = earned + left * taken * bid, left * ~taken
            conceded = np.minimum(habit.share * gap, most)
            ask, given = ask - conceded, conceded / gap.clip(min=1e-9)
            counter, accept, _ = self._chances(np.stack(_inputs(ask, bid, targets, bids, given), 1)).T
            earned, left = earned + left * accept * ask, left * counter
            step = (rng.choice(self.steps, count) + self.returns * given).clip(0, 1) * (ask - bid)
            bid, most = bid + step, IN_STEP * step if habit.in_step else most
        return float(earned.mean())

    def best_script(self, scenarios: Sequence[Scenario], in_step: bool = False) -> tuple[Habit, float]:
        """The one of `SCRIPTS` that earns most from such buyers with these scenarios' targets, and its revenue."""
        targets = np.resize([item.buyer_target / item.listing["price"] for item in scenarios], _TUNING_BUYERS)
        earned = {habit: self.revenue(habit, targets) for habit in (item._replace(in_step=in_step) for item in SCRIPTS)}
        return max(earned.items(), key=lambda pair: pair[1])

    def _chances(self, situations: Any) -> np.ndarray:
        return _softmax(np.array(situations)[:, : len(self.weights)] @ self.weights)


def _given(state: State) -> float:
    """The share of the gap that the seller has given up since the buyer's bid."""
    faced = haggling(state)[1][-1]
    return min(1.0, max(0.0, (faced - state.ask) / max(faced - (state.bid or 0.0), 1e-9)))


def _situation(state: State, target: float) -> list[float]:
    ask, bid, target = (price / state.listing.price for price in (state.ask, state.bid or 0.0, target))
    return list(map(float, _inputs(ask, bid, target, len(haggling(state)[0]), _given(state))))


def _inputs(ask: Any, bid: Any, target: Any, bids: int, given: Any) -> Sequence[Any]:
    """The ask against the target and the bid, how far the seller has come down, the bids, and the last concession."""
    gaps = (5 * np.clip(gap, -1, 1) for gap in (ask - target, ask - bid, 1 - ask))
    return np.broadcast_arrays(1.0, *gaps, min(bids, 6) / 2, given)


def _observe(dialogues: Iterable[Mapping[str, Any]]) -> _Behaviour:
    seen = _Behaviour()
    for logged in read_log(dialogues):
        target, states = logged.buyer_target, logged.states
        if not target or logged.outcome == "unknown":
            continue
        last, deal = states[-1], logged.outcome == "deal"
        seen.left_early.append(last.bid is None and not deal)
        if last.first_bid is not None:
            seen.openings.append(min(2.0, last.first_bid / target))
        facing = None  # the state after the seller's latest answer to a bid
        for before, after, turn in zip(states, states[1:], last.turns, strict=False):
            if turn.role == SELLER and turn.act.type in ("message", "offer"):
                facing = after if after.bid is not None and after.ask > after.bid and after.agreed is None else None
            elif turn.role == BUYER and turn.price is not None and facing is not None and before.bid is not None:
                _record(seen, facing, target, "accept" if turn.price >= facing.ask else "counter")
                if turn.price < facing.ask:
                    seen.steps.append(max(0.0, (turn.price - before.bid) / (facing.ask - before.bid)))
                    seen.given.append(_given(facing))
                facing = None
        if facing is not None and not deal:
            _record(seen, facing, target, "leave")
    if not seen.steps:
        raise ValueError("no dialogue has a buyer_target, a known outcome and a second bid; a buyer is fitted to those")
    return seen


def _record(seen: _Behaviour, state: State, target: float, choice: str) -> None:
    seen.situations.append(_situation(state, target))
    seen.choices.append(CHOICES.index(choice))


def _softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max(1, keepdims=True))
    return weights / weights.sum(1, keepdims=True)
