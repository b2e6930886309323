"""What providers are reported to do, replayed by a mock."""

import copy
import pickle
import time
import traceback

import pytest
from chat_server import KEY, completion

from chai_hf import ProposerUnavailable
from chai_hf.chat.client import ChatClient, Shape

HELLO = [{"role": "user", "content": "Hello"}]
FINE = (200, completion("Hi"))


class Count(Shape):
    count: int


@pytest.fixture
def client(server):
    server.answer = lambda _: FINE
    return ChatClient("parrot", server.url, KEY)


def test_nothing_is_sent_that_a_reasoning_model_refuses(client, server):
    assert client.complete(HELLO) == ["Hi"]
    assert server.seen[0].keys() == {"model", "messages", "headers", "path"}
    assert server.seen[0]["headers"]["Authorization"] == f"Bearer {KEY}"


def test_request_adds_and_removes_fields(server):
    server.answer = lambda _: (200, completion('```json\n{"count": 3, "more": 1}\n```'))
    client = ChatClient("parrot", server.url, request={"reasoning_effort": "low", "response_format": None})
    assert client.structured("Count.", {}, Count).count == 3
    assert server.seen[0]["reasoning_effort"] == "low" and "response_format" not in server.seen[0]


@pytest.mark.parametrize(
    "given, path",
    [
        ("/api/paas/v4", "/api/paas/v4/chat/completions"),
        ("/v1/chat/completions", "/v1/chat/completions"),
        ("/ai/?api-version=7", "/ai/chat/completions?api-version=7"),
        ("", "/v1/chat/completions"),
    ],
)
def test_the_address_is_used_as_given_and_gets_no_login(client, server, monkeypatch, given, path):
    for name in ("HF_TOKEN", "OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "private")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    ChatClient("parrot", server.url.removesuffix("/v1") + given).complete(HELLO)
    assert server.seen[0]["path"] == path and "private" not in str(server.seen)


@pytest.mark.parametrize(
    "refuses, reason",
    [
        (lambda request: "n" in request, "n must be 1"),
        (lambda request: "response_format" in request, "This response_format type is unavailable now"),
        (lambda request: "enable_thinking" not in request, "enable_thinking must be false for non-streaming calls"),
    ],
)
def test_a_refused_field_is_changed_once(client, server, refuses, reason):
    server.answer = lambda request: (400, {"error": {"message": reason}}) if refuses(request) else FINE
    fields = {"n": 2} if "n must" in reason else {"response_format": {}}
    assert [client.complete(HELLO, **fields) for _ in range(2)] == [["Hi"]] * 2
    assert list(map(refuses, server.seen)) == [True, False, False]


@pytest.mark.parametrize(
    "content", ["<think>Hm {}.</think>Hi", "Hm.</think> Hi", [{"type": "thinking"}, {"type": "text", "text": "Hi"}]]
)
def test_thoughts_are_left_out(client, server, content):
    server.answer = lambda _: (200, completion(content))
    assert client.complete(HELLO) == ["Hi"]


@pytest.mark.parametrize(
    "status, body, reason",
    [
        (403, {"error": {"message": "Your input was flagged for harassment"}}, "HTTP 403.*flagged for harassment"),
        (400, [{"error": {"message": "Context too long"}}], "HTTP 400.*Context too long"),
        (500, {"error": f"bad \x1b[31m{KEY}"}, r"bad \[31m\[key\]"),
        (503, b"<html>down</html>", "down"),
        (200, {"error": {"message": "Upstream failed"}}, "Upstream failed"),
        (200, completion("How about", finish="length"), "cut-off.*length"),
        (200, completion("How about", finish="content_filter"), "content_filter"),
        (200, completion("How about", finish="error"), "cut-off"),
        (200, completion("<think>Hm, so"), "empty"),
        (200, completion("", None), "empty"),
        (200, {"choices": [{"message": None}, 3]}, "malformed"),
        (200, [], "malformed"),
        (200, b"not json", "failed"),
    ],
)
def test_a_fault_carries_the_servers_reason(client, server, status, body, reason):
    server.answer = lambda _: (status, body)
    with pytest.raises(ProposerUnavailable, match=f"'parrot'.*{reason}"):
        client.complete(HELLO)
    assert len(server.seen) == 1


@pytest.mark.parametrize("limited, pause, tries", [(1, 0, 2), (5, 0, 2), (1, 3600, 1)])
def test_a_rate_limit_is_tried_again_once_within_the_timeout(client, server, limited, pause, tries):
    slow_down = (429, {"error": "slow down"}, ("Retry-After", pause))
    server.answer = lambda _: slow_down if len(server.seen) <= limited else FINE
    if tries > limited:
        assert client.complete(HELLO) == ["Hi"]
    else:
        with pytest.raises(ProposerUnavailable, match="slow down"):
            client.complete(HELLO)
    assert len(server.seen) == tries


def test_a_slow_or_absent_server(client, server):
    server.answer, client.timeout = lambda _: time.sleep(1) or FINE, 0.2
    with pytest.raises(ProposerUnavailable, match="no answer within 0.2 s"):
        client.complete(HELLO)
    server.shutdown()
    server.server_close()
    client.timeout = 10
    with pytest.raises(ProposerUnavailable, match="failed"):
        client.complete(HELLO)


@pytest.mark.parametrize(
    "status, error, message",
    [
        (401, f"Incorrect API key: {KEY}", "api_key: .* needs a valid key"),
        (403, "This token lacks the permissions", "api_key: .* needs a valid key"),
        (404, "no", "model: .*'parrot'.* was not found"),
        (400, "The model `parrot` does not exist", "model: .* was not found"),
        (400, "parrot is not a valid model ID", "model: .* was not found"),
    ],
)
def test_a_wrong_key_or_model_is_an_error_until_a_request_has_succeeded(client, server, status, error, message):
    server.answer = lambda _: FINE if len(server.seen) == 2 else (status, {"error": error})
    with pytest.raises(ValueError, match=message) as raised:
        client.complete(HELLO)
    assert KEY not in "".join(traceback.format_exception(raised.value))
    client.complete(HELLO)
    with pytest.raises(ProposerUnavailable):
        client.complete(HELLO)


def test_a_copy_has_the_key_and_a_pickle_has_not(client, server):
    client.complete(HELLO)
    assert KEY.encode() not in pickle.dumps(client) and KEY not in repr(client)
    copy.deepcopy(client).complete(HELLO)
    assert KEY in server.seen[1]["headers"]["Authorization"]


@pytest.mark.parametrize(
    "wrong", [{"model": ""}, {"base_url": "localhost"}, {"timeout": 0}, {"api_key": "a\nb"}, {"request": "low"}]
)
def test_bad_arguments(wrong):
    with pytest.raises(ValueError, match=f"^{next(iter(wrong))}: "):
        ChatClient(**({"model": "parrot"} | wrong))
