"""The routes, in this process. The seller is a fake wherever the model does not matter."""

import http.client
import json
import socket
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import httpx2
import pytest
import uvicorn
from fastapi.testclient import TestClient
from support import DESK, dialogue, offer

from chai_hf.app.service import queues, server
from chai_hf.app.service.bodies import Reply
from chai_hf.app.service.limits import Limits
from chai_hf.app.service.routes import build_service
from chai_hf.data.service_log import ServiceLog, read_service_log

SALE = {"id": 7, "floor": 140, "fees": {"delivery": 25}, "after_deal": "5 Hill Street.", "best_bid": 150}


class Echo:
    """Repeats the buyer's last words. While `go` is clear, it waits, unless they are "pass"."""

    broken = False

    def __init__(self):
        self.batches, self.busy, self.go = [], threading.Event(), threading.Event()
        self.go.set()

    def __call__(self, dialogues, batch_size, on_error, **options):
        words = [item["messages"][-1]["content"] for item in dialogues]
        self.batches.append(words)
        self.busy.set()
        assert words == ["pass"] or self.go.wait(60)
        if "crash" in words or self.broken:
            raise RuntimeError("a secret")
        reply = {"role": "seller", "type": "message", "price": None, "status": "open"}
        reply |= {"handoff": "arrange", "fallbacks": ["write"]} if words == ["come"] else {}
        return [{"error": "messages[0]: ended"} if word == "ended" else reply | {"content": word} for word in words]


@pytest.fixture
def echo():
    return Echo()


@pytest.fixture
def log(tmp_path):
    return tmp_path / "log.db"


@pytest.fixture
def serve(echo, log):
    def start(seller=echo, logged=True, key=None, **limits):
        app = build_service(seller, ServiceLog(log) if logged else None, key, Limits(**limits))
        return stack.enter_context(TestClient(app, raise_server_exceptions=False))

    with ExitStack() as stack:
        yield start


def queued(client, echo, bodies, meanwhile=lambda: None):
    """The responses to requests that join the queue in order, while the seller is busy with another."""
    echo.go.clear()
    with ThreadPoolExecutor(len(bodies) + 1) as pool:
        try:
            pool.submit(client.post, "/v1/replies", json=dialogue("first"))
            assert echo.busy.wait(60)
            sent = []
            for body in bodies:
                sent.append(pool.submit(client.post, "/v1/replies", json=body))
                while client.get("/health").json()["waiting"] < len(sent):
                    assert not sent[-1].done()
                    time.sleep(0.001)
            meanwhile()
        finally:
            echo.go.set()
    return [future.result() for future in sent]


def close_to(reply):
    """The reply, with scores that may differ in their last digit."""
    nested = {"candidates": list(map(close_to, reply["candidates"]))} if "candidates" in reply else {}
    return reply | nested | {"score": pytest.approx(reply["score"], abs=1e-4)}


def test_replies_equal_the_pipelines(serve, seller):
    client = serve(seller)
    rows = [{"role": "system", "content": {"event": "opened"}}, {"role": "user", "text": "120? \ud83d", "sent": 3}]
    theirs = {"id": 7, "shop": {"name": "Ann's"}, "listing": DESK | {"price": "€180,00", "min_price": "150"}}
    for body, options in [
        (dialogue("Would you take 120?"), {}),
        (theirs | {"messages": rows}, {"seed": 3, "temperature": 1, "num_prices": 2, "return_candidates": True}),
        (dialogue(offer("$180")), {"rules": True, "seed": None, "wording": "strict"}),
        ({"listing": DESK}, {}),
        (dialogue("130?", {"role": "seller", "by": "owner", "price": 130}, offer(130), **SALE), {}),
        (dialogue(offer(180), {"role": "seller", "type": "accept"}, "I'm on my way", **SALE), {}),
    ]:
        sent = json.dumps(body | {"options": options})
        reply = client.post("/v1/replies", content=sent, headers={"Content-Type": "application/json"}).json()
        assert reply == close_to(seller(body, **options))
        assert Reply(**reply).model_dump(exclude_unset=True) == reply
    ended = client.post("/v1/replies", json=dialogue({"role": "buyer", "type": "quit"}))
    assert ended.status_code == 422 and ended.json()["detail"].startswith("messages[0]: the dialogue has ended")


