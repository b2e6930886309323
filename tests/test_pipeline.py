import copy
import itertools
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from support import dialogue, offer, says
from transformers import pipeline
from transformers.pipelines.pt_utils import KeyDataset

from chai_hf.data.load import load_dialogues
from chai_hf.evaluation.arena import make_scenarios, play
from chai_hf.evaluation.buyers import SCRIPTED_BUYERS
from chai_hf.evaluation.sellers import PipelineSeller

BID = dialogue("Would you take 150?")
MANY = [BID, dialogue(), dialogue("Is it scratched?"), dialogue("90?", says("$170."), offer(130)), dialogue(offer(180))]


def test_a_reply_is_the_best_candidate_and_the_input_is_untouched(seller):
    before = copy.deepcopy(BID)
    reply = seller(BID, return_candidates=True)
    candidates, filtered = reply.pop("candidates"), reply.pop("filtered")
    assert before == BID and reply == candidates[0] == seller(BID)
    assert reply["role"] == "seller" and isinstance(reply["price"], float) and isinstance(reply["score"], float)
    assert [item["score"] for item in candidates] == sorted((item["score"] for item in candidates), reverse=True)
    assert {150, 180} < {item["price"] for item in candidates}
    assert filtered and all(item.keys() == {"content", "reason"} for item in filtered)


def test_options(seller, sellers):
    def run(**options):
        return seller(BID, return_candidates=True, **options)

    assert (
        len({item["price"] for item in run(num_prices=1)["candidates"]})
        <= 3
        < len({item["price"] for item in run(num_prices=30)["candidates"]})
    )
    assert (len(run(num_utterances=1)["filtered"]), len(run(num_utterances=8)["filtered"])) == (1, 8)
    assert run(seed=1) == run(seed=1) != run(seed=2)
    hot = [run(seed=seed, temperature=100) for seed in range(8)]
    assert any(reply["score"] < reply["candidates"][0]["score"] for reply in hot)
    assert pipeline("chai-negotiation", model=sellers["llama"], seed=2, device=seller.device)(BID) == seller(
        BID, seed=2
    )


def test_batches_and_threads_give_the_replies_of_single_calls(seller):
    def rounded(replies):
        return [reply | {"score": pytest.approx(reply["score"], abs=1e-3)} for reply in replies]

    alone = rounded(seller(item) for item in MANY)
    assert seller(MANY) == seller(MANY, batch_size=2) == seller(iter(MANY)) == alone
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(seller, MANY * 3)) == alone * 3
    assert seller([]) == []


@pytest.mark.parametrize(
    "inputs, options, message",
    [
        (dialogue({"role": "buyer", "type": "quit"}), {}, r"messages\[0\]: the dialogue has ended"),
        (dialogue({"role": "buyer", "type": "quit"}, "Hi"), {}, r"messages\[1\]: the dialogue has ended"),
        ([BID, dialogue(price=None) | {"id": "a7"}], {}, r"dialogue 1 \(id 'a7'\): listing.price"),
        ("Hello", {}, "must be a dict"),
        (BID, {"num_prices": 0}, "num_prices"),
        (BID, {"num_utterances": 10**6}, "num_utterances"),
        (BID, {"temperature": float("nan")}, "temperature"),
        (BID, {"batch_size": 0}, "batch_size"),
        (BID, {"wording": "free"}, "wording: must be 'natural' or 'strict'"),
        (BID, {"banned_words": "cheap"}, "banned_words: must be a list"),
        (BID, {"top_k": 3}, "top_k: no such option"),
    ],
)
def test_what_cannot_be_answered(seller, inputs, options, message):
    with pytest.raises(ValueError, match=message):
        seller(inputs, **options)


def test_torch_data_sets_are_answered(seller):
    class Pair(torch.utils.data.Dataset):
        def __len__(self):
            return 2

        def __getitem__(self, index):
            return MANY[index]

    assert seller(Pair()) == seller(KeyDataset([{"chat": item} for item in MANY[:2]], "chat")) == seller(MANY[:2])


def test_a_stream_takes_a_batch_at_a_time(seller):
    taken = []
    endless = (taken.append(number) or BID for number in itertools.count())
    replies = seller.stream(endless, batch_size=2)
    assert not taken
    assert [reply["content"] for reply in itertools.islice(replies, 3)] == [seller(BID)["content"]] * 3
    assert len(taken) == 4
    with pytest.raises(ValueError, match="dialogue 2: listing.price"):
        list(seller.stream([BID, BID, dialogue(price=None)], batch_size=2))
    with pytest.raises(ValueError, match="no such option"):
        seller.stream([BID], top_k=3)


def test_the_three_stages_are_a_call(seller):
    assert seller.postprocess(seller.forward(seller.preprocess(BID))) == seller(BID)
    options = {"seed": 3, "return_candidates": True}
    assert seller.postprocess(seller.forward(seller.preprocess(BID), **options)) == seller(BID, **options)


def test_a_tokenizer_can_be_named(seller, sellers):
    assert pipeline("chai-negotiation", model=sellers["llama"], tokenizer=sellers["llama"])(BID) == seller(BID)


@pytest.mark.parametrize("copier", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_a_copy_gives_the_same_reply(seller, copier):
    twin = copier(seller)
    assert twin.model is not seller.model and twin(BID) == seller(BID)


def test_a_bad_dialogue_can_fail_alone(seller):
    bad, good, ended = seller(
        [dialogue(price=None), BID, dialogue({"role": "buyer", "type": "quit"})], on_error="return"
    )
    assert "listing.price" in bad["error"] and "has ended" in ended["error"] and good == seller(BID)


def test_an_owners_filter(seller):
    reply = seller(BID, filters=[lambda item, _: "too cheap" if item["price"] < 170 else None], return_candidates=True)
    assert min(item["price"] for item in reply["candidates"]) >= 170
    assert "too cheap" in {item["reason"] for item in reply["filtered"]}
    assert seller(BID, filters=[lambda *_: "never"])["price"] == 180


def test_the_rules_can_be_switched_off(seller):
    candidates = seller(dialogue(offer(20)), rules=False, return_candidates=True)["candidates"]
    assert {("accept", 20), ("reject", None)} <= {(item["type"], item["price"]) for item in candidates}


@settings(max_examples=40)
@given(title=st.text(min_size=1).filter(str.strip), description=st.text(), texts=st.lists(st.text(), max_size=3))
def test_any_text_is_answered(seller, title, description, texts):
    reply = seller(dialogue(*texts, title=title, description=description, price="$1,250.00"))
    assert reply["content"][-1] in ".!?" and (reply["price"] is None or 875 <= reply["price"] <= 1250)


@pytest.mark.parametrize("temperature", [0, 1000])
def test_no_rule_is_broken_in_whole_dialogues(seller, temperature):
    scenarios = make_scenarios(load_dialogues("sample", "validation"), 6, seed=0, floor=0.8)
    for buyer in SCRIPTED_BUYERS.values():
        records = play(PipelineSeller(seller, options={"temperature": temperature}), buyer, scenarios)
        assert [(record["violations"], record["error"]) for record in records] == [([], None)] * 6
