"""Linear layers in oneDNN's pre-packed form. With few rows, the stock product mostly re-arranges weights."""

from typing import Any

import torch
from transformers.pytorch_utils import Conv1D

from chai_hf.model.proposer.adapter import merged_weight
from chai_hf.model.proposer.backends.kernel import Unsupported


class PrepackedLinear(torch.nn.Module):
    """A frozen fp32 linear layer. The operators are private to torch, so `prepack` tries them first."""

    def __init__(self, module: Any) -> None:
        super().__init__()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(merged_weight(module).float().contiguous(), 5)
        self.offset = None if module.bias is None else module.bias.detach()

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        """The same as the layer that this replaces."""
        return torch.ops.mkldnn._linear_pointwise(inputs.contiguous(), self.packed, self.offset, "none", [], "")


def prepack(language_model: Any) -> None:
    """Replace every linear layer of an fp32 model on a CPU, in place."""
    try:
        trial = torch.nn.utils.skip_init(torch.nn.Linear, 8, 8, bias=False)
        torch.nn.init.eye_(trial.weight)
        works = torch.equal(PrepackedLinear(trial)(torch.ones(2, 8)), torch.ones(2, 8))
    except (AttributeError, RuntimeError):
        works = False
    if not works:
        raise Unsupported("this build of torch has no pre-packed layers")
    for name in [name for name, module in language_model.named_modules() if type(module) in (torch.nn.Linear, Conv1D)]:
        language_model.set_submodule(name, PrepackedLinear(language_model.get_submodule(name)))