def test_waiting_requests_are_batched_by_their_options(serve, echo):
    options = dict.fromkeys("abcdef") | dict.fromkeys("be", {"seed": 1}) | dict.fromkeys("gh", {"num_utterances": 20})
    bodies = [dialogue(word) | {"options": given} for word, given in options.items()]
    assert [reply.json()["content"] for reply in queued(serve(batch_size=3), echo, bodies)] == list("abcdefgh")
    assert list(map("".join, echo.batches)) == ["first", "acd", "be", "f", "g", "h"]


def test_an_ended_or_crashing_dialogue_fails_alone(serve, echo, log):
    responses = queued(serve(), echo, [dialogue(word) for word in ("a", "ended", "crash", "b")])
    assert [response.status_code for response in responses] == [200, 422, 500, 200]
    assert "secret" not in responses[2].text
    assert [row["messages"][-1]["content"] for row in read_service_log(log)] == ["first", "a", "b"]


def test_a_full_queue_says_when_to_come_back(serve, echo):
    client = serve(max_queue=2)

    def one_more():
        refused = client.post("/v1/replies", json=dialogue("c"))
        assert refused.status_code == 503 and int(refused.headers["Retry-After"]) >= 1

    assert all(response.is_success for response in queued(client, echo, [dialogue("a"), dialogue("b")], one_more))
    assert client.post("/v1/replies", json=dialogue("c")).is_success


@pytest.mark.parametrize("turns", [["Hi"] * 2000, ["Hi " * 6000]])
def test_a_long_dialogue_holds_up_no_other(turns, serve, echo):
    client = serve()
    echo.go.clear()
    with ThreadPoolExecutor(1) as pool:
        long = pool.submit(client.post, "/v1/replies", json=dialogue(*turns))
        assert echo.busy.wait(60) and client.post("/v1/replies", json=dialogue("pass")).is_success and not long.done()
        echo.go.set()
    assert long.result().is_success


def test_health_fails_while_the_seller_is_broken_or_stuck(serve, echo, log, monkeypatch):
    client = serve()
    assert client.post("/v1/replies", json=dialogue("crash")).status_code == 500 and client.get("/health").is_success
    echo.broken = True
    assert client.post("/v1/replies", json=dialogue("Hi")).status_code == 500
    assert client.get("/health").status_code == 503
    echo.broken = False
    assert client.get("/health").is_success and not read_service_log(log)
    monkeypatch.setattr(queues, "STUCK_SECONDS", 0)
    seen = []
    echo.busy.clear()
    queued(client, echo, [], lambda: seen.append(client.get("/health").status_code))
    assert seen == [503] and client.get("/health").is_success


def test_metrics(serve):
    client, key = serve(key="sesame", max_body_kb=1), {"Authorization": "Bearer sesame"}
    for word in ("Hi", "come", "ended", "crash", "x" * 2000):
        client.post("/v1/replies", json=dialogue(word), headers=key)
    assert client.get("/metrics").status_code == client.delete("/v1/dialogues/a").status_code == 401
    assert set(client.get("/metrics", headers=key).text.splitlines()) >= {
        'chai_hf_requests_total{code="200",route="reply"} 2.0',
        *(f'chai_hf_requests_total{{code="{code}",route="reply"}} 1.0' for code in (413, 422, 500)),
        'chai_hf_wait_seconds_count{route="reply"} 5.0',
        'chai_hf_replies_total{seller="seller",status="open"} 2.0',
        'chai_hf_handoffs_total{reason="arrange",seller="seller"} 1.0',
        'chai_hf_fallbacks_total{job="write",seller="seller"} 1.0',
        "chai_hf_waiting 0.0",
    }


@pytest.mark.parametrize("name", ["shop/7", "büro 1", "a+b@c", "50%"])
def test_the_header_names_a_dialogue_to_report_and_to_delete(name, serve, log):
    client = serve()
    given = client.post("/v1/replies", json=dialogue("my secret") | {"id": name}).headers["X-Dialogue-Id"]
    client.post("/v1/replies", json=dialogue("Hi") | {"id": "other"})
    for sent in (name, given):
        assert client.post("/v1/outcomes", json={"id": sent, "outcome": "no_deal"}).json()["id"] == name
    assert [client.delete(f"/v1/dialogues/{given}").status_code for _ in range(2)] == [204, 404]
    assert [row["id"] for row in read_service_log(log)] == ["other"]
    assert not any(b"my secret" in file.read_bytes() for file in log.parent.iterdir())


