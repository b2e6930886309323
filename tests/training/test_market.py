"""The critic with known values, on simulated markets. Bids are given in fields here, so no words are read."""

import random
from dataclasses import replace
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from support import dialogue, offer, says

from chai_hf import ChaiCriticConfig, ChaiCriticModel, ChaiTrainer, ChaiTrainingArguments, Reading, estimate_revenue
from chai_hf.data.holdout import shares_dialogues, sketch
from chai_hf.data.transitions import read_log
from chai_hf.dialogue.moves import draw_prices, legal_moves, lowest_counter
from chai_hf.dialogue.state import Act
from chai_hf.evaluation import markets
from chai_hf.evaluation.arena import play
from chai_hf.evaluation.markets import MARKETS, revenue, scenarios
from chai_hf.evaluation.sellers import PlainSeller
from chai_hf.model.config import SellerSettings
from chai_hf.model.critic.features import ACT, PRICE
from chai_hf.model.critic.scoring import best_moves, score_candidates
from chai_hf.reading.transcript import read_states
from chai_hf.speaking.candidates import Candidate
from chai_hf.training.buyers.imagined import LoggedBuyers
from chai_hf.training.buyers.model import ACCEPT, LEAVE, RAISE, STAND, answers, groups
from chai_hf.training.buyers.signs import BuyerSigns, Surprises
from chai_hf.training.configs import parse_with_config
from chai_hf.training.critic import choice
from chai_hf.training.critic.preparation import prepare_table
from chai_hf.training.proposer.train import ProposerArguments
from chai_hf.training.recipe import RecipeArguments

TEXT = {"model_type": "gpt2", "n_embd": 8, "n_layer": 1, "n_head": 1, "vocab_size": 8}
TEXT |= {"bos_token_id": 0, "eos_token_id": 0}
CLASSES = (RecipeArguments, ProposerArguments, SellerSettings, ChaiTrainingArguments)
MARKET = MARKETS["reciprocal"]


def no_words(turn, context):
    return Reading()


def bid(price):
    return {"role": "buyer", "price": price}


def state_after(*turns, **listing):
    return read_states(dialogue(*turns, **({"floor": 0, "pace": "fast"} | listing)), no_words)[-1]


def log_of(market, count):
    return play(markets._MixedHabits(), replace(market, logging=True), scenarios(count, 0))


def untrained():
    torch.manual_seed(0)
    model = ChaiCriticModel(ChaiCriticConfig(TEXT, known_values=True, lowest_price_share=0, head_size=32))
    model.reader = no_words
    return model


def arguments(folder, **given):
    settings = {"max_steps": 200, "learning_rate": 0.01, "tau": 0.2, "cql_alpha": 0.1, "no_deal_penalty": 0}
    settings |= {"num_utterances": 0, "price_draws": 1, "imagined_dialogues": 800, "per_device_train_batch_size": 128}
    return ChaiTrainingArguments(str(folder), save_strategy="no", disable_tqdm=True, **(settings | given))


def played(model, pace, count=150):
    def seller(dialogues):
        return PlainSeller(model, pace)(dialogues)

    seller.batched = seller.knows_bids = True
    return play(seller, MARKET, scenarios(count, 1))


@pytest.fixture(scope="module")
def log():
    return log_of(MARKET, 500)


@pytest.fixture(scope="module")
def model(log, tmp_path_factory):
    trainer = ChaiTrainer(untrained(), arguments(tmp_path_factory.mktemp("critic")), log)
    trainer.train()
    return trainer.model.eval()


def test_it_learns_the_market_and_the_estimate_finds_its_revenue(model, log):
    earned, (logged, best) = revenue(played(model, "fast")), MARKET.marks(scenarios(150, 1))
    assert (earned - logged) / (best - logged) > 0.75
    with pytest.warns(UserWarning, match="trained on these dialogues"):
        estimate = estimate_revenue(SimpleNamespace(model=model, reader=no_words), log)
    assert estimate["low"] < estimate["revenue"] < estimate["high"]
    assert estimate["revenue"] == pytest.approx(earned, abs=0.06) and estimate["logged"] == pytest.approx(revenue(log))


def test_a_patient_seller_takes_no_bid_below_what_the_item_is_worth(model):
    prices = [row["sold_price"] / row["listing"]["price"] for row in played(model, 0.85, 60) if row["sold_price"]]
    assert prices and min(prices) >= 0.85


def test_what_is_known_is_scored_exactly():
    state = state_after(offer(90), pace="patient")
    moves = [Candidate(move, "") for move in legal_moves(state, [150], rules=False)]
    scores = score_candidates(untrained(), state, moves, torch.zeros(1, 8))
    by_act = {item.move.act: score for item, score in zip(moves, scores, strict=True)}
    assert (by_act[Act.ACCEPT], by_act[Act.REJECT], by_act[Act.QUIT]) == (5, 6, 6)
    assert 5 < by_act[Act.ASK] < 10 * 150 / 180


@pytest.mark.parametrize("price", [20, 60, 100, 140])
def test_a_formal_bid_gets_the_price_that_it_would_in_words(model, price):
    worded, formal = best_moves(model, [(state_after(turn), random.Random(0)) for turn in (bid(price), offer(price))])
    assert worded.price == formal.price and (price > 100 or worded.act == Act.ASK)


def test_prices_span_the_whole_gap():
    for floor, low in ((0, 100), (140, 140)):
        prices = draw_prices(state_after(bid(100), floor=floor), 8, 0, random.Random(0))
        assert [int(8 * (price - low) / (180 - low)) for price in prices] == list(range(8))


