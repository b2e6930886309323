"""Whatever in a text could be an amount of money. Code finds these, and the reader's model says what each is for."""

import re
import unicodedata
from dataclasses import dataclass, replace
from functools import cache

from chai_hf.dialogue.currencies import currency_marks
from chai_hf.reading.numbers import Number, find_numbers
from chai_hf.reading.text import lower

_PLAUSIBLE = (0.25, 2.0)
"""The shares of the list price between which a number is taken at its face value."""
_SHORTHAND = (0.4, 1.1)
"""The shares of the list price between which "13" may stand for 1,300 or 13,000."""

_SLANG = {"bucks": "dollars", "buck": "dollars", "quid": "GBP", "rmb": "CNY", "元": "CNY", "円": "JPY", "원": "KRW"}
_SLANG |= dict.fromkeys(["cent", "cents", "¢"], "") | {"p": "GBP", "pence": "GBP", "rs": "rupees"}
_SLANG |= {"canadian": "CAD", "australian": "AUD", "aussie": "AUD", "mexican": "MXN", "us dollars": "USD"}
_MINOR = ("cent", "cents", "¢", "p", "pence")
_SHORT_MARKS = ("kr", "rm", "rp")
_ALSO_WORDS = "all amd bam bob cop cup dop gel gold mad mark marks mop pen real ron rub sol soles som sos top try won"
_LOOSE = {"m": 1e6, "g": 1e3, "gs": 1e3, "large": 1e3, "l": 1e5}
_LOOSE_SCALE = re.compile(rf" ?({'|'.join(_LOOSE)})\b")
_HUNDREDS = re.compile(r"[ -](?:two|three|four|five|six|seven|eight|nine)\b")
_PERCENT = re.compile(r" ?(?:%|per ?cent\b)")
_SHARES = {"half": 1 / 2, "1/2": 1 / 2, "a third": 1 / 3, "1/3": 1 / 3, "a quarter": 1 / 4, "1/4": 1 / 4}
_SHARES |= {"two thirds": 2 / 3, "2/3": 2 / 3, "three quarters": 3 / 4, "3/4": 3 / 4}
_PHRASE = re.compile(
    rf"\b(?P<middle>half[ -]?way|middle|midway|in between|diff(?:erence)?)\b|(?<![\w/])(?:{'|'.join(_SHARES)})(?![\w/])"
)


@dataclass(frozen=True)
class Figure:
    """What stands at `text[start:end]`, with its currency's mark if it has one.

    `kind` is `number`, `share` (the value is a fraction) or `middle`. `in_full` is what a number stands for if it is
    a price: 13,000 for "13" on a car of 14,500.
    """

    start: int
    end: int
    value: float
    in_full: float
    kind: str = "number"
    currency: str | None = None


def find_figures(text: str, list_price: float) -> list[Figure]:
    """Every figure in normalised `text`, in order, with none overlapping another."""
    lowered = lower(text)
    found = [_phrase(match) for match in _PHRASE.finditer(lowered)]
    found += [
        _figure(lowered, part, list_price)
        for number in find_numbers(text)
        for part in _settled(lowered, number, list_price)
    ]
    figures: list[Figure] = []
    for figure in sorted(found, key=lambda figure: (figure.start, -figure.end)):
        if not figures or figure.start >= figures[-1].end:
            figures.append(figure)
    return figures


def _phrase(match: re.Match[str]) -> Figure:
    share = _SHARES.get(match.group(), 0.5)
    return Figure(*match.span(), share, share, "middle" if match["middle"] else "share")


def _near(value: float, list_price: float, shares: tuple[float, float] = _PLAUSIBLE) -> bool:
    return shares[0] * list_price <= value <= shares[1] * list_price


