"""A model of a log's buyers: how they answered each counter. It serves to imagine dialogues and to judge sellers."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import nn

from chai_hf.data.transitions import Logged
from chai_hf.dialogue.reading import Reading
from chai_hf.dialogue.replay import advance, opening_state
from chai_hf.dialogue.schema import BUYER, SELLER, Turn
from chai_hf.dialogue.state import Act, Stage, State
from chai_hf.model.critic.features import BID, COLUMN
from chai_hf.model.critic.known_values import deal_features, situation

LEAVE, ACCEPT, STAND, RAISE = range(4)
"""A buyer's answers to a counter."""

_FEW_LISTINGS = 25
_MOST_ANSWERS = 10_000
_WIDTH, _STEPS, _PATIENCE = 24, 600, 60


@dataclass(frozen=True)
class Answer:
    """What a buyer did about the `price` asked after their bid, in the words `text`. Other talk is passed over."""

    dialogue: int
    state: State
    price: float
    formal: bool
    choice: int
    step: float = 0.0
    text: str = ""
    weight: float = 1.0


def answers(log: Sequence[Logged]) -> list[Answer]:
    """Each counter whose fate is known. Prices are shares of the list price."""
    return [answer for index, logged in enumerate(log) for answer in _answers(index, logged)]


def _answers(index: int, logged: Logged) -> list[Answer]:
    found: list[Answer] = []
    last, scale = logged.states[-1], logged.states[0].listing.price
    bidding: State | None = None  # the state that the seller first answered since the buyer's latest price
    ask, formal, heard, text = scale, False, False, ""

    def answered(price: float | None) -> None:
        if bidding is not None and bidding.bid is not None and bidding.bid < ask:
            step = ((price or 0.0) - bidding.bid) / scale
            choice = LEAVE if price is None else ACCEPT if price >= ask else RAISE if step > 1e-3 else STAND
            found.append(Answer(index, bidding, min(1.5, ask / scale), formal, choice, step, text, logged.weight))

    for before, after, turn in zip(logged.states, logged.states[1:], last.turns, strict=False):
        if turn.role == BUYER and turn.price is not None:
            answered(turn.price)
            bidding = None
        elif turn.role == BUYER:
            heard = True
        elif turn.act >= Act.ACCEPT or after.ask <= (before.bid or 0.0):
            if heard and before.stage != Stage.CLOSED:
                answered(before.bid)
            bidding = bidding if before.stage == Stage.CLOSED else None
        elif bidding is None and before.fresh_bid:
            bidding, ask, formal, heard, text = before, after.ask, turn.act == Act.OFFER, False, turn.text
        else:
            ask, formal, text = after.ask, formal and after.ask == ask, text if after.ask == ask else turn.text
    if logged.outcome != "unknown":
        answered(logged.sold_price)
    return found


def opening(logged: Logged) -> State | None:
    """The buyer's turns up to their first price, as if the seller had kept to the list price; `None` with no price."""
    state = opening_state(replace(logged.states[0].listing, available=True))
    for turn, after in zip(logged.states[-1].turns, logged.states[1:], strict=True):
        if turn.role == BUYER:
            price = turn.price if turn.act == Act.ACCEPT else after.bid
            state = advance(state, Turn(BUYER, price=price), Reading(embedding=turn.reading.embedding))
            if state.bid is not None:
                return state
        elif state.turns:
            state = advance(state, Turn(SELLER), Reading())
    return None


def groups(log: Sequence[Logged]) -> np.ndarray:
    """A number for each dialogue's listing, to split a log by. Where listings are few, each dialogue has its own."""
    titles = np.array([zlib.crc32(logged.states[0].listing.title.encode()) for logged in log])
    numbers = np.unique(titles, return_inverse=True)[1]
    return numbers if numbers.max() >= _FEW_LISTINGS else np.random.default_rng(0).permutation(len(log))


def situations(seen: Sequence[Answer], heard: np.ndarray, said: np.ndarray) -> torch.Tensor:
    """The inputs for these answers, from a row of signs in the buyer's words for each, and one in the seller's."""
    states = torch.tensor(np.array([deal_features(item.state, row) for item, row in zip(seen, heard, strict=True)]))
    prices, formal = torch.tensor([(item.price, float(item.formal)) for item in seen]).T
    return situation(states, prices, formal, torch.tensor(said).float())


