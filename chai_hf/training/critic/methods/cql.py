"""Conservative Q-learning (Kumar et al., 2020): L = (Q(s, a) − y)² + α (logsumexp_i Q(s, a_i) − Q(s, a))."""

from dataclasses import dataclass

import torch

from chai_hf.training.critic.methods.base import Batch, Critic, Method, bellman_loss


@dataclass
class CQL(Method):
    """Lowers the values of candidates that the log does not show."""

    cql_alpha: float = 1.0
    terms = ("bellman_loss", "cql_loss")

    def loss(self, critic: Critic, batch: Batch) -> dict[str, torch.Tensor]:
        q_values = critic(batch.now if self.cql_alpha else batch.now.logged).q_values
        bellman, cql = bellman_loss(q_values[:, 0], self.target(critic, batch), dim=1), cql_loss(q_values, dim=1)
        return {"loss": bellman + self.cql_alpha * cql, "bellman_loss": bellman, "cql_loss": cql}


def cql_loss(q_values: torch.Tensor, dim: int | None = None) -> torch.Tensor:
    """logsumexp_i Q(s, a_i) − Q(s, a), averaged as `bellman_loss` is. The sum has a itself, so it is never negative."""
    return (q_values.logsumexp(1) - q_values[:, 0]).mean(dim)
