"""A whole sale in the terminal."""

import io
import json
import sys

import pytest
from steady import SteadySeller

from chai_hf import load_dialogues
from chai_hf.app import commands
from chai_hf.app.cli import main


@pytest.fixture(scope="module")
def steady():
    return SteadySeller()


@pytest.fixture
def chat(steady, monkeypatch, capsys):
    def run(lines, *arguments):
        monkeypatch.setattr(commands, "_load_seller", lambda _: steady)
        monkeypatch.setattr(sys, "stdin", io.StringIO("\n".join(lines)))
        return main(["chat", *map(str, arguments)]), *capsys.readouterr()

    return run


def test_a_sale_goes_on_to_the_handover_and_is_saved_whole(chat, tmp_path):
    saved = tmp_path / "chats.jsonl"
    typed = ["Hello", "150, and I'll pay for delivery", "What's your address?", "Can you come at 7?"]
    typed += ["/owner Seven suits me.", "/accept"]
    status, out, _ = chat([*typed, "/quit", "Unread"], "--save", saved, "--listing_id", "desk-7")
    before, after = out.split("buyer: 150")
    assert status == 0 and before.startswith("Oak desk: $180, delivery $25")
    assert "Hill Street" not in before and "Hill Street" in after and "Unread" not in out
    assert '(status: agreed at $150; total: $175; handoff: arrange)\n  (for the owner: "Can you come at 7?")' in out
    assert "owner: Seven suits me.\n  (status: agreed at $150; total: $175)\n" in out
    assert out.endswith("Deal at $150, or $175 with delivery.\n")

    status, out, err = chat(["/offer 100", "I'm by the door"], "--listing", saved, "--save", saved)
    assert status == 1 and "only messages can follow" in err and "owner: Seven suits me." in out
    assert "(status: sold at $150; total: $175; handoff: arrange)" in out
    record = json.loads(saved.read_text())
    assert record["format_version"] == 2 and record["messages"][-2]["content"] == "I'm by the door"
    (row,) = load_dialogues(saved)
    assert (row["sold_price"], row["listing"]["id"], row["listing"]["fees"]["delivery"]) == (150, "desk-7", 25)
    assert [turn["content"] for turn in row["messages"] if turn["by"]] == ["Seven suits me."]


@pytest.mark.parametrize("line", ["/owner For you, 100.", "/owner /offer 100"])
def test_the_owner_may_go_below_the_floor(chat, line):
    assert chat([line, "/accept"], "--floor", 140)[1].endswith("Deal at $100.\n")


def test_the_flags_reach_the_listing(chat, steady):
    chat(["Hello"], "--fees", "shipping=8", "--after_deal", "Ring twice.", "--best_bid", 160)
    listing = steady.heard["listing"]
    assert (listing["fees"], listing["after_deal"], listing["best_bid"]) == ({"shipping": "8"}, ["Ring twice."], "160")


@pytest.mark.parametrize("name, sold", [("a1", True), ("a2", False)])
def test_only_the_holder_of_a_reservation_can_buy(chat, tmp_path, name, sold):
    (tmp_path / "new.json").write_text(json.dumps({"id": name, "listing": {"title": "Lamp", "price": 100}}))
    for given in (["--id", name], ["--listing", tmp_path / "new.json"]):
        assert ("Deal at" in chat(["/accept"], "--reserved_for", "a1", *given)[1]) == sold


@pytest.mark.parametrize(
    "lines, flags, message",
    [([], ["--fees", "25"], "like delivery=25"), ([], ["--fees", "tax=3"], "no extra"), (["/owner"], [], "needs the")],
)
def test_mistakes(chat, lines, flags, message):
    status, _, err = chat(lines, *flags)
    assert status and message in err
