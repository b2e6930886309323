import pytest
from support import dialogue, offer, says

from chai_hf.data.holdout import is_held_out
from chai_hf.data.rewards import dialogue_rewards, get_reward
from chai_hf.data.transitions import dialogue_transitions
from chai_hf.dialogue.moves import Move
from chai_hf.dialogue.state import Act

ACCEPT = {"role": "seller", "type": "accept"}
DEAL = dialogue("100?", says("$160."), "110?", says("Now it's $170."), offer(135), ACCEPT) | {"buyer_target": 126}
OPEN = dialogue("100?", says("$160."), "110?", says("$150."))


def rewards(row, name="revenue", abandoned="no_deal"):
    return dialogue_rewards(dialogue_transitions(row, abandoned), get_reward(name, 20))


def test_a_transition_for_each_seller_turn_at_floor_zero():
    transitions = dialogue_transitions(DEAL)
    assert [item.move for item in transitions] == [Move(Act.ASK, 160), Move(Act.ASK, 170), Move(Act.ACCEPT, 135)]
    assert [(item.state.bid, item.done, item.state.listing.floor) for item in transitions] == [
        (100, False, 0),
        (110, False, 0),
        (135, True, 0),
    ]


@pytest.mark.parametrize(
    "name, deal, failure",
    [
        ("revenue", [0, 0, 7.5], -20),
        ("deal_only", [0, 0, 10], -20),
        ("utility", [0, 0, 7.5], 0),
        ("fairness", [0, 0, 9], -20),
        ("no_raising", [0, -10, 7.5], -20),
    ],
)
def test_rewards(name, deal, failure):
    assert rewards(DEAL, name) == pytest.approx(deal)
    assert rewards(OPEN | {"outcome": "no_deal"}, name) == [0, failure]


def test_an_unknown_result_is_no_failure():
    assert rewards(OPEN) == rewards(OPEN | {"outcome": "no_deal"}, abandoned="unknown") == [0]
    assert rewards(OPEN | {"outcome": "deal", "sold_price": 144}) == [0, 8]


def test_a_users_own_reward(tmp_path):
    (tmp_path / "mine.py").write_text("def brief(transition):\n    return -1\n")
    assert rewards(DEAL, f"{tmp_path}/mine.py:brief") == [-1, -1, -1]
    with pytest.raises(ValueError, match="is unknown; use revenue"):
        get_reward("profit", 20)
    with pytest.raises(ValueError, match="not finite"):
        rewards(DEAL, lambda transition: float("nan"))


def test_listings_are_held_out_whole():
    held = [is_held_out(dialogue(title=f"Desk {number}"), 0.2) for number in range(1000)]
    assert 150 < sum(held) < 250
    assert held == [is_held_out(dialogue("Hi", title=f"Desk {number}"), 0.2) for number in range(1000)]
