"""Transitions as memory-mapped arrays: each state's features, embeddings and candidates, and the rewards."""

import json
import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import PartialState

from chai_hf.data.rewards import dialogue_rewards, get_reward
from chai_hf.data.transitions import dialogue_transitions, read_log
from chai_hf.dialogue.moves import draw_prices, legal_moves
from chai_hf.files import cache_home
from chai_hf.model.features import PADDING, STATE_FEATURES, candidate_rows, state_features
from chai_hf.speaking.candidates import Candidate, CandidateMaker
from chai_hf.training.arguments import ChaiTrainingArguments
from chai_hf.training.proposals import FIRST_PROPOSAL, LOGGED_TEXT, cached_proposals, decisions, read_shards
from chai_hf.training.storage import fingerprint, whole_folder

TABLE_FORMAT = 1


@dataclass
class TransitionTable(torch.utils.data.Dataset):
    """What `ChaiTrainer` learns from. An item is one transition with one of its sets of candidates.

    Args:
        states: (states, features).
        embeddings: (states, texts, width).
        candidates: (states, draws, 1 + candidates, 4); the first is the logged action.
        state: Each transition's state.
        next_state: The state that it is backed up from; any, if it is the last.
        reward: Its discounted reward up to that state.
        discount: The weight of that state's value; 0 at the end.
        returns: The discounted return that the logged dialogue went on to; NaN if its result is unknown.
    """

    states: np.ndarray
    embeddings: np.ndarray
    candidates: np.ndarray
    state: np.ndarray
    next_state: np.ndarray
    reward: np.ndarray
    discount: np.ndarray
    returns: np.ndarray

    def __len__(self) -> int:
        return len(self.state) * self.candidates.shape[1]

    def __getitem__(self, index: int) -> dict[str, torch.Tensor]:
        return {name: column[0] for name, column in self.__getitems__([index]).items()}

    def __getitems__(self, indices: Sequence[int]) -> Any:
        """A whole batch at once, which is several times faster than item by item."""
        transition, draw = np.divmod(np.asarray(indices), self.candidates.shape[1])
        batch = {name: getattr(self, name)[transition] for name in ("reward", "discount", "returns")}
        for prefix, rows in (("", self.state[transition]), ("next_", self.next_state[transition])):
            batch[f"{prefix}states"], batch[f"{prefix}embeddings"] = self.states[rows], self.embeddings[rows]
            batch[f"{prefix}candidates"] = self.candidates[rows, draw, bool(prefix) :]
        return {name: torch.from_numpy(np.ascontiguousarray(column)).float() for name, column in batch.items()}


def prepare_table(model: Any, dialogues: Any, args: ChaiTrainingArguments) -> TransitionTable:
    """The table of these dialogues, from cached proposals where there are any. Every process must call this."""
    dialogues = read_log(dialogues, model.reader)
    reward = get_reward(args.reward, args.no_deal_penalty)
    rewards = [dialogue_rewards(dialogue_transitions(dialogue, args.abandoned), reward) for dialogue in dialogues]
    if not any(rewards):
        raise ValueError("the dialogues hold no seller turn to learn from; `chai-hf check FILE` shows why")
    proposals = cached_proposals(model, dialogues, args, Path(args.cache_dir or cache_home()))
    folder = (
        proposals
        / f"table-{fingerprint(TABLE_FORMAT, model.config.lowest_price_share, args.num_prices, args.price_draws)}"
    )
    if PartialState().is_main_process and not folder.is_dir():
        with whole_folder(folder) as scratch:
            _write_table(scratch, proposals, dialogues, model.config, args)
    PartialState().wait_for_everyone()
    layout = json.loads((folder / "layout.json").read_text(encoding="utf-8"))
    try:
        arrays = {
            name: np.memmap(folder / name, dtype, "r", shape=tuple(shape))
            for name, (dtype, shape) in layout["arrays"].items()
        }
    except (OSError, ValueError) as error:
        raise OSError(f"{folder} is damaged ({error}); delete that folder and run again") from error
    return TransitionTable(**arrays, **_backups(layout["spans"], rewards, args.gamma, args.n_step))


def _backups(spans: list[list[int]], rewards: list[list[float]], gamma: float, n_step: int) -> dict[str, np.ndarray]:
    """`spans` holds each dialogue's first state and its number of states."""
    rows = []
    for (first, count), earned in zip(spans, rewards, strict=True):
        for at in range(len(earned)):
            discounted = [reward * gamma**ahead for ahead, reward in enumerate(earned[at:])]
            steps = min(n_step, len(discounted))
            goes_on = at + steps < count
            whole = sum(discounted) if len(earned) == count else np.nan
            rows.append(
                (first + at, first + at + steps * goes_on, sum(discounted[:steps]), gamma**steps * goes_on, whole)
            )
    return dict(
        zip(
            ("state", "next_state", "reward", "discount", "returns"),
            map(np.array, zip(*rows, strict=True)),
            strict=True,
        )
    )


def _write_table(folder: Path, proposals: Path, dialogues: Any, config: Any, args: ChaiTrainingArguments) -> None:
    """Pair the cached utterances with moves, by the same code and price rules as serving."""
    rng = random.Random(0)
    width = (args.num_utterances + 1) * (
        args.num_prices + 2
    ) + 8  # each utterance and an offer at each price, and the rest
    spans, count = [[0, 0]] * len(dialogues), 0
    with (
        (folder / "states").open("wb") as states,
        (folder / "embeddings").open("wb") as texts,
        (folder / "candidates").open("wb") as choices,
    ):
        for places, utterances, embeddings in read_shards(proposals):
            texts.write(embeddings.tobytes())
            proposed = iter(utterances)
            for place in places:
                logged = decisions(dialogues[place], config.rules)
                spans[place], count = [count, len(logged)], count + len(logged)
                for item in logged:
                    maker = CandidateMaker(item.state, next(proposed), rng, config.rules)
                    rows = np.zeros((args.price_draws, width, 4), np.float32)
                    rows[..., 0] = PADDING
                    worded = 0 if item.move.act.type == "message" else None
                    rows[:, :1] = candidate_rows([Candidate(item.move, "", worded)], item.state, LOGGED_TEXT)
                    for draw in rows:
                        prices = draw_prices(item.state, args.num_prices, config.lowest_price_share, rng, config.rules)
                        candidates = maker.pair(legal_moves(item.state, prices, config.rules))
                        draw[1 : 1 + len(candidates)] = candidate_rows(candidates, item.state, FIRST_PROPOSAL)
                    states.write(state_features(item.state).tobytes())
                    choices.write(rows.tobytes())
    arrays = {
        "states": ["float32", [count, STATE_FEATURES]],
        "embeddings": ["float16", [count, *embeddings.shape[1:]]],
        "candidates": ["float32", [count, args.price_draws, width, 4]],
    }
    layout = {"format_version": TABLE_FORMAT, "arrays": arrays, "spans": spans}
    (folder / "layout.json").write_text(json.dumps(layout), encoding="utf-8")
