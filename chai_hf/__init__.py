"""A seller that haggles for its owner, learned offline from past chats.

Importing the package registers `pipeline("chai-negotiation")`, and the seller with `AutoConfig` and `AutoModel`.
"""

import importlib
import sys
from pathlib import Path
from typing import Any

__version__ = "0.2.0"

_EXPORTS = {
    "ChaiCriticConfig": "model.config",
    "ChaiCriticModel": "model.critic",
    "ChaiNegotiationPipeline": "pipeline",
    "ChaiTrainer": "training.trainer",
    "ChaiTrainingArguments": "training.arguments",
    **dict.fromkeys(("ChatProposer", "ProposerUnavailable"), "speaking.chat"),
    "DEFAULT_MODEL": "files",
    "estimate_revenue": "evaluation.estimate",
    "load_dialogues": "data.load",
    "read_price": "reading.prices",
    "Reader": "reading.reader",
    **dict.fromkeys(("Amount", "Question", "Reading"), "dialogue.reading"),
}
__all__ = list(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module 'chai_hf' has no attribute {name!r}")
    return getattr(importlib.import_module(f"chai_hf.{_EXPORTS[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_EXPORTS})


# Registering imports torch, which takes seconds. The `chai-hf` command does that only for the jobs that need it.
if Path(next(iter(sys.argv), "")).stem != "chai-hf":
    importlib.import_module("chai_hf.pipeline")
