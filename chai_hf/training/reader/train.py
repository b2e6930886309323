"""Training the reader: one encoder learns turns' meanings and listings' answers together."""

import random
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from accelerate import PartialState
from transformers import AutoModel, AutoTokenizer, HfArgumentParser, Trainer, set_seed

from chai_hf.data.load import read_dialogues
from chai_hf.dialogue.schema import BUYER
from chai_hf.files import locked_folder, shipped
from chai_hf.reading.network import ReaderNetwork
from chai_hf.reading.packing import pack, unpack
from chai_hf.reading.reader import RECORD, Reader
from chai_hf.reading.statements import statements
from chai_hf.training.reader.calibration import held_out, sure_from
from chai_hf.training.reader.examples import UNKNOWN, FactExample, TurnExample, corpus_examples, read_examples, unmark
from chai_hf.training.reader.losses import ReaderLoss
from chai_hf.training.reader.variations import carelessly, is_companion, vary
from chai_hf.training.resources import multiplies_bf16, reuse_freed_memory
from chai_hf.training.step_arguments import whole_step_arguments
from chai_hf.training.storage import MarkWholeCheckpoints, fingerprint, last_whole_checkpoint

_ENCODER = "sentence-transformers/all-MiniLM-L12-v2"
_TURNS, _LISTINGS, _STATEMENTS = 48, 4, 12
"""The turns and the listings of a step, and the most statements of each listing."""
_DWELL = 6
"""In a short run that goes on from a reader, a user's rows come up this many times more."""
_HEAD_RATE = 20
"""The heads start from nothing, so they learn this many times faster than the encoder."""


@dataclass
class ReaderArguments:
    """What the reader learns from, and how."""

    output_dir: str = field(default="chai-reader", metadata={"help": "Where the reader is written."})
    examples: list[str] = field(default_factory=list, metadata={"help": "Your own tables, beside those that ship."})
    corpus: list[str] = field(
        default_factory=list, metadata={"help": "CraigslistBargain's training files, to add its labelled turns."}
    )
    base_model: str | None = field(
        default=None,
        metadata={"help": f"A BERT-like encoder: a Hub id or a folder. By default that of start_from, or {_ENCODER}."},
    )
    start_from: str | None = field(
        default=None,
        metadata={"help": "Go on from this reader's folder, or from `default`, and dwell on your own tables."},
    )
    max_steps: int = field(default=1800, metadata={"help": f"Each takes {_TURNS} turns and {_LISTINGS} listings."})
    learning_rate: float = field(default=1.5e-4, metadata={"help": "The encoder's peak learning rate."})
    bits: int = field(default=6, metadata={"help": "Bits for each stored weight of the layers, up to 8."})
    word_bits: int = field(default=4, metadata={"help": "Bits for each weight of the table of words, which is frozen."})
    seed: int = field(default=0, metadata={"help": "Seeds the heads, the order and the variations."})
    use_cpu: bool = field(default=False, metadata={"help": "Train on the CPU even where there is an accelerator."})
    overwrite: bool = field(default=False, metadata={"help": "Replace a finished reader in output_dir."})

    def __post_init__(self) -> None:
        if not (1 <= self.bits <= 8 and 1 <= self.word_bits <= 8):
            raise ValueError("bits and word_bits: must be from 1 to 8")


def main(argv: Sequence[str] | None = None) -> None:
    """Train from command-line arguments."""
    (settings,) = HfArgumentParser(ReaderArguments).parse_args_into_dataclasses(
        list(sys.argv[1:] if argv is None else argv)
    )
    train_reader(settings)


def train_reader(settings: ReaderArguments) -> None:
    """Train, going on from a killed run, and leave a reader in `output_dir`."""
    with locked_folder(settings.output_dir, "--output_dir") if _is_first(settings) else nullcontext():
        _train(settings)


def _is_first(settings: ReaderArguments) -> bool:
    return PartialState(cpu=settings.use_cpu).is_main_process


