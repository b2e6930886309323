"""`chai-hf serve --log` beside the pipeline's own batches: throughput, waits, lost requests, and memory."""

import asyncio
import re
import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count, cycle, islice
from os import environ
from pathlib import Path
from typing import Any

import httpx2
import numpy as np
import psutil

from benchmarks.workload import awaiting_reply, load_seller, machine, parser, seconds
from chai_hf.app.service.limits import Limits
from chai_hf.app.service.server import KEY_VARIABLE
from chai_hf.data.service_log import read_service_log
from chai_hf.dialogue.schema import MAX_TURNS

Dialogues = list[dict[str, Any]]
SAMPLES = 10


@contextmanager
def service(args: Namespace, log: Path, *more: str) -> Iterator[tuple[str, psutil.Process]]:
    """A service on a free port of 127.0.0.1, which is killed outright at the end."""
    flags = ["--backend", args.backend, "--device", args.device, "--port", "0", "--log", str(log), *more]
    command = [sys.executable, "-m", "chai_hf", "serve", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env={**environ, KEY_VARIABLE: ""}) as process:
        try:
            assert process.stdout is not None
            if not (address := re.search(r"http://\S+", process.stdout.readline())):
                raise SystemExit("the service did not start")
            yield address[0], psutil.Process(process.pid)
        finally:
            process.kill()


async def send(address: str, dialogues: Dialogues, callers: int) -> tuple[float, list[float], dict[str, Any]]:
    """Each caller sends its next dialogue once it has a reply. Gives the seconds in all, the waits and the replies."""
    remaining, waits, replies = iter(dialogues), [], {}

    async def call(client: httpx2.AsyncClient) -> None:
        for dialogue in remaining:
            sent = time.perf_counter()
            response = await client.post("/v1/replies", json=dialogue)
            waits.append(time.perf_counter() - sent)
            if response.is_success:
                replies[dialogue["id"]] = response.json()

    limits = httpx2.Limits(max_connections=callers, max_keepalive_connections=callers)
    async with httpx2.AsyncClient(base_url=address, timeout=600, limits=limits, trust_env=False) as client:
        start = time.perf_counter()
        await asyncio.gather(*(call(client) for _ in range(callers)))
        return time.perf_counter() - start, waits, replies


def unseen(pool: Dialogues) -> Iterator[dict[str, Any]]:
    """The pool over and over, each time with a new id and title, so that no cache holds it."""
    for number, dialogue in zip(count(), cycle(pool)):
        listing = dialogue["listing"] | {"title": f"{number}. {dialogue['listing']['title']}"}
        yield dialogue | {"id": str(number), "listing": listing}


def lost(log: Path, dialogues: Dialogues) -> int:
    """How many of the dialogues the log does not hold."""
    return len({dialogue["id"] for dialogue in dialogues} - {row["id"] for row in read_service_log(log)})


async def beside_a_long_one(address: str, pool: Dialogues, fresh: Iterator[dict[str, Any]]) -> None:
    """One caller sends short requests for as long as one of the most turns that are allowed takes."""
    turns = cycle(turn for dialogue in pool for turn in dialogue["messages"] if turn["type"] == "message")
    messages = [{"role": "buyer", "content": f"{next(turns)['content']} ({at})"} for at in range(MAX_TURNS)]
    long = asyncio.create_task(send(address, [next(fresh) | {"messages": messages}], 1))
    waits: list[float] = []
    while not (waits and long.done()):
        waits += (await send(address, [next(fresh)], 1))[1]
    taken, _, replies = long.result()
    print(
        f"a request of {MAX_TURNS:,} turns was {'answered' if replies else 'refused'} in {taken:.1f} s; {len(waits)} "
        f"short ones beside it waited {np.median(waits):.2f} s (median) and {max(waits):.2f} s (longest)"
    )


def throughput(args: Namespace, pool: Dialogues, log: Path) -> None:
    """For each number of callers, the service and then the pipeline answer the same dialogues."""
    seller, fresh, sent = load_seller(args), unseen(pool), []
    with service(args, log, "--model", args.model) as (address, _):
        warm = list(islice(fresh, 2))
        seller(warm)
        asyncio.run(send(address, warm, 2))
        print("| callers | requests | service, /s | pipeline, /s | share | median wait | 95th | refused | differ |")
        print("|---" * 9 + "|")
        for callers, requests in zip(args.callers, args.requests, strict=True):
            dialogues = list(islice(fresh, requests))
            served, waits, replies = asyncio.run(send(address, dialogues, callers))
            own: Dialogues = []
            size = min(callers, Limits.batch_size)
            direct = seconds(lambda into, batch, size: into.extend(seller(batch, size)), own, dialogues, size)
            differ = sum(
                replies[dialogue["id"]] | {"score": 0} != reply | {"score": 0}
                for dialogue, reply in zip(dialogues, own, strict=True)
                if dialogue["id"] in replies
            )
            rates = f"{len(replies) / served:.2f} | {requests / direct:.2f} | {direct / served:.0%}"
            times = f"{np.median(waits):.2f} s | {np.quantile(waits, 0.95):.2f} s"
            print(f"| {callers} | {requests} | {rates} | {times} | {requests - len(replies)} | {differ} |", flush=True)
            sent += dialogues
        asyncio.run(beside_a_long_one(address, pool, fresh))
    print(f"missing from the log after kill -9: {lost(log, sent)} of {len(sent)}")


def memory(args: Namespace, pool: Dialogues, log: Path) -> None:
    """The service's resident memory as requests go by. Each has its own id."""
    contexts = cycle(islice(unseen(pool), args.memory_contexts))
    dialogues = [next(contexts) | {"id": str(number)} for number in range(args.memory_requests)]
    step = -(-len(dialogues) // SAMPLES)
    print(f"memory, with {Limits.batch_size} callers and {args.memory_contexts} different dialogues:")
    with service(args, log, "--model", args.memory_model or args.model) as (address, process):
        for start in range(0, len(dialogues), step):
            part = dialogues[start : start + step]
            asyncio.run(send(address, part, Limits.batch_size))
            print(f"  after {start + len(part):>5} requests: {process.memory_info().rss / 1e6:.0f} MB", flush=True)
    print(f"missing from the log after kill -9: {lost(log, dialogues)} of {len(dialogues)}")


def main() -> None:
    """Print the figures."""
    arguments = parser(__doc__)
    arguments.add_argument("--callers", type=int, nargs="*", default=[1, 16, 64], help="with none, memory alone")
    arguments.add_argument("--requests", type=int, nargs="*", default=[16, 48, 64], help="for each number of callers")
    arguments.add_argument("--memory_requests", type=int, default=2000, help="0 leaves memory out")
    arguments.add_argument("--memory_model", help="a smaller seller for the memory run; by default --model")
    arguments.add_argument(
        "--memory_contexts", type=int, default=200, help="different dialogues in it; more keep the caches filling"
    )
    args = arguments.parse_args()
    if args.callers and len(args.callers) != len(args.requests):
        arguments.error("--requests needs one number for each of --callers")
    pool = awaiting_reply(args.dataset, 256)
    print(machine())
    with tempfile.TemporaryDirectory() as folder:
        if args.callers:
            throughput(args, pool, Path(folder) / "throughput.db")
        if args.memory_requests:
            memory(args, pool, Path(folder) / "memory.db")


if __name__ == "__main__":
    main()
