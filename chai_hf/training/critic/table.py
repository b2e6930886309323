"""Transitions as arrays: each state's features, embeddings and candidates, and the rewards."""

import json
import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import PartialState

from chai_hf.data.holdout import sketch
from chai_hf.data.rewards import PRICED_REWARDS, SCALE, dialogue_rewards, get_reward
from chai_hf.data.transitions import Logged, Transition, dialogue_transitions, read_log
from chai_hf.dialogue.moves import draw_prices, legal_moves
from chai_hf.files import cache_home, whole_folder
from chai_hf.model.critic.features import PADDING, STATE_FEATURES, candidate_rows, move_rows, padded, state_features
from chai_hf.model.critic.known_values import deal_features
from chai_hf.speaking.candidates import Candidate, CandidateMaker
from chai_hf.training.buyers.imagined import LoggedBuyers
from chai_hf.training.critic.arguments import ChaiTrainingArguments
from chai_hf.training.critic.proposals import FIRST_PROPOSAL, LOGGED_TEXT, cached_proposals, decisions, read_shards
from chai_hf.training.storage import fingerprint

TABLE_FORMAT = 2
_BACKUPS = ("state", "next_state", "reward", "discount", "returns", "unsold")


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
        return batch


def _joined(first: np.ndarray, second: np.ndarray, name: str) -> np.ndarray:
    if first.ndim < 3:
        return np.concatenate([first, second])
    shape = (len(first) + len(second), max(first.shape[1], second.shape[1]), first.shape[2])
    whole = np.full(shape, PADDING if name.endswith("candidates") else 0, first.dtype)
    whole[: len(first), : first.shape[1]], whole[len(first) :, : second.shape[1]] = first, second
    return whole


def prepare_table(model: Any, dialogues: Any, args: ChaiTrainingArguments, training: bool = False) -> TransitionTable:
    """The table of these dialogues, from cached proposals where there are any. Every process must call this.

    For `training`, a critic with known values is also given what it takes from the log without gradients.
    """
    log, config = read_log(dialogues, model.reader), model.config
    transitions = [dialogue_transitions(logged, args.abandoned) for logged in log]
    if not any(item.outcome != "unknown" or not item.done for own in transitions for item in own):
        raise ValueError("the dialogues hold no seller turn to learn from; `chai-hf check FILE` shows why")
    order: Sequence[int] = range(len(log))
    if args.num_utterances:
        arrays, firsts = _with_proposals(model, log, args)
        order = sorted(order, key=firsts.__getitem__)
        table = TransitionTable(**arrays, **_backups([transitions[at] for at in order], args))
    else:
        table = _of_moves(model, transitions, args, args.price_draws)
    if training:
        config.training["sketch"] = sketch(log)
    if not config.known_values:
        return table
    buyers = LoggedBuyers(log, bool(config.text_features), args.seed) if training else None
    signs = buyers.signs if buyers else lambda _, state: model.buyer_words(state)
    states = [deal_features(item.state, signs(at, item.state)) for at in order for item in transitions[at]]
    table = replace(table, states=np.array(states))
    if buyers:
        _take_from_log(model, buyers, args)
        table.imagined = _imagined(model, buyers, args)
    return table


def _take_from_log(model: Any, buyers: LoggedBuyers, args: ChaiTrainingArguments) -> None:
    """The signs in buyers' words, the reward for no deal, and two standard errors of the worth of a formal counter."""
    if args.reward not in PRICED_REWARDS or not model.config.rules:
        raise ValueError(f"known_values: it needs the rules, and one of the rewards {', '.join(PRICED_REWARDS)}")
    model.buyer_words = buyers.signs.whole.to(model.device)
    model.config.words_width = len(model.buyer_words.mean)
    for heads in (model.q_heads, model.target_heads):
        heads.failure.fill_(-args.no_deal_penalty * PRICED_REWARDS[args.reward])
        heads.formal_doubt.fill_(0.7 * SCALE / (1 + sum(item.formal for item in buyers.answers)) ** 0.5)


