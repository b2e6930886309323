"""Train a seller: `accelerate launch recipes/train_cql.py --dataset FILE --output_dir FOLDER`. See `--help`."""

from chai_hf.app.cli import run
from chai_hf.training.recipe import main

if __name__ == "__main__":
    raise SystemExit(run(main))
