"""The options of `from_pretrained`, each taken to where it applies, or refused."""

import difflib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

_ACCESS = ("token", "cache_dir", "local_files_only", "force_download", "proxies")
_BACKBONE = ("dtype", "device_map", "max_memory", "offload_folder", "attn_implementation", "experts_implementation")
_MOOT = (
    *("_from_auto", "_from_pipeline", "_commit_hash", "name_or_path", "adapter_kwargs"),
    *("trust_remote_code", "code_revision", "low_cpu_mem_usage", "use_cache"),
)
_ALWAYS = {"use_safetensors": True, "weights_only": True, "use_kernels": False, "ignore_mismatched_sizes": False}
_REASONS = {
    "quantization_config": "the native backend rounds the weights to int8 itself; on a GPU, give a dtype",
    "use_safetensors": "weights are read from safetensors alone, since a pickle can run code",
}


@dataclass(frozen=True)
class Loading:
    """Options by their use: for any download, for the seller's own files, for the backbone, and for the config."""

    access: dict[str, Any]
    where: dict[str, Any]
    backbone: dict[str, Any]
    settings: dict[str, Any]


def sort_options(options: Mapping[str, Any], settings: Collection[str]) -> Loading:
    """`settings` names what may be set in the config."""
    given = {name: value for name, value in options.items() if value is not None or name in settings}
    if "torch_dtype" in given:
        given.setdefault("dtype", given.pop("torch_dtype"))
    access, backbone = ({name: given.pop(name) for name in names if name in given} for names in (_ACCESS, _BACKBONE))
    where = access | {"revision": given.pop("revision", None), "subfolder": given.pop("subfolder", "")}
    chosen = {name: given.pop(name) for name in settings if name in given}
    refuse_others(given, _ALWAYS, _MOOT, [*_ACCESS, *_BACKBONE, *where, *settings])
    if "device_map" in backbone:
        backbone["device_map"] = _one_device(backbone["device_map"])
    return Loading(access, where, backbone, chosen)


def refuse_others(
    options: Mapping[str, Any], always: Mapping[str, Any], moot: Collection[str], known: Collection[str]
) -> None:
    """Raise for an option that would be ignored. One that asks for what is `always` done or is `moot` passes."""
    for name, value in options.items():
        if value is not None and name not in moot and value is not always.get(name):
            near = difflib.get_close_matches(name, known, 1, 0.75)
            advice = _REASONS.get(name) or (f"did you mean {near[0]}?" if near else "leave it out")
            raise ValueError(f"{name}: a CHAI seller does not take this; {advice}")


def split_over_devices() -> ValueError:
    """The error for a `device_map` that offloads or spreads the model."""
    return ValueError(
        "device_map: a seller runs whole on one device, as its backends read every weight at each step; name one "
        "device, and if it is too small give a smaller dtype or use the CPU"
    )


def _one_device(device_map: Any) -> Any:
    devices = set(device_map.values()) if isinstance(device_map, Mapping) else {device_map}
    if len(devices) != 1 or "disk" in devices:
        raise split_over_devices()
    (device,) = devices
    return "sequential" if device in ("auto", "balanced", "balanced_low_0", "sequential") else {"": device}
