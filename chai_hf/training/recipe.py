"""The whole recipe: dialogues, proposer, proposals, critic. Killed at any point, the same command goes on."""

import json
import os
import shutil
import sys
import warnings
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from accelerate.utils import broadcast_object_list
from transformers import PrinterCallback, set_seed

from chai_hf.data.holdout import is_held_out
from chai_hf.data.load import read_dialogues
from chai_hf.data.options import ReadingOptions, reading_arguments
from chai_hf.data.report import Faults, printable
from chai_hf.data.rewards import PRICED_REWARDS, dialogue_rewards, get_reward
from chai_hf.data.service_log.location import is_address, shown
from chai_hf.data.transitions import dialogue_transitions, read_log
from chai_hf.files import DEFAULT_MODEL, cache_home, check_folder, locked_folder, whole_folder
from chai_hf.model.backbone import hide_loading_bars
from chai_hf.model.card import CARD
from chai_hf.model.checkpoint import CONFIG, PROPOSER_RECORD, READER
from chai_hf.model.config import SellerSettings
from chai_hf.model.critic.model import ChaiCriticModel
from chai_hf.reading.reader import Reader
from chai_hf.training.backbone_trial import try_backbone
from chai_hf.training.configs import parse_with_config
from chai_hf.training.critic.arguments import RECORDED, ChaiTrainingArguments
from chai_hf.training.critic.choice import CHOOSABLE, choose_settings, format_choice
from chai_hf.training.critic.preparation import prepare_table
from chai_hf.training.critic.proposals import script_of
from chai_hf.training.critic.trainer import ChaiTrainer
from chai_hf.training.preflight import check_repo, check_run, check_shared
from chai_hf.training.proposer.train import ProposerArguments, fine_tune_proposer, proposer_key
from chai_hf.training.resources import measured, release_freed_memory, reuse_freed_memory, share_cores
from chai_hf.training.storage import fingerprint
from chai_hf.training.weights import weights_like

CHECKPOINTS = ".chai-checkpoints"
CORPUS_ID = "stanfordnlp/craigslist_bargains"

_TRY_OUT = """This is a try-out on a small synthetic sample: the seller will run, but haggle badly. For a real one:
  chai-hf train --dataset craigslist_bargain --output_dir my-seller
or give your own logs as --dataset, after `chai-hf check FILE`."""


