"""Plain transformers in fp32: `generate` with five return sequences, then one more pass to embed them."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from chai_hf.model.proposer.adapter import merged_copy

UTTERANCES = 5


class Baseline:
    """Has the seller's weights, prompts and sampling settings, so its replies are as long.

    It reads, guards and scores nothing: only the pipeline is charged for those.
    """

    def __init__(self, seller: Any) -> None:
        self.seller, self.prompter = seller, seller.proposer.prompter
        self.model = merged_copy(seller.model.language_model, torch.float32)
        self.endings = [token for token in range(len(seller.tokenizer)) if self.prompter.ends_line(token)]

    @torch.no_grad()
    def __call__(self, prompts: Sequence[list[int]]) -> torch.Tensor:
        """The embeddings of five samples for each prompt."""
        width, padding, config = max(map(len, prompts)), self.seller.tokenizer.eos_token_id, self.seller.model.config
        tokens = torch.tensor([[padding] * (width - len(row)) + row for row in prompts], device=self.model.device)
        mask = tokens.new_tensor([[0] * (width - len(row)) + [1] * len(row) for row in prompts])
        said = self.model.generate(
            tokens,
            attention_mask=mask,
            do_sample=True,
            temperature=config.sampling_temperature,
            top_k=config.sampling_top_k,
            num_return_sequences=UTTERANCES,
            max_new_tokens=config.max_reply_tokens,
            eos_token_id=self.endings,
            pad_token_id=padding,
        )
        mask = torch.cat([mask.repeat_interleave(UTTERANCES, 0), said[:, width:] != padding], dim=1)
        positions = (mask.cumsum(1) - 1).clamp(min=0)
        hidden = self.model.base_model(said, attention_mask=mask, position_ids=positions, use_cache=False)
        return hidden.last_hidden_state[:, width:].mean(1)

    def prompt(self, dialogue: Mapping[str, Any]) -> list[int]:
        """The context and the seller's mark."""
        _, state = self.seller.preprocess(dialogue)
        return self.prompter.prompt(state)
