"""A seller that haggles for its owner, learned offline from past chats.

Importing the package registers `pipeline("chai-negotiation")`, and the seller with `AutoConfig` and `AutoModel`.
"""

import importlib
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from chai_hf.chat.model import ChatModel as ChatModel
    from chai_hf.chat.proposer import ChatProposer as ChatProposer
    from chai_hf.data.load import load_dialogues as load_dialogues
    from chai_hf.dialogue.reading import Amount as Amount
    from chai_hf.dialogue.reading import Question as Question
    from chai_hf.dialogue.reading import Reading as Reading
    from chai_hf.evaluation.estimate import estimate_revenue as estimate_revenue
    from chai_hf.files import DEFAULT_MODEL as DEFAULT_MODEL
    from chai_hf.model.config import ChaiCriticConfig as ChaiCriticConfig
    from chai_hf.model.critic.model import ChaiCriticModel as ChaiCriticModel
    from chai_hf.pipeline import ChaiNegotiationPipeline as ChaiNegotiationPipeline
    from chai_hf.reading.prices import read_price as read_price
    from chai_hf.reading.reader import Reader as Reader
    from chai_hf.speaking.proposers import ProposerUnavailable as ProposerUnavailable
    from chai_hf.training.critic.arguments import ChaiTrainingArguments as ChaiTrainingArguments
    from chai_hf.training.critic.methods.base import Method as Method
    from chai_hf.training.critic.trainer import ChaiTrainer as ChaiTrainer
    from chai_hf.training.recipe import train_critic as train_critic

__version__ = "0.2.0"

_EXPORTS = {
    "ChaiCriticConfig": "model.config",
    "ChaiCriticModel": "model.critic.model",
    "ChaiNegotiationPipeline": "pipeline",
    "ChaiTrainer": "training.critic.trainer",
    "ChaiTrainingArguments": "training.critic.arguments",
    "ChatModel": "chat.model",
    "ChatProposer": "chat.proposer",
    "ProposerUnavailable": "speaking.proposers",
    "DEFAULT_MODEL": "files",
    "estimate_revenue": "evaluation.estimate",
    "load_dialogues": "data.load",
    "Method": "training.critic.methods.base",
    "read_price": "reading.prices",
    "Reader": "reading.reader",
    "train_critic": "training.recipe",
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
