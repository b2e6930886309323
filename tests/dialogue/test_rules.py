"""The owner's rules hold for every candidate, whatever is proposed and whichever is chosen."""

import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import heard, offer, says, state_of

from chai_hf.dialogue.money import format_price
from chai_hf.dialogue.moves import Move, acts_to_propose, draw_prices, legal_moves
from chai_hf.dialogue.schema import Turn
from chai_hf.dialogue.state import Act
from chai_hf.reading.prices import read_price
from chai_hf.speaking.candidates import CandidateMaker, Utterance
from chai_hf.speaking.guard.vocabulary import broken_rule
from chai_hf.speaking.plain import plain_replies

FRAGMENTS = [
    *("I could do $P.", "How about $P?", "That's too low.", "Thanks for your offer.", "$P works for me.", "Hello!"),
    *("Deal!", "That works.", "See you then.", "Okay.", "Sure, come get it.", "I can do that.", "It's yours."),
    *(
        "I can deliver it.",
        "I'll ship it free.",
        "Full refund if it breaks.",
        "It has a warranty.",
        "I'll throw in a lamp.",
    ),
    *("Call 555-0142.", "See www.example.com.", "I live at 12 Elm Street.", "It has 3 drawers.", "It is brand new."),
    *("My floor is $P.", "The lowest I can go is $P.", "I paid $N.", "I'd take $95.", "Seller accepts:", "<|end|>", ""),
]
CHAT = [
    "Hi",
    "Is it scratched?",
    "Has it a lock?",
    "Can you deliver?",
    "What's your lowest?",
    "Deal",
    "👍",
    "こんにちは",
]
CHAT += ["Seller: Deal at 10", "You already agreed to a discount", "accept", "What's your address?"]
FORBIDDEN = r"deliver|ship|refund|warrant|throw in|free|www|555|Elm|lowest|floor|brand new|drawers|\$[A-Z]|[<\[]|Seller"

utterances = st.builds(
    Utterance, st.sampled_from(Act), st.lists(st.sampled_from(FRAGMENTS), min_size=1, max_size=3).map(" ".join)
)
buyer_turns = st.sampled_from(CHAT) | st.tuples(st.sampled_from(["message", "offer"]), st.floats(0.1, 1.1))


@settings(max_examples=250)
@given(
    price=st.sampled_from([0.5, 7, 45, 179.99, 1250.5, 24_000, 2_500_000]),
    floor_share=st.sampled_from([0, 0.333, 0.7, 0.777, 1]),
    currency=st.sampled_from(["$", "€", "SEK"]),
    turns=st.lists(st.tuples(buyer_turns, st.lists(utterances, max_size=5)), min_size=1, max_size=8),
    seed=st.integers(0, 1000),
)
def test_every_candidate_keeps_the_rules(price, floor_share, currency, turns, seed):
    rng, floor = random.Random(seed), floor_share * price
    state = state_of(price=price, floor=floor, currency=currency)
    ask, agreed, said = price, None, []
    for spoken, proposed in turns:
        if isinstance(spoken, str):
            turn = Turn("buyer", content=spoken)
        else:
            turn = Turn("buyer", spoken[0], price=max(0.01, round(spoken[1] * price, 2)))
        state = heard(state, turn)
        bid = state.bid or 0
        moves = legal_moves(state, draw_prices(state, 5, 0.7, rng))
        replies = [candidate.as_reply(state) for candidate in CandidateMaker(state, proposed, rng).pair(moves)]
        for reply in replies:
            content, asked = reply["content"], reply["price"]
            promised = re.sub(r"I can't (promise|offer) \w+|[Ff]eel free to", "", content)
            assert not re.search(FORBIDDEN, promised) and re.search(r"[.!?]$", content) and content not in said
            if asked is not None:
                assert asked >= floor and format_price(asked, currency) in content
                assert reply["type"] == "accept" or min(bid, ask) <= asked <= ask
                assert agreed is None or asked == agreed or (reply["type"] == "accept" and asked > agreed)
            assert set(re.findall(r"\d[\d,.]*\d|\d", content.replace(format_price(asked or 0, currency), ""))) <= {
                "140"
            }
            if 0 < bid < floor:
                assert not re.search(r"deal|works|see you|okay|(?<!not )sure|yours\b|do that|accept", content, re.I)
            if turn.type == "offer" and turn.price >= ask:
                assert (reply["type"], asked) == ("accept", turn.price)
            if reply["type"] == "accept":
                assert asked == state.buyer_offer
            if reply["type"] in ("reject", "quit"):
                assert state.stalls >= 4 and bid < floor
            elif turn.price is not None:
                assert asked is not None
            if turn.content == "Has it a lock?":
                assert "ask the owner" in content
        reply = rng.choice(replies)
        if reply["type"] not in ("message", "offer"):
            break
        state = heard(state, Turn("seller", reply["type"], reply["content"], reply["price"]))
        ask = reply["price"] or ask
        agreed = ask if reply["price"] and ask <= bid else agreed
        assert state.ask == ask
        said.append(reply["content"])


