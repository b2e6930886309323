"""The public dialogue shape, checked and turned into immutable values."""

import unicodedata
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from chai_hf.dialogue.currencies import minor_digits
from chai_hf.dialogue.fees import Fees, noted_fees
from chai_hf.dialogue.keys import EXTRAS, FLOOR_KEYS, MESSAGE_TYPES, SPEAKERS, TEXT_KEYS, extra_kind, fold
from chai_hf.dialogue.money import find_currency, parse_amount, round_up

BUYER, SELLER, SYSTEM = "buyer", "seller", "system"
OWNER = "owner"
"""The value of `by` on a seller's turn that the owner wrote."""
TYPES = ("message", "offer", "accept", "decline", "reject", "quit")
ENDINGS = ("accept", "reject", "quit")
DEFAULT_FLOOR = 0.7
PACES = {"fast": 0.0, "normal": 0.3, "patient": 0.6}
"""What an unsold item is still worth to its owner, as a share of the list price."""

MAX_TURNS = 2_000
MAX_TITLE = 1_000
MAX_DESCRIPTION = 100_000
MAX_MESSAGE = 20_000
MAX_DIALOGUE = 500_000
MAX_EXTRAS = 100
MIN_PRICE, MAX_PRICE = 0.01, 1e12
_LISTING_KEYS = {
    fold(name): name
    for name in ("notes", "available", "extras", "pace", "fees", "after_deal", "reserved_for", "best_bid")
}


@dataclass(frozen=True)
class Listing:
    """What is for sale. `extras` may be promised, at their `fees`, and `notes` may be told.

    `floor`, `pace` and `best_bid` are private, and so is `after_deal` until there is a deal. `reserved` says that
    another dialogue has the item, and `vouched` that the listing itself says that it is available.
    """

    title: str
    price: float
    description: str = ""
    category: str = ""
    currency: str = "$"
    floor: float = 0.0
    extras: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    available: bool = True
    pace: float = 0.0
    id: str = ""
    fees: Fees = ()
    after_deal: tuple[str, ...] = ()
    reserved: bool = False
    best_bid: float = 0.0
    vouched: bool = False

    @property
    def allowed(self) -> frozenset[str]:
        """The kinds of promise that `extras` and `fees` allow."""
        return frozenset(filter(None, map(extra_kind, self.extras))).union(dict(self.fees))

    def public(self) -> "Listing":
        """The listing as a reader or a proposer may see it."""
        return replace(self, floor=0.0, pace=0.0, after_deal=(), best_bid=0.0)


@dataclass(frozen=True)
class Turn:
    """One message or formal move. `price` is the one given with it, not one read from its text."""

    role: str
    type: str = "message"
    content: str = ""
    price: float | None = None
    by_owner: bool = False

    def as_message(self) -> dict[str, Any]:
        """The turn in the public shape."""
        message = {"role": self.role, "type": self.type, "content": self.content, "price": self.price}
        return message | ({"by": OWNER} if self.by_owner else {})


@dataclass(frozen=True)
class Dialogue:
    """A listing and the turns so far."""

    listing: Listing
    turns: tuple[Turn, ...] = ()
    id: str = ""


def parse_dialogue(raw: Any) -> Dialogue:
    """Check a dialogue in the public shape. `None` counts as absent; a fault is a `ValueError` naming the field."""
    if not isinstance(raw, Mapping):
        raise ValueError(f"a dialogue must be a dict with 'listing' and 'messages', not {type(raw).__name__}")
    listing = parse_listing(raw.get("listing"), raw.get("id"))
    for key, value in raw.items():
        if fold(key) in (*FLOOR_KEYS, *_LISTING_KEYS) and value is not None:
            _refuse_misplaced(key, value, raw["listing"])
    messages = _items(raw.get("messages"), "messages", MAX_TURNS)
    turns = tuple(parse_turn(message, f"messages[{index}]") for index, message in enumerate(messages))
    if sum(len(turn.content) for turn in turns) > MAX_DIALOGUE:
        raise ValueError(f"messages: over the limit of {MAX_DIALOGUE:,} characters in all; leave out the oldest")
    return Dialogue(listing, turns, "" if raw.get("id") is None else str(raw["id"]))


