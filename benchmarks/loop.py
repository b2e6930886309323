"""Serve, train and serve again, over HTTP, in a simulated market whose true difference can be measured.

The sellers use plain wording, which is quick. The same command goes on from the steps that `--output_dir` holds.
"""

import argparse
import math
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import httpx2

from benchmarks.service import service
from chai_hf import DEFAULT_MODEL, ChaiCriticModel
from chai_hf.app.service.limits import Limits
from chai_hf.evaluation.arena import play
from chai_hf.evaluation.markets import MARKETS, revenue, scenarios
from chai_hf.evaluation.sellers import PlainSeller
from chai_hf.evaluation.service_report import format_report, measure_log
from chai_hf.training.recipe import main as train


def no_words(dialogue: dict[str, Any], brief: dict[str, Any]) -> list[str]:
    """A proposer that leaves every reply to plain wording."""
    return []


def serve(args: argparse.Namespace, name: str, count: int, *flags: str) -> Path:
    """The log of a service that `count` new buyers have written to, and that was told each outcome."""

    def sell(scenario: Any) -> None:
        def seller(dialogue: dict[str, Any]) -> Any:
            body = {"id": own, "listing": dialogue["listing"] | {"pace": "fast"}, "messages": dialogue["messages"]}
            return client.post("/v1/replies", json=body).raise_for_status().json()

        own = f"{name}-{args.seed}-{scenario.id}"
        (result,) = play(seller, MARKETS[args.market], [scenario], refereed=False)
        if result["error"]:
            raise RuntimeError(result["error"])
        report = {"id": own, "outcome": result["outcome"], "sold_price": result["sold_price"]}
        client.post("/v1/outcomes", json=report).raise_for_status()

    log, done = args.output_dir / f"{name}.db", args.output_dir / f"{name}.done"
    if not done.exists():
        with (
            service(args, log, "--wording", "strict", "--proposer", f"{__file__}:no_words", *flags) as (address, _),
            httpx2.Client(base_url=address, timeout=600, trust_env=False) as client,
            ThreadPoolExecutor(Limits.batch_size) as callers,
        ):
            list(callers.map(sell, scenarios(count, 3 * args.seed + (name == "compared"))))
        done.touch()
    print(format_report(measure_log(log)), end="\n\n", flush=True)
    return log


def true_revenues(args: argparse.Namespace, model: str) -> list[float]:
    """What a seller earns from each of many other buyers, in this process."""
    seller, buyers = PlainSeller(ChaiCriticModel.from_pretrained(model)), scenarios(args.others, 3 * args.seed + 2)
    return [revenue([result]) for result in play(seller, MARKETS[args.market], buyers, refereed=False)]


def main() -> None:
    """Print both reports, and the true difference."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--market", choices=MARKETS, default="hasty")
    parser.add_argument("--model", default=DEFAULT_MODEL, help="the first seller")
    parser.add_argument("--explore", default="0.5", help="the share of the first log's dialogues that is varied")
    parser.add_argument("--logged", type=int, default=400, help="buyers that the second seller is trained on")
    parser.add_argument("--compared", type=int, default=400, help="buyers that are split between the two")
    parser.add_argument("--others", type=int, default=1000, help="buyers that both meet, for the true difference")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output_dir", type=Path, default=Path("runs/loop"))
    parser.set_defaults(backend="auto", device="cpu")
    args = parser.parse_args()
    args.output_dir.mkdir(parents=True, exist_ok=True)
    first, second = args.model, str(args.output_dir / "second")

    log = serve(args, "logged", args.logged, "--model", first, "--explore", args.explore)
    if not Path(second, "config.json").exists():
        train(["--dataset", str(log), "--proposer", first, "--output_dir", second, "--disable_tqdm", "true"])
    serve(args, "compared", args.compared, "--model", first, second)

    before, after = true_revenues(args, first), true_revenues(args, second)
    gains = [new - old for old, new in zip(before, after, strict=True)]
    print(
        f"On {len(gains):,} other buyers, the first earns {fmean(before):.3f} and the second {fmean(after):.3f}: "
        f"a true difference of {fmean(gains):+.3f} (standard error {stdev(gains) / math.sqrt(len(gains)):.3f})."
    )


if __name__ == "__main__":
    main()
