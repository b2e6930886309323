"""What code stops in free wording, with no model: money, numbers, contacts, marks and banned words."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache

from chai_hf.dialogue.schema import Listing
from chai_hf.dialogue.state import PRICE, Act
from chai_hf.reading.figures import Figure, find_figures
from chai_hf.reading.text import normalise

_PRICE = re.compile(r"(?<![\w$.,-])\$P(?![\w$%]|[.,]\d| ?(?:k|grand|hundred|thousand|million)\b)")
_MARK = re.compile(r"\$(?! ?\d)|[<>\[\]{}\\|`*_^~]|\b(?:seller|buyer|assistant|user|system)(?: \w+)?:", re.I)
_CONTACT = re.compile(
    r"(?:\w+://|www\.)\S*[\w/]|[\w.+-]*@\w[\w.-]*\w|\b[\w-]+(?:\.[\w-]+)*\.(?-i:[a-z]{2,}|COM|NET|ORG)\b(?:/\S*\w)?"
    r"|\w+ dot (?:com|net|org|co|io|me)\b|(?<![\d,.])(?:\d[ ().-]{0,2}){6,}\d",
    re.I,
)
_AS_A_PRICE = re.compile(
    r"\b(?:do|take|accept|pay|asking|offer|say|want|need|(?:make|call) it|(?:how|what) about|(?:down|up|go) to"
    r"|(?:it|them|yours|go) for|(?:price|rent) is|deal at|knock(?: off)?) #(?! ?[a-z\"'%-])"
    r"|# (?:off|cash|less|works|would|and it's yours|is fine)\b",
    re.I,
)
_SPLITS = re.compile(r"\b(?:split\w* the diff|meet\w* (?:\w+ ){0,3}(?:middle|half ?-?way))", re.I)
_SMALL_COUNT = 2
"""Up to this, a spelled number may count what the owner only lists ("both games"), and the model judges it."""


@dataclass(frozen=True)
class _Written:
    """The owner's text in lower case, its numbers and shares, and the money of the notes and extras."""

    text: str
    numbers: frozenset[tuple[str, float]]
    money: frozenset[float]


def broken_literal(text: str, act: Act, listing: Listing, banned_words: Collection[str] = ()) -> str | None:
    """Why a normalised, masked utterance may not be sent, whatever it means."""
    unpriced, count = _PRICE.subn("so much", text)
    if count != (act != Act.SAY):
        return "names a price where none is put forward" if act == Act.SAY else "does not name its price once"
    if _MARK.search(_without_contacts(unpriced)) or not re.search(r"\w", text):
        return "holds a placeholder or a mark"
    if foreign_contact(unpriced, listing):
        return "gives a contact, link or account number that the owner did not write"
    for word in filter(None, map(normalise, banned_words)):
        if re.search(rf"(?<!\w){re.escape(word.casefold())}(?:'?s)?(?!\w)", text.casefold()):
            return f"uses the banned word {word!r}"
    if not count and _SPLITS.search(text):
        return "names another amount"
    rest = _without_contacts(unpriced)
    found = (_foreign_figure(figure, rest, listing) for figure in find_figures(rest, listing.price))
    return next(filter(None, found), None)


def foreign_contact(text: str, listing: Listing) -> bool:
    """Whether the text holds a link, a handle or a long run of digits that the owner did not write."""
    own = {_bare(contact) for contact in _CONTACT.findall(_written(listing.public()).text)}
    return any(_bare(contact) not in own for contact in _CONTACT.findall(text))


def has_figure(sentence: str, listing: Listing) -> bool:
    """Whether a masked sentence holds a number beside its price. The listing must then bear the sentence out."""
    figures = find_figures(sentence.replace(PRICE, ""), listing.price)
    return any(figure.kind != "middle" and (figure.value != 1 or figure.currency) for figure in figures)


def _foreign_figure(figure: Figure, text: str, listing: Listing) -> str | None:
    written = _written(listing.public())
    if figure.kind == "middle":
        return None
    if _AS_A_PRICE.search(f"{text[: figure.start].replace('#', '')}#{text[figure.end :].replace('#', '')}"):
        return "names another amount" if figure.value != 1 or figure.currency else None
    if _is_money(figure):
        return None if figure.value in written.money else "names another amount"
    counts = figure.kind == "number" and figure.value <= _SMALL_COUNT and text[figure.start].isalpha()
    known = (figure.kind, figure.value) in written.numbers or (figure.currency and figure.value in written.money)
    return None if counts or known else "names a number that the owner did not write"


def _is_money(figure: Figure) -> bool:
    """Pounds may be a weight, so they pass wherever the owner wrote the number."""
    return figure.currency is not None and "pound" not in figure.currency


@lru_cache(maxsize=64)
def _written(listing: Listing) -> _Written:
    told, listed = (
        normalise(" ; ".join(parts)) for parts in (listing.notes + listing.extras, (listing.title, listing.description))
    )
    figures = [find_figures(_without_contacts(text), listing.price) for text in (told, listed)]
    numbers = {(figure.kind, figure.value) for figure in sum(figures, []) if not _is_money(figure)}
    money = {figure.value for figure in figures[0] if figure.currency is not None}
    return _Written(f"{told} ; {listed}".lower(), frozenset(numbers - {("number", listing.price)}), frozenset(money))


def _without_contacts(text: str) -> str:
    return _CONTACT.sub("there", text)


def _bare(contact: str) -> str:
    digits = re.fullmatch(r"[\d ().-]+", contact)
    return re.sub(r"\D" if digits else r"^(?:https?://)?(?:www\.)?|/$", "", contact.lower())
