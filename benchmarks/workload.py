"""What the benchmarks share: the seller, real dialogues, a clock and the machine's description."""

import argparse
import random
import time
from collections.abc import Callable
from typing import Any

import torch

from chai_hf import DEFAULT_MODEL, ChaiCriticModel, ChaiNegotiationPipeline
from chai_hf.data.load import read_dialogues
from chai_hf.model.backbone import hide_loading_bars
from chai_hf.model.config import WORDINGS

_FEATURES = ("avx2", "avx512_f", "avx512_vnni", "avx512_bf16", "amx_bf16", "neon", "dot")


def parser(description: str | None) -> argparse.ArgumentParser:
    """The arguments that name a seller and its dialogues."""
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("--dataset", default="craigslist_bargain", help="of a source with splits, validation")
    arguments.add_argument("--model", default=DEFAULT_MODEL)
    arguments.add_argument("--wording", choices=WORDINGS, help="by default, the seller's own")
    arguments.add_argument("--guard", help="a guard's folder, in place of the shipped one")
    arguments.add_argument("--backend", default="auto")
    arguments.add_argument("--device", default="cpu")
    return arguments


def load_seller(args: argparse.Namespace) -> ChaiNegotiationPipeline:
    """The pipeline with its default options."""
    hide_loading_bars()
    model = ChaiCriticModel.from_pretrained(args.model)
    model.config.wording = args.wording or model.config.wording
    return ChaiNegotiationPipeline(model, device=args.device, backend=args.backend, guard=args.guard)


def awaiting_reply(dataset: str, count: int, seed: int = 0) -> list[dict[str, Any]]:
    """Dialogues about different listings, each cut after one of the buyer's messages."""
    rng, found = random.Random(seed), {}
    for row in read_dialogues(dataset, "validation")[0]:
        turns = row["messages"]
        cuts = [at for at, turn in enumerate(turns, 1) if (turn["role"], turn["type"]) == ("buyer", "message")]
        if cuts:
            found[row["listing"]["title"]] = {"listing": row["listing"], "messages": turns[: rng.choice(cuts)]}
    return rng.sample(list(found.values()), min(count, len(found)))


def seconds(job: Callable[..., object], *arguments: Any) -> float:
    """How long a job takes, with whatever it left running on an accelerator."""
    start = time.perf_counter()
    job(*arguments)
    if torch.accelerator.is_available():
        torch.accelerator.synchronize()
    return time.perf_counter() - start


def machine() -> str:
    """The CPU, its features, and the instructions that torch is allowed."""
    cpu: dict[str, Any] = dict(torch.cpu.get_capabilities())
    features = ", ".join(name for name in _FEATURES if cpu.get(name))
    allowed = torch.backends.cpu.get_cpu_capability()
    return f"{cpu.get('cpu_name')} ({features}); using {allowed} on {torch.get_num_threads()} threads"
