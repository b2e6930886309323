import json
import shutil
from pathlib import Path

import pytest
import torch
from huggingface_hub import ModelCard
from safetensors.torch import load_file
from support import dialogue
from transformers import AutoModel, pipeline

from chai_hf import ChaiCriticConfig, ChaiCriticModel

BID = dialogue("Would you take 150?")


@pytest.fixture
def folder(sellers, tmp_path):
    return Path(shutil.copytree(sellers["llama"], tmp_path / "seller"))


def edit_config(folder, **changes):
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | changes))


@pytest.mark.parametrize("kind", ["llama", "gpt2"])
@pytest.mark.parametrize("merge", [False, True])
def test_saving_and_loading_gives_the_same_scores(sellers, kind, merge, tmp_path):
    seller = pipeline("chai-negotiation", model=sellers[kind])
    seller.save_pretrained(tmp_path, merge=merge)
    again = pipeline("chai-negotiation", model=str(tmp_path))
    assert again(BID, return_candidates=True) == seller(BID, return_candidates=True)
    assert (again.model.config.base_model is None) == merge


def test_the_fast_path_does_not_change_what_is_saved(seller, sellers, tmp_path):
    seller(BID)
    seller.save_pretrained(tmp_path)
    assert (tmp_path / "model.safetensors").read_bytes() == Path(sellers["llama"], "model.safetensors").read_bytes()
    assert all(
        ".lora_" in name for name in load_file(tmp_path / "model.safetensors") if name.startswith("language_model")
    )
    assert "custom_pipelines" not in (tmp_path / "config.json").read_text()


def test_only_the_heads_learn_after_loading(sellers):
    model = AutoModel.from_pretrained(sellers["gpt2"]).train()
    assert isinstance(model, ChaiCriticModel) and model.config.get_text_config().model_type == "gpt2"
    assert {name.split(".")[0] for name, weight in model.named_parameters() if weight.requires_grad} == {"q_heads"}
    assert model.q_heads.training and not model.language_model.training


def test_a_model_made_from_a_config_alone(tmp_path):
    text = {
        "model_type": "gpt2",
        "n_embd": 16,
        "n_layer": 1,
        "n_head": 2,
        "vocab_size": 50,
        "bos_token_id": 0,
        "eos_token_id": 0,
    }
    model = AutoModel.from_config(ChaiCriticConfig(text, head_size=8))
    torch.testing.assert_close(model.q_heads.state_dict(), model.target_heads.state_dict())
    model.save_pretrained(tmp_path)
    torch.testing.assert_close(AutoModel.from_pretrained(tmp_path).state_dict(), model.state_dict())


def test_the_card_holds_the_run_and_no_path(sellers):
    card = ModelCard.load(Path(sellers["llama"], "README.md"))
    assert card.data.datasets is None and "chai-negotiation" in card.data.tags
    assert {"bellman_loss", "eval_mean_q", "proposer_validation_loss_after"} <= {
        item.metric_type for item in card.data.eval_results
    }
    assert "cql_alpha" in card.text and "pytest" not in str(card)


def test_a_cut_off_file(folder):
    (folder / "model.safetensors").write_bytes((folder / "model.safetensors").read_bytes()[:-100])
    with pytest.raises(OSError, match="cut off.*copy it again"):
        ChaiCriticModel.from_pretrained(folder)


def test_a_newer_format(folder):
    edit_config(folder, format_version=99)
    with pytest.raises(ValueError, match="format 99.*upgrade chai-hf"):
        pipeline("chai-negotiation", model=str(folder))


def test_weights_that_do_not_match(folder):
    edit_config(folder, head_size=64)
    with pytest.raises(ValueError, match="do not match"):
        ChaiCriticModel.from_pretrained(folder)


def test_a_plain_language_model_is_no_seller(backbones):
    with pytest.raises(ValueError, match="not a CHAI seller.*chai-hf train"):
        pipeline("chai-negotiation", model=backbones["gpt2"])
