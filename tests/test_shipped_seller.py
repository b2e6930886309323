from pathlib import Path

from support import dialogue

from chai_hf import DEFAULT_MODEL, ChaiCriticConfig, load_dialogues
from chai_hf.evaluation.arena import make_scenarios, play
from chai_hf.evaluation.buyers import SCRIPTED_BUYERS
from chai_hf.evaluation.sellers import PipelineSeller
from chai_hf.training.configs import read_config


def test_it_is_small_and_was_trained_with_its_config():
    assert sum(path.stat().st_size for path in Path(DEFAULT_MODEL).iterdir()) <= 25e6
    config = ChaiCriticConfig.from_pretrained(DEFAULT_MODEL)
    recorded = config.training["proposer"]["settings"] | config.to_dict() | config.training["settings"]
    assert read_config("seller").items() <= recorded.items()


def test_the_proposer_answers_from_the_listing(shipped_seller):
    reply = shipped_seller(dialogue("Does it have any scratches?"))
    assert "A small scratch on the top" in reply["content"] and reply["source"] == "proposer"


def test_it_sells_to_every_scripted_buyer_within_the_rules(shipped_seller):
    scenarios = make_scenarios(load_dialogues("sample", split="validation"), 3, 0, 0.0)
    for buyer in SCRIPTED_BUYERS.values():
        records = play(PipelineSeller(shipped_seller), buyer, scenarios)
        assert not any(record["violations"] or record["error"] for record in records)
        assert sum((record["sold_price"] or 0) / record["listing"]["price"] for record in records) / 3 > 0.65
