"""Candidates: each legal move, in each wording that suits it. Serving scores these, and training backs up over them."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from chai_hf.dialogue.money import format_price
from chai_hf.dialogue.moves import Move, standing_ask, status_after
from chai_hf.dialogue.schema import SELLER
from chai_hf.dialogue.state import OTHER_AMOUNT, PRICE, Act, State
from chai_hf.speaking.answers import handoff
from chai_hf.speaking.guard import broken_rule, clashes_with_price
from chai_hf.speaking.plain import plain_replies

_PLAIN_TRIES = 20


@dataclass(frozen=True)
class Utterance:
    """A proposed turn, with its price still masked."""

    act: Act
    text: str


@dataclass(frozen=True)
class Candidate:
    """A move and its wording. `utterance` indexes the proposals; it is `None` for plain wording."""

    move: Move
    content: str
    utterance: int | None = None

    def as_reply(self, state: State) -> dict[str, Any]:
        """The candidate in the public shape, less its score."""
        status, agreed_price = status_after(state, self.move)
        kind, price = self.move.act.type, self.move.price
        source = "formal" if kind != "message" else "plain" if self.utterance is None else "proposer"
        return {
            "role": SELLER,
            "type": kind,
            "content": self.content,
            "price": price and float(price),
            "source": source,
            "status": status,
            "agreed_price": agreed_price and float(agreed_price),
            "handoff": handoff(state),
        }


Veto = Callable[[Candidate], str | None]


class CandidateMaker:
    """Checks a state's utterances once, and pairs those that pass with moves. `filtered` gathers what was removed."""

    def __init__(self, state: State, utterances: Sequence[Utterance], rng: random.Random, rules: bool = True) -> None:
        self.state, self.rng, self.rules = state, rng, rules
        self.filtered: list[dict[str, str]] = []
        self._passed: dict[int, Utterance] = {}
        for index, utterance in enumerate(utterances):
            if utterance in utterances[:index] or utterance.act.type != "message":
                continue  # every legal formal move is a candidate anyway
            reason = (
                broken_rule(utterance.text, utterance.act, state) if rules else None if utterance.text else "is empty"
            )
            if reason:
                self._remove(utterance, reason)
            else:
                self._passed[index] = utterance

    def pair(self, moves: Sequence[Move], veto: Veto | None = None) -> list[Candidate]:
        """The candidates for `moves`. A move that no utterance suits gets plain wording, so there is always one."""
        open_acts = {move.act for move in moves}
        for utterance in self._passed.values():
            if utterance.act not in open_acts:
                below = utterance.act == Act.AGREE and self.state.bid is not None
                self._remove(utterance, "agrees to a bid that may not be taken" if below else "is not a legal move")
        kept: list[Candidate] = []
        for move in moves:
            holding = move.price is None or move.price >= standing_ask(self.state)
            worded = [
                Candidate(move, self._fill(utterance.text, move.price), index)
                for index, utterance in self._passed.items()
                if utterance.act == move.act
                and not (self.rules and move.act == Act.ASK and clashes_with_price(utterance.text, holding))
            ]
            plain = (
                Candidate(move, self._fill(text, move.price))
                for text in plain_replies(self.state, move.act, holding, self.rng)
            )
            allowed = [candidate for candidate in worded if self._allowed(candidate, veto)]
            kept += allowed or islice((item for item in islice(plain, _PLAIN_TRIES) if self._allowed(item, veto)), 1)
        last_resort = plain_replies(self.state, moves[0].act, True, self.rng)
        return kept or [Candidate(moves[0], self._fill(next(last_resort), moves[0].price))]

    def _allowed(self, candidate: Candidate, veto: Veto | None) -> bool:
        reason = veto(candidate) if veto else None
        if reason:
            self.filtered.append({"content": candidate.content, "reason": reason})
        return not reason

    def _remove(self, utterance: Utterance, reason: str) -> None:
        price = self.state.bid if utterance.act == Act.AGREE else None
        self.filtered.append({"content": self._fill(utterance.text, price), "reason": reason})

    def _fill(self, text: str, price: float | None) -> str:
        own, other = (
            format_price(value or self.state.ask, self.state.listing.currency) for value in (price, self.state.bid)
        )
        return own.join(part.replace(OTHER_AMOUNT, other) for part in text.split(PRICE))
