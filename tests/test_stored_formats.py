"""Files as the first release wrote them. They are never regenerated: a new format adds a folder beside them."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from support import dialogue

from chai_hf import ChaiCriticModel, ChaiNegotiationPipeline, load_dialogues
from chai_hf.training.proposals import read_shards

STORED = Path(__file__).with_name("stored") / "1"
EXPECTED = json.loads((STORED / "expected.json").read_text())


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "stored"))  # the base model is named by a relative path


@pytest.mark.parametrize("folder", ["seller", "merged"])
def test_a_seller_gives_the_scores_it_gave(folder, stored):
    model = ChaiCriticModel.from_pretrained(folder)
    hidden = model.language_model.base_model(torch.tensor([EXPECTED["tokens"]])).last_hidden_state
    scores = model(torch.tensor(EXPECTED["states"]), hidden, torch.tensor(EXPECTED["candidates"])).scores
    assert scores[0].tolist() == pytest.approx(EXPECTED["scores"], abs=1e-4)
    assert ChaiNegotiationPipeline(model)(dialogue("150?"))["price"] >= 150


def test_a_proposer_is_that_of_its_seller(stored):
    tokens = torch.tensor([EXPECTED["tokens"]])
    first, second = (
        ChaiCriticModel.from_proposer(name).language_model(tokens).logits for name in ("proposer", "seller")
    )
    assert torch.equal(first, second)


def test_proposals():
    ((dialogues, utterances, embeddings),) = read_shards(STORED / "proposals")
    assert [dialogues, len(utterances), list(embeddings.shape)] == EXPECTED["proposals"]


def test_a_transcript():
    (row,) = load_dialogues(STORED / "chats.jsonl")
    assert (row["listing"]["title"], len(row["messages"]), row["sold_price"]) == ("Oak desk", 4, 180)
