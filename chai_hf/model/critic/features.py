"""States and candidates as the critic sees them. Every price is divided by the list price.

To show critics something new about a state, add one entry to `ADDED`.
"""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import torch

from chai_hf.dialogue.moves import Move
from chai_hf.dialogue.schema import BUYER, SELLER
from chai_hf.dialogue.state import Act, State
from chai_hf.speaking.candidates import Candidate

Feature = Callable[[State], float]

ACTS = 7
"""The acts that a critic has inputs for. Stored critics depend on it, so it does not follow `Act`."""
_HIGHEST_SHARE = 1.5


def share(price: float | None, state: State) -> float:
    """A price over the list price, and 0 for none."""
    return min(_HIGHEST_SHARE, (price or 0.0) / state.listing.price)


def haggling(state: State) -> tuple[list[float], list[float]]:
    """The buyer's prices, and the ask that each answered."""
    ask, bids, asks = state.listing.price, [], []
    for turn in state.turns:
        if turn.price is not None and turn.role == BUYER:
            bids.append(turn.price)
            asks.append(ask)
        elif turn.price is not None:
            ask = turn.price
    return bids, asks


def _last_was(act: int) -> Feature:
    return lambda state: bool(state.turns) and state.turns[-1].act == act


def _above(high: float | None, low: float | None, state: State) -> float:
    return share(high, state) - share(low, state)


PUBLISHED: dict[str, Feature] = {
    "ask": lambda state: share(state.ask, state),
    "bid": lambda state: share(state.bid, state),
    "has_bid": lambda state: state.bid is not None,
    **{f"last_{Act(act).name.lower()}": _last_was(act) for act in range(ACTS)},
}
"""The paper's features. These, `DERIVED` and `HAGGLING` have fixed places in every stored critic."""
DERIVED: dict[str, Feature] = {
    "fresh_bid": lambda state: state.fresh_bid,
    "buyer_offer": lambda state: state.buyer_offer is not None,
    "seller_offer": lambda state: state.seller_offer is not None,
    "agreed": lambda state: state.agreed is not None,
    "seller_spoke_last": lambda state: bool(state.turns) and state.turns[-1].role == SELLER,
    "seller_turns": lambda state: min(state.seller_turns, 8) / 4,
    "stalling": lambda state: min(state.stalls, 3) / 2,
    "gap": lambda state: 0 if state.bid is None else 4 * _above(state.ask, state.bid, state),
    "bid_rose": lambda state: 0 if state.previous_bid is None else 4 * _above(state.bid, state.previous_bid, state),
    "ask_fell": lambda state: 0 if state.previous_ask is None else 4 * _above(state.previous_ask, state.ask, state),
}
HAGGLING: dict[str, Callable[[State, list[float], list[float]], float]] = {
    "faced": lambda state, bids, asks: asks[-1] if bids and state.bid is not None else 1.0,
    "first_bid": lambda state, bids, asks: bids[0] if bids and state.bid is not None else 0.0,
    "bids": lambda state, bids, asks: len(bids),
    "step": lambda state, bids, asks: bids[-1] - bids[-2] if len(bids) > 1 else 0.0,
    "given": lambda state, bids, asks: asks[-2] - asks[-1] if len(bids) > 1 else 0.0,
    "holds": lambda state, bids, asks: sum(later >= earlier for earlier, later in zip(asks, asks[1:], strict=False)),
    "stalls": lambda state, bids, asks: state.stalls,
    "pace": lambda state, bids, asks: state.listing.pace,
}
"""For known values, from the shares of `haggling`. `faced` is the ask that the standing bid answered."""
ADDED: dict[str, Feature] = {}
"""Features of about unit size, after all others. A critic stores the names that it learned, and sees only those."""

COLUMN = {name: at for at, name in enumerate((*PUBLISHED, *DERIVED, *HAGGLING))}
ASK, BID, HAS_BID = COLUMN["ask"], COLUMN["bid"], COLUMN["has_bid"]
STATE_FEATURES = len(PUBLISHED) + len(DERIVED)
BASIC_ACTION = 1 + ACTS
ACTION_FEATURES = BASIC_ACTION + 5

ACT, PRICE, TEXT, DRAWN, WORDING = range(5)
"""Columns of a candidate's row. `TEXT` indexes the state's embeddings, where 0, the context's, means none.

From `WORDING` on, a row may hold the signs in the candidate's words.
"""
PADDING = -1.0
"""The act of a row that holds no candidate."""


def state_features(state: State, added: Iterable[str] = (), between: Iterable[float] = ()) -> np.ndarray:
    """`PUBLISHED` and `DERIVED`, any columns `between`, and the `added` features."""
    fixed = (feature(state) for group in (PUBLISHED, DERIVED) for feature in group.values())
    return np.array([*fixed, *between, *(ADDED[name](state) for name in added)], np.float32)


def candidate_rows(candidates: Sequence[Candidate], state: State, first_text: int = 1) -> np.ndarray:
    """A row for each candidate. `first_text` is where the utterances start among the embeddings."""
    return np.array(
        [
            (
                item.move.act,
                share(item.move.price, state),
                0 if item.utterance is None else first_text + item.utterance,
                item.move.drawn,
            )
            for item in candidates
        ],
        np.float32,
    )


def move_rows(moves: Sequence[Move], state: State) -> np.ndarray:
    """A row for each move, with no wording."""
    return np.array([(int(move.act), share(move.price, state), 0, move.drawn) for move in moves], np.float32)


def worded(rows: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """Rows with the signs in each one's words."""
    return np.concatenate([rows, signs], 1, dtype=np.float32)


def in_each_wording(rows: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """Each counter among `rows` with each row of `signs`, in order, and every other move with the first."""
    counts = np.where(rows[:, ACT] == Act.ASK, len(signs), 1)
    return worded(rows.repeat(counts, 0), np.concatenate([signs[:count] for count in counts]))


def padded(rows: Sequence[np.ndarray]) -> np.ndarray:
    """States' candidates as one array, filled out with rows that hold none."""
    whole = np.zeros((len(rows), max(map(len, rows)), rows[0].shape[1]), np.float32)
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
