import json
import random
import re
import shutil
import socket
from pathlib import Path

import pytest
import torch
from accelerate.commands.config.config_args import load_config_from_file
from support import ROOT, TINY_RECIPE, dialogue, python, says, state_of
from transformers import AutoModelForCausalLM, pipeline

from chai_hf import ChaiCriticModel, load_dialogues
from chai_hf.dialogue.state import Act
from chai_hf.model.backbone import context_limit
from chai_hf.model.proposer.adapter import adapter_weights
from chai_hf.model.proposer.prompt import TacticPrompter
from chai_hf.reading.transcript import read_states
from chai_hf.training import recipe, resources
from chai_hf.training.configs import read_config, shipped_configs
from chai_hf.training.critic import proposals
from chai_hf.training.proposer import train as proposer
from chai_hf.training.proposer.mending import mended_turns
from chai_hf.training.proposer.train import lessons

WATCHED = Path(__file__).with_name("watched_recipe.py")


def train(output, *arguments):
    recipe.main([*TINY_RECIPE, "--output_dir", str(output), *map(str, arguments)])
    return json.loads((output / "config.json").read_text()) if (output / "config.json").exists() else None


def test_fine_tuning_lowers_the_validation_loss(sellers):
    for folder in sellers.values():
        training = json.loads(Path(folder, "config.json").read_text())["training"]
        losses = training["proposer"]["metrics"]
        assert losses["validation_loss_after"] < losses["validation_loss_before"]
        assert list(training["stages"]) == ["critic", "data", "proposals", "proposer"]


def test_seller_turns_are_mended_to_the_rules():
    logged = dialogue(
        "Any scratches? 100?", says("none at all! i could do 160. free delivery too"), "110?", says("no way")
    )
    turns = mended_turns(read_states(logged), random.Random(0))
    assert turns[1].masked.endswith("A small scratch on the top. I could do $P.")
    assert turns[3].act == Act.ASK and "$P" in turns[3].masked
    assert turns[::2] == state_of(*logged["messages"]).turns[::2]


@pytest.mark.parametrize("name", shipped_configs())
def test_every_shipped_config_trains_a_seller_that_answers(name, sellers, tmp_path):
    config = train(tmp_path, "--config", name, "--proposer", sellers["llama"], "--max_steps", 2)
    assert config["method"] == read_config(name)["method"]
    assert pipeline("chai-negotiation", model=str(tmp_path))(dialogue("150?"))["content"]


@pytest.mark.parametrize("path", sorted((ROOT / "recipes/accelerate").glob("*.yaml")), ids=lambda path: path.stem)
def test_every_accelerate_config_loads(path):
    config = load_config_from_file(str(path))
    assert (config.num_processes > 1) == path.stem.startswith("multi") and config.use_cpu == (path.stem == "cpu")