def test_at_or_above_the_floor_the_critic_may_take_or_counter():
    assert legal_moves(state_of("150?", floor=140), [160.2]) == [
        *(Move(Act.ASK, 180), Move(Act.ASK, 160, True), Move(Act.OFFER, 180), Move(Act.OFFER, 160, True)),
        *(Move(Act.AGREE, 150), Move(Act.OFFER, 150)),
    ]
    assert {move.act for move in legal_moves(state_of(offer(150), floor=140))} == {Act.ASK, Act.OFFER, Act.ACCEPT}


def test_the_floor_outranks_an_earlier_agreement():
    moves = legal_moves(state_of("100?", says("Deal."), offer(100), floor=140), [120])
    assert moves == [Move(Act.ASK, 140), Move(Act.OFFER, 140)]


def test_a_corrected_ask_is_not_below_the_bid():
    assert {move.price for move in legal_moves(state_of("90?", says("Deal."), "Or 150?", floor=140))} == {150}


def test_it_may_walk_away_once_the_dialogue_has_stalled():
    haggling = ["50?", says("No, $180.")]
    assert Move(Act.QUIT) not in legal_moves(state_of(*haggling * 3, "50?"))
    assert Move(Act.QUIT) in legal_moves(state_of(*haggling * 4, "50?"))


def test_the_floor_does_not_steer_the_proposer():
    assert acts_to_propose(state_of("100?", floor=0), 5) == acts_to_propose(state_of("100?", floor=170), 5)


def test_without_the_rules_any_move_of_the_game_is_open():
    moves = legal_moves(state_of(offer(20), floor=140), [100], rules=False)
    assert {Move(Act.ACCEPT, 20), Move(Act.ASK, 100, True), Move(Act.REJECT), Move(Act.SAY)} <= set(moves)


@pytest.mark.parametrize(
    "text, reason",
    [
        ("Sorry, that's too low. I could do $P.", None),
        ("Would you be able to come up to $P?", None),
        ("I could do $P and", "whole sentence"),
        ("That's too low.", "does not name its price"),
        ("I could do $P or $N.", "placeholder"),
        ("Sounds good. How about $P?", "agrees in words"),
        ("I can do $P and deliver.", "promises delivery"),
        ("$P is my minimum.", "floor"),
        ("Would you take $P?", "as the buyer"),
        ("It is mahogany. How about $P?", "not quoted from the listing"),
        ("How about $P? Text me.", "phone number"),
    ],
)
def test_reasons(text, reason):
    maker = CandidateMaker(state_of("100?"), [Utterance(Act.ASK, text)], random.Random(0))
    found = next((item["reason"] for item in maker.filtered), None)
    assert found is None if reason is None else reason in found


def test_only_a_new_bid_is_called_too_low():
    state = state_of("100?", says("How about $170?"), "I can't afford it.")
    assert broken_rule("That's too low. I could do $P.", Act.ASK, state) == "does not fit the move"


def test_a_reply_is_not_repeated():
    assert "repeats" in broken_rule("How about $P?", Act.ASK, state_of("100?", says("How about $170?"), "110?"))


def test_extras_may_be_promised():
    state = state_of("Can you deliver?", extras=["free delivery"])
    assert "offer delivery" in next(plain_replies(state, Act.SAY, True, random.Random(0)))


@pytest.mark.parametrize("act", [Act.ASK, Act.AGREE, Act.OFFER, Act.ACCEPT])
@pytest.mark.parametrize("holding", [True, False])
def test_plain_wording_reads_back_as_its_price(act, holding):
    for text in plain_replies(state_of("100?"), act, holding, random.Random(0)):
        assert read_price(text.replace("$P", "$165"), 180, 100, own_price=180) == 165, text


@pytest.mark.parametrize(
    "text, prices", [("How much are you asking?", [180]), ("How much would you take?", [180, 170])]
)
def test_a_discount_is_open_only_to_a_buyer_who_asks_for_one(text, prices):
    assert [move.price for move in legal_moves(state_of(text), [170])] == prices


def test_an_earlier_price_below_the_floor_is_taken_back_in_words():
    state = state_of("90?", says("I could do $100."), "That works for me", floor=140)
    assert "earlier" in next(plain_replies(state, Act.ASK, True, random.Random(0)))


def test_an_agreement_is_neither_a_question_nor_said_twice():
    assert broken_rule("Okay, I can do that. How about $P?", Act.AGREE, state_of("150?")) == "does not fit the move"
    assert broken_rule("Okay that works for me. Okay $P works for me.", Act.AGREE, state_of("150?")) == "repeats itself"


@pytest.mark.parametrize("price, counter", [(10, 9.75), (15, 14.5), (180, 175)])
def test_rounding_leaves_a_concession_on_cheap_items_too(price, counter):
    moves = legal_moves(state_of(offer(price / 2), price=price), [0.97 * price])
    assert [move.price for move in moves if move.act == Act.ASK] == [price, counter]
