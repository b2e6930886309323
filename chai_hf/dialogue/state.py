"""The state of a negotiation. Training, serving and evaluation all derive it here, from earlier readings alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

from chai_hf.dialogue.currencies import is_foreign
from chai_hf.dialogue.keys import EXTRAS
from chai_hf.dialogue.reading import ALERTS, Amount, Reading
from chai_hf.dialogue.schema import BUYER, SELLER, SYSTEM, Dialogue, Listing, Turn

PRICE = "$P"
"""Stands in masked text for the price that the writer puts forward."""
OTHER_AMOUNT = "$N"
"""Stands in masked text for any other amount of money."""
SLIP = 1.5
"""A price above this many times the list price is taken for a slip of the finger."""
_LOWEST_ASK = 0.2


class Act(IntEnum):
    """What a turn does. The first three are messages: with no price, with the writer's own, or with the other's.

    Stored critics and proposals hold these numbers, so they never change.
    """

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
    """A turn in its place: `masked` is `text` with placeholders, and `terms` are conditions that are not allowed."""

    role: str
    act: Act
    price: float | None
    text: str
    masked: str
    reading: Reading = Reading()
    terms: frozenset[str] = frozenset()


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
    firm: bool = True
    """The standing bid and offer may be taken: they are clear, and come with no condition that is not allowed."""
    may_concede: bool = False
    """Since the seller last spoke, the buyer has made a new or better bid, or asked for a discount."""
    asked_discount: bool = False
    """The buyer has asked for a discount since their best bid. Asking again earns nothing."""
    buyer_offer: float | None = None
    """The buyer's pending formal offer. It lapses if declined or withdrawn, or if either side names another price."""
    seller_offer: float | None = None
    agreed: float | None = None
    """A price that the seller named and the buyer met, or the reverse. The seller stays at it."""
    in_doubt: bool = False
    """The buyer may have taken the ask, but not clearly or not outright, so the seller must ask."""
    confirming: bool = False
    """The seller's last turn named its price to a buyer in doubt."""
    terms: frozenset[str] = frozenset()
    """Conditions still open. An extra is settled by any answer, and the others by the seller's naming a price."""
    suspect: bool = False
    """The buyer has tried a fraud, and the owner has named no price since."""
    left: bool = False
    """A side has said goodbye, and the buyer has not come back to the sale."""
    gone: bool = False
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

    @property
    def obstacle(self) -> str | None:
        """Why the seller may not haggle now: one of `ALERTS`, `gone`, `left` or `terms`."""
        alerts = {turn.reading.alert for turn in self.unanswered} | {"scam" if self.suspect else None}
        terms = any(turn.terms - EXTRAS.keys() for turn in self.unanswered)
        others = (name for name, holds in (("gone", self.gone), ("left", self.left), ("terms", terms)) if holds)
        return next((alert for alert in ALERTS if alert in alerts), None) or next(others, None)

    @property
    def is_agreed(self) -> bool:
        """Both sides stand by one price that the floor allows, with nothing in the way."""
        met = self.agreed is not None and self.listing.floor <= self.agreed <= (self.bid or 0)
        return met and self.firm and not (self.in_doubt or self.terms or self.suspect or self.left or self.gone)

    def asks(self, *kinds: str) -> bool:
        """Whether the buyer has asked a question of one of these kinds since the seller last spoke."""
        return any(turn.reading.asks(*kinds) for turn in self.unanswered)

    def public(self) -> "State":
        """The state as a proposer and the critic's training see it: with no floor and no pace."""
        return replace(self, listing=self.listing.public())


def opening_state(listing: Listing) -> State:
    """The state before any turn."""
    return State(listing, ask=listing.price, gone=not listing.available)


def replay(dialogue: Dialogue, readings: Sequence[Reading]) -> list[State]:
    """The state before each turn, then the state after the last. `system` turns are passed over."""
    states = [opening_state(dialogue.listing)]
    for index, (turn, reading) in enumerate(zip(dialogue.turns, readings, strict=True)):
        if turn.role == SYSTEM:
            continue
        if states[-1].ended:
            raise ValueError(f"messages[{index}]: the dialogue has ended with an earlier turn; start a new one")
        states.append(advance(states[-1], turn, reading))
    return states


