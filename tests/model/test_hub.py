"""Push and pull with the real `huggingface_hub` client, in new processes, against a loopback server."""

import json

import pytest
from fake_hub import TOKEN, FakeHub
from huggingface_hub import ModelCard
from support import TINY_RECIPE, dialogue, python

from chai_hf.model.config import FORMAT_VERSION
from chai_hf.reading import reader

BID = dialogue("Would you take 150?")

PUSH = """
import json, os, sys
from huggingface_hub import HfApi
from transformers import pipeline
import chai_hf
from chai_hf.training.recipe import main

backbone, output, recipe, dialogue = json.loads(sys.argv[1])
HfApi().create_repo("shop/base")
HfApi().upload_folder(repo_id="shop/base", folder_path=backbone)
main([*recipe, "--base_model", "shop/base", "--output_dir", output, "--push_to_hub", "--hub_model_id", "shop/recipe"]
     + ["--hub_strategy", "every_save", "--save_steps", "10"])
seller = pipeline("chai-negotiation", model=output)
seller.push_to_hub("shop/pipeline", private=True, revision="v2")
seller.model.push_to_hub("shop/merged", merge=True)
settings = {"hub_model_id": "shop/trainer", "hub_private_repo": True}
trainer = chai_hf.ChaiTrainer(seller.model, chai_hf.ChaiTrainingArguments(output, **settings))
trainer.push_to_hub(private=None, blocking=False, tags="abc", license="mit").result()
HfApi().upload_file(path_or_fileobj=b"Mine.", path_in_repo="README.md", repo_id="shop/merged")
seller.push_to_hub("shop/merged", merge=True)

found = {"local": seller(dialogue)}
for name, revision in [("recipe", None), ("pipeline", "v2"), ("merged", None), ("trainer", None)]:
    found[name] = pipeline("chai-negotiation", model=f"shop/{name}", revision=revision)(dialogue)

def message(job):
    try:
        job()
    except (OSError, ValueError) as error:
        return str(error)

load = chai_hf.ChaiCriticModel.from_pretrained
errors = {"bad token": message(lambda: seller.push_to_hub("shop/x", token="hf_wrong"))}
errors["public"] = message(lambda: seller.push_to_hub("shop/base", private=True))
early = ["--dataset", "no-such-file.csv", "--output_dir", output + "2", "--push_to_hub", "--hub_token", "hf_wrong"]
errors["early"] = message(lambda: main(early))
del os.environ["HF_TOKEN"]
chai_hf.ChaiCriticModel.from_proposer("shop/pipeline", revision="v2", token="hf_test", cache_dir=output + "/signed")
errors["no token"] = message(lambda: seller.push_to_hub("shop/x"))
errors["no repo"] = message(lambda: load("shop/nothing"))
errors["private"] = message(lambda: load("shop/pipeline", revision="v2", cache_dir=output + "/cache"))
print(json.dumps([found, errors]))
"""

NO_IMPORT = """
import json, sys
from transformers import pipeline
for model in sys.argv[2:]:
    print(json.dumps(pipeline("chai-negotiation", model=model, trust_remote_code=True)(json.loads(sys.argv[1]))))
"""


@pytest.fixture(scope="module")
def pushed(backbones, tmp_path_factory):
    hub, folder = FakeHub(), tmp_path_factory.mktemp("hub")
    env = {"HF_ENDPOINT": hub.url, "HF_HOME": str(folder / "home"), "HF_HUB_DISABLE_XET": "1", "HF_TOKEN": TOKEN}
    env |= {"HF_HUB_CACHE": str(folder / "home/hub"), "HF_HUB_OFFLINE": "0"}
    run = python("-c", PUSH, json.dumps([backbones["llama"], str(folder / "seller"), TINY_RECIPE, BID]), env=env)
    assert run.returncode == 0, run.stderr
    yield hub, env, folder / "seller", *json.loads(run.stdout.splitlines()[-1])
    hub.shutdown()
    hub.server_close()


def test_every_push_pulls_back_to_the_same_reply(pushed):
    *_, replies, _ = pushed
    assert all(reply == replies["local"] for reply in replies.values()) and len(replies) == 5


def test_a_push_holds_the_seller_and_nothing_else(pushed):
    hub = pushed[0]
    expected = {
        "README.md",
        "chai_shim.py",
        "config.json",
        "model.safetensors",
        "tokenizer.json",
        "tokenizer_config.json",
        *(f"reader/{name}" for name in reader.FILES),
    }
    assert (
        set(hub.files("shop/recipe"))
        == set(hub.files("shop/trainer"))
        == set(hub.files("shop/pipeline", "v2"))
        == expected
    )
    assert hub.private["shop/pipeline"] and not hub.private["shop/recipe"] and not hub.files("shop/pipeline")
    config = json.loads(hub.files("shop/recipe")["config.json"])
    assert (config["base_revision"], config["format_version"]) == (hub.branches["shop/base"]["main"], FORMAT_VERSION)
    card = ModelCard(hub.files("shop/recipe")["README.md"].decode())
    assert card.data.base_model == "shop/base" and card.data.eval_results


def test_a_push_keeps_to_its_privacy_its_strategy_and_the_owners_card(pushed):
    hub, errors = pushed[0], pushed[-1]
    assert "exists and is public" in errors["public"] and "chai_shim.py" not in hub.files("shop/base")
    assert hub.private["shop/trainer"] and hub.files("shop/merged")["README.md"] == b"Mine."
    data = ModelCard(hub.files("shop/trainer")["README.md"].decode()).data
    assert (data.tags[-1], data.license) == ("abc", "mit")
    assert hub.pushes["shop/recipe"] == 3


def test_trust_remote_code_needs_no_import(pushed):
    _, env, folder, replies, _ = pushed
    run = python("-c", NO_IMPORT, json.dumps(BID), "shop/recipe", folder, env=env)
    assert [json.loads(line) for line in run.stdout.splitlines()] == [replies["local"]] * 2, run.stderr


def test_failures_name_the_fix(pushed):
    errors = pushed[-1]
    assert "hf auth whoami" in errors["bad token"] and "HF_TOKEN" in errors["no token"]
    assert "hf auth whoami" in errors["early"]
    assert "Check the name" in errors["no repo"] and "hf auth login" in errors["private"]


def test_with_no_network_a_merged_seller_loads_and_an_adapter_says_why_not(pushed, tmp_path):
    hub, env, folder, replies, _ = pushed
    for name, content in hub.files("shop/merged").items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    offline = env | {"HF_HUB_CACHE": str(tmp_path / "empty"), "HF_HUB_OFFLINE": "1"}
    run = python("-c", NO_IMPORT, json.dumps(BID), tmp_path, folder, env=offline)
    assert json.loads(run.stdout) == replies["local"]
    assert "cannot load the base model 'shop/base'" in run.stderr and "merge=True" in run.stderr
