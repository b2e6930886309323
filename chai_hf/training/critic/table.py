"""Transitions as arrays: each state's features, embeddings and candidates, and the rewards."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from chai_hf.data.rewards import dialogue_rewards, get_reward
from chai_hf.data.transitions import Transition
from chai_hf.dialogue.moves import draw_prices, legal_moves
from chai_hf.model.critic.features import PADDING, in_each_wording, move_rows, padded, worded
from chai_hf.training.critic.arguments import ChaiTrainingArguments

_BACKUPS = ("state", "next_state", "reward", "discount", "returns", "unsold")


@dataclass
class TransitionTable(torch.utils.data.Dataset):
    """What `ChaiTrainer` learns from. An item is one transition with one of its sets of candidates.

    Args:
        states: (states, features).
        embeddings: (states, texts, width).
        candidates: (states, draws, 1 + candidates, columns); the first is the logged action.
        state: Each transition's state.
        next_state: The state that it is backed up from; any, if it is the last.
        reward: Its discounted reward up to that state.
        discount: The weight of that state's value; 0 at the end.
        returns: The discounted return that the logged dialogue went on to; NaN if its result is unknown.
        unsold: The weight, within `reward`, of the item's staying unsold.
        imagined: A table whose items follow these.
    """

    states: np.ndarray
    embeddings: np.ndarray
    candidates: np.ndarray
    state: np.ndarray
    next_state: np.ndarray
    reward: np.ndarray
    discount: np.ndarray
    returns: np.ndarray
    unsold: np.ndarray | None = None
    imagined: "TransitionTable | None" = None

    def __len__(self) -> int:
        return len(self.state) * self.candidates.shape[1] + len(self.imagined or ())

    def __getitem__(self, index: int) -> dict[str, torch.Tensor]:
        return {name: column[0] for name, column in self.__getitems__([index]).items()}

    def __getitems__(self, indices: Sequence[int]) -> Any:
        """A whole batch at once, which is several times faster than item by item."""
        places, own = np.asarray(indices), len(self.state) * self.candidates.shape[1]
        batch = self._take(places[places < own])
        if self.imagined:
            more = self.imagined._take(places[places >= own] - own)
            batch = {name: _joined(column, more[name], name) for name, column in batch.items()}
        return {name: torch.from_numpy(np.ascontiguousarray(column)).float() for name, column in batch.items()}

    def _take(self, indices: np.ndarray) -> dict[str, np.ndarray]:
        transition, draw = np.divmod(indices, self.candidates.shape[1])
        batch = {name: column[transition] for name in _BACKUPS[2:] if (column := getattr(self, name)) is not None}
        for prefix, rows in (("", self.state[transition]), ("next_", self.next_state[transition])):
            batch[f"{prefix}states"], batch[f"{prefix}embeddings"] = self.states[rows], self.embeddings[rows]
            batch[f"{prefix}candidates"] = self.candidates[rows, draw, bool(prefix) :]
        batch["next_logged"] = self.candidates[self.next_state[transition], draw, :1]
        return batch


def _joined(first: np.ndarray, second: np.ndarray, name: str) -> np.ndarray:
    if first.ndim < 3:
        return np.concatenate([first, second])
    shape = (len(first) + len(second), max(first.shape[1], second.shape[1]), first.shape[2])
    whole = np.full(shape, PADDING if name.endswith("candidates") else 0, first.dtype)
    whole[: len(first), : first.shape[1]], whole[len(first) :, : second.shape[1]] = first, second
    return whole


@dataclass(frozen=True)
class Described:
    """A transition with its state's features, and the signs in its own words and in each wording open to a counter."""

    transition: Transition
    state: np.ndarray
    said: np.ndarray
    sayable: np.ndarray


def table_of_moves(
    model: Any,
    dialogues: list[list[Described]],
    weights: Sequence[float],
    args: ChaiTrainingArguments,
    draws: int,
    n_step: int | None = None,
) -> TransitionTable:
    """A table with no embeddings from the language model. `weights` has one for each dialogue."""
    rng, config, flat = random.Random(0), model.config, [item for own in dialogues for item in own]
    rows = []
    for item in flat:
        state = item.transition.state
        logged = worded(move_rows([item.transition.move], state), item.said[None])
        for _ in range(draws):
            prices = draw_prices(state, args.num_prices, config.lowest_price_share, rng, config.rules)
            moves = move_rows(legal_moves(state, prices, config.rules), state)
            rows.append(np.concatenate([logged, in_each_wording(moves, item.sayable)]))
    blank, candidates = np.zeros(len(model.state_text.mean), np.float16), padded(rows)
    return TransitionTable(
        np.array([item.state for item in flat]),
        np.broadcast_to(blank, (len(flat), 2, len(blank))),
        candidates.reshape(len(flat), draws, *candidates.shape[1:]),
        **backups([[item.transition for item in own] for own in dialogues], args, n_step, weights),
    )


def backups(
    transitions: list[list[Transition]],
    args: ChaiTrainingArguments,
    n_step: int | None = None,
    weights: Sequence[float] = (),
) -> dict[str, Any]:
    """For dialogues whose states follow one another in this order. Each is there as often as its weight, on average."""
    reward, gamma, rows, first = get_reward(args.reward, args.no_deal_penalty), args.gamma, [], 0
    counts = np.diff(np.cumsum([0, *(weights or [1] * len(transitions))]).round()).astype(int)
    for own, count in zip(transitions, counts, strict=True):
        earned = dialogue_rewards(own, reward)
        for at in range(len(earned)):
            discounted = [value * gamma**ahead for ahead, value in enumerate(earned[at:])]
            steps = min(n_step or args.n_step, len(discounted))
            goes_on = at + steps < len(own)
            whole = sum(discounted) if len(earned) == len(own) else np.nan
            unsold = gamma ** (steps - 1) * (not goes_on and own[at].deal_price is None)
            following = first + at + steps * goes_on
            rows += count * [(first + at, following, sum(discounted[:steps]), gamma**steps * goes_on, whole, unsold)]
        first += len(own)
    return dict(zip(_BACKUPS, map(np.array, zip(*rows, strict=True)), strict=True))
