"""What a turn does, given its reading and where the sale stands: its act, its price net of fees, and its terms."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import dropwhile, takewhile

from chai_hf.dialogue.currencies import is_foreign
from chai_hf.dialogue.fees import CARRIAGE
from chai_hf.dialogue.keys import EXTRAS, fold
from chai_hf.dialogue.reading import Amount, Question, Reading
from chai_hf.dialogue.schema import BUYER, MIN_PRICE, SELLER, Listing, Turn
from chai_hf.dialogue.state import OTHER_AMOUNT, PRICE, SLIP, Act, ReadTurn, Stage, State

_LOWEST_ASK = 0.2
_SENTENCE_END = re.compile(r"[.!?](?:\s|$)|[。！？]")


def place(state: State, turn: Turn, reading: Reading) -> ReadTurn:
    """The turn in its place. `state` already holds the extras that it asks for."""
    selling, listing = turn.role == SELLER, state.listing
    reading = _without_secrets(reading, listing) if listing.after_deal else reading
    text = " ".join(turn.content.split()) if reading.text is None else reading.text
    known = (state.agreed, state.agreed and state.total(state.agreed)) if not reading.sure else ()
    news = tuple(item for item in reading.amounts if item.purpose != "money" and item.value not in known)
    blank = replace(reading, amounts=news).is_blank
    unread = not selling and turn.type == "message" and not turn.price and blank and len(text.split()) > 2
    if unread and state.stage in (Stage.AGREED, Stage.SOLD):
        reading = replace(reading, questions=(Question("other"),))  # after a deal, it is likely to be for the owner
    if "hold" in reading.conditions and not selling and state.stage in (Stage.AGREED, Stage.SOLD):
        others = tuple(name for name in reading.conditions if name != "hold")  # it is theirs, so this is about a time
        reading = replace(reading, conditions=others, questions=(*reading.questions, Question("arrange")))
    priced = {amount: price for amount in reading.amounts if (price := amount.price(state.asking, state.bid))}
    foreign = [amount for amount in priced if is_foreign(amount.currency, listing.currency)]
    price = next((priced[amount] for amount in reversed(priced) if amount not in foreign), None)
    if selling and price and not _LOWEST_ASK <= price / listing.price <= SLIP:
        price = None  # a fee or a slip; no seller asks that
    if selling and price and price < state.asking and not (reading.sure or turn.by_owner):
        price = None  # it may be another item's, and would give money away
    stray = price and price < _LOWEST_ASK * listing.price and not any(amount.currency for amount in priced)
    if stray and (state.stage == Stage.AGREED or not reading.sure):
        price = None  # more likely a time or a distance than a bid
    if selling and price:  # of a price and its total, the price
        price = next((item.value for item in reading.amounts if state.total(item.value) == price), price)
    masked = mask_amounts(text, reading.amounts, [amount for amount in priced if priced[amount] == price])
    price = turn.price or price
    terms = set() if selling else conditions(state, reading) - state.allowed
    terms |= {"other"} if foreign and not selling and price is None else set()
    placed = ReadTurn(turn.role, Act.SAY, None, text, masked, reading, frozenset(terms), turn.content, turn.by_owner)
    placed = replace(placed, declines=turn.type == "decline")
    if state.stage == Stage.SOLD:
        return placed
    if turn.type in ("reject", "quit"):
        return replace(placed, act=Act[turn.type.upper()])

    theirs, pending = (state.bid, state.buyer_offer) if selling else (state.ask, state.seller_offer)
    if turn.type == "accept":  # with no offer pending, it is itself an offer: of its own price, or the other side's
        price = pending or turn.price or state.agreed or theirs
        return replace(placed, act=Act.ACCEPT if pending else Act.OFFER if price else Act.SAY, price=price)
    if price is None and selling:
        price = _price_taken(state, turn, reading)
    elif price is None and not foreign and turn.type != "decline" and takes_the_ask(state, reading):
        price = theirs
    inclusive = price is not None and (_is_total if selling else _includes_fees)(state, reading, price)
    if price is not None and inclusive:
        price = max(MIN_PRICE, round(price - state.total(0), 3))
    meets = price and theirs and (price <= theirs if selling else price >= state.asking)
    act = Act.OFFER if turn.type == "offer" else Act.SAY if price is None else Act.AGREE if meets else Act.ASK
    return replace(placed, act=act, price=price, inclusive=inclusive)


def conditions(state: State, reading: Reading) -> set[str]:
    """A buyer's conditions. Where the item can only be posted, a price "delivered" is one with postage."""
    asked = set(reading.conditions)
    if (
        "delivery" in asked
        and state.allowed & CARRIAGE == {"shipping"}
        and (reading.inclusive or reading.asks("total"))
    ):
        return asked - CARRIAGE | {"shipping"}
    return asked


def wanted_extras(state: State, reading: Reading) -> frozenset[str]:
    """The extras that the buyer wants after this turn of theirs."""
    asked = conditions(state, reading) & state.allowed & EXTRAS.keys()
    if reading.inclusive and not (reading.conditions or state.wanted):
        asked = set(state.allowed & CARRIAGE)  # a price "all in" includes whatever is charged
    kept = state.wanted - CARRIAGE if reading.collects or asked & CARRIAGE else state.wanted
    if asked >= CARRIAGE:
        asked -= {min(sorted(CARRIAGE), key=lambda kind: dict(state.fees).get(kind, 0.0))}
    return kept | asked


