"""Numbers in running text, in digits or in words, whatever they measure."""

import re
import unicodedata
from dataclasses import dataclass

from chai_hf.reading.text import lower

LARGEST = 1e15
"""Longer runs of digits read as this, so that every value is finite."""

_BELOW_TWENTY = (
    "zero one two three four five six seven eight nine ten "
    "eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_SMALL = (
    {word: value for value, word in enumerate(_BELOW_TWENTY.split())}
    | {word: 10 * value for value, word in enumerate(_TENS.split(), start=2)}
    | {"fourty": 40, "ninty": 90}
)
_SCALES = dict.fromkeys(["k", "grand", "thousand", "g's"], 1e3) | {"mil": 1e6, "million": 1e6}
_SCALES |= dict.fromkeys(["lakh", "lakhs", "lac", "lacs"], 1e5) | dict.fromkeys(["crore", "crores", "cr"], 1e7)

_ONES_WORD = "|".join(word for word, value in _SMALL.items() if 0 < value < 10)
_TENS_WORD = "|".join(word for word, value in _SMALL.items() if value >= 20)
_SMALL_WORD = "|".join(sorted(_SMALL, key=len, reverse=True))
_START = re.compile(rf"\d|(?<![\w.])\.\d|(?<=[$€£]),\d|\b(?:{_SMALL_WORD}|{_TENS_WORD}|a|half|couple|hundred|thousand)")
_DIGITS = re.compile(
    r"""(?P<grouped>[1-9]\d{0,2}(?:
            (?P<mark>[,.' ])\d{3}(?!\d)(?:(?P=mark)\d{3}(?!\d)){0,5}    # 1,200   1.200   1'200   1 200
          | (?:,\d\d){1,3},\d{3}(?!\d)                                  # 1,20,000
          | ,\ 000(?!\d)
        )|\d*)
        (?:[.,](?P<fraction>\d{1,2})(?!\d)|\.(?P<long_fraction>\d+))?""",
    re.X,
)
_UNDER_HUNDRED = re.compile(rf"(?:({_TENS_WORD})[ -]?({_ONES_WORD})|({_SMALL_WORD}))(?=hundred|\b)")
_IMPLIED = re.compile(
    r"(?:(?P<half>half an? )|(?P<couple>(?:a )?couple (?:of )?)|a )(?=(?:hundred|thousand|grand|million|mil)\b)"
    r"|(?=(?:hundred|thousand)\b)"
)
_FRACTION = re.compile(rf" and a half\b| point ({_ONES_WORD})\b")
_AND_A_HALF = re.compile(r" and a half\b(?![ -](?:hour|day|week|month|year))")
_HUNDRED = re.compile(r"[ -]?hundred\b")
_SCALE = re.compile(rf"[ -]?({'|'.join(_SCALES)})\b(?! (?:total|piano|cherokee|caravan|prix)\b)")
_MILLION_LETTER = re.compile(r"m\b")
_JOINER = re.compile(rf"(?: and)?[ -](?=[a-z]|\d+ ?(?:{'|'.join(_SCALES)})\b)")
_INFIX_THOUSANDS = re.compile(r"k(\d{1,3})\b")
_SPOKEN_JOINER = re.compile(r"[ -](?P<oh>oh[ -])?")
_COUNTED = re.compile(r"[ -](?:year|month|week|day|hour|minute|inch|foot|gallon|dollar bill)")
_BEFORE_PRONOUN = re.compile(
    r"\b(?:th(?:at|is|e)|which|no|any|each|every|an?|another|other|new|used|old|good|nice|great|similar|same|last"
    r"|next|only|your|my|right|\w{2,12}er(?<!offer)(?<!over)(?<!under)(?<!after)|\w{2,12}est|gb)[ -]$"
)
_AFTER_PRONOUN = re.compile(r"$|[.,!?;']| (?:of|that|which|i|you|like|is|was|for|in|at|with|from|on|and|but|if)\b")
_MEASURE_AFTER_ONE = re.compile(r"[ -](?:dollar|buck|euro|pound|year|month|week|day|hour|bed|bath)")


@dataclass(frozen=True)
class Number:
    """A number that stands at `text[start:end]`; `spelled` if it begins with a word."""

    start: int
    end: int
    value: float
    spelled: bool


