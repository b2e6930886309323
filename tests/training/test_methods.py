"""A method is one object, and a feature one entry."""

import json

import pytest
import torch
from support import ROOT, TINY_RECIPE, dialogue, state_of
from test_trainer import TEXT, make_trainer, scores, table

from chai_hf import ChaiCriticConfig, ChaiCriticModel, ChaiTrainer, ChaiTrainingArguments, load_dialogues, train_critic
from chai_hf import ChaiNegotiationPipeline as Pipeline
from chai_hf.model.critic import features
from chai_hf.training import recipe
from chai_hf.training.configs import parse_with_config
from chai_hf.training.critic.methods.base import Batch
from chai_hf.training.critic.methods.iql import IQL

EXAMPLE = ROOT / "recipes/my_method.py"


@pytest.mark.parametrize("expectile, value", [(0.5, 3.0), (0.9, 7.0)])
def test_iql_backs_up_an_expectile_of_the_logged_actions(expectile, value, tmp_path):
    trainer = make_trainer(tmp_path, "iql", max_steps=200, method_args={"iql_expectile": expectile})
    trainer.train()
    assert scores(trainer)[:, 0].tolist() == pytest.approx([6, value / 2, 8, -2], abs=0.3)
    assert trainer.model.config.training["settings"]["iql_expectile"] == expectile


def test_a_methods_heads_are_resumed(tmp_path):
    def trainer():
        args = ChaiTrainingArguments(str(tmp_path), max_steps=4, save_steps=2, learning_rate=0.1, disable_tqdm=True)
        return ChaiTrainer(ChaiCriticModel(ChaiCriticConfig(TEXT, head_size=8)), args, table(), method=IQL())

    whole, resumed = trainer(), trainer()
    whole.train()
    resumed.train(str(tmp_path / "checkpoint-2"))
    torch.testing.assert_close(resumed.model.method_heads.state_dict(), whole.model.method_heads.state_dict())
    assert ChaiCriticModel.from_pretrained(tmp_path / "checkpoint-4").config.method == "iql"


def test_a_batch_has_the_action_that_was_logged_next():
    batch = Batch.of(table().__getitems__([1]))
    assert batch.next_logged.candidates.tolist() == Batch.of(table().__getitems__([2])).now.logged.candidates.tolist()


def test_a_users_method_trains_a_seller_that_needs_none_of_its_code(sellers, tmp_path):
    assert len(EXAMPLE.read_text().splitlines()) < 40
    flags = ["--method", f"{EXAMPLE}:CalQL", "--calql_alpha", "0.3", "--num_utterances", "0"]
    recipe.main([*TINY_RECIPE, *flags, "--proposer", sellers["llama"], "--output_dir", str(tmp_path)])
    config = json.loads((tmp_path / "config.json").read_text())
    assert config["training"]["settings"]["calql_alpha"] == 0.3 and config["training"]["results"]["fit_loss"] > 0
    assert config["method"] == "CalQL" and str(ROOT) not in (tmp_path / "README.md").read_text()

    (tmp_path / "config.json").write_text(json.dumps(config | {"method": f"{EXAMPLE}:CalQL"}))
    model = ChaiCriticModel.from_pretrained(tmp_path)
    assert Pipeline(model)(dialogue("150?"))["price"] >= 150
    with pytest.raises(ValueError, match="method: must be one of brac, cql, iql, prop"):
        ChaiTrainer(model, ChaiTrainingArguments(str(tmp_path)))


@pytest.mark.parametrize(
    "flags, message",
    [
        ("--method iql --iql_expectile 2", "iql_expectile: must be above 0"),
        ("--iql_expectile 0.8", "--iql_expectile is no setting"),
        ('--method_args {"beta":1}', "cql has no argument beta"),
        ("--method_args beta", "method_args: must be a dict"),
        ("--method json:loads", "must be a subclass of chai_hf.Method"),
        ("--method mine.py:Missing", "cannot load 'Missing'"),
        ("--method mine.py:Clashing", "--tau is a setting already"),
        ("--method mine.py:Empty", "define loss"),
    ],
)
def test_mistakes_with_methods_are_named(flags, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    head = "from dataclasses import dataclass\nfrom chai_hf import Method\nclass Empty(Method): ...\n"
    (tmp_path / "mine.py").write_text(f"{head}@dataclass\nclass Clashing(Method):\n  tau: float = 1\n  loss = None\n")
    with pytest.raises(ValueError, match=message):
        recipe.main(flags.split())


def test_one_call_gives_the_recipes_critic(sellers):
    rows = load_dialogues("sample").select(range(6))
    model = train_critic(rows, sellers["gpt2"], max_steps=2, method="iql", iql_expectile=0.6, disable_tqdm=True)
    args, recorded = parse_with_config(recipe.CLASSES, ["--config", "seller"])[-1], model.config.training["settings"]
    assert model.config.known_values and (recorded["tau"], recorded["iql_expectile"]) == (args.tau, 0.6)
    with pytest.raises(ValueError, match="holdout: train_critic trains only"):
        train_critic(rows, holdout=0.1)


@pytest.mark.parametrize("known_values", [True, False])
def test_a_new_feature_reaches_new_critics_and_no_stored_one(known_values, sellers, tmp_path, monkeypatch):
    def trained():
        rows = load_dialogues("sample").select(range(30))
        return train_critic(rows, sellers["gpt2"], max_steps=1, known_values=known_values, imagined_dialogues=5)

    state, before = state_of("150?"), trained()
    before.save_pretrained(tmp_path)
    monkeypatch.setitem(features.ADDED, "title_length", lambda state: len(state.listing.title) / 4)
    after = trained()
    assert after.describe(state)[-1] == 2 and len(after.describe(state)) == len(before.describe(state)) + 1
    assert ChaiCriticModel.from_pretrained(tmp_path).describe(state).tolist() == before.describe(state).tolist()
    after.save_pretrained(tmp_path)
    monkeypatch.delitem(features.ADDED, "title_length")
    with pytest.raises(ValueError, match="title_length.*upgrade"):
        ChaiCriticModel.from_pretrained(tmp_path)
