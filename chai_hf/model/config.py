"""The configuration of a seller."""

import copy
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from transformers import AutoConfig, PreTrainedConfig

from chai_hf.model.critic.features import ADDED
from chai_hf.speaking.script import DIALOGUE_SCRIPT, check_script_version

FORMAT_VERSION = 3
WORDINGS = ("natural", "strict")


@dataclass
class SellerSettings:
    """The choices that shape a seller's candidates and critic. They are saved with it, as attributes of its config."""

    method: str = field(
        default="cql", metadata={"help": "cql, prop, brac, iql, or your own as file.py:Class or module:Class."}
    )
    rules: bool = field(
        default=True, metadata={"help": "Keep the owner's rules. Without them it is the method as published."}
    )
    wording: str = field(
        default="natural", metadata={"help": "The guard that it serves with: natural, or strict (a fixed vocabulary)."}
    )
    counter_prices: int = field(default=5, metadata={"help": "Counter prices that a reply chooses among."})
    lowest_price_share: float = field(
        default=0.7,
        metadata={"help": "Prices are drawn from this share of the last ask up to all of it; 0 spans the whole gap."},
    )
    known_values: bool = field(
        default=False,
        metadata={
            "help": "Learn only the chance and price of a deal. This critic heeds the pace and both sides' words."
        },
    )
    text_features: int = field(
        default=4, metadata={"help": "Dimensions that each text embedding is projected to; 0 ignores all words."}
    )
    text_dropout: float = field(default=0.5, metadata={"help": "The share of embeddings that are blanked in training."})
    derived_features: bool = field(
        default=True, metadata={"help": "Show the critic gaps, concessions, agreement and the turn."}
    )
    head_size: int = field(default=256, metadata={"help": "The width of the two hidden layers of each Q-network."})
    num_critics: int = field(default=2, metadata={"help": "Q-networks; a score is the least of them."})
    max_reply_tokens: int = field(default=56, metadata={"help": "The most tokens in a sampled utterance."})
    sampling_temperature: float = field(default=0.8, metadata={"help": "The proposer's temperature."})
    sampling_top_k: int = field(default=20, metadata={"help": "The proposer samples among this many likeliest tokens."})

    def __post_init__(self) -> None:
        for name, valid, wanted in [
            ("wording", self.wording in WORDINGS, " or ".join(WORDINGS)),
            ("lowest_price_share", 0 <= self.lowest_price_share <= 1, "from 0 to 1"),
            ("text_features", self.text_features >= 0, "0 or more"),
            ("text_dropout", 0 <= self.text_dropout < 1, "at least 0 and below 1"),
            *((name, getattr(self, name) > 0, "above 0") for name in _POSITIVE),
        ]:
            if not valid:
                raise ValueError(f"{name}: must be {wanted}, not {getattr(self, name)!r}")


_POSITIVE = ("counter_prices", "head_size", "num_critics", "max_reply_tokens", "sampling_temperature", "sampling_top_k")


def method_name(method: str) -> str:
    """A method as a saved seller names it: without the file or module, so that a seller can have no code run."""
    return method.rpartition(":")[2]


class ChaiCriticConfig(PreTrainedConfig):
    """The language model's config, where its weights come from, and every field of `SellerSettings`.

    Args:
        text_config: The language model's config, or its dict.
        base_model: The backbone's Hub id or folder. With `None`, checkpoints hold the whole language model.
        base_revision: The backbone's commit.
        lora_rank: The rank of the adapter over the backbone; 0 for none.
        lora_depth: The share of the backbone's blocks, from the top, that the adapter covers.
        max_context: The most tokens of a dialogue that the proposer reads.
        script_version: That of the script which the proposer learned.
        words_width: That of the reader's embeddings, where the critic found signs in buyers' words; else 0.
        wording_width: The same for the seller's words, and `None` where they showed no effect.
        reads_wording: Known values take the signs in the seller's words, as they do from format 3 on.
        learns_prices: Prices come from a learned policy, as under BRAC.
        added_features: The names in `features.ADDED` that the critic sees; for a new one, all.
        training: The data, settings and results of the run that made the seller, for its card.
    """

    model_type = "chai"
    sub_configs = {"text_config": AutoConfig}

    def __init__(
        self,
        text_config: Any = None,
        base_model: str | None = None,
        base_revision: str | None = None,
        lora_rank: int = 0,
        lora_depth: float = 1.0,
        max_context: int = 512,
        training: dict[str, Any] | None = None,
        format_version: int = FORMAT_VERSION,
        script_version: int = DIALOGUE_SCRIPT,
        words_width: int = 0,
        wording_width: int | None = None,
        reads_wording: bool | None = None,
        learns_prices: bool | None = None,
        added_features: list[str] | None = None,
        **kwargs: Any,
    ) -> None:
        if format_version > FORMAT_VERSION:
            raise ValueError(
                f"this seller was saved in format {format_version}, and this chai-hf reads up to format "
                f"{FORMAT_VERSION}; upgrade chai-hf"
            )
        check_script_version(script_version, "this seller")
        self.script_version, self.words_width = script_version, words_width
        self.wording_width = wording_width
        self.reads_wording = format_version > 2 if reads_wording is None else reads_wording
        self.learns_prices = kwargs.get("method") == "brac" if learns_prices is None else learns_prices
        self.added_features = list(ADDED if format_version > 2 else ()) if added_features is None else added_features
        if unknown := sorted({*self.added_features} - ADDED.keys()):
            raise ValueError(f"this seller's critic sees {unknown[0]!r}, which this chai-hf lacks; upgrade chai-hf")
        if not isinstance(text_config, PreTrainedConfig):
            text_config = AutoConfig.for_model(**({"model_type": "gpt2"} | (text_config or {})))
        self.text_config = copy.deepcopy(text_config)  # the parent class resets its attention, which a live model needs
        self.base_model, self.base_revision = base_model, base_revision
        self.lora_rank, self.lora_depth = lora_rank, lora_depth
        self.max_context, self.training, self.format_version = max_context, training or {}, format_version
        chosen = {item.name: kwargs.pop(item.name) for item in fields(SellerSettings) if item.name in kwargs}
        for name, value in asdict(SellerSettings(**chosen)).items():
            setattr(self, name, value)
        super().__init__(**kwargs)

    @classmethod
    def register_for_auto_class(cls, auto_class: Any = "AutoConfig") -> None:
        """Do nothing: a saved seller points to the installed package, and holds no copy of its source."""


AutoConfig.register(ChaiCriticConfig.model_type, ChaiCriticConfig, exist_ok=True)
