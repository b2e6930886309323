"""What `Trainer` and its arguments accept either works here, or is refused at the start."""

import json
import os
import socket
import subprocess
import sys

import pytest
import torch
from huggingface_hub import ModelCard
from support import TINY_RECIPE
from test_trainer import TEXT, make_trainer, scores, table
from transformers import default_data_collator

from chai_hf import ChaiCriticConfig, ChaiCriticModel, ChaiTrainer, ChaiTrainingArguments, load_dialogues
from chai_hf.training import recipe
from chai_hf.training.critic.metrics import Q_TERMS

FAR = (600.0, 0.0, 8.0, -2.0)


def terms(metrics, prefix="eval"):
    return {name: metrics[f"{prefix}_{name}"] for name in ("loss", "bellman_loss", "cql_loss", *Q_TERMS)}


def arguments(folder, **changes):
    quick = {"max_steps": 3, "learning_rate": 0.02, "disable_tqdm": True, "save_strategy": "no"}
    return ChaiTrainingArguments(str(folder), **(quick | changes))


def new_model():
    return ChaiCriticModel(ChaiCriticConfig(TEXT, head_size=8))


def test_an_evaluation_depends_neither_on_earlier_ones_nor_on_its_batches(tmp_path):
    trainer = make_trainer(tmp_path, cql_alpha=1.0)
    expected = terms(trainer.evaluate())
    assert terms(trainer.predict(table(FAR)).metrics, "test")["bellman_loss"] > 1000 * expected["bellman_loss"]
    assert terms(trainer.evaluate(table(FAR), None, "other"), "other")["bellman_loss"] > 1000
    assert trainer.model.config.training["results"]["eval_bellman_loss"] == expected["bellman_loss"]
    trainer.args.per_device_eval_batch_size = 199
    assert terms(trainer.evaluate()) == pytest.approx(expected, rel=1e-4)
    assert expected["loss"] == pytest.approx(expected["bellman_loss"] + expected["cql_loss"], rel=1e-4)


def test_the_best_model_comes_with_its_own_results(tmp_path):
    steps = {"eval_strategy": "steps", "eval_steps": 2, "save_strategy": "steps", "save_steps": 2, "max_steps": 6}
    best = {"load_best_model_at_end": True, "metric_for_best_model": "bellman_loss", "greater_is_better": True}
    trainer = make_trainer(tmp_path, **steps, **best)
    trainer.train()
    recorded = trainer.model.config.training["results"]["eval_bellman_loss"]
    assert trainer.state.best_global_step == 2
    assert recorded == trainer.state.best_metric == pytest.approx(trainer.evaluate()["eval_bellman_loss"])


def test_streams_dicts_of_sets_and_predict_take_dialogues(sellers, tmp_path):
    rows = load_dialogues("sample").select(range(4))
    model = ChaiCriticModel.from_proposer(sellers["gpt2"], head_size=8, max_reply_tokens=2)
    sets = {"all": iter(rows), "some": rows.select(range(2))}
    trainer = ChaiTrainer(model, arguments(tmp_path, max_steps=-1), rows.to_iterable_dataset(), sets)
    assert trainer.train().global_step > 0
    metrics, predicted = trainer.evaluate(), trainer.predict(rows)
    assert terms(metrics, "eval_all") == terms(predicted.metrics, "test") != terms(metrics, "eval_some")
    assert len(predicted.predictions) == len(predicted.label_ids) == len(trainer.train_dataset)
    assert terms(trainer.evaluate({"again": rows}), "eval_again") == terms(metrics, "eval_all")


def test_model_init_starts_each_run_afresh_and_a_collator_gets_transitions(tmp_path):
    sizes, results = [], []

    def collate(items):
        sizes.append(len(items))
        return default_data_collator(items)

    trainer = ChaiTrainer(args=arguments(tmp_path), train_dataset=table(), model_init=new_model, data_collator=collate)
    for _ in range(2):
        trainer.train()
        results.append(scores(trainer))
    torch.manual_seed(42)
    plain = ChaiTrainer(new_model(), arguments(tmp_path), table())
    plain.train()
    assert sizes[0] == 64 and torch.equal(results[0], results[1])
    torch.testing.assert_close(trainer.model.state_dict(), plain.model.state_dict())