def advance(state: State, turn: Turn, reading: Reading) -> State:
    """The state after one more turn."""
    read = _place(state, turn, reading)
    after = replace(state, turns=(*state.turns, read))
    if read.act >= Act.ACCEPT:
        return replace(after, ended=True, deal_price=read.price)
    if turn.role == BUYER:
        after = replace(after, seller_offer=None) if turn.type == "decline" else after
        return _after_buyer(after, read, _takes_the_ask(state, reading), given=turn.price is not None)
    return _after_seller(replace(after, buyer_offer=None) if turn.type == "decline" else after, read)


def mask_amounts(text: str, amounts: Sequence[Amount], own: Sequence[Amount] = ()) -> str:
    """Put placeholders for `amounts`, of which `own` are put forward. Take out dollar signs that could pass for one."""
    parts, position = [], 0
    for amount in sorted(amounts, key=lambda amount: amount.start):
        if position <= amount.start < amount.end:
            parts += [text[position : amount.start].replace("$", ""), PRICE if amount in own else OTHER_AMOUNT]
            position = amount.end
    return "".join([*parts, text[position:].replace("$", "")])


def _place(state: State, turn: Turn, reading: Reading) -> ReadTurn:
    """What the turn does, given where the sale stands."""
    selling, listing = turn.role == SELLER, state.listing
    text = " ".join(turn.content.split()) if reading.text is None else reading.text
    priced = {amount: price for amount in reading.amounts if (price := amount.price(state.ask, state.bid))}
    foreign = [amount for amount in priced if is_foreign(amount.currency, listing.currency)]
    price = next((priced[amount] for amount in reversed(priced) if amount not in foreign), None)
    if selling and price and not _LOWEST_ASK <= price / listing.price <= SLIP:
        price = None  # a fee or a slip; no seller asks that
    masked = mask_amounts(text, reading.amounts, [amount for amount in priced if priced[amount] == price])
    price = turn.price or price
    terms = set() if selling else set(reading.conditions) - listing.allowed
    terms |= {"other"} if foreign and not selling and price is None else set()

    theirs, pending = (state.bid, state.buyer_offer) if selling else (state.ask, state.seller_offer)
    if turn.type == "accept":  # with no offer pending, it is itself an offer: of its own price, or the other side's
        price = pending or turn.price or state.agreed or theirs
        act = Act.ACCEPT if pending else Act.OFFER if price else Act.SAY
    elif turn.type in ("offer", "reject", "quit"):
        act, price = Act[turn.type.upper()], price if turn.type == "offer" else None
    else:
        if price is None and selling and reading.sure and reading.intent in ("take", "yes"):
            price = state.ask if state.in_doubt else theirs if state.fresh_bid else None
        elif price is None and not selling and not foreign and _takes_the_ask(state, reading):
            price = theirs
        meets = price and theirs and (price <= theirs if selling else price >= theirs)
        act = Act.SAY if price is None else Act.AGREE if meets else Act.ASK
    return ReadTurn(turn.role, act, price, text, masked, reading, frozenset(terms))


def _takes_the_ask(state: State, reading: Reading) -> bool | None:
    """Whether a buyer's words alone say yes to the ask, and `None` where they may."""
    spoken = next((turn for turn in reversed(state.turns) if turn.role == SELLER), None)
    answers_price = spoken is not None and spoken.price is not None and not state.fresh_bid
    if reading.intent not in ("take", "yes", "ack") or (reading.intent != "take" and not answers_price):
        return False
    if reading.intent != "take" and (state.is_agreed or reading.asks("discount", "price")):
        return False
    if reading.intent == "ack" and not state.confirming:
        return False if reading.questions else None
    other_money = bool(reading.amounts)  # the reader did not take it for the price, even if it equals the ask
    wavering = reading.asks("discount", "price") or (reading.intent != "take" and reading.asks("fact", "describe"))
    own_bid_open = state.fresh_bid and (state.bid or 0) < state.ask
    unsure = not reading.sure or other_money or wavering or own_bid_open
    return None if unsure and not state.is_agreed else not unsure


