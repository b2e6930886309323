"""The critic: its networks, what they see, and its scores."""

import importlib
from typing import Any


def __getattr__(name: str) -> Any:
    """The model and its output can be imported from here. They load late, as the config needs `features` first."""
    if name not in ("ChaiCriticModel", "ChaiCriticOutput"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.model"), name)
