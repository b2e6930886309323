"""BRAC (Wu et al., 2019): L = (Q(s, a) − y)² + β KL(π ‖ prior) − Q̄(s, a with a price from π).

π is a Gaussian over the next ask, and its prior is fitted to the log. It also draws the prices that y ranges over.
"""

from dataclasses import dataclass

import torch

from chai_hf.dialogue.state import Act
from chai_hf.model.critic.features import ACT
from chai_hf.training.critic.methods.base import Batch, Critic, Method, bellman_loss, bellman_target


@dataclass
class BRAC(Method):
    """Learns prices that score well and stay near the logged ones."""

    brac_kl_weight: float = 0.5
    terms = ("bellman_loss", "policy_loss")
    learns_prices = True

    @torch.no_grad()
    def target(self, critic: Critic, batch: Batch) -> torch.Tensor:
        redrawn = critic.model.with_policy_prices(batch.next.states, batch.next.candidates)
        return bellman_target(batch.reward, batch.discount, critic.target(batch.next._replace(candidates=redrawn)))

    def loss(self, critic: Critic, batch: Batch) -> dict[str, torch.Tensor]:
        output, counters = critic(batch.now.logged, with_policy=True), batch.now.candidates[:, 0, ACT] == Act.ASK
        bellman = bellman_loss(output.q_values[:, 0], self.target(critic, batch), dim=1)
        policy = policy_loss(output.policy_q, output.policy_kl, counters, self.brac_kl_weight)
        return {"loss": bellman + policy, "bellman_loss": bellman, "policy_loss": policy}


def policy_loss(
    policy_q: torch.Tensor, policy_kl: torch.Tensor, counters: torch.Tensor, kl_weight: float
) -> torch.Tensor:
    """β KL(π ‖ prior) − Q̄(s, a with a price from π), averaged over the transitions that `counters` marks."""
    return ((kl_weight * policy_kl - policy_q) * counters).sum() / counters.sum().clamp(min=1)
