"""A method of your own: `chai-hf train --method recipes/my_method.py:CalQL --calql_alpha 0.3`.

Calibrated Q-learning (Nakamoto et al., 2023) is CQL that pushes no value below what the logged sellers earned.
"""

from dataclasses import dataclass

from torch import Tensor, nn

from chai_hf import ChaiCriticModel, Method
from chai_hf.training.critic.methods.base import Batch, Critic


@dataclass
class CalQL(Method):
    calql_alpha: float = 0.1

    def heads(self, model: ChaiCriticModel) -> dict[str, nn.Module]:
        return {"earned": nn.Sequential(nn.Linear(model.q_heads.width, 64), nn.SiLU(), nn.Linear(64, 1))}

    def loss(self, critic: Critic, batch: Batch) -> dict[str, Tensor]:
        q = critic(batch.now).q_values  # (transitions, candidates, networks); the first candidate is the logged one
        bellman = (q[:, 0] - self.target(critic, batch)[:, None]).square().mean(1)

        earned = critic.head("earned", batch.now)[:, 0]
        known = batch.returns.isfinite()
        fit = known * (earned - batch.returns.nan_to_num()).square()

        calibrated = q.maximum(earned.detach()[:, None, None]).where(q.isfinite(), q)
        conservative = (calibrated.logsumexp(1) - q[:, 0]).mean(1)
        return {"loss": bellman + fit + self.calql_alpha * conservative, "bellman_loss": bellman, "fit_loss": fit}
