"""The whole recipe: dialogues, proposer, proposals, critic. Killed at any point, the same command goes on."""

import shutil
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from transformers import set_seed

from chai_hf.data.holdout import is_held_out
from chai_hf.data.load import read_dialogues
from chai_hf.data.report import printable
from chai_hf.data.rewards import dialogue_rewards, get_reward
from chai_hf.data.transitions import dialogue_transitions, read_log
from chai_hf.files import cache_home
from chai_hf.model.base import hide_loading_bars
from chai_hf.model.checkpoint import CONFIG, PROPOSER_RECORD, READER
from chai_hf.model.config import SellerSettings
from chai_hf.model.critic import ChaiCriticModel
from chai_hf.model.hub import require_token
from chai_hf.reading.reader import Reader
from chai_hf.training.arguments import RECORDED, ChaiTrainingArguments
from chai_hf.training.configs import parse_with_config
from chai_hf.training.proposals import script_of
from chai_hf.training.proposer import ProposerArguments, fine_tune_proposer, proposer_key
from chai_hf.training.resources import measured, release_freed_memory, reuse_freed_memory, share_cores
from chai_hf.training.storage import fingerprint
from chai_hf.training.table import prepare_table
from chai_hf.training.trainer import ChaiTrainer

CHECKPOINTS = ".chai-checkpoints"

_TRY_OUT = """This is a try-out on a small synthetic sample: the seller will run, but haggle badly. For a real one:
  chai-hf train --dataset craigslist_bargain --output_dir my-seller
or give your own logs as --dataset, after `chai-hf check FILE`."""


@dataclass
class RecipeArguments:
    """What to train on, and which stages to run."""

    dataset: str = field(default="sample", metadata={"help": "A file, a Hub id, craigslist_bargain or sample."})
    eval_dataset: str | None = field(
        default=None, metadata={"help": "Held-out dialogues; of a source with splits, validation."}
    )
    max_dialogues: int | None = field(default=None, metadata={"help": "Train on no more dialogues than this."})
    max_eval_dialogues: int = field(
        default=100, metadata={"help": "Evaluate the losses on no more dialogues than this."}
    )
    holdout: float = field(
        default=0.0, metadata={"help": "Keep this share of the listings out, to tune on; see `chai-hf eval --holdout`."}
    )
    decimal: str | None = field(
        default=None, metadata={"help": "The decimal mark of prices in a file, where it is in doubt."}
    )
    encoding: str | None = field(default=None, metadata={"help": "A file's encoding, where it is in doubt."})
    proposer: str | None = field(
        default=None, metadata={"help": "Reuse the proposer in this folder, or that of this seller."}
    )
    reader: str | None = field(
        default=None,
        metadata={"help": "A folder from recipes/train_reader.py; by default that of --proposer's seller."},
    )
    proposer_only: bool = field(
        default=False, metadata={"help": "Stop after fine-tuning, and write the proposer to output_dir."}
    )
    num_threads: int | None = field(
        default=None, metadata={"help": "CPU threads for each process; by default, the processes share all cores."}
    )
    overwrite: bool = field(
        default=False,
        metadata={"help": "Replace a finished model in output_dir.", "aliases": ["--overwrite_output_dir"]},
    )


def main(argv: Sequence[str] | None = None) -> None:
    """Train from command-line arguments, over the shipped seller's config or the one that `--config` names."""
    argv = list(sys.argv[1:] if argv is None else argv)
    train_seller(*parse_with_config((RecipeArguments, ProposerArguments, SellerSettings, ChaiTrainingArguments), argv))


def train_seller(
    recipe: RecipeArguments, tuning: ProposerArguments, settings: SellerSettings, args: ChaiTrainingArguments
) -> None:
    """Run every stage that is not done yet, and leave a seller in `args.output_dir`."""
    say = print if args.should_save else lambda *_, **__: None
    output, stages = Path(args.output_dir), {}
    _check_output(output, recipe, args)
    share_cores(recipe.num_threads)
    reuse_freed_memory()
    hide_loading_bars()
    if recipe.dataset == "sample":
        say(_TRY_OUT, flush=True)
    with measured() as stages["data"]:
        reader = _reader(recipe)
        dialogues, held_out = _load(recipe, reader, args, say)

    proposer = recipe.proposer
    if proposer is None:
        with measured() as stages["proposer"]:
            proposer = _proposer(dialogues, held_out, tuning, args, say)
        release_freed_memory()
    if recipe.proposer_only:
        if args.should_save:
            shutil.copytree(proposer, output, dirs_exist_ok=True)
            shutil.rmtree(output / CHECKPOINTS, ignore_errors=True)
        say(f"The proposer is in {output}. Reuse it with --proposer {output}")
        return

    with measured() as stages["proposals"]:
        set_seed(args.seed)
        model = ChaiCriticModel.from_proposer(proposer, **asdict(settings)).to(args.device)
        model.reader = reader
        tables = [prepare_table(model, part, args) if part else None for part in (dialogues, held_out)]
    assert tables[0] is not None
    model.config.training["data"] = _describe(recipe.dataset, dialogues) | {"transitions": len(tables[0].state)}

    run = fingerprint(
        map(script_of, dialogues),
        tables[0].reward.tolist(),
        model.config.to_dict(),
        [getattr(args, name) for name in RECORDED],
        args.world_size,
    )
    with measured() as stages["critic"]:
        args.output_dir = str(output / CHECKPOINTS / f"critic-{run}")
        trainer = ChaiTrainer(model, args, *tables)
        trainer.train(resume_from_checkpoint=args.resume_from_checkpoint or True)
        if held_out:
            trainer.evaluate()
        args.output_dir = str(output)
    model.config.training["stages"] = stages
    trainer.accelerator.wait_for_everyone()
    if args.should_save:
        model.save_pretrained(output)
        trainer.state.save_to_json(output / "trainer_state.json")
        shutil.rmtree(output / CHECKPOINTS, ignore_errors=True)
    say(_summary(model.config.training, output))
    if args.push_to_hub:
        trainer.push_to_hub()


