"""How many true and how many unfit sentences the guard passes, against model-made labels, and how fast."""

import argparse
import json
import statistics
import time
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from chai_hf.dialogue.state import Act
from chai_hf.model.proposer.backends.layers import run_by_kernel
from chai_hf.reading.transcript import read_states
from chai_hf.speaking.guard.literals import broken_literal
from chai_hf.speaking.guard.meaning import Case, Guard
from chai_hf.speaking.guard.vocabulary import broken_rule

CASES = Path(__file__).parents[1] / "tests/cases"


def read_rows(name: str) -> list[dict[str, Any]]:
    """The records of a file in `tests/cases`."""
    return [json.loads(line) for line in (CASES / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()]


def as_case(row: Mapping[str, Any]) -> Case:
    """A row does not say whether its counter holds the ask."""
    messages = [{"role": "buyer", "content": row["buyer"]}] if row["buyer"] else []
    state = read_states({"listing": row["listing"], "messages": messages})[-1]
    return Case(row["text"], Act[row["act"].upper()], state, None)


def report(name: str, rows: list[dict[str, Any]], reasons: list[str | None], verbose: bool) -> None:
    """Print the shares that pass, and the kinds of the mistakes."""
    for fit, label in ((True, "true"), (False, "unfit")):
        own = [(row, reason) for row, reason in zip(rows, reasons, strict=True) if row["fit"] == fit]
        passed = sum(reason is None for _, reason in own)
        wrong = [(row, reason) for row, reason in own if (reason is None) != fit]
        kinds = dict(Counter(row["kind"] for row, _ in wrong))
        print(f"{name}: passes {passed} of {len(own)} {label} ({passed / max(1, len(own)):.1%}); wrong: {kinds}")
        for row, reason in wrong if verbose else ():
            print(f"  {row['buyer']!r} → {row['text']!r}: {reason or 'passed'}")


def main() -> None:
    """Print the figures."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--guard", help="a folder; by default the shipped guard")
    parser.add_argument("--cases", nargs="+", default=["sentences_development", "sentences"])
    parser.add_argument("--verbose", action="store_true", help="show each mistake")
    args = parser.parse_args()
    guard = Guard.from_pretrained(args.guard)
    run_by_kernel(guard.load().model.base_model.encoder)
    for name in args.cases:
        rows = read_rows(name)
        cases, reasons, seconds = [as_case(row) for row in rows], [], []
        for case in cases:
            guard.clear()
            start = time.perf_counter()
            reasons += guard.reasons([case])
            seconds.append(time.perf_counter() - start)
        report(name, rows, reasons, args.verbose)
        report(
            f"{name}, strict wording",
            rows,
            [
                broken_literal(text, act, state.listing) or broken_rule(text, act, state)
                for text, act, state, _ in cases
            ],
            False,
        )
        print(f"{name}: {1000 * statistics.median(seconds):.0f} ms an utterance (median),", end=" ")
        print(f"{1000 * statistics.mean(seconds):.0f} ms (mean), with nothing kept, {torch.get_num_threads()} threads")


if __name__ == "__main__":
    main()
