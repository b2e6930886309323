"""From one state to the next. Training, serving and evaluation all derive states here, from earlier readings alone."""

from collections.abc import Sequence
from dataclasses import replace

from chai_hf.dialogue.fees import CARRIAGE, Fees
from chai_hf.dialogue.keys import EXTRAS
from chai_hf.dialogue.placing import echoes, last_request, place, takes_the_ask, wanted_extras
from chai_hf.dialogue.reading import Reading
from chai_hf.dialogue.schema import BUYER, SYSTEM, Dialogue, Listing, Turn
from chai_hf.dialogue.state import SLIP, Act, ReadTurn, Stage, State


def opening_state(listing: Listing) -> State:
    """The state before any turn."""
    return State(listing, ask=listing.price, fees=listing.fees, gone=not listing.available)


def replay(dialogue: Dialogue, readings: Sequence[Reading]) -> list[State]:
    """The state before each turn, then the state after the last. `system` turns are passed over."""
    states = [opening_state(dialogue.listing)]
    for index, (turn, reading) in enumerate(zip(dialogue.turns, readings, strict=True)):
        if turn.role == SYSTEM:
            continue
        if states[-1].ended and states[-1].stage != Stage.SOLD:
            raise ValueError(f"messages[{index}]: the dialogue has ended with an earlier turn; start a new one")
        states.append(advance(states[-1], turn, reading))
    return states


def advance(state: State, turn: Turn, reading: Reading) -> State:
    """The state after one more turn."""
    if turn.role == BUYER:
        state = replace(state, wanted=wanted_extras(state, reading), suspect=state.suspect or reading.alert == "scam")
    read = place(state, turn, reading)
    if read.act >= Act.ACCEPT:
        after = replace(state, stage=Stage.SOLD if read.act == Act.ACCEPT else Stage.CLOSED, deal_price=read.price)
    elif turn.role != BUYER:
        after = _after_seller(replace(state, buyer_offer=None) if turn.type == "decline" else state, read)
    elif state.stage == Stage.SOLD:
        after = state
    else:
        state = _declined(state) if turn.type == "decline" else state
        after = _after_deal(state, read) if state.stage == Stage.AGREED else _after_buyer(state, read, turn)
    return replace(after, turns=(*state.turns, read))


def _declined(state: State) -> State:
    state = replace(state, seller_offer=None)
    return _backed_out(state) if state.stage in (Stage.CONFIRMING, Stage.AGREED) else state


def _backed_out(state: State, stage: Stage = Stage.HAGGLING) -> State:
    """The buyer no longer stands by any price."""
    state = replace(state, bid=None, buyer_offer=None, agreed=None, firm=True)
    return replace(state, stage=stage, fresh_bid=False, may_concede=False)


def _after_deal(state: State, turn: ReadTurn) -> State:
    """A request or a doubt leaves the deal as it stands."""
    reading, price = turn.reading, None if _is_for_more(turn) else turn.price
    if price is not None and price < state.asking:
        return _after_bid(replace(state, stage=Stage.HAGGLING, terms=turn.terms), turn, price, given=False)
    if reading.intent in ("withdraw", "leave", "refuse") and (reading.intent != "refuse" or not turn.terms):
        return _backed_out(state, Stage.CLOSED if reading.intent == "leave" else Stage.HAGGLING)
    offered = turn.act == Act.OFFER and reading.sure and not turn.terms and (price or 0) <= SLIP * state.listing.price
    restated = price is not None and (turn.act == Act.OFFER or not reading.asks("arrange", "other"))  # not a sum paid
    return replace(state, fresh_bid=state.fresh_bid or restated, buyer_offer=price if offered else None)


def _is_for_more(turn: ReadTurn) -> bool:
    """Whether a message's price is not that of this item alone."""
    fraud = turn.reading.alert in ("scam", "complaint")
    return turn.act != Act.OFFER and (fraud or bool(turn.terms & {"bundle", "trade"}))


def _after_buyer(state: State, turn: ReadTurn, written: Turn) -> State:
    reading, price = turn.reading, None if _is_for_more(turn) else turn.price
    assent = takes_the_ask(state, reading)
    if state.in_doubt and not state.unanswered:  # the seller has asked, and this is the answer
        state = replace(state, stage=Stage.HAGGLING)
    if turn.terms:
        state = _shaken(replace(state, terms=state.terms | turn.terms))
    if price is not None:
        return _after_bid(state, turn, price, given=written.price is not None)
    if reading.intent == "leave":
        return _backed_out(state, Stage.CLOSED)
    if state.stage == Stage.CLOSED:
        if not (reading.questions or reading.conditions or assent is None or "interest" in reading.remarks):
            return state
        state = replace(state, stage=Stage.HAGGLING)
    if reading.intent == "withdraw" or (reading.intent == "refuse" and (state.bid or 0) >= state.asking):
        state = _backed_out(state)
    if assent is None:
        state = replace(state, stage=Stage.CONFIRMING)
    opening = state.ask >= state.listing.price and state.countered_bid is None
    return replace(state, may_concede=True) if opening and reading.asks("discount") and not state.fresh_bid else state


def _shaken(state: State) -> State:
    """The buyer's standing price may no longer be taken. If it met the ask, they must say so again."""
    if (state.bid or 0) >= state.asking:
        return replace(state, stage=Stage.CONFIRMING, bid=None, firm=False)
    return replace(state, firm=False)


