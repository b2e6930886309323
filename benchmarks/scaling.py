"""The recipe's time and memory at one and ten times the dialogues, over a tiny backbone."""

import argparse
import itertools
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM

from benchmarks.workload import machine
from chai_hf import DEFAULT_MODEL
from chai_hf.data.load import read_dialogues


def save_tiny_backbone(rows: list[dict[str, Any]], folder: Path) -> None:
    """Two narrow blocks, and a vocabulary of 1,000 tokens."""
    text = (turn["content"] or "" for row in rows for turn in row["messages"])
    tokenizer = AutoTokenizer.from_pretrained(DEFAULT_MODEL).train_new_from_iterator(text, 1000, show_progress=False)
    sizes = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "num_attention_heads": 4}
    LlamaForCausalLM(LlamaConfig(vocab_size=len(tokenizer), **sizes)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def train(rows: list[dict[str, Any]], count: int, folder: Path) -> dict[str, dict[str, float]]:
    """Each stage's usage on `count` dialogues. Rows that are used again get new titles, so that no cache helps."""
    data, output = folder / f"{count}.jsonl", folder / f"seller-{count}"
    with data.open("w", encoding="utf-8") as file:
        for at, row in zip(range(count), itertools.cycle(rows)):
            listing = row["listing"] | {"title": f"{at} {row['listing']['title']}"}
            file.write(json.dumps(row | {"id": str(at), "listing": listing}) + "\n")
    given = ["--dataset", data, "--output_dir", output, "--base_model", folder / "base", "--cache_dir", folder]
    steps = ["--max_steps", -1, "--num_train_epochs", 2, "--max_reply_tokens", 16]
    subprocess.run([sys.executable, "-m", "chai_hf", "train", *map(str, given + steps)], check=True, stdout=sys.stderr)
    return json.loads((output / "config.json").read_text(encoding="utf-8"))["training"]["stages"]


def main() -> None:
    """Print each stage at both sizes."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="craigslist_bargain")
    parser.add_argument("--dialogues", type=int, default=500, help="in the smaller run")
    args = parser.parse_args()
    rows = read_dialogues(args.dataset, "train")[0]
    with tempfile.TemporaryDirectory() as name:
        save_tiny_backbone(rows, Path(name) / "base")
        small, large = (train(rows, times * args.dialogues, Path(name)) for times in (1, 10))
    print(f"{machine()}\n{args.dialogues} dialogues, then {10 * args.dialogues}")
    for stage in small:
        for measure, first in small[stage].items():
            print(f"{stage}, {measure}: {first}, then {large[stage][measure]} ({large[stage][measure] / first:.2f}×)")


if __name__ == "__main__":
    main()