def _settled(text: str, number: Number, list_price: float) -> list[Number]:
    """Settle what only the list price can: two numbers in "at 5 850", millions in "1.3m", 12,500 in "twelve five"."""
    if (scale := _LOOSE_SCALE.match(text, number.end)) and _near(number.value * _LOOSE[scale[1]], list_price):
        return [replace(number, end=scale.end(), value=round(number.value * _LOOSE[scale[1]], 6))]
    hundreds = _HUNDREDS.match(text, number.end) if number.spelled else None
    if hundreds and _near(number.value * 1000, list_price, _SHORTHAND):
        value = number.value * 1000 + 100 * find_numbers(hundreds.group())[0].value
        return [replace(number, end=hundreds.end(), value=value)]
    parts = re.fullmatch(r"(\d{1,3}) (\d{3})", text[number.start : number.end])
    if parts and number.value > 1.2 * list_price and _near(float(parts[2]), list_price):
        first = replace(number, end=number.end - 4, value=float(parts[1]))
        return [first, replace(number, start=number.end - 3, value=float(parts[2]))]
    return [number]


@cache
def _marks() -> tuple[re.Pattern[str], re.Pattern[str]]:
    """A currency's mark before a number, and after one. Marks that are also words or units do not count."""
    known = [
        mark
        for mark in currency_marks()
        if mark not in _ALSO_WORDS.split()
        and mark.isprintable()
        and (len(mark) > 2 or not mark.isascii() or "$" in mark)
    ]
    signs = [mark for mark in known if unicodedata.category(mark[-1]) == "Sc"]
    spelled = [*(mark for mark in known if mark not in signs), *_SHORT_MARKS, *_SLANG]
    sign, word = ("|".join(map(re.escape, sorted(marks, key=len, reverse=True))) for marks in (signs, spelled))
    code = "|".join(mark for mark in spelled if mark.upper() in currency_marks().get(mark, ()) or mark in _SHORT_MARKS)
    before = rf"(?:(?<![a-z])(?P<mark>{sign}|{code}|rs|r(?=$))\.?|(?P<glued>[$€£¥₹]))\$* ?$"
    after = rf"(?:[.,]-)?(?: ?(?P<sign>{sign})\$*(?!\d))?"
    after += rf"(?:(?: in |[ -])?(?P<word>{word})(?![a-zà-ÿ]))?"
    return re.compile(before), re.compile(after)


def _figure(text: str, number: Number, list_price: float) -> Figure:
    if percent := _PERCENT.match(text, number.end):
        return Figure(number.start, percent.end(), number.value / 100, number.value / 100, "share")
    leading, trailing = _marks()
    before, after = leading.search(text, max(0, number.start - 8), number.start), trailing.match(text, number.end)
    assert after is not None
    if before and before.group().endswith(" ") and text[max(0, before.start() - 1)].isdigit():
        before = None  # the sign in "150$ 2 days" belongs to the first number
    word = after["word"]
    mark = word or after["sign"] or (before and (before["mark"] or before["glued"]))
    currency = _SLANG.get(mark or "", mark)
    is_minor = word in _MINOR and number.value < 100
    value = number.value / 100 if is_minor else number.value
    may_be_short = not is_minor and (mark is None or re.search(r"\.\d$", text[number.start : number.end]))
    in_full = _in_full(number, list_price) if may_be_short or (number.spelled and value > 100) else value
    start, end = before.start() if before else number.start, after.end() if mark else number.end
    return Figure(start, end, value, in_full, currency=currency)


def _in_full(number: Number, list_price: float) -> float:
    """Spell out shorthand: "13" for a car of 14,500, or "twelve fifty" for a lamp of 15."""
    if _near(number.value, list_price) or number.value == 1:
        return number.value
    scales = [scale for scale in (1e6, 1e3) if list_price >= scale and number.value < 1000]
    if list_price >= 1000 and number.value < 100 and number.value % 10:  # nobody says "fifty hundred"
        scales.append(100)
    if number.spelled and number.value % 100 and number.value > 100:
        scales.append(0.01)
    values = (round(number.value * scale, 6) for scale in scales)
    return next((value for value in values if _near(value, list_price, _SHORTHAND)), number.value)
