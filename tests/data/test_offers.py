import pytest
from logs import load, moves, results, table, words

MOVES = "role,type,price,content"
LOW, HIGH, ACCEPT = ("buyer", "offer", 100), ("buyer", "offer", 160), ("seller", "accept")


@pytest.mark.parametrize(
    "between, turns",
    [
        *(([("seller", word)], ["seller decline"]) for word in ("decline", "Declined", "offer_rejected")),
        ([("system", "offer_declined", 100)], ["seller decline"]),
        ([("system", "", "", "Seller declined your offer of $100")], ["seller decline"]),
        ([("system", "offer_expired")], []),
        ([("", "expired")], []),
        ([("buyer", "withdrawn", 100)], []),
        ([("seller", "countered", 170)], ["seller offer 170"]),
        ([("seller", "countered"), ("seller", "counter_offer", 170)], ["seller offer 170"]),
        ([("seller", "reject")], ["seller decline"]),
    ],
)
def test_an_offer_that_fails_does_not_end_the_chat(tmp_path, between, turns):
    (row,), report = load(tmp_path, table(MOVES, [LOW, *between, HIGH, ACCEPT]))
    assert moves(row) == ["buyer offer 100", *turns, "buyer offer 160", "seller accept"]
    assert results([row]) == [160] and not report.faults


@pytest.mark.parametrize(
    "word, result", [("expired", "unknown"), ("withdrawn", "unknown"), ("declined", "unknown"), ("reject", "no_deal")]
)
def test_a_failed_offer_is_no_sale(tmp_path, word, result):
    assert results(load(tmp_path, table(MOVES, [LOW, ("seller", word)]))[0]) == [result]


@pytest.mark.parametrize(
    "after, result",
    [
        ([("system", "order_cancelled")], "no_deal"),
        ([("system", "", "", "Offer cancelled"), HIGH, ACCEPT], 160),
        ([("system", "expired")], 100),
    ],
)
def test_a_sale_can_be_cancelled(tmp_path, after, result):
    assert results(load(tmp_path, table(MOVES, [LOW, ACCEPT, *after]))[0]) == [result]


def test_words_sent_with_a_withdrawal_are_kept(tmp_path):
    assert words(load(tmp_path, table(MOVES, [LOW, ("buyer", "withdrawn", 100, "Sorry")]))[0][0]) == ["", "Sorry"]


def test_an_expired_offer_cannot_be_accepted(tmp_path):
    assert results(load(tmp_path, table(MOVES, [LOW, ("system", "expired"), ACCEPT]))[0]) == ["unknown"]


@pytest.mark.parametrize("header", ["offer_status", "status"])
def test_offers_that_carry_their_own_status(tmp_path, header):
    rows = [(*LOW, "", "declined"), ("buyer", "offer", 120, "", "expired"), ("buyer", "offer", 140, "", "countered")]
    (row,), _ = load(tmp_path, table(f"{MOVES},{header}", [*rows, ("seller", "offer", 160, "", "accepted")]))
    assert moves(row)[:2] == ["buyer offer 100", "seller decline"] and moves(row)[-1] == "buyer accept"
    assert results([row]) == [160]


def test_a_status_that_is_copied_onto_every_offer(tmp_path):
    assert results(load(tmp_path, table(MOVES, [LOW, HIGH], offer_status="accepted"))[0]) == [160]


def test_one_status_for_messages_and_offers(tmp_path):
    rows = [("buyer", "text", "", "Hi", "read"), (*LOW, "", "declined"), (*HIGH, "", "accepted")]
    assert results(load(tmp_path, table(f"{MOVES},status", rows))[0]) == [160]


def test_an_accept_at_another_price_is_a_fault(tmp_path):
    rows = table(MOVES, [("seller", "offer", 170), ("buyer", "accept", 100)])
    found, report = load(tmp_path, rows)
    assert results(found) == [170]
    assert report.fault_lines() == ["row 3: the accept names another price than the pending offer; 170 was taken"]
    with pytest.raises(ValueError, match="row 3: the accept names another price"):
        load(tmp_path, rows, strict=True)


@pytest.mark.parametrize(
    "notice",
    [
        ("system", "", "", "Offer accepted"),
        ("system", "system", "", "Your offer of $160.00 was accepted!"),
        ("", "system", "", "Sam Lee accepted your offer."),
        ("platform", "event", "", "Offer accepted: $160"),
        ("system", "", "", "🎉 Offer accepted. Arrange the pickup in the chat."),
        ("system", "", "", "The seller has accepted the offer for Oak desk 140 cm"),
        ("system", "offer_accepted", 160),
        ("", "OFFER_ACCEPTED"),
        ("seller", "", "", "Offer accepted"),
    ],
)
def test_a_platforms_notice_is_the_accept(tmp_path, notice):
    (row,), report = load(tmp_path, table(MOVES, [HIGH, notice, ("buyer", "", "", "Thanks!")]))
    assert moves(row)[-1].startswith("seller accept") and results([row]) == [160] and not report.faults


