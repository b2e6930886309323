"""A problem small enough to solve on paper.

In state 0 the seller takes 6 at once, or asks more and reaches state 1. There it takes 8, or quits for −2. With γ 0.5,
the Q-values are 6, 4, 8 and −2. State 0 also has a formal offer among its candidates, which the data never makes.
"""

import numpy as np
import pytest
import torch

from chai_hf import ChaiCriticConfig, ChaiCriticModel, ChaiTrainer, ChaiTrainingArguments, load_dialogues
from chai_hf.dialogue.state import Act
from chai_hf.model.critic.features import PADDING, STATE_FEATURES
from chai_hf.training.critic.divergence import TrainingDiverged
from chai_hf.training.critic.table import TransitionTable

TAKE, ASK, UNSEEN = (Act.ACCEPT, 0.6, 0, 0), (Act.ASK, 0.9, 0, 1), (Act.OFFER, 0.9, 0, 0)
TAKE_LATER, QUIT, NONE = (Act.ACCEPT, 0.8, 0, 0), (Act.QUIT, 0, 0, 0), (PADDING, 0, 0, 0)
TEXT = {
    "model_type": "gpt2",
    "n_embd": 8,
    "n_layer": 1,
    "n_head": 1,
    "vocab_size": 8,
    "bos_token_id": 0,
    "eos_token_id": 0,
}


def table(rewards=(6.0, 0.0, 8.0, -2.0)):
    states = np.zeros((4, STATE_FEATURES), np.float32)
    states[:, :3] = [(1, 0.6, 1)] * 2 + [(0.9, 0.8, 1)] * 2
    first, second = [TAKE, ASK, UNSEEN], [TAKE_LATER, QUIT, NONE]
    candidates = np.array([[[TAKE, *first]], [[ASK, *first]], [[TAKE_LATER, *second]], [[QUIT, *second]]], np.float32)
    columns = {
        "state": range(4),
        "next_state": [0, 2, 2, 3],
        "reward": rewards,
        "discount": [0, 0.5, 0, 0],
        "returns": [6, 4, 8, -2],
    }
    repeated = {name: np.tile(np.array(column), 50) for name, column in columns.items()}
    return TransitionTable(states, np.zeros((4, 2, 8), np.float16), candidates, **repeated)


def make_trainer(tmp_path, method="cql", data=None, **arguments):
    torch.manual_seed(0)
    model = ChaiCriticModel(ChaiCriticConfig(TEXT, head_size=32, method=method))
    defaults = {
        "max_steps": 400,
        "learning_rate": 0.02,
        "tau": 0.1,
        "cql_alpha": 0,
        "disable_tqdm": True,
        "save_strategy": "no",
    }
    return ChaiTrainer(model, ChaiTrainingArguments(str(tmp_path), **(defaults | arguments)), data or table(), table())


def scores(trainer):
    batch = {name: column.to(trainer.args.device) for name, column in table().__getitems__(range(4)).items()}
    return trainer.model.eval()(batch["states"], batch["embeddings"], batch["candidates"]).scores.detach().cpu()


def test_it_finds_the_known_q_values_and_cql_lowers_the_unseen(tmp_path):
    prop, cql = make_trainer(tmp_path), make_trainer(tmp_path, cql_alpha=1.0)
    prop.train(), cql.train()
    assert scores(prop)[:, 0].tolist() == pytest.approx([6, 4, 8, -2], abs=0.05)
    assert scores(cql)[0, 3] < min(scores(prop)[0, 3], scores(cql)[:2, 0].min()) - 2
    metrics = prop.evaluate()
    assert metrics["eval_loss"] < 0.01 and metrics["eval_mean_return"] == 4
    assert metrics["eval_mean_q"] == pytest.approx(4, abs=0.05)
    assert {"loss", "bellman_loss", "cql_loss", "mean_q", "mean_return"} <= cql.state.log_history[0].keys()


def test_the_loss_uses_the_smaller_target_twin(tmp_path):
    trainer = make_trainer(tmp_path, cql_alpha=0.5)
    for heads, values in ((trainer.model.q_heads, (1.0, 2.0)), (trainer.model.target_heads, (10.0, 4.0))):
        for network, value in zip(heads.networks, values, strict=True):
            network[-1].weight.data.zero_(), network[-1].bias.data.fill_(value)
    loss = trainer.compute_loss(trainer.model, trainer._prepare_inputs(table().__getitems__([1])))
    assert loss.item() == pytest.approx(((1 - 2) ** 2 + (2 - 2) ** 2) / 2 + 0.5 * np.log(4))


def test_the_target_follows_once_an_optimiser_step(tmp_path):
    trainer = make_trainer(tmp_path, max_steps=1, tau=0.25, gradient_accumulation_steps=2)
    before = trainer.model.target_heads.networks[0][-1].bias.item()
    trainer.train()
    online = trainer.model.q_heads.networks[0][-1].bias.item()
    assert online != before
    assert trainer.model.target_heads.networks[0][-1].bias.item() == pytest.approx(0.75 * before + 0.25 * online)


def test_accumulated_gradients_equal_a_larger_batch(tmp_path):
    whole = make_trainer(
        tmp_path, max_steps=3, per_device_train_batch_size=16, optim="sgd", max_grad_norm=0, learning_rate=1e-3
    )
    halves = make_trainer(
        tmp_path,
        max_steps=3,
        per_device_train_batch_size=8,
        gradient_accumulation_steps=2,
        optim="sgd",
        max_grad_norm=0,
        learning_rate=1e-3,
    )
    whole.train(), halves.train()
    torch.testing.assert_close(scores(whole), scores(halves))


def test_brac_moves_its_prices_towards_a_higher_q(tmp_path):
    data = table()
    data.candidates[:2, 0, 0] = [(Act.ASK, 0.7, 0, 0), (Act.ASK, 0.9, 0, 0)]
    data.reward, data.discount = np.tile([1.0, 9.0, 8.0, -2.0], 50), np.zeros(200)
    trainer = make_trainer(tmp_path, "brac", data, max_steps=200, learning_rate=0.01)
    trainer.train()
    state = torch.tensor(data.states[:1], device=trainer.args.device)
    policy = trainer.model.price_policy
    assert policy(state).loc > policy.prior(state).loc and "policy_loss" in trainer.state.log_history[0]


def test_a_loss_that_is_not_finite_stops_the_run(tmp_path):
    with pytest.raises(TrainingDiverged, match="not finite.*--learning_rate"):
        make_trainer(tmp_path, data=table((np.inf, 0, 0, 0)), max_steps=5).train()


def test_q_values_beyond_the_rewards_stop_the_run(tmp_path):
    trainer = make_trainer(tmp_path, max_steps=5)
    for network in trainer.model.q_heads.networks:
        network[-1].bias.data.fill_(500)
    with pytest.raises(TrainingDiverged, match="rewards allow about 8"):
        trainer.train()


def test_it_takes_dialogues(sellers, tmp_path):
    model = ChaiCriticModel.from_proposer(sellers["gpt2"], head_size=16, max_reply_tokens=4, rules=False)
    args = ChaiTrainingArguments(str(tmp_path), max_steps=2, disable_tqdm=True)
    trainer = ChaiTrainer(model, args, load_dialogues("sample").select(range(4)))
    trainer.train()
    trainer.save_model()
    assert ChaiCriticModel.from_pretrained(tmp_path).config.training["settings"]["max_steps"] == 2
    assert not list(tmp_path.glob("*.bin"))
