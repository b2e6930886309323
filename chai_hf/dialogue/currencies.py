"""Currencies, their marks and their minor units, from Babel."""

import unicodedata
from collections import defaultdict
from contextlib import suppress
from functools import cache

from babel import Locale, UnknownLocaleError, numbers
from babel.core import get_global

_INFORMAL = {
    "AED": "Dh Dhs",
    "AUD": "AU$",
    "CAD": "C$ CAN$",
    "CHF": "Fr SFr",
    "CNY": "元 RMB",
    "EGP": "E£",
    "INR": "Rs",
    "JPY": "円",
    "KRW": "원",
    "LKR": "Rs",
    "NPR": "Rs",
    "SGD": "S$ SG$",
    "TRY": "TL",
}
"""Marks in common use that Babel lacks."""


@cache
def currency_marks() -> dict[str, frozenset[str]]:
    """The codes that each mark may stand for. A mark is a code, a sign or the last word of a name, in lower case."""
    marks = defaultdict(set)
    for territory in get_global("territory_currencies"):
        for code in numbers.get_territory_currencies(territory):
            spellings = [code, numbers.get_currency_symbol(code, "en"), *_INFORMAL.get(code, "").split()]
            spellings += [numbers.get_currency_name(code, count, "en").split()[-1] for count in (1, 2)]
            with suppress(UnknownLocaleError):
                spellings.append(numbers.get_currency_symbol(code, Locale.parse(f"und_{territory}")))
            spellings += [spelling[-1] for spelling in spellings if is_sign(spelling)]  # at home, HK$ is $
            for spelling in spellings:
                marks[_folded(spelling)].add(code)
    return {mark: frozenset(codes) for mark, codes in marks.items()}


@cache
def listing_codes(currency: str) -> frozenset[str]:
    """What a listing's currency stands for. A sign that many share, such as `$`, has its international meaning."""
    signs = {sign: code for code, sign in Locale("en").currency_symbols.items()}
    code = signs.get(unicodedata.normalize("NFKC", currency), currency.upper())
    return frozenset([code]) if numbers.is_currency(code) else _meanings(currency)


def is_foreign(mark: str, currency: str) -> bool:
    """Whether an amount with this mark cannot be in a listing's `currency`. One with no mark can.

    A listing in `¥` may be in yen or in yuan. One in a bare `$` is in US dollars, so that pesos never pass for them.
    """
    if not mark or _folded(mark) == _folded(currency):
        return False
    own = listing_codes(currency) if _folded(currency) == "$" else listing_codes(currency) | _meanings(currency)
    return not _meanings(mark) & own


def is_sign(mark: str) -> bool:
    """Whether a mark is a sign, with or without letters before it, such as `€` or `HK$`."""
    return unicodedata.category(mark[-1]) == "Sc"


@cache
def written_mark(currency: str, locale: str = "en") -> str:
    """The mark that people write for a listing's currency: the sign of a code that has one, such as `£` for `GBP`."""
    sign = numbers.get_currency_symbol(currency.upper(), locale)
    return sign if is_sign(sign) and not is_sign(currency) else currency


@cache
def minor_digits(currency: str) -> int:
    """The decimal places of a price: 0 for yen, and 2 where the currency is unknown or in doubt."""
    digits = {numbers.get_currency_precision(code) for code in listing_codes(currency)}
    return digits.pop() if len(digits) == 1 else 2


def _meanings(mark: str) -> frozenset[str]:
    """Every code that a mark may stand for. An unknown one that ends in a sign, such as `J$`, may be any of those."""
    marks, folded = currency_marks(), _folded(mark)
    return marks.get(folded) or marks.get(folded[-1] if folded and is_sign(folded) else "", frozenset())


def _folded(mark: str) -> str:
    return unicodedata.normalize("NFKC", mark).lower().rstrip(".")