def _check_output(output: Path, recipe: RecipeArguments, args: ChaiTrainingArguments) -> None:
    """Whatever would fail at the end fails now."""
    if output.is_file():
        raise ValueError(f"output_dir: {output} is a file; give a folder")
    if not recipe.overwrite and any((output / name).exists() for name in (CONFIG, PROPOSER_RECORD)):
        raise ValueError(f"output_dir: {output} holds a finished model; give another folder, or add --overwrite")
    if not recipe.overwrite and (output / "README.md").exists() and not (output / CHECKPOINTS).exists():
        raise ValueError(f"output_dir: {output} holds a README.md; give another folder, or add --overwrite")
    if recipe.proposer_only and (recipe.proposer or args.push_to_hub):
        raise ValueError("proposer_only: it goes with neither --proposer nor --push_to_hub; leave one out")
    if args.push_to_hub:
        require_token(args.hub_token)
    (output / CHECKPOINTS).mkdir(parents=True, exist_ok=True)


def _reader(recipe: RecipeArguments) -> Reader:
    if recipe.reader is None and recipe.proposer and (Path(recipe.proposer) / READER).is_dir():
        return Reader.from_pretrained(Path(recipe.proposer) / READER)
    return Reader.from_pretrained(recipe.reader)


def _load(recipe: RecipeArguments, reader: Reader, args: ChaiTrainingArguments, say: Any) -> tuple[Any, Any]:
    def read(source: str, split: str) -> list[dict[str, Any]]:
        rows, report = read_dialogues(source, split, decimal=recipe.decimal, encoding=recipe.encoding)
        if not rows:
            raise ValueError(report.format())
        warnings = [f"Warning: {warning}" for warning in report.warnings if split == "train"]
        say(report.summary(), *warnings, sep="\n", flush=True)
        return rows

    with args.main_process_first(desc="loading the dialogues"):
        rows = read(recipe.dataset, "train")
        training = [row for row in rows if not is_held_out(row, recipe.holdout)][: recipe.max_dialogues]
        rows = [row for row in rows if is_held_out(row, recipe.holdout)]
        rows = read(recipe.eval_dataset, "validation") if recipe.eval_dataset else rows
    dialogues, held_out = read_log(training, reader), read_log(rows[: recipe.max_eval_dialogues], reader)
    reward = get_reward(args.reward, args.no_deal_penalty)
    rewards = [dialogue_rewards(dialogue_transitions(dialogue, args.abandoned), reward) for dialogue in dialogues]
    if not recipe.proposer_only and not any(map(any, rewards)):
        raise ValueError(
            f"{printable(recipe.dataset)}: no seller turn earns a reward; add an outcome or sold_price column "
            "(see `chai-hf check`)"
        )
    return dialogues, held_out


def _proposer(dialogues: Any, held_out: Any, tuning: ProposerArguments, args: ChaiTrainingArguments, say: Any) -> str:
    key = proposer_key(dialogues, tuning)
    folder = Path(args.cache_dir or cache_home()) / f"proposer-{key}"
    if folder.is_dir():
        say(f"Reusing the proposer in {folder}")
    else:
        say(f"Fine-tuning {tuning.base_model}", flush=True)
        fine_tune_proposer(dialogues, folder, tuning, args, Path(args.output_dir) / CHECKPOINTS / folder.name, held_out)
    return str(folder)


def _describe(source: str, dialogues: Any) -> dict[str, Any]:
    """The data's name with no folder in it, and its Hub id if it has one."""
    corpus = "craigslist_bargain" in source
    hub_id = (
        "stanfordnlp/craigslist_bargains" if corpus else None if Path(source).exists() or "/" not in source else source
    )
    return {
        "name": "craigslist_bargain" if corpus else printable(Path(source).name),
        "hub_id": hub_id,
        "dialogues": len(dialogues),
    }


def _summary(training: dict[str, Any], output: Path) -> str:
    results = training.get("proposer", {}).get("metrics", {}) | training.get("results", {})
    lines = [
        f"{name:<10} {usage['seconds']:>7.0f} s {usage['peak_memory_gb']:>6.2f} GB"
        for name, usage in training["stages"].items()
    ]
    lines += [f"{name:<26} {value:.4f}" for name, value in results.items()]
    return "\n".join([*lines, f"The seller is in {output}. Try it: chai-hf chat --model {output}"])
