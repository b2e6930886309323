"""Weights at a few bits each, so that the whole reader fits in a seller's folder and needs no download."""

from collections.abc import Mapping

import numpy as np
import torch

_GROUP = 32
_SMALL = 50_000


def pack(weight: torch.Tensor, bits: int) -> dict[str, torch.Tensor]:
    """Round each group of weights to 2**bits levels between its least and its greatest, a bit plane to a row."""
    groups = weight.detach().float().cpu().reshape(-1, _GROUP)
    low = groups.amin(1, keepdim=True).half()
    step = ((groups.amax(1, keepdim=True) - low) / (2**bits - 1)).clamp(min=1e-6).half()
    levels = ((groups - low) / step).round().clamp(0, 2**bits - 1).byte().flatten().numpy()
    planes = np.stack([np.packbits(levels >> bit & 1) for bit in range(bits)])
    return {"planes": torch.from_numpy(planes), "low": low, "step": step}


def unpack(planes: torch.Tensor, low: torch.Tensor, step: torch.Tensor) -> torch.Tensor:
    """The flat weights that `pack` stored."""
    levels = sum(np.unpackbits(plane) << bit for bit, plane in enumerate(planes.numpy()))
    return (torch.as_tensor(levels).view(-1, _GROUP) * step.float() + low.float()).flatten()


def pack_weights(weights: Mapping[str, torch.Tensor], bits: int, word_bits: int) -> dict[str, torch.Tensor]:
    """A state dict to store. The table of words takes `word_bits`, and small tensors half precision."""
    stored = {}
    for name, weight in weights.items():
        if weight.numel() < _SMALL or weight.numel() % _GROUP:
            stored[name] = weight.detach().half().cpu()
        else:
            parts = pack(weight, word_bits if "word_embeddings" in name else bits)
            stored |= {f"{name}.{part}": tensor for part, tensor in parts.items()}
    return stored


def unpack_weights(stored: Mapping[str, torch.Tensor], shapes: Mapping[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """The state dict that `pack_weights` stored, in fp32 and shaped like `shapes`."""
    return {
        name: stored[name].float()
        if name in stored
        else unpack(*(stored[f"{name}.{part}"] for part in ("planes", "low", "step"))).view_as(like)
        for name, like in shapes.items()
    }
