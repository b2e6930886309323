"""Amounts of money as fields hold them and as people write them."""

import math
import numbers
import re
import unicodedata
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache

from babel import Locale
from babel.numbers import NumberFormatError, format_decimal, parse_decimal

from chai_hf.dialogue.currencies import currency_marks, is_sign, minor_digits, written_mark

_MARK = re.compile(r"(?:\b[A-Z]{1,2} ?(?=\$))?[$£-¥฿₠-₿]|[^\W\d_]{2,}\.?|[^\W\da-zA-Z_]|^R(?= ?\d)")
_BEFORE = ("rs", "rm", "rp")
"""Letters that stand before the amount, as a sign does."""
_JOINED = ("元", "円", "원")
_LOCALES = {".": ("en", "en_IN"), ",": ("de",)}


class AmbiguousAmount(ValueError):
    """An amount whose value depends on the decimal mark."""


@lru_cache(maxsize=4096)
def find_currency(text: str) -> str | None:
    """The currency sign or code that stands in `text`, if any. A name, such as "euros", gives its code."""
    for mark in _MARK.findall(unicodedata.normalize("NFKC", text)):
        word = mark.rstrip(".").split()[-1]
        if not word.isalpha() or (len(word) == 2 and _codes(word)):
            return word
        if len(codes := _codes(word)) == 1:
            return min(codes)
    return None


def _codes(word: str) -> frozenset[str]:
    return currency_marks().get("dollars" if word.lower() == "bucks" else word.lower().rstrip("."), frozenset())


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


@lru_cache(maxsize=4096)
def _parse_text(value: str, decimal: str | None) -> float:
    text = unicodedata.normalize("NFKC", value[:80])
    # A mark becomes a tab, which may stand around the digits but not among them, as it would in "$180$220".
    text = _MARK.sub(lambda mark: mark[0] if mark[0].rstrip(".").isalpha() and not _codes(mark[0]) else "\t", text)
    match = re.fullmatch(r"([-+]?)\s*([\d.,][\d.,'’ ]*?)(?:[.,]|[.,/][-–—]{1,2})?\s*([kK]?)", text.strip())
    readings = {}
    for mark in decimal or ".,":
        digits = re.sub(r"['’ ](?=\d{3})", "," if mark == "." else ".", match[2]) if match and len(value) <= 80 else ""
        for locale in _LOCALES[mark]:
            with suppress(NumberFormatError):
                readings[mark] = parse_decimal(digits, locale, strict=True)
    misgrouped = match and not decimal and "." not in readings and re.search(r",\d{3}$", match[2])
    if not match or not readings or misgrouped:
        raise ValueError(f"cannot read {value[:40]!r} as an amount; write it like 1250.50")
    if len(set(readings.values())) > 1 and text.strip().endswith(tuple("-–—")):  # "1.250,-" has no fraction
        readings = {".": max(readings.values())}
    if len(set(readings.values())) > 1 and "." in match[2] and not match[3]:
        raise AmbiguousAmount(f"{value!r} is ambiguous; write {readings[',']} or {readings['.']:.2f}")
    return float(readings.get(".", readings.get(",", 0)) * (1000 if match[3] else 1)) * (-1 if match[1] == "-" else 1)


@lru_cache(maxsize=4096)
def format_price(price: float, currency: str, locale: str = "en") -> str:
    """`$1,250`, `€149.99`, `Rs 900` or `900 SEK`; in the locale `es`, `1.250 €`."""
    places = max(2, minor_digits(currency))
    shown = Decimal(f"{price:.{places}f}")
    digits = format_decimal(shown, f"#,##0.{'0' * places}" if shown % 1 else "#,##0", locale)
    mark = written_mark(currency, locale)
    if not Locale.parse(locale).currency_formats["standard"].pattern.startswith("¤"):
        return f"{digits} {mark}"
    if mark.rstrip(".").lower() in _BEFORE:
        return f"{mark.rstrip('.')} {digits}"
    return f"{mark}{digits}" if is_sign(mark) else f"{digits}{' ' * (mark not in _JOINED)}{mark}"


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