def shares_given(seen: Sequence[Answer]) -> np.ndarray:
    """The share of the gap that each counter gave up."""
    states = np.array([deal_features(item.state, ()) for item in seen])
    faced = states[:, COLUMN["faced"]]
    given = faced - [item.price for item in seen]
    return (given / np.maximum(faced - states[:, BID], 1e-6)).clip(0, 1)


class BuyerModel(nn.Module):
    """An ensemble of small networks over linear models, for the chance of each answer and the log of a raise.

    A member learns from a bootstrap sample of the listings, and `counts[member, group]` says how often it drew each.
    Training stops when the listings that were left out stop gaining.
    """

    def __init__(self, members: int, width: int, group_count: int, seed: int) -> None:
        super().__init__()
        rng = np.random.default_rng(seed)
        self.counts = rng.multinomial(group_count, np.full(group_count, 1 / group_count), members)
        self.inner = nn.Parameter(torch.tensor(rng.normal(0, 0.3, (members, width + 1, _WIDTH))).float())
        self.outer = nn.Parameter(torch.zeros(members, _WIDTH, 6))
        self.linear = nn.Parameter(torch.zeros(members, width + 1, 6))
        self.centre, self.varied, self.residuals = torch.zeros(width), torch.ones(width), np.zeros(1)

    def forward(self, inputs: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """For each member and input: the answers' log chances, and the mean and spread of the log of a raise."""
        inputs = nn.functional.pad((inputs - self.centre) * self.varied, (0, 1), value=1.0)
        outputs = inputs @ self.linear + (inputs @ self.inner).tanh() @ self.outer
        return outputs[..., :4].log_softmax(-1), outputs[..., 4] - 3, 0.1 + 0.7 * outputs[..., 5].clamp(max=1).exp()

    @classmethod
    @torch.enable_grad()
    def fit(
        cls, seen: Sequence[Answer], inputs: torch.Tensor, group: np.ndarray, members: int, seed: int
    ) -> "BuyerModel":
        """Fit to answers, their `situations`, and the `group` of each dialogue of the log."""
        model = cls(members, inputs.shape[1], int(group.max()) + 1, seed)
        kept = np.random.default_rng(seed).permutation(len(seen))[:_MOST_ANSWERS]
        seen, inputs = [seen[at] for at in kept], inputs[kept]
        model.centre, model.varied = inputs.mean(0), (inputs.std(0, correction=0) > 1e-4).float()
        choices = torch.tensor([item.choice for item in seen])
        steps, raised = torch.tensor([max(item.step, 1e-3) for item in seen]).log(), choices == RAISE
        drawn = torch.tensor(model.counts[:, group[[item.dialogue for item in seen]]]).float()
        weights = torch.tensor([item.weight for item in seen])
        optimizer = torch.optim.Adam(model.parameters(), 0.04)
        best = (np.inf, 0, {name: weight.clone() for name, weight in model.state_dict().items()})
        for step in range(_STEPS):
            chances, mean, spread = model(inputs)
            losses = -chances[:, torch.arange(len(seen)), choices]
            losses = weights * (losses + 0.5 * raised * (spread.log() + ((steps - mean) / spread).square() / 2))
            prior = 0.3 * model.linear[:, :-1].square().sum() + 2 * model.outer.square().sum()
            prior = prior + 0.5 * model.inner.square().sum()
            left_out = losses.detach()[drawn == 0].sum().item()
            if left_out <= best[0]:
                best = (left_out, step, {name: weight.clone() for name, weight in model.state_dict().items()})
            elif step > best[1] + _PATIENCE:
                break
            optimizer.zero_grad()
            (((losses * drawn).sum() + prior) / len(seen)).backward()
            optimizer.step()
        model.load_state_dict(best[2])
        _, mean, spread = model.requires_grad_(False)(inputs)
        model.residuals = ((steps - mean) / spread)[:, raised].flatten().numpy() if raised.any() else np.zeros(1)
        return model
