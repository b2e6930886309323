"""Files as the second release wrote them: version 2 of a seller, its prompts and its cached proposals, and version 1
of a reader and a guard. They are never regenerated."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from support import DESK, dialogue
from transformers import AutoTokenizer

from chai_hf import DEFAULT_MODEL, ChaiCriticModel, ChaiNegotiationPipeline, Reader
from chai_hf.dialogue.moves import Move
from chai_hf.dialogue.reading import Context
from chai_hf.dialogue.schema import Turn, parse_listing
from chai_hf.dialogue.state import Act
from chai_hf.model.critic.scoring import score_candidates
from chai_hf.model.proposer.prompt import prompter_for
from chai_hf.reading.transcript import read_states
from chai_hf.speaking.brief import Brief
from chai_hf.speaking.candidates import Candidate
from chai_hf.speaking.meaning import Guard
from chai_hf.training.critic.proposals import read_shards

STORED = Path(__file__).with_name("stored") / "2"
EXPECTED = json.loads((STORED / "expected.json").read_text())
TOKENS = torch.tensor([EXPECTED["tokens"]])


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "stored"))  # base models are named by relative paths
    shutil.copytree(STORED.with_name("1") / "base", "base")


@pytest.mark.parametrize("resaved", [False, True])
def test_a_seller_gives_the_scores_it_gave(resaved, stored):
    if resaved:
        ChaiCriticModel.from_pretrained("seller").save_pretrained("seller")
    model = ChaiCriticModel.from_pretrained("seller")
    hidden = model.language_model.base_model(TOKENS).last_hidden_state[0]
    for case in EXPECTED["scores"]:
        candidates = [Candidate(Move(Act(act), price), "") for act, price in case["moves"]]
        scores = score_candidates(model, read_states(case["dialogue"])[-1], candidates, hidden)
        assert scores == pytest.approx(case["scores"], abs=1e-3)
    assert model.reader is Reader.from_pretrained(STORED / "seller/reader")
    assert ChaiNegotiationPipeline(model)(dialogue("Would you take 150?"))["price"] >= 150


def test_a_proposer_is_that_of_its_seller(stored):
    first, second = (ChaiCriticModel.from_proposer(name) for name in ("proposer", "seller"))
    assert first.config.script_version == second.config.script_version == 2
    assert torch.equal(first.language_model(TOKENS).logits, second.language_model(TOKENS).logits)


def test_prompts_are_those_that_stored_proposers_learned():
    tokenizer = AutoTokenizer.from_pretrained(DEFAULT_MODEL)
    for case in EXPECTED["prompts"]:
        brief = Brief(**{name: tuple(part) if isinstance(part, list) else part for name, part in case["brief"].items()})
        assert tokenizer.decode(sum(prompter_for(2, tokenizer, 512).brief(brief), ())) == case["prompt"]


def test_proposals():
    ((dialogues, utterances, embeddings),) = read_shards(STORED / "proposals")
    assert [dialogues, len(utterances), list(embeddings.shape)] == EXPECTED["proposals"]
    assert [[item.act, item.text, item.holding] for item in utterances[0]] == EXPECTED["first_utterances"]


@pytest.mark.parametrize("case", EXPECTED["readings"], ids=lambda case: case["text"])
def test_a_reader_reads_as_it_did(case):
    reader = Reader.from_pretrained(STORED / "seller/reader")
    reading = reader(Turn("buyer", content=case["text"]), Context(parse_listing(DESK).public()))
    assert reading.intent == case["intent"]
    assert [[amount.value, amount.purpose] for amount in reading.amounts] == case["amounts"]
    assert reading.embedding[:4].tolist() == pytest.approx(case["embedding"], abs=2e-3)


def test_a_guard_judges_as_it_did(stored):
    network = Guard.from_pretrained("guard").load()
    assert network.flags(["I can deliver it."])[0].tolist() == pytest.approx(EXPECTED["flags"], abs=1e-3)
    assert network.support([("Oak desk.", "It is oak.")]).item() == pytest.approx(EXPECTED["support"], abs=1e-3)


@pytest.mark.parametrize("kind, record", [(Reader, "seller/reader/reader.json"), (Guard, "guard/guard.json")])
def test_a_newer_version_is_refused(kind, record, stored):
    path = Path(record)
    assert (fields := json.loads(path.read_text()))["format_version"] == 1
    path.write_text(json.dumps(fields | {"format_version": 99}))
    with pytest.raises(OSError, match="upgrade chai-hf"):
        kind.from_pretrained(path.parent)
