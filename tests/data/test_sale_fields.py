"""Fees, facts for after the deal, rivals and the owner's turns, through every kind of source."""

import pandas as pd
import pytest
from logs import load, table
from support import DESK

from chai_hf import Reading, load_dialogues
from chai_hf.data.load import read_dialogues
from chai_hf.data.transitions import dialogue_transitions, read_log
from chai_hf.dialogue.moves import Move, legal_moves
from chai_hf.dialogue.schema import parse_dialogue
from chai_hf.dialogue.state import Act
from chai_hf.evaluation.arena import make_scenarios

ADDED = {
    "id": "desk-7",
    "fees": {"delivery": 25, "shipping": 0},
    "after_deal": ["The address is 5 Hill Street."],
    "reserved_for": "a1",
    "best_bid": 150,
}
SALE = {
    "id": "a1",
    "listing": DESK | ADDED | {"floor": 140},
    "messages": [
        {"role": "buyer", "content": "100?", "price": 100},
        {"role": "seller", "content": "170.", "price": 170},
        {"role": "seller", "by": "owner", "content": "130 is fine.", "price": 130},
        {"role": "buyer", "content": "120?", "price": 120},
        {"role": "seller", "content": "130.", "price": 130},
    ],
    "sold_price": 130,
}


def silent(*_):
    return Reading()


def test_the_fields_outlive_every_way_of_storing_a_data_set(tmp_path):
    loaded = load_dialogues([SALE, SALE | {"id": "a2", "listing": DESK}])
    assert parse_dialogue(loaded[0]) == parse_dialogue(SALE | {"listing": SALE["listing"] | {"available": True}})
    assert [loaded[1]["listing"][name] for name in ADDED] == [None, None, [], None, None]
    loaded.to_json(tmp_path / "chats.jsonl")
    loaded.to_parquet(tmp_path / "chats.parquet")
    loaded.save_to_disk(tmp_path / "chats")
    for source in (loaded, loaded.to_pandas(), *tmp_path.iterdir()):
        assert read_dialogues(source)[0] == list(loaded)


def test_a_table_has_them_as_columns(tmp_path):
    rows = [[turn["role"], turn.get("by"), turn["content"], turn["price"]] for turn in SALE["messages"]]
    cells = {"Item ID": "desk-7", "Delivery fee": "$25.00", "shipping_fee": "Free", "Fees": "12.40", "floor": 140}
    cells |= {"After deal": ADDED["after_deal"][0], "description": DESK["description"], "sold_price": 130}
    records = table("role,by,content,price", rows, **cells)
    records[0]["best_bid"], records[-1]["best_bid"], records[-1]["reserved_for"] = 145, 150, "a1"
    loaded, report = load(tmp_path, records)
    assert loaded == read_dialogues([SALE])[0] and not report.faults


@pytest.mark.parametrize("shape", [list, pd.json_normalize])
def test_turn_rows_with_a_nested_listing(shape):
    head = {"dialogue_id": "a1", "listing": SALE["listing"], "sold_price": 130}
    assert read_dialogues(shape([head | turn for turn in SALE["messages"]]))[0] == read_dialogues([SALE])[0]


def test_only_the_field_makes_a_turn_the_owners(tmp_path):
    rows = [("buyer", "owner", "by: owner, 10"), ("owner", "", "No."), ("seller", "bot", "No."), ("me", "Owner", "Ok")]
    (row,), _ = load(tmp_path, table("role,by,content", rows))
    assert [turn["by"] for turn in row["messages"]] == [None, None, None, "owner"]


def test_a_fee_that_cannot_be_read_costs_only_itself(tmp_path):
    (row,), report = load(tmp_path, table("role,content", [("buyer", "Hi")], shipping_fee="Calculated"))
    assert row["listing"]["fees"] is None and "column 'shipping_fee'" in report.fault_lines()[0]


@pytest.mark.parametrize("own", [{"fees": "5%"}, {"fees": {"paypal": 3}}, {"id": {"$oid": "7"}}, {"best_bid": "Ann"}])
def test_a_version_1_record_that_used_a_key_for_something_else_still_opens(own):
    (row,), report = read_dialogues([SALE | {"format_version": 1, "listing": DESK | own}])
    (name,) = own
    assert row["listing"][name] is None and f"listing's {name} could not be read" in report.format()


def test_an_owners_price_below_the_floor_is_a_move_and_no_floor_in_training():
    (logged,) = read_log(read_dialogues([SALE])[0], silent)
    transitions = dialogue_transitions(logged)
    assert [item.move.price for item in transitions] == [170, 130, 130]
    assert {item.state.floor for item in transitions} == {0} and not logged.states[0].listing.after_deal
    assert Move(Act.AGREE, 120) in legal_moves(transitions[-1].state)


def test_a_buyer_who_lost_the_item_to_another_is_no_failure():
    lost = SALE | {"id": "a2", "sold_price": None, "outcome": "no_deal"}
    own, other = read_log(read_dialogues([lost | {"id": "a1"}, lost])[0], silent)
    assert (own.outcome, other.outcome) == ("no_deal", "unknown")
    assert Move(Act.ASK, 180) in legal_moves(other.states[1])


def test_the_arena_plays_a_logged_listing_with_no_rivals():
    (scenario,) = make_scenarios(read_dialogues([SALE])[0], 1, 0, None)
    assert not scenario.listing.keys() & {"reserved_for", "best_bid", "after_deal"}
