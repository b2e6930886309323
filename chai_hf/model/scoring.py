"""The critic at work on one state: the prices that it is offered, and its scores."""

import random
from collections.abc import Sequence

import torch

from chai_hf.dialogue.moves import draw_prices
from chai_hf.dialogue.state import State
from chai_hf.model.critic import ChaiCriticModel
from chai_hf.model.features import candidate_rows, state_features
from chai_hf.speaking.candidates import Candidate


@torch.no_grad()
def counter_prices(
    model: ChaiCriticModel, state: State, count: int | None, rules: bool, rng: random.Random
) -> list[float]:
    """`count` prices to choose among, or as many as the seller was trained with."""
    count = count or model.config.counter_prices
    if model.price_policy is None:
        return draw_prices(state, count, model.config.lowest_price_share, rng, rules)
    policy = model.price_policy(torch.as_tensor(state_features(state), device=model.device)[None])
    mean, spread = policy.loc.nan_to_num().clamp(0, 2).item(), policy.scale.nan_to_num().clamp(max=1).item()
    return [rng.gauss(mean, spread) * state.listing.price for _ in range(count)]


@torch.no_grad()
def score_candidates(
    model: ChaiCriticModel, state: State, candidates: Sequence[Candidate], embeddings: torch.Tensor
) -> list[float]:
    """Each candidate's Q-value. `embeddings` holds the context's, then each utterance's."""
    parts = (state_features(state), embeddings, candidate_rows(candidates, state))
    scores = model(*(torch.as_tensor(part, device=model.device)[None] for part in parts)).scores[0]
    return [round(score, 5) for score in scores.nan_to_num().tolist()]
