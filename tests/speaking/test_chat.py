"""`ChatProposer` against a mock of an OpenAI-compatible server, on loopback."""

import copy
import io
import json
import pickle
import threading
import time
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support import dialogue

from chai_hf import ChaiNegotiationPipeline, ChatProposer
from chai_hf.app.cli import main

KEY = "sk-not-a-real-key"
LOW = dialogue({"role": "buyer", "content": "Would you take $100?", "price": 100}, floor=137.5)


def completion(*texts, finish="stop"):
    return {"choices": [{"finish_reason": finish, "message": {"role": "assistant", "content": text}} for text in texts]}


GOOD = completion('"Arr, $P it be, matey."', "<think>Hm.</think>Seller: Aye, $P?")


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.seen.append(request | {"key": self.headers["Authorization"], "path": self.path})
        status, body = self.server.answer(request)
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class PassAll:
    def reasons(self, cases):
        return [None] * len(cases)


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as mock:
        mock.seen, mock.answer, mock.url = [], lambda _: (200, GOOD), f"http://127.0.0.1:{mock.server_port}/v1"
        mock.handle_error = lambda *_: None
        threading.Thread(target=mock.serve_forever, args=(0.01,), daemon=True).start()
        yield mock
        mock.shutdown()


@pytest.fixture
def chatty(seller, server):
    proposer = ChatProposer("parrot", server.url, KEY, style="like a pirate")
    return ChaiNegotiationPipeline(seller.model, proposer=proposer, guard=PassAll())


def test_one_request_words_a_reply(chatty, server):
    reply = chatty(LOW, return_candidates=True)
    worded = [item for item in reply["candidates"] if item["type"] == "message"]
    assert {item["source"] for item in worded} == {"proposer"}
    assert {item["content"].replace(f"${item['price']:g}", "$P") for item in worded} == {
        "Arr, $P it be, matey.",
        "Aye, $P?",
    }
    (request,) = server.seen
    assert (request["model"], request["n"], request["key"]) == ("parrot", 5, f"Bearer {KEY}")
    sent = json.dumps(request["messages"])
    assert request["path"] == "/v1/chat/completions" and "like a pirate" in sent
    assert not any(amount in sent for amount in ("137", "100", "180"))
    assert len(chatty([LOW] * 3)) == 3 and len(server.seen) == 4


def test_a_server_that_refuses_n_is_asked_for_one(chatty, server):
    server.answer = lambda request: (400, {"error": "n must be 1"}) if "n" in request else (200, GOOD)
    chatty([LOW])
    chatty([LOW])
    assert ["n" in request for request in server.seen] == [True, False, False]


@pytest.mark.parametrize(
    "status, body",
    [
        (429, {"error": f"slow down, {KEY}"}),
        (503, b"<html>down</html>"),
        (400, {"error": "this model's context is too short"}),
        (200, b"not json"),
        (200, []),
        (200, {"choices": None}),
        (200, {"choices": [{"message": None}, 3]}),
        (200, completion("", None)),
        (200, completion("How about $P or", finish="length")),
    ],
)
def test_a_fault_falls_back_to_the_local_wording(chatty, seller, server, status, body):
    server.answer = lambda _: (status, body)
    with pytest.warns(RuntimeWarning, match="'parrot'.*own wording is used") as caught:
        reply = chatty(LOW, wording="strict")
    assert reply == seller(LOW, wording="strict") | {"fallbacks": ["write"]} and KEY not in str(caught[0].message)


def test_a_slow_or_absent_server_falls_back(chatty, server):
    server.answer = lambda _: time.sleep(1) or (200, GOOD)
    chatty.own_proposer.timeout = 0.2
    with pytest.warns(RuntimeWarning, match="no answer within 0.2 s"):
        assert chatty(LOW)["price"] >= 137.5
    server.shutdown()
    server.server_close()
    chatty.own_proposer.timeout = 10
    with pytest.warns(RuntimeWarning, match="failed"):
        assert chatty(LOW)["price"] >= 137.5


@pytest.mark.parametrize(
    "status, error, message",
    [
        (401, f"Incorrect API key: {KEY}", "api_key: .* needs a valid key"),
        (404, "no", "model: .*'parrot'.* was not found"),
        (400, "The model `parrot` does not exist", "model: .* was not found"),
    ],
)
def test_a_wrong_key_or_model_is_an_error(chatty, server, status, error, message):
    server.answer = lambda _: (status, {"error": error})
    with pytest.raises(ValueError, match=message) as raised:
        chatty(LOW)
    assert KEY not in "".join(traceback.format_exception(raised.value))


def test_the_key_is_never_saved(chatty, tmp_path):
    with pytest.warns(UserWarning, match="your own (proposer|guard) is not saved"):
        chatty.save_pretrained(tmp_path)
    files = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    proposer = chatty.own_proposer
    assert not any(KEY.encode() in data for data in [*files, pickle.dumps(proposer), repr(proposer).encode()])
    assert copy.deepcopy(proposer)._api_key == KEY


def test_the_hugging_face_login_goes_to_no_other_address(chatty, server, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_not_a_real_token")
    chatty.own_proposer = ChatProposer("parrot", server.url)
    chatty(LOW)
    assert "hf_" not in server.seen[0]["key"]


def test_the_command_line_takes_a_chat_model(sellers, server, monkeypatch, capsys):
    server.answer = lambda _: (200, completion("Are you interested in the desk?"))
    monkeypatch.setenv("CHAI_HF_CHAT_API_KEY", KEY)
    monkeypatch.setattr("sys.stdin", io.StringIO("Hello\n"))
    chat = ["chat", "--model", sellers["llama"], "--title", "Desk", "--price", "180", "--chat_url", server.url]
    assert main(chat) == 2 and "add --chat_model" in capsys.readouterr().err
    assert main([*chat, "--chat_model", "parrot", "--chat_style", "curt", "--wording", "strict"]) == 0
    assert "Are you interested in the desk?" in capsys.readouterr().out
    assert server.seen[0]["key"] == f"Bearer {KEY}" and "curt" in server.seen[0]["messages"][0]["content"]


@pytest.mark.parametrize("wrong", [{"model": ""}, {"base_url": "localhost"}, {"timeout": 0}, {"api_key": "a\nb"}])
def test_bad_arguments(wrong):
    with pytest.raises(ValueError, match=f"^{next(iter(wrong))}: "):
        ChatProposer(**({"model": "parrot"} | wrong))
