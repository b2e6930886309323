"""trl's `SFTTrainer`, with several replies behind one prompt, and logits only where there are labels."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence
from trl import SFTTrainer

from chai_hf.model.proposer.prompt import IGNORED


@dataclass
class LessonCollator:
    """Batches lessons. A lesson's `branches`, if it has them, is 0 for its prompt and numbers the replies that follow.

    `packed` lays a batch out in one row, where a reply sees only its own prompt. Otherwise each reply gets a row.
    """

    padding: int
    packed: bool

    def __call__(self, lessons: Sequence[Mapping[str, list[int]]]) -> dict[str, torch.Tensor]:
        tables = [
            torch.tensor([item["input_ids"], item["labels"], item.get("branches") or [0] * len(item["labels"])]).T
            for item in lessons
        ]
        if not self.packed:
            rows = [
                table[(table[:, 2] == 0) | (table[:, 2] == reply)]
                for table in tables
                for reply in range(1, max(1, int(table[-1, 2])) + 1)
            ]
            return {
                name: pad_sequence([row[:, column] for row in rows], True, padding)
                for column, (name, padding) in enumerate([("input_ids", self.padding), ("labels", IGNORED)])
            }
        tokens, labels, branches = torch.cat(tables).T
        together = torch.block_diag(*(torch.ones(len(table), len(table), dtype=torch.bool) for table in tables))
        sees = (together & ((branches == 0) | (branches == branches[:, None]))).tril()
        return {"input_ids": tokens[None], "labels": labels[None], "sees": sees[None]}


@torch.no_grad()
def can_pack(model: Any) -> bool:
    """Whether the model gives a packed reply the logits of a plain pass. Recurrent ones and ALiBi do not."""
    lesson = {"input_ids": [5, 6, 7, 8, 9, 10], "labels": [0] * 6, "branches": [0, 0, 1, 1, 2, 2]}
    batch = {name: value.to(model.device) for name, value in LessonCollator(0, True)([lesson]).items()}
    expected = model(input_ids=batch["input_ids"][:, [0, 1, 4, 5]], use_cache=False).logits[0, -2:].float()
    try:
        found = model(**_model_inputs(batch, model.dtype)).logits[0, -2:].float()
    except Exception:  # an architecture can refuse a mask of four dimensions in any way
        return False
    return bool((found - expected).norm() < (1e-4 if model.dtype == torch.float32 else 2e-2) * expected.norm())


def _model_inputs(batch: Mapping[str, Any], dtype: torch.dtype) -> dict[str, Any]:
    inputs = {"input_ids": batch["input_ids"], "use_cache": False}
    if "sees" in batch:
        inputs["attention_mask"] = torch.where(batch["sees"], 0.0, torch.finfo(dtype).min / 2).to(dtype)[:, None]
        inputs["position_ids"] = batch["sees"].sum(-1) - 1
    return inputs


class ProposerTrainer(SFTTrainer):
    """On a CPU, trl scores every position, twice. Half of a lesson is its prompt, which has no labels."""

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
        given = _model_inputs(inputs, backbone.dtype)
        if "logits_to_keep" in inspect.signature(type(backbone).forward).parameters and self.args.n_gpu < 2:
            logits = model(**given, logits_to_keep=wanted).logits
        else:
            logits = model(**given).logits[:, wanted]
        return torch.nn.functional.cross_entropy(
            logits.flatten(0, 1).float(), following[:, wanted].flatten(), ignore_index=IGNORED, reduction="sum"
        )

    def _save(self, output_dir: str | None = None, state_dict: Any = None) -> None:
        """The adapter alone. Left to itself, peft asks the Hub at every save whether the vocabulary has changed."""
        model = self.accelerator.unwrap_model(self.model)
        model.save_pretrained(output_dir or self.args.output_dir, save_embedding_layers=False)
