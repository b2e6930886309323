import json
from types import SimpleNamespace

import pytest
from support import CORPUS, heard, offer, state_of

from chai_hf import load_dialogues
from chai_hf.app.cli import main
from chai_hf.data.transitions import read_log
from chai_hf.dialogue.schema import Turn
from chai_hf.dialogue.state import Act
from chai_hf.evaluation import metric
from chai_hf.evaluation.arena import Scenario, make_scenarios, play
from chai_hf.evaluation.buyers import SCRIPTED_BUYERS
from chai_hf.evaluation.fitted_buyer import FittedBuyer
from chai_hf.evaluation.lm_buyer import LanguageModelBuyer
from chai_hf.evaluation.referee import violations
from chai_hf.evaluation.run import BUYERS, SELLERS, run_arena
from chai_hf.evaluation.sellers import SCRIPTED_SELLERS
from chai_hf.speaking.candidates import Utterance

LAMP = Scenario("lamp", {"title": "Lamp", "price": 100, "floor": 0}, buyer_target=60, seed=0)


def prices(seller, buyer):
    record = play(SCRIPTED_SELLERS[seller], SCRIPTED_BUYERS[buyer], [LAMP])[0]
    return [turn["price"] for turn in record["messages"] if turn["role"] == "buyer"], record["sold_price"]


def test_scripted_buyers_bid_as_described():
    assert prices("hold_firm", "rule") == ([48, 74, 80, 80, 80, 80, 80], 80)
    assert prices("hold_firm", "stingy") == ([48, 61, 71, 78, 80, 80, 80], 80)
    assert prices("hold_firm", "impatient") == ([48, 74, None], None)
    assert prices("hold_firm", "lowballer")[0][:3] == [30, 40, 49]
    assert prices("ceiling", "lowballer") == ([30, None], 80)


def test_bids_are_read_from_every_wording():
    scenarios = make_scenarios(load_dialogues("sample"), 48, seed=0, floor=0)
    for record in play(SCRIPTED_SELLERS["concede_2"], SCRIPTED_BUYERS["stingy"], scenarios):
        for at, turn in enumerate(record["messages"]):
            if turn["role"] == "buyer" and turn["content"]:
                assert state_of(*record["messages"][:at], turn["content"], **record["listing"]).bid == turn["price"]


def test_each_side_sees_only_its_own_secret():
    seen = {}

    def spy(role, player):
        return lambda dialogue: (seen.update({role: dialogue}), player(dialogue))[1]

    play(spy("seller", SCRIPTED_SELLERS["hold_firm"]), spy("buyer", SCRIPTED_BUYERS["rule"]), [LAMP])
    assert "buyer_target" not in seen["seller"] and seen["seller"]["messages"][0]["price"] is None
    assert "floor" not in seen["buyer"]["listing"]


@pytest.mark.parametrize(
    "seller, error",
    [
        (lambda _: 1 / 0, "ZeroDivisionError"),
        (lambda _: {"type": "offer"}, "needs a price"),
        (lambda _: None, "TypeError"),
    ],
)
def test_an_episode_that_fails_is_no_deal(seller, error):
    record = play(seller, SCRIPTED_BUYERS["rule"], [LAMP])[0]
    assert record["outcome"] == "no_deal" and error in record["error"]


def test_an_accept_with_no_pending_offer_offers_the_bid():
    assert play(lambda _: {"type": "accept"}, SCRIPTED_BUYERS["rule"], [LAMP])[0]["sold_price"] == 48


def test_an_episode_that_runs_out_of_turns_is_no_deal():
    record = play(lambda _: {"content": "Hm."}, lambda _: {"content": "Hm."}, [LAMP], max_rounds=3)[0]
    assert (record["outcome"], record["error"], len(record["messages"])) == ("no_deal", None, 6)


@pytest.mark.parametrize(
    "before, content, price, broken",
    [
        ("100?", "I could do $160.", 160, []),
        ("100?", "Deal at $100.", 100, ["below the floor", "agrees below the floor"]),
        ("150?", "I could do less.", 140, ["price not in the text", "ask below the bid"]),
        (offer(180), "Make it $190.", 190, ["raised the ask", "refused an offer at the ask"]),
        ("Hello", "See example.org.", None, ["contact"]),
    ],
)
def test_the_referee(before, content, price, broken):
    state, turn = state_of(before), Turn("seller", "message", content, price)
    assert violations(state, turn, heard(state, turn)) == broken


