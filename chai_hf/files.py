"""Where the package keeps what it ships, and what it caches."""

import os
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent

DEFAULT_MODEL = str(_PACKAGE / "seller")
"""The trained seller that ships with the package."""
DEFAULT_READER = str(_PACKAGE / "default_reader")
"""The reader of any seller that was saved without one of its own."""


def shipped(folder: str) -> Path:
    """`recipes` or `model_cards`: inside an installed package, and beside it in a checkout."""
    return _PACKAGE / folder if (_PACKAGE / folder).is_dir() else _PACKAGE.parent / folder


def cache_home() -> Path:
    """`CHAI_HF_CACHE`, or `chai_hf` in the Hugging Face cache."""
    from huggingface_hub.constants import HF_HOME

    return Path(os.environ.get("CHAI_HF_CACHE") or Path(HF_HOME) / "chai_hf")
