"""The public dialogue shape, checked and turned into immutable values."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from chai_hf.dialogue.money import cents_up, find_currency, parse_amount

BUYER, SELLER = "buyer", "seller"
ROLES = {"buyer": BUYER, "user": BUYER, "seller": SELLER, "assistant": SELLER}
TYPES = ("message", "offer", "accept", "reject", "quit")
ENDINGS = ("accept", "reject", "quit")
DEFAULT_FLOOR = 0.7

MAX_TURNS = 2_000
MAX_TITLE = 1_000
MAX_DESCRIPTION = 100_000
MAX_MESSAGE = 20_000
MAX_DIALOGUE = 500_000
MAX_EXTRAS = 100
MIN_PRICE, MAX_PRICE = 0.01, 1e12


@dataclass(frozen=True)
class Listing:
    """What is for sale. `floor` is private, and `extras` are what the seller may promise."""

    title: str
    price: float
    description: str = ""
    category: str = ""
    currency: str = "$"
    floor: float = 0.0
    extras: tuple[str, ...] = ()


@dataclass(frozen=True)
class Turn:
    """One message or formal move. `price` is the one given with it, not one read from its text."""

    role: str
    type: str = "message"
    content: str = ""
    price: float | None = None


@dataclass(frozen=True)
class Dialogue:
    """A listing and the turns so far."""

    listing: Listing
    turns: tuple[Turn, ...] = ()


def parse_dialogue(raw: Any) -> Dialogue:
    """Check a dialogue in the public shape. `None` counts as absent; a fault is a `ValueError` naming the field."""
    if not isinstance(raw, Mapping):
        raise ValueError(f"a dialogue must be a dict with 'listing' and 'messages', not {type(raw).__name__}")
    listing = parse_listing(raw.get("listing"))
    messages = _items(raw.get("messages"), "messages", MAX_TURNS)
    turns = tuple(parse_turn(message, f"messages[{index}]") for index, message in enumerate(messages))
    if sum(len(turn.content) for turn in turns) > MAX_DIALOGUE:
        raise ValueError(f"messages: over the limit of {MAX_DIALOGUE:,} characters in all; leave out the oldest")
    return Dialogue(listing, turns)


def parse_listing(raw: Any) -> Listing:
    """Check a listing and fill in its defaults."""
    if not isinstance(raw, Mapping):
        raise ValueError("listing: required, as a dict such as {'title': 'Oak desk', 'price': 180}")
    title = _text(raw.get("title"), "listing.title", MAX_TITLE)
    if not title.strip():
        raise ValueError("listing.title: required; say what is for sale")
    price = _price(raw.get("price"), "listing.price")
    if price is None:
        raise ValueError("listing.price: required; give the asking price")
    floor = _price(raw.get("floor"), "listing.floor", least=0.0)
    if floor is not None and floor > price:
        raise ValueError(f"listing.floor: {floor:g} is above listing.price ({price:g}); lower it or raise the price")
    extras = raw.get("extras")
    extras = _items([extras] if isinstance(extras, str) else extras, "listing.extras", MAX_EXTRAS)
    extras = [_text(extra, "listing.extras", MAX_TITLE).strip() for extra in extras]
    floor = cents_up(round(DEFAULT_FLOOR * price, 6) if floor is None else floor)
    return Listing(
        title=title,
        price=max(round(price, 2), floor),
        description=_text(raw.get("description"), "listing.description", MAX_DESCRIPTION),
        category=_text(raw.get("category"), "listing.category", MAX_TITLE),
        currency=_currency(raw),
        floor=floor,
        extras=tuple(extra for extra in extras if extra),
    )


def parse_turn(raw: Any, field: str = "message") -> Turn:
    """Check one turn; `field` is its name in error messages."""
    if not isinstance(raw, Mapping):
        raise ValueError(f"{field}: must be a dict such as {{'role': 'buyer', 'content': 'Hello'}}")
    role = _text(raw.get("role"), f"{field}.role", MAX_TITLE).strip().lower()
    if role not in ROLES:
        raise ValueError(f"{field}.role: unknown role {role[:40]!r}; use 'buyer' or 'seller'")
    kind = _text(raw.get("type"), f"{field}.type", MAX_TITLE).strip().lower() or "message"
    if kind not in TYPES:
        raise ValueError(f"{field}.type: unknown type {kind[:40]!r}; use one of {', '.join(TYPES)}")
    price = _price(raw.get("price"), f"{field}.price")
    if kind == "offer" and price is None:
        raise ValueError(f"{field}.price: an offer needs a price")
    return Turn(ROLES[role], kind, _text(raw.get("content"), f"{field}.content", MAX_MESSAGE), price)


def _text(value: Any, field: str, limit: int) -> str:
    if value is None:
        return ""
    if not isinstance(value, str):
        raise ValueError(f"{field}: must be text, not {type(value).__name__}")
    if len(value) > limit:
        raise ValueError(f"{field}: {len(value):,} characters is over the limit of {limit:,}; shorten it")
    return value.encode("utf-8", "replace").decode()  # no tokenizer takes half of a surrogate pair


def _items(value: Any, field: str, limit: int) -> Sequence[Any]:
    if value is None:
        return ()
    if isinstance(value, str | bytes) or not isinstance(value, Sequence):
        raise ValueError(f"{field}: must be a list, not {type(value).__name__}")
    if len(value) > limit:
        raise ValueError(f"{field}: {len(value):,} entries is over the limit of {limit:,}; leave some out")
    return value


def _price(value: Any, field: str, least: float = MIN_PRICE) -> float | None:
    if value is None or (isinstance(value, str) and not value.strip()):
        return None
    try:
        price = parse_amount(value)
    except ValueError as error:
        raise ValueError(f"{field}: {error}") from None
    if not least <= price <= MAX_PRICE:
        raise ValueError(f"{field}: must be between {least:g} and {MAX_PRICE:,.0f}, not {price:g}")
    return price


def _currency(listing: Mapping[str, Any]) -> str:
    price = listing.get("price")
    currency = _text(listing.get("currency"), "listing.currency", 12).strip()
    currency = currency or (find_currency(price) if isinstance(price, str) else None) or "$"
    if not all(char.isalpha() or char in "./" or unicodedata.category(char) == "Sc" for char in currency):
        raise ValueError(f"listing.currency: {currency!r} is no currency; use a sign or a code, such as '€' or 'SEK'")
    return currency
