"""Replies to real buyers: where their words came from, how many are made only of shared sentences, and their labels."""

import argparse
import hashlib
import json
import re
import statistics
from collections import Counter
from pathlib import Path
from typing import Any

from benchmarks.workload import awaiting_reply
from chai_hf import DEFAULT_MODEL, ChaiCriticModel, ChaiNegotiationPipeline
from chai_hf.app.wording import add_wording_flags, wording_arguments
from chai_hf.model.backbone import hide_loading_bars
from chai_hf.reading.text import sentences, words

LABELS = Path(__file__).with_name("wording_labels.json")
"""`sendable`, `awkward` or `wrong` under each reply's key, so that the file holds no text of the corpus."""


def only_shared(replies: list[dict[str, Any]]) -> int:
    """How many replies have no sentence of their own. Prices, case and punctuation make no difference."""
    parts = [
        {tuple(words(re.sub(r"[$€£][\d,.]*\d", "P", part))) for part in sentences(reply["content"])}
        for reply in replies
    ]
    counts = Counter(part for own in parts for part in own)
    return sum(all(counts[part] > 1 for part in own) for own in parts)


def key(dialogue: dict[str, Any], reply: dict[str, Any]) -> str:
    """Names a reply's words in their dialogue, whatever its price."""
    said = re.sub(r"[$€£][\d,.]*\d", "P", reply["content"])
    return hashlib.sha256(f"{dialogue['listing']['title']}{len(dialogue['messages'])}{said}".encode()).hexdigest()[:10]


def wording_spread(replies: list[dict[str, Any]]) -> list[float]:
    """For each reply whose move had several wordings, how far apart the critic scored them."""
    groups = (
        [
            item["score"]
            for item in reply["candidates"]
            if (item["type"], item["price"]) == (reply["type"], reply["price"])
        ]
        for reply in replies
    )
    return [max(scores) - min(scores) for scores in groups if len(scores) > 1]


def main() -> None:
    """Print the figures."""
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--dataset", default="craigslist_bargain", help="of a source with splits, validation")
    arguments.add_argument("--model", default=DEFAULT_MODEL)
    add_wording_flags(arguments)
    arguments.add_argument("--replies", type=int, default=100)
    arguments.add_argument("--seed", type=int, default=1232, help="picks the buyers; the labels are for this one")
    arguments.add_argument("--show", action="store_true", help="print each reply, with its key, to be labelled")
    arguments.add_argument("--all", action="store_true", help="guard every candidate, and count the reasons")
    args = arguments.parse_args()
    hide_loading_bars()
    model = ChaiCriticModel.from_pretrained(args.model)
    seller = ChaiNegotiationPipeline(model, **wording_arguments(args))
    dialogues = awaiting_reply(args.dataset, args.replies, args.seed)
    replies = seller(dialogues, return_candidates=args.all)
    labels = json.loads(LABELS.read_text(encoding="utf-8")) if LABELS.exists() else {}
    keys = list(map(key, dialogues, replies))
    for dialogue, reply, name in zip(dialogues, replies, keys, strict=True) if args.show else ():
        print(f"{name} {labels.get(name, '')} | {dialogue['listing']['title']} | {dialogue['listing']['price']:g}")
        for turn in dialogue["messages"][-2:]:
            print(f"  {turn['role']}: {turn['content']}")
        print(f"  reply ({reply['source']}): {reply['content']}")
    print(f"{len(replies)} replies, by source: {dict(Counter(reply['source'] for reply in replies))}")
    print(f"made only of sentences that another has too: {only_shared(replies)}")
    print(f"model-labelled: {dict(Counter(labels.get(name, 'unlabelled') for name in keys))}")
    if args.all:
        reasons = Counter(item["reason"] for reply in replies for item in reply["filtered"])
        print("removed:", *(f"{count:5} {reason}" for reason, count in reasons.most_common()), sep="\n")
        if spread := wording_spread(replies):
            print(
                f"scores of one move's wordings: median {statistics.median(spread):.3f} apart, most {max(spread):.3f}"
            )


if __name__ == "__main__":
    main()
