"""A seller on disk.

config.json         `ChaiCriticConfig`, with the format's version and the base model's commit; written last
model.safetensors   the heads, and the adapter if there is a base model
language_model/     the whole language model, if there is none
reader/             the reader; a seller without one, as all are in version 1, gets the default
guard/              in a merged seller, the guard on meaning with its base model
chai_shim.py        lets `trust_remote_code=True` find the installed package
README.md, and the tokenizer's files
"""

import copy
import json
import os
import shutil
import warnings
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from transformers import AutoTokenizer, PreTrainedConfig
from transformers.utils import cached_file

from chai_hf.files import whole_folder
from chai_hf.model.backbone import is_folder, load_base
from chai_hf.model.card import CARD, model_card
from chai_hf.model.config import FORMAT_VERSION, ChaiCriticConfig, SellerSettings, method_name
from chai_hf.model.options import sort_options
from chai_hf.model.proposer.adapter import adapter_weights, merged_copy
from chai_hf.reading import reader
from chai_hf.speaking.guard import meaning
from chai_hf.speaking.script import check_script_version

CONFIG, WEIGHTS, WHOLE_MODEL, READER = "config.json", "model.safetensors", "language_model", "reader"
GUARD = "guard"
PROPOSER_FORMAT = 1
PROPOSER_RECORD = "chai_proposer.json"
SHARD = "50GB"

_SHIM = "from chai_hf import ChaiCriticConfig, ChaiCriticModel, ChaiNegotiationPipeline  # noqa: F401\n"
_AUTO_MAP = {"AutoConfig": "chai_shim.ChaiCriticConfig", "AutoModel": "chai_shim.ChaiCriticModel"}
_ORIGIN = ("base_model", "base_revision", "lora_rank", "lora_depth", "max_context")
_SETTINGS = [item.name for item in fields(SellerSettings)]


def not_a_seller(name: object) -> ValueError:
    """The error for a model that is no seller."""
    return ValueError(
        f"{name} is not a CHAI seller: it has no critic. Use chai_hf.DEFAULT_MODEL, or train a seller over a language "
        "model with `chai-hf train --base_model NAME`."
    )


def save(
    model: Any,
    directory: str | os.PathLike[str],
    merge: bool,
    max_shard_size: int | str = SHARD,
    state_dict: dict[str, torch.Tensor] | None = None,
    portable: bool = False,
) -> None:
    """Write a seller, with any `state_dict` for its own weights. Each file appears whole or not at all.

    With `merge` it holds every model, and needs no network. A `portable` one holds a backbone that is in a folder.
    """
    target = Path(directory)
    if target.is_file():
        raise ValueError(f"{target} is a file; give a folder to save the seller in")
    whole = merge or model.config.base_model is None or (portable and is_folder(model.config.base_model))
    if merge and state_dict is not None:
        raise ValueError("state_dict: it cannot be merged; load it into the seller first")
    config = copy.deepcopy(model.config)
    config.architectures, config.auto_map = ["ChaiCriticModel"], _AUTO_MAP
    config.format_version, config.has_reader, config.method = FORMAT_VERSION, True, method_name(config.method)
    with whole_folder(target, update=True, last=CONFIG) as scratch:
        (scratch / CARD).write_text(model_card(config, target / CARD), encoding="utf-8")
        if whole:
            merged = merged_copy(model.language_model, torch.float32)
            for part in (merged.config, config):
                _forget_folders(part)
            merged.save_pretrained(scratch / WHOLE_MODEL, max_shard_size=max_shard_size)
            config.base_model, config.base_revision, config.lora_rank = None, None, 0
        own = own_weights(model, bool(config.lora_rank))
        weights = {name: _smallest(name, (state_dict or own)[name]) for name in own}
        save_file(weights, scratch / WEIGHTS, metadata={"format": "pt"})
        if model.tokenizer is not None:
            model.tokenizer.save_pretrained(scratch)
        model.reader.save_pretrained(scratch / READER)
        config.has_guard = bool(merge or model.guard.base_folder) and _save_guard(model, scratch / GUARD)
        (scratch / "chai_shim.py").write_text(_SHIM, encoding="utf-8")
        config.to_json_file(scratch / CONFIG)
        for weights_file in scratch.rglob("*.safetensors"):
            shutil.copymode(scratch / CONFIG, weights_file)


