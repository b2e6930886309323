"""The terms of the critic's loss. Each is defined beside its method, in `chai_hf.training.critic.methods`."""

from chai_hf.training.critic.methods.base import bellman_loss, bellman_target
from chai_hf.training.critic.methods.brac import policy_loss
from chai_hf.training.critic.methods.cql import cql_loss

__all__ = ["bellman_loss", "bellman_target", "cql_loss", "policy_loss"]