@pytest.mark.parametrize(
    "row",
    [
        ("buyer", "", "", "Offer accepted?"),
        ("buyer", "", "", "Offer accepted"),
        ("system", "", "", "Your offer was not accepted"),
        ("system", "", "", "The seller hasn't accepted your offer yet"),
        ("system", "", "", "Tip: pay only once your offer is accepted"),
        ("system", "", "", "If the seller has accepted your offer, pay in the app"),
    ],
)
def test_other_talk_of_accepting_is_no_sale(tmp_path, row):
    assert results(load(tmp_path, table(MOVES, [HIGH, row]))[0]) == ["unknown"]


def test_a_chat_made_of_notices(tmp_path):
    texts = ["Buyer made an offer: $100", "Offer declined", "Buyer sent an offer of $1,600", "Offer accepted"]
    (row,), _ = load(tmp_path, table("role,content", [("system", text) for text in texts], list_price=1800))
    assert moves(row) == ["buyer offer 100", "seller decline", "buyer offer 1600", "seller accept"]


@pytest.mark.parametrize(
    "after, shared",
    [
        ([("system", "refund", -160)], {}),
        ([("seller", "refunded")], {"outcome": "sold"}),
        ([("system", "", "", "Refund issued: $160.00")], {"sold_price": 160}),
        ([("system", "", "", "This order was cancelled and refunded.")], {}),
        ([], {"status": "Refunded", "final_price": 160}),
        ([], {"outcome": "sold", "order_status": "refunded", "final_price": 160}),
        ([], {"outcome": "sold", "payment_status": "refunded"}),
        ([], {"outcome": "sold", "refunded": "true"}),
        ([], {"outcome": "sold", "refunded_at": "2026-03-09"}),
        ([], {"sold_price": 160, "refund_amount": "160.00"}),
    ],
)
def test_a_refund_is_no_sale(tmp_path, after, shared):
    rows, report = load(tmp_path, table(MOVES, [HIGH, ACCEPT, *after], **shared))
    assert results(rows) == ["no_deal"] and not report.faults


@pytest.mark.parametrize("shared", [{"refunded": "no"}, {"refund_amount": "0.00"}, {"refund_amount": 10}])
def test_no_refund_or_a_small_one_is_still_a_sale(tmp_path, shared):
    assert results(load(tmp_path, table(MOVES, [HIGH, ACCEPT], **shared))[0]) == [160]


@pytest.mark.parametrize("listing_id", ["L1", None])
@pytest.mark.parametrize("shared", [{}, {"outcome": "sold"}, {"listing_status": "sold"}, {"status": "sold"}])
@pytest.mark.parametrize("sale", [[HIGH, ACCEPT], [("buyer", "", "", "160?"), ("seller", "", "", "Deal")]])
def test_a_listings_sold_price_is_a_sale_in_one_chat(tmp_path, sale, shared, listing_id):
    chats = [[LOW, ("seller", "decline")], sale, [("buyer", "", "", "Still there?")]]
    shared = shared | {"listing_id": listing_id, "sold_price": 160}
    rows = [row for at, chat in enumerate(chats) for row in table(MOVES, chat, dialogue_id=at, **shared)]
    assert results(load(tmp_path, rows)[0]) == ["unknown", 160, "unknown"]


def test_a_listings_sold_price_beside_each_chats_own_outcome(tmp_path):
    chats = [("a", "buyer", "120?", "expired"), ("b", "buyer", "I'll come by", "sold")]
    rows = table("dialogue_id,role,content,conversation_status", chats, listing_id="L1", final_price=160)
    assert results(load(tmp_path, rows)[0]) == ["no_deal", 160]


@pytest.mark.parametrize("shared", [{"listing_sold_price": 160}, {"listing_status": "sold", "sold_price": 160}])
def test_a_listings_only_chat_need_not_be_the_one_that_sold(tmp_path, shared):
    chats = [("a", "L1", "buyer", "Still there?"), ("b", "L2", "seller", "160 and it's yours")]
    assert results(load(tmp_path, table("dialogue_id,listing_id,role,content", chats, **shared))[0]) == ["unknown", 160]


def test_a_lone_lost_chat_in_a_file_that_copies_prices(tmp_path):
    chats = [("a", "L1", "buyer", "Hi", "lost"), ("b", "L2", "buyer", "Hi", "lost"), ("c", "L2", "buyer", "Hi", "sold")]
    rows = table("dialogue_id,listing_id,role,content,outcome", chats, sold_price=160)
    assert results(load(tmp_path, rows)[0]) == ["no_deal", "no_deal", 160]


def test_an_item_that_sells_many_times(tmp_path):
    rows = [row for name in "ab" for row in table(MOVES, [HIGH, ACCEPT], dialogue_id=name, sold_price=160)]
    assert results(load(tmp_path, rows)[0]) == [160, 160]
    rows = table(
        "dialogue_id,role,content", [("a", "buyer", "160?"), ("b", "buyer", "160!")], outcome="sold", sold_price=160
    )
    found, report = load(tmp_path, rows)
    assert results(found) == [160, 160] and [words(row) for row in found] == [["160?"], ["160!"]]
