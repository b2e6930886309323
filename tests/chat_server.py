"""A mock of an OpenAI-compatible server on loopback, and a scripted chat model behind it."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "sk-not-a-real-key"
NOTHING = {"language": "en", "english": "", "intent": "none", "sure": True, "amounts": [], "conditions": []}
NOTHING |= {"inclusive": False, "collects": False, "questions": [], "remarks": [], "alert": "none"}


def completion(*texts, finish="stop"):
    return {"choices": [{"finish_reason": finish, "message": {"role": "assistant", "content": text}} for text in texts]}


def amount(words, value, purpose="price"):
    return {"amounts": [{"words": words, "value": value, "purpose": purpose, "foreign": False}]}


def job(request):
    """Which of the three jobs a request is for."""
    shown = json.loads(request["messages"][-1]["content"])
    return "read" if "read" in shown else "check" if "to_check" in shown else "write"


class Scripted:
    """Reads a turn as `meanings` has its text, writes `texts` or else its order, and passes all but "gold"."""

    def __init__(self, meanings=None, texts=None, locale="en"):
        self.meanings, self.texts, self.locale, self.faults = meanings or {}, texts, locale, {}

    def __call__(self, request):
        name, shown = job(request), json.loads(request["messages"][-1]["content"])
        return self.faults.get(name) or (200, completion(json.dumps(getattr(self, name)(shown))))

    def read(self, shown):
        turns = [turn for turn in shown["chat"] if turn["turn"] in shown["read"]]
        return {"readings": [NOTHING | {"turn": t["turn"]} | self.meanings.get(t["text"], {}) for t in turns]}

    def write(self, shown):
        texts = self.texts or [" ".join(["Arr, $P." if "$P" in shown["move"] else "Arr.", *shown["points"]])]
        return {"locale": self.locale, "replies": [{"tactic": next(iter(shown["tactics"])), "text": t} for t in texts]}

    def check(self, shown):
        replies = [reply for group in shown["to_check"] for reply in group["replies"]]
        faults = {reply["reply"]: "fact" if "gold" in reply["text"] else "none" for reply in replies}
        return {"verdicts": [{"reply": at, "why": "it is oak", "fault": fault} for at, fault in faults.items()]}


class PassAll:
    def reasons(self, cases):
        return [None] * len(cases)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.seen.append(
            request | {"headers": {name.title(): value for name, value in self.headers.items()}, "path": self.path}
        )
        status, body, *headers = self.server.answer(request)
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in [("Content-Type", "application/json"), ("Content-Length", len(body)), *headers]:
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    """Its `answer` takes a request and gives a status, a body and any headers. `seen` has the requests."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as mock:
        mock.seen, mock.answer, mock.url = [], Scripted(), f"http://127.0.0.1:{mock.server_port}/v1"
        mock.handle_error = lambda *_: None
        threading.Thread(target=mock.serve_forever, args=(0.01,), daemon=True).start()
        yield mock
        mock.shutdown()
