"""A linear layer with int8 weights, run by the kernel: within its own forward pass, or inside any torch module."""

import ctypes
from contextlib import suppress
from typing import Any

import torch

from chai_hf.model.proposer.adapter import merged_weight
from chai_hf.model.proposer.backends.kernel import Kernel, Linear, Unsupported, load_kernel

_ROWS_AT_ONCE = 96  # their inputs stay in the second-level cache
_LEAST_WIDTH = 128


class KernelLinear(torch.nn.Module):
    """Frozen layers that share an input, stacked, with each output's weights rounded to int8. For a CPU."""

    def __init__(self, kernel: Kernel, *modules: Any) -> None:
        super().__init__()
        weights = [merged_weight(module) for module in modules]
        biases = [
            torch.zeros(len(weight)) if module.bias is None else module.bias.detach()
            for module, weight in zip(modules, weights, strict=True)
        ]
        weight = weights[0] if len(weights) == 1 else torch.cat(weights)
        (outputs, inputs), panel, span = weight.shape, kernel.panel, kernel.span
        padded, long = -(-outputs // panel) * panel, -(-inputs // span) * span
        packed = torch.zeros(padded, long, dtype=torch.int8)
        scale, bias = torch.zeros(2, padded, dtype=torch.float32)
        bias[:outputs] = torch.cat(biases)
        for start in range(0, outputs, 1024):  # in slices, as a vocabulary's matrix is large
            part = weight[start : start + 1024].float()
            scale[start : start + len(part)] = step = part.abs().amax(1).clamp(min=1e-20) / 127
            packed[start : start + len(part), :inputs] = (part / step[:, None]).round()
        packed.view(torch.uint8).add_(kernel.weight_offset)
        packed = packed.view(torch.int32).view(-1, panel, long // 4).transpose(1, 2).contiguous()
        self.held = packed, scale, bias
        self.layer = Linear(*(part.data_ptr() for part in self.held), outputs, inputs)
        self._kernel, self._long = kernel, long

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        """In fp32. A row's result does not depend on the other rows."""
        rows, layer = inputs.float().reshape(-1, self.layer.inputs).contiguous(), self.layer
        outputs, rounded = rows.new_empty(len(rows), layer.outputs), rows.new_empty(_ROWS_AT_ONCE, self._long // 2)
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            self._kernel.linear(
                ctypes.addressof(layer),
                min(_ROWS_AT_ONCE, len(rows) - start),
                rows.data_ptr() + 4 * start * layer.inputs,
                rounded.data_ptr(),
                outputs.data_ptr() + 4 * start * layer.outputs,
                torch.get_num_threads(),
            )
        return outputs.view(*inputs.shape[:-1], layer.outputs)


def run_by_kernel(encoder: torch.nn.Module) -> None:
    """Replace the wide linear layers of a frozen module on the CPU, in place. With no kernel, it stays as it is."""
    with suppress(Unsupported):
        for name, module in list(encoder.named_modules()):
            if type(module) is torch.nn.Linear and min(module.weight.shape) >= _LEAST_WIDTH:
                encoder.set_submodule(name, KernelLinear(load_kernel(16, 1, ()), module))
