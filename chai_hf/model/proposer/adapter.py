"""The proposer's LoRA: adding it to a backbone, and merging it into a copy."""

import copy
from typing import Any

import torch
from transformers.pytorch_utils import Conv1D

from chai_hf.model.backbone import text_body

_STATE_SPACE = ("mamba", "mamba2", "falcon_mamba", "falcon_h1", "nemotron_h")


def lora_config(language_model: Any, rank: int, depth: float) -> Any:
    """A LoRA on the text model's linear layers in the top `depth` of the blocks. No gradient need flow through others.

    Fused experts, their routers, and the layers that a state-space block reads by weight and never calls stay frozen.
    """
    from peft import LoraConfig

    body = text_body(language_model)
    modules = set(body.modules()) - {language_model.get_output_embeddings()}
    if body.config.model_type in _STATE_SPACE:
        modules -= {module for name, module in body.named_modules() if name.endswith((".out_proj", ".dt_proj"))}
    targets = {
        name: module
        for name, module in language_model.named_modules()
        if module in modules and isinstance(module, torch.nn.Linear | Conv1D) and "Router" not in type(module).__name__
    }
    frozen = range(int((1 - depth) * language_model.config.get_text_config().num_hidden_layers + 1e-9))
    return LoraConfig(
        r=rank,
        lora_alpha=rank,
        target_modules=list(targets),
        exclude_modules=rf"\D*\.({'|'.join(map(str, frozen))})\..*" if frozen else None,
        task_type="CAUSAL_LM",
        fan_in_fan_out=any(isinstance(module, Conv1D) for module in targets.values()),
    )


def add_adapter(language_model: Any, rank: int, depth: float = 1.0) -> None:
    """Give the model an untrained LoRA in fp32, in place, and leave the random state as it was."""
    from peft import inject_adapter_in_model

    with torch.random.fork_rng(devices=[]):
        inject_adapter_in_model(lora_config(language_model, rank, depth), language_model)
    for parameter in adapter_weights(language_model).values():
        parameter.data = parameter.data.float()


def adapter_weights(language_model: Any) -> dict[str, torch.Tensor]:
    """The LoRA's parameters, by name."""
    return {name: parameter for name, parameter in language_model.named_parameters() if ".lora_" in name}


def merged_weight(module: Any) -> torch.Tensor:
    """A linear layer's weight as (outputs, inputs), with its LoRA, if it has one, added in fp32."""
    base = getattr(module, "base_layer", module)
    weight = base.weight.detach()
    if base is not module:
        weight = weight.float() + module.get_delta_weight("default").detach()
    return weight.T if isinstance(base, Conv1D) else weight


@torch.no_grad()
def merged_copy(language_model: Any, dtype: torch.dtype) -> Any:
    """A copy of the model with the LoRA merged in. Weights that need no change are shared with the original."""
    shared = {id(old): torch.nn.Parameter(old.detach().to(dtype), False) for old in language_model.parameters()}
    model = copy.deepcopy(language_model, shared)
    for name, module in language_model.named_modules():
        if hasattr(module, "base_layer"):
            base, weight = model.get_submodule(name).base_layer, merged_weight(module).to(dtype)
            base.weight = torch.nn.Parameter(weight.T if isinstance(base, Conv1D) else weight, False)
            model.set_submodule(name, base)
    vars(model).pop("peft_config", None)
    return model.eval()
