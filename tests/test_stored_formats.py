"""Files as the first release wrote them. They are never regenerated: a new format adds a folder beside them."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from support import dialogue
from transformers import AutoTokenizer

from chai_hf import DEFAULT_MODEL, ChaiCriticModel, ChaiNegotiationPipeline, Reader, Reading, load_dialogues
from chai_hf.dialogue.moves import Move
from chai_hf.dialogue.state import Act
from chai_hf.model.critic.features import action_features, candidate_rows, state_features
from chai_hf.model.proposer.prompt import Prompter
from chai_hf.reading.transcript import read_states
from chai_hf.speaking.candidates import Candidate
from chai_hf.training.critic.proposals import read_shards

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


def test_known_values_of_format_2_give_the_scores_they_gave_and_keep_them_when_saved_again(stored):
    folder = STORED.parent / "2/critic"
    expected = json.loads((folder / "expected.json").read_text())
    state = read_states(expected["dialogue"], lambda *_: Reading(embedding=[0.1, 0.2, -0.1, 0]))[-1]
    ChaiCriticModel.from_pretrained(folder).save_pretrained("again")
    for model in map(ChaiCriticModel.from_pretrained, (folder, "again")):
        embeddings = torch.ones(1, 2, len(model.state_text.mean)) / 50
        scores = model(torch.tensor(model.describe(state))[None], embeddings, torch.tensor([expected["candidates"]]))
        assert scores.scores[0].tolist() == pytest.approx(expected["scores"], abs=1e-4)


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


@pytest.mark.parametrize("golden", [json.loads(line) for line in (STORED / "golden.jsonl").read_text().splitlines()])
def test_prompts_and_features_are_those_that_stored_sellers_learned(golden, tokenizer):
    state = read_states(golden)[-1]
    prompter = Prompter(tokenizer, 512)
    assert tokenizer.decode(sum(prompter.context(state.listing, state.turns), ())) == golden["prompt"]
    assert state_features(state).tolist() == pytest.approx(golden["state"], abs=1e-3)
    moves = [Move(Act(act), price) for act, price in enumerate([None, 160, 150, 165, 150, None, None])]
    rows = torch.tensor(candidate_rows([Candidate(move, "") for move in moves], state))
    actions = action_features(torch.tensor(state_features(state)).expand(len(rows), -1), rows)
    torch.testing.assert_close(actions, torch.tensor(golden["actions"]), atol=2e-3, rtol=0)


@pytest.fixture(scope="module")
def tokenizer():
    return AutoTokenizer.from_pretrained(DEFAULT_MODEL)


def test_a_version_1_seller_gets_the_default_reader_and_is_saved_as_version_3(stored):
    model = ChaiCriticModel.from_pretrained("seller")
    assert model.reader is Reader.from_pretrained()
    model.save_pretrained("again")
    assert ChaiCriticModel.from_pretrained("again").config.format_version == 3


@pytest.mark.parametrize("key", ["format_version", "script_version"])
def test_a_newer_version_is_refused(key, stored):
    for path, load in [
        ("proposals/shard-000000/utterances.json", lambda: list(read_shards(Path("proposals")))),
        ("proposer/chai_proposer.json", lambda: ChaiCriticModel.from_proposer("proposer")),
        ("seller/config.json", lambda: ChaiCriticModel.from_pretrained("seller")),
    ]:
        Path(path).write_text(json.dumps(json.loads(Path(path).read_text()) | {key: 99}))
        with pytest.raises(ValueError, match="upgrade chai-hf"):
            load()