def _imagined(model: Any, buyers: LoggedBuyers, args: ChaiTrainingArguments) -> TransitionTable | None:
    """Their sellers counter blindly, so each transition is backed up from the very next state."""
    imagined = buyers.imagine(args.imagined_dialogues)
    transitions = [dialogue_transitions(logged) for logged, _ in imagined]
    if not any(transitions):
        return None
    states = [
        deal_features(item.state, words) for own, (_, words) in zip(transitions, imagined, strict=True) for item in own
    ]
    table = _of_moves(model, transitions, args, 1, states, n_step=1)
    return replace(table, returns=np.full_like(table.returns, np.nan))


def _of_moves(
    model: Any,
    transitions: list[list[Transition]],
    args: ChaiTrainingArguments,
    draws: int,
    states: Sequence[np.ndarray] = (),
    n_step: int | None = None,
) -> TransitionTable:
    """A table with no wording."""
    rng, config, flat = random.Random(0), model.config, [item for own in transitions for item in own]
    rows = []
    for item in flat:
        for _ in range(draws):
            prices = draw_prices(item.state, args.num_prices, config.lowest_price_share, rng, config.rules)
            rows.append(move_rows([item.move, *legal_moves(item.state, prices, config.rules)], item.state))
    blank = np.zeros(len(model.state_text.mean), np.float16)
    return TransitionTable(
        np.array(states or [state_features(item.state) for item in flat]),
        np.broadcast_to(blank, (len(flat), FIRST_PROPOSAL, len(blank))),
        padded(rows).reshape(len(flat), draws, -1, 4),
        **_backups(transitions, args, n_step),
    )


def _with_proposals(model: Any, log: list[Logged], args: ChaiTrainingArguments) -> tuple[dict[str, Any], list[int]]:
    """Memory-mapped arrays, and each dialogue's first state in them."""
    config = model.config
    proposals = cached_proposals(model, log, args, Path(args.cache_dir or cache_home()))
    key = fingerprint(TABLE_FORMAT, config.lowest_price_share, config.wording, args.num_prices, args.price_draws)
    folder = proposals / f"table-{key}"
    if PartialState().is_main_process and not folder.is_dir():
        with whole_folder(folder) as scratch:
            _write_table(scratch, proposals, log, config, args)
    PartialState().wait_for_everyone()
    layout = json.loads((folder / "layout.json").read_text(encoding="utf-8"))
    try:
        arrays = {
            name: np.memmap(folder / name, dtype, "r", shape=tuple(shape))
            for name, (dtype, shape) in layout["arrays"].items()
        }
    except (OSError, ValueError) as error:
        raise OSError(f"{folder} is damaged ({error}); delete that folder and run again") from error
    return arrays, [first for first, _ in layout["spans"]]


def _backups(
    transitions: list[list[Transition]], args: ChaiTrainingArguments, n_step: int | None = None
) -> dict[str, Any]:
    """For dialogues whose states follow one another in this order."""
    reward, gamma, rows, first = get_reward(args.reward, args.no_deal_penalty), args.gamma, [], 0
    for own in transitions:
        earned = dialogue_rewards(own, reward)
        for at in range(len(earned)):
            discounted = [value * gamma**ahead for ahead, value in enumerate(earned[at:])]
            steps = min(n_step or args.n_step, len(discounted))
            goes_on = at + steps < len(own)
            whole = sum(discounted) if len(earned) == len(own) else np.nan
            unsold = gamma ** (steps - 1) * (not goes_on and own[at].deal_price is None)
            following = first + at + steps * goes_on
            rows.append((first + at, following, sum(discounted[:steps]), gamma**steps * goes_on, whole, unsold))
        first += len(own)
    return dict(zip(_BACKUPS, map(np.array, zip(*rows, strict=True)), strict=True))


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
                    maker = CandidateMaker(item.state, next(proposed), rng, config.rules, config.wording)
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
