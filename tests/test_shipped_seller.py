from pathlib import Path
from statistics import fmean

import pytest
from support import dialogue

from benchmarks.reading import as_input, faults, read_cases
from chai_hf import DEFAULT_MODEL, ChaiCriticConfig, ChaiNegotiationPipeline, load_dialogues
from chai_hf.evaluation.arena import make_scenarios, play
from chai_hf.evaluation.buyers import SCRIPTED_BUYERS
from chai_hf.evaluation.fitted_buyer import FittedBuyer
from chai_hf.evaluation.sellers import PipelineSeller, PlainSeller
from chai_hf.speaking.meaning import Guard
from chai_hf.speaking.tactics import TACTICS
from chai_hf.training.configs import read_config


def test_it_is_small_and_was_trained_with_its_config():
    assert sum(path.stat().st_size for path in Path(DEFAULT_MODEL).iterdir()) <= 15e6
    config = ChaiCriticConfig.from_pretrained(DEFAULT_MODEL)
    recorded = config.training["proposer"]["settings"] | config.to_dict() | config.training["settings"]
    assert read_config("seller").items() <= ({"choose": []} | recorded).items()


def test_a_fact_is_the_owners_and_the_talk_of_the_price_is_the_proposers(shipped_seller):
    reply = shipped_seller(dialogue("Does it have any scratches? I could pay $120."))
    assert reply["content"].startswith("A small scratch on the top.") and reply["source"] == "proposer"


def test_counters_differ_in_tactic_and_pass_the_real_guard(shipped_seller):
    reply = shipped_seller(dialogue("I'm a student, so money is tight. Would you take $120?"), return_candidates=True)
    worded = [item for item in reply["candidates"] if item["source"] == "proposer"]
    assert isinstance(shipped_seller.guard, Guard) and shipped_seller.model.config.wording == "natural"
    assert {item["tactic"] for item in reply["candidates"]} >= set(TACTICS)
    assert len({item["tactic"] for item in worded} & set(TACTICS)) >= 2
    assert all("solid oak" in item["content"] for item in reply["candidates"] if item["tactic"] == "reason")


def test_the_real_guard_stops_an_invented_fact_and_a_promise(shipped_seller):
    texts = ["It's solid mahogany, so I can do $P.", "I'll deliver it for free at $P.", "How about $P?"]
    seller = ChaiNegotiationPipeline(shipped_seller.model, proposer=lambda *_: texts)
    reply = seller(dialogue("Would you take $120?"), return_candidates=True)
    sent = " ".join(item["content"] for item in reply["candidates"])
    assert "How about" in sent and "mahogany" not in sent and "deliver" not in sent


def test_a_passage_that_did_not_satisfy_is_not_told_again(shipped_seller):
    told = {"role": "seller", "content": "A small scratch on the top."}
    reply = shipped_seller(dialogue("Is it scratched?", told, "How deep is the scratch?"))
    assert reply["handoff"] == "question" and "small scratch" not in reply["content"]


def test_the_address_is_repeated_only_when_it_is_asked_for(shipped_seller):
    address = "The address is 5 Hill Street."
    deal = ("I'll take it", {"role": "seller", "content": f"It's yours for $180. {address}", "price": 180})
    asked = ("What was the address again?", "I'll come at six. Does it have a lock?")
    again, other = shipped_seller([dialogue(*deal, text, after_deal=address) for text in asked])
    assert address in again["content"] and address not in other["content"] and other["handoff"] == "arrange"


def test_a_defect_of_another_part_is_no_answer(shipped_seller):
    part, whole = shipped_seller([dialogue("Do the drawer runners work?"), dialogue("Is there any damage?")])
    assert part["handoff"] == "question" and part["content"].index("owner") < part["content"].index("scratch")
    assert whole["handoff"] is None and "scratch" in whole["content"]


def test_a_bid_of_the_list_price_wins_no_discount(shipped_seller):
    assert shipped_seller(dialogue("Would you take 180?"))["price"] == 180


def test_words_beside_a_bid_are_no_question(shipped_seller):
    texts = ["Would you accept $120? I'm on a pension", "My budget's around 120. Does this work for you?"]
    for reply in shipped_seller(list(map(dialogue, texts))):
        assert reply["handoff"] is None and "scratch" not in reply["content"]


def test_each_of_several_questions_is_answered(shipped_seller):
    asked = dialogue("how wide is it? any scratches? can i pay by venmo", notes=["Cash or Venmo only."])
    assert all(word in shipped_seller(asked)["content"] for word in ("140", "scratch", "Venmo"))


@pytest.mark.parametrize("name", ["conversations", "sales"])
def test_the_conversations(shipped_seller, name):
    cases = read_cases(name)
    replies = shipped_seller(list(map(as_input, cases)))
    assert not [(case, reply) for case, reply in zip(cases, replies, strict=True) if faults(reply, case["expect"])]


def test_patience_earns_higher_prices_and_fewer_deals(shipped_seller):
    scenarios = make_scenarios([dialogue()] * 100, 100, 0, 0.0)
    fast, patient = (
        [row["sold_price"] for row in played if row["sold_price"]]
        for pace in ("fast", "patient")
        for played in [play(PlainSeller(shipped_seller.model, pace), FittedBuyer.shipped(), scenarios)]
    )
    assert fmean(patient) > fmean(fast) and len(patient) < len(fast)


def test_it_sells_to_every_scripted_buyer_within_the_rules(shipped_seller):
    scenarios = make_scenarios(load_dialogues("sample", split="validation"), 3, 0, 0.0)
    for buyer in SCRIPTED_BUYERS.values():
        records = play(PipelineSeller(shipped_seller), buyer, scenarios)
        assert not any(record["violations"] or record["error"] for record in records)
        assert sum((record["sold_price"] or 0) / record["listing"]["price"] for record in records) / 3 > 0.55
