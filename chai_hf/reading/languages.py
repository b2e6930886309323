"""Numbers and words as other languages write them, put into the form that the rest of the code can search."""

import re
from contextlib import suppress
from functools import cache

from babel import Locale, UnknownLocaleError, numbers
from text_to_num import alpha2digit

from chai_hf.dialogue.currencies import listing_codes

SPELLED_IN = ("da", "de", "es", "fr", "it", "nl", "pt")
"""The languages whose number words are known, beside English and Chinese."""

_UNSPACED = re.compile(r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")
_DIGIT, _UNIT = "零〇一二两兩三四五六七八九壹贰貳叁參肆伍陆陸柒捌玖", "十百千万萬亿億拾佰仟"
_HAN_NUMBER = re.compile(rf"(?:\d+(?:\.\d+)?|[{_DIGIT}{_UNIT}])+")
_TENTHS = re.compile(r"(?<![\d.])(\d)\.?(\d)?折")
_HAN_MONEY = ("块", "塊", "元", "圆", "円", "刀")
_NO_NUMBER = ("十分", "十足", "一块儿")


def in_digits(text: str, language: str = "en") -> str:
    """Normalised text with its Chinese numerals, and the number words of `language`, as digits: 一百五 is 150."""
    text = _TENTHS.sub(lambda share: f"{share[1]}{share[2] or 0}%", _HAN_NUMBER.sub(_han_number, text))
    return alpha2digit(text, language) if language in SPELLED_IN else text


def spaced(text: str) -> str:
    """The text with spaces around each character of a script that has none, so that words have bounds."""
    return " ".join(_UNSPACED.sub(r" \g<0> ", re.sub(r"(?<=[a-z])。(?=[a-z])", ".", text)).split())


def locale_of(tag: str) -> Locale:
    """The locale of a tag such as `es-MX`. Failing that its language's, and failing that English."""
    for name in (tag.replace("-", "_"), re.split("[-_]", tag)[0]):
        with suppress(ValueError, UnknownLocaleError):
            return Locale.parse(name)
    return Locale("en")


@cache
def money_words(language: str, currency: str) -> frozenset[str]:
    """What a listing's currency is called in a language, in lower case."""
    names = [
        numbers.get_currency_name(code, count, locale_of(language)).lower()
        for code in listing_codes(currency)
        for count in (1, 2)
    ]
    return frozenset([*_HAN_MONEY, *(word for name in names for word in re.findall(r"[^\W\d]{2,}", name))])


def _han_number(run: re.Match[str]) -> str:
    """A lone digit, as in 周六 (Saturday) or 一下 (a moment), is a number only before money."""
    written, after = run[0], run.string[run.end() :]
    is_word = len(written) == 1 and written not in _UNIT and not after.startswith((*_HAN_MONEY, "折"))
    if written.isascii() or is_word or f"{written}{after}".startswith(_NO_NUMBER):
        return written
    import cn2an  # it is slow to load, and most text has no use for it

    try:
        return f"{cn2an.cn2an(written.translate(str.maketrans('兩億〇', '两亿零')), 'smart'):.15g}"
    except (ValueError, KeyError):
        return written
