"""States and candidates as the critic sees them. Every price is divided by the list price."""

from collections.abc import Sequence

import numpy as np
import torch

from chai_hf.dialogue.moves import Move
from chai_hf.dialogue.schema import SELLER
from chai_hf.dialogue.state import State
from chai_hf.speaking.candidates import Candidate

ASK, BID, HAS_BID = 0, 1, 2
"""Columns of a state's features."""
ACTS = 7
"""The acts that a critic has inputs for. Stored critics depend on it, so it does not follow `Act`."""
BASIC_STATE = 3 + ACTS
STATE_FEATURES = BASIC_STATE + 10
FRESH_BID, AGREED = BASIC_STATE, BASIC_STATE + 3
BASIC_ACTION = 1 + ACTS
ACTION_FEATURES = BASIC_ACTION + 5

ACT, PRICE, TEXT, DRAWN = range(4)
"""Columns of a candidate's row. `TEXT` indexes the state's embeddings, where 0, the context's, means none."""
PADDING = -1.0
"""The act of a row that holds no candidate."""

_HIGHEST_SHARE = 1.5


def _share(price: float | None, state: State) -> float:
    return min(_HIGHEST_SHARE, (price or 0.0) / state.listing.price)


def state_features(state: State) -> np.ndarray:
    """The prices and the last turn's act, as in the paper, and then what is derived from the dialogue."""
    ask, bid = _share(state.ask, state), _share(state.bid, state)
    last = state.turns[-1] if state.turns else None
    return np.array(
        [
            ask,
            bid,
            state.bid is not None,
            *(last is not None and last.act == act for act in range(ACTS)),
            state.fresh_bid,
            state.buyer_offer is not None,
            state.seller_offer is not None,
            state.agreed is not None,
            last is not None and last.role == SELLER,
            min(state.seller_turns, 8) / 4,
            min(state.stalls, 3) / 2,
            0 if state.bid is None else 4 * (ask - bid),
            0 if state.previous_bid is None else 4 * (bid - _share(state.previous_bid, state)),
            0 if state.previous_ask is None else 4 * (_share(state.previous_ask, state) - ask),
        ],
        np.float32,
    )


def candidate_rows(candidates: Sequence[Candidate], state: State, first_text: int = 1) -> np.ndarray:
    """A row for each candidate. `first_text` is where the utterances start among the embeddings."""
    return np.array(
        [
            (
                item.move.act,
                _share(item.move.price, state),
                0 if item.utterance is None else first_text + item.utterance,
                item.move.drawn,
            )
            for item in candidates
        ],
        np.float32,
    )


def move_rows(moves: Sequence[Move], state: State) -> np.ndarray:
    """A row for each move, with no wording."""
    return np.array([(int(move.act), _share(move.price, state), 0, move.drawn) for move in moves], np.float32)


def padded(rows: Sequence[np.ndarray]) -> np.ndarray:
    """States' candidates as one array, filled out with rows that hold none."""
    whole = np.zeros((len(rows), max(map(len, rows)), 4), np.float32)
    whole[..., ACT] = PADDING
    for target, own in zip(whole, rows, strict=True):
        target[: len(own)] = own
    return whole


def action_features(states: torch.Tensor, candidates: torch.Tensor) -> torch.Tensor:
    """A candidate's act and price, and how the price stands to the ask and the bid. Differentiable in the price."""
    price, ask, bid = candidates[:, PRICE], states[:, ASK], states[:, BID]
    priced = (price > 0).float()
    against_bid = priced * states[:, HAS_BID]
    derived = [
        priced * 4 * (ask - price),
        against_bid * 4 * (price - bid),
        against_bid * ((ask - price) / (ask - bid).clamp(min=0.01)).clamp(0, 1),
        priced * (price >= ask - 1e-5),
        against_bid * (price <= bid + 1e-5),
    ]
    acts = torch.nn.functional.one_hot(candidates[:, ACT].long(), ACTS)
    return torch.cat([acts, torch.stack([priced * 4 * (price - 0.8), *derived], dim=1)], dim=1)
