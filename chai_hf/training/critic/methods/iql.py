"""Implicit Q-learning (Kostrikov et al., 2022): L = (Q(s, a) − y)² + |τ − 1(u < 0)| u².

Here u = Q̄(s, a) − V(s), and y = r + γ V(s′), so no action outside the data is ever backed up. There is no actor: as
under every method, the seller sends the candidate with the highest Q.
"""

from dataclasses import dataclass, field

import torch
from torch import nn

from chai_hf.data.rewards import SCALE
from chai_hf.model.critic.model import ChaiCriticModel
from chai_hf.model.critic.networks import mlp
from chai_hf.training.critic.methods.base import Batch, Critic, Method, Step, bellman_loss


@dataclass
class IQL(Method):
    """Backs up an upper expectile of the logged actions' values."""

    iql_expectile: float = field(default=0.9, metadata={"help": "τ: 0.5 values the logged sellers, and 1 their best."})
    terms = ("bellman_loss", "value_loss")

    def __post_init__(self) -> None:
        if not 0 < self.iql_expectile < 1:
            raise ValueError(f"iql_expectile: must be above 0 and below 1, not {self.iql_expectile!r}")

    def heads(self, model: ChaiCriticModel) -> dict[str, nn.Module]:
        return {"value": mlp(model.q_heads.width, model.config.head_size, 1, nn.SiLU)}

    @torch.no_grad()
    def target(self, critic: Critic, batch: Batch) -> torch.Tensor:
        return batch.reward + batch.discount * _value(critic, batch.next)

    def loss(self, critic: Critic, batch: Batch) -> dict[str, torch.Tensor]:
        bellman = bellman_loss(critic(batch.now.logged).q_values[:, 0], self.target(critic, batch), dim=1)
        excess = critic.target(batch.now.logged)[:, 0] - _value(critic, batch.now)
        value = (self.iql_expectile - (excess < 0).float()).abs() * excess.square()
        return {"loss": bellman + value, "bellman_loss": bellman, "value_loss": value}


def _value(critic: Critic, step: Step) -> torch.Tensor:
    return SCALE * critic.head("value", step)[:, 0]
