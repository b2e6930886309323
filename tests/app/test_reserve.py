"""`--reserve`, on two replicas in this process."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from fastapi.testclient import TestClient
from support import dialogue, offer, says

from chai_hf.app.cli import main
from chai_hf.app.service import Reserve, build_service
from chai_hf.data.load import read_dialogues
from chai_hf.data.service_log import ServiceLog, claims, read_service_log
from chai_hf.data.transitions import read_log

BID = {"role": "buyer", "price": 150}
YES = (says("It is $170.", 170), {"role": "buyer", "price": 170})
AGREED = (*YES, says("$170 it is.", 170))
ACCEPTED = (offer(170, "seller"), {"role": "buyer", "type": "accept"})


class Watched:
    """A seller that keeps the last listing it saw, and can be made to wait for the other replica's."""

    def __init__(self, seller):
        self.seller, self.preprocess, self.gate = seller, seller.preprocess, None

    def __call__(self, dialogues, **options):
        self.listing, gate, self.gate = dialogues[-1]["listing"], self.gate, None
        if gate:
            gate.wait(60)
        return self.seller(dialogues, num_utterances=1, **options)


class Shop:
    def __init__(self, sellers, clients):
        self.sellers, self.clients = sellers, clients

    def post(self, name, *turns, replica=0, **listing):
        return self.clients[replica].post(
            "/v1/replies", json=dialogue(*turns, **{"id": "desk"} | listing) | {"id": name}
        )

    def status(self, name, *turns, **listing):
        return self.post(name, *turns, **listing).raise_for_status().json()["status"]

    def report(self, name, outcome):
        return self.clients[0].post("/v1/outcomes", json={"id": name, "outcome": outcome}).status_code

    def seen(self, name="onlooker", **listing):
        """What the other replica fills in for a buyer."""
        self.post(name, replica=1, **listing).raise_for_status()
        return {key: value for key, value in self.sellers[1].listing.items() if key in ("reserved_for", "best_bid")}


@pytest.fixture
def shop(seller, location):
    sellers = [Watched(seller), Watched(seller)]
    with ExitStack() as stack:
        apps = [build_service(each, ServiceLog(location), reserve=Reserve(2, 30)) for each in sellers]
        yield Shop(sellers, [stack.enter_context(TestClient(app)) for app in apps])


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(minutes=0, time=lambda: time.time() + 60 * clock.minutes)
    monkeypatch.setattr(claims, "time", clock)
    return clock


def test_of_buyers_who_say_yes_at_once_one_gets_the_deal(shop, location):
    shop.sellers[0].gate = shop.sellers[1].gate = threading.Barrier(2)  # both find the item free before either answers
    with ThreadPoolExecutor(6) as pool:
        statuses = list(pool.map(lambda at: shop.status(at, *YES, replica=at % 2), range(6)))
    assert sorted(statuses) == ["agreed"] + ["open"] * 5
    winner = statuses.index("agreed")
    assert shop.seen() == {"reserved_for": str(winner)} and shop.seen(id="lamp") == {}
    assert shop.status(winner, *AGREED, offer(170)) == "sold"
    assert [row["id"] for row in read_service_log(location) if row["outcome"] == "deal"] == [str(winner)]


@pytest.mark.parametrize("how", ["no_deal", "decline", "quit", "expiry", "deletion"])
def test_what_frees_the_item(how, shop, clock):
    assert shop.status("ann", *YES) == "agreed" and shop.status("bob", *YES) == "open"
    clock.minutes = 119
    assert shop.seen() == {"reserved_for": "ann"}
    {
        "no_deal": lambda: shop.report("ann", "no_deal"),
        "expiry": lambda: setattr(clock, "minutes", 121),
        "deletion": lambda: shop.clients[0].delete("/v1/dialogues/ann"),
    }.get(how, lambda: shop.post("ann", *AGREED, {"role": "buyer", "type": how}))()
    assert shop.seen() == {} and shop.status("bob", *YES, replica=1) == "agreed"
    assert shop.status("ann", *YES) == "open"


def test_training_is_told_what_the_service_filled_in(shop, location):
    shop.status("ann", BID, floor=175)
    shop.status("bob", *YES)
    shop.status("cy", *YES)
    shop.report("cy", "no_deal")
    _, bob, cy = read_dialogues(location)[0]
    assert (bob["listing"]["best_bid"], cy["listing"]["reserved_for"]) == (150, "bob")
    assert cy["outcome"] == "no_deal" and read_log([cy])[0].outcome == "unknown"  # no price lost this buyer


def test_a_late_repeat_does_not_take_the_item_back(shop):
    shop.status("ann", *YES)
    shop.status("ann", *AGREED, {"role": "buyer", "type": "decline"})
    shop.status("ann", *YES)
    assert shop.seen() == {}


def test_a_sale_outlasts_the_hold_and_its_dialogue(shop, clock):
    shop.status("bob", BID, floor=175)
    assert shop.status("ann", *YES) == "agreed" and [shop.report(name, "deal") for name in ("bob", "ann")] == [409, 200]
    clock.minutes = 10**6
    assert shop.seen() == {"reserved_for": "ann"} and shop.clients[0].delete("/v1/dialogues/ann").is_success
    assert shop.seen()["reserved_for"] != "ann"


def test_of_two_who_accept_a_formal_offer_the_second_is_refused(shop):
    for name in ("ann", "bob"):
        shop.status(name)
    assert [shop.post(name, *ACCEPTED).status_code for name in ("ann", "bob")] == [422, 409]
    assert shop.status("ann", *ACCEPTED, "When can I come?") == "sold"
    late = shop.post("bob", *ACCEPTED, "When can I come?")
    assert late.status_code == 409 and "'ann' has the item" in late.text
    shop.report("ann", "no_deal")
    assert shop.status("bob", *ACCEPTED, "When can I come?") == "sold"
    assert shop.status("ann", *ACCEPTED, "When can I come?", says("Soon."), "Hello?") == "sold"
    assert shop.seen() == {"reserved_for": "bob"}


def test_only_a_firm_and_recent_bid_counts(shop, clock):
    shop.status("cy", "I'll give you 165 if you deliver it", floor=175)
    assert shop.seen() == {}
    shop.status("ann", BID, floor=175)
    assert shop.seen() == {"best_bid": 150} and shop.seen("ann") == {}
    clock.minutes = 29
    shop.status("ann", BID, says("It is $180.", 180), BID, floor=175)
    assert shop.seen() == {"best_bid": 150}
    clock.minutes = 31
    assert shop.seen() == {}


def test_a_request_overrules_the_log(shop):
    shop.status("ann", BID, floor=175)
    assert shop.seen(best_bid=0) == {"best_bid": 0}
    assert shop.status("cy", *YES) == shop.status("bob", *YES, reserved_for="bob") == "agreed"


def test_an_item_needs_dialogues_with_ids(shop):
    assert shop.post(None, *YES).json()["detail"].startswith("id: required")
    assert shop.post("ann", id="x" * 300).json()["detail"].startswith("listing.id:")
    assert [shop.status(name, *YES, id=None) for name in (None, "ann", "bob")] == ["agreed"] * 3


def test_flags_that_cannot_work_are_refused(capsys):
    for flags, fix in {"--reserve": "add --log", "--hold_hours 2": "add --reserve", "--explore 20": "0 to 1"}.items():
        assert main(["serve", "--port", "0", *flags.split()]) == 2 and fix in capsys.readouterr().err
