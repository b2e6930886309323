"""Training the guard: one entailment model learns what sentences do, and which of them a listing bears out."""

import json
import shutil
import sys
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, inject_adapter_in_model
from peft.tuners.lora import LoraLayer
from safetensors.torch import save
from torch.nn.functional import binary_cross_entropy_with_logits
from transformers import HfArgumentParser, Trainer, set_seed

from chai_hf.files import check_folder, shipped
from chai_hf.model.backbone import base_revision
from chai_hf.speaking.guard.entailment import FLAGS, GuardNetwork, as_claim, as_premise
from chai_hf.speaking.guard.meaning import GUARD_FORMAT, RECORD, Guard
from chai_hf.training.guard.examples import Examples, Mixer, read_examples
from chai_hf.training.resources import reuse_freed_memory
from chai_hf.training.step_arguments import whole_step_arguments
from chai_hf.training.storage import MarkWholeCheckpoints, fingerprint, last_whole_checkpoint

_HEAD_RATE = 3
_RAISED_WEIGHT = 2.0
"""Few sentences raise any one flag, so each that does counts this many times."""


@dataclass
class GuardArguments:
    """What the guard learns from, and how."""

    output_dir: str = field(default="chai-guard", metadata={"help": "Where the guard is written."})
    examples: list[str] = field(default_factory=list, metadata={"help": "Your own tables, beside those that ship."})
    base_model: str = field(
        default="cross-encoder/nli-deberta-v3-xsmall",
        metadata={"help": "A BERT-like entailment model: a Hub id or a folder."},
    )
    start_from: str | None = field(
        default=None, metadata={"help": "A guard to go on from, with the same base_model, layers and lora_rank."}
    )
    max_steps: int = field(default=500, metadata={"help": "How many steps to take."})
    sentences: int = field(default=24, metadata={"help": "The sentences of a step."})
    claims: int = field(default=12, metadata={"help": "The claims of a step. Each costs about four sentences."})
    learning_rate: float = field(default=1e-3, metadata={"help": "The adapter's peak learning rate."})
    layers: int = field(default=10, metadata={"help": "How many layers are adapted, from the top."})
    lora_rank: int = field(default=12, metadata={"help": "The adapter's rank."})
    held_out: float = field(default=0.0, metadata={"help": "A share of the rows to report on, and not to learn from."})
    flag_threshold: float = field(default=0.2, metadata={"help": "From this chance, a sentence does what a flag says."})
    fact_threshold: float = field(default=0.1, metadata={"help": "From this chance, it is set against the listing."})
    support_threshold: float = field(default=0.93, metadata={"help": "From this chance, the listing bears it out."})
    seed: int = field(default=0, metadata={"help": "Seeds the adapter, the order and the variations."})
    use_cpu: bool = field(default=False, metadata={"help": "Train on the CPU even where there is an accelerator."})
    overwrite: bool = field(default=False, metadata={"help": "Replace a finished guard in output_dir."})

    def __post_init__(self) -> None:
        if min(self.max_steps, self.sentences, self.claims, self.layers, self.lora_rank) < 1:
            raise ValueError("max_steps, sentences, claims, layers and lora_rank: must be 1 or more")
        if not all(0 <= share <= 1 for share in (2 * self.held_out, *self.thresholds.values())):
            raise ValueError("the thresholds must be from 0 to 1, and held_out from 0 to 0.5")

    @property
    def thresholds(self) -> dict[str, float]:
        """The thresholds as the guard's record holds them."""
        return {"flag": self.flag_threshold, "fact": self.fact_threshold, "support": self.support_threshold}


def main(argv: Sequence[str] | None = None) -> None:
    """Train from command-line arguments."""
    parser = HfArgumentParser(GuardArguments)
    train_guard(*parser.parse_args_into_dataclasses(list(sys.argv[1:] if argv is None else argv)))


def train_guard(settings: GuardArguments) -> None:
    """Train, going on from a killed run, and leave a guard in `output_dir`."""
    output = Path(settings.output_dir)
    if (output / RECORD).exists() and not settings.overwrite:
        raise ValueError(f"output_dir: {output} holds a finished guard; give another folder, or add --overwrite")
    check_folder(output, "output_dir")
    rows = read_examples([shipped("recipes") / "guard", *map(Path, settings.examples)])
    examples = rows.part(False, settings.held_out)
    counts = {"sentences": len(examples.sentences), "claims": len(examples.claims)}
    print(f"Learning from {counts['sentences']:,} sentences and {counts['claims']:,} claims", flush=True)

    set_seed(settings.seed)
    reuse_freed_memory()
    revision = base_revision(settings.base_model)
    network = _adapted(_Learner(settings.base_model, revision), settings)
    earlier = Guard.from_pretrained(settings.start_from) if settings.start_from else None
    if earlier:
        _start_from(network, earlier)
    labelled = [(row.text, sorted(row.flags)) for row in examples.sentences]
    checkpoints = output / ".chai-checkpoints" / fingerprint(labelled, map(asdict, examples.claims), asdict(settings))
    args = whole_step_arguments(checkpoints, settings, warmup_steps=0.06, logging_steps=25, save_steps=100)
    groups: list[dict[str, Any]] = [
        {"params": [weight for weight in network.model.parameters() if weight.requires_grad]},
        {"params": list(network.head.parameters()), "lr": _HEAD_RATE * settings.learning_rate},
    ]
    trainer = _GuardTrainer(
        network.to(args.device),
        args,
        lambda batch: batch[0],
        _Steps(examples, settings),
        optimizers=(torch.optim.AdamW(groups, settings.learning_rate, fused=True), None),
        callbacks=[MarkWholeCheckpoints()],
    )
    trainer.train(resume_from_checkpoint=last_whole_checkpoint(checkpoints))
    if trainer.is_world_process_zero():
        learned = ("max_steps", "sentences", "claims", "learning_rate", "layers", "lora_rank", "held_out", "seed")
        record = {
            "format_version": GUARD_FORMAT,
            "base_model": settings.base_model if revision else str(Path(settings.base_model).resolve()),
            "revision": revision,
            "flags": FLAGS,
            "thresholds": settings.thresholds,
            "training": {"rows": counts, "after": earlier and earlier.training}
            | {name: getattr(settings, name) for name in learned},
        }
        Guard(json.dumps(record, indent=1).encode(), save(_learned_weights(network))).save_pretrained(output)
        shutil.rmtree(checkpoints.parent)
        _report(network.eval(), rows.part(True, settings.held_out))
        print(f"The guard is in {output}")


