"""The backbone: the pretrained causal language model under the adapter."""

from pathlib import Path, PureWindowsPath
from typing import Any

from transformers import AutoModelForCausalLM
from transformers.utils import cached_file, logging

from chai_hf.model.options import split_over_devices

REPLY_ROOM = 64
"""Positions kept free for a reply and its mark."""


def is_folder(name: str | None) -> bool:
    """Whether a backbone's name is a path, here or on the machine that trained it, and so no Hub id."""
    return bool(name) and (Path(str(name)).is_dir() or bool(PureWindowsPath(str(name)).anchor))


def base_revision(name: str, revision: str | None = None) -> str | None:
    """The commit that a Hub id stands for; a folder has none."""
    if Path(name).is_dir():
        return None
    try:
        return Path(cached_file(name, "config.json", revision=revision)).parent.name
    except (OSError, ValueError) as error:
        raise _unavailable(name, error) from error


def load_base(name: str, revision: str | None, dtype: Any = "auto", **hub_options: Any) -> Any:
    """Load the backbone, from safetensors only. By default, a GPU would also fetch compiled kernels from the Hub."""
    try:
        model = AutoModelForCausalLM.from_pretrained(
            name, revision=revision, dtype=dtype, use_safetensors=True, use_kernels=False, **hub_options
        )
    except OSError as error:
        raise _unavailable(name, error) from error
    places = set((getattr(model, "hf_device_map", None) or {}).values())
    if len(places) > 1 or "disk" in places:
        raise split_over_devices()
    return model


def text_body(language_model: Any) -> Any:
    """The part that turns tokens into hidden states: no output layer, and no vision tower."""
    body = language_model.get_decoder()
    return body.model if body is language_model else body  # Llama 4 misnames its own


def hide_loading_bars() -> None:
    """Hide transformers' bars for reading and writing weights. Downloads keep theirs."""
    logging.set_tqdm_hook(lambda factory, args, options: factory(*args, **(options | {"disable": True})))


def context_limit(config: Any, wanted: int) -> int:
    """How many tokens of context fit beside a reply."""
    positions = getattr(config.get_text_config(), "max_position_embeddings", None) or wanted + REPLY_ROOM
    if min(wanted, positions - REPLY_ROOM) < 48:
        raise ValueError(f"a context of {wanted} tokens in {positions} positions is too short; 48 in 112 is the least")
    return min(wanted, positions - REPLY_ROOM)


def _unavailable(name: str, error: Exception) -> OSError:
    return OSError(
        f"cannot load the base model {name!r} ({str(error).splitlines()[0].rstrip('.')}). It must be a folder or a Hub "
        "id with safetensors weights, and it downloads on first use: check the name and the network. For use with no "
        "network, save the seller with save_pretrained(folder, merge=True) on a machine that has one."
    )