def find_numbers(text: str) -> list[Number]:
    """Every number in normalised `text`, in order: "1,200", "1.2k", "7.200,00", "seven grand", "one fifty"."""
    text = lower(text)
    numbers = []
    position = 0
    while match := _START.search(text, position):
        start, spelled = match.start(), match.group().isalpha()
        position = match.end()
        if found := _read_number(text, start):
            value, position = found
            if not _is_pronoun(text, start, position):
                numbers.append(Number(start, position, min(round(value, 6), LARGEST), spelled))
    return numbers


def _read_number(text: str, start: int) -> tuple[float, int] | None:
    """The value and end of the number at `start`: groups under ever smaller scales, as in "two thousand and ten"."""
    group = _read_group(text, start)
    if group is None:
        return None
    value, end = group
    if start and unicodedata.category(text[start - 1]) == "Sc" and _MILLION_LETTER.match(text, end):
        return value * 1e6, end + 1
    if infix := _INFIX_THOUSANDS.match(text, end):  # "1k5"
        return value * 1000 + int(infix[1].ljust(3, "0")), infix.end()
    total, ceiling = 0.0, LARGEST
    while (scale := _SCALE.match(text, end)) and _SCALES[scale[1]] < ceiling:
        ceiling = _SCALES[scale[1]]
        total, value, end = total + value * ceiling, 0.0, scale.end()
        if half := _AND_A_HALF.match(text, end):
            return total + ceiling / 2, half.end()
        joiner = _JOINER.match(text, end)
        rest = _read_group(text, joiner.end()) if joiner else None
        if rest is None or rest[0] >= ceiling or _counts_something(text, rest):
            break
        if (following := _SCALE.match(text, rest[1])) and _SCALES[following[1]] >= ceiling:
            break  # "7k 8k" is two numbers
        value, end = rest
    return (total + value, end) if end > start else None


def _read_group(text: str, start: int) -> tuple[float, int] | None:
    """A number without its thousands or millions: "7.5", "nineteen hundred", "two twenty-five"."""
    words = _read_under_hundred(text, start)
    head = words or _read_digits(text, start) or _read_implied(text, start)
    if head is None:
        return None
    value, end = head
    if fraction := _FRACTION.match(text, end):
        value, end = value + (_SMALL[fraction[1]] / 10 if fraction[1] else 0.5), fraction.end()
    if hundred := _HUNDRED.match(text, end):
        value, end = value * 100, hundred.end()
        rest = _read_under_hundred(text, joiner.end()) if (joiner := _JOINER.match(text, end)) else None
        if rest and not _counts_something(text, rest):
            return value + rest[0], rest[1]
    elif words and (joiner := _SPOKEN_JOINER.match(text, end)):
        rest = _read_under_hundred(text, joiner.end())
        if rest and (rest[0] >= 10 or joiner["oh"]) and not _counts_something(text, rest):
            return value * 100 + rest[0], rest[1]
    return value, end


def _read_digits(text: str, start: int) -> tuple[float, int] | None:
    match = _DIGITS.match(text, start)
    if not match or not match.group():
        return None
    whole = re.sub(r"\D", "", match["grouped"])
    if match["mark"] == "." and len(whole) <= 6 and _SCALE.match(text, match.end()):
        return int(whole) / 1000, match.end()  # "1.250 million"
    fraction = match["fraction"] or match["long_fraction"] or "0"
    return min(float(f"{whole or 0}.{fraction}"), LARGEST), match.end()


def _read_under_hundred(text: str, start: int) -> tuple[float, int] | None:
    match = _UNDER_HUNDRED.match(text, start)
    return (float(sum(_SMALL[word] for word in match.groups() if word)), match.end()) if match else None


def _read_implied(text: str, start: int) -> tuple[float, int] | None:
    """The count in "a grand", "half a million" or "a couple hundred"."""
    match = _IMPLIED.match(text, start)
    return (0.5 if match["half"] else 2.0 if match["couple"] else 1.0, match.end()) if match else None


def _counts_something(text: str, rest: tuple[float, int]) -> bool:
    """Whether a would-be tail is a number of its own, as in "two hundred and two days"."""
    return _COUNTED.match(text, rest[1]) is not None


def _is_pronoun(text: str, start: int, end: int) -> bool:
    if text[start:end] != "one" or _MEASURE_AFTER_ONE.match(text, end):
        return False
    return bool(_BEFORE_PRONOUN.search(text, max(0, start - 20), start) or _AFTER_PRONOUN.match(text, end))