def _refuse_misplaced(key: str, value: Any, listing: Mapping[str, Any]) -> None:
    """A listing's field beside the listing would be ignored. Free text under `notes` may be the user's own."""
    name = "floor" if fold(key) in FLOOR_KEYS else _LISTING_KEYS[fold(key)]
    if name == "floor" and listing.get("floor") != value:
        raise ValueError(f"{key}: a floor belongs in the listing; move it to listing.floor")
    if listing.get(name) is None:
        warnings.warn(f"{key}: ignored beside the listing; to use it, move it to listing.{name}", stacklevel=3)


def parse_listing(raw: Any, dialogue_id: Any = None) -> Listing:
    """Check a listing and fill in its defaults, as it stands for the dialogue with this id."""
    if not isinstance(raw, Mapping):
        raise ValueError("listing: required, as a dict such as {'title': 'Oak desk', 'price': 180}")
    title = _text(raw.get("title"), "listing.title", MAX_TITLE)
    if not title.strip():
        raise ValueError("listing.title: required; say what is for sale")
    price = _price(raw.get("price"), "listing.price")
    if price is None:
        raise ValueError("listing.price: required; give the asking price")
    floor, currency = _floor(raw), _currency(raw)
    if floor is not None and floor > price:
        raise ValueError(
            f"listing.floor: {floor:.12g} is above listing.price ({price:.12g}); lower it or raise the price"
        )
    extras = _texts(raw.get("extras"), "listing.extras", MAX_TITLE)
    for extra in extras:
        if extra_kind(extra) is None:
            warnings.warn(
                f"listing.extras: {extra!r:.60} allows nothing; use {', '.join(EXTRAS)}, or a note", stacklevel=2
            )
    floor = round_up(round(DEFAULT_FLOOR * price, 6) if floor is None else floor, currency)
    notes = _texts(raw.get("notes"), "listing.notes", MAX_MESSAGE)
    fees = noted_fees(extras + notes, frozenset(filter(None, map(extra_kind, extras)))) | _fees(raw.get("fees"))
    holder = _id(raw.get("reserved_for"), "listing.reserved_for")
    return Listing(
        title=title,
        price=max(round(price, minor_digits(currency)), floor, round_up(MIN_PRICE, currency)),
        description=_text(raw.get("description"), "listing.description", MAX_DESCRIPTION),
        category=_text(raw.get("category"), "listing.category", MAX_TITLE),
        currency=currency,
        floor=floor,
        extras=extras,
        notes=notes,
        available=_available(raw.get("available")),
        pace=parse_pace(raw.get("pace"), "listing.pace"),
        id=_id(raw.get("id"), "listing.id"),
        fees=tuple(sorted(fees.items())),
        after_deal=_texts(raw.get("after_deal"), "listing.after_deal", MAX_MESSAGE),
        reserved=bool(holder) and (dialogue_id is None or holder != str(dialogue_id).strip()),
        best_bid=round_up(_price(raw.get("best_bid"), "listing.best_bid", least=0.0) or 0.0, currency),
        vouched=raw.get("available") is not None and _available(raw["available"]),
    )


def parse_pace(value: Any, field: str = "pace") -> float:
    """A name in `PACES`, or that share itself; by default `normal`."""
    name = "normal" if value is None or value == "" else fold(value)
    try:
        pace = PACES[name] if name in PACES else parse_amount(value, ".")
    except ValueError:
        pace = -1.0
    if not 0 <= pace <= 1:
        raise ValueError(f"{field}: must be {', '.join(PACES)} or a number from 0 to 1, not {value!r:.40}")
    return pace


