"""What follows a deal, the owner's turns, fees and other buyers, from readings alone."""

import pytest
from scripted import COUNTERED, DEALT, after, buyer, outcomes, owner, replies, seller

from chai_hf import Amount, Question
from chai_hf.dialogue.state import Stage

ADDRESS = "The address is 5 Hill Street."
FEES = {"fees": {"delivery": 25}}


def fields(found, *names):
    return {tuple(reply[name] for name in names) for reply in found}


def test_a_sale_goes_through_its_stages():
    turns = [buyer(asks=["fact"]), seller(), *DEALT[:3], seller(170, "offer"), buyer(kind="accept"), buyer(100)]
    stages = [after(*turns[:count]).stage.value for count in range(2, 9)]
    assert stages == ["asking", "haggling", "haggling", "confirming", "agreed", "sold", "sold"]
    assert after(*turns).deal_price == 170


@pytest.mark.parametrize(
    "turn", [buyer(), buyer(remarks=["thanks"]), buyer(intent="ack"), buyer(asks=["fact"]), buyer(asks=["discount"])]
)
def test_a_deal_stands(turn):
    assert fields(replies(*DEALT, turn), "status", "agreed_price") == {("agreed", 170)}


@pytest.mark.parametrize("turn", [buyer(intent="withdraw"), buyer(intent="leave"), buyer(kind="decline"), buyer(120)])
def test_a_buyer_may_undo_a_deal(turn):
    assert fields(replies(*DEALT, turn), "agreed_price") == {(None,)}


@pytest.mark.parametrize("before", [DEALT, (*COUNTERED, seller(170, "offer"), buyer(kind="accept"))])
def test_arranging_hands_over_the_buyers_words(before):
    found = replies(*before, buyer(asks=["arrange"], text="Parked outside"))
    assert fields(found, "handoff", "for_owner", "agreed_price") == {("arrange", "Parked outside", 170)}


def test_one_formal_offer_follows_a_deal():
    assert ("offer",) in fields(replies(*DEALT[:3]), "type")
    assert fields(replies(*DEALT[:3], seller(170, "offer"), buyer(intent="yes")), "type") == {("message",)}


def test_after_deal_facts_are_told_with_the_deal_and_once():
    asks = buyer(asks=[Question("fact", [ADDRESS])])
    assert not any("Hill" in reply["content"] for reply in replies(*COUNTERED, asks, after_deal=ADDRESS))
    assert all(ADDRESS in reply["content"] for reply in replies(*DEALT[:3], after_deal=ADDRESS))
    told = (*DEALT[:3], seller(170, text=ADDRESS))
    for later in ([buyer(remarks=["thanks"])], [buyer(intent="withdraw"), seller(), asks]):
        assert not any("Hill" in reply["content"] for reply in replies(*told, *later, after_deal=ADDRESS))


def test_only_the_owner_can_go_below_the_floor():
    assert outcomes(buyer(100), owner(110), buyer(intent="take")) == {(110, "agreed")}
    assert outcomes(buyer(100), seller(110), buyer(intent="take")) == {(140, "open")}
    assert after(buyer(100), owner(intent="yes")).agreed == 100


def test_the_owner_clears_an_alarm_and_grants_a_condition():
    assert after(buyer(alert="scam"), seller(), owner(), buyer(180)).is_agreed
    assert after(buyer(conditions=["hold"]), seller(), owner(intent="yes"), buyer(180, conditions=["hold"])).is_agreed


def test_a_buyer_who_was_promised_delivery_is_not_told_to_collect():
    asks = buyer(asks=[Question("fact", ["Collection only"])])
    turns = (buyer(conditions=["delivery"]), seller(conditions=["delivery"]), asks)
    (reply,) = replies(*turns, notes=["Collection only"])
    assert "delivery" in reply["content"] and "Collection" not in reply["content"]


def test_the_floor_guards_the_price_net_of_fees():
    delivered = buyer(160, conditions=["delivery"], inclusive=True)
    assert after(delivered, **FEES).bid == 135
    assert fields(replies(delivered, **FEES), "status") == {("open",)}
    enough = replies(buyer(170, conditions=["delivery"], inclusive=True), **FEES)
    assert ("agreed", 145, 170) in fields(enough, "status", "price", "total")


def test_the_total_follows_what_the_buyer_wants():
    asked = (*COUNTERED, buyer(asks=["total"], conditions=["delivery"]))
    assert all(reply["total"] == 195 and "$195" in reply["content"] for reply in replies(*asked, **FEES))
    assert fields(replies(*asked, seller(170), buyer(intent="take", collects=True), **FEES), "total") == {(170,)}


def test_a_note_names_a_fee_and_the_owner_may_change_it():
    listing = {"extras": ["delivery"], "notes": ["Delivery in town is $20."]}
    asks = buyer(conditions=["delivery"])
    assert after(asks, **listing).charges == {"delivery": 20}
    assert after(asks, owner(conditions=["delivery"], amounts=[Amount(5, "money")]), **listing).total(100) == 105
    assert after(asks, seller(conditions=["delivery"], inclusive=True), **listing).total(100) == 120


def test_a_reserved_item_is_sold_to_its_buyer_alone():
    (reply,) = replies(buyer(180), reserved_for="theirs")
    assert (reply["status"], reply["price"]) == ("open", None) and "reserved" in reply["content"]
    assert after(buyer(180), reserved_for="mine").is_agreed


