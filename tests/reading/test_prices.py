import json
import math
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chai_hf.reading.figures import find_figures
from chai_hf.reading.numbers import find_numbers
from chai_hf.reading.prices import read_price
from chai_hf.reading.text import normalise

CASES = [
    json.loads(line)
    for line in Path(__file__).parents[1].joinpath("cases/prices.jsonl").read_text("utf-8").splitlines()
]
seeded = settings(derandomize=True, max_examples=150, deadline=None, database=None)
FRAGMENTS = (
    "$ € 0 1 7 50 150 2011 1,200 . , - ? % k m off more half one fifty hundred grand and a not pay take bucks İ ½"
)
messages = st.text() | st.lists(st.sampled_from([*FRAGMENTS.split(), *[" "] * 15]), max_size=25).map("".join)

MISREAD = pytest.mark.xfail(reason="the shipped reader misreads this", strict=True)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["text"])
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
        (200, "I said 120 before, but I can go to 140", 140),
        (200, "Instead of 200, how about 170?", 170),
        (200, "Would you do 170 instead of 200?", 170),
        (200, "Not 180. 150.", 150),
        (200, "150? No wait, 140.", 140),
        (200, "You want 200, I have 130", 130),
        (200, "You're asking 200 and I can offer 150", 150),
        (200, "I can't do 190 I can do 150", 150),
        (200, "If you can't deliver I'd pay 150", 150),
        (200, "I don't suppose you'd take 150?", 150),
        (200, "Why not 150?", 150),
        (200, "Wouldn't 150 be fair?", 150),
        (200, "I don't have much cash on me would 150 work", 150),
        (200, "180 is still too steep; 165 is my best", 165),
        (200, "My offer is 150, the shop has one for 170", 150),
        (200, "150 is what I can pay, I saw the same for 140", 150),
        (200, "$150 plus $20 for delivery", 150),
        (200, "I'll give you 150 for the 2 chairs", 150),
        (200, "I can come at 6 with 150 in cash", 150),
        (200, "160 new is what the shop wants, so 120", 120),
        (200, "I'd pay 150 since the tyres need 60 of work", 150),
        (200, "I can do between 140 and 150", 150),
        (200, "I can't go above 150", 150),
        (200, "No more than 150.", 150),
        (200, "I can't go below 150", 150),
        (200, "I won't take a penny less than 150", 150),
        (200, "The lowest I can do is 150", 150),
        (200, "I paid 400, so 180 is a bargain", 180),
        (200, "I'm asking $200.", 200),
        (200, "The price is firm at 200", 200),
        (200, "Fine, I'll pay your asking price of 200", 200),
        (200, "ok 200", 200),
        (200, "I'll give you $1", 1),
        (200, "would you take 20?", 20),
        (200, "I offer one dollar", 1),
        (200, "I'll give you 50 cents", 0.5),
        (200, "I'll pay 250 if you hold it", 250),
        (200, "I'll give you 1000 for it", 1000),
        (200, "150 EUR", 150),
        (200, "CHF 150.-", 150),
        (200, "150usd", 150),
        (200, "a hundred and forty quid", 140),
        (200, "140 pounds and I collect", 140),
        (200, "我出150元", 150),
        (200, "offer:150", 150),
        (200, "take 25 off and it's a deal", 175),
        (200, "Could you come down by twenty?", 180),
        (200, "Can you drop the price by 15 percent?", 170),
        (200, "Any chance of a 10% discount?", 180),
        (200, "I'd pay 75% of the asking price", 150),
        (200, "Would you take half?", 100),
        (200, "half price and I'll take it", 100),
        (200, "Knock 30 off, so 165", 165),
        (200, "I'll take it for 150 off your hands", 150),
        (200, "Could you come down from $200 to $150?", 150),
        (200, "I'd rather pay 150 than 180", 150),
        (200, "Is 150 too low?", 150),
        (200, "150 is more than fair", 150),
        (200, "I can't do better than 150", 150),
        (200, "I saw one for 150, could you match that?", 150),
        (9000, "I'll give you 100", 100),
        (9000, "How about 8 large?", 8000),
        (300, "For the iPhone 7 200 is fair", 200),
        (5, "4?", 4),
        (5, "would you do three bucks", 3),
        (5, "3.50 for it", 3.5),
        (15, "I can do twelve fifty", 12.5),
        (15, "ten is all I have", 10),
        (2000, "how about 18?", 1800),
        (2000, "Could you do 1995?", 1995),
        (2400, "2000 a month with a 1000 deposit", 2000),
        (2400, "2 year lease at 2150", 2150),
        (14_500, "how about 13?", 13_000),
        (14_500, "14 is too much, I could do 12.5", 12_500),
        (14_500, "It has 120k miles, so 11k", 11_000),
        (14_500, "twelve five and we have a deal", 12_500),
        (14_500, "I'll give you $13", 13),
        (450_000, "We could offer 420", 420_000),
        (1_500_000, "1.3m cash", 1_300_000),
        (1_500_000, "We offer $1,350,000", 1_350_000),
    ],
)
def test_reads_the_price_put_forward(list_price, text, price):
    assert read_price(text, list_price) == price