def test_a_deleted_file_is_noticed(serve, log):
    client = serve()
    assert client.post("/v1/replies", json=dialogue("Hi") | {"id": "a"}).is_success
    log.unlink()
    refused = client.post("/v1/replies", json=dialogue("Hello"))
    assert refused.status_code == 503 and "deleted" in refused.text and not log.exists()
    assert client.post("/v1/outcomes", json={"id": "a", "sold_price": 9}).status_code == 503
    assert client.get("/health").status_code == 503


def test_a_database_that_crashes_loses_nothing_and_is_found_again(echo, postgres):
    def statuses(name):
        replied = client.post("/v1/replies", json=dialogue("Hi") | {"id": name})
        reported = client.post("/v1/outcomes", json={"id": name, "outcome": "no_deal"})
        return {response.status_code for response in (replied, reported, client.get("/health"))}

    address = postgres.new_address()
    with TestClient(build_service(echo, ServiceLog(address))) as client:
        assert statuses("before") == {200}
        postgres.crash()
        try:
            assert statuses("during") == {503}
        finally:
            postgres.start()
        assert statuses("after") == {200}
    assert {row["id"]: row["outcome"] for row in read_service_log(address)} == {"before": "no_deal", "after": "no_deal"}


def test_a_caller_that_hangs_up_leaves_the_queue(echo):
    def wait_until(waiting):
        assert any(client.get("/health").json()["waiting"] == waiting or time.sleep(0.01) for _ in range(3000))

    def send(word):
        connection = http.client.HTTPConnection(*listener.getsockname(), timeout=60)
        connection.request("POST", "/v1/replies", json.dumps(dialogue(word)), {"Content-Type": "application/json"})
        return closing(connection)

    service = uvicorn.Server(uvicorn.Config(build_service(echo), log_config=None))
    with server.listen("127.0.0.1", 0) as listener, ThreadPoolExecutor(1) as thread, ExitStack() as stack:
        client = stack.enter_context(
            httpx2.Client(base_url=f"http://127.0.0.1:{listener.getsockname()[1]}", trust_env=False)
        )
        stack.callback(setattr, service, "should_exit", True)
        stack.callback(echo.go.set)
        thread.submit(service.run, [listener])
        echo.go.clear()
        with send("first"):
            assert echo.busy.wait(60)
            with send("gone"):
                wait_until(1)
            wait_until(0)
        with send("last") as last:
            echo.go.set()
            assert json.load(last.getresponse())["content"] == "last"
    assert echo.batches == [["first"], ["last"]]


def test_bad_input_names_the_field(serve, echo):
    client = serve()
    for change, start in [
        ({"listing": None}, "listing: required"),
        ({"listing": DESK | {"price": "lots"}}, "listing.price: cannot read"),
        ({"messages": [{"role": "robot"}]}, "messages[0].role:"),
        ({"floor": 100}, "floor: a floor belongs in the listing"),
        ({"id": "x" * 300}, "id:"),
        ({"options": 5}, "options:"),
        ({"options": {"seed": "one"}}, "options.seed:"),
        ({"options": {"temperature": -1}}, "options.temperature:"),
        ({"options": {"num_utterances": 21}}, "options.num_utterances: this service allows at most 20"),
        ({"options": {"rules": False}}, "options.rules: a request cannot switch"),
        ({"options": {"wording": "natural"}}, "options.wording:"),
        ({"options": {"batch_size": 9999}}, "options.batch_size: no such option"),
    ]:
        response = client.post("/v1/replies", json=dialogue("Hi") | change)
        assert response.status_code == 422 and response.json()["detail"].startswith(start), response.text
    for text, kind, start in [
        ('{"listing": ', "application/json", "body: not valid JSON at character 12"),
        ('{"id": "büro"}'.encode("cp1252"), "application/json", "body: cannot be read"),
        ("[]", "application/json", "body: must be one JSON object"),
        (json.dumps(dialogue("Hi")), "text/plain", "body: must be one JSON object, sent as application/json"),
    ]:
        assert (
            client.post("/v1/replies", content=text, headers={"Content-Type": kind}).json()["detail"].startswith(start)
        )
    assert not echo.batches


