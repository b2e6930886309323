"""Fine-tuning the proposer: a LoRA over a causal language model, trained by trl's `SFTTrainer`."""

import json
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from transformers import AutoTokenizer, TrainingArguments, set_seed

from chai_hf.data.transitions import Logged, read_log
from chai_hf.files import whole_folder
from chai_hf.model.backbone import base_revision, context_limit, load_base
from chai_hf.model.checkpoint import PROPOSER_FORMAT, PROPOSER_RECORD
from chai_hf.model.proposer.adapter import lora_config
from chai_hf.model.proposer.prompt import IGNORED, BriefPrompter, Prompter, prompter_for
from chai_hf.speaking.script import DIALOGUE_SCRIPT, TACTIC_SCRIPT
from chai_hf.training.critic.divergence import StopOnBadLoss
from chai_hf.training.critic.proposals import script_of
from chai_hf.training.proposer.examples import brief_lessons, turns_as_logged
from chai_hf.training.proposer.written_replies import row_files
from chai_hf.training.resources import multiplies_bf16
from chai_hf.training.storage import MarkWholeCheckpoints, fingerprint, last_whole_checkpoint


@dataclass
class ProposerArguments:
    """How the proposer is fine-tuned."""

    base_model: str = field(
        default="HuggingFaceTB/SmolLM2-135M-Instruct",
        metadata={
            "help": "The backbone: a Hub id or a folder of a causal language model.",
            "aliases": ["--model_name_or_path"],
        },
    )
    base_revision: str | None = field(default=None, metadata={"help": "The backbone's branch, tag or commit."})
    proposer_epochs: float = field(default=1.0, metadata={"help": "Passes over the lessons."})
    proposer_tokens: int | None = field(
        default=None,
        metadata={"help": "The tokens of all lessons; by default 200 for each dialogue, and at most 200,000."},
    )
    proposer_rows: str | None = field(
        default=None, metadata={"help": "A folder of written replies to learn, in place of recipes/proposer."}
    )
    proposer_learning_rate: float = field(default=1.5e-3, metadata={"help": "The peak learning rate of the LoRA."})
    proposer_batch_size: int = field(default=4, metadata={"help": "Lessons a step, on each process."})
    proposer_save_steps: int = field(default=20, metadata={"help": "Steps between the checkpoints of fine-tuning."})
    proposer_seed: int = field(default=0, metadata={"help": "Seeds fine-tuning and proposals; --seed is the critic's."})
    lora_rank: int = field(default=16, metadata={"help": "The rank of the LoRA, which covers every linear layer."})
    lora_depth: float = field(default=1.0, metadata={"help": "The share of the blocks, from the top, with a LoRA."})
    mend_turns: bool = field(
        default=True,
        metadata={
            "help": "Learn to write from a brief, within the owner's rules; if false, whole dialogues as logged."
        },
    )
    max_context: int = field(default=512, metadata={"help": "The most tokens of a dialogue that the proposer reads."})

    def __post_init__(self) -> None:
        for name in ("epochs", "learning_rate", "batch_size", "save_steps"):
            if not (value := getattr(self, f"proposer_{name}")) > 0:
                raise ValueError(f"proposer_{name}: must be above 0, not {value!r}")
        if self.proposer_tokens is not None and self.proposer_tokens < 1:
            raise ValueError(f"proposer_tokens: must be 1 or more, not {self.proposer_tokens!r}")
        if self.lora_rank < 1:
            raise ValueError(f"lora_rank: must be 1 or more, not {self.lora_rank!r}")
        if not 0 < self.lora_depth <= 1:
            raise ValueError(f"lora_depth: must be above 0 and at most 1, not {self.lora_depth!r}")


def proposer_key(log: Sequence[Logged], settings: ProposerArguments) -> str:
    """Names the proposer that these dialogues and settings give."""
    chosen = asdict(settings) | {"proposer_save_steps": None}
    weights = sorted(Path(settings.base_model).glob("*.safetensors"))
    revision = base_revision(settings.base_model, settings.base_revision)
    rows = row_files(settings.proposer_rows)
    return fingerprint(PROPOSER_FORMAT, TACTIC_SCRIPT, map(script_of, log), chosen, revision, *weights, *rows)


def lessons(dialogues: Iterable[Any], prompter: Prompter) -> Iterator[dict[str, list[int]]]:
    """The turns as they were logged, as `input_ids` and `labels`: a lesson a dialogue in script 1, else a turn."""
    for states in (logged.states for logged in read_log(dialogues)):
        if isinstance(prompter, BriefPrompter):
            yield from turns_as_logged(states, prompter)
        elif states[-1].turns:
            yield prompter.lesson(states[0].listing, states[-1].turns)


