"""The critic with known values. It learns only what is uncertain: whether a counter leads to a deal, and at what price.

    Q = 10 × (d × P + (1 − d) × u)

`u` is what the unsold item is worth, `d` the chance of a deal, and `P` its price, between the bid and the counter.
Taking a bid is worth that bid, and walking away is worth `u`.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import nn

from chai_hf.data.rewards import SCALE
from chai_hf.dialogue.state import Act, State
from chai_hf.model.critic.features import (
    ACT,
    ADDED,
    ASK,
    BID,
    COLUMN,
    HAGGLING,
    HAS_BID,
    PRICE,
    WORDING,
    haggling,
    share,
    state_features,
)
from chai_hf.model.critic.networks import Heads, mlp, widened
from chai_hf.model.critic.words import SIGNS

_PRICE_INPUTS = 19
"""The columns of a `situation` that come from prices."""
_FORMAT_2_WORDING = 0.05
"""In a seller of format 2, the most by which the language model's embedding of a sentence moves its score."""
_SUREST = 0.98
"""No counter is taken to be surer than this. Otherwise waiting ties with taking, and the seller may wait for ever."""
_TIE = 0.001


def deal_features(state: State, signs: Iterable[float], added: Iterable[str] = ADDED) -> np.ndarray:
    """`state_features`, with the haggling so far, the pace, and the signs in the buyer's words."""
    bids, asks = ([share(price, state) for price in prices] for prices in haggling(state))
    return state_features(state, added, [*(feature(state, bids, asks) for feature in HAGGLING.values()), *signs])


def situation(states: torch.Tensor, price: torch.Tensor, formal: torch.Tensor, wording: torch.Tensor) -> torch.Tensor:
    """What a buyer faces once the seller has asked `price`, in words with the signs `wording`.

    It does not show whether their own bid was formal.
    """
    of = dict(zip(COLUMN, states.T, strict=False))
    bidding, bid, faced, bids, stalls = (of[name] for name in ("has_bid", "bid", "faced", "bids", "stalls"))
    gap, given = bidding * (price - bid).clamp(0, 1), (faced - price).clamp(-0.1, 1)
    part = bidding * (given / (faced - bid).clamp(min=0.01)).clamp(0, 1)
    parts = [
        *(bidding, 4 * (price - 0.85), 4 * bidding * (bid - 0.7), 4 * bidding * (of["first_bid"] - 0.65)),
        *(5 * gap, bidding * ((gap + 0.01).log() + 2), 8 * given, 3 * part, (5 * part).clamp(max=1)),
        *((given <= 1e-4).float(), formal * of["fresh_bid"], bids.clamp(max=12) / 3, (bids > 1).float()),
        *(10 * of["step"].clamp(-0.1, 0.3), 8 * of["given"].clamp(-0.1, 0.4), 4 * (1 - faced)),
        *(of["holds"].clamp(max=4) / 2, stalls.clamp(max=4) / 2, stalls.clamp(max=1)),
    ]
    return torch.cat([torch.stack(parts, 1), states[:, len(COLUMN) :], bidding[:, None] * wording], 1)


class DealHeads(Heads):
    """Independent networks for `d` and `P`."""

    heeds_pace = True
    failure: torch.Tensor
    formal_doubt: torch.Tensor

    def __init__(self, config: Any) -> None:
        super().__init__()
        self.added, self.signs = config.added_features, SIGNS * config.reads_wording
        self.width = len(COLUMN) + SIGNS + len(self.added)
        inputs = _PRICE_INPUTS + SIGNS + len(self.added) + self.signs + 1
        self.networks = nn.ModuleList(mlp(inputs, config.head_size, 2, nn.SiLU) for _ in range(config.num_critics))
        self.wording = None if config.reads_wording else nn.Parameter(torch.zeros(config.text_features))
        self.register_buffer("failure", torch.tensor(0.0))  # the reward for no deal, before the pace
        self.register_buffer("formal_doubt", torch.tensor(0.0))  # off a formal counter, where few were logged

    def describe(self, state: State, signs: np.ndarray) -> np.ndarray:
        return deal_features(state, signs, self.added)

    def varied(self, batch: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        """Each transition as an owner of some pace would value it. No buyer sees the pace, so one log teaches all."""
        pace = (1.3 * torch.rand_like(batch["reward"]) - 0.4).clamp(min=0)
        paced = {name: batch[name].clone() for name in ("states", "next_states")}
        for states in paced.values():
            states[:, COLUMN["pace"]] = pace
        return {**batch, **paced, "reward": batch["reward"] + SCALE * pace * batch["unsold"]}

    def forward(
        self, states: torch.Tensor, candidates: torch.Tensor, context: torch.Tensor, utterance: torch.Tensor
    ) -> torch.Tensor:
        states = widened(states, self.width)
        act, bid, bidding, pace = candidates[:, ACT], states[:, BID], states[:, HAS_BID] > 0, states[:, COLUMN["pace"]]
        price = torch.where(candidates[:, PRICE] > 0, candidates[:, PRICE], states[:, ASK])
        formal, unsold = (act == Act.OFFER).float(), pace + self.failure.float() / SCALE
        faced = situation(states, price, formal, widened(candidates[:, WORDING:], self.signs))
        inputs = torch.cat([faced, 3 * pace[:, None]], 1)
        chance, reach = torch.stack([network(inputs) for network in self.networks]).float().sigmoid().unbind(-1)
        chance = _SUREST * chance
        least = torch.where(bidding, bid.minimum(price), 0.4 * price)
        learned = SCALE * (unsold + chance * (least + reach * (price - least) - unsold)) - formal * self.formal_doubt
        if self.wording is not None:
            learned = learned + _FORMAT_2_WORDING * (utterance * self.wording).sum(1).tanh()
        taken = (act == Act.ACCEPT) | (act == Act.AGREE) | (bidding & (price <= bid + 1e-6))
        # A bid is taken in words, and a price that is already agreed is put as a formal offer.
        tie = _TIE * (act != Act.ACCEPT) * (formal != states[:, COLUMN["agreed"]])
        values = torch.where(taken, SCALE * price - tie, learned)
        return torch.where(act >= Act.REJECT, SCALE * unsold, values).T
