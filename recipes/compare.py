"""Train variants of a seller from one proposer, play each in the arena, and print a table. See `--help`."""

import argparse
import json
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# For each variant: its training arguments, its arguments in the arena, and its seeds.
VARIANTS = {
    "cql": ("--config seller", "", 3),
    "prop": ("--config prop", "", 3),
    "brac": ("--config brac", "", 3),
    "no_text": ("--config no_text", "", 1),
    "1_utterance": ("--config seller", "--num_utterances 1", 1),
    "10_utterances": ("--config seller", "--num_utterances 10", 1),
    "no_rules": ("--config seller", "--no_rules", 1),
}


def chai_hf(*arguments: object) -> None:
    """Run a command in a process of its own."""
    if subprocess.run([sys.executable, "-m", "chai_hf", *map(str, arguments)]).returncode:
        raise SystemExit("a run failed, for the reason above; the same command goes on from there")


def main() -> None:
    """Do the runs that `output_dir` lacks."""
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--dataset", required=True, help="to train on")
    parser.add_argument("--eval_dataset", required=True, help="where the arena's listings come from")
    parser.add_argument("--proposer", required=True, help="the folder of a proposer, or of a seller")
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    parser.add_argument("--episodes", type=int, default=100, help="for each run and buyer")
    parser.add_argument("--buyers", nargs="*", default=[], help="as for `chai-hf eval`")
    parser.add_argument("--batch_size", type=int, default=16, help="episodes played at once")
    parser.add_argument("--jobs", type=int, default=1, help="runs at once")
    parser.add_argument("--output_dir", type=Path, default=Path("runs/compare"))
    parser.epilog = "Other arguments go to training."
    args, for_training = parser.parse_known_args()
    runs = [(name, seed) for name in args.variants for seed in range(VARIANTS[name][2])]
    sellers = {run: args.output_dir / f"{VARIANTS[run[0]][0].split()[-1]}-{run[1]}" for run in runs}

    def train(run: tuple[str, int]) -> None:
        if not (sellers[run] / "config.json").exists():
            given = ["--dataset", args.dataset, "--proposer", args.proposer, "--output_dir", sellers[run]]
            chai_hf("train", *VARIANTS[run[0]][0].split(), *given, "--seed", run[1], *for_training)

    def play(run: tuple[str, int]) -> dict[str, dict[str, dict[str, float]]]:
        folder = args.output_dir / f"arena-{run[0]}-{run[1]}"
        given = ["--dataset", args.eval_dataset, "--model", sellers[run], "--episodes", args.episodes]
        given += ["--sellers", "chai", "--floor", 0, "--batch_size", args.batch_size, "--output_dir", folder]
        given += ["--buyers", *args.buyers] if args.buyers else []
        chai_hf("eval", *VARIANTS[run[0]][1].split(), *given)
        return json.loads((folder / "results.json").read_text(encoding="utf-8"))["sellers"]["chai"]

    train(runs[0])  # alone, as it makes the proposals that the others reuse
    with ThreadPoolExecutor(args.jobs) as pool:
        list(pool.map(train, {folder: run for run, folder in sellers.items()}.values()))
        results = dict(zip(runs, pool.map(play, runs), strict=True))

    columns = [("scripted", "revenue"), ("all", "revenue"), ("all", "acceptance"), ("all", "violations")]
    columns = [(pool, measure) for pool, measure in columns if pool in results[runs[0]]]
    print("| variant |", " | ".join(f"{measure}, {pool} buyers" for pool, measure in columns), "|")
    print("|---" * (len(columns) + 1) + "|")
    for name in args.variants:
        seeds = [result for run, result in results.items() if run[0] == name]
        values = [[result[pool][measure]["value"] for result in seeds] for pool, measure in columns]
        cells = [f"{statistics.mean(v):.3f}" + f" ({min(v):.3f} to {max(v):.3f})" * (len(v) > 1) for v in values]
        print(f"| {name} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
