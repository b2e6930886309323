"""The terms of the loss and the size of the Q-values, kept for each transition so that no mean depends on batches."""

from collections.abc import Sequence

import torch

from chai_hf.training.losses import bellman_loss, cql_loss

TERMS = ("bellman_loss", "cql_loss", "policy_loss", "mean_q", "mean_return", "largest_q")


@torch.no_grad()
def term_rows(
    q_values: torch.Tensor,
    target: torch.Tensor,
    returns: torch.Tensor,
    policy: torch.Tensor | None,
    counters: torch.Tensor,
) -> torch.Tensor:
    """A row for each transition. `policy` is BRAC's term for the batch, which is a mean over its `counters`."""
    bellman = torch.vmap(bellman_loss)(q_values[:, None, 0], target[:, None])
    share = torch.full_like(target, 0.0 if policy is None else float(policy))
    columns = [bellman, torch.vmap(cql_loss)(q_values[:, None]), q_values[:, 0].amin(-1), returns, share, counters]
    return torch.stack([column.float() for column in columns], 1)


def summarise(rows: Sequence[torch.Tensor], with_policy: bool) -> dict[str, float]:
    """`TERMS` over these rows."""
    bellman, cql, logged, returns, policy, counters = torch.cat(list(rows)).cpu().double().T
    known = returns.isfinite()
    terms = {
        "bellman_loss": bellman.mean(),
        "cql_loss": cql.mean(),
        "policy_loss": (policy * counters).sum() / counters.sum().clamp(min=1),
        "mean_q": logged.mean(),
        "mean_return": returns[known].sum() / known.sum().clamp(min=1),
        "largest_q": logged.abs().max(),
    }
    return {name: value.item() for name, value in terms.items() if with_policy or name != "policy_loss"}
