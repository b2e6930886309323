"""What lets a killed run go on: names for cached work, and marks on whole checkpoints."""

import hashlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from accelerate import PartialState
from transformers import TrainerCallback

from chai_hf.files import flush_folder

_WHOLE = "complete"


def fingerprint(*parts: Any) -> str:
    """A short digest of JSON values and files. An iterator is digested item by item."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, Path):
            with part.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        else:
            for item in part if isinstance(part, Iterator) else [part]:
                digest.update(json.dumps(item, sort_keys=True, default=str).encode())
    return digest.hexdigest()[:16]


def last_whole_checkpoint(folder: str | Path) -> str | None:
    """The newest checkpoint in `folder` that every process finished writing."""
    whole = [mark.parent for mark in Path(folder).glob(f"checkpoint-*/{_WHOLE}")]
    return str(max(whole, key=lambda path: int(re.sub(r"\D", "", path.name)))) if whole else None


class MarkWholeCheckpoints(TrainerCallback):
    """Marks a checkpoint as whole once every process has written its part. Keep two, so that one is always whole."""

    def on_save(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        mark_whole(Path(args.output_dir) / f"checkpoint-{state.global_step}", args)


def mark_whole(checkpoint: Path, args: Any) -> None:
    """Every process must call this, once it has written its part."""
    PartialState().wait_for_everyone()
    if args.should_save:
        flush_folder(checkpoint)
        (checkpoint / _WHOLE).touch()
