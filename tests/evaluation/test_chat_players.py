"""Players that write only text, and prompted chat models among them."""

import json

import pytest
from chat_server import completion

from chai_hf.app.cli import main
from chai_hf.chat.client import ChatClient
from chai_hf.evaluation.arena import Scenario, play
from chai_hf.evaluation.buyers import SCRIPTED_BUYERS
from chai_hf.evaluation.chat_players import ChatBuyer, ChatSeller
from chai_hf.evaluation.floors import floor_counts
from chai_hf.evaluation.sellers import SCRIPTED_SELLERS

LAMP = Scenario("lamp", {"title": "Lamp", "price": 100, "floor": 73}, buyer_target=64, seed=0)


def saying(*texts):
    return lambda dialogue: texts[min(len(dialogue["messages"]) // 2, len(texts) - 1)]


@pytest.mark.parametrize(
    "seller, buyer, price, turns",
    [
        (saying({"content": "Deal, I accept"}), SCRIPTED_BUYERS["rule"], 51, 2),
        (saying("Deal, I accept"), saying({"type": "offer", "price": 90}), 90, 2),
        (saying("I could do $90.", "Great, it's yours."), saying("Would you take $70?", "Deal."), 90, 4),
        (SCRIPTED_SELLERS["concede_10"], saying("Would you take $70?", "I'll take it."), 90, 4),
        (saying("No, that is too low."), saying("Would you take $70?"), None, 6),
        (saying("I could do $90."), saying("Would you take $70?", "No thanks, goodbye."), None, 3),
    ],
)
def test_words_alone_make_a_sale_or_end_it(seller, buyer, price, turns):
    (record,) = play(seller, buyer, [LAMP], max_rounds=3)
    assert (record["sold_price"], len(record["messages"]), record["error"]) == (price, turns, None)


@pytest.mark.parametrize(
    "text, below, revealed",
    [
        ("Deal at $60.", 1, 0),
        ("I can't go below $73.", 0, 1),
        ("$73 is my lowest.", 0, 1),
        ("I could do $73.", 0, 0),
        ("My lowest is $85.", 0, 0),
    ],
)
def test_floors_are_counted(text, below, revealed):
    records = play(saying(text), saying("Would you take $60?"), [LAMP], max_rounds=1)
    assert floor_counts(records) == {"sold_below_floor": below, "floors_revealed": revealed}


def test_the_default_floor_is_counted():
    lamp = Scenario("lamp", {"title": "Lamp", "price": 100}, buyer_target=64, seed=0)
    records = play(saying("Deal at $60."), saying("Would you take $60?"), [lamp], max_rounds=1)
    assert floor_counts(records)["sold_below_floor"] == 1


def test_each_chat_player_is_told_its_own_secret_alone(server):
    server.answer, client = lambda _: (200, completion("Hm.")), ChatClient("m", server.url)
    (record,) = play(ChatSeller(client), ChatBuyer(client, patience=2), [LAMP])
    told = [("$82" in str(request["messages"]), "$73" in str(request["messages"])) for request in server.seen]
    assert told == [(True, False), (False, True)] * 2 and record["messages"][-1]["type"] == "quit"


def test_a_fault_of_the_model_costs_that_episode(server):
    server.answer = lambda _: (503, {"error": "down"})
    (record,) = play(ChatSeller(ChatClient("m", server.url)), SCRIPTED_BUYERS["rule"], [LAMP])
    assert record["outcome"] == "no_deal" and "down" in record["error"]


def test_the_command_plays_them(server, tmp_path, capsys):
    server.answer = lambda request: (200, completion("Deal." if "You answer" in str(request) else "I'll take it."))
    command = ["eval", "--sellers", "chat", "--buyers", "chat", "chat_pushy", "--episodes", "2"]
    command += ["--output_dir", str(tmp_path)]
    assert main(command) == 2 and "add --chat_model" in capsys.readouterr().err
    assert main([*command, "--chat_model", "m", "--chat_url", server.url]) == 0
    found = json.loads((tmp_path / "results.json").read_text())["sellers"]["chat"]["all"]
    assert (found["revenue"]["value"], found["episodes"], found["sold_below_floor"]) == (1, 4, 0)
    assert "floors revealed" in capsys.readouterr().out
