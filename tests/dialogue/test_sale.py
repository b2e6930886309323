"""Where the sale stands, from readings alone: no model runs here."""

import random

import pytest
from scripted import COUNTERED, after, buyer, outcomes, seller

from chai_hf import Amount, Reading
from chai_hf.dialogue.moves import Move, draw_prices, legal_moves
from chai_hf.dialogue.replay import advance
from chai_hf.dialogue.schema import Turn
from chai_hf.dialogue.state import Act

HOLD = {(170, "open")}


@pytest.mark.parametrize(
    "turn",
    [buyer(), buyer(150), buyer(145), buyer(145, asks=["discount"]), buyer(asks=["price"]), buyer(kind="decline")],
)
def test_nothing_is_conceded_for_nothing(turn):
    assert outcomes(*COUNTERED, turn) == HOLD


def test_the_ask_falls_by_twice_the_raise_at_most():
    assert (160, "open") in outcomes(*COUNTERED, buyer(155))
    assert outcomes(*COUNTERED, buyer(154)) == HOLD | {(154, "agreed")}
    assert outcomes(*COUNTERED, buyer(asks=["discount"])) == HOLD
    assert outcomes(*COUNTERED, buyer(150, kind="offer")) == HOLD | {(150, "sold")}


@pytest.mark.parametrize("price", [9, 180, 14_500])
@pytest.mark.parametrize("between", [(), (buyer(asks=["discount"]),), (buyer(1),)])
def test_ten_token_raises_win_next_to_nothing_from_the_softest_critic(price, between):
    state, rng = after(buyer(price / 2), seller(0.9 * price), price=price, floor=0.6 * price), random.Random(0)
    for count in range(1, 11):
        for turn in (buyer(price / 2 + count * max(0.01, price / 1000)), *between):
            state = advance(state, *turn)
            asks = [move.price for move in legal_moves(state, draw_prices(state, 20, 0, rng)) if move.price]
            state = advance(state, *seller(min(asks)))
    assert state.ask >= 0.87 * price


def test_asking_twice_earns_one_concession():
    assert outcomes(buyer(asks=["discount"]), seller(170), buyer(asks=["discount"])) == HOLD


def test_a_bid_that_is_stood_by_may_be_taken_but_lowers_no_counter():
    assert outcomes(*COUNTERED * 2, buyer(150)) == HOLD | {(150, "agreed")}


@pytest.mark.parametrize(
    "turn",
    [
        *(buyer(intent="ack"), buyer(intent="take", sure=False), buyer(170, sure=False), buyer(170, intent="refuse")),
        *(buyer(170, conditions=["delivery"]), buyer(170, kind="offer", sure=False), buyer(1700, kind="offer")),
    ],
)
def test_in_doubt_it_asks_and_then_a_yes_closes(turn):
    assert outcomes(*COUNTERED, turn) == HOLD
    asked = (*COUNTERED, turn, seller(170))
    assert not after(*asked).is_agreed and after(*asked).buyer_offer is None
    assert outcomes(*asked, buyer(intent="ack")) == {(170, "agreed")}


def test_an_allowed_extra_is_no_obstacle():
    assert outcomes(buyer(180, conditions=["delivery"]), extras=["free delivery"]) == {(180, "agreed")}


def test_a_bundle_stays_open_until_the_item_alone_is_priced():
    asked = (buyer(200, conditions=["bundle"]), seller())
    assert outcomes(*asked[:1]) == {(None, "open")}
    assert outcomes(*asked, buyer(250)) == outcomes(*asked, buyer(200, kind="offer")) == {(180, "open")}
    assert outcomes(*asked, buyer(intent="take"), seller(180), buyer(intent="yes")) == {(180, "agreed")}


def test_the_owner_can_allow_a_condition():
    assert after(buyer(150, conditions=["hold"]), seller(intent="yes")).is_agreed
    assert after(buyer(180, conditions=["delivery"]), seller(intent="take")).is_agreed


def test_a_condition_shakes_a_yes_and_not_a_deal():
    assert outcomes(buyer(180), buyer(conditions=["shipping"])) == {(180, "open")}
    assert outcomes(buyer(180), seller(180), buyer(conditions=["shipping"])) == {(None, "agreed")}


def test_after_a_scam_only_the_owner_can_go_on():
    tried = (buyer(180, alert="scam"), seller())
    assert outcomes(*tried, buyer(180, kind="offer")) == {(None, "open")}
    assert outcomes(*tried, seller(180), buyer(intent="yes")) == {(180, "agreed")}


def test_a_buyer_may_leave_and_come_back():
    gone = (*COUNTERED, buyer(intent="leave"), seller())
    assert outcomes(*gone[:-1]) == outcomes(*gone, buyer()) == {(None, "closed")}
    assert outcomes(*gone, buyer(intent="take")) == {(170, "agreed")}


def test_what_is_gone_is_not_sold_even_without_the_rules():
    assert outcomes(seller(intent="gone"), buyer(180, kind="offer")) == {(None, "closed")}
    assert legal_moves(after(buyer(180, kind="offer"), available=False), rules=False) == [Move(Act.SAY)]


def test_a_withdrawn_or_declined_offer_is_not_pending():
    assert outcomes(buyer(180, kind="offer"), buyer(intent="withdraw")) == {(None, "open")}
    assert after(seller(175, "offer"), buyer(kind="decline")).seller_offer is None
    assert after(buyer(150, kind="offer"), seller(kind="decline")).buyer_offer is None


def test_an_accept_with_no_pending_offer_is_an_offer():
    assert outcomes(*COUNTERED, buyer(kind="accept")) == {(170, "sold")}
    assert after(buyer(150), seller(kind="accept")).seller_offer == 150
    assert outcomes(buyer(20, kind="accept")) == {(180, "open"), (160, "open")}


@pytest.mark.parametrize(
    "mark, currency, closes",
    [("pesos", "$", False), ("¥", "$", False), ("usd", "$", True), ("$", "MXN", True), ("kr", "SEK", True)],
)
def test_another_currency_closes_nothing(mark, currency, closes):
    state = after((Turn("buyer"), Reading(amounts=[Amount(180, currency=mark)])), currency=currency)
    assert (state.is_agreed, state.obstacle) == (closes, None if closes else "terms")


def test_a_yen_price_is_whole():
    state = after(buyer(5), price=9, floor=6.3, currency="¥")
    assert {move.price for move in legal_moves(state, [8.75, 7.6, 6.4])} == {9, 8}
    assert state.listing.floor == 7
