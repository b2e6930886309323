"""The terms of the loss and the size of the Q-values, kept for each transition so that no mean depends on batches."""

from collections.abc import Mapping, Sequence

import torch

Q_TERMS = ("mean_q", "mean_return", "largest_q")
"""What is reported for every method, beside its own terms."""


@torch.no_grad()
def term_rows(terms: Mapping[str, torch.Tensor], q: torch.Tensor, returns: torch.Tensor) -> dict[str, torch.Tensor]:
    """Each term for each transition. A term that is one number stands for the whole batch."""
    columns = {**terms, "mean_q": q, "mean_return": returns}
    return {name: column.detach().float().expand(len(q)).contiguous() for name, column in columns.items()}


def summarise(rows: Sequence[Mapping[str, torch.Tensor]]) -> dict[str, float]:
    """The mean of each term over these rows, and `Q_TERMS`."""
    columns = {name: torch.cat([row[name] for row in rows]).cpu().double() for name in rows[0]}
    means = {name: column.mean() for name, column in columns.items()}
    means |= {"mean_return": columns["mean_return"].nanmean().nan_to_num(), "largest_q": columns["mean_q"].abs().max()}
    return {name: value.item() for name, value in means.items()}