def _train(settings: ReaderArguments) -> None:
    output, tables = Path(settings.output_dir), shipped("recipes") / "reader"
    if (output / RECORD).exists() and not settings.overwrite:
        raise ValueError(f"output_dir: {output} holds a finished reader; give another folder, or add --overwrite")
    earlier = settings.start_from and Reader.from_pretrained(
        None if settings.start_from == "default" else settings.start_from
    )
    base_model = _base_model(settings.base_model, earlier.training["base_model"] if earlier else None)
    turns, facts = read_examples([tables, *map(Path, settings.examples)])
    logged = [row for source in settings.corpus for row in read_dialogues(source)[0]]
    real_turns, real_facts = corpus_examples(logged, tables / "corpus")
    turns, facts = turns + real_turns, facts + real_facts
    counts = {"turns": len(turns), "questions": sum(len(item.questions) for item in facts)}
    print(f"Learning from {counts['turns']:,} turns and {counts['questions']:,} questions", flush=True)

    own_turns, own_facts = read_examples(map(Path, settings.examples))
    aside = [turn for turn in turns if held_out(turn) and turn not in own_turns]
    turns = [turn for turn in turns if not held_out(turn) or turn in own_turns]
    if earlier:
        turns, facts = turns + _DWELL * own_turns, facts + _DWELL * own_facts

    set_seed(settings.seed)
    reuse_freed_memory()
    tokenizer = AutoTokenizer.from_pretrained(base_model).backend_tokenizer
    tokenizer.no_padding()
    tokenizer.no_truncation()
    network, teacher = (ReaderNetwork(_encoder(base_model, settings.word_bits)) for _ in range(2))
    if earlier:
        network.load_state_dict(earlier.network.state_dict())
    checkpoints = output / ".chai-checkpoints" / fingerprint(map(asdict, turns + facts), asdict(settings))
    args = whole_step_arguments(checkpoints, settings, warmup_steps=0.05, logging_steps=50, save_steps=200)
    groups: list[dict[str, Any]] = [
        {"params": [weight for weight in network.encoder.parameters() if weight.requires_grad]},
        {
            "params": [weight for name, weight in network.named_parameters() if not name.startswith("encoder.")],
            "lr": _HEAD_RATE * settings.learning_rate,
        },
    ]
    optimizer = torch.optim.AdamW(groups, settings.learning_rate, fused=True)
    trainer = _ReaderTrainer(
        ReaderLoss(network.to(args.device), teacher.to(args.device).eval(), tokenizer),
        args,
        _only,
        _Steps(turns, facts, settings.seed),
        optimizers=(optimizer, None),
        callbacks=[MarkWholeCheckpoints()],
    )
    trainer.train(resume_from_checkpoint=last_whole_checkpoint(checkpoints))
    if trainer.is_world_process_zero():
        base = Path(base_model)
        training = counts | {"base_model": base.name if base.is_dir() else base_model}
        training |= {name: getattr(settings, name) for name in ("max_steps", "learning_rate", "seed")}
        training |= {"started_from": earlier.training} if earlier else {}
        stored = partial(Reader.from_network, network, tokenizer, settings.bits, settings.word_bits)
        stored(training | sure_from(stored(training), aside)).save_pretrained(output)
        shutil.rmtree(checkpoints.parent)
        print(f"The reader is in {output}. Use it with pipeline(..., reader={str(output)!r})")


def _base_model(given: str | None, earlier: str | None) -> str:
    """A reader goes on over its own encoder. Of a folder it records only the name, so that must be given again."""
    chosen = given or (earlier if earlier and "/" in earlier else _ENCODER)
    if earlier not in (None, chosen, Path(chosen).name):
        raise ValueError(f"start_from: that reader was made from {earlier}; give it as --base_model")
    return chosen


def _encoder(base_model: str, word_bits: int) -> Any:
    """The pretrained encoder. Its words are rounded now and then frozen, so that the layers learn on what is stored."""
    encoder = AutoModel.from_pretrained(base_model, use_safetensors=True, dtype=torch.float32)
    for layer in encoder.modules():  # the variations do dropout's work, which takes a tenth of a step on a CPU
        if isinstance(layer, torch.nn.Dropout):
            layer.p = 0.0
    encoder.pooler = None
    encoder.set_attn_implementation("eager")
    table = encoder.get_input_embeddings().weight.requires_grad_(False)
    table.copy_(unpack(**pack(table, word_bits)).view_as(table))
    return encoder


class _Steps(torch.utils.data.IterableDataset[Any]):
    """Each step's turns and listings, varied afresh, without end."""

    def __init__(self, turns: list[TurnExample], facts: list[FactExample], seed: int) -> None:
        self.turns, self.facts, self.seed = turns, facts, seed

    def __iter__(self) -> Iterator[dict[str, Any]]:
        rng = random.Random(self.seed)
        companions = list(filter(is_companion, self.turns))
        rich = [item for item in self.facts if len(item.questions) > 4]  # these teach more for the same work
        turns, facts = _shuffled(self.turns, rng), _shuffled(self.facts + rich, rng)
        chatter = [unmark(turn.text)[0] for turn in self.turns if turn.role != BUYER and turn.commits]
        while True:
            yield {
                "turns": [vary(turn, companions, rng) for turn in islice(turns, _TURNS)],
                "facts": [_shortened(item, chatter, rng) for item in islice(facts, _LISTINGS)],
            }


def _shuffled(items: list[Any], rng: random.Random) -> Iterator[Any]:
    while True:
        yield from rng.sample(items, len(items))


def _shortened(example: FactExample, chatter: list[str], rng: random.Random) -> FactExample:
    """Some of the statements, and a seller's talk of price, which answers nothing.

    Leaving an answer out makes its question one that the listing does not answer.
    """
    answering = {at for answers in example.questions.values() for at in answers}
    order = sorted(range(len(example.statements)), key=lambda at: rng.random() - (at in answering))
    kept = [at for at in order if rng.random() < 0.92][:_STATEMENTS] or order[:1]
    questions = {
        carelessly(text, rng): [kept.index(at) for at in answers if at in kept]
        for text, answers in example.questions.items()
    }
    noise = rng.choices(statements(rng.choice(chatter))) if rng.random() < 0.5 else []
    kinds = "".join(example.kinds[at : at + 1] or UNKNOWN for at in kept) + "n" * len(noise)
    return FactExample(example.title, [*(example.statements[at] for at in kept), *noise], questions, kinds)


def _only(batch: list[Any]) -> Any:
    return batch[0]


class _ReaderTrainer(Trainer):
    loss_is_scaled_for_ga = False

    def compute_loss(self, model: Any, inputs: Any, return_outputs: bool = False, **kwargs: Any) -> torch.Tensor:
        with torch.autocast(self.args.device.type, torch.bfloat16, enabled=multiplies_bf16(self.args.device)):
            return model([inputs["turns"], inputs["facts"]])

    def floating_point_ops(self, inputs: Any) -> int:
        return 0
