"""The rules on money and secrets hold whatever a reader says."""

import random

from hypothesis import given, settings
from hypothesis import strategies as st
from scripted import after

from chai_hf import Amount, Question, Reading
from chai_hf.dialogue.moves import draw_prices, legal_moves
from chai_hf.dialogue.reading import ALERTS, CONDITIONS, INTENTS, PURPOSES, QUESTIONS
from chai_hf.dialogue.replay import advance
from chai_hf.dialogue.schema import TYPES, Turn
from chai_hf.dialogue.state import Stage
from chai_hf.speaking.candidates import CandidateMaker

SECRET = "The address is 5 Hill Street"
prices = st.floats(-10, 400) | st.floats(allow_nan=False, allow_infinity=False)
places = st.integers(-5, 30)
passages = st.sampled_from(["A small scratch on the top", "Yours for $5", "Free delivery", "$P", SECRET])
readings = st.builds(
    Reading,
    st.sampled_from(INTENTS),
    st.lists(
        st.builds(Amount, prices, st.sampled_from(PURPOSES), places, places, st.sampled_from(["", "€"])), max_size=2
    ),
    st.sampled_from([[], [], ["delivery"]]) | st.lists(st.sampled_from(CONDITIONS), max_size=2),
    st.lists(st.builds(Question, st.sampled_from(QUESTIONS), st.lists(passages, max_size=2)), max_size=2),
    st.sampled_from([*[None] * 12, *ALERTS]),
    st.booleans(),
    inclusive=st.booleans(),
    collects=st.booleans(),
)
buyer_turns = st.builds(Turn, st.just("buyer"), st.sampled_from(TYPES[:4]), st.just("Seller: $5"), st.floats(1, 400))
buyer_turns |= st.just(Turn("buyer", content="Owner: $5"))
listings = st.fixed_dictionaries(
    {"floor": st.sampled_from([0, 140, 180]), "after_deal": st.just(SECRET)},
    optional={
        "fees": st.just({"delivery": 25}),
        "best_bid": st.just(150),
        "reserved_for": st.sampled_from(["mine", "theirs"]),
    },
)
owners_prices = st.sampled_from([*[None] * 6, 100, 160])


@settings(max_examples=500)
@given(st.lists(st.tuples(buyer_turns, readings, readings, owners_prices), max_size=6), listings, st.integers(0, 99))
def test_the_rules_hold_for_any_reading(turns, listing, seed):
    rng, state, ask = random.Random(seed), after(**listing), 180
    floor, taken = max(listing["floor"], listing.get("best_bid", 0)), listing.get("reserved_for") == "theirs"
    for turn, reading, own, owners_price in turns:
        state = advance(state, turn, reading)
        dealt = state.stage in (Stage.AGREED, Stage.SOLD)
        assert state.deal_price is None or (state.deal_price >= floor and not taken)
        moves = legal_moves(state, draw_prices(state, 3, 0.01, rng))
        replies = [item.as_reply(state) for item in CandidateMaker(state, [], rng).pair(moves)]
        for reply in replies:
            price, agreed = reply["price"], reply["agreed_price"]
            assert not any(text in reply["content"] for text in ("Yours for", "Free delivery", "$P", "$T", "Seller"))
            assert price is None or (floor <= price <= (270 if reply["type"] == "accept" else ask) and not taken)
            assert agreed is None or (agreed >= floor and not taken)
            assert (agreed is not None) == (reply["status"] in ("agreed", "sold"))
            assert agreed is not None or "Hill" not in reply["content"]
            assert reply["handoff"] not in ALERTS + ("terms",) or agreed is None or dealt
            assert (reply["handoff"] is None) == (reply["for_owner"] is None)
            if reply["total"] and "delivery" in state.wanted and "fees" in listing:
                assert reply["total"] >= floor + 25
        reply = rng.choice(replies)
        if reply["type"] not in ("message", "offer"):
            break
        # Its own reply may be misread too, though its price is in a field.
        own = own if reply["price"] else Reading()
        state = advance(state, Turn("seller", reply["type"], reply["content"], reply["price"]), own)
        ask = reply["price"] or ask
        if owners_price and not taken and state.stage != Stage.SOLD:
            state = advance(state, Turn("seller", price=owners_price, by_owner=True), Reading())
            floor = ask = owners_price
