"""The whole pipeline beside plain transformers: one reply, its stages, a batch, later turns, memory, and the limit."""

import multiprocessing
import re
import statistics
import time
from argparse import Namespace
from collections import defaultdict
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch

from benchmarks.baseline import UTTERANCES, Baseline
from benchmarks.peer import sample_blindly
from benchmarks.workload import awaiting_reply, load_seller, machine, parser, seconds

BATCH = 16
ROUNDS = 40


def stages(seller: Any) -> dict[str, tuple[Any, str]]:
    """The parts of a reply, each with its method that does the work."""
    parts = {"reader": (seller.reader, "read_batch"), "proposer": (seller.proposer, "propose")}
    return parts | ({"guard": (seller.guard, "reasons")} if seller.model.config.wording == "natural" else {})


def is_worded(seller: Any, dialogue: dict[str, Any]) -> bool:
    """Whether the language model samples for this reply. The baseline always does, so no other is fair to it."""
    return bool(seller.proposer.request(seller.preprocess(dialogue)[1], UTTERANCES, True, 0).aims)


def afresh(seller: Any, batch: list[dict[str, Any]]) -> float:
    """The pipeline's seconds, with no context, reading or judgement kept from before."""
    for name, (part, _) in stages(seller).items():
        (part.cache if name == "proposer" else part).clear()
    return seconds(seller, batch)


def compare(seller: Any, baseline: Baseline | None, batches: list[list[dict[str, Any]]]) -> np.ndarray:
    """The seconds of each batch, ours and the baseline's, in turn. The sampler guesses from earlier batches alone."""
    seller.proposer.sampler.clear()
    return np.array(
        [
            (afresh(seller, batch), seconds(baseline, list(map(baseline.prompt, batch))) if baseline else np.inf)
            for batch in batches
        ]
    ).T


def stage_times(seller: Any, dialogues: list[dict[str, Any]]) -> dict[str, float]:
    """The mean seconds of each stage, where every reply is as a process's first: the sampler has nothing to go by."""
    spent: dict[str, float] = defaultdict(float)

    def timed(name: str, method: Any) -> Any:
        def call(*arguments: Any) -> Any:
            start, result = time.perf_counter(), method(*arguments)
            spent[name] += time.perf_counter() - start
            return result

        return call

    with ExitStack() as stack:
        for name, (part, method) in stages(seller).items():
            stack.enter_context(patch.object(part, method, timed(name, getattr(part, method))))
        whole = sum(compare(seller, None, [[dialogue]])[0, 0] for dialogue in dialogues)
    return {name: total / len(dialogues) for name, total in (spent | {"all": whole}).items()}


def turn_times(seller: Any, listing: dict[str, Any]) -> list[float]:
    """The seconds of each reply to a buyer who keeps raising a low bid, so that the dialogue never ends."""
    messages: list[dict[str, Any]] = []
    times = []
    for turn in range(ROUNDS):
        bid = listing["price"] * (0.4 + 0.25 * turn / ROUNDS)
        messages.append({"role": "buyer", "content": f"Could you do ${bid:.2f}?"})
        times.append(seconds(lambda: messages.append(seller({"listing": listing, "messages": messages}))))
    return times


def peak_memory(args: Namespace, dialogues: list[dict[str, Any]]) -> float:
    """The most gigabytes that a new process holds, from its start until it has served these dialogues. Linux only."""
    load_seller(args)(dialogues, batch_size=BATCH)
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e9


def bandwidth(device: str) -> float:
    """Bytes a second, in the fastest of several sums over a tensor that no cache holds."""
    data = torch.ones(2**27, device=device)
    return data.nbytes / min(seconds(data.sum) for _ in range(5))


def main() -> None:
    """Print the figures."""
    arguments = parser(__doc__)
    arguments.add_argument("--replies", type=int, default=32, help="dialogues to time, alone and in batches")
    arguments.add_argument("--padded", action="store_true", help="also time the baseline as one padded batch")
    args = arguments.parse_args()
    seller, count = load_seller(args), 1 + max(args.replies, BATCH)
    worded = (item for item in awaiting_reply(args.dataset, 4 * count) if is_worded(seller, item))
    warm_up, *dialogues = islice(worded, count)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        memory = pool.apply(peak_memory, (args, dialogues))
    baseline, backend = Baseline(seller), seller.proposer.backend
    context = statistics.mean(len(baseline.prompt(dialogue)) for dialogue in dialogues)
    print(f"{machine()}\n{seller.model.config.base_model} on {seller.device}, by the {backend.name} backend")
    print(f"{len(dialogues)} dialogues, with contexts of {context:.0f} tokens on average")

    torch.manual_seed(0)
    compare(seller, baseline, [[warm_up]] * 2)
    ours, alone = compare(seller, baseline, [[dialogue] for dialogue in dialogues[: args.replies]])
    print(f"one reply: {sum(alone) / sum(ours):.1f}× faster")
    for name, times in (("pipeline", ours), ("baseline", alone)):
        print(f"  {name}: median {np.median(times):.3f} s, 95th percentile {np.quantile(times, 0.95):.3f} s")
    first = stage_times(seller, dialogues[: args.replies])
    print(f"  with nothing sampled before: {alone.mean() / first['all']:.1f}× faster;", end=" ")
    print(", ".join(f"{name} {mean:.3f} s" for name, mean in first.items()))

    batches = [dialogues[start : start + BATCH] for start in range(0, len(dialogues) - BATCH + 1, BATCH)]
    batch, padded = compare(seller, baseline if args.padded else None, batches).mean(1)
    rivals = {"one by one": BATCH * alone.mean()} | ({"as one padded batch": padded} if args.padded else {})
    print(f"a batch of {BATCH}: {min(rivals.values()) / batch:.1f}× faster than the better baseline")
    print(f"  pipeline {batch:.2f} s; baseline", ", ".join(f"{took:.1f} s {way}" for way, took in rivals.items()))

    turns = np.mean([turn_times(seller, dialogue["listing"]) for dialogue in dialogues[:3]], axis=0)
    later = turns[ROUNDS // 2 :] / turns[1]
    print(f"replies {ROUNDS // 2 + 1} to {ROUNDS} against the second ({turns[1]:.3f} s):")
    print(f"  mean {later.mean():.2f}×, median {np.median(later):.2f}×, slowest {later.max():.2f}×")
    print(f"peak memory, serving batches of {BATCH}: {memory:.2f} GB")

    speed = bandwidth(args.device)
    step = min(sample_blindly(backend, round(context), UTTERANCES, 24)[1] for _ in range(3)) / 24
    print(f"a sampling step of {UTTERANCES} replies: {1e3 * step:.1f} ms")
    limit = 1e3 * backend.bytes_per_step / speed
    print(f"  the limit: {backend.bytes_per_step / 1e6:.0f} MB of weights at {speed / 1e9:.1f} GB/s, {limit:.1f} ms")


if __name__ == "__main__":
    main()
