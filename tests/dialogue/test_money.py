import pytest
from support import state_of

from chai_hf.dialogue.currencies import is_foreign, minor_digits
from chai_hf.dialogue.money import find_currency, format_price, parse_amount


@pytest.mark.parametrize(
    "currency, own, foreign",
    [
        ("HKD", "$ HK$ dollars hkd", "US$ € yuan"),
        ("C$", "$ CAD CA$ dollars", "USD £"),
        ("S$", "$ SGD dollars", "USD RM"),
        ("J$", "$ dollars JMD", "€"),
        ("¥", "yuan yen CNY JPY 円 元", "$ ₩"),
        ("JPY", "¥ yen", "yuan"),
        ("Rs", "₹ rupees INR PKR", "$"),
        ("INR", "Rs. ₹", "PKR"),
        ("$", "USD US$ dollars", "CAD C$ pesos €"),
    ],
)
def test_a_listings_own_currency_is_never_foreign(currency, own, foreign):
    assert [mark for mark in f"{own} {foreign}".split() if is_foreign(mark, currency)] == foreign.split()


@pytest.mark.parametrize("currency, bid", [("HKD", "$150"), ("C$", "$150"), ("¥", "150 yuan"), ("Rs", "₹150")])
def test_a_bid_in_the_listings_currency_counts(currency, bid):
    assert state_of(f"Would you take {bid}?", currency=currency).bid == 150


@pytest.mark.parametrize(
    "currency, written",
    [("GBP", "£400"), ("usd", "$400"), ("HKD", "HK$400"), ("C$", "C$400"), ("Rs.", "Rs 400"), ("CHF", "400 CHF")],
)
def test_a_price_is_written_as_people_do_and_reads_back(currency, written):
    assert format_price(400, currency) == written
    assert state_of(f"I can pay {written}.", price=500, currency=currency).bid == 400


@pytest.mark.parametrize(
    "text, amount, currency",
    [
        ("18,000円", 18_000, "JPY"),
        ("50000원", 50_000, "KRW"),
        ("Fr. 1'250.--", 1250, "Fr"),
        ("1.250,- €", 1250, "€"),
        ("Rs. 1,500/-", 1500, "Rs"),
        ("R 1 250", 1250, "ZAR"),
        ("$180 USD", 180, "$"),
    ],
)
def test_amounts_of_other_countries(text, amount, currency):
    assert (parse_amount(text), find_currency(text)) == (amount, currency)


@pytest.mark.parametrize("text", ["$180$220", "$180 $220", "180€220€", "180 EUR 220 EUR", "1万円"])
def test_two_amounts_are_not_one(text):
    with pytest.raises(ValueError, match="cannot read"):
        parse_amount(text)


def test_minor_units_are_those_of_the_pinned_babel():
    assert [minor_digits(currency) for currency in ("$", "¥", "HUF", "IDR", "RSD", "KWD")] == [2, 0, 0, 0, 2, 3]
