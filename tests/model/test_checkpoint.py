import json
import shutil
from pathlib import Path

import pytest
import torch
from huggingface_hub import ModelCard
from safetensors.torch import load_file
from support import ROOT, dialogue
from transformers import AutoModel, pipeline

from chai_hf import ChaiCriticConfig, ChaiCriticModel
from chai_hf.speaking.guard import meaning

BID = dialogue("Would you take 150?")


@pytest.fixture(autouse=True)
def default_guard(tmp_path_factory, monkeypatch):
    """A tiny one, as a merged seller holds a copy. Its base model is named by a relative path."""
    monkeypatch.chdir(tmp_path_factory.mktemp("guard"))
    monkeypatch.setattr(meaning, "DEFAULT_GUARD", shutil.copytree(ROOT / "tests/stored/2/guard", Path.cwd() / "guard"))
    return shutil.copytree(ROOT / "tests/stored/2/entailment", Path("entailment"))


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


def test_a_merged_seller_holds_its_guard_and_keeps_it_when_saved_again(sellers, default_guard, tmp_path):
    seller = pipeline("chai-negotiation", model=sellers["llama"], wording="natural")
    seller.save_pretrained(tmp_path / "merged", merge=True)
    shutil.rmtree(default_guard)
    ChaiCriticModel.from_pretrained(tmp_path / "merged").save_pretrained(tmp_path / "again")
    shutil.rmtree(tmp_path / "merged")
    again = pipeline("chai-negotiation", model=str(tmp_path / "again"), wording="natural")
    assert again.guard.base_folder == str(tmp_path / "again/guard/base")
    assert torch.equal(again.guard.load().flags(["It is oak."]), seller.guard.load().flags(["It is oak."]))
    assert again(BID, return_candidates=True) == seller(BID, return_candidates=True)


def test_only_a_strict_seller_is_merged_without_its_guard(sellers, default_guard, tmp_path):
    (default_guard / "model.safetensors").unlink()
    with pytest.raises(OSError, match="cannot load the base model 'entailment'"):
        ChaiCriticModel.from_pretrained(sellers["llama"], wording="natural").save_pretrained(tmp_path, merge=True)
    assert not list(tmp_path.iterdir())
    with pytest.warns(UserWarning, match="saved without the guard"):
        ChaiCriticModel.from_pretrained(sellers["llama"], wording="strict").save_pretrained(tmp_path, merge=True)
    assert pipeline("chai-negotiation", model=str(tmp_path))(BID)["price"] >= 150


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


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_cast_takes_the_backbone_and_leaves_the_critic_exact(sellers, dtype, tmp_path):
    model = ChaiCriticModel.from_pretrained(sellers["llama"])
    model = model.half() if dtype == torch.float16 else model.to(dtype)
    assert model.dtype == model.language_model.lm_head.weight.dtype == dtype
    for backend in ("auto", "portable"):
        assert pipeline("chai-negotiation", model=model, backend=backend)(BID)["price"] >= 150
    model.save_pretrained(tmp_path)
    assert (tmp_path / "model.safetensors").read_bytes() == Path(sellers["llama"], "model.safetensors").read_bytes()


@pytest.mark.parametrize("loader", [ChaiCriticModel, AutoModel])
def test_loading_options_reach_the_backbone(loader, sellers):
    options = {"attn_implementation": "eager", "dtype": "bfloat16", "device_map": "auto", "sampling_top_k": 3}
    model, info = loader.from_pretrained(sellers["llama"], output_loading_info=True, **options)
    assert (model.language_model.config._attn_implementation, model.dtype) == ("eager", torch.bfloat16)
    assert model.config.sampling_top_k == 3 and len(info) == 4 and not any(info.values())


@pytest.mark.parametrize("load", [ChaiCriticModel.from_pretrained, ChaiCriticModel.from_proposer])
@pytest.mark.parametrize(
    "options, message",
    [
        ({"quantization_config": {"load_in_8bit": True}}, "quantization_config: .*int8 itself"),
        ({"device_map": {"language_model": "disk", "": "cpu"}}, "device_map: .*one device"),
        ({"device_map": "auto", "max_memory": {"cpu": 300_000}, "offload_folder": "spill"}, "device_map: .*one device"),
        ({"use_safetensors": False}, "use_safetensors: .*pickle"),
        ({"head_sise": 8}, "did you mean head_size"),
    ],
)
def test_a_loading_option_is_never_ignored(load, options, message, sellers, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match=message):
        load(sellers["llama"], **options)


def test_a_saving_option_is_never_ignored(sellers, tmp_path):
    model = ChaiCriticModel.from_pretrained(sellers["llama"])
    with pytest.raises(ValueError, match="variant: "):
        model.save_pretrained(tmp_path, variant="fp16")
    model.save_pretrained(tmp_path, state_dict={name: 0 * weight for name, weight in model.state_dict().items()})
    assert not any(weight.any() for weight in load_file(tmp_path / "model.safetensors").values())
    model.save_pretrained(tmp_path, merge=True, max_shard_size="200KB")
    assert len(list(tmp_path.glob("language_model/*.safetensors"))) > 1


def test_a_merged_seller_names_no_folder_and_an_edited_card_stays(sellers, folder, tmp_path):
    (folder / "README.md").write_text("Mine.")
    with pytest.warns(UserWarning, match="edited"):
        ChaiCriticModel.from_pretrained(sellers["llama"]).save_pretrained(folder, merge=True)
    ChaiCriticModel.from_pretrained(folder).save_pretrained(tmp_path / "again")
    assert (folder / "README.md").read_text() == "Mine."
    assert not [path for path in tmp_path.rglob("*.*") if tmp_path.parent.name.encode() in path.read_bytes()]
