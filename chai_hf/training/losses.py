"""The terms of the critic's loss. A state's first candidate is the logged action."""

import torch


def bellman_target(reward: torch.Tensor, discount: torch.Tensor, next_scores: torch.Tensor) -> torch.Tensor:
    """y = r + γ (1 − done) max_i Q̄(s′, a′_i), where `discount` is γ (1 − done) and Q̄ is the smallest target."""
    return reward + discount * torch.where(discount > 0, next_scores.amax(-1), 0.0)


def bellman_loss(logged_q: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
    """(Q(s, a) − y)², averaged over transitions and networks."""
    return (logged_q - target[:, None]).square().mean()


def cql_loss(q_values: torch.Tensor) -> torch.Tensor:
    """logsumexp_i Q(s, a_i) − Q(s, a), averaged likewise. The sum has the logged action, so it is never negative."""
    return (q_values.logsumexp(1) - q_values[:, 0]).mean()


def policy_loss(
    policy_q: torch.Tensor, policy_kl: torch.Tensor, counters: torch.Tensor, kl_weight: float
) -> torch.Tensor:
    """BRAC's β KL(π ‖ prior) − Q(s, a with a price from π), averaged over the transitions that `counters` marks."""
    return ((kl_weight * policy_kl - policy_q) * counters).sum() / counters.sum().clamp(min=1)
