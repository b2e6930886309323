"""The critic at work on one state: the prices that it is offered, and its scores."""

import random
import warnings
from collections.abc import Sequence

import numpy as np
import torch

from chai_hf.dialogue.moves import Move, draw_prices, legal_moves
from chai_hf.dialogue.schema import PACES
from chai_hf.dialogue.state import State
from chai_hf.model.critic.features import candidate_rows, move_rows, padded, state_features
from chai_hf.model.critic.model import ChaiCriticModel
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
    if not model.config.known_values and state.listing.pace not in (PACES["fast"], PACES["normal"]):
        warnings.warn(
            "this seller was trained without known_values, so it ignores the pace; train it again", stacklevel=2
        )
    parts = (model.describe(state), embeddings, candidate_rows(candidates, state))
    scores = model(*(torch.as_tensor(part, device=model.device)[None] for part in parts)).scores[0]
    return [round(score, 5) for score in scores.nan_to_num().tolist()]


@torch.no_grad()
def best_moves(model: ChaiCriticModel, states: Sequence[tuple[State, random.Random]]) -> list[Move]:
    """The move that the seller would make in each state, were it to use plain wording. No language model runs."""
    rules = model.config.rules
    moves = [legal_moves(state, counter_prices(model, state, None, rules, rng), rules) for state, rng in states]
    rows = padded([move_rows(own, state) for own, (state, _) in zip(moves, states, strict=True)])
    described = np.array([model.describe(state) for state, _ in states])
    context = model.state_text.mean.expand(len(states), 1, -1)
    scores = model(*(torch.as_tensor(part, device=model.device) for part in (described, context, rows))).scores
    return [own[best] for own, best in zip(moves, scores.argmax(1).tolist(), strict=True)]
