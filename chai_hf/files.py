"""The package's folders: where they are, and how they are checked, locked and written."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent

DEFAULT_MODEL = str(_PACKAGE / "seller")
"""The trained seller that ships with the package."""
DEFAULT_READER = str(_PACKAGE / "default_reader")
"""The reader of any seller that was saved without one of its own."""
LOCK = ".chai.lock"


def shipped(folder: str) -> Path:
    """`recipes` or `model_cards`: inside an installed package, and beside it in a checkout."""
    return _PACKAGE / folder if (_PACKAGE / folder).is_dir() else _PACKAGE.parent / folder


def cache_home() -> Path:
    """`CHAI_HF_CACHE`, or `chai_hf` in the Hugging Face cache."""
    from huggingface_hub.constants import HF_HOME

    return Path(os.environ.get("CHAI_HF_CACHE") or Path(HF_HOME) / "chai_hf")


def check_folder(folder: str | os.PathLike[str], name: str) -> None:
    """Fail now if files could not be written in `folder`, which need not exist yet. `name` is the setting to blame."""
    path = Path(folder).absolute()
    try:
        nearest = next(place for place in (path, *path.parents) if place.is_symlink() or place.exists())
        if nearest.is_file():
            raise ValueError(f"{name}: {nearest} is a file; give a folder")
        with tempfile.TemporaryFile(dir=nearest, buffering=0) as probe:
            probe.write(b"x")  # a full disk lets an empty file be made
    except OSError as error:
        raise OSError(f"{name}: cannot write in {folder} ({error.strerror}); give another folder") from None


@contextmanager
def locked_folder(folder: str | os.PathLike[str], name: str) -> Iterator[None]:
    """Make `folder`, and keep other runs out of it. The system frees the lock however the process ends."""
    from filelock import FileLock, Timeout

    check_folder(folder, name)
    Path(folder).mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(Path(folder) / LOCK).acquire(blocking=False)
    except Timeout:
        raise OSError(f"{name}: {folder} is in use by another run; wait for it, or give another folder") from None
    with held:
        yield


@contextmanager
def whole_folder(target: Path, update: bool = False, last: str | None = None) -> Iterator[Path]:
    """Yield a scratch folder, whose contents reach `target` only once all of them are on disk.

    Args:
        target: By default it appears in one step, and is left alone if another run has just written it.
        update: Replace entries of `target` one by one, each in one step, and keep its others.
        last: In an update, the file that says the set is whole. It is absent while old and new entries mix.
    """
    home = target if update else target.parent
    home.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=home, ignore_cleanup_errors=True) as name:
        scratch = Path(name) / "new"
        scratch.mkdir()
        yield scratch
        flush_folder(scratch)
        if update:
            _move_entries(scratch, target, last)
            return
        try:
            scratch.rename(target)
        except OSError:
            if not target.is_dir():
                raise


def flush_folder(folder: Path) -> None:
    """Wait until every file under `folder` is on disk."""
    for path in folder.rglob("*"):
        if path.is_file():
            with path.open("r+b") as file:
                os.fsync(file.fileno())


def _move_entries(scratch: Path, target: Path, last: str | None) -> None:
    if last:
        (target / last).unlink(missing_ok=True)
    for path in sorted(scratch.iterdir(), key=lambda path: path.name == last):
        old = target / path.name
        if path.is_dir() and os.path.lexists(old):  # no folder can be renamed over a full one
            old.rename(scratch.with_name(f"old-{path.name}"))
        elif old.is_file():
            shutil.copymode(old, path)
        path.replace(old)
