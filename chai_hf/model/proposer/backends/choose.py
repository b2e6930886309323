"""Picks the fastest backend that works for a model on its device."""

import logging
from typing import Any

import torch

from chai_hf.model.proposer.adapter import merged_copy
from chai_hf.model.proposer.backends.kernel import Unsupported
from chai_hf.model.proposer.backends.native import NativeBackend
from chai_hf.model.proposer.backends.portable import PlainBackend, PortableBackend
from chai_hf.model.proposer.backends.prepacked import prepack
from chai_hf.model.proposer.backends.tree import Backend, Node

BACKENDS = ("native", "prepacked", "portable", "plain")
"""Fastest first."""

_LARGE = 2_000_000_000  # parameters; on an accelerator, a larger model keeps its own precision
_WINDOWS = ("sliding_window", "window_size", "attention_chunk_size")
_TRIAL_TOKENS, _REPLIES = 3, ([8, 9, 10], [11, 12, 13])
_EXACT, _ROUNDED = 1e-3, 0.25  # of the logits' spread; a wrong pass is off by about all of it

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
    if name == "auto":
        raise ValueError(f"no backend can run this {language_model.config.model_type} model, as {reason}")
    raise ValueError(f"backend: {name!r} cannot be used, as {reason}; use 'auto'")


def _build(language_model: Any, positions: int, name: str) -> Backend:
    """The kernel knows its models. Any other backend must repeat the model's own logits on a trial."""
    if name == "native":
        return NativeBackend(language_model, positions)
    on_cpu = language_model.device.type == "cpu"
    if name == "prepacked" and not on_cpu:
        raise Unsupported("pre-packed layers run on a CPU")
    full = on_cpu or language_model.num_parameters() < _LARGE
    config = language_model.config.get_text_config()
    windowed = any((getattr(config, window, None) or positions) < positions for window in _WINDOWS)
    length = positions - 3 if windowed and name != "plain" else _TRIAL_TOKENS
    try:
        model = merged_copy(language_model, torch.float32 if full else language_model.dtype)
        expected, size = _own_pass(model, length), model.num_parameters() * model.dtype.itemsize
        backend = (PlainBackend if name == "plain" else PortableBackend)(model, name, size)
        if name == "prepacked":
            prepack(model)
        return _tried(backend, expected, length, _EXACT if full else _ROUNDED)
    except (Unsupported, torch.OutOfMemoryError):
        raise
    except Exception as failure:  # an architecture can refuse in any way
        raise Unsupported(f"the model failed in it ({type(failure).__name__}: {failure})") from failure


def _context(length: int) -> list[int]:
    return [20 + at * 7 % 61 for at in range(length)]


def _own_pass(model: Any, length: int) -> torch.Tensor:
    """The logits along two replies to one context, as the model itself gives them."""
    rows = torch.tensor([_context(length) + reply for reply in _REPLIES], device=model.device)
    return model(input_ids=rows, use_cache=False, logits_to_keep=3).logits[:, -3:].flatten(0, 1).float()


def _tried(backend: Backend, expected: torch.Tensor, length: int, tolerance: float) -> Backend:
    line = Node(None, length)
    replies = [Node(line, len(reply)) for reply in _REPLIES]
    extend = backend.open([line], replies)
    extend([(line, _context(length))])
    line.tokens += _context(length)
    found = backend.logits(extend(list(zip(replies, _REPLIES, strict=True))))
    error = ((found - expected).std() / expected.std()).item()
    if not error < tolerance:
        raise Unsupported(f"its logits differ from the model's own by {error:.2%}")
    return backend
