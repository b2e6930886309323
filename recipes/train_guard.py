"""Train a guard: `python recipes/train_guard.py --examples mine.tsv --output_dir my-guard`. See `--help`."""

from chai_hf.app.cli import run
from chai_hf.training.guard.train import main

if __name__ == "__main__":
    raise SystemExit(run(main))