def test_a_rivals_bid_is_a_floor_that_is_not_named():
    found = replies(buyer(150), best_bid=157)
    assert fields(found, "price") == {(180,), (160,)} and not any("157" in reply["content"] for reply in found)


def test_the_listing_outranks_the_chat():
    assert max(price for price, _ in outcomes(*COUNTERED, buyer(asks=["price"]), price=155)) == 155
    assert after(buyer(), seller(intent="gone"), buyer(180), available=True).stage == Stage.CONFIRMING


def test_what_is_not_understood_after_a_deal_goes_to_the_owner():
    found = replies(*DEALT, buyer(text="Sent it over, check your app"))
    assert fields(found, "type", "handoff", "agreed_price") == {("message", "arrange", 170)}


def test_a_passage_on_another_subject_does_not_answer_for_an_extra():
    asked = buyer(conditions=["delivery"], asks=[Question("terms", ["Two drawers"])])
    found = replies(asked, description="Two drawers.")
    assert fields(found, "handoff") == {("terms",)} and not any("drawers" in reply["content"] for reply in found)


def test_no_formal_offer_follows_the_handover():
    turns = (*DEALT, buyer(asks=["arrange"]), seller(), buyer(remarks=["thanks"]))
    assert fields(replies(*turns), "type", "status") == {("message", "agreed")}


def test_a_sum_that_was_paid_is_no_new_bid():
    assert fields(replies(*DEALT, buyer(170, asks=["arrange"])), "price", "handoff") == {(None, "arrange")}


def test_a_small_bare_number_is_no_bid_after_a_deal_or_in_doubt():
    assert fields(replies(*DEALT, buyer(10)), "agreed_price") == {(170,)}
    assert after(buyer(4, sure=False)).bid is None and after(buyer(4)).bid == 4


def test_carriage_that_the_deal_includes_is_arranged_and_not_offered_again():
    wants = buyer(conditions=["delivery"])
    (reply,) = replies(wants, seller(), *DEALT, wants, **FEES)
    assert reply["handoff"] == "arrange" and "$25" not in reply["content"]


def test_a_price_between_the_ask_and_its_total_includes_the_fee():
    assert after(*COUNTERED, buyer(185, conditions=["delivery"]), **FEES).bid == 160


def test_an_unsure_price_of_the_sellers_lowers_no_ask():
    assert after(seller(amounts=[Amount(145)], sure=False)).ask == 180
    assert after(owner(amounts=[Amount(145)], sure=False)).ask == 145


def test_an_owner_who_takes_a_price_with_its_fee_makes_the_deal():
    bid, grant = ({"conditions": ["delivery"], "inclusive": True, "intent": intent} for intent in ("none", "take"))
    state = after(buyer(150, **bid), seller(170), owner(150, **grant), **FEES)
    assert state.is_agreed and (state.agreed, state.total(state.agreed)) == (125, 150)
    state = after(buyer(150, **bid), seller(170), owner(150, intent="take"), **FEES)
    assert state.is_agreed and state.total(state.agreed) == 150


def test_an_owner_who_repeats_the_total_keeps_the_deal():
    state = after(*DEALT, buyer(asks=["total"], conditions=["delivery"]), seller(), owner(195), **FEES)
    assert state.is_agreed and (state.agreed, state.total(state.agreed)) == (170, 195)


def test_a_sum_that_is_only_mentioned_after_the_deal_goes_to_the_owner():
    found = replies(*DEALT, buyer(170, sure=False, text="That's the 170 gone over to you"))
    assert fields(found, "type", "handoff", "agreed_price") == {("message", "arrange", 170)}


def test_a_question_of_fact_is_not_lost_beside_a_fee():
    found = replies(buyer(asks=["fact", "total"], conditions=["delivery"]), **FEES)
    assert fields(found, "handoff", "total") == {("question", 205)}


def test_an_empty_turn_is_nothing_to_repeat():
    found = replies(*DEALT[:3], seller(170, "offer"), buyer(asks=["visit"]))
    assert not any(":" in reply["content"] for reply in found)


def test_an_owners_price_below_a_bid_that_was_turned_down_needs_a_yes():
    assert not after(*COUNTERED, owner(145)).is_agreed and after(*COUNTERED, owner(150)).is_agreed
    assert after(*COUNTERED, owner(145), buyer(intent="yes")).is_agreed


def test_a_buyer_who_has_it_delivered_is_not_told_where_to_collect():
    turns = (buyer(150, conditions=["delivery"]), seller(170), buyer(intent="take"))
    found = replies(*turns, after_deal=["77 Birchwood Ct, blue door", "Cash or Zelle"], **FEES)
    assert all("Zelle" in reply["content"] and "Birchwood" not in reply["content"] for reply in found)
    assert fields(found, "handoff", "agreed_price") == {("arrange", 170)}
    asked = replies(*turns, seller(170), buyer(asks=["arrange", "fact"]), after_deal=ADDRESS, **FEES)
    assert all(ADDRESS in reply["content"] for reply in asked)


def test_after_the_deal_a_hold_is_an_arrangement_and_no_earlier_time_is_repeated():
    assert fields(replies(*DEALT, buyer(conditions=["hold"])), "handoff", "status") == {("arrange", "agreed")}
    found = replies(*DEALT, owner(text="Monday is fine"), buyer(asks=[Question("visit", ["Monday is fine"])]))
    assert not any("Monday" in reply["content"] for reply in found)
