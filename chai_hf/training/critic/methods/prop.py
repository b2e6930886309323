"""Q-learning over the proposed candidates: L = (Q(s, a) − y)², with y = r + γ max_i Q̄(s′, a′_i)."""

from dataclasses import dataclass

import torch

from chai_hf.training.critic.methods.base import Batch, Critic, Method, bellman_loss


@dataclass
class Prop(Method):
    """The Bellman term alone."""

    def loss(self, critic: Critic, batch: Batch) -> dict[str, torch.Tensor]:
        bellman = bellman_loss(critic(batch.now.logged).q_values[:, 0], self.target(critic, batch), dim=1)
        return {"loss": bellman, "bellman_loss": bellman}