def fine_tune_proposer(
    dialogues: Sequence[Logged],
    target: Path,
    settings: ProposerArguments,
    args: TrainingArguments,
    checkpoints: Path,
    eval_dialogues: Sequence[Logged] | None = None,
) -> None:
    """Fine-tune, going on from `checkpoints`, and write the adapter, the tokenizer and a record to `target`.

    `args` gives the devices, the precision and the gradient accumulation. The validation loss is on turns as logged.
    """
    from trl import SFTConfig

    from chai_hf.training.proposer.sft import LessonCollator, ProposerTrainer, can_pack

    set_seed(settings.proposer_seed)
    revision = base_revision(settings.base_model, settings.base_revision)
    model = load_base(settings.base_model, revision)
    if model.dtype != torch.bfloat16 or args.fp16 or not multiplies_bf16(args.device):
        model = model.float()  # the LoRA is in fp32 either way
    elif args.device.type == "cpu":
        model.set_attn_implementation("eager")  # in bf16, the fused form has a slow backward pass there
    tokenizer = AutoTokenizer.from_pretrained(settings.base_model, revision=revision)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    version = TACTIC_SCRIPT if settings.mend_turns else DIALOGUE_SCRIPT
    prompter = prompter_for(version, tokenizer, context_limit(model.config, settings.max_context))
    if isinstance(prompter, BriefPrompter):
        tokens = settings.proposer_tokens or min(200 * len(dialogues), 200_000)
        taught = brief_lessons(dialogues, prompter, tokens, settings.proposer_seed, settings.proposer_rows)
    else:
        taught = list(lessons(dialogues, prompter))
    packed = settings.mend_turns and can_pack(model)
    # A CPU gains nothing from a padded batch.
    at_once = 1 if args.device.type == "cpu" and not packed else settings.proposer_batch_size
    trainer = ProposerTrainer(
        model,
        SFTConfig(
            output_dir=str(checkpoints),
            num_train_epochs=settings.proposer_epochs,
            learning_rate=settings.proposer_learning_rate,
            per_device_train_batch_size=at_once,
            gradient_accumulation_steps=args.gradient_accumulation_steps * settings.proposer_batch_size // at_once,
            warmup_steps=0.05,
            save_steps=settings.proposer_save_steps,
            save_total_limit=2,
            logging_steps=10,
            seed=settings.proposer_seed,
            activation_checkpointing=False,
            dataset_kwargs={"skip_prepare_dataset": True},
            max_length=None,
            remove_unused_columns=False,
            dataloader_pin_memory=args.device.type != "cpu",
            ddp_find_unused_parameters=False,
            logging_nan_inf_filter=False,
            **{name: getattr(args, name) for name in _SHARED_ARGUMENTS},
        ),
        data_collator=LessonCollator(tokenizer.pad_token_id, packed),
        train_dataset=Dataset.from_list(taught),
        processing_class=tokenizer,
        peft_config=lora_config(model, settings.lora_rank, settings.lora_depth),
        callbacks=[MarkWholeCheckpoints(), StopOnBadLoss("--proposer_learning_rate")],
    )
    result = trainer.train(resume_from_checkpoint=last_whole_checkpoint(checkpoints))
    metrics = {"train_loss": result.training_loss}
    held_out = list(lessons(eval_dialogues or (), prompter))
    if held_out:
        metrics |= _validation(trainer, held_out, prompter, "after")
        with trainer.accelerator.unwrap_model(trainer.model).disable_adapter():
            metrics |= _validation(trainer, held_out, prompter, "before")
    if trainer.is_world_process_zero():
        record = {"format_version": PROPOSER_FORMAT, "script_version": version, "metrics": metrics}
        local = Path(settings.base_model)
        base = str(local.resolve()) if local.is_dir() else settings.base_model
        record["settings"] = asdict(settings) | {"base_model": base, "base_revision": revision}
        with whole_folder(target) as folder:
            trainer.accelerator.unwrap_model(trainer.model).save_pretrained(folder, save_embedding_layers=False)
            tokenizer.save_pretrained(folder)
            (folder / PROPOSER_RECORD).write_text(json.dumps(record, indent=2), encoding="utf-8")
    trainer.accelerator.wait_for_everyone()


_SHARED_ARGUMENTS = ("use_cpu", "bf16", "fp16", "disable_tqdm", "report_to", "ddp_backend")


def _validation(trainer: Any, held_out: list[dict[str, list[int]]], prompter: Prompter, when: str) -> dict[str, float]:
    """The loss per token, and the same in bits per character, which compares across tokenizers."""
    labelled = [[token for token in lesson["labels"] if token != IGNORED] for lesson in held_out]
    model, total = trainer.model.eval(), 0.0
    with torch.no_grad():
        for lesson in held_out[trainer.args.process_index :: trainer.args.world_size]:
            batch = {name: torch.tensor([values], device=trainer.args.device) for name, values in lesson.items()}
            total += trainer.summed_loss(model, batch).item()
    total = trainer.accelerator.reduce(torch.tensor(total, device=trainer.args.device), "sum").item()
    characters = sum(len(prompter.tokenizer.decode(tokens)) for tokens in labelled)
    return {
        f"validation_loss_{when}": total / sum(map(len, labelled)),
        f"bits_per_character_{when}": total / math.log(2) / characters,
    }