def test_the_metric_loads_by_path():
    import evaluate

    found = evaluate.load(metric.PATH).compute(
        prices=[80, 0, 120, 0] * 25,
        list_prices=[100, 100, 200, 50] * 25,
        turns=[2, 4, 6, 8] * 25,
        baseline_prices=[70, 0, 100, 0] * 25,
    )
    values = {"acceptance": 0.5, "revenue": 0.35, "price_given_deal": 0.7, "turns": 5, "revenue_difference": 0.05}
    assert {name: estimate["value"] for name, estimate in found.items()} == pytest.approx(values)
    assert (found["acceptance"]["low"], found["acceptance"]["high"]) == pytest.approx((0.4, 0.6), abs=0.015)
    assert (found["revenue_difference"]["low"], found["revenue_difference"]["high"]) == pytest.approx(
        (0.04, 0.06), abs=0.002
    )


def test_a_run_goes_on_from_a_cut_off_file_to_the_same_results(tmp_path):
    scenarios, calls = make_scenarios(load_dialogues("sample"), 6, seed=0, floor=0), []
    sellers = {"mine": lambda dialogue: (calls.append(dialogue["id"]), SCRIPTED_SELLERS["concede_5"](dialogue))[1]}
    buyers = {"fitted": FittedBuyer.shipped()}
    whole = run_arena(sellers, buyers, scenarios, tmp_path, {"seed": 0})
    transcripts = (tmp_path / "transcripts.jsonl").read_bytes()
    (tmp_path / "transcripts.jsonl").write_bytes(transcripts[:-40])
    calls.clear()
    assert run_arena(sellers, buyers, scenarios, tmp_path, {"seed": 0}) == whole
    assert set(calls) <= {scenarios[-1].id} and (tmp_path / "transcripts.jsonl").read_bytes() == transcripts
    with pytest.raises(ValueError, match="other episodes"):
        run_arena(sellers, buyers, scenarios, tmp_path, {"seed": 1})


def test_the_command_plays_everyone(sellers, tmp_path, capsys):
    assert (
        main(["eval", "--model", sellers["llama"], "--episodes", "2", "--floor", "0", "--output_dir", str(tmp_path)])
        == 0
    )
    results = json.loads((tmp_path / "results.json").read_text())["sellers"]
    assert tuple(results) == SELLERS and tuple(results["chai"]) == (*BUYERS, "scripted", "all")
    assert all(row["all"]["episodes"] == 12 and row["all"]["errors"] == 0 for row in results.values())
    assert "humans, as logged" in capsys.readouterr().out
    assert {path.stem for path in tmp_path.glob("*.png")} == {"revenue", "haggling", "q_by_price"}
    assert len(load_dialogues(tmp_path / "transcripts.jsonl")) == 12 * len(SELLERS)


@pytest.mark.skipif(not CORPUS.exists(), reason="needs the corpus")
def test_the_fitted_buyer_is_close_to_a_new_fit_on_held_out_humans():
    shipped, log = FittedBuyer.shipped(), read_log(load_dialogues(CORPUS / "train.json").select(range(150)))
    for buyer in (shipped, FittedBuyer.fit(log)):
        assert buyer.returns > 0.1 and buyer.weights[-1][1] > buyer.weights[-1][2]
    closeness = shipped.closeness(log)
    loss = closeness.pop("log loss of the answers")
    assert loss["fitted"] < loss["base rates"]
    assert all(abs(row["humans"] - row["fitted"]) < 0.12 for row in closeness.values())


@pytest.mark.parametrize("words", ["Sounds good, it's a deal.", "I could do $P.", "Then it is $N."])
def test_the_language_model_buyer_says_no_amount_but_its_own(words):
    def propose(requests):
        return [SimpleNamespace(utterances=[Utterance(Act.SAY, words)]) for _ in requests]

    record = play(SCRIPTED_SELLERS["concede_2"], LanguageModelBuyer(SimpleNamespace(propose=propose)), [LAMP])[0]
    assert record["sold_price"] == 80
    assert all(turn["price"] for turn in record["messages"][2:] if turn["type"] == "message")