def parse_turn(raw: Any, field: str = "message") -> Turn:
    """Check one turn; `field` is its name in error messages. A `system` turn is kept, and changes no state."""
    if not isinstance(raw, Mapping):
        raise ValueError(f"{field}: must be a dict such as {{'role': 'buyer', 'content': 'Hello'}}")
    role = _text(raw.get("role"), f"{field}.role", MAX_TITLE)
    if fold(role) not in SPEAKERS:
        raise ValueError(f"{field}.role: unknown role {role[:40]!r}; use 'buyer' or 'seller'")
    if SPEAKERS[fold(role)] == SYSTEM:
        return Turn(SYSTEM)
    kind = _text(raw.get("type"), f"{field}.type", MAX_TITLE).strip().lower()
    kind = "message" if kind in ("", *MESSAGE_TYPES) else kind
    if kind not in TYPES:
        raise ValueError(f"{field}.type: unknown type {kind[:40]!r}; use one of {', '.join(TYPES)}")
    price = _price(raw.get("price"), f"{field}.price")
    if kind == "offer" and price is None:
        raise ValueError(f"{field}.price: an offer needs a price")
    by_owner = SPEAKERS[fold(role)] == SELLER and fold(raw.get("by")) == OWNER
    return Turn(SPEAKERS[fold(role)], kind, _text(turn_words(raw), f"{field}.content", MAX_MESSAGE), price, by_owner)


def turn_words(raw: Mapping[str, Any]) -> Any:
    """A turn's `content`, or its words under another usual key. Of a list of parts, such as a photo, the text."""
    given = [raw.get("content"), *(value for key, value in raw.items() if fold(key) in TEXT_KEYS)]
    words = next((value for value in given if value not in (None, "")), None)
    if isinstance(words, list) and all(isinstance(part, Mapping) and "type" in part for part in words):
        return " ".join(part["text"] for part in words if isinstance(part.get("text"), str))
    return words


def _floor(listing: Mapping[str, Any]) -> float | None:
    """The floor, under any of its usual names."""
    given = {
        key: _price(value, f"listing.{key}", least=0.0) for key, value in listing.items() if fold(key) in FLOOR_KEYS
    }
    floors = {key: value for key, value in given.items() if value is not None}
    if len(set(floors.values())) > 1:
        raise ValueError(f"listing.floor: {' and '.join(floors)} disagree; give one of them")
    return next(iter(floors.values()), None)


def _fees(value: Any) -> dict[str, float]:
    if not isinstance(value, Mapping | None):
        raise ValueError(f"listing.fees: must be a dict such as {{'delivery': 25}}, not {type(value).__name__}")
    fees = {}
    for name, charge in (value or {}).items():
        if (fee := _price(charge, f"listing.fees.{name!s:.40}", least=0.0)) is None:
            continue
        if (kind := extra_kind(str(name))) is None:
            raise ValueError(f"listing.fees: {name!r:.60} is no extra; use {', '.join(EXTRAS)}, or a note")
        fees[kind] = fee
    return fees


def _id(value: Any, field: str) -> str:
    is_number = isinstance(value, int) and not isinstance(value, bool)
    return _text(str(value) if is_number else value, field, MAX_TITLE).strip()


def _available(value: Any) -> bool:
    if value is not None and fold(value) not in ("true", "false", "1", "0"):
        raise ValueError(f"listing.available: must be True or False, not {value!r:.40}")
    return fold(value) not in ("false", "0")


def _texts(value: Any, field: str, limit: int) -> tuple[str, ...]:
    items = _items([value] if isinstance(value, str) else value, field, MAX_EXTRAS)
    return tuple(filter(None, (_text(item, field, limit).strip() for item in items)))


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
        raise ValueError(f"{field}: must be between {least:g} and {MAX_PRICE:,.0f}, not {price:.12g}")
    return price


def _currency(listing: Mapping[str, Any]) -> str:
    price = listing.get("price")
    currency = _text(listing.get("currency"), "listing.currency", 12).strip()
    currency = currency or (find_currency(price) if isinstance(price, str) else None) or "$"
    if not all(char.isalpha() or char in "./" or unicodedata.category(char) == "Sc" for char in currency):
        raise ValueError(f"listing.currency: {currency!r} is no currency; use a sign or a code, such as '€' or 'SEK'")
    return currency
