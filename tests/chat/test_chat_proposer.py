"""`ChatProposer`, which words alone."""

import json

import pytest
from chat_server import KEY, PassAll, completion
from support import dialogue

from chai_hf import ChaiNegotiationPipeline, ChatProposer

LOW = dialogue({"role": "buyer", "content": "Would you take $100?", "price": 100}, floor=137.5)


@pytest.fixture
def chatty(seller, server):
    server.answer = lambda _: (200, completion('"Arr, $P it be, matey."', "<think>Hm.</think>Seller: Aye, $P?"))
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
    sent = json.dumps(request["messages"])
    assert (request["model"], request["n"]) == ("parrot", 5) and "like a pirate" in sent
    assert not any(amount in sent for amount in ("137", "100", "180"))
    assert len(chatty([LOW] * 3)) == 3 and len(server.seen) == 4


def test_a_fault_falls_back_to_the_local_wording(chatty, seller, server):
    server.answer = lambda _: (503, {"error": "down"})
    with pytest.warns(RuntimeWarning, match="'parrot'.*down.*own wording is used"):
        assert chatty(LOW, wording="strict") == seller(LOW, wording="strict") | {"fallbacks": ["write"]}


def test_the_key_is_never_saved(chatty, tmp_path):
    with pytest.warns(UserWarning, match="your own .* is not saved"):
        chatty.save_pretrained(tmp_path)
    assert not any(KEY.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
