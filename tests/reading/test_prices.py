import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.reading import read_cases
from chai_hf.reading.figures import find_figures
from chai_hf.reading.numbers import find_numbers
from chai_hf.reading.prices import read_price
from chai_hf.reading.text import normalise

seeded = settings(derandomize=True, max_examples=150, deadline=None, database=None)
FRAGMENTS = (
    "$ € 0 1 7 50 150 2011 1,200 . , - ? % k m off more half one fifty hundred grand and a not pay take bucks İ ½"
)
messages = st.text() | st.lists(st.sampled_from([*FRAGMENTS.split(), *[" "] * 15]), max_size=25).map("".join)


@pytest.mark.parametrize("case", read_cases("prices"), ids=lambda case: case["text"])
def test_reads_the_labelled_cases(case):
    assert read_price(case["text"], case["list_price"]) == case["bid"]
    assert read_price(case["text"], case["list_price"], case["list_price"]) == case["bid"]


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("1,200 or 1.200 or 1 200 or 1'200 or 1.2k", [1200] * 5),
        ("7.200,50 and 7,200.50 and 12,5 and 1,20,000", [7200.5, 7200.5, 12.5, 120_000]),
        ("Two twenty-five, twelve fifty, one oh five", [225, 1250, 105]),
        ("a hundred and ten, a grand, half a million, a couple hundred", [110, 1000, 500_000, 200]),
        ("two thousand five hundred, two and a half grand, 25 hundred", [2500] * 3),
        ("one million two hundred thousand, $1.2m, 1.2 million", [1_200_000] * 3),
        ("two hundred and two days", [200, 2]),
        ("that one, one of them, someone often", []),
        ("one bedroom for two", [1, 2]),
    ],
)
def test_finds_numbers(text, values):
    assert [number.value for number in find_numbers(text)] == values


def test_normalises_digits_quotes_and_spaces():
    assert normalise(" I’d\tpay\n١٥٠\u200b or ９ 🙂\x00 ") == "I'd pay 150 or 9 🙂"


@pytest.mark.parametrize(
    ("list_price", "text", "price"),
    [
        (200, "would you take 20?", 20),
        (200, "a hundred and forty quid", 140),
        (200, "我出150元", 150),
        (200, "take 25 off and it's a deal", 175),
        (200, "Could you come down by twenty?", 180),
        (200, "Can you drop the price by 15 percent?", 170),
        (200, "Any chance of a 10% discount?", 180),
        (200, "I'd pay 75% of the asking price", 150),
        (200, "half price and I'll take it", 100),
        (200, "Knock 30 off, so 165", 165),
        (2000, "Could you do 1995?", 1995),
    ],
)
def test_reads_the_price_put_forward(list_price, text, price):
    assert read_price(text, list_price) == price


def test_reads_most_bids_that_were_written_apart():
    cases = read_cases("prices_fresh")
    wrong = [case for case in cases if read_price(case["text"], case["list_price"]) != case["bid"]]
    assert len(wrong) <= 0.1 * len(cases), wrong


@pytest.mark.parametrize(
    ("text", "last_price", "own_price", "price"),
    [
        ("20 off?", 180, None, 160),
        ("20 off the list price?", 190, None, 180),
        ("I can take $20 off", 120, 190, 170),
        ("I can go up by 10", 180, 140, 150),
        ("I can go up by 10", 180, None, None),
        ("Can you knock $300 off?", 180, None, None),
        ("Let's split the difference", 180, 140, 160),
        ("Let's split the difference", 180, None, 190),
        ("Let's split the difference", 200, None, None),
        ("Let's split the difference", None, None, None),
        ("Meet in the middle at 155?", 180, 140, 155),
        ("You said 180 and I said 140. Meet me halfway?", 180, 140, 160),
        ("I won't split the difference", 180, 140, None),
        ("It's a long drive, can I meet you half way?", 180, 140, None),
    ],
)
def test_resolves_relative_prices(text, last_price, own_price, price):
    assert read_price(text, 200, last_price, own_price=own_price) == price


@pytest.mark.parametrize(
    ("list_price", "text", "figures"),
    [
        (200, "paid $400, can do 150 bucks or USD 150", [("$400", 400), ("150 bucks", 150), ("USD 150", 150)]),
        (1000, "ill take 2 900 each", [("2", 2), ("900", 900)]),
        (1000, "I can come at 5 850 cash", [("5", 5), ("850", 850)]),
        (9000, "Would 7 200 work?", [("7 200", 7200)]),
        (1, "€,50 or 50p", [("€,50", 0.5), ("50p", 0.5)]),
        (500_000, "₹4.5L? 4 lakh 50 thousand", [("₹4.5L", 450_000), ("4 lakh 50 thousand", 450_000)]),
        (500, "R450", [("R450", 450)]),
        (2000, "1k5, or 1k 2k", [("1k5", 1500), ("1k", 1000), ("2k", 2000)]),
        (200, "try 150 real quick", [("150", 150)]),
    ],
)
def test_figures_span_their_currency(list_price, text, figures):
    assert [(text[item.start : item.end], item.value) for item in find_figures(text, list_price)] == figures


@pytest.mark.parametrize(
    ("arguments", "name"),
    [((None, 200), "text"), (("150", 200, -1), "last_price")]
    + [(("150", price), "list_price") for price in (0, -5, math.nan, math.inf, 10**400, "200", True)],
)
def test_refuses_bad_arguments_by_name(arguments, name):
    with pytest.raises(ValueError, match=name):
        read_price(*arguments)


@pytest.mark.parametrize("piece", ["9", "1,", "000 ", "$", "nine hundred ", "million ", "one ", "not a "])
def test_long_runs_do_not_overflow(piece):
    price = read_price("I offer $1" + piece * (10_000 // len(piece)), 200)
    assert price is None or 0 < price < math.inf


@seeded
@given(messages)
def test_normalise_is_idempotent(text):
    assert normalise(normalise(text)) == normalise(text)


@seeded
@given(messages, st.sampled_from([5, 200, 14_500, 2e6]))
def test_figures_are_ordered_and_prices_finite(text, list_price):
    edges = [edge for figure in find_figures(normalise(text), list_price) for edge in (figure.start, figure.end)]
    assert edges == sorted(edges)
    price = read_price(text, list_price)
    assert price is None or 0 < price < math.inf


@seeded
@given(st.integers(5, 5_000_000), st.floats(0.5, 1.1), st.sampled_from(["{}", "{:,}", "${:,}", "{} euros"]))
def test_a_plain_bid_reads_back_at_any_scale(list_price, share, form):
    bid = round(list_price * share)
    assert read_price(f"Would you take {form.format(bid)}?", list_price) == bid


def test_collecting_at_the_ask_puts_the_ask_forward():
    assert read_price("Great! I will pick it up today for $90. Thank you", 100, 90) == 90


@pytest.mark.parametrize("bid, list_price", [(185, 180), (5200, 5000), (1289061, 1249999)])
def test_a_bid_above_the_list_price(bid, list_price):
    assert read_price(f"Would you take {bid:,}?", list_price) == bid


@pytest.mark.parametrize(
    ("text", "values"),
    [("two grand and a half", [2500]), ("a million and a half", [1.5e6]), ("2k and a half hour drive", [2000])],
)
def test_a_half_after_a_scale(text, values):
    assert [number.value for number in find_numbers(text)][:1] == values
