"""The proposer's LoRA: adding it to a backbone, and merging it into a copy."""

import copy
from typing import Any

import torch
from transformers.pytorch_utils import Conv1D


def lora_config(language_model: Any, rank: int, depth: float) -> Any:
    """A LoRA on every linear layer in the top `depth` of the blocks. No gradient need flow through the others."""
    from peft import LoraConfig

    transposed = any(isinstance(module, Conv1D) for module in language_model.modules())
    frozen = range(int((1 - depth) * language_model.config.get_text_config().num_hidden_layers + 1e-9))
    return LoraConfig(
        r=rank,
        lora_alpha=rank,
        target_modules="all-linear",
        exclude_modules=rf"\D*\.({'|'.join(map(str, frozen))})\..*" if frozen else None,
        task_type="CAUSAL_LM",
        fan_in_fan_out=transposed,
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
