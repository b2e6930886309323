"""A log's buyers brought to life: each opens as logged, and then answers as the buyer model expects."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np
import torch

from chai_hf.data.transitions import Logged
from chai_hf.dialogue.money import round_price
from chai_hf.dialogue.moves import Move, draw_prices, legal_moves
from chai_hf.dialogue.reading import Reading
from chai_hf.dialogue.replay import advance
from chai_hf.dialogue.schema import BUYER, SELLER, Listing, Turn
from chai_hf.dialogue.state import Act, State
from chai_hf.model.critic.known_values import deal_features, situation
from chai_hf.model.critic.scoring import best_worded, plain_counters, signs_in
from chai_hf.model.critic.words import BuyerWords, Wording, describe_wordings
from chai_hf.training.buyers.model import (
    ACCEPT,
    LEAVE,
    RAISE,
    STAND,
    BuyerModel,
    answers,
    groups,
    opening,
    shares_given,
    situations,
)
from chai_hf.training.buyers.signs import FEWEST, BuyerSigns, SellerSigns, Surprises
from chai_hf.training.buyers.tactics import CANNOT_SAY, fit_probe, responses

Policy = Callable[[Sequence["Play"]], list[tuple[Move, np.ndarray]]]
"""For each play, a move and the signs in its words."""

MEMBERS = 8
FEWEST_ANSWERS = 30
"""With fewer answered counters than this, no buyer model is fitted."""
_MOST_ROUNDS = 12
"""As in the arena. Imagined dialogues end three sooner, so that the critic learns to close in time."""
_NEGLIGIBLE = 0.01
_SILENT = Reading()


@dataclass
class Play:
    """One imagined dialogue. `left` is the chance that it has come this far, and `earned` its expected price so far."""

    dialogue: int
    member: int
    heard: np.ndarray
    states: list[State]
    rng: random.Random
    left: float = 1.0
    earned: float = 0.0
    sold: float = 0.0
    shares: list[tuple[float, float]] = field(default_factory=list)
    """The share of the gap that each counter gave up, and the chance of coming to it."""
    said: list[np.ndarray] = field(default_factory=list)
    """The signs in each counter's words, as `heard` has those in the buyer's."""
    habit: tuple[float, bool] = (0.0, False)


@dataclass(frozen=True)
class Estimate:
    """For each member of the buyer model, the revenue and the share of deals. `untried` is a share of the counters."""

    revenues: np.ndarray
    deals: np.ndarray
    untried: float


class LoggedBuyers:
    """What a log shows of its buyers. With too few answers, `model` is `None`.

    `words` has their own words looked at, and a `reader` the sellers' words, of which `tactics` gives an account.
    """

    def __init__(self, log: Sequence[Logged], words: bool = True, seed: int = 0, reader: Any = None) -> None:
        self.log, self.seed, self.reader, self.group, self.answers = log, seed, reader, groups(log), answers(log)
        self.openings = {index: state for index, logged in enumerate(log) if (state := opening(logged))}
        self.heard, self.spoken, self.tactics = BuyerSigns(BuyerWords(0)), SellerSigns(), CANNOT_SAY
        self.said = np.zeros((len(self.answers), 0), np.float32)
        if words and len(self.answers) >= FEWEST:
            self._find_signs()
        self.model: BuyerModel | None = None
        if len(self.answers) >= FEWEST_ANSWERS:
            heard = np.array([self.buyer_signs(item.dialogue, item.state) for item in self.answers])
            inputs = situations(self.answers, heard, self.said)
            self.model = BuyerModel.fit(self.answers, inputs, self.group, MEMBERS, seed)
            self.shares = shares_given(self.answers)

    def buyer_signs(self, dialogue: int, state: State) -> np.ndarray:
        """The signs in the buyer's words, in a state of the log's `dialogue`."""
        return self.heard(self.group[dialogue], state)

    def seller_signs(self, dialogue: int, wordings: Sequence[Wording]) -> np.ndarray:
        """The signs in what a seller might say in the log's `dialogue`."""
        return self.spoken(self.group[dialogue], wordings)

    def imagine(self, count: int) -> list[tuple[Logged, Play]]:
        """Dialogues by sellers who never take a bid, and counter in the amounts and words that the logged ones did."""
        if self.model is None or not self.openings:
            return []
        places, reach = list(self.openings), np.cumsum([self.log[index].weight for index in self.openings])
        chosen = np.searchsorted(reach, (np.arange(count) + 0.5) * reach[-1] / max(count, 1))
        plays = [self._start(places[place], at, at) for at, place in enumerate(chosen)]
        habits = list(zip(self.shares.tolist(), (item.formal for item in self.answers), strict=True))

        def as_logged(live: Sequence[Play]) -> list[tuple[Move, np.ndarray]]:
            return [(_as_logged(play, habits), self.said[play.rng.randrange(len(self.said))]) for play in live]

        self._run(plays, as_logged, sampling=True)
        return [(_as_log(play, self.log[play.dialogue]), play) for play in plays]

    def estimate(self, model: Any, episodes: int, listings: Sequence[Listing] | None = None) -> Estimate:
        """What a seller would earn in plain wording. Each member plays only listings that it was not fitted to.

        `listings` gives each dialogue's floor and pace, which are otherwise 0.
        """
        assert self.model is not None
        known = [index for index, logged in enumerate(self.log) if logged.outcome != "unknown"]
        plays: list[Play] = []
        for member, counts in enumerate(self.model.counts):
            unseen = [index for index in self.openings if not counts[self.group[index]]] or list(self.openings)
            random.Random(member).shuffle(unseen)
            chosen = [unseen[at % len(unseen)] for at in range(episodes // MEMBERS)]
            plays += [self._start(index, member, member * episodes + at, listings) for at, index in enumerate(chosen)]
        self._run(plays, self._as_trained(model), sampling=False)
        played = np.array([(play.earned, play.sold) for play in plays]).reshape(MEMBERS, -1, 2).mean(1)
        # A buyer who never named a price does as logged. Each member counts those by its own sample of the listings.
        weights = self.model.counts[:, self.group[known]] + 1e-9
        bidding = np.array([index in self.openings for index in known])
        logged = np.array([(revenue_of(self.log[index]), self.log[index].outcome == "deal") for index in known])
        totals = (weights @ bidding)[:, None] * played * self._closing() + weights @ (logged * ~bidding[:, None])
        shares, chances = np.array([item for play in plays for item in play.shares] or [(0.0, 0.0)]).T
        near = np.searchsorted(np.sort(self.shares), [shares - 0.1, shares + 0.1])
        untried = float(chances @ (near[1] - near[0] < 10) / max(chances.sum(), 1e-9))
        revenues, deals = (totals / weights.sum(1, keepdims=True)).T
        return Estimate(revenues, deals, untried)

    def _find_signs(self) -> None:
        surprises = Surprises.of(self.answers, self.group)
        self.heard = BuyerSigns.fit(self.answers, surprises)
        if self.reader is not None:
            probed = fit_probe(self.reader)
            wordings = describe_wordings([(item.text, item.state.listing) for item in self.answers], self.reader)
            inputs = probed.inputs(wordings)
            self.spoken, self.tactics = SellerSigns.fit(probed, inputs, surprises), responses(inputs, surprises)
            pairs = zip(self.answers, wordings, strict=True)
            self.said = np.concatenate([self.seller_signs(item.dialogue, [wording]) for item, wording in pairs])

    def _as_trained(self, model: Any) -> Policy:
        """The seller picks a wording by its own signs, and the buyer answers it by those of this log."""

        @cache
        def wordings(dialogue: int) -> tuple[np.ndarray, np.ndarray]:
            state = self.openings[dialogue]
            if not (self.spoken.whole or model.seller_words):
                return self.said[:1], self.said[:1]
            texts = plain_counters(state)
            described = describe_wordings([(text, state.listing) for text in texts], self.reader or model.reader)
            return signs_in(model, texts, state), self.seller_signs(dialogue, described)

        def policy(live: Sequence[Play]) -> list[tuple[Move, np.ndarray]]:
            own, judged = zip(*(wordings(play.dialogue) for play in live), strict=True)
            best = best_worded(model, [(play.states[-1], play.rng) for play in live], own)
            return [(move, signs[at]) for (move, at), signs in zip(best, judged, strict=True)]

        return policy

    def _closing(self) -> float:
        """The share of the dialogues in which the two sides met that ended in a sale."""
        met = [
            logged.outcome == "deal"
            for logged in self.log
            if logged.outcome == "deal"
            or (logged.outcome == "no_deal" and any(state.is_agreed for state in logged.states))
        ]
        return float(np.mean(met)) if met else 1.0

    def _start(self, dialogue: int, member: int, number: int, listings: Sequence[Listing] | None = None) -> Play:
        state = self.openings[dialogue]
        state = replace(state, listing=listings[dialogue]) if listings else state
        rng = random.Random(self.seed << 32 | number)
        return Play(dialogue, member % MEMBERS, self.buyer_signs(dialogue, state), [state], rng)

    def _run(self, plays: list[Play], policy: Policy, sampling: bool) -> None:
        """Play in step. Without `sampling`, leaving and accepting are not drawn, but counted by their chances."""
        assert self.model is not None
        for _ in range(_MOST_ROUNDS - 3 * sampling):
            countered = []
            for play, (move, said) in zip(plays, policy(plays), strict=True):
                state = play.states[-1]
                price = move.price or state.ask
                if move.act >= Act.REJECT or price <= (state.bid or 0.0):
                    _settle(play, play.left * (move.act < Act.REJECT), price)
                else:
                    play.said.append(said)
                    countered.append((play, price / state.listing.price, move))
            if not countered:
                return
            states = np.array([deal_features(play.states[-1], play.heard) for play, _, _ in countered])
            wording = torch.tensor(np.array([play.said[-1] for play, _, _ in countered]))
            prices, formal = torch.tensor([(price, float(move.act == Act.OFFER)) for _, price, move in countered]).T
            members = [play.member for play, _, _ in countered], torch.arange(len(countered))
            chances, means, spreads = (
                part[members] for part in self.model(situation(torch.tensor(states), prices, formal, wording))
            )
            for (play, _, move), chance, mean, spread in zip(
                countered, chances.exp().tolist(), means.tolist(), spreads.tolist(), strict=True
            ):
                self._answer(play, move, chance, mean, spread, sampling)
            if not (plays := [play for play, _, _ in countered if play.left > _NEGLIGIBLE]):
                return

    def _answer(self, play: Play, move: Move, chances: list[float], mean: float, spread: float, sampling: bool) -> None:
        assert self.model is not None
        before, rng = play.states[-1], play.rng
        state = advance(before, Turn(SELLER, move.act.type, price=move.price), _SILENT)
        bid, listing = state.bid or 0.0, state.listing
        play.shares.append(((before.ask - state.ask) / max(before.ask - bid, 1e-9), play.left))
        if not sampling:
            _settle(play, play.left * chances[ACCEPT], state.ask)
            play.left *= chances[STAND] + chances[RAISE]
        options = (LEAVE, ACCEPT, STAND, RAISE) if sampling else (STAND, RAISE)
        choice = rng.choices(options, [chances[option] + 1e-9 for option in options])[0]
        step = listing.price * float(np.exp(min(0.0, mean + spread * rng.choice(self.model.residuals))))
        raised = round_price(bid + min(step, 0.9 * (state.ask - bid)), listing.price / 5, listing.currency)
        price = {ACCEPT: state.ask, STAND: bid, RAISE: min(max(bid, raised), state.ask)}.get(choice)
        play.states += [state, advance(state, Turn(BUYER, "message" if price else "quit", price=price), _SILENT)]
        if choice in (LEAVE, ACCEPT):
            _settle(play, float(choice == ACCEPT), state.ask)
            play.left = 0.0


def revenue_of(logged: Logged) -> float:
    """The price of a dialogue's sale over the list price, and 0 for none."""
    return (logged.sold_price or 0.0) / logged.states[0].listing.price


def _settle(play: Play, chance: float, price: float) -> None:
    play.earned += chance * price / play.states[0].listing.price
    play.sold += chance


def _as_logged(play: Play, habits: Sequence[tuple[float, bool]]) -> Move:
    """A logged counter's share of the gap, or the nearest that the rules allow.

    Half of the sellers keep to one habit, so that long runs are seen.
    """
    state = play.states[-1]
    if not play.shares or play.member % 2:
        play.habit = play.rng.choice(habits)
    share, formal = play.habit
    price = state.ask - share * (state.ask - (state.bid or 0.0))
    moves = legal_moves(state, [price, *draw_prices(state, 3, 0, play.rng)])
    counters = [move for move in moves if move.act == (Act.OFFER if formal else Act.ASK)]
    counters = [move for move in counters if (move.price or 0.0) > (state.bid or 0.0)]
    return min(counters, key=lambda move: abs((move.price or 0.0) - price)) if counters else moves[0]


def _as_log(play: Play, logged: Logged) -> Logged:
    """Its states begin at the first bid. One that ran out of rounds is lost."""
    price = play.states[-1].ask if play.sold else None
    return Logged(play.states, "deal" if price else "no_deal", price, logged.buyer_target)