def load(cls: Any, source: str | os.PathLike[str], config: Any, options: dict[str, Any]) -> Any:
    """Read a seller from a folder or the Hub. `config` is one to use in place of its own, or where to find that."""
    loading = sort_options(options, [*_SETTINGS, *_ORIGIN])
    source, where, subfolder = os.fspath(source), loading.where, loading.where["subfolder"]
    if isinstance(config, PreTrainedConfig) and config._attn_implementation not in (None, "sdpa"):
        loading.backbone.setdefault("attn_implementation", config._attn_implementation)  # `AutoModel` puts it there
    stored = config.to_dict() if isinstance(config, PreTrainedConfig) else _read_config(config or source, where)
    if stored.get("model_type") != ChaiCriticConfig.model_type:
        raise not_a_seller(source)
    named = {"method": method_name(stored["method"])} if "method" in stored else {}
    config = ChaiCriticConfig(**(stored | named | loading.settings))
    weights = _read_weights(cached_file(source, WEIGHTS, **where))
    weights = {name: weight for name, weight in weights.items() if not name.startswith("method_heads.")}
    if config.base_model is None:
        inside = where | {"subfolder": f"{subfolder}/{WHOLE_MODEL}".strip("/")}
        language_model = load_base(source, **inside, **loading.backbone)
    else:
        language_model = load_base(config.base_model, config.base_revision, **loading.access, **loading.backbone)
    has_tokenizer = cached_file(source, "tokenizer_config.json", _raise_exceptions_for_missing_entries=False, **where)
    tokenizer = AutoTokenizer.from_pretrained(source, config=config, **where) if has_tokenizer else None
    with torch.random.fork_rng(devices=[]):
        model = cls(config, language_model, tokenizer)
    _assign(own_weights(model, True), weights, source)
    if getattr(config, "has_reader", False):
        model.reader = reader.Reader.from_pretrained(_fetch(source, READER, reader.FILES, where))
    if getattr(config, "has_guard", False):
        model.guard = meaning.Guard.from_pretrained(_fetch(source, GUARD, (*meaning.FILES, *meaning.BASE_FILES), where))
    model.name_or_path = source
    return model.to(language_model.device).eval()


def start_from_proposer(cls: Any, source: str | os.PathLike[str], options: dict[str, Any]) -> Any:
    """A new critic over the language model of a fine-tuned proposer, or of a seller."""
    loading = sort_options(options, _SETTINGS)
    folder, settings = Path(source) / loading.where["subfolder"], loading.settings
    if not (folder / PROPOSER_RECORD).is_file():
        if folder.is_dir() and not (folder / CONFIG).is_file():
            raise ValueError(f"{folder} holds neither a proposer nor a seller; make a proposer with --proposer_only")
        seller = load(cls, source, None, loading.where | loading.backbone)
        origin = {name: getattr(seller.config, name) for name in (*_ORIGIN, "script_version")}
        training = {"proposer": seller.config.training.get("proposer", {})}
        config = ChaiCriticConfig(seller.config.text_config, **origin, training=training, **settings)
        model = cls(config, seller.language_model, seller.tokenizer)
        model.reader, model.guard = seller.reader, seller.guard
        return model.to(seller.device)
    record = json.loads((folder / PROPOSER_RECORD).read_text(encoding="utf-8"))
    if record["format_version"] > PROPOSER_FORMAT:
        raise ValueError(f"{folder} was saved in a newer format ({record['format_version']}); upgrade chai-hf")
    check_script_version(record["script_version"], folder)
    origin = {name: record["settings"][name] for name in _ORIGIN} | {"script_version": record["script_version"]}
    language_model = load_base(origin["base_model"], origin["base_revision"], **loading.access, **loading.backbone)
    config = ChaiCriticConfig(language_model.config, **origin, training={"proposer": record}, **settings)
    model = cls(config, language_model, AutoTokenizer.from_pretrained(folder, config=language_model.config))
    adapter = {
        name.removeprefix("base_model.model.").replace(".weight", ".default.weight"): weight.half()  # half the file
        for name, weight in _read_weights(folder / "adapter_model.safetensors").items()
    }
    _assign(adapter_weights(language_model), adapter, folder)
    return model.to(language_model.device)


