"""A buyer that speaks through the language model, which learned both sides of the dialogues."""

from collections.abc import Mapping, Sequence
from typing import Any

from chai_hf.dialogue.money import format_price
from chai_hf.dialogue.reading import Context
from chai_hf.dialogue.replay import advance
from chai_hf.dialogue.schema import BUYER, Turn
from chai_hf.dialogue.state import OTHER_AMOUNT, PRICE, Act, State
from chai_hf.evaluation.buyers import RuleBuyer, formal
from chai_hf.evaluation.players import buyer_limit, read
from chai_hf.model.proposer.prompt import Aim
from chai_hf.model.proposer.proposer import Proposer, Request
from chai_hf.reading.transcript import get_reader
from chai_hf.speaking.candidates import Utterance

_MOST_SMALL_TALK = 2


class LanguageModelBuyer:
    """The model chooses whether to talk, bid, agree or quit, and in what words. A rule buyer sets the amounts."""

    batched = True

    def __init__(self, proposer: Proposer) -> None:
        self.proposer = proposer
        self.prices = RuleBuyer(step=0.35)

    def __call__(self, dialogues: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
        turns = [self.prices(dialogue) for dialogue in dialogues]
        states = {at: read(dialogues[at], None)[0] for at, turn in enumerate(turns) if turn["type"] == "message"}
        aims = [Aim(None), Aim(Act.ASK)]
        requests = [Request(state, aims, dialogues[at]["seed"], BUYER) for at, state in states.items()]
        for (at, state), proposals in zip(
            states.items(), self.proposer.propose(requests) if requests else [], strict=True
        ):
            limit = buyer_limit(state.listing.price, dialogues[at]["buyer_target"])
            spoken = (_as_turn(utterance, state, turns[at]["price"], limit) for utterance in proposals.utterances)
            turns[at] = next(filter(None, spoken), turns[at])
        return turns


def _as_turn(utterance: Utterance, state: State, bid: float, limit: float) -> dict[str, Any] | None:
    """The turn for a sample, or `None` if the buyer could not say it now."""
    if utterance.act in (Act.QUIT, Act.REJECT):
        return formal("quit")
    small_talk = sum(turn.role == BUYER and turn.price is None for turn in state.turns)
    allowed = {Act.SAY: small_talk < _MOST_SMALL_TALK, Act.ASK: PRICE in utterance.text, Act.AGREE: state.ask <= limit}
    if not allowed.get(utterance.act) or not utterance.text:
        return None
    price = {Act.ASK: bid, Act.AGREE: state.ask}.get(utterance.act)
    own, theirs = (format_price(value or bid, state.listing.currency) for value in (price, state.ask))
    content = own.join(part.replace(OTHER_AMOUNT, theirs) for part in utterance.text.split(PRICE))
    turn = Turn(BUYER, content=content)
    heard = advance(state, turn, get_reader()(turn, Context(state.listing))).turns[-1]
    if heard.price != price or heard.terms:
        return None  # its words agree, name an amount or set a condition that the rule buyer did not
    return {"role": BUYER, "type": "message", "content": content, "price": price}
