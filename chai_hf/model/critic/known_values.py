"""The critic with known values. It learns only what is uncertain: whether a counter leads to a deal, and at what price.

    Q = 10 × (d × P + (1 − d) × u)

`u` is what the unsold item is worth, `d` the chance of a deal, and `P` its price, between the bid and the counter.
Taking a bid is worth that bid, and walking away is worth `u`.
"""

from collections.abc import Iterable

import numpy as np
import torch
from torch import nn

from chai_hf.data.rewards import SCALE
from chai_hf.dialogue.schema import BUYER
from chai_hf.dialogue.state import Act, State
from chai_hf.model.critic.features import (
    ACT,
    AGREED,
    ASK,
    BID,
    FRESH_BID,
    HAS_BID,
    PRICE,
    STATE_FEATURES,
    state_features,
)
from chai_hf.model.critic.networks import mlp

SIGNS = 3
"""What a buyer's words may foretell: that they leave, that they accept, and the size of their next step."""
FACED, FIRST_BID, BIDS, STEP, GIVEN, HOLDS, STALLS, PACE, WORDS = range(STATE_FEATURES, STATE_FEATURES + 9)
"""The columns that follow a state's features. `FACED` is the ask that the standing bid answered."""
SITUATION = 19 + SIGNS

_MOST_FOR_WORDING = 0.05
"""A log says little about wording, so it moves a score by half a percent of the list price at most."""
_SUREST = 0.98
"""No counter is taken to be surer than this. Otherwise waiting ties with taking, and the seller may wait for ever."""
_TIE = 0.001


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


def deal_features(state: State, words: Iterable[float]) -> np.ndarray:
    """`state_features`, then the haggling so far, the pace, and what the buyer's words foretell."""
    bids, asks = ([min(1.5, price / state.listing.price) for price in prices] for prices in haggling(state))
    holds = sum(later >= earlier for earlier, later in zip(asks, asks[1:], strict=False))
    step, given = (bids[-1] - bids[-2], asks[-2] - asks[-1]) if len(bids) > 1 else (0.0, 0.0)
    faced, first = (asks[-1], bids[0]) if bids and state.bid is not None else (1.0, 0.0)
    history = [faced, first, len(bids), step, given, holds, state.stalls, state.listing.pace, *words]
    return np.concatenate([state_features(state), np.array(history, np.float32)])


def situation(states: torch.Tensor, price: torch.Tensor, formal: torch.Tensor) -> torch.Tensor:
    """What a buyer faces once the seller has asked `price`. It does not show whether their own bid was formal."""
    columns = states.T
    bidding, bid, faced, bids = columns[HAS_BID], columns[BID], columns[FACED], columns[BIDS]
    gap, given = bidding * (price - bid).clamp(0, 1), (faced - price).clamp(-0.1, 1)
    share = bidding * (given / (faced - bid).clamp(min=0.01)).clamp(0, 1)
    parts = [
        *(bidding, 4 * (price - 0.85), 4 * bidding * (bid - 0.7), 4 * bidding * (columns[FIRST_BID] - 0.65)),
        *(5 * gap, bidding * ((gap + 0.01).log() + 2), 8 * given, 3 * share, (5 * share).clamp(max=1)),
        *((given <= 1e-4).float(), formal * columns[FRESH_BID], bids.clamp(max=12) / 3, (bids > 1).float()),
        *(10 * columns[STEP].clamp(-0.1, 0.3), 8 * columns[GIVEN].clamp(-0.1, 0.4), 4 * (1 - faced)),
        *(columns[HOLDS].clamp(max=4) / 2, columns[STALLS].clamp(max=4) / 2, columns[STALLS].clamp(max=1)),
    ]
    return torch.cat([torch.stack(parts, 1), states[:, WORDS:]], 1)


class BuyerWords(nn.Module):
    """Directions in the reader's embedding along which a buyer's words foretold their answers."""

    mean: torch.Tensor
    directions: torch.Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("directions", torch.zeros(width, SIGNS))

    def forward(self, state: State) -> np.ndarray:
        """Each of the `SIGNS`, from −1 to 1. Every turn of the buyer's adds its evidence."""
        mean, directions = (part.float().cpu().numpy() for part in (self.mean, self.directions))
        return np.tanh(sum((row - mean for row in said(state, len(mean))), np.zeros_like(mean)) @ directions)


def said(state: State, width: int | None = None) -> list[np.ndarray]:
    """The embeddings of the buyer's turns; with `width`, only those that fit it."""
    given = (turn.reading.embedding for turn in state.turns if turn.role == BUYER)
    rows = [np.nan_to_num(np.asarray(row, np.float32).ravel()) for row in given if row is not None]
    return [row for row in rows if width in (None, len(row))]


class DealHeads(nn.Module):
    """Independent networks for `d` and `P`, and a small term for the wording."""

    failure: torch.Tensor
    formal_doubt: torch.Tensor

    def __init__(self, text_features: int, width: int, count: int) -> None:
        super().__init__()
        self.networks = nn.ModuleList(mlp(SITUATION + 1, width, 2, nn.SiLU) for _ in range(count))
        self.wording = nn.Parameter(torch.zeros(text_features))
        self.register_buffer("failure", torch.tensor(0.0))  # the reward for no deal, before the pace
        self.register_buffer("formal_doubt", torch.tensor(0.0))  # off a formal counter, where few were logged

    def forward(self, states: torch.Tensor, candidates: torch.Tensor, wording: torch.Tensor) -> torch.Tensor:
        """Rows of states, candidates and wordings, to (rows, networks)."""
        act, bid, bidding = candidates[:, ACT], states[:, BID], states[:, HAS_BID] > 0
        price = torch.where(candidates[:, PRICE] > 0, candidates[:, PRICE], states[:, ASK])
        formal, unsold = (act == Act.OFFER).float(), states[:, PACE] + self.failure.float() / SCALE
        inputs = torch.cat([situation(states, price, formal), 3 * states[:, PACE, None]], 1).to(self.wording.dtype)
        chance, reach = torch.stack([network(inputs) for network in self.networks]).float().sigmoid().unbind(-1)
        chance = _SUREST * chance
        least = torch.where(bidding, bid.minimum(price), 0.4 * price)
        learned = SCALE * (unsold + chance * (least + reach * (price - least) - unsold)) - formal * self.formal_doubt
        learned = learned + _MOST_FOR_WORDING * (wording.float() * self.wording).sum(1).tanh()
        taken = (act == Act.ACCEPT) | (act == Act.AGREE) | (bidding & (price <= bid + 1e-6))
        # A bid is taken in words, and a price that is already agreed is put as a formal offer.
        tie = _TIE * (act != Act.ACCEPT) * (formal != states[:, AGREED])
        values = torch.where(taken, SCALE * price - tie, learned)
        return torch.where(act >= Act.REJECT, SCALE * unsold, values).T