@pytest.mark.parametrize(
    ("list_price", "text"),
    [
        (200, "I paid 400"),
        (200, "I just saved $45, so I can buy my own"),
        (200, "I can't afford 180"),
        (200, "I don't think I can do 180"),
        (200, "180? That's too much."),
        (200, "180 won't work"),
        (200, "Why is it $200?"),
        (200, "Is the $200 negotiable?"),
        (200, "Is 200 your best price?"),
        (200, "I saw it listed at 200"),
        (200, "A new one is only $220"),
        (200, "They're 150 on Amazon"),
        (200, "Someone else is selling one for 120"),
        (200, "I can leave a $50 deposit"),
        (200, "Is shipping $15?"),
        (200, "Does it weigh over 100 pounds?"),
        (200, "Is it 120 x 60?"),
        (200, 'Is the screen 55"?'),
        (200, "Is the battery at 90%?"),
        (200, "Is it the WH-100 or the X150?"),
        (200, "Is this the Canon 250?"),
        (200, "I live at 150 Maple Street"),
        (200, "My number is (415) 555-0142"),
        (200, "I can be there in half an hour"),
        (200, "Can I take 2?"),
        (200, "I'll pay $0"),
        (200, "Does it come with 150 songs?"),
        (200, "Are the cranks 170?"),
        (200, "Did you pay 300 for it?"),
        (200, "Is 200 the lowest you go?"),
        (200, "Would the $180 include a helmet?"),
        (60, "It takes 30 to 40 minutes"),
        (20, "Can I pick it up at 10?"),
        (20, "How about 10 tomorrow morning?"),
        (20, "Does March 15 or 12/18 suit you?"),
        (10, "I have 5 nephews"),
        (2000, "Is it a 2000 or a 2004?"),
        (2000, "Is the deposit 1500?"),
        (9000, "Is the mileage really 8000?"),
        (9000, "How about 5 pm?"),
        (9000, "Has it done more than 100k?"),
    ],
)
def test_reads_no_price_where_none_is_put_forward(list_price, text):
    assert read_price(text, list_price) is None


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
        pytest.param("It's a long drive, can I meet you half way?", 180, 140, None, marks=MISREAD),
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
@given(st.integers(5, 5_000_000), st.floats(0.5, 1.0), st.sampled_from(["{}", "{:,}", "${:,}", "{} euros"]))
def test_a_plain_bid_reads_back_at_any_scale(list_price, share, form):
    bid = round(list_price * share)
    assert read_price(f"Would you take {form.format(bid)}?", list_price) == bid


def test_collecting_at_the_ask_puts_the_ask_forward():
    assert read_price("Great! I will pick it up today for $90. Thank you", 100, 90) == 90


@pytest.mark.parametrize("bid, list_price", [(185, 180), (5200, 5000), pytest.param(1289061, 1249999, marks=MISREAD)])
def test_a_bid_above_the_list_price(bid, list_price):
    assert read_price(f"Would you take {bid:,}?", list_price) == bid
