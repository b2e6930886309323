"""Users' own rewards, buyers and sellers, named on a command line or in a config."""

import importlib
import runpy
import sys
from collections.abc import Iterable
from typing import Any


def load_object(name: str, kind: str, built_in: Iterable[str]) -> Any:
    """The object that `module:name` or `file.py:name` stands for. Loading a saved seller never calls this."""
    source, _, attribute = name.rpartition(":")
    if not source:
        raise ValueError(
            f"{kind}: {name!r} is unknown; use {', '.join(built_in)}, or your own as file.py:name or module:name"
        )
    sys.path.append(".")
    try:
        return (runpy.run_path(source) if source.endswith(".py") else vars(importlib.import_module(source)))[attribute]
    except (ImportError, OSError, KeyError) as error:
        raise ValueError(f"{kind}: cannot load {attribute!r} from {source!r} ({error}); check both names") from error
    finally:
        sys.path.remove(".")
