import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from huggingface_hub import constants

from chai_hf.data.load import read_dialogues

CORPUS = Path(__file__).parents[3] / "shared/data/craigslist_bargain"

# An invented dialogue in each of the corpus's layouts.
ITEM = {"Title": "Tin kite", "Price": 50, "Category": "toys"}
EVENTS = {
    "uuid": "1",
    "scenario": {
        "kbs": [
            {"personal": {"Role": "seller", "Target": 50}, "item": ITEM | {"Description": ["Red.", "Flies."]}},
            {"personal": {"Role": "buyer", "Target": 35}, "item": ITEM | {"Description": ["Red."]}},
        ]
    },
    "events": [
        {"agent": 1, "action": "message", "data": "39.99?"},
        {"agent": 1, "action": "offer", "data": {"price": 39.99}},
        {"agent": 0, "action": "accept", "data": None},
    ],
    "outcome": {"reward": 1, "offer": {"price": 39.99}},
}
LISTS = {
    "agent_info": {"Role": ["seller", "buyer"], "Target": [50.0, 35.0]},
    "agent_turn": [1, 1, 0],
    "dialogue_acts": {"intent": ["init-price", "offer", "accept"], "price": [39.9900016, 39.9900016, -1.0]},
    "utterance": ["39.99?", "", ""],
    "items": {key: [value] * 2 for key, value in ITEM.items()} | {"Description": ["Red.\nFlies.", "Red."]},
}


def test_both_layouts_give_the_same_row():
    (row,) = read_dialogues([EVENTS])[0]
    assert (row["outcome"], row["sold_price"], row["buyer_target"]) == ("deal", 39.99, 35)
    assert row["listing"]["description"] == "Red.\nFlies."
    assert [turn["role"] for turn in row["messages"]] == ["buyer", "buyer", "seller"]
    assert read_dialogues([LISTS])[0] == [row]


def test_no_closing_event_is_no_deal_unless_there_are_no_acts():
    talk = LISTS | {"agent_turn": [1], "utterance": ["39.99?"]}
    records = [
        EVENTS | {"events": EVENTS["events"][:1], "outcome": {"reward": 0, "offer": None}},
        talk | {"dialogue_acts": {"intent": ["init-price"], "price": [39.99]}},
        LISTS | {"dialogue_acts": {"intent": [""] * 3, "price": [-1.0] * 3}},
        LISTS | {"dialogue_acts": {"intent": [], "price": []}},
    ]
    assert [row["outcome"] for row in read_dialogues(records)[0]] == ["no_deal", "no_deal", "unknown", "unknown"]


@pytest.mark.skipif(not CORPUS.is_dir(), reason="needs a copy of the corpus")
@pytest.mark.parametrize("split, total, kept", [("train", 1018, 1007), ("validation", 597, 591)])
def test_the_corpus(split, total, kept):
    rows, report = read_dialogues(CORPUS / f"{split}.json")
    assert (report.total, len(rows)) == (total, kept)
    outcomes = {record["uuid"]: record["outcome"] for record in json.loads((CORPUS / f"{split}.json").read_bytes())}
    for row in rows:
        outcome = outcomes[row["id"]]
        expected = ("deal", outcome["offer"]["price"]) if outcome["reward"] else ("no_deal", None)
        assert (row["outcome"], row["sold_price"]) == expected


@pytest.fixture
def publisher(monkeypatch, tmp_path):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.paths.append(self.path)
            self.send_response(server.status)
            if server.length:
                self.send_header("Content-Length", str(server.length))
            self.end_headers()
            self.wfile.write(server.body)

        def log_message(self, *args):
            pass

    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.paths, server.status, server.length, server.body = [], 200, None, json.dumps([EVENTS]).encode()
    monkeypatch.setenv("CHAI_HF_CORPUS_URL", f"http://127.0.0.1:{server.server_port}/")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def test_a_download_is_cached_and_replaced_if_damaged(publisher, tmp_path):
    for _ in range(2):
        assert read_dialogues("craigslist_bargain", "validation")[0] == read_dialogues([EVENTS])[0]
    assert publisher.paths == ["/0x15c4160b43d44ee3a8386cca98da138c/contents/blob/parsed.json"]
    (cached,) = tmp_path.rglob("*.json")
    cached.write_bytes(publisher.body[:50])
    assert read_dialogues("craigslist_bargain", "validation")[1].kept == 1
    assert cached.read_bytes() == publisher.body


@pytest.mark.parametrize(
    "fault", [{"status": 503}, {"length": 10**6}, {"body": b'[{"events": ['}, {"body": b"<html>"}, {"body": b"[]"}]
)
def test_a_failed_download_leaves_nothing_and_names_the_fix(publisher, tmp_path, fault):
    vars(publisher).update(fault)
    with pytest.raises(ConnectionError, match="pass the local file"):
        read_dialogues("craigslist_bargain")
    assert not list(tmp_path.rglob("*.json"))


def test_an_unknown_split(publisher):
    with pytest.raises(ValueError, match="no split 'dev'.*'validation'"):
        read_dialogues("craigslist_bargain", "dev")
