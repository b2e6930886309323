"""The critic at work on one state: the prices that it is offered, and its scores."""

import random
import warnings
from collections.abc import Sequence

import numpy as np
import torch

from chai_hf.dialogue.moves import Move, draw_prices, legal_moves, lowest_counter
from chai_hf.dialogue.schema import PACES
from chai_hf.dialogue.state import Act, State
from chai_hf.model.critic.features import candidate_rows, in_each_wording, move_rows, padded, state_features, worded
from chai_hf.model.critic.model import ChaiCriticModel
from chai_hf.model.critic.words import SIGNS, describe_wordings
from chai_hf.speaking.candidates import Candidate, CandidateMaker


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
    lowest = lowest_counter(state) if rules else 0.0
    return [max(lowest, rng.gauss(mean, spread) * state.listing.price) for _ in range(count)]


def signs_in(model: ChaiCriticModel, texts: Sequence[str], state: State) -> np.ndarray:
    """A row for each of the seller's texts. It has no column, and nothing is read, where words showed no effect."""
    if model.seller_words is None or state.bid is None:
        return np.zeros((len(texts), 0 if model.seller_words is None else SIGNS), np.float32)
    return model.seller_words(describe_wordings([(text, state.listing) for text in texts], model.reader))


def rows_of(model: ChaiCriticModel, candidates: Sequence[Candidate], state: State) -> np.ndarray:
    """Candidates as the model takes them."""
    return worded(candidate_rows(candidates, state), signs_in(model, [item.content for item in candidates], state))


@torch.no_grad()
def score_candidates(
    model: ChaiCriticModel, state: State, candidates: Sequence[Candidate], embeddings: torch.Tensor
) -> list[float]:
    """Each candidate's Q-value. `embeddings` holds the context's, then each utterance's."""
    if not model.q_heads.heeds_pace and state.listing.pace not in (PACES["fast"], PACES["normal"]):
        warnings.warn(
            "this seller was trained without known_values, so it ignores the pace; train it again", stacklevel=2
        )
    parts = (model.describe(state), embeddings, rows_of(model, candidates, state))
    scores = model(*(torch.as_tensor(part, device=model.device)[None] for part in parts)).scores[0]
    return [round(score, 5) for score in scores.nan_to_num().tolist()]


def plain_counters(state: State) -> list[str]:
    """The ways in which plain wording can put a counter to the standing bid."""
    price = (state.ask + (state.bid or 0.0)) / 2
    return [item.content for item in CandidateMaker(state, [], random.Random(0)).pair([Move(Act.ASK, price)])]


def best_plain(model: ChaiCriticModel, states: Sequence[tuple[State, random.Random]]) -> list[Candidate]:
    """The reply that the seller would send in each state, were it to use plain wording. No language model runs."""
    moves = _open_moves(model, states) if model.seller_words else [[move] for move in best_moves(model, states)]
    slates = [CandidateMaker(state, [], rng).pair(own) for (state, rng), own in zip(states, moves, strict=True)]
    rows = [rows_of(model, slate, state) for slate, (state, _) in zip(slates, states, strict=True)]
    return [slate[best] for slate, best in zip(slates, _best(model, states, rows), strict=True)]


def best_moves(model: ChaiCriticModel, states: Sequence[tuple[State, random.Random]]) -> list[Move]:
    """The move that the seller would make in each state, were its words like the logged sellers'."""
    return [move for move, _ in best_worded(model, states, [np.zeros((1, 0))] * len(states))]


def best_worded(
    model: ChaiCriticModel, states: Sequence[tuple[State, random.Random]], wordings: Sequence[np.ndarray]
) -> list[tuple[Move, int]]:
    """In each state the best move, and the best of that state's `wordings` for it, which are rows of signs."""
    rows, choices = [], []
    for (state, _), moves, signs in zip(states, _open_moves(model, states), wordings, strict=True):
        rows.append(in_each_wording(move_rows(moves, state), signs))
        choices.append([(move, at) for move in moves for at in range(len(signs) if move.act == Act.ASK else 1)])
    return [own[best] for own, best in zip(choices, _best(model, states, rows), strict=True)]


def _open_moves(model: ChaiCriticModel, states: Sequence[tuple[State, random.Random]]) -> list[list[Move]]:
    rules = model.config.rules
    return [legal_moves(state, counter_prices(model, state, None, rules, rng), rules) for state, rng in states]


@torch.no_grad()
def _best(model: ChaiCriticModel, states: Sequence[tuple[State, random.Random]], rows: list[np.ndarray]) -> list[int]:
    described = np.array([model.describe(state) for state, _ in states])
    context = model.state_text.mean.expand(len(states), 1, -1)
    parts = (torch.as_tensor(part, device=model.device) for part in (described, context, padded(rows)))
    return model(*parts).scores.argmax(1).tolist()
