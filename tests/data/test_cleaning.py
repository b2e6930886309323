import pytest

from chai_hf.data import cleaning
from chai_hf.data.load import read_dialogues

BID = {"role": "buyer", "content": "Would you take $120?"}
ASK = {"role": "seller", "content": "I'd want $165."}
OFFER = {"role": "buyer", "type": "offer", "price": 150}
ACCEPT = {"role": "seller", "type": "accept"}
REJECT = {"role": "seller", "type": "reject"}
HELLO = {"role": "user", "content": "Hello"}


def desk(*messages, **keys):
    return {"listing": {"title": "Oak desk", "price": 180}, "messages": list(messages)} | keys


@pytest.mark.parametrize(
    "dialogue, outcome, sold_price, repair",
    [
        (desk(BID, ASK), "unknown", None, None),
        (desk(BID, ASK, outcome="pending"), "unknown", None, None),
        (desk(BID, ASK, outcome="who knows"), "unknown", None, cleaning.ODD_RESULT),
        (desk(BID, ASK, sold_price="$160"), "deal", 160, None),
        (desk(BID, ASK, sold_price=0), "unknown", None, None),
        (desk(BID, ASK, sold_price=float("nan")), "unknown", None, None),
        *((desk(BID, ASK, outcome=word), "no_deal", None, None) for word in ("No deal", "LOST", 0, "0.0", False)),
        *((desk(BID, ASK, outcome=word), "deal", 165, cleaning.PRICE_FROM_CHAT) for word in ("Sold", "yes", 1, True)),
        (desk(ASK, BID, outcome="sold"), "deal", 120, cleaning.PRICE_FROM_CHAT),
        (desk(ASK, BID, ASK, HELLO, outcome="sold"), "deal", 165, cleaning.PRICE_FROM_CHAT),
        (desk(HELLO, outcome="sold"), "unknown", None, cleaning.PRICELESS_DEAL),
        (desk(OFFER, ACCEPT), "deal", 150, None),
        (desk(OFFER, REJECT), "no_deal", None, None),
        (desk(OFFER, ACCEPT, sold_price=155), "deal", 150, cleaning.OFFER_WINS),
        (desk(OFFER, ACCEPT, REJECT), "deal", 150, cleaning.CUT),
        (desk(ACCEPT, OFFER), "deal", 150, cleaning.EARLY_ACCEPT),
        (desk(BID, ACCEPT), "deal", 120, None),
        (desk(BID, ACCEPT, sold_price=130), "deal", 130, cleaning.LOOSE_ACCEPT),
        (desk(BID, ACCEPT, outcome="lost"), "no_deal", None, cleaning.EMPTY_ACCEPT),
        (desk(HELLO, ACCEPT), "unknown", None, cleaning.EMPTY_ACCEPT),
        (desk(BID, ASK, {"role": "buyer", "content": "Deal!"}), "unknown", None, None),
        (desk(BID, OFFER | {"price": None}, REJECT), "no_deal", None, cleaning.NO_PRICE),
        (desk(BID, {"role": "seller", "content": " "}), "unknown", None, cleaning.BLANK),
        (desk({"role": "system", "content": "Chat opened"}, BID), "unknown", None, cleaning.SYSTEM),
    ],
)
def test_results_and_repairs(dialogue, outcome, sold_price, repair):
    (row,), report = read_dialogues([dialogue])
    assert (row["outcome"], row["sold_price"]) == (outcome, sold_price)
    assert list(report.repairs) == ([repair] if repair else [])
    again, report = read_dialogues([row])
    assert again == [row] and not report.repairs


@pytest.mark.parametrize(
    "dialogue, reason, detail",
    [
        (desk(), cleaning.EMPTY, "record 1"),
        (desk(OFFER, ACCEPT, outcome="lost"), cleaning.CONTRADICTION, "accept"),
        (desk(OFFER, REJECT, sold_price=150), cleaning.CONTRADICTION, "reject"),
        (desk(BID, outcome="lost", sold_price=150), cleaning.CONTRADICTION, "150"),
        (desk(BID, sold_price=15), cleaning.ODD_DEAL, "sold at 15"),
        (desk(OFFER | {"price": 1500}, ACCEPT), cleaning.ODD_DEAL, "sold at 1500"),
        (desk(OFFER | {"price": 1500}, REJECT), cleaning.ODD_OFFER, "1500 offered"),
        (desk(BID, {"role": "cat", "content": "Hi"}), cleaning.INVALID, "messages[1].role"),
        (desk(BID, "Hi"), cleaning.INVALID, "messages[1]"),
        (desk(BID, sold_price=-5), cleaning.INVALID, "sold_price"),
        (desk(BID, listing={"title": "Desk"}), cleaning.INVALID, "listing.price"),
        ({"scenario": {}, "events": []}, cleaning.INVALID, "kbs"),
        (7, cleaning.INVALID, "must be a dict"),
    ],
)
def test_drops(dialogue, reason, detail):
    rows, report = read_dialogues([dialogue, desk(BID)])
    assert [row["id"] for row in rows] == ["2"]
    assert list(report.dropped) == [reason]
    assert detail in report.dropped[reason][0]


def test_the_report():
    dialogues = [desk(OFFER, ACCEPT), desk(BID, sold_price=120), desk(OFFER, REJECT, BID), desk(BID), desk(id="x9")]
    assert read_dialogues(dialogues)[1].format().splitlines() == [
        "the list: kept 4 of 5 dialogues",
        "Dropped: 1",
        "      1  no turn has any content",
        "           x9 (record 5)",
        "Repaired and kept:",
        "      1  turns after the end were cut",
        "Results: 2 deal, 1 no deal, 1 unknown",
        "Deal rate: 67% of known results",
        "List prices: $180",
        "Sold prices: $120 to $150",
        "Warning: Too few dialogues: 4 to learn from. Gather 200 or more.",
    ]


@pytest.mark.parametrize(
    "outcomes, warnings",
    [([None], ["No outcomes"]), (["sold", None], ["No failures"]), (["lost"], ["No deals"]), (["sold", "lost"], [])],
)
def test_warnings(outcomes, warnings):
    report = read_dialogues([desk(ASK, outcome=outcome) for outcome in outcomes] * 200)[1]
    assert [warning.split(":")[0] for warning in report.warnings] == warnings


def test_the_report_carries_no_control_characters():
    text = read_dialogues([desk(id="\x1b[2J\x9b\r\u202eid")])[1].format()
    assert r"\x1b[2J\x9b\r\u202eid" in text
    assert text.replace("\n", "").isprintable()
