"""Train a reader: `python recipes/train_reader.py --examples mine.tsv --output_dir my-reader`. See `--help`."""

from chai_hf.app.cli import run
from chai_hf.training.reader.train import main

if __name__ == "__main__":
    raise SystemExit(run(main))