def _after_buyer(state: State, turn: ReadTurn, assent: bool | None, given: bool) -> State:
    reading, price = turn.reading, turn.price
    state = replace(state, terms=state.terms | turn.terms, suspect=state.suspect or reading.alert == "scam")
    if turn.act != Act.OFFER and (reading.alert in ("scam", "complaint") or turn.terms & {"bundle", "trade"}):
        price = None  # it is not the price of this item alone
    if turn.terms:
        state = _shaken(state)
    if price is not None:
        return _after_bid(replace(state, left=False), turn, price, given)
    if reading.intent in ("withdraw", "leave") or (reading.intent == "refuse" and (state.bid or 0) >= state.ask):
        state = replace(state, bid=None, buyer_offer=None, agreed=None, firm=True)
        state = replace(state, fresh_bid=False, may_concede=False, in_doubt=False)
    left = reading.intent == "leave" or (state.left and not (reading.questions or reading.conditions or assent is None))
    state = replace(state, left=left, in_doubt=state.in_doubt or assent is None)
    if reading.asks("discount") and not (left or state.asked_discount or state.fresh_bid):
        return replace(state, may_concede=True, asked_discount=True)
    return state


def _shaken(state: State) -> State:
    """The buyer's standing price may no longer be taken. If it met the ask, they must say so again."""
    if (state.bid or 0) >= state.ask:
        return replace(state, bid=None, firm=False, in_doubt=True)
    return replace(state, firm=False)


def _after_bid(state: State, turn: ReadTurn, price: float, given: bool) -> State:
    """`given` says that the price came in a field. The words of a formal offer may still hide a condition."""
    reading, formal = turn.reading, turn.act == Act.OFFER
    unsettled = any(item.kind == "fact" and (item.partly or not item.answers) for item in reading.questions)
    wavering = reading.intent == "refuse" or reading.asks("discount") or (unsettled and reading.intent != "take")
    against = reading.intent in ("withdraw", "leave") or (price >= state.ask and wavering)
    clear = (given and not formal) or (reading.sure and not against)
    firm = clear and not (state.terms or state.suspect or reading.alert)
    offer = price if formal or price == state.buyer_offer else None
    if price >= state.ask and (not firm or price > SLIP * state.listing.price):
        return replace(_shaken(state), buyer_offer=offer, in_doubt=True)
    improved = state.best_bid is None or price > state.best_bid
    was_formal = any(past.role == BUYER and past.act == Act.OFFER and past.price == price for past in state.turns[:-1])
    firmed_up = price == state.best_bid and firm and (not state.firm or (formal and not was_formal))
    return replace(
        state,
        bid=price,
        previous_bid=state.bid,
        first_bid=state.first_bid or price,
        best_bid=price if improved else state.best_bid,
        fresh_bid=True,
        firm=firm,
        may_concede=improved or firmed_up or (state.may_concede and price == state.bid),
        asked_discount=state.asked_discount and not improved,
        buyer_offer=offer,
        agreed=state.ask if price >= state.ask else state.agreed,
        in_doubt=False,
        stalls=0 if improved else state.stalls + 1,
    )


def _after_seller(state: State, turn: ReadTurn) -> State:
    price, intent, in_doubt = turn.price, turn.reading.intent, state.in_doubt
    state = replace(
        state,
        fresh_bid=False,
        may_concede=False,
        in_doubt=False,
        confirming=in_doubt and price is not None,
        terms=state.terms - EXTRAS.keys(),
        seller_turns=state.seller_turns + 1,
    )
    if price is None:
        state = replace(state, gone=state.gone or intent == "gone", left=state.left or intent == "leave")
        return replace(state, seller_offer=None) if intent in ("withdraw", "gone") else state
    if in_doubt and intent in ("take", "yes") and turn.reading.sure and price == state.ask:
        state = replace(state, bid=price)  # the owner has taken the buyer at their word, conditions and all
    meets = state.bid is not None and price <= state.bid
    return replace(
        state,
        ask=price,
        previous_ask=state.ask,
        firm=state.firm or meets,
        buyer_offer=state.buyer_offer if meets and (state.buyer_offer or 0) <= SLIP * state.listing.price else None,
        seller_offer=price if turn.act == Act.OFFER or price == state.seller_offer else None,
        agreed=price if meets or price == state.agreed else None,
        terms=frozenset(),
        suspect=False,
        left=False,
        gone=not state.listing.available,
    )
