"""The Python examples of the README and the docs, run as they stand."""

import re
import shutil

import pytest
from fastapi.testclient import TestClient
from support import ROOT, dialogue, offer, says

from chai_hf.data.rewards import dialogue_rewards
from chai_hf.data.transitions import dialogue_transitions
from chai_hf.evaluation.arena import make_scenarios, play
from chai_hf.evaluation.sellers import SCRIPTED_SELLERS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")), *sorted((ROOT / "model_cards").glob("*.md"))]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run_page(name):
        names = {}
        for example in re.findall(r"^```python\n(.*?)^```", (ROOT / name).read_text(encoding="utf-8"), re.S | re.M):
            exec(example, names)
        return names

    return run_page


def test_readme(run, shipped_seller, capsys):
    reply = run("README.md")["reply"]
    assert 140 <= reply["price"] <= 180 and reply["content"] in capsys.readouterr().out


def test_using(run, shipped_seller):
    names = run("docs/using.md")
    assert [reply["price"] for reply in names["replies"]] == [names["reply"]["price"]] * 2
    assert (names["sale"]["status"], names["sale"]["agreed_price"]) == ("sold", 130)


def test_hugging_face(run, shipped_seller):
    assert run("docs/hugging-face.md")["seller"](dialogue("Would you take 120?"))["price"] > 120


def test_owners_rules(run, shipped_seller):
    reply = run("docs/owners-rules.md")["reply"]
    assert reply["type"] == "message" and "I make formal offers myself" in str(reply["filtered"])


def test_wording(run, shipped_seller):
    names = run("docs/wording.md")
    assert "scratch" in names["free"]["content"] and '"' not in names["free"]["content"]
    assert names["reply"]["content"].startswith("A small scratch on the top.")


def test_training(run, shipped_seller, tmp_path):
    with pytest.warns(UserWarning, match="counters"):
        names = run("docs/training.md")
    assert names["trainer"].state.global_step == 50 and names["estimate"]["low"] < names["estimate"]["high"]
    assert (tmp_path / "my-critic/model.safetensors").is_file()


def test_serving(run, shipped_seller):
    with TestClient(run("docs/serving.md")["app"]) as client:
        assert client.get("/health").is_success and client.get("/metrics").status_code == 401


def test_own_logs(run, tmp_path):
    shutil.copy(ROOT / "tests/data/chats_export.csv", tmp_path / "chats.csv")
    assert len(run("docs/own-logs.md")["dialogues"]) == 3


def test_architecture(run):
    names = run("docs/architecture.md")
    sold = dialogue("100?", says("I could do $150."), offer(90), {"role": "seller", "type": "accept"})
    assert dialogue_rewards(dialogue_transitions(sold), names["quick_sale"]) == [-0.2, 5.0]
    scenarios = make_scenarios([dialogue() | {"buyer_target": 150}], 1, 0, 0.0)
    assert play(SCRIPTED_SELLERS["hold_firm"], names["one_offer"], scenarios)[0]["sold_price"] == 150


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]


def test_reader(run, shipped_seller):
    assert run("docs/reader.md")["reply"]["status"] == "agreed"


def test_chat_model(run, shipped_seller):
    assert run("docs/chat-model.md")["chat"].style == "warm and brief"
