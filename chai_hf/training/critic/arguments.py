"""The arguments of `ChaiTrainer`."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from transformers import TrainingArguments
from transformers.trainer_utils import HubStrategy


@dataclass
class ChaiTrainingArguments(TrainingArguments):
    """`TrainingArguments`, with defaults that suit a small critic on any device, and those of the method."""

    output_dir: str = field(default="chai-seller", metadata={"help": "Where the seller is written."})
    learning_rate: float = field(default=3e-4, metadata={"help": "The critic's learning rate."})
    per_device_train_batch_size: int = field(default=64, metadata={"help": "Transitions a step, on each process."})
    per_device_eval_batch_size: int = field(default=256, metadata={"help": "Transitions at once, when evaluating."})
    logging_steps: float = field(default=100, metadata={"help": "Steps between logs, and checks for divergence."})
    save_total_limit: int | None = field(
        default=2, metadata={"help": "Checkpoints to keep; with two, one is always whole."}
    )
    remove_unused_columns: bool = field(default=False, metadata={"help": "The loss reads every column; leave it off."})
    dataloader_pin_memory: bool = field(default=False, metadata={"help": "Batches are too small to gain from pinning."})
    ddp_find_unused_parameters: bool | None = field(default=False, metadata={"help": "Every trained weight is used."})
    ddp_broadcast_buffers: bool | None = field(default=False, metadata={"help": "No buffer changes in training."})
    do_train: bool = field(default=True, metadata={"help": "The recipe always trains."})
    hub_strategy: HubStrategy | str = field(
        default="end", metadata={"help": "Push the seller at the end, or at every_save. Checkpoints are never pushed."}
    )

    cql_alpha: float = field(
        default=1.0, metadata={"help": "α, the weight of the CQL term; 0 gives prop.", "aliases": ["--alpha"]}
    )
    gamma: float = field(default=0.99, metadata={"help": "γ, the discount for each seller turn."})
    tau: float = field(default=0.005, metadata={"help": "τ, the share by which the target follows at each step."})
    n_step: int = field(default=1, metadata={"help": "Logged turns to follow before the backup."})
    brac_kl_weight: float = field(default=0.5, metadata={"help": "The weight of the price policy's KL from its prior."})
    method_args: dict[str, Any] | str | None = field(
        default=None, metadata={"help": "The method's own arguments, as JSON. Each is also a flag, as --iql_expectile."}
    )
    reward: str = field(
        default="revenue",
        metadata={"help": "revenue, deal_only, utility, fairness, no_raising, or file.py:function or module:function."},
    )
    no_deal_penalty: float = field(
        default=20.0,
        metadata={"help": "What a failure costs, where the list price earns 10. Below 0, the unsold item has worth."},
    )
    abandoned: str = field(
        default="no_deal",
        metadata={
            "help": "The result of a failed dialogue that nobody formally ended: no_deal, or unknown to leave it out."
        },
    )
    num_utterances: int = field(
        default=5, metadata={"help": "Utterances proposed for each transition. With 0, backups use plain wording."}
    )
    imagined_dialogues: int = field(
        default=0, metadata={"help": "With known_values: also learn from this many, with buyers modelled on the log."}
    )
    num_prices: int = field(default=5, metadata={"help": "Prices drawn for each set of candidates."})
    price_draws: int = field(default=4, metadata={"help": "Sets of candidates for each transition; a step takes one."})
    proposal_batch_size: int = field(default=16, metadata={"help": "States that are proposed for at once."})
    backend: str = field(
        default="auto", metadata={"help": "Runs the proposer: auto, native, prepacked, portable or plain."}
    )
    cache_dir: str | None = field(
        default=None,
        metadata={
            "help": "Holds proposers and proposals for later runs; by default chai_hf in the Hugging Face cache."
        },
    )

    def __post_init__(self) -> None:
        if isinstance(self.method_args, str):
            with suppress(ValueError):
                self.method_args = json.loads(self.method_args)
        for name, valid, wanted in [
            *((name, getattr(self, name) >= 0, "0 or more") for name in _NOT_NEGATIVE),
            ("no_deal_penalty", self.no_deal_penalty > -10, "above -10, or no deal would beat the list price"),
            *((name, 0 < getattr(self, name) <= 1, "above 0 and at most 1") for name in ("gamma", "tau")),
            *((name, getattr(self, name) >= 1, "1 or more") for name in _COUNTS),
            ("abandoned", self.abandoned in ("no_deal", "unknown"), "no_deal or unknown"),
            (
                "hub_strategy",
                self.hub_strategy in ("end", "every_save"),
                "end or every_save, as no optimiser is pushed",
            ),
            ("method_args", isinstance(self.method_args, dict | None), "a dict, or one written as JSON"),
            ("label_names", self.label_names in (None, ["reward"]), "left out"),
            (
                "train_sampling_strategy",
                self.train_sampling_strategy in ("random", "sequential"),
                "random or sequential",
            ),
        ]:
            if not valid:
                raise ValueError(f"{name}: must be {wanted}, not {getattr(self, name)!r}")
        for name, why in _REFUSED.items():
            if getattr(self, name):
                raise ValueError(f"{name}: {why}; leave it out")
        self.label_names: list[str] | None = ["reward"]  # without a label, `Trainer` computes no eval loss
        super().__post_init__()


_NOT_NEGATIVE = ("cql_alpha", "brac_kl_weight", "num_utterances", "imagined_dialogues")
_REFUSED = {
    "remove_unused_columns": "the loss reads every column",
    "label_smoothing_factor": "the critic's loss has no classes",
    **dict.fromkeys(
        ("neftune_noise_alpha", "use_liger_kernel", "activation_checkpointing"),
        "the critic is a small network over embeddings that are made beforehand",
    ),
    **dict.fromkeys(("fsdp", "deepspeed"), "each process holds the whole seller, and only its gradients are shared"),
}
_COUNTS = ("n_step", "num_prices", "price_draws", "proposal_batch_size")

RECORDED = (
    *("reward", "no_deal_penalty", "abandoned", "cql_alpha", "gamma", "tau", "n_step", "brac_kl_weight"),
    *("num_utterances", "num_prices", "price_draws", "learning_rate", "lr_scheduler_type", "weight_decay", "max_steps"),
    *("num_train_epochs", "per_device_train_batch_size", "gradient_accumulation_steps", "seed", "imagined_dialogues"),
)
"""The arguments that are saved with a seller."""
