"""`ChaiCriticModel`: the proposing language model, the Q-heads and their target."""

import copy
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from transformers import AutoModel, AutoModelForCausalLM, PreTrainedModel
from transformers.utils import ModelOutput, can_return_tuple

from chai_hf.dialogue.state import State
from chai_hf.model import checkpoint, hub
from chai_hf.model.config import ChaiCriticConfig
from chai_hf.model.critic.features import ACT, ASK, BID, DRAWN, PADDING, PRICE, TEXT
from chai_hf.model.critic.known_values import DealHeads
from chai_hf.model.critic.networks import Heads, PricePolicy, QHeads, TextProjection
from chai_hf.model.critic.words import SIGNS, BuyerWords, SellerWords
from chai_hf.model.options import refuse_others
from chai_hf.model.proposer.adapter import add_adapter
from chai_hf.reading.reader import Reader
from chai_hf.speaking.guard.meaning import Guard

_ALWAYS_SAVED = dict.fromkeys(("safe_serialization", "save_peft_format", "save_original_format"), True)


@dataclass
class ChaiCriticOutput(ModelOutput):
    """Scores of a batch of states. Rows that hold no candidate have minus infinity.

    Args:
        q_values: (states, candidates, networks).
        scores: (states, candidates): the least of the networks.
        policy_q: For BRAC, the score of each state's first candidate at a price drawn from the policy.
        policy_kl: For BRAC, the policy's divergence from its prior in each state.
    """

    q_values: Any = None
    scores: Any = None
    policy_q: Any = None
    policy_kl: Any = None


