"""What a seller earns from the fitted buyer beside the best script, and what the rule on raises costs such scripts."""

import argparse
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import Any

from chai_hf import DEFAULT_MODEL, ChaiCriticModel, load_dialogues
from chai_hf.evaluation.arena import Scenario, make_scenarios, play
from chai_hf.evaluation.fitted_buyer import FittedBuyer
from chai_hf.evaluation.markets import MARKETS, Habit, scenarios
from chai_hf.evaluation.report import markdown_table
from chai_hf.evaluation.sellers import PlainSeller

_MARKET_BUYERS = 4000


def against_fitted(sellers: dict[str, Any], rounds: Sequence[Sequence[Scenario]]) -> str:
    """Every seller meets the same buyers. `rounds` hold the same dialogues, each with new luck."""
    played = [item for own in rounds for item in own]
    rows, first = [], None
    for name, seller in sellers.items():
        records = play(seller, FittedBuyer.shipped(), played, refereed=False)
        earned = [(record["sold_price"] or 0.0) / record["listing"]["price"] for record in records]
        first = first or earned
        sold, gains = (
            [price for price in earned if price],
            [own - other for own, other in zip(earned, first, strict=True)],
        )
        shares = (fmean(earned) / fmean(first), len(sold) / len(earned), fmean(sold or [0]))
        rows.append([name, _mean(earned), _mean(gains), *(f"{share:.3f}" for share in shares)])
    header = ["seller", "revenue", "less the script's", "share of the script's", "deals", "price given a deal"]
    return f"{len(played)} episodes each; 95% intervals.\n\n{markdown_table(header, rows)}"


def cost_of_the_rule(played: Sequence[Scenario]) -> str:
    """The best script's revenue, when it is free and when its ask must fall in step with the buyer's raises."""
    buyers = scenarios(_MARKET_BUYERS, 1)
    earned = {"fitted": [FittedBuyer.shipped().best_script(played, rule)[1] for rule in (False, True)]}
    for name, market in MARKETS.items():
        if not name.startswith(("wants", "dislikes")) or name == "wants_reason":  # these six differ only in words
            earned[name] = [market.best_revenue(buyers, rule) for rule in (False, True)]
    rows = [[name, f"{free:.3f}", f"{bound:.3f}", f"{free - bound:.3f}"] for name, (free, bound) in earned.items()]
    return markdown_table(["buyers", "free", "in step", "cost"], rows)


def _mean(values: Sequence[float]) -> str:
    return f"{fmean(values):.3f} ± {1.96 * stdev(values) / len(values) ** 0.5:.3f}"


def main() -> None:
    """Print one table, or with `--rule` the other."""
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--dataset", default="craigslist_bargain", help="of a source with splits, validation")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--paces", nargs="+", default=["fast", "normal", "patient"])
    parser.add_argument("--rounds", type=int, default=3, help="times that each dialogue's buyer is played")
    parser.add_argument("--rule", action="store_true", help="measure the rule's cost to scripts, and no seller")
    args = parser.parse_args()
    rows = list(load_dialogues(args.dataset, split="validation"))
    rounds = [make_scenarios(rows, len(rows), seed, 0.0) for seed in range(args.rounds)]
    if args.rule:
        print(cost_of_the_rule(rounds[0]))
        return
    script, model = FittedBuyer.shipped().best_script(rounds[0])[0], ChaiCriticModel.from_pretrained(args.model)
    sellers: dict[str, Any] = {"the best script": script, "taking the first bid": Habit(0, 0, 1)}
    print(f"The best script is {script}.")
    print(against_fitted(sellers | {f"ours, {pace}": PlainSeller(model, pace) for pace in args.paces}, rounds))


if __name__ == "__main__":
    main()
