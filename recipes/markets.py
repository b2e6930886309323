"""Train the default critic and its ablations on simulated markets or a human log, and print what each earns.

Every seller keeps the shipped proposer. Stopped at any point, the same command goes on. See `--help`.
"""

import argparse
import json
import warnings
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any
from urllib.parse import quote

from chai_hf import ChaiCriticModel, ChaiNegotiationPipeline, load_dialogues, train_critic
from chai_hf.app.cli import run
from chai_hf.data.transitions import Logged, read_log
from chai_hf.evaluation.arena import make_scenarios, play
from chai_hf.evaluation.fitted_buyer import FittedBuyer
from chai_hf.evaluation.markets import MARKETS, revenue, scenarios
from chai_hf.evaluation.sellers import PipelineSeller, PlainSeller
from chai_hf.files import whole_folder
from chai_hf.model.checkpoint import CONFIG
from chai_hf.training.buyers.imagined import LoggedBuyers
from chai_hf.training.critic.methods import method_class

VARIANTS: dict[str, dict[str, Any]] = {
    "default": {},
    "unchosen": {},
    "no_text": {"text_features": 0},
    "logged_only": {"imagined_dialogues": 0},
    "logged_only_prop": {"imagined_dialogues": 0, "method": "prop"},
}
"""Settings in place of the recipe's. `unchosen` is another name for the default, and any other name is a method's."""


@cache
def read(source: str, count: int) -> list[Logged]:
    """A market's log, or a file's."""
    return read_log(MARKETS[source].write_log(count) if source in MARKETS else list(load_dialogues(source))[:count])


def measure(model: ChaiCriticModel, source: str, args: argparse.Namespace) -> dict[str, float]:
    """In a market, the revenue and score. For a human log, the revenue from the fitted buyer."""
    seller = PipelineSeller(ChaiNegotiationPipeline(model)) if args.whole_pipeline else PlainSeller(model)
    if source not in MARKETS:
        played = make_scenarios(load_dialogues(args.eval_dataset, split="validation"), args.episodes, 0, 0.0)
        return {"revenue": revenue(play(seller, FittedBuyer.shipped(), played, refereed=False))}
    played = scenarios(args.episodes, 1)
    earned, (logged, best) = (
        revenue(play(seller, MARKETS[source], played, refereed=False)),
        MARKETS[source].marks(played),
    )
    return {"score": (earned - logged) / (best - logged), "revenue": earned, "logged": logged, "script": best}


def result(source: str, variant: str, seed: int, args: argparse.Namespace) -> dict[str, float]:
    """One run's figures. Its seller and its figures are each made once, and kept."""
    trained = args.output_dir / f"{Path(source).stem}-{args.dialogues}-{quote(variant, safe='')}-{seed}"
    if not (trained / CONFIG).exists():
        settings = VARIANTS.get(variant, {"method": variant})
        train_critic(read(source, args.dialogues), seed=seed, disable_tqdm=True, **settings).save_pretrained(trained)
    played = trained / f"{args.episodes}{'-whole' * args.whole_pipeline}{'-estimate' * args.estimate}"
    if not played.is_dir():
        model = ChaiCriticModel.from_pretrained(trained)
        figures = measure(model, source, args)
        if args.estimate:
            buyers = LoggedBuyers(read(source, args.dialogues), seed=seed, reader=model.reader)
            estimates = buyers.estimate(model, 4000).revenues
            figures |= {"estimate": estimates.mean(), "standard error": estimates.std(ddof=1)}
        with whole_folder(played) as scratch:
            (scratch / "figures.json").write_text(json.dumps(figures), encoding="utf-8")
    return json.loads((played / "figures.json").read_bytes())


def main() -> None:
    """Do the runs that `output_dir` lacks."""
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--logs", nargs="+", default=list(MARKETS), help="markets, or files of human dialogues")
    parser.add_argument("--eval_dataset", default="craigslist_bargain", help="listings to play, for a human log")
    parser.add_argument("--variants", nargs="+", default=["default"], help=f"a method, or {', '.join(VARIANTS)}")
    parser.add_argument("--dialogues", type=int, default=1000, help="in each log")
    parser.add_argument("--episodes", type=int, default=600)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--whole_pipeline", action="store_true", help="play with the proposer, not in plain wording")
    parser.add_argument("--estimate", action="store_true", help="add what the log alone foretells of the revenue")
    parser.add_argument("--output_dir", type=Path, default=Path("runs/markets"))
    args = parser.parse_args()
    if min(args.dialogues, args.episodes, args.seeds) < 1:
        raise ValueError("--dialogues, --episodes and --seeds must be 1 or more")
    for name in set(args.variants) - set(VARIANTS):
        method_class(name)
    warnings.simplefilter("ignore", UserWarning)
    for source, variant in ((source, variant) for source in args.logs for variant in args.variants):
        runs = [result(source, variant, seed, args) for seed in range(args.seeds)]
        columns = {name: [figures[name] for figures in runs] for name in runs[0]}
        cells = (
            f"{name} {fmean(values):.3f}" + f" ({min(values):.3f} to {max(values):.3f})" * (len(set(values)) > 1)
            for name, values in columns.items()
        )
        print(f"{Path(source).stem}, {variant}: {', '.join(cells)}", flush=True)


if __name__ == "__main__":
    raise SystemExit(run(main))
