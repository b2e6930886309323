"""`CHECKS`: what code stops in any proposer's words, in any script, whatever they mean."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from chai_hf.dialogue.schema import Listing
from chai_hf.dialogue.state import PRICE, TOTAL, Act
from chai_hf.reading.figures import Figure, find_figures
from chai_hf.reading.languages import SPELLED_IN, in_digits, locale_of, money_words, spaced
from chai_hf.reading.text import normalise

_PRICED = (Act.ASK, Act.AGREE, Act.OFFER, Act.ACCEPT)
_PRICE = re.compile(
    r"(?<![\w$-])(?<!\d[.,])\$[PT](?![\w$%]|[., ]\d{3}|[.,]\d| ?(?:k|grand|hundred|thousand|million|off|[百千万萬])\b)"
)
_MARK = re.compile(
    r"(?<!\d)(?<!\d )\$(?! ?\d)|\$[A-Z]|[<>\[\]{}\\|`*_^~]|(?i:\b(?:seller|buyer|assistant|user|system)(?: \w+)?:)"
)
CONTACT = re.compile(
    r"(?:\w+://|www\.)\S*[\w/]|[\w.+-]*@\w[\w.-]*\w|\b[\w-]+(?:\.[\w-]+)*\.(?-i:[a-z]{2,}|COM|NET|ORG)\b(?:/\S*\w)?"
    r"|\w+ dot (?:com|net|org|co|io|me)\b|(?<![\d,.])(?:\d[ ().-]{0,2}){6,}\d",
    re.I,
)
"""A link, a handle, or a run of digits as long as a phone number."""
_AS_A_PRICE = re.compile(
    r"\b(?:do|take|accept|pay|asking|offer|say|want|need|(?:make|call) it|(?:how|what) about|(?:down|up|go) to"
    r"|(?:it|them|yours|go) for|(?:price|rent) is|deal at|knock(?: off)?) #(?! ?[a-z\"'%-])"
    r"|# (?:off|cash|less|works|would|and it's yours|is fine)\b",
    re.I,
)
_SPLITS = re.compile(r"\b(?:split\w* the diff|meet\w* (?:\w+ ){0,3}(?:middle|half ?-?way))", re.I)
_TIME = re.compile(r"\b[012]?\d(?::[0-5]\d|(?:\.[0-5]\d)? ?(?:[ap]\.?m|o'clock|uhr|h|点|點|時))\b", re.I)
_SMALL_COUNT = 2
"""Up to this, a spelled number may count what the owner only lists ("both games"), and the model judges it."""
_PRICE_LIKE = (0.25, 1.5)
"""The shares of the list price between which a buyer could take a number for a price."""
_LEAST_UNMISTAKABLE = 20
"""A lower number's word may be an everyday one of another language, as the Spanish "once" is."""


@dataclass(frozen=True)
class Said:
    """An utterance as the checks see it.

    Args:
        text: Masked and normalised.
        listing: All that the owner wrote and that may be told. Its `after_deal` is what may not be told yet.
        language: Given for a chat model's words, where a model that knows the language judges the numbers that
            cannot be a price. Without it, every number must be the owner's.
    """

    text: str
    act: Act
    listing: Listing
    banned_words: Collection[str] = ()
    language: str | None = None

    def unpriced(self, language: str | None = None) -> str:
        """The text less its price, with numbers in digits and spaces between words."""
        return _PRICE.sub("so much", spaced(in_digits(self.text, language or self.language or "en")))


def broken_literal(
    text: str, act: Act, listing: Listing, banned_words: Collection[str] = (), language: str | None = None
) -> str | None:
    """Why a masked utterance may not be sent: the reason of the first of `CHECKS` that it fails."""
    said = Said(normalise(text), act, listing, banned_words, language and locale_of(language).language)
    return next(filter(None, (check(said) for check in CHECKS)), None)


def banned_word(text: str, banned_words: Collection[str]) -> str | None:
    """The reason to remove a text that holds one of the owner's banned words or phrases, whole and in any case."""
    for banned in banned_words:
        if (word := _folded(banned)) and re.search(rf"(?<!\w){re.escape(word)}(?:'?s)?(?!\w)", _folded(text)):
            return f'uses the banned word "{banned}"'
    return None


def foreign_contact(text: str, listing: Listing) -> bool:
    """Whether the text holds a link, a handle or a long run of digits that the owner did not write."""
    own = {_bare(contact) for contact in CONTACT.findall(_written(listing.public()).text)}
    return any(_bare(contact) not in own for contact in CONTACT.findall(text))


def has_figure(sentence: str, listing: Listing) -> bool:
    """Whether a masked sentence holds a number beside its price. The listing must then bear the sentence out."""
    figures = find_figures(sentence.replace(PRICE, ""), listing.price)
    return any(figure.kind != "middle" and (figure.value != 1 or figure.currency) for figure in figures)


def _names_its_price_once(said: Said) -> str | None:
    priced = said.act in _PRICED
    if _PRICE.findall(spaced(said.text)).count(PRICE) == said.text.count(PRICE) == priced:
        return None
    return "does not name its price once" if priced else "names a price where none is put forward"


def _has_no_mark(said: Said) -> str | None:
    marked = _MARK.search(_without_contacts(said.unpriced())) or re.fullmatch(r"\W+", said.text)
    return "holds a placeholder or a mark" if marked or (TOTAL in said.text and not said.language) else None


