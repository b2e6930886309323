"""Train the default critic and its ablations on simulated markets or a human log, and print what each earns.

The critics learn prices alone and play in plain wording, so no language model runs. See `--help`.
"""

import argparse
import json
import warnings
from dataclasses import asdict
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any

from transformers import PrinterCallback, set_seed

from chai_hf import DEFAULT_MODEL, ChaiCriticConfig, ChaiCriticModel, ChaiTrainer, ChaiTrainingArguments, load_dialogues
from chai_hf.data.transitions import Logged, read_log
from chai_hf.evaluation.arena import make_scenarios, play
from chai_hf.evaluation.buyers import SCRIPTED_BUYERS
from chai_hf.evaluation.fitted_buyer import FittedBuyer
from chai_hf.evaluation.markets import MARKETS, revenue, scenarios
from chai_hf.evaluation.sellers import PlainSeller
from chai_hf.model.config import SellerSettings
from chai_hf.training.buyers.imagined import LoggedBuyers
from chai_hf.training.configs import parse_with_config
from chai_hf.training.critic.choice import choose_settings
from chai_hf.training.proposer.train import ProposerArguments
from chai_hf.training.recipe import RecipeArguments

VARIANTS = {
    "default": "",
    "unchosen": "--choose none",
    "no_text": "--choose none --text_features 0",
    "prop": "--choose none --method prop",
    "logged_only": "--choose none --imagined_dialogues 0",
    "logged_only_prop": "--choose none --imagined_dialogues 0 --method prop",
}


@cache
def read(source: str, count: int) -> list[Logged]:
    """A market's log, or a file's."""
    return read_log(MARKETS[source].write_log(count) if source in MARKETS else list(load_dialogues(source))[:count])


@cache
def backbone() -> ChaiCriticModel:
    """A critic needs a language model, though none runs here."""
    return ChaiCriticModel.from_pretrained(DEFAULT_MODEL)


def train(log: list[Logged], flags: str, seed: int, folder: Path) -> ChaiCriticModel:
    """As `chai-hf train` would, with no utterances."""
    argv = f"--config seller {flags} --seed {seed} --num_utterances 0 --save_strategy no --disable_tqdm true".split()
    classes = (RecipeArguments, ProposerArguments, SellerSettings, ChaiTrainingArguments)
    recipe, _, settings, args = parse_with_config(classes, [*argv, "--output_dir", str(folder)])
    set_seed(seed)
    model = ChaiCriticModel(
        ChaiCriticConfig(backbone().config.text_config, **asdict(settings)), backbone().language_model
    )
    if recipe.choose:
        model.config.training["choice"] = choose_settings(model, log, args, recipe.choose)
        vars(args).update(model.config.training["choice"]["chosen"])
    trainer = ChaiTrainer(model, args, log)
    trainer.remove_callback(PrinterCallback)
    trainer.train()
    return model.eval()


def measure(model: ChaiCriticModel, source: str, args: argparse.Namespace) -> dict[str, Any]:
    """In a market, the revenue and score. For a human log, the revenue from the fitted and the scripted buyers."""
    seller = PlainSeller(model)
    if source in MARKETS:
        played = scenarios(args.episodes, 1)
        earned, (logged, best) = revenue(play(seller, MARKETS[source], played)), MARKETS[source].marks(played)
        return {"score": (earned - logged) / (best - logged), "revenue": earned, "logged": logged, "script": best}
    played = make_scenarios(load_dialogues(args.eval_dataset, split="validation"), args.episodes, 0, 0.0)
    scripted = fmean(revenue(play(seller, buyer, played[: len(played) // 8])) for buyer in SCRIPTED_BUYERS.values())
    return {"revenue": revenue(play(seller, FittedBuyer.shipped(), played)), "scripted": scripted}


def main() -> None:
    """Do the runs that `output_dir` lacks."""
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--logs", nargs="+", default=list(MARKETS), help="markets, or files of human dialogues")
    parser.add_argument("--eval_dataset", default="craigslist_bargain", help="listings to play, for a human log")
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=["default"])
    parser.add_argument("--dialogues", type=int, default=1000, help="in each log")
    parser.add_argument("--episodes", type=int, default=600)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--output_dir", type=Path, default=Path("runs/markets"))
    args = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    args.output_dir.mkdir(parents=True, exist_ok=True)
    for source, variant in ((source, variant) for source in args.logs for variant in args.variants):
        runs = []
        for seed in range(args.seeds):
            path = args.output_dir / f"{Path(source).stem}-{args.dialogues}-{args.episodes}-{variant}-{seed}.json"
            if not path.exists():
                log = read(source, args.dialogues)
                model = train(log, VARIANTS[variant], seed, args.output_dir)
                result = measure(model, source, args) | {"choice": model.config.training.get("choice")}
                if variant == "default":
                    estimates = LoggedBuyers(log, seed=seed).estimate(model, 4000).revenues
                    result |= {"estimate": estimates.mean(), "standard error": estimates.std(ddof=1)}
                path.write_text(json.dumps(result), encoding="utf-8")
            runs.append(json.loads(path.read_bytes()))
        columns = {name: [run[name] for run in runs] for name in runs[0] if name != "choice"}
        cells = (
            f"{name} {fmean(values):.3f}" + f" ({min(values):.3f} to {max(values):.3f})" * (len(set(values)) > 1)
            for name, values in columns.items()
        )
        print(f"{Path(source).stem}, {variant}: {', '.join(cells)}", flush=True)


if __name__ == "__main__":
    main()
