"""Every trainer in two processes. The proposer's is in `test_recipe.py`."""

import json
import socket
from pathlib import Path

import pytest
import torch
from support import ROOT, TINY_RECIPE, python
from transformers import AutoConfig, AutoModel, AutoModelForSequenceClassification, PreTrainedTokenizerFast

from chai_hf import ChaiCriticModel
from chai_hf.files import DEFAULT_READER
from chai_hf.speaking.meaning import Guard
from chai_hf.training.resources import multiplies_bf16

SIZES = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2, "num_hidden_layers": 3}
LOADERS = {"guard": Guard, "iql": ChaiCriticModel, "brac": ChaiCriticModel, "own": ChaiCriticModel}


def encoder(folder, kind, **settings):
    kind.from_config(AutoConfig.for_model("bert", **SIZES, **settings)).save_pretrained(folder)
    PreTrainedTokenizerFast(tokenizer_file=f"{DEFAULT_READER}/tokenizer.json").save_pretrained(folder)
    return ["--base_model", str(folder), "--max_steps", "3"]


@pytest.fixture(scope="module")
def trained(sellers, tmp_path_factory):
    folder = tmp_path_factory.mktemp("processes")
    labels = dict(enumerate(["contradiction", "entailment", "neutral"]))
    critic = [*TINY_RECIPE, "--proposer", sellers["llama"], "--num_utterances", "0", "--max_steps", "3", "--method"]
    jobs = {
        "reader": ("reader.train", encoder(folder / "encoder", AutoModel)),
        "guard": ("guard.train", encoder(folder / "entailment", AutoModelForSequenceClassification, id2label=labels)),
        "iql": ("recipe", [*critic, "iql"]),
        "brac": ("recipe", [*critic, "brac"]),
        "own": ("recipe", [*critic, f"{ROOT}/recipes/my_method.py:CalQL"]),
    }
    jobs = [(jobs[name][0], [*jobs[name][1], "--use_cpu", "--output_dir", str(folder / name)]) for name in LOADERS]
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = ["--main_process_ip", "127.0.0.1", "--main_process_port", free.getsockname()[1]]
    launch = ["-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes", 2, *address]
    script = Path(__file__).with_name("watched_trainers.py")
    ran = python(*launch, script, json.dumps(jobs), folder, env={"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"})
    assert ran.returncode == 0, ran.stderr
    return folder, [dict(zip(LOADERS, json.loads((folder / f"{rank}.json").read_text()), strict=True)) for rank in "01"]


@pytest.mark.parametrize("name", LOADERS)
def test_both_processes_learn_the_same_weights(name, trained):
    folder, (first, second) = trained
    before, after, processes = first[name]
    assert processes == 2 and before != after == second[name][1]
    assert LOADERS[name].from_pretrained(folder / name)


def test_emulated_bf16_is_not_native(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation=True: including_emulation)
    assert not multiplies_bf16(torch.device("cuda"))
