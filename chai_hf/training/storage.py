"""Files that are whole or absent, whenever a run is killed."""

import hashlib
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from accelerate import PartialState
from transformers import TrainerCallback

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


@contextmanager
def whole_folder(target: Path) -> Iterator[Path]:
    """Yield a scratch folder that takes the name `target` only once all of it is on disk."""
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=".partial-", dir=target.parent))
    try:
        yield scratch
        _flush(scratch)
        scratch.chmod(target.parent.stat().st_mode & 0o777)
        try:
            scratch.rename(target)
        except OSError:
            if not target.is_dir():  # else another run has just written the same thing
                raise
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def last_whole_checkpoint(folder: str | Path) -> str | None:
    """The newest checkpoint in `folder` that every process finished writing."""
    whole = [mark.parent for mark in Path(folder).glob(f"checkpoint-*/{_WHOLE}")]
    return str(max(whole, key=lambda path: int(re.sub(r"\D", "", path.name)))) if whole else None


class MarkWholeCheckpoints(TrainerCallback):
    """Marks a checkpoint as whole once every process has written its part. Keep two, so that one is always whole."""

    def on_save(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        PartialState().wait_for_everyone()
        if args.should_save:
            newest = Path(args.output_dir) / f"checkpoint-{state.global_step}"
            _flush(newest)
            (newest / _WHOLE).touch()


def _flush(folder: Path) -> None:
    for path in folder.rglob("*"):
        if path.is_file():
            with path.open("r+b") as file:
                os.fsync(file.fileno())