def _adapted(network: GuardNetwork, settings: GuardArguments) -> GuardNetwork:
    """The network with an adapter on its top layers. It runs with no dropout, which is slow on a CPU."""
    depth = network.model.config.num_hidden_layers
    top = tuple(f".layer.{layer}." for layer in range(max(0, depth - settings.layers), depth))
    linear = [name for name, module in network.model.named_modules() if isinstance(module, torch.nn.Linear)]
    targets = [name for name in linear if any(layer in name for layer in top)]
    config = LoraConfig(r=settings.lora_rank, lora_alpha=2 * settings.lora_rank, target_modules=targets)
    inject_adapter_in_model(config, network.model)
    for module in network.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0
    return network


@torch.no_grad()
def _start_from(network: GuardNetwork, guard: Guard) -> None:
    shapes = [
        {name: part.shape for name, part in parts.items()} for parts in (guard.weights, _learned_weights(network))
    ]
    if shapes[0] != shapes[1]:
        raise ValueError(f"start_from: give the base_model, layers and lora_rank that its {RECORD} names")
    network.head.load_state_dict({name: guard.weights[f"head.{name}"] for name in ("weight", "bias")})
    for name, module in network.named_modules():
        if isinstance(module, LoraLayer):
            module.lora_A["default"].weight.copy_(guard.weights[f"{name}.down"])
            module.lora_B["default"].weight.copy_(guard.weights[f"{name}.up"] / module.scaling["default"])


def _learned_weights(network: GuardNetwork) -> dict[str, torch.Tensor]:
    weights = {f"head.{name}": weight for name, weight in network.head.state_dict().items()}
    for name, module in network.named_modules():
        if isinstance(module, LoraLayer):
            weights[f"{name}.down"] = module.lora_A["default"].weight
            weights[f"{name}.up"] = module.lora_B["default"].weight * module.scaling["default"]
    return {name: weight.detach().half().cpu() for name, weight in weights.items()}


@torch.no_grad()
def _report(network: GuardNetwork, rows: Examples) -> None:
    """Print how it does on rows that it did not learn from, at even odds."""
    if rows.sentences:
        raised = (network.flags([row.text for row in rows.sentences]) > 0).tolist()
        right = [
            flags == [flag in row.flags for flag in FLAGS] for flags, row in zip(raised, rows.sentences, strict=True)
        ]
        print(f"Held out: every flag is right for {sum(right)} of {len(right)} sentences")
    if rows.claims:
        pairs = [(as_premise([row.title, *row.stated]), as_claim(row.text, row.question)) for row in rows.claims]
        passed, true = network.support(pairs).cpu() > 0, torch.tensor([row.true for row in rows.claims])
        for name, among in (("true", true), ("false", ~true)):
            print(f"Held out: it passes {int(passed[among].sum())} of {int(among.sum())} {name} claims")


class _Steps(torch.utils.data.IterableDataset[Any]):
    """Each step's sentences and pairs, varied afresh, without end."""

    def __init__(self, examples: Examples, settings: GuardArguments) -> None:
        self.examples, self.settings = examples, settings

    def __iter__(self) -> Iterator[dict[str, Any]]:
        mixer = Mixer(self.examples, self.settings.seed)
        while True:
            yield {
                "sentences": [mixer.sentence() for _ in range(self.settings.sentences)],
                "pairs": [mixer.pair() for _ in range(self.settings.claims)],
            }


class _Learner(GuardNetwork):
    """The loss comes from `forward`, which is all that the wrapper for several devices or processes has."""

    def forward(self, step: dict[str, Any]) -> torch.Tensor:
        rows, pairs = step["sentences"], step["pairs"]
        flags, support = self.flags([row.text for row in rows]), self.support([pair[:2] for pair in pairs])
        raised = flags.new_tensor([[flag in row.flags for flag in FLAGS] for row in rows])
        known = flags.new_tensor([[flag not in row.unknown for flag in FLAGS] for row in rows])
        weights = known * (1 + (_RAISED_WEIGHT - 1) * raised)
        true = support.new_tensor([0.99 if pair[2] else 0.01 for pair in pairs])
        flag_loss = binary_cross_entropy_with_logits(flags, raised, weights) * len(FLAGS)
        return 0.5 * flag_loss + binary_cross_entropy_with_logits(support, true)


class _GuardTrainer(Trainer):
    loss_is_scaled_for_ga = False

    def compute_loss(self, model: Any, inputs: Any, return_outputs: bool = False, **kwargs: Any) -> torch.Tensor:
        return model(inputs)

    def floating_point_ops(self, inputs: Any) -> int:
        return 0