def test_a_users_loss_is_the_one_that_is_learned(tmp_path):
    def above_the_target(output, target, num_items_in_batch=None):
        return (output.q_values[:, 0] - target[:, None] - 3).square().mean()

    args = arguments(tmp_path, max_steps=150, learning_rate=0.05)
    trainer = ChaiTrainer(new_model(), args, table((5.0, 0.0, 5.0, 5.0)), compute_loss_func=above_the_target)
    trainer.train()
    assert scores(trainer)[2:, 0].tolist() == pytest.approx([8, 8], abs=0.3)


def test_a_full_evaluation_in_bf16(tmp_path):
    exact, rounded = (make_trainer(tmp_path, bf16_full_eval=flag, use_cpu=True) for flag in (False, True))
    assert terms(rounded.evaluate()) == terms(exact.evaluate()) and rounded.model.dtype == torch.bfloat16


def test_the_card_takes_the_trainers_arguments(tmp_path):
    make_trainer(tmp_path).create_model_card("en", "mit", tags="abc", dataset_tags="shop/chats", finetuned_from="a/b")
    data = ModelCard.load(tmp_path / "README.md").data
    assert (data.license, data.tags[-1], data.datasets, data.base_model) == ("mit", "abc", ["shop/chats"], "a/b")


@pytest.mark.parametrize(
    "given, name",
    [
        ("--do_train false", "do_train"),
        ("--eval_strategy steps", "eval_dataset"),
        ("--eval_dataset sample --eval_strategy steps --metric_for_best_model accuracy", "metric_for_best_model"),
        ("--resume_from_checkpoint nowhere", "resume_from_checkpoint"),
        ("--hub_strategy checkpoint", "hub_strategy"),
        ("--neftune_noise_alpha 5", "neftune_noise_alpha"),
        ("--push_to_hub --hub_token hf_x --hub_model_id a/b/c", "Repo id"),
    ],
)
def test_what_cannot_be_honoured_is_refused_before_the_data_is_read(given, name, tmp_path):
    with pytest.raises(ValueError, match=f"^{name}"):
        recipe.main(["--dataset", "no-such-file.csv", "--output_dir", str(tmp_path), *given.split()])


def test_sigterm_leaves_a_checkpoint_and_no_seller_and_the_card_credits_only_its_source(sellers, tmp_path, monkeypatch):
    steps, step = [], ChaiTrainer.training_step

    def interrupted(trainer, *given):
        steps.append(trainer.state.global_step)
        for callback in trainer.callback_handler.callbacks:
            if len(steps) == 6 and hasattr(callback, "jit_manager"):
                callback.jit_manager._enable_checkpoint()  # as SIGTERM does, three seconds later
        return step(trainer, *given)

    monkeypatch.setattr(ChaiTrainer, "training_step", interrupted)
    load_dialogues("sample").select(range(4)).to_json(data := tmp_path / "not craigslist_bargain.jsonl")
    output = tmp_path / "seller"
    given = [
        *TINY_RECIPE,
        "--config",
        "paper",
        "--dataset",
        data,
        "--proposer",
        sellers["gpt2"],
        "--output_dir",
        output,
    ]
    given = [*map(str, given), "--enable_jit_checkpoint"]
    with pytest.raises(InterruptedError, match="step 6 of 20; the same command goes on"):
        recipe.main(given)
    assert not (output / "config.json").exists()
    recipe.main(given)
    assert steps[6:] == list(range(5, 20))
    card = ModelCard.load(output / "README.md")
    assert card.data.datasets is None and "EMNLP" not in card.text
    assert json.loads((output / "config.json").read_text())["training"]["data"]["hub_id"] is None


def test_nodes_with_no_shared_disk_are_refused_at_the_start(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        env = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1]), "GLOO_SOCKET_IFNAME": "lo"}
    env |= {"WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "1", "LOCAL_RANK": "0", "OMP_NUM_THREADS": "1"}
    command = [sys.executable, "-m", "chai_hf", "train", "--use_cpu", "--output_dir", tmp_path / "seller"]
    nodes = [
        subprocess.Popen(
            [*command, "--cache_dir", tmp_path / rank], env=os.environ | env | {"RANK": rank}, stderr=subprocess.PIPE
        )
        for rank in "01"
    ]
    for node in nodes:
        assert b"--cache_dir: process 1 does not see" in node.communicate(timeout=600)[1] and node.returncode == 2
