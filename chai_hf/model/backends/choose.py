"""Picks the fastest backend that works for a model on its device."""

import logging
from typing import Any

import torch

from chai_hf.model.adapter import merged_copy
from chai_hf.model.backends.kernel import Unsupported
from chai_hf.model.backends.native import NativeBackend
from chai_hf.model.backends.portable import PlainBackend, PortableBackend
from chai_hf.model.backends.prepacked import prepack
from chai_hf.model.backends.tree import Backend, Node

BACKENDS = ("native", "prepacked", "portable", "plain")
"""Fastest first."""

_LARGE = 2_000_000_000  # parameters; on an accelerator, a larger model keeps its own precision

logger = logging.getLogger(__name__)


@torch.no_grad()
def choose_backend(language_model: Any, positions: int, name: str = "auto") -> Backend:
    """The backend called `name`, or for `"auto"` the first that can run `positions` tokens of this model."""
    if name not in ("auto", *BACKENDS):
        raise ValueError(f"backend: {name!r} is unknown; use auto, {', '.join(BACKENDS)}")
    for candidate in BACKENDS if name == "auto" else (name,):
        try:
            return _build(language_model, positions, candidate)
        except Unsupported as error:
            logger.info("not using the %s backend: %s", candidate, error)
            reason = error
    raise ValueError(f"backend: {name!r} cannot be used, as {reason}; use 'auto'")


def _build(language_model: Any, positions: int, name: str) -> Backend:
    if name == "native":
        return NativeBackend(language_model, positions)
    on_cpu = language_model.device.type == "cpu"
    if name == "prepacked" and not on_cpu:
        raise Unsupported("pre-packed layers run on a CPU")
    full = on_cpu or language_model.num_parameters() < _LARGE
    model = merged_copy(language_model, torch.float32 if full else language_model.dtype)
    size = model.num_parameters() * model.dtype.itemsize
    if name == "plain":
        return PlainBackend(model, name, size)
    if (getattr(model.config, "sliding_window", None) or getattr(model.config, "window_size", positions)) < positions:
        raise Unsupported("the model attends through a window that is shorter than the context")
    expected = _trial(PlainBackend(model, name, size))
    backend = PortableBackend(model, name, size)
    try:
        if name == "prepacked":
            prepack(model)
        error = (_trial(backend) - expected).norm() / expected.norm()
    except Exception as failure:  # an architecture can refuse a packed batch in any way
        raise Unsupported(f"the model cannot run a packed batch ({failure})") from failure
    if not error < (1e-4 if full else 5e-2):
        raise Unsupported("the model's packed pass differs from its plain pass")
    return backend


def _trial(backend: Backend) -> torch.Tensor:
    """Hidden states of two replies to one context."""
    line = Node(None, 3)
    replies = [Node(line, 3), Node(line, 3)]
    extend = backend.open([line], replies)
    extend([(line, [5, 6, 7])])
    line.tokens += [5, 6, 7]
    return extend([(replies[0], [8, 9, 10]), (replies[1], [11, 12])])
