"""Model-written sales, played again from what a capable model read and wrote. Its check passed every sentence."""

import json
import re
from pathlib import Path

import pytest
from chat_server import KEY, PassAll, Scripted

from chai_hf import ChaiNegotiationPipeline, ChatModel

SALES = list(map(json.loads, Path(__file__).with_name("recorded_sales.jsonl").read_text("utf-8").splitlines()))


def move(reply, ask):
    return reply["type"], reply["status"], reply["price"] and reply["price"] < ask


def without_digits(text):
    return re.sub(r"\d[\d.,]*\d", "#", text)


@pytest.mark.parametrize("sale", SALES, ids=lambda sale: sale["id"])
def test_a_recorded_sale(seller, server, monkeypatch, sale):
    """Another critic asks other prices, so a filter holds this one to the recorded kind of move."""
    monkeypatch.setattr(ChaiNegotiationPipeline, "guard", PassAll())
    chatty = ChaiNegotiationPipeline(seller.model, chat_model=ChatModel("m", server.url, KEY))
    model, ask, messages = Scripted(), sale["listing"]["price"], []
    server.answer = model
    for turn in sale["messages"]:
        if answers := turn.get("answers"):
            model.read, model.write = (lambda _, answer=answers[job]: answer for job in ("read", "write"))
            same = [lambda item, _, turn=turn, ask=ask: None if move(item, ask) == move(turn, ask) else "another move"]
            reply = chatty(sale | {"messages": messages}, filters=same, return_candidates=True)
            assert all(reply[name] == turn[name] for name in ("type", "status", "agreed_price", "handoff"))
            assert without_digits(turn["content"]) in [without_digits(item["content"]) for item in reply["candidates"]]
            assert reply["fallbacks"] == [] and {item["reason"] for item in reply["filtered"]} <= {"another move"}
            ask = turn["price"] or ask
        messages.append({name: turn[name] for name in ("role", "by", "type", "content", "price") if name in turn})
    assert reply["status"] == "agreed"
