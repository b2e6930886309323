import math
from types import SimpleNamespace

import pytest
import torch

from chai_hf.data.transitions import Transition
from chai_hf.training.critic.table import backups
from chai_hf.training.losses import bellman_loss, bellman_target, cql_loss, policy_loss

T = torch.tensor


def test_the_target_takes_the_best_next_candidate_unless_done():
    next_scores = T([[1.0, 4.0, -math.inf], [9.0, 2.0, 3.0], [-math.inf] * 3])
    assert bellman_target(T([0.5, 7.0, -20.0]), T([0.9, 0.0, 0.0]), next_scores).tolist() == pytest.approx(
        [4.1, 7, -20]
    )


def test_bellman():
    assert bellman_loss(T([[1.0, 2.0], [0.0, 5.0]]), T([3.0, 1.0])).item() == pytest.approx((4 + 1 + 1 + 16) / 4)


def test_cql():
    q_values = T([[[0.0, math.log(2)], [math.log(3), math.log(2)], [-math.inf, -math.inf]]])
    assert cql_loss(q_values).item() == pytest.approx((math.log(4) + math.log(2)) / 2)


def test_brac():
    loss = policy_loss(T([2.0, 100.0, 4.0]), T([1.0, 100.0, 3.0]), T([True, False, True]), kl_weight=0.5)
    assert loss.item() == pytest.approx((0.5 - 2 + 1.5 - 4) / 2)


def test_n_step_backups_and_unknown_results():
    def steps(rewards, outcome):
        return [Transition(None, reward, at == len(rewards), outcome) for at, reward in enumerate(rewards, 1)]

    args = SimpleNamespace(reward=lambda transition: transition.move, no_deal_penalty=0, gamma=0.5, n_step=2)
    rows = backups([steps([1, 0, 8], "no_deal"), steps([0, 5], "unknown")], args)
    assert rows["unsold"].tolist() == [0, 0.5, 1, 0]
    assert rows["state"].tolist() == [0, 1, 2, 3] and rows["next_state"][[0, 3]].tolist() == [2, 4]
    assert rows["reward"].tolist() == [1, 4, 8, 0] and rows["discount"].tolist() == [0.25, 0, 0, 0.5]
    assert rows["returns"].tolist() == pytest.approx([3, 4, 8, math.nan], nan_ok=True)
