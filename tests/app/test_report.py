"""Splitting buyers between sellers, exploring, and the report on both."""

import json
import random
from collections import Counter
from contextlib import closing

import pytest
from fastapi.testclient import TestClient
from support import dialogue, says

from chai_hf.app.cli import main
from chai_hf.app.service import build_service
from chai_hf.app.service.assignment import assign
from chai_hf.data.service_log import ServiceLog, dialogue_id
from chai_hf.data.service_log.histories import read_histories
from chai_hf.evaluation.service_report import compare, measure_log


def asking(price, **more):
    reply = {"role": "seller", "type": "message", "content": f"${price}.", "price": price, "status": "open"} | more
    return lambda dialogues, **_: [reply] * len(dialogues)


def sell(location, sellers, names):
    """Buyers take any ask, but every fourth leaves."""
    with TestClient(build_service(sellers, ServiceLog(location))) as client:
        for name in names:
            price = client.post("/v1/replies", json=dialogue("Hi") | {"id": name}).json()["price"]
            client.post(
                "/v1/outcomes", json={"id": name} | ({"sold_price": price} if name % 4 else {"outcome": "no_deal"})
            )


def test_the_id_alone_decides_the_seller_and_the_exploring():
    def chosen(name, *turns, sellers="AB"):
        job = assign(dialogue(*turns) | ({} if name is None else {"id": name}), {}, sellers, 0.2)
        return job.seller, job.explored

    found = [chosen(name, "Hi") for name in range(2000)]
    assert found == [chosen(str(name), "Hi", says("Hello"), "80?", sellers="BA") for name in range(2000)]
    expected = {("A", False): 800, ("B", False): 800, ("A", True): 200, ("B", True): 200}
    assert Counter(found) == pytest.approx(expected, abs=50)
    for word in map(str, range(20)):
        assert chosen(None, word) == chosen(None, word, says("No"), "80?") == chosen(dialogue_id(dialogue(word)), "x")
    assert not assign(dialogue(), {"temperature": 0}, "A", 1).explored


def test_exploring_varies_the_replies_within_the_rules(seller, tmp_path):
    def replies(explore):
        with TestClient(build_service(seller, ServiceLog(tmp_path / str(explore)), explore=explore)) as client:
            bodies = [dialogue("Would you take 120?", floor=150) | {"id": name % 10} for name in range(11)]
            return [client.post("/v1/replies", json=body).json() for body in bodies]

    varied, best = replies(1), replies(0)
    assert len({reply["content"] for reply in best}) == 1 and varied[0]["content"] == varied[-1]["content"]
    assert len({reply["price"] for reply in varied}) > 2 and all(150 <= reply["price"] <= 180 for reply in varied)
    assert [{each.explored for each in read_histories(tmp_path / name)} for name in "01"] == [{False}, {True}]


def test_the_report(location, capsys):
    def report(*flags):
        assert main(["report", str(location), *flags]) == 0
        return capsys.readouterr().out

    sellers = {"old": asking(45), "new\x1b": asking(180, handoff="arrange")}
    sell(location, {"old": sellers["old"]}, range(1000, 1008))
    assert "old sold for $270 in all" in report()
    sell(location, sellers, range(20))
    assert "too few to tell" in report()
    sell(location, sellers, range(20, 90))
    figures, text = json.loads(report("--json")), report()
    old, new = figures["sellers"].values()
    assert (old["price"], new["price"], old["deals"] + new["deals"]) == (0.25, 1, 73)
    assert new["handoffs"] == {"arrange": new["dialogues"]} and new["revenue"] == new["deals"] / new["dialogues"]
    (found,) = figures["comparisons"]
    assert sum(found["dialogues"]) == 90 and found["low"] < 0.75 * (0.25 - 1) < found["high"] < 0
    assert "new\\x1b earns more" in text and "\x1b" not in text


def test_sellers_that_met_different_buyers_are_not_compared(tmp_path, capsys):
    for name, start in {"old": 0, "new": 10}.items():
        sell(tmp_path / "log", {name: asking(90)}, range(start, start + 2))
    with closing(ServiceLog(tmp_path / "log")) as log:
        log.add_replies([(dialogue("Hi"), asking(90)([0])[0])])
    assert not measure_log(tmp_path / "log")["comparisons"] and main(["report", str(tmp_path / "log")]) == 0
    text = capsys.readouterr().out
    assert "not compared" in text and "1 with no result" in text
    assert main(["report", str(tmp_path / "absent")]) == 2 and "is no log" in capsys.readouterr().err


@pytest.mark.parametrize("count, first, second", [(30, 0.05, 0.15), (30, 0.9, 0.97), (150, 0.6, 0.6)])
def test_the_interval_holds_the_true_difference(count, first, second):
    rng = random.Random(0)

    def revenues(deals):
        return [(rng.random() < deals) * rng.uniform(0.6, 1) for _ in range(count)]

    found = [compare(revenues(first), revenues(second)) for _ in range(400)]
    assert 0.93 <= sum(each["low"] < 0.8 * (second - first) < each["high"] for each in found) / 400 < 1
