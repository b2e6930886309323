"""The state of a negotiation. Training, serving and evaluation all derive it here, from earlier turns alone."""

import re
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import lru_cache

from chai_hf.dialogue.numbers import normalise
from chai_hf.dialogue.prices import Amount, find_amounts
from chai_hf.dialogue.schema import BUYER, ENDINGS, SELLER, Dialogue, Listing, Turn
from chai_hf.dialogue.speech import assents

PRICE = "$P"
"""Stands in masked text for the price that the writer puts forward."""
OTHER_AMOUNT = "$N"
"""Stands in masked text for any other amount of money."""

_QUOTED_LISTING = re.compile(r'listing says,? ".*"')


class Act(IntEnum):
    """What a turn does. The first three are messages: with no price, with the writer's own, or with the other's."""

    SAY = 0
    ASK = 1
    AGREE = 2
    OFFER = 3
    ACCEPT = 4
    REJECT = 5
    QUIT = 6

    @property
    def type(self) -> str:
        """The turn's `type` in the public shape."""
        return "message" if self <= Act.AGREE else self.name.lower()


@dataclass(frozen=True)
class ReadTurn:
    """A turn as it was understood: `text` is normalised, and `masked` has placeholders for its amounts."""

    role: str
    act: Act
    price: float | None
    text: str
    masked: str


@dataclass(frozen=True)
class State:
    """Where a negotiation stands. Prices are in the listing's currency."""

    listing: Listing
    ask: float
    """The seller's latest price; at first the list price."""
    turns: tuple[ReadTurn, ...] = ()
    bid: float | None = None
    """The buyer's standing price."""
    previous_ask: float | None = None
    previous_bid: float | None = None
    first_bid: float | None = None
    best_bid: float | None = None
    fresh_bid: bool = False
    """The buyer has named a price since the seller last spoke."""
    buyer_offer: float | None = None
    """The buyer's pending formal offer. It lapses when either side names another price."""
    seller_offer: float | None = None
    agreed: float | None = None
    """A price that the seller named and the buyer met, or the reverse. Only the seller can reopen it."""
    seller_turns: int = 0
    stalls: int = 0
    """Bids in a row that were no better than the best before them."""
    ended: bool = False
    deal_price: float | None = None

    @property
    def unanswered(self) -> tuple[ReadTurn, ...]:
        """The buyer's turns since the seller last spoke."""
        start = len(self.turns)
        while start and self.turns[start - 1].role == BUYER:
            start -= 1
        return self.turns[start:]

    def without_floor(self) -> "State":
        """The state as the proposer and the critic's training see it."""
        return replace(self, listing=replace(self.listing, floor=0.0))


def replay(dialogue: Dialogue) -> list[State]:
    """The state before each turn, then the state after the last."""
    states = [State(dialogue.listing, ask=dialogue.listing.price)]
    for index, turn in enumerate(dialogue.turns):
        if states[-1].ended:
            raise ValueError(f"messages[{index}]: the dialogue has ended with messages[{index - 1}]; start a new one")
        states.append(advance(states[-1], turn))
    return states


def advance(state: State, turn: Turn) -> State:
    """The state after one more turn."""
    read = _read(state, turn)
    state = replace(state, turns=(*state.turns, read))
    if turn.type in ENDINGS:
        return replace(state, ended=True, deal_price=read.price)
    return _after_buyer(state, read) if turn.role == BUYER else _after_seller(state, read)


def mask_amounts(text: str, amounts: list[Amount]) -> str:
    """Put placeholders for `amounts`, and take out dollar signs that could pass for one."""
    parts, position = [], 0
    for amount in amounts:
        parts += [text[position : amount.start].replace("$", ""), PRICE if amount.put_forward else OTHER_AMOUNT]
        position = amount.end
    return "".join([*parts, text[position:].replace("$", "")])


@lru_cache(maxsize=1024)
def _read_text(
    content: str, selling: bool, list_price: float, theirs: float | None, own: float | None
) -> tuple[str, str, float | None]:
    text = normalise(content)
    quoted = _QUOTED_LISTING.search(text) if selling else None
    amounts = find_amounts(text, list_price, theirs, own_price=own)
    amounts = [amount for amount in amounts if not quoted or not quoted.start() <= amount.start < quoted.end()]
    return text, mask_amounts(text, amounts), next((amount.value for amount in amounts if amount.put_forward), None)


def _read(state: State, turn: Turn) -> ReadTurn:
    selling = turn.role == SELLER
    theirs, own = (state.bid, state.ask) if selling else (state.ask, state.bid)
    text, masked, price = _read_text(turn.content, selling, state.listing.price, theirs, own)
    if selling and price and turn.price is None and not 0.2 <= price / state.listing.price <= 1.5:
        price, masked = None, masked.replace(PRICE, OTHER_AMOUNT)  # a fee or a slip; no seller asks that
    if turn.price is not None:
        price = turn.price
    if turn.type == "accept":
        pending = state.buyer_offer if selling else state.seller_offer
        return ReadTurn(turn.role, Act.ACCEPT, pending or turn.price or state.agreed or theirs, text, masked)
    if turn.type != "message":
        return ReadTurn(turn.role, Act[turn.type.upper()], price if turn.type == "offer" else None, text, masked)
    last = state.turns[-1] if state.turns else None
    answers_price = state.fresh_bid if selling else bool(last and last.role == SELLER and last.price is not None)
    if price is None and answers_price and OTHER_AMOUNT not in masked and assents(text):
        price = theirs
    if price is None:
        return ReadTurn(turn.role, Act.SAY, None, text, masked)
    meets = theirs is not None and (price <= theirs if selling else price >= theirs)
    return ReadTurn(turn.role, Act.AGREE if meets else Act.ASK, price, text, masked)


def _after_buyer(state: State, turn: ReadTurn) -> State:
    if turn.price is None:
        return state
    improved = state.best_bid is None or turn.price > state.best_bid
    return replace(
        state,
        bid=turn.price,
        previous_bid=state.bid,
        first_bid=state.first_bid or turn.price,
        best_bid=turn.price if improved else state.best_bid,
        fresh_bid=True,
        buyer_offer=turn.price if turn.act == Act.OFFER or turn.price == state.buyer_offer else None,
        agreed=state.ask if turn.price >= state.ask else state.agreed,
        stalls=0 if improved else state.stalls + 1,
    )


def _after_seller(state: State, turn: ReadTurn) -> State:
    state = replace(state, fresh_bid=False, seller_turns=state.seller_turns + 1)
    if turn.price is None:
        return state
    meets = state.bid is not None and turn.price <= state.bid
    return replace(
        state,
        ask=turn.price,
        previous_ask=state.ask,
        buyer_offer=state.buyer_offer if meets else None,
        seller_offer=turn.price if turn.act == Act.OFFER or turn.price == state.seller_offer else None,
        agreed=turn.price if meets or turn.price == state.agreed else None,
    )
