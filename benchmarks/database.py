"""How many replies a second one database records, beside how many one replica can write words for."""

import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing
from itertools import count, repeat
from multiprocessing import get_context
from typing import Any
from uuid import uuid4

from benchmarks.postgresql import postgresql
from chai_hf.data.service_log.claims import Claim
from chai_hf.data.service_log.log import Exchange, ServiceLog

Answered = list[tuple[dict[str, Any], dict[str, Any]]]
ITEMS = 1000


def record(location: str, answered: Answered, reserve: bool, seconds: float) -> float:
    """One replica's rate with no seller, at its most costly: each reply has a transaction of its own."""
    with closing(ServiceLog(location)) as log:
        start = time.perf_counter()
        for number in count(1):
            dialogue, reply = answered[number % len(answered)]
            dialogue = dialogue | {"id": uuid4().hex, "listing": dialogue["listing"] | {"id": number % ITEMS}}
            filled, claim = (log.other_buyers(dialogue), Claim(100.0, 3600, 3600)) if reserve else ({}, None)
            log.add_replies([Exchange(dialogue, reply | {"status": "open"}, filled=filled, claim=claim)])
            if (taken := time.perf_counter() - start) > seconds:
                break
    return number / taken


def main() -> None:
    """Print the figures."""
    from benchmarks.workload import awaiting_reply, load_seller, machine, parser, seconds  # the writers need no torch

    arguments = parser(__doc__)
    arguments.add_argument("--writers", type=int, nargs="+", default=[1, 4], help="processes that write at once")
    arguments.add_argument("--seconds", type=float, default=5, help="for each row")
    arguments.add_argument("--replies", type=int, default=32, help="that the seller is timed on, and that are recorded")
    args = arguments.parse_args()
    seller, (warm, *dialogues) = load_seller(args), awaiting_reply(args.dataset, args.replies + 1)
    seller(warm)
    replies: list[dict[str, Any]] = []
    replica = len(dialogues) / seconds(lambda: replies.extend(seller(dialogues)))
    answered = list(zip(dialogues, replies, strict=True))
    print(f"{machine()}\none replica answers {replica:.1f} a second")
    print("| database | --reserve | writers | replies recorded a second | replicas' worth |\n" + "|---" * 5 + "|")
    with ExitStack() as stack:
        folder, server = stack.enter_context(tempfile.TemporaryDirectory()), stack.enter_context(postgresql())
        pool = stack.enter_context(ProcessPoolExecutor(max(args.writers), get_context("spawn")))
        list(pool.map(time.sleep, [2] * max(args.writers)))  # so that all have started
        for name, new in {"SQLite": lambda: f"{folder}/{uuid4().hex}", "PostgreSQL": server.new_address}.items():
            for reserve, writers in ((reserve, writers) for reserve in (False, True) for writers in args.writers):
                rate = sum(pool.map(record, [new()] * writers, *map(repeat, (answered, reserve, args.seconds))))
                row = f"| {name} | {'yes' if reserve else 'no'} | {writers} | {rate:.0f} | {rate / replica:.0f} |"
                print(row, flush=True)


if __name__ == "__main__":
    main()