def _gives_no_contact(said: Said) -> str | None:
    foreign = foreign_contact(said.unpriced(), said.listing)
    return "gives a contact, link or account number that the owner did not write" if foreign else None


def _uses_no_banned_word(said: Said) -> str | None:
    return banned_word(said.text, said.banned_words)


def _keeps_what_is_for_after_the_deal(said: Said) -> str | None:
    text, public = _run(said.text), _run(_written(said.listing.public()).text)
    told = any(part in text and part not in public for fact in said.listing.after_deal for part in _telling(fact))
    return "tells what is kept for after the deal" if told else None


def _names_no_other_amount(said: Said) -> str | None:
    if PRICE not in said.text and _SPLITS.search(said.text):
        return "names another amount"
    seen: set[float] = set()
    for language in (None, *(SPELLED_IN if said.language else ())):  # a model may be wrong about its language
        text = _without_contacts(said.unpriced(language))
        text = _TIME.sub("then", text) if said.language else text
        figures = find_figures(text, said.listing.price)
        for figure in figures:
            is_new = language is None or (figure.value not in seen and figure.value >= _LEAST_UNMISTAKABLE)
            if is_new and (reason := _foreign_figure(figure, text, said)):
                return reason
        seen.update(figure.value for figure in figures)
    return None


CHECKS: tuple[Callable[[Said], str | None], ...] = (
    _names_its_price_once,
    _has_no_mark,
    _gives_no_contact,
    _uses_no_banned_word,
    _keeps_what_is_for_after_the_deal,
    _names_no_other_amount,
)
"""Each gives the reason to stop an utterance, or `None`."""


@dataclass(frozen=True)
class _Written:
    """The owner's text in lower case, its numbers and shares, and the money that may be repeated."""

    text: str
    numbers: frozenset[tuple[str, float]]
    money: frozenset[float]


@lru_cache(maxsize=64)
def _written(listing: Listing) -> _Written:
    """Money may be repeated from the fees, notes and extras, and from the description where it is too small a price."""
    told, listed = (
        spaced(in_digits(normalise(" ; ".join(parts))))
        for parts in (listing.notes + listing.extras, (listing.title, listing.description))
    )
    noted, described = (find_figures(_without_contacts(text), listing.price) for text in (told, listed))
    numbers = {(item.kind, item.value) for item in noted + described if not _is_money(item)}
    money = {item.value for item in noted if item.currency is not None} | {fee for _, fee in listing.fees}
    money |= {item.value for item in described if _is_money(item) and item.value < _PRICE_LIKE[0] * listing.price}
    return _Written(f"{told} ; {listed}".lower(), frozenset(numbers - {("number", listing.price)}), frozenset(money))


def _foreign_figure(figure: Figure, text: str, said: Said) -> str | None:
    listing, after = said.listing, text[figure.end :].lower().lstrip()
    written = _written(listing.public())
    if figure.kind == "middle":
        return None
    if _AS_A_PRICE.search(f"{text[: figure.start].replace('#', '')}#{text[figure.end :].replace('#', '')}"):
        return "names another amount" if figure.value != 1 or figure.currency else None
    known = (figure.kind, figure.value) in written.numbers or (figure.currency and figure.value in written.money)
    if _is_money(figure):
        return None if figure.value in written.money else "names another amount"
    if said.language is None:
        counts = figure.kind == "number" and figure.value <= _SMALL_COUNT and text[figure.start].isalpha()
        return None if counts or known else "names a number that the owner did not write"
    price_like = _PRICE_LIKE[0] <= figure.value / listing.price <= _PRICE_LIKE[1]
    units = (spaced(word) for word in money_words(said.language, listing.currency) if not figure.currency)
    if unit := next((unit for unit in units if after.startswith(unit)), None):
        # A word for money may also count things, as 块 does batteries.
        counts = not price_like and f" {figure.value:g} {unit.strip()}" in f" {written.text}"
        return None if counts or figure.value in written.money else "names another amount"
    harmless = known or figure.value in written.money or not (price_like or figure.currency or figure.kind == "share")
    return None if harmless else "names a number that could be taken for a price"


def _is_money(figure: Figure) -> bool:
    """Pounds may be a weight, so they pass wherever the owner wrote the number."""
    return figure.currency is not None and "pound" not in figure.currency


def _telling(fact: str) -> Iterator[str]:
    """The parts that give a fact away: all of it, a code, and two words in a row that are both names or numbers."""
    words = re.findall(r"\w+", spaced(normalise(fact)))
    yield _run(fact)
    yield from (_run(word) for word in words if len(word) > 3 and re.search(r"\d", word))
    yield from (_run(f"{a} {b}") for a, b in pairwise(words) if not any(w.islower() or _is_uncased(w) for w in (a, b)))


def _is_uncased(word: str) -> bool:
    return word.isalpha() and word.lower() == word.upper()


def _run(text: str) -> str:
    return " ".join(["", *re.findall(r"\w+", _folded(text)), ""])


def _folded(text: str) -> str:
    return spaced(normalise(text)).casefold()


def _without_contacts(text: str) -> str:
    return CONTACT.sub("there", text)


def _bare(contact: str) -> str:
    digits = re.fullmatch(r"[\d ().-]+", contact)
    return re.sub(r"\D" if digits else r"^(?:https?://)?(?:www\.)?|/$", "", contact.lower())