@dataclass
class RecipeArguments(ReadingOptions):
    """What to train on, and which stages to run."""

    dataset: list[str] = field(
        default_factory=lambda: ["sample"], metadata={"help": "Files, a Hub id, craigslist_bargain or sample."}
    )
    dataset_id: str | None = field(
        default=None, metadata={"help": "The Hub id that the card credits, where --dataset is a local copy of it."}
    )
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
    weight_like: str | None = field(
        default=None,
        metadata={"help": "A fair sample of dialogues. The critic's are weighted to match its lengths and results."},
    )
    proposer: str | None = field(
        default=None, metadata={"help": "Reuse the proposer in this folder, or that of this seller."}
    )
    reader: str | None = field(
        default=None,
        metadata={"help": "A folder from recipes/train_reader.py; by default that of --proposer's seller."},
    )
    choose: list[str] = field(
        default_factory=list,
        metadata={"help": f"Settings to choose from the log, which is slow: some of {', '.join(CHOOSABLE)}."},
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

    def __post_init__(self) -> None:
        self.dataset = [self.dataset] if isinstance(self.dataset, str) else self.dataset
        self.choose = [name for name in self.choose if name != "none"]
        if unknown := sorted(set(self.choose) - set(CHOOSABLE)):
            raise ValueError(f"choose: {unknown[0]} cannot be chosen; give none, or some of {', '.join(CHOOSABLE)}")


CLASSES = (RecipeArguments, ProposerArguments, SellerSettings, ChaiTrainingArguments)


def main(argv: Sequence[str] | None = None) -> None:
    """Train from command-line arguments, over the shipped seller's config or the one that `--config` names."""
    argv = list(sys.argv[1:] if argv is None else argv)
    train_seller(*parse_with_config(CLASSES, argv))


def train_critic(
    dialogues: Any, proposer: str | os.PathLike[str] = DEFAULT_MODEL, config: str = "seller", **settings: Any
) -> ChaiCriticModel:
    """A seller with the recipe's critic, trained on `dialogues`. It is not saved until you call `save_pretrained`.

    Args:
        dialogues: As from `load_dialogues`.
        proposer: The folder of a proposer, or a seller whose proposer and reader are kept.
        config: A shipped config's name, or a YAML file.
        **settings: In place of the config's: fields of `SellerSettings` or `ChaiTrainingArguments`, or the method's.
    """
    allowed = {item.name for cls in (SellerSettings, ChaiTrainingArguments) for item in fields(cls)}
    if refused := [item.name for cls in CLASSES for item in fields(cls) if item.name in settings.keys() - allowed]:
        raise ValueError(f"{refused[0]}: train_critic trains only a critic on given dialogues; use `chai-hf train`")
    with TemporaryDirectory() as scratch:
        given = {"output_dir": scratch, "save_strategy": "no"} | settings
        _, _, chosen, args = parse_with_config(CLASSES, ["--config", config], given)
        trainer = ChaiTrainer(_new_critic(proposer, chosen, args, warnings.warn), args, dialogues)
        trainer.remove_callback(PrinterCallback)
        trainer.train()
    return trainer.model.eval()


def train_seller(
    recipe: RecipeArguments, tuning: ProposerArguments, settings: SellerSettings, args: ChaiTrainingArguments
) -> None:
    """Run every stage that is not done yet, and leave a seller in `args.output_dir`."""
    check_folder(args.cache_dir or cache_home(), "--cache_dir" if args.cache_dir else "CHAI_HF_CACHE")
    with locked_folder(args.output_dir, "--output_dir") if args.process_index == 0 else nullcontext():
        _run_stages(recipe, tuning, settings, args)


def _run_stages(
    recipe: RecipeArguments, tuning: ProposerArguments, settings: SellerSettings, args: ChaiTrainingArguments
) -> None:
    say = print if args.should_save else lambda *_, **__: None
    output, stages = Path(args.output_dir), {}
    check_run(args, bool(recipe.eval_dataset or recipe.holdout) and recipe.max_eval_dialogues > 0, settings.method)
    check_shared(args, {"--output_dir": output, "--cache_dir": Path(args.cache_dir or cache_home())})
    _check_output(output, recipe, args)
    share_cores(recipe.num_threads)
    reuse_freed_memory()
    hide_loading_bars()
    if recipe.dataset == ["sample"]:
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
            with whole_folder(output, update=True, last=PROPOSER_RECORD) as scratch:
                shutil.copytree(proposer, scratch, dirs_exist_ok=True)
            shutil.rmtree(output / CHECKPOINTS, ignore_errors=True)
        say(f"The proposer is in {output}. Reuse it with --proposer {output}")
        return

    model = _new_critic(proposer, settings, args, say)
    model.reader = reader
    if recipe.choose and model.config.known_values:
        with measured() as stages["choice"]:
            model.config.training["choice"] = choice = _choice(model, dialogues, recipe.choose, args, say)
        for name, value in choice["chosen"].items():
            setattr(args, name, value)
    with measured() as stages["proposals"]:
        tables = [
            prepare_table(model, dialogues, args, True),
            prepare_table(model, held_out, args) if held_out else None,
        ]
    assert tables[0] is not None
    model.config.training["data"] = _describe(recipe, dialogues) | {"transitions": len(tables[0].state)}

    run = fingerprint(
        map(script_of, dialogues),
        tables[0].reward.tolist(),
        model.config.to_dict(),
        _recorded(args),
    )
    with measured() as stages["critic"]:
        args.output_dir = str(output / CHECKPOINTS / f"critic-{run}")
        trainer = ChaiTrainer(model, args, tables[0], tables[1])
        trainer.train(resume_from_checkpoint=args.resume_from_checkpoint or True)
        if (step := trainer.state.global_step) < trainer.state.max_steps:
            raise InterruptedError(f"stopped at step {step} of {trainer.state.max_steps}; the same command goes on")
        if held_out:
            trainer.evaluate()
        args.output_dir = str(output)
    model.config.training["stages"] = stages
    trainer.accelerator.wait_for_everyone()
    if args.should_save:
        (output / CARD).unlink(missing_ok=True)  # that of the seller which --overwrite replaces
        model.save_pretrained(output)
        trainer.state.save_to_json(output / "trainer_state.json")
        shutil.rmtree(output / CHECKPOINTS, ignore_errors=True)
    say(_summary(model.config.training, output))
    if args.push_to_hub:
        trainer.push_to_hub()


def _new_critic(proposer: Any, settings: SellerSettings, args: ChaiTrainingArguments, say: Any) -> ChaiCriticModel:
    if settings.known_values and not (settings.rules and args.reward in PRICED_REWARDS):
        say("Without the rules, or with this reward, no value is known beforehand: the critic learns all, and no pace.")
        settings = replace(settings, known_values=False)
    set_seed(args.seed)
    return ChaiCriticModel.from_proposer(proposer, **asdict(settings)).to(args.device)


def _check_output(output: Path, recipe: RecipeArguments, args: ChaiTrainingArguments) -> None:
    """Whatever would fail at the end fails now."""
    if not recipe.overwrite and any((output / name).exists() for name in (CONFIG, PROPOSER_RECORD)):
        raise ValueError(f"output_dir: {output} holds a finished model; give another folder, or add --overwrite")
    if not recipe.overwrite and (output / CARD).exists() and not (output / CHECKPOINTS).exists():
        raise ValueError(f"output_dir: {output} holds a README.md; give another folder, or add --overwrite")
    if recipe.proposer_only and (recipe.proposer or args.push_to_hub):
        raise ValueError("proposer_only: it goes with neither --proposer nor --push_to_hub; leave one out")
    if args.push_to_hub:
        check_repo(args)
    (output / CHECKPOINTS).mkdir(parents=True, exist_ok=True)


def _reader(recipe: RecipeArguments) -> Reader:
    if recipe.reader is None and recipe.proposer and (Path(recipe.proposer) / READER).is_dir():
        return Reader.from_pretrained(Path(recipe.proposer) / READER)
    return Reader.from_pretrained(recipe.reader)


def _load(recipe: RecipeArguments, reader: Reader, args: ChaiTrainingArguments, say: Any) -> tuple[Any, Any]:
    def read(source: str | list[str], split: str) -> list[dict[str, Any]]:
        rows, report = read_dialogues(source, split, **reading_arguments(recipe))
        if not rows:
            raise Faults(report.format())
        warnings = [f"Warning: {warning}" for warning in report.warnings if split == "train"]
        say(report.summary(), *warnings, sep="\n", flush=True)
        return rows

    with args.main_process_first(desc="loading the dialogues"):
        rows = read(recipe.dataset, "train")
        training = [row for row in rows if not is_held_out(row, recipe.holdout)][: recipe.max_dialogues]
        rows = [row for row in rows if is_held_out(row, recipe.holdout)]
        if recipe.holdout and not (rows and training):
            raise ValueError(
                f"--holdout: {recipe.holdout:g} holds out {'all' if rows else 'none'} of this log's few listings; "
                "give another share, or leave it out"
            )
        rows = read(recipe.eval_dataset, "validation") if recipe.eval_dataset else rows
        fair = read(recipe.weight_like, "train") if recipe.weight_like else training
    weighted = zip(read_log(training, reader), weights_like(training, fair), strict=True)
    dialogues = [replace(logged, weight=weight) for logged, weight in weighted]
    held_out = read_log(rows[: recipe.max_eval_dialogues], reader)
    reward = get_reward(args.reward, args.no_deal_penalty)
    rewards = [dialogue_rewards(dialogue_transitions(dialogue, args.abandoned), reward) for dialogue in dialogues]
    if not recipe.proposer_only and not any(map(any, rewards)):
        raise ValueError(
            f"{printable(shown(recipe.dataset[0]))}: no seller turn earns a reward; add an outcome or sold_price "
            "column (see `chai-hf check`)"
        )
    return dialogues, held_out


def _proposer(dialogues: Any, held_out: Any, tuning: ProposerArguments, args: ChaiTrainingArguments, say: Any) -> str:
    key = proposer_key(dialogues, tuning)
    folder = Path(args.cache_dir or cache_home()) / f"proposer-{key}"
    if folder.is_dir():
        say(f"Reusing the proposer in {folder}")
    else:
        try_backbone(tuning, args, dialogues[0].states[-1])
        say(f"Fine-tuning {tuning.base_model}", flush=True)
        fine_tune_proposer(dialogues, folder, tuning, args, Path(args.output_dir) / CHECKPOINTS / folder.name, held_out)
    return str(folder)


def _choice(model: Any, dialogues: Any, free: list[str], args: ChaiTrainingArguments, say: Any) -> dict[str, Any]:
    """Made once for each log and settings, and kept until the run ends."""
    results = [logged.sold_price for logged in dialogues]
    key = fingerprint(map(script_of, dialogues), results, model.config.to_dict(), free, _recorded(args))
    folder = Path(args.output_dir) / CHECKPOINTS / f"choice-{key}"
    stored = json.loads((folder / "choice.json").read_bytes()) if folder.is_dir() else None
    if (choice := broadcast_object_list([stored])[0]) is None:
        say(f"Choosing {', '.join(free)} from the log", flush=True)
        choice = choose_settings(model, dialogues, args, free)
        with whole_folder(folder) as scratch:
            (scratch / "choice.json").write_text(json.dumps(choice), encoding="utf-8")
    say(format_choice(choice), flush=True)
    return choice


def _recorded(args: ChaiTrainingArguments) -> list[Any]:
    return [*(getattr(args, name) for name in RECORDED), args.method_args, args.world_size]


def _describe(recipe: RecipeArguments, dialogues: Any) -> dict[str, Any]:
    """The data's name with no folder in it, and its Hub id if it has one."""
    source, hub_id = recipe.dataset[0], recipe.dataset_id
    if hub_id is None and len(recipe.dataset) == 1 and not (is_address(source) or Path(source).expanduser().exists()):
        hub_id = CORPUS_ID if source == "craigslist_bargain" else source if "/" in source else None
    name = hub_id or ", ".join(printable(Path(shown(source)).name) for source in recipe.dataset)
    return {"name": name, "hub_id": hub_id, "dialogues": len(dialogues), "weighted": bool(recipe.weight_like)}


def _summary(training: dict[str, Any], output: Path) -> str:
    results = training.get("proposer", {}).get("metrics", {}) | training.get("results", {})
    lines = [
        f"{name:<10} {usage['seconds']:>7.0f} s {usage['peak_memory_gb']:>6.2f} GB"
        for name, usage in training["stages"].items()
    ]
    lines += [f"{name:<26} {value:.4f}" for name, value in results.items()]
    lines += [training["tactics"]] if "tactics" in training else []
    return "\n".join([*lines, f"The seller is in {output}. Try it: chai-hf chat --model {output}"])
