"""A tiny random model of each main family, through fine-tuning and sampling, against its own forward pass."""

import pytest
import torch
from peft import PeftModel
from support import tiny_tokenizer
from transformers import AutoConfig, AutoModelForCausalLM

from chai_hf import ChaiCriticModel, ChaiTrainingArguments
from chai_hf.data.load import read_dialogues
from chai_hf.data.transitions import read_log
from chai_hf.model.proposer.backends.choose import BACKENDS, choose_backend
from chai_hf.model.proposer.backends.tree import Node
from chai_hf.training.backbone_trial import try_backbone
from chai_hf.training.proposer.train import ProposerArguments, fine_tune_proposer

SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "initializer_range": 0.2}
TOKENS = {"vocab_size": 600, "bos_token_id": 0, "eos_token_id": 0, "pad_token_id": 0}
DENSE = {"intermediate_size": 48, "num_key_value_heads": 2, "head_dim": 8}
WINDOW = DENSE | {"sliding_window": 8, "layer_types": ["sliding_attention", "full_attention"]}
EXPERTS = DENSE | {"num_local_experts": 2, "num_experts_per_tok": 1}
STATE_SPACE = {"mamba_d_ssm": 32, "mamba_n_heads": 4, "mamba_d_head": 8, "mamba_d_state": 4, "mamba_chunk_size": 16}

FAMILIES = {  # each with the slowest backend that it may get
    "qwen2": ("portable", DENSE),
    "qwen3": ("portable", DENSE),
    "mistral": ("portable", DENSE | {"sliding_window": 8}),
    "phi3": ("portable", DENSE),
    "gemma2": ("portable", WINDOW | {"final_logit_softcapping": 2.0}),
    "gemma3": ("portable", WINDOW),
    "granite": ("portable", DENSE | {"logits_scaling": 8.0}),
    "cohere": ("portable", DENSE | {"logit_scale": 0.0625}),
    "gpt_neox": ("portable", {"intermediate_size": 48}),
    "opt": ("portable", {"ffn_dim": 48, "word_embed_proj_dim": 16}),
    "mixtral": ("portable", EXPERTS),
    "qwen3_moe": ("portable", EXPERTS | {"moe_intermediate_size": 16}),
    "llama4_text": ("portable", EXPERTS | {"intermediate_size_mlp": 48}),
    "bloom": ("plain", {}),
    "mamba": ("plain", {"state_size": 4}),
    "falcon_h1": ("plain", DENSE | STATE_SPACE | {"lm_head_multiplier": 0.1}),
}


def save_backbone(family, folder, **changes):
    settings = SIZES | TOKENS | FAMILIES[family][1] | changes
    if family == "gemma3":
        vision = SIZES | {"intermediate_size": 48, "image_size": 28, "patch_size": 14}
        settings = {"text_config": settings, "vision_config": vision, "mm_tokens_per_image": 4}
    torch.manual_seed(0)
    AutoModelForCausalLM.from_config(AutoConfig.for_model(family, **settings)).save_pretrained(folder)
    tiny_tokenizer().save_pretrained(folder)
    return ProposerArguments(str(folder), proposer_batch_size=1, proposer_learning_rate=0.05, max_context=64)


@pytest.fixture(scope="module")
def log():
    return read_log(read_dialogues("sample")[0][:1])


@pytest.fixture
def args(tmp_path):
    return ChaiTrainingArguments(str(tmp_path / "out"), use_cpu=True, disable_tqdm=True)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_is_tuned_and_then_sampled_with_its_own_logits(family, log, args, tmp_path):
    tuning = save_backbone(family, tmp_path / "base")
    try_backbone(tuning, args, log[0].states[1])
    fine_tune_proposer(log * 2, tmp_path / "proposer", tuning, args, tmp_path / "checkpoints")
    backend = choose_backend(ChaiCriticModel.from_proposer(tmp_path / "proposer").language_model, 128)
    assert BACKENDS.index(backend.name) <= BACKENDS.index(FAMILIES[family][0])

    context, said = list(range(100, 120)), [[30, 31, 32], [40, 41, 42]]
    line = Node(None, len(context))
    replies = [Node(line, 3), Node(line, 3)]
    own = PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(tmp_path / "base"), tmp_path / "proposer")
    with torch.no_grad():
        backend.open([line], [])([(line, context)])
        line.tokens += context
        found = backend.logits(backend.open([line], replies)(list(zip(replies, said, strict=True))))
        tokens = torch.tensor([context + reply for reply in said])
        expected = own(input_ids=tokens).logits[:, -3:].flatten(0, 1)
        with own.disable_adapter():
            untuned = own(input_ids=tokens).logits[:, -3:].flatten(0, 1)
    assert (found - expected).norm() < 0.01 * expected.norm() < (untuned - expected).norm()


def test_a_backbone_that_cannot_work_is_refused_with_the_stage(log, args, tmp_path):
    with pytest.raises(ValueError, match="failed a trial at reading its tokenizer.*300 embeddings"):
        try_backbone(save_backbone("qwen2", tmp_path, vocab_size=300), args, log[0].states[1])
    args.backend = "native"
    with pytest.raises(ValueError, match="failed a trial at sampling.*use 'auto'"):
        try_backbone(save_backbone("qwen2", tmp_path), args, log[0].states[1])