def _save_guard(model: Any, folder: Path) -> bool:
    """Write the guard with its base model, and say whether that was done. Strict wording can do without it."""
    try:
        model.guard.save_pretrained(folder, merge=True)
    except OSError as error:
        if model.config.wording != "strict" or not isinstance(error.__cause__, OSError):
            raise
        warnings.warn(f"saved without the guard, so only strict wording will work offline: {error}", stacklevel=4)
        folder.rmdir()
        return False
    return True


def _fetch(source: str, part: str, names: Sequence[str], where: dict[str, Any]) -> Path:
    """The local folder of one part of a seller. The first of `names` lies at its top."""
    inside = where | {"subfolder": f"{where['subfolder']}/{part}".strip("/")}
    files = [cached_file(source, name, **inside) for name in names]
    return Path(files[0]).parent


def _forget_folders(config: Any) -> None:
    """Where the language model lay on this machine is of no use to a seller that holds all of it."""
    for part in (config, *(getattr(config, name) for name in config.sub_configs)):
        if part is not None and is_folder(part.name_or_path):
            part.name_or_path = ""
    origin = getattr(config, "training", {}).get("proposer", {}).get("settings", {})
    if is_folder(origin.get("base_model")):
        origin["base_model"] = None


def own_weights(model: Any, with_adapter: bool) -> dict[str, torch.Tensor]:
    """What a checkpoint holds: all but the base model."""
    return {
        name: weight
        for name, weight in model.state_dict(keep_vars=True).items()
        if not name.startswith("language_model.") or (with_adapter and ".lora_" in name)
    }


def _smallest(name: str, weight: torch.Tensor) -> torch.Tensor:
    """An adapter's weight in half precision, where that loses nothing."""
    weight = weight.detach().cpu().contiguous()
    return weight.half() if ".lora_" in name and torch.equal(weight.half().float(), weight.float()) else weight


def _read_config(source: str, where: dict[str, Any]) -> dict[str, Any]:
    try:
        return PreTrainedConfig.get_config_dict(source, **where)[0]
    except (OSError, ValueError) as error:
        if Path(source).is_dir():
            raise OSError(
                f"{source} has no whole {CONFIG}; copy the seller again, or let its training finish"
            ) from error
        raise OSError(
            f"cannot load the seller {source!r}: it is no folder, and the Hub did not give it. Check the name, the "
            "revision and the network, and for a private repo run `hf auth login`"
        ) from error


def _read_weights(path: str | Path) -> dict[str, torch.Tensor]:
    try:
        return load_file(path)
    except SafetensorError as error:
        raise OSError(
            f"{path} is cut off or damaged ({error}); copy it again, or load with force_download=True"
        ) from error


@torch.no_grad()
def _assign(own: dict[str, torch.Tensor], stored: dict[str, torch.Tensor], source: object) -> None:
    for name in own.keys() | stored.keys():
        if name not in own or name not in stored or own[name].shape != stored[name].shape:
            raise ValueError(f"the weights in {source} do not match its config, at {name}; restore both from one save")
        own[name].copy_(stored[name])
