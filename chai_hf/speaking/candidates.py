"""Candidates: each legal move, in each wording that suits it. Serving scores these, and training backs up over them."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise, tee
from typing import Any

from chai_hf.dialogue.money import format_price
from chai_hf.dialogue.moves import Move, standing_ask, status_after
from chai_hf.dialogue.schema import SELLER, Listing
from chai_hf.dialogue.state import OTHER_AMOUNT, PRICE, TOTAL, Act, State
from chai_hf.reading.text import sentences, words
from chai_hf.speaking.answers import for_owner, handoff
from chai_hf.speaking.guard.fluency import flaw, own_words
from chai_hf.speaking.guard.literals import banned_word, broken_literal
from chai_hf.speaking.guard.vocabulary import broken_rule, clashes_with_price
from chai_hf.speaking.plain import plain_replies
from chai_hf.speaking.tactics import shows, tactics_in_order
from chai_hf.speaking.telling import tail

_HANDING_OVER = "The owner will reply."
_ACKNOWLEDGEMENTS = ("", "Got it. ", "Understood. ", "Noted. ", "All right. ")
"""They set a handoff apart from an earlier one in the same words."""


@dataclass(frozen=True)
class Whole:
    """Marks an utterance as a whole reply in any language, to which code adds no English. A model must check it.

    Args:
        locale: Its amounts are written as this locale writes them.
        listing: What it may draw on, for the checks by code.
        total: It is to name the total.
    """

    locale: str
    listing: Listing
    total: bool = False


@dataclass(frozen=True)
class Utterance:
    """A proposed turn, with its price still masked. `holding` says which counters it was written for; `None` is all."""

    act: Act
    text: str
    holding: bool | None = None
    tactic: str | None = None
    whole: Whole | None = None


@dataclass(frozen=True)
class Candidate:
    """A move and its wording. `utterance` indexes the proposals; it is `None` for plain wording."""

    move: Move
    content: str
    utterance: int | None = None
    tactic: str | None = None

    def as_reply(self, state: State) -> dict[str, Any]:
        """The candidate in the public shape, less its score."""
        status, agreed_price = status_after(state, self.move)
        kind, price, reason = self.move.act.type, self.move.price, handoff(state, self.move)
        paid = price or agreed_price
        source = "formal" if kind != "message" else "plain" if self.utterance is None else "proposer"
        return {
            "role": SELLER,
            "type": kind,
            "content": self.content,
            "price": price and float(price),
            "source": source,
            "tactic": self.tactic,
            "status": status,
            "agreed_price": agreed_price and float(agreed_price),
            "total": paid and float(state.total(paid)),
            "handoff": reason,
            "for_owner": reason and for_owner(state),
        }


Veto = Callable[[Candidate], str | None]


def holds(move: Move, state: State) -> bool:
    """Whether a move concedes nothing."""
    return move.price is None or move.price >= standing_ask(state)


def _agreement(utterance: Utterance, samples: Sequence[Utterance]) -> float:
    """How much of a sample's wording the others have too. A small model's slips are seldom made twice.

    Of candidates with equal scores the first is sent. Those with a tactic are already in their order.
    """
    if utterance.tactic:
        return 0.0
    own, *others = (set(pairwise(words(item.text))) for item in (utterance, *samples) if item.act == utterance.act)
    return sum(len(own & other) for other in others) / len(own) if own else 0.0


class CandidateMaker:
    """Checks a state's utterances once, and pairs those that pass with moves. `filtered` gathers what was removed.

    Under natural wording these are only the checks that cost nothing. `screening.py` does the rest. Where the
    utterances are the seller's `own`, plain wording makes up for each tactic that they lack.
    """

    def __init__(
        self,
        state: State,
        utterances: Sequence[Utterance],
        rng: random.Random,
        rules: bool = True,
        wording: str = "strict",
        banned_words: Sequence[str] = (),
        own: bool = False,
    ) -> None:
        self.state, self.rng, self.banned_words, self.own = state, rng, banned_words, own
        self._open: dict[tuple[Act, bool], list[str | None]] = {}
        self._drawn: dict[tuple[Act, bool, str | None, bool], Iterator[str]] = {}
        self._endings: dict[Move, str] = {}
        self.strict = rules and wording == "strict"
        self.filtered: list[dict[str, str]] = []
        self.passed: dict[int, Utterance] = {}
        for index, utterance in enumerate(utterances):
            if utterance in utterances[:index] or not (utterance.act.type == "message" or utterance.whole):
                continue  # every legal formal move is a candidate anyway
            if reason := self._fault(utterance, rules) or banned_word(utterance.text, banned_words):
                self._remove(utterance, reason)
            else:
                self.passed[index] = utterance
        if own and rules:
            self.passed = dict(sorted(self.passed.items(), key=lambda item: -_agreement(item[1], utterances)))

    def _fault(self, utterance: Utterance, rules: bool) -> str | None:
        text, act, state = utterance.text, utterance.act, self.state
        if not rules:
            return None if text else "is empty"
        if whole := utterance.whole:
            miscounted = "does not name the total where it is due" if text.count(TOTAL) != whole.total else None
            return broken_literal(text, act, whole.listing, language=whole.locale) or miscounted
        if state.asking < state.floor and act == Act.ASK:
            return "does not correct the earlier price"
        if self.own and not shows(utterance.tactic, own_words(text, state), state):
            return "does not keep to its tactic"
        literal = broken_literal(own_words(text, state), act, state.listing)
        return literal or (broken_rule if self.strict else flaw)(text, act, state)

    def pair(self, moves: Sequence[Move], veto: Veto | None = None, standby: bool = False) -> list[Candidate]:
        """The candidates for `moves`. A move that no utterance suits gets plain wording, so there is always one.

        With `standby` every move gets it, in case a later check removes its other wordings.
        """
        open_acts = {move.act for move in moves}
        for utterance in self.passed.values():
            if utterance.act not in open_acts:
                below = utterance.act == Act.AGREE and self.state.bid is not None
                self._remove(utterance, "agrees to a bid that may not be taken" if below else "is not a legal move")
        kept: list[Candidate] = []
        for move in moves:
            holding = holds(move, self.state)
            worded = [
                Candidate(move, self._content(utterance, move), index, utterance.tactic)
                for index, utterance in self.passed.items()
                if utterance.act == move.act
                and utterance.holding in (None, holding)
                and not (self.strict and move.act == Act.ASK and clashes_with_price(utterance.text, holding))
            ]
            allowed = [candidate for candidate in worded if self._allowed(candidate, veto)]
            kept += allowed
            for tactic in self._tactics(move):
                if standby or not any(self.replaces(item, tactic) for item in allowed):
                    kept += islice((item for item in self._plain(move, tactic) if self._allowed(item, veto)), 1)
        return kept or [self.last_resort(moves)]

    def last_resort(self, moves: Sequence[Move]) -> Candidate:
        """What is sent when the owner's filters leave nothing: the first move, which concedes nothing."""
        return next(self._plain(moves[0], self._tactics(moves[0])[0]))

    def replaces(self, worded: Candidate, tactic: str | None) -> bool:
        """Whether a worded candidate takes the place of its move's plain wording in a tactic."""
        return not self.own or worded.tactic in (None, tactic)

    def _stance(self, move: Move) -> tuple[Act, bool]:
        """A formal offer is worded as the agreement or the counter that it amounts to."""
        act = move.act
        if act == Act.OFFER:
            act = Act.ASK if status_after(self.state, move)[1] is None else Act.AGREE
        return act, holds(move, self.state)

    def _tactics(self, move: Move) -> list[str | None]:
        """Those that plain wording offers for a move. A formal counter gets only the first."""
        stance = self._stance(move)
        if stance not in self._open:
            self._open[stance] = tactics_in_order(self.state, *stance, self.rng)
        return self._open[stance][: 1 if move.act == Act.OFFER else None]

    def _plain(self, move: Move, tactic: str | None) -> Iterator[Candidate]:
        """A ban never costs a move: where each plain wording has a banned word, the sentences with one are left out."""
        (act, holding), formal = self._stance(move), move.act == Act.OFFER
        key = act, holding, tactic, formal  # moves that differ only in price get the same words
        texts: Iterator[str]
        self._drawn[key], texts = tee(
            self._drawn.get(key) or plain_replies(self.state, act, holding, self.rng, tactic, formal)
        )
        if self.banned_words:
            every = list(texts)
            rest = " ".join(part for part in sentences(every[0]) if not banned_word(part, self.banned_words))
            rest = f"{rest} {PRICE}." if PRICE in every[0] and PRICE not in rest else rest or _HANDING_OVER
            texts = iter([text for text in every if not banned_word(text, self.banned_words)] or [rest.strip()])
        return (Candidate(move, self._whole(text, move), None, tactic) for text in texts)

    def _allowed(self, candidate: Candidate, veto: Veto | None) -> bool:
        reason = veto(candidate) if veto else None
        if reason:
            self.filtered.append({"content": candidate.content, "reason": reason})
        return not reason

    def _remove(self, utterance: Utterance, reason: str) -> None:
        price = self.state.bid if utterance.act == Act.AGREE else None
        self.filtered.append({"content": self._fill(utterance.text, price), "reason": reason})

    def _content(self, utterance: Utterance, move: Move) -> str:
        if utterance.whole is None:
            return self._whole(utterance.text, move)
        price = move.price or self.state.deal_price or standing_ask(self.state)
        own, total = (
            format_price(amount, self.state.listing.currency, utterance.whole.locale)
            for amount in (price, self.state.total(price))
        )
        return own.join(part.replace(TOTAL, total) for part in utterance.text.split(PRICE))

    def _whole(self, text: str, move: Move) -> str:
        """The reply's content: the move's words and its tail, with their amounts written in."""
        if move not in self._endings:
            closing = (part for part in sentences(tail(self.state, move)) if not banned_word(part, self.banned_words))
            total = self.state.total(move.price or self.state.deal_price or standing_ask(self.state))
            self._endings[move] = " ".join(closing).replace(TOTAL, format_price(total, self.state.listing.currency))
        if text:
            return f"{self._fill(text, move.price)} {self._endings[move]}".strip()
        alone = self._endings[move] or _HANDING_OVER
        said = {turn.content for turn in self.state.turns if turn.role == SELLER}
        leads = (lead for lead in _ACKNOWLEDGEMENTS if not banned_word(lead, self.banned_words))
        return next((lead + alone for lead in leads if lead + alone not in said), alone)

    def _fill(self, text: str, price: float | None) -> str:
        own, other = (
            format_price(value or self.state.ask, self.state.listing.currency) for value in (price, self.state.bid)
        )
        return own.join(part.replace(OTHER_AMOUNT, other) for part in text.split(PRICE))
