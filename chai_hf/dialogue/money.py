"""Amounts of money as fields hold them and as people write them."""

import math
import numbers
import re
import unicodedata
from decimal import Decimal

from chai_hf.dialogue.currencies import minor_digits

_SIGN = r"[$€£¥₹₩₽₺₪₫₱₦฿₴]"
_CODE = r"USD|EUR|GBP|JPY|CNY|INR|CAD|AUD|NZD|CHF|SEK|NOK|DKK|PLN|CZK|HUF|BRL|MXN|ZAR|SGD|HKD|KRW|RUB|TRY|AED"
_CURRENCY = re.compile(rf"(?:\b[A-Z]{{1,2}}(?=\$))?{_SIGN}|(?<![A-Za-z])(?:{_CODE}|kr|zł|Kč)(?![A-Za-z])")
_CURRENCY_WORD = re.compile(rf"(?<![a-z])(?:{_CODE}|dollars?|bucks|euros?|pounds?)(?![a-z])", re.I)


def find_currency(text: str) -> str | None:
    """The currency sign or code that stands in `text`, if any."""
    match = _CURRENCY.search(unicodedata.normalize("NFKC", text))
    return match.group() if match else None


def parse_amount(value: object, decimal: str | None = None) -> float:
    """Read a number, or one typed as text: `"$1,250.00"`, `"1.250,50 €"`, `"1.2k"`.

    `decimal` is the decimal mark, `"."` or `","`. Without it, `"1,250"` is 1250 and `"1.250"` is refused as ambiguous.
    """
    if isinstance(value, str):
        amount = _parse_text(value, decimal)
    elif isinstance(value, numbers.Real | Decimal) and not isinstance(value, bool):
        try:
            amount = float(value)
        except OverflowError:
            amount = math.inf
    else:
        raise ValueError(f"expected a number, not {type(value).__name__}")
    if not math.isfinite(amount):
        raise ValueError(f"expected a finite number, not {amount}")
    return amount


def _parse_text(value: str, decimal: str | None) -> float:
    unreadable = ValueError(f"cannot read {value[:40]!r} as an amount; write it like 1250.50")
    text = _CURRENCY_WORD.sub("", _CURRENCY.sub("", unicodedata.normalize("NFKC", value[:80]))).strip()
    match = re.fullmatch(r"([-+]?)\s*([\d.,][\d.,'’ ]*?)(?:[.,]-)?\s*([kK]?)", text)
    if not match or len(value) > 80:
        raise unreadable
    sign, digits, thousands = match.groups()
    if decimal is None:
        if re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", digits) and not thousands:
            raise ValueError(f"{value!r} is ambiguous; write {digits.replace('.', '')} or {float(digits):.2f}")
        last = re.search(r"([.,])(\d*)$", digits)
        grouped = last is not None and len(last[2]) == 3 and (last[1] == "," or digits.count(".") > 1)
        decimal = "." if last is None or (last[1] == ",") == grouped else ","
    whole, _, fraction = digits.partition(decimal)
    if not re.fullmatch(r"\d*|[1-9]\d{0,2}(?:\D\d{2,3})*\D\d{3}", whole) or not re.fullmatch(r"\d*", fraction):
        raise unreadable
    if not whole and not fraction:
        raise unreadable
    whole = re.sub(r"\D", "", whole)
    return float(Decimal(f"{sign}{whole or 0}.{fraction or 0}") * (1000 if thousands else 1))


def format_price(price: float, currency: str) -> str:
    """`$1,250`, `€149.99` or `900 SEK`."""
    digits = re.sub(r"\.0+$", "", f"{price:,.{max(2, minor_digits(currency))}f}")
    return f"{currency}{digits}" if unicodedata.category(currency[-1]) == "Sc" else f"{digits} {currency}"


def round_up(price: float, currency: str = "$") -> float:
    """The least whole number of the currency's minor units that is not below `price`."""
    digits = minor_digits(currency)
    nearest = round(price, digits)
    return nearest if nearest >= price else round(nearest + 10.0**-digits, digits)


def round_price(price: float, list_price: float, currency: str = "$") -> float:
    """Round as people do: to the largest of 1, 5, 10, 50, 100, … that is at most a fortieth of the list price."""
    digits = minor_digits(currency)
    if list_price < 40:
        step = 1.0 if list_price >= 10 or not digits else 0.25 if list_price >= 2 else 0.01
    else:
        step = 10.0 ** math.floor(math.log10(list_price / 40))
        step *= 5 if 5 * step <= list_price / 40 else 1
    return round(max(1, round(price / step)) * step, digits)
