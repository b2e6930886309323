"""trl's `SFTTrainer`, with logits computed only where there are labels."""

import inspect
from collections.abc import Mapping
from typing import Any

import torch
from trl import SFTTrainer

from chai_hf.model.prompt import IGNORED


class ProposerTrainer(SFTTrainer):
    """On a CPU, trl scores every position, twice. Half of a lesson is the listing, which has no labels."""

    def compute_loss(
        self, model: Any, inputs: Mapping[str, Any], return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> torch.Tensor:
        """The mean loss per labelled token, over the whole step and all processes."""
        total = self.summed_loss(model, inputs)
        if num_items_in_batch is None:
            return total / (inputs["labels"] != IGNORED).sum().clamp(min=1)
        # Processes average their gradients, and the count already covers them all.
        processes = self.accelerator.num_processes if self.args.average_tokens_across_devices else 1
        return total * processes / torch.as_tensor(num_items_in_batch).clamp(min=1)

    def summed_loss(self, model: Any, inputs: Mapping[str, Any]) -> torch.Tensor:
        """The negative log-likelihood of a batch's labels. Padding is on the right, so it needs no mask."""
        following = inputs["labels"][:, 1:]
        wanted = (following != IGNORED).any(0).nonzero()[:, 0]
        backbone = self.accelerator.unwrap_model(model).get_base_model()
        if "logits_to_keep" in inspect.signature(type(backbone).forward).parameters and self.args.n_gpu < 2:
            logits = model(input_ids=inputs["input_ids"], use_cache=False, logits_to_keep=wanted).logits
        else:
            logits = model(input_ids=inputs["input_ids"], use_cache=False).logits[:, wanted]
        return torch.nn.functional.cross_entropy(
            logits.flatten(0, 1).float(), following[:, wanted].flatten(), ignore_index=IGNORED, reduction="sum"
        )

    def _save(self, output_dir: str | None = None, state_dict: Any = None) -> None:
        """The adapter alone. Left to itself, peft asks the Hub at every save whether the vocabulary has changed."""
        model = self.accelerator.unwrap_model(self.model)
        model.save_pretrained(output_dir or self.args.output_dir, save_embedding_layers=False)