class ChaiCriticModel(PreTrainedModel):
    """A seller: a frozen language model that proposes and embeds, and Q-heads that score.

    `ChaiCriticModel.from_proposer` starts one over a fine-tuned proposer. `tokenizer`, when set, is saved with it.
    """

    config_class = ChaiCriticConfig
    main_input_name = "states"
    _supports_sdpa = True

    def __init__(self, config: ChaiCriticConfig, language_model: Any = None, tokenizer: Any = None) -> None:
        super().__init__(config)
        self.q_heads: Heads = (DealHeads if config.known_values else QHeads)(config)
        self.buyer_words = BuyerWords(config.words_width) if config.known_values else None
        self.seller_words = None if config.wording_width is None else SellerWords(config.wording_width)
        self.price_policy = PricePolicy(config.head_size) if config.learns_prices else None
        self.method_heads = torch.nn.ModuleDict()  # a method's own, which serve only in training
        self.post_init()
        # What follows comes after `post_init`, which would initialise it again.
        self.target_heads = copy.deepcopy(self.q_heads).requires_grad_(False)
        self.language_model = language_model or AutoModelForCausalLM.from_config(config.text_config)
        if config.lora_rank and not hasattr(self.language_model, "peft_config"):
            add_adapter(self.language_model, config.lora_rank, config.lora_depth)
        self.language_model.requires_grad_(False).eval()
        width = self.language_model.get_output_embeddings().weight.shape[1]
        self.state_text = TextProjection(width, config.text_features)
        self.action_text = TextProjection(width, config.text_features)
        self.tokenizer = tokenizer

    @cached_property
    def reader(self) -> Reader:
        """What reads the turns, and is saved with the seller. Until one is set, the default."""
        return Reader.from_pretrained()

    @cached_property
    def guard(self) -> Guard:
        """The guard on meaning: the one that a merged seller holds, or else the default."""
        return Guard.from_pretrained()

    def describe(self, state: State) -> np.ndarray:
        """A state as `forward` takes it."""
        return self.q_heads.describe(state, self.buyer_words(state) if self.buyer_words else np.zeros(SIGNS))

    def _init_weights(self, module: torch.nn.Module) -> None:
        """The heads keep torch's own initialisation."""

    @property
    def dtype(self) -> torch.dtype:
        """The backbone's. The critic and the adapter stay in fp32, so that close scores keep their order."""
        return self.language_model.dtype

    def _apply(self, fn: Callable[[torch.Tensor], torch.Tensor], recurse: bool = True) -> "ChaiCriticModel":
        """`half()` and `to(dtype)` cast the backbone alone; a move takes everything along."""
        own = checkpoint.own_weights(self, True).values()
        exact = {id(tensor) for weight in own for tensor in (weight, weight.grad)}

        def convert(tensor: torch.Tensor) -> torch.Tensor:
            changed = fn(tensor)
            return tensor.to(changed.device) if id(tensor) in exact and changed.dtype != tensor.dtype else changed

        return super()._apply(convert, recurse)

    def train(self, mode: bool = True) -> "ChaiCriticModel":
        """Set the heads' mode. The language model stays in eval mode."""
        self.training = mode
        for module in self.children():
            if module is not self.language_model:
                module.train(mode)
        return self

    @can_return_tuple
    def forward(
        self,
        states: torch.Tensor,
        embeddings: torch.Tensor,
        candidates: torch.Tensor,
        target: bool = False,
        with_policy: bool = False,
    ) -> ChaiCriticOutput:
        """Score candidates.

        Args:
            states: (states, features), from `describe`.
            embeddings: (states, texts, width): the context's embedding, then the utterances'.
            candidates: (states, candidates, columns), from `scoring.rows_of`.
            target: Use the target heads.
            with_policy: Add BRAC's terms. They come from here so that distributed training sees the policy used.
        """
        states, candidates = states.float(), candidates.float()
        texts = torch.cat([self.state_text(embeddings[:, :1]), self.action_text(embeddings[:, 1:])], dim=1)
        if self.training and not target:  # plain wording has no embedding, so a blank one must be familiar
            texts = texts * (torch.rand(*texts.shape[:2], 1, device=texts.device) >= self.config.text_dropout)
        q_values = self._q_values(self.target_heads if target else self.q_heads, states, texts, candidates)
        policy_q = policy_kl = None
        if with_policy and self.price_policy is not None:
            policy = self.price_policy(states)
            first = candidates[:, :1].clone()
            first[:, 0, PRICE] = self._within_range(policy.rsample()[:, None], states)[:, 0]
            policy_q = self._q_values(self.target_heads, states, texts, first).amin(-1)[:, 0]
            policy_kl = torch.distributions.kl_divergence(policy, self.price_policy.prior(states))
        return ChaiCriticOutput(q_values, q_values.amin(-1), policy_q, policy_kl)

    def with_policy_prices(self, states: torch.Tensor, candidates: torch.Tensor) -> torch.Tensor:
        """For BRAC, the candidates with each drawn price drawn again from the policy; otherwise as they are.

        Under the rules none falls below the lowest of those drawn before, which the rules are known to allow.
        """
        if self.price_policy is None:
            return candidates
        prices = self._within_range(self.price_policy(states).sample(candidates.shape[1:2]).T, states)
        candidates, drawn = candidates.clone(), candidates[..., DRAWN] > 0
        if self.config.rules:
            prices = prices.maximum(candidates[..., PRICE].where(drawn, torch.inf).amin(1, keepdim=True))
        candidates[..., PRICE] = torch.where(drawn, prices, candidates[..., PRICE])
        return candidates

    @torch.no_grad()
    def update_target(self, tau: float) -> None:
        """Q̄ ← (1 − τ) Q̄ + τ Q."""
        for slow, fast in zip(self.target_heads.parameters(), self.q_heads.parameters(), strict=True):
            slow.lerp_(fast, tau)

    def _within_range(self, prices: torch.Tensor, states: torch.Tensor) -> torch.Tensor:
        prices = prices.clamp(min=0.01)
        return prices.maximum(states[:, BID, None]).minimum(states[:, ASK, None]) if self.config.rules else prices

    def _q_values(
        self, heads: torch.nn.Module, states: torch.Tensor, texts: torch.Tensor, candidates: torch.Tensor
    ) -> torch.Tensor:
        owner, place = (candidates[..., ACT] != PADDING).nonzero(as_tuple=True)
        rows = candidates[owner, place]
        utterance = texts[owner, rows[:, TEXT].long()] * (rows[:, TEXT, None] > 0)
        values = heads(states[owner], rows, texts[owner, 0], utterance)
        return values.new_full((*candidates.shape[:2], values.shape[1]), -torch.inf).index_put((owner, place), values)

    @classmethod
    def from_proposer(cls, proposer: str | os.PathLike[str], **settings: Any) -> "ChaiCriticModel":
        """An untrained critic over a proposer: one fine-tuned alone, in a folder, or that of any seller.

        `settings` are fields of `SellerSettings`, and the options of `from_pretrained`.
        """
        return checkpoint.start_from_proposer(cls, proposer, settings)

    @classmethod
    def from_pretrained(
        cls,
        pretrained_model_name_or_path: str | os.PathLike[str],
        *,
        config: Any = None,
        output_loading_info: bool = False,
        **kwargs: Any,
    ) -> Any:
        """Load a seller from a folder or the Hub, and its base model if it is an adapter.

        Takes the Hub's usual options, `dtype`, `device_map` and `attn_implementation` for the backbone, and overrides
        of the config. It refuses any other, and weights that do not all match, so the loading info lists none.
        """
        model = checkpoint.load(cls, pretrained_model_name_or_path, config, kwargs)
        info: dict[str, Any] = {f"{kind}_keys": set() for kind in ("missing", "unexpected", "mismatched")}
        return (model, info | {"error_msgs": []}) if output_loading_info else model

    def save_pretrained(
        self,
        save_directory: str | os.PathLike[str],
        is_main_process: bool = True,
        merge: bool = False,
        *,
        state_dict: dict[str, torch.Tensor] | None = None,
        max_shard_size: int | str = checkpoint.SHARD,
        push_to_hub: bool = False,
        repo_id: str | None = None,
        **kwargs: Any,
    ) -> None:
        """Save the adapter, the heads, the tokenizer and a card. With `merge`, the folder holds every model too."""
        pushing = {name: kwargs.pop(name) for name in hub.OPTIONS if name in kwargs}
        refuse_others(kwargs, _ALWAYS_SAVED, ("save_function",), ["merge", "push_to_hub", "repo_id", *hub.OPTIONS])
        if is_main_process:
            checkpoint.save(self, save_directory, merge, max_shard_size, state_dict)
            if push_to_hub:
                repo_id = repo_id or os.path.basename(os.path.abspath(save_directory))
                self.push_to_hub(repo_id, merge=merge, max_shard_size=max_shard_size, **pushing)

    def push_to_hub(self, repo_id: str, merge: bool = False, **options: Any) -> Any:
        """Upload what `save_pretrained` writes, and nothing else. See `chai_hf.model.hub.push` for the options."""
        return hub.push(self, repo_id, merge, **options)

    @classmethod
    def register_for_auto_class(cls, auto_class: Any = "AutoModel") -> None:
        """Do nothing: a saved seller points to the installed package, and holds no copy of its source."""


AutoModel.register(ChaiCriticConfig, ChaiCriticModel, exist_ok=True)