def test_an_oversized_body_is_refused_with_or_without_its_length(serve):
    client, body = serve(max_body_kb=1), json.dumps(dialogue("x" * 2000)).encode()
    for content in (body, iter([body[:900], body[900:]])):
        response = client.post("/v1/replies", content=content, headers={"Content-Type": "application/json"})
        assert response.status_code == 413


def test_the_key_guards_all_but_health_and_the_description(serve):
    client = serve(key="sesame")
    for route, body in {"/v1/replies": dialogue("Hi") | {"id": 1}, "/v1/outcomes": {"id": 1, "sold_price": 9}}.items():
        headers = [{}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer sesame"}]
        assert [client.post(route, json=body, headers=given).status_code for given in headers] == [401, 401, 200]
    assert client.get("/health").json() == {"status": "ok", "waiting": 0}
    schemas = client.get("/openapi.json").json()["components"]["schemas"]
    assert schemas["Listing"]["required"] == ["title", "price"] and "handoff" in schemas["Reply"]["properties"]


def test_another_host_needs_a_key_unless_the_owner_insists(monkeypatch):
    monkeypatch.setenv(server.KEY_VARIABLE, " ")
    assert [server.api_key(host, False) for host in ("127.0.0.1", "localhost", "::1")] == [None] * 3
    for host in ("0.0.0.0", "", "shop.example"):  # only judged as text: nothing is looked up or opened
        with pytest.raises(ValueError, match="CHAI_HF_API_KEY"):
            server.api_key(host, False)
        assert server.api_key(host, True) is None
    monkeypatch.setenv(server.KEY_VARIABLE, "sesame\n")
    assert server.api_key("0.0.0.0", False) == "sesame"


def test_a_port_in_use_names_the_flag():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(OSError, match="another --port"):
        server.listen(*taken.getsockname())


def test_outcomes(serve, log):
    client = serve()
    name = client.post("/v1/replies", json=dialogue("Hi")).headers["X-Dialogue-Id"]
    for report, status, start in [
        ({"id": "nobody", "outcome": "deal"}, 404, "id:"),
        ({"outcome": "deal"}, 422, "id:"),
        ({"id": None, "outcome": "deal"}, 422, "id:"),
        ({"id": name, "outcome": "deal", "price": 150}, 422, "price: no such field"),
        ({"id": name}, 422, "outcome: required"),
        ({"id": name, "outcome": "perhaps"}, 422, "outcome:"),
        ({"id": name, "outcome": "deal", "sold_price": -1}, 422, "sold_price:"),
        ({"id": name, "outcome": "no_deal", "sold_price": 150}, 422, "sold_price:"),
    ]:
        response = client.post("/v1/outcomes", json=report)
        assert response.status_code == status and response.json()["detail"].startswith(start), response.text
    assert client.post("/v1/outcomes", json={"id": name, "outcome": "no_deal", "sold_price": None}).is_success
    stored = client.post("/v1/outcomes", json={"id": name, "outcome": "sold", "sold_price": "$150"}).json()
    assert stored == {"id": name, "outcome": "deal", "sold_price": 150}
    assert [{key: row[key] for key in stored} for row in read_service_log(log)] == [stored]


def test_what_cannot_be_stored_is_not_acknowledged(serve, log):
    report = {"id": "a", "outcome": "no_deal"}
    unlogged = serve(logged=False)
    assert unlogged.post("/v1/replies", json=dialogue("Hi") | {"id": "a"}).is_success
    assert "--log" in unlogged.post("/v1/outcomes", json=report).json()["detail"]
    client = serve()
    other = sqlite3.connect(log)
    other.execute("DROP TABLE replies")
    other.close()
    assert client.post("/v1/replies", json=dialogue("Hi")).status_code == 503
    assert client.post("/v1/outcomes", json=report).status_code == 503