def _after_bid(state: State, turn: ReadTurn, price: float, given: bool) -> State:
    """`given` says that the price came in a field. The words of a formal offer may still hide a condition."""
    reading, formal, meets = turn.reading, turn.act == Act.OFFER, price >= state.asking
    unsettled = any(item.kind == "fact" and (item.partly or not item.answers) for item in reading.questions)
    unsettled = unsettled and reading.intent != "take" and not reading.asks("arrange")
    wavering = reading.intent == "refuse" or reading.asks("discount") or "later" in reading.remarks or unsettled
    against = reading.intent in ("withdraw", "leave") or (meets and (wavering or echoes(state, turn)))
    clear = (given and not formal) or (reading.sure and not against)
    firm = clear and not (state.terms or state.suspect or reading.alert)
    offer = price if formal or price == state.buyer_offer else None
    if meets and (not firm or price > SLIP * state.listing.price):
        return replace(_shaken(state), stage=Stage.CONFIRMING, buyer_offer=offer)
    improved = state.best_bid is None or price > state.best_bid
    was_formal = any(past.role == BUYER and past.act == Act.OFFER and past.price == price for past in state.turns)
    firmed_up = price == state.best_bid and firm and (not state.firm or (formal and not was_formal))
    return replace(
        state,
        stage=Stage.CONFIRMING if meets else Stage.HAGGLING,
        bid=price,
        previous_bid=state.bid,
        first_bid=state.first_bid or price,
        best_bid=price if improved else state.best_bid,
        fresh_bid=True,
        firm=firm,
        may_concede=improved or firmed_up or (state.may_concede and price == state.bid),
        buyer_offer=offer,
        agreed=min(price, state.ask) if meets else state.agreed,
        stalls=0 if improved else state.stalls + 1,
    )


def _after_seller(state: State, turn: ReadTurn) -> State:
    reading, price = turn.reading, turn.price
    request = last_request(state) if turn.by_owner else state.unanswered
    said_yes = reading.sure and reading.intent in ("take", "yes")
    taken = said_yes and (turn.by_owner or price is not None and (state.in_doubt or price <= (state.bid or 0)))
    granted = {*reading.conditions, *(term for item in request for term in item.terms if taken)}
    after = replace(
        state,
        fresh_bid=False,
        may_concede=False,
        terms=frozenset() if turn.by_owner else state.terms - EXTRAS.keys() - granted,
        granted=state.granted | granted,
        wanted=state.wanted | {term for item in request for term in item.terms & granted & EXTRAS.keys()},
        fees=_fees_after(state, turn),
        suspect=state.suspect and not turn.by_owner,
        seller_turns=state.seller_turns + 1,
    )
    if state.stage == Stage.SOLD:
        return after
    if price is None:
        return _after_words(after, reading.intent, state.is_agreed)
    offered = state.ask if state.in_doubt and state.unanswered else None
    if taken and price in (offered, *(item.price for item in request)):
        after = replace(after, bid=price)  # the buyer is taken at their word, conditions and all
    elif turn.by_owner and state.stage == Stage.HAGGLING and not state.fresh_bid and price < (state.bid or 0):
        after = replace(after, bid=None)  # that bid was turned down, so the new price needs a yes
    if turn.by_owner:
        after = replace(after, owner_price=price if price < state.listing.price else None)
    return _after_ask(after, turn, price, asked=state.in_doubt and (bool(state.unanswered) or turn.by_owner))


def _after_words(state: State, intent: str, was_agreed: bool) -> State:
    """After a seller's turn that names no price."""
    if intent in ("withdraw", "gone"):
        gone = state.gone or (intent == "gone" and not state.listing.vouched)
        state = replace(state, seller_offer=None, gone=gone)
    if intent == "leave" and state.stage != Stage.AGREED:
        return replace(state, stage=Stage.CLOSED)
    if state.stage != Stage.CONFIRMING or (state.in_doubt and state.turns[-1].role != BUYER):
        return state
    if was_agreed and intent not in ("refuse", "withdraw", "gone"):
        return replace(state, stage=Stage.AGREED)
    return replace(_shaken(state), stage=Stage.HAGGLING)


def _after_ask(state: State, turn: ReadTurn, price: float, asked: bool) -> State:
    """`asked` says that the price was named to a buyer in doubt."""
    meets = state.bid is not None and min(price, state.listing.price) <= state.bid
    dealt = meets and price >= replace(state, stage=Stage.AGREED).floor
    return replace(
        state,
        stage=Stage.AGREED if dealt else Stage.CONFIRMING if asked else Stage.HAGGLING,
        ask=price,
        previous_ask=state.ask,
        countered_bid=state.best_bid,
        firm=state.firm or meets,
        buyer_offer=state.buyer_offer if meets and (state.buyer_offer or 0) <= SLIP * state.listing.price else None,
        seller_offer=price if turn.act == Act.OFFER or price == state.seller_offer else None,
        agreed=price if meets or price == state.agreed else None,
        terms=frozenset(),
        suspect=False,
        gone=not state.listing.available,
    )


def _fees_after(state: State, turn: ReadTurn) -> Fees:
    """A seller's turn may name the charge for what it promises. Only the owner's can change or waive a known one."""
    fees, reading = dict(state.fees), turn.reading
    money = [item.value for item in reading.amounts if item.purpose == "money" and 0 < item.value < state.asking / 2]
    for kind in () if turn.inclusive else CARRIAGE.intersection(reading.conditions):
        if (turn.by_owner or kind not in state.allowed) and (reading.inclusive or len(money) == 1):
            fees[kind] = 0.0 if reading.inclusive else money[0]
    return tuple(fees.items())
