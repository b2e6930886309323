"""What a seller earned over a set of episodes, with bootstrap intervals."""

from collections.abc import Sequence
from typing import Any

import datasets
import evaluate
import numpy as np

_INPUTS = """
Args:
    prices: Each episode's deal price; 0 for no deal.
    list_prices: Each episode's list price.
    turns: Optional; the turns of each episode.
    violations: Optional; the rules that the seller broke in each episode.
    baseline_prices: Optional; another seller's prices in the same episodes, for a paired difference.
    groups: Optional; episodes with the same label, such as a listing's title, are resampled together.
    resamples, seed: Of the bootstrap.
Returns:
    acceptance, revenue, price_given_deal, and where their input is given, turns, violations and revenue_difference.
    Each is a dict of its value and the low and high ends of a 95% interval, or of None where it has no value.
"""


class Negotiation(evaluate.Metric):
    def _info(self) -> Any:
        return evaluate.MetricInfo(
            description="Acceptance rate and revenue: price over list price, with no deal counted as 0.",
            citation="",
            inputs_description=_INPUTS,
            features=datasets.Features({"prices": datasets.Value("float64"), "list_prices": datasets.Value("float64")}),
        )

    def _compute(
        self,
        prices: Sequence[float | None],
        list_prices: Sequence[float],
        turns: Sequence[int] | None = None,
        violations: Sequence[int] | None = None,
        baseline_prices: Sequence[float | None] | None = None,
        groups: Sequence[Any] | None = None,
        resamples: int = 2000,
        seed: int = 0,
    ) -> dict[str, Any]:
        given = {"turns": turns, "violations": violations, "baseline_prices": baseline_prices, "groups": groups}
        for name, values in given.items():
            if values is not None and len(values) != len(prices):
                raise ValueError(f"{name}: has {len(values)} entries for {len(prices)} episodes; give one for each")
        if not len(prices) or min(list_prices) <= 0:
            raise ValueError("list_prices: give at least one episode, each with a list price above 0")
        shares = np.nan_to_num(np.array(prices, float)) / list_prices
        deals, ones = (shares > 0).astype(float), np.ones(len(shares))
        ratios: dict[str, Any] = {
            "acceptance": (deals, ones),
            "revenue": (shares, ones),
            "price_given_deal": (shares, deals),
        }
        ratios |= {name: (given[name], ones) for name in ("turns", "violations") if given[name] is not None}
        if baseline_prices is not None:
            ratios["revenue_difference"] = (
                shares - np.nan_to_num(np.array(baseline_prices, float)) / list_prices,
                ones,
            )
        group = np.arange(len(shares)) if groups is None else np.unique(np.array(groups), return_inverse=True)[1]
        count = group.max() + 1
        weights = np.random.default_rng(seed).multinomial(count, np.full(count, 1 / count), resamples)
        return {
            name: _ratio(np.bincount(group, top), np.bincount(group, bottom), weights)
            for name, (top, bottom) in ratios.items()
        }


def _ratio(top: np.ndarray, bottom: np.ndarray, weights: np.ndarray) -> dict[str, float | None]:
    if not bottom.any():
        return {"value": None, "low": None, "high": None}
    sizes = weights @ bottom
    low, high = np.quantile((weights @ top)[sizes > 0] / sizes[sizes > 0], [0.025, 0.975])
    return {"value": float(top.sum() / bottom.sum()), "low": float(low), "high": float(high)}