@pytest.mark.parametrize(
    "turns, result, expected",
    [
        ([says("", 170), bid(120), says("", 150), bid(150)], {"outcome": "deal", "sold_price": 150}, [RAISE, ACCEPT]),
        ([says("", 170), bid(100), says("", 170)], {"outcome": "no_deal"}, [STAND, LEAVE]),
        ([says("", 170)], {}, []),
        ([says("", 170)], {"outcome": "deal", "sold_price": 170}, [ACCEPT]),
        ([says("", 170), {"role": "buyer", "content": "no"}, says("", 100)], {"outcome": "no_deal"}, [STAND]),
        ([says("", 170), {"role": "seller", "type": "quit"}], {}, []),
        ([says("", 100)], {"outcome": "no_deal"}, []),
    ],
)
def test_the_answers_to_counters(turns, result, expected):
    assert [item.choice for item in answers(read_log([dialogue(bid(100), *turns) | result], no_words))] == expected


@pytest.mark.parametrize("telling", [True, False])
def test_words_count_only_where_they_foretell(telling):
    market, rng = MARKETS["keen_or_browsing"], np.random.default_rng(0)

    def reader(turn, context):
        keen = telling and turn.content.startswith(market.kinds[0].words)
        return Reading(embedding=rng.normal(0, 0.2, 16) + np.eye(16)[0] * keen)

    log = read_log(log_of(market, 300), reader)
    words = BuyerSigns.fit(answers(log), Surprises.of(answers(log), groups(log))).whole
    keen, other = (
        np.mean([words(read_states(dialogue(bid(100) | {"content": kind.words[0]}), reader)[-1]) for _ in range(9)], 0)
        for kind in market.kinds
    )
    assert keen[0] < other[0] - 1 if telling else not (keen.any() or other.any())


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_log_that_cannot_support_an_estimate_says_so(model, log):
    seller = SimpleNamespace(model=model, reader=no_words)
    with pytest.warns(UserWarning, match="only \\d+ counters"):
        estimate = estimate_revenue(seller, log[:5])
    assert (estimate["low"], estimate["high"], estimate["revenue"]) == (0, 1, estimate["logged"])
    holding = markets.Habit(0, 1, 3).__call__
    narrow = play(type("Firm", (), {"knows_bids": True, "__call__": staticmethod(holding)})(), MARKET, scenarios(99, 2))
    with pytest.warns(UserWarning, match="unlike those in the log"):
        estimate = estimate_revenue(seller, narrow)
    assert estimate["high"] - estimate["low"] > 0.5
    with pytest.raises(ValueError, match="known result"):
        estimate_revenue(seller, [dialogue(bid(100))])


def test_a_sketch_tells_a_training_log_from_another(log):
    first, second = read_log(log[:300], no_words), read_log(log[300:], no_words)
    assert shares_dialogues(sketch(first), first[:40]) and not shares_dialogues(sketch(first), second)
    assert not shares_dialogues("", first)


def test_the_choice_leaves_a_bad_setting_and_keeps_what_is_pinned(log, tmp_path, monkeypatch):
    monkeypatch.setattr(choice, "OPTIONS", ({"cql_alpha": 0.1, "n_step": 3},))
    args = arguments(tmp_path, cql_alpha=300.0, max_steps=100, imagined_dialogues=0)
    found = choice.choose_settings(untrained(), read_log(log, no_words), args, ["cql_alpha"])
    assert found["chosen"] == {"cql_alpha": 0.1} and "more than the first" in choice.format_choice(found)
    small = choice.choose_settings(untrained(), read_log(log[:30], no_words), args, ["cql_alpha"])
    assert small["chosen"] == {"cql_alpha": 300} and "a comparison needs" in small["why"]


@pytest.mark.parametrize(
    "flags, free",
    [
        ("--config seller", []),
        ("--config seller --choose cql_alpha n_step", ["cql_alpha", "n_step"]),
        ("--config seller --choose none", []),
        ("--config paper", []),
    ],
)
def test_settings_are_chosen_only_on_request(flags, free):
    recipe, _, settings, _ = parse_with_config(CLASSES, flags.split())
    assert recipe.choose == free and settings.known_values == ("paper" not in flags)


def test_training_backs_up_over_no_counter_that_the_rule_on_raises_forbids(tmp_path):
    caved = dialogue(bid(100), says("", 170), bid(101), says("", 120), bid(120)) | {
        "outcome": "deal",
        "sold_price": 120,
    }
    table = prepare_table(untrained(), [caved], arguments(tmp_path, imagined_dialogues=0, num_prices=30), True)
    first, following = (table[0][name] for name in ("candidates", "next_candidates"))
    opening, later = (
        {round(180 * row[PRICE].item()) for row in rows if row[ACT] == Act.ASK} for rows in (first, following)
    )
    assert min(opening) < 120 and later <= {168, 169, 170} and 170 in later


def test_imagined_sellers_keep_the_rule_on_raises(log):
    dialogues = LoggedBuyers(read_log(log, no_words), words=False).imagine(100)
    steps = [pair for logged, _ in dialogues for pair in pairwise(logged.states) if pair[1].turns[-1].role == "seller"]
    assert sum(after.ask < before.ask for before, after in steps) > 50
    assert all(after.ask >= lowest_counter(before) for before, after in steps)


@pytest.mark.parametrize("name", ["reciprocal", "demanding", "keen_or_browsing"])
def test_the_rule_on_raises_costs_the_best_script_under_a_hundredth(name):
    free, bound = (MARKETS[name].best_revenue(scenarios(500, 1), rule) for rule in (False, True))
    assert free - bound < 0.01