def test_proposals_are_reused_unless_their_proposer_or_sampling_changes(backbones, sellers, tmp_path, monkeypatch):
    made, write = [], proposals._write_shards
    monkeypatch.setattr(proposals, "_write_shards", lambda *args: (made.append(1), write(*args)))
    common = ["--cache_dir", tmp_path / "cache", "--overwrite", "--max_steps", 1, "--max_dialogues", 4]
    train(tmp_path / "proposer", *common, "--proposer_only", "--base_model", backbones["llama"])
    for arguments, total in [
        ([], 1),
        (["--cql_alpha", 5, "--reward", "fairness", "--seed", 3, "--method", "brac", "--lowest_price_share", 0.8], 1),
        (["--sampling_top_k", 3], 2),
        (["--proposer", sellers["llama"]], 3),
    ]:
        train(tmp_path / "seller", *common, "--proposer", tmp_path / "proposer", *arguments)
        assert len(made) == total


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["--alpah", 1], "--alpah is no setting"),
        (["--cql_alpha", -1], "cql_alpha: must be 0 or more"),
        (["--no_deal_penalty", -10], "no_deal_penalty: must be above -10"),
        (["--method", "dqn"], "method: must be one of"),
        (["--config", "nothing"], "neither a file nor one of"),
        (["--reward", "profit"], "reward: 'profit' is unknown"),
    ],
)
def test_mistakes_are_caught_before_training(arguments, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        train(tmp_path, *arguments)


def test_a_finished_model_is_not_overwritten(sellers):
    with pytest.raises(ValueError, match="finished model.*--overwrite"):
        train(Path(sellers["llama"]))


def test_killed_in_every_stage_it_ends_with_the_same_weights(backbones, tmp_path):
    def run(name, kill_at=""):
        arguments = [
            "--base_model",
            backbones["llama"],
            "--output_dir",
            tmp_path / name,
            "--cache_dir",
            tmp_path / f"{name}-cache",
        ]
        steps = ["--proposer_save_steps", 2, "--save_steps", 6, "--use_cpu"]
        ran = python(WATCHED, *TINY_RECIPE, *arguments, *steps, env={"KILL_AT": kill_at, "NOTES": str(tmp_path)})
        assert ran.returncode == (-9 if kill_at else 0), ran.stderr
        return json.loads((tmp_path / "0.json").read_text())

    whole = run("whole")
    run("killed", "proposer:6")
    assert run("killed", "shard:2")["proposer"] == whole["proposer"] - 4
    assert run("killed", "critic:16")["shard"] == 1
    (
        next((tmp_path / "killed").glob("*/critic-*/checkpoint-12")) / "complete"
    ).unlink()  # as if killed while writing it
    assert not (tmp_path / "killed/config.json").exists()
    assert run("killed")["critic"] == 20 - 6
    assert (tmp_path / "killed/model.safetensors").read_bytes() == (tmp_path / "whole/model.safetensors").read_bytes()


def test_two_processes_with_mixed_precision_and_accumulation(backbones, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = [
        "-m",
        "accelerate.commands.launch",
        "--multi_gpu",
        "--num_processes",
        2,
        "--main_process_ip",
        "127.0.0.1",
        "--main_process_port",
        port,
    ]
    arguments = [
        "--base_model",
        backbones["llama"],
        "--output_dir",
        tmp_path / "seller",
        "--cache_dir",
        tmp_path / "cache",
    ]
    arguments += ["--use_cpu", "--bf16", "--gradient_accumulation_steps", 2, "--save_strategy", "no"]
    ran = python(
        *launch,
        WATCHED,
        *TINY_RECIPE,
        *arguments,
        env={"NOTES": str(tmp_path), "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"},
    )
    assert ran.returncode == 0, ran.stderr
    first, second = (json.loads((tmp_path / f"{rank}.json").read_text()) for rank in (0, 1))
    assert (first["proposer weights"], first["critic weights"]) == (
        second["proposer weights"],
        second["critic weights"],
    )
    assert (
        first["proposed"] and second["proposed"] and sorted(first["proposed"] + second["proposed"]) == list(range(20))
    )
    assert (first["saves"], second["saves"]) == (1, 0)
    assert pipeline("chai-negotiation", model=str(tmp_path / "seller"))(dialogue("150?"))["price"] >= 150


@pytest.mark.parametrize("kind", ["llama", "gpt2"])
def test_a_lora_on_the_top_blocks_has_the_loss_of_a_plain_pass(kind, backbones, tmp_path):
    config = train(tmp_path, "--base_model", backbones[kind], "--lora_depth", 0.5, "--eval_dataset", "sample")
    model = ChaiCriticModel.from_pretrained(tmp_path)
    assert {re.search(r"\d", name)[0] for name in adapter_weights(model.language_model)} == {"1"}
    assert not model.language_model.use_kernels  # a GPU would download them
    prompter = TacticPrompter(model.tokenizer, context_limit(model.config.text_config, 512))
    total = count = 0
    for lesson in lessons(load_dialogues("sample", split="validation").select(range(4)), prompter):
        labelled = sum(label >= 0 for label in lesson["labels"])
        loss = model.language_model(**{name: torch.tensor([values]) for name, values in lesson.items()}).loss
        total, count = total + loss.item() * labelled, count + labelled
    assert config["training"]["proposer"]["metrics"]["validation_loss_after"] == pytest.approx(total / count, rel=1e-3)


@pytest.mark.parametrize("native, dtype", [(True, torch.bfloat16), (False, torch.float32)])
def test_a_bf16_backbone_is_tuned_in_bf16_where_the_device_has_it(native, dtype, backbones, tmp_path, monkeypatch):
    base = shutil.copytree(backbones["llama"], tmp_path / "base")
    AutoModelForCausalLM.from_pretrained(backbones["llama"], dtype=torch.bfloat16).save_pretrained(base)
    seen, configure = [], proposer.lora_config
    monkeypatch.setattr(proposer, "multiplies_bf16", lambda device: native)
    monkeypatch.setattr(
        proposer, "lora_config", lambda model, *rest: seen.append(model.dtype) or configure(model, *rest)
    )
    config = train(tmp_path / "seller", "--base_model", base, "--eval_dataset", "sample", "--cache_dir", tmp_path)
    losses = config["training"]["proposer"]["metrics"]
    assert seen == [dtype] and losses["validation_loss_after"] < losses["validation_loss_before"]


@pytest.mark.parametrize("asked, processes, threads", [(None, 1, 8), (None, 2, 4), (None, 16, 1), (3, 1, 3)])
def test_processes_under_accelerate_launch_share_the_cores(asked, processes, threads, monkeypatch):
    chosen = []
    monkeypatch.setenv("ACCELERATE_MIXED_PRECISION", "no")
    monkeypatch.setenv("LOCAL_WORLD_SIZE", str(processes))
    monkeypatch.setattr(resources.os, "sched_getaffinity", lambda _: range(16), raising=False)
    monkeypatch.setattr(resources.psutil, "cpu_count", lambda logical: 8)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    monkeypatch.setattr(torch, "set_num_threads", chosen.append)
    resources.share_cores(asked)
    assert chosen == [threads]
