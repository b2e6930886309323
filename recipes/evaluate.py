"""Play a seller in the arena: `python recipes/evaluate.py --model FOLDER --dataset FILE`. See `--help`."""

import sys
from pathlib import Path

if __name__ == "__main__":
    # With this folder on the path, this file would pass for the `evaluate` library.
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != Path(__file__).resolve().parent]

    from chai_hf.app.cli import main

    raise SystemExit(main(["eval", *sys.argv[1:]]))