def takes_the_ask(state: State, reading: Reading) -> bool | None:
    """Whether a buyer's words alone say yes to the ask, and `None` where they may."""
    spoken = _last_spoken(state)
    asked = state.stage == Stage.CONFIRMING and not state.unanswered
    answers_price = asked or (spoken is not None and spoken.price is not None and not state.fresh_bid)
    if state.stage == Stage.AGREED or reading.intent not in ("take", "yes", "ack"):
        return False
    if reading.intent != "take" and (not answers_price or state.is_agreed or reading.asks("discount", "price")):
        return False
    if reading.intent == "ack" and not asked:
        return False if any(item.kind not in ("arrange", "visit") for item in reading.questions) else None
    other_money = any(item.value not in state.charges.values() for item in reading.amounts)
    wavering = reading.asks("discount", "price", "total") or "later" in reading.remarks
    wavering = wavering or (
        reading.intent != "take" and reading.asks("fact", "describe") and not reading.asks("arrange")
    )
    own_bid_open = state.fresh_bid and (state.bid or 0) < state.asking
    unsure = not reading.sure or other_money or wavering or own_bid_open
    return None if unsure and not state.is_agreed else not unsure


def echoes(state: State, turn: ReadTurn) -> bool:
    """Whether a buyer only hands the seller's price back: in the seller's own sentence, or as a question."""
    spoken = _last_spoken(state)
    if spoken is None or spoken.price is None:
        return False
    if turn.reading.intent == "take":
        return bool(turn.text) and fold(turn.text) == fold(spoken.text)
    priced = (part for part in _SENTENCE_END.split(spoken.text) if re.search(r"\d", part) and len(part.split()) > 2)
    doubted = any(PRICE in sentence for sentence in re.findall(r"[^.!?？]*[?？]", turn.masked))
    return (doubted and turn.price == spoken.price) or any(fold(part) in fold(turn.text) for part in priced)


def last_request(state: State) -> tuple[ReadTurn, ...]:
    """The buyer's latest run of turns, which an owner answers even after the seller has."""
    since = dropwhile(lambda turn: turn.role == SELLER and not turn.by_owner, reversed(state.turns))
    return tuple(takewhile(lambda turn: turn.role == BUYER, since))[::-1]


def mask_amounts(text: str, amounts: Sequence[Amount], own: Sequence[Amount] = ()) -> str:
    """Put placeholders for `amounts`, of which `own` are put forward. Take out dollar signs that could pass for one."""
    parts, position = [], 0
    for amount in sorted(amounts, key=lambda amount: amount.start):
        if position <= amount.start < amount.end:
            parts += [text[position : amount.start].replace("$", ""), PRICE if amount in own else OTHER_AMOUNT]
            position = amount.end
    return "".join([*parts, text[position:].replace("$", "")])


def _without_secrets(reading: Reading, listing: Listing) -> Reading:
    """An `after_deal` fact that the chat has told is no answer, since the deal may have been undone."""
    public = fold([listing.title, listing.description, *listing.notes])

    def is_open(text: str) -> bool:
        return fold(text) in public or not any(
            fold(text) in f or f in fold(text) for f in map(fold, listing.after_deal)
        )

    questions = [replace(item, answers=tuple(filter(is_open, item.answers))) for item in reading.questions]
    return replace(reading, questions=tuple(questions))


def _last_spoken(state: State) -> ReadTurn | None:
    return next((turn for turn in reversed(state.turns) if turn.role == SELLER), None)


def _price_taken(state: State, turn: Turn, reading: Reading) -> float | None:
    """The price that a seller's yes takes, where it names none. An owner's yes may answer a question instead."""
    if not reading.sure or reading.intent not in ("take", "yes") or state.stage == Stage.AGREED:
        return None
    request = last_request(state) if turn.by_owner else state.unanswered
    if turn.by_owner and reading.intent == "yes" and any(item.reading.asks("fact", "available") for item in request):
        return None
    if state.unanswered:
        return state.ask if state.in_doubt else state.bid if state.fresh_bid else None
    return next((item.price for item in reversed(request) if item.price and item.terms), None)


def _includes_fees(state: State, reading: Reading, price: float) -> bool:
    """It does if the buyer says so, if it lies between the ask and its total, or if their last bid did."""
    if not state.charges or reading.inclusive or state.asking < price <= state.total(state.asking):
        return bool(state.charges)
    if price == state.asking or reading.conditions or any(item.purpose != "price" for item in reading.amounts[-1:]):
        return False
    last = next((turn for turn in reversed(state.turns) if turn.role == BUYER and turn.price), None)
    return last is not None and last.inclusive


def _is_total(state: State, reading: Reading, price: float) -> bool:
    """Whether a seller's price only repeats a total: that of the ask, or one that the buyer named and they take."""
    taken = reading.inclusive or reading.intent in ("take", "yes")
    bids = (turn.price for turn in last_request(state) if turn.price and turn.inclusive and taken)
    return bool(state.charges) and price in map(state.total, (state.asking, *bids))
