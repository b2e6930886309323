"""Currencies, their marks and their minor units, all from Babel."""

import unicodedata
from collections import defaultdict
from contextlib import suppress
from functools import cache

from babel import Locale, UnknownLocaleError, numbers
from babel.core import get_global


@cache
def currency_marks() -> dict[str, frozenset[str]]:
    """The codes that each mark may stand for. A mark is a code, a sign or the last word of a name, in lower case."""
    marks = defaultdict(set)
    for territory in get_global("territory_currencies"):
        for code in numbers.get_territory_currencies(territory):
            spellings = [code, numbers.get_currency_symbol(code, "en")]
            spellings += [numbers.get_currency_name(code, count, "en").split()[-1] for count in (1, 2)]
            with suppress(UnknownLocaleError):
                spellings.append(numbers.get_currency_symbol(code, Locale.parse(f"und_{territory}")))
            for spelling in spellings:
                marks[_folded(spelling)].add(code)
    return {mark: frozenset(codes) for mark, codes in marks.items()}


@cache
def listing_codes(currency: str) -> frozenset[str]:
    """What a listing's currency stands for. A sign that many share, such as `$`, has its international meaning."""
    signs = {sign: code for code, sign in Locale("en").currency_symbols.items()}
    code = signs.get(unicodedata.normalize("NFKC", currency), currency.upper())
    return frozenset([code]) if numbers.is_currency(code) else currency_marks().get(_folded(currency), frozenset())


def is_foreign(mark: str, currency: str) -> bool:
    """Whether an amount with this mark cannot be in a listing's `currency`. One with no mark can."""
    if not mark or _folded(mark) == _folded(currency):
        return False
    return not currency_marks().get(_folded(mark), frozenset()) & listing_codes(currency)


@cache
def minor_digits(currency: str) -> int:
    """The decimal places of a price: 0 for yen, and 2 where the currency is unknown or in doubt."""
    digits = {numbers.get_currency_precision(code) for code in listing_codes(currency)}
    return digits.pop() if len(digits) == 1 else 2


def _folded(mark: str) -> str:
    return unicodedata.normalize("NFKC", mark).lower().rstrip(".")
