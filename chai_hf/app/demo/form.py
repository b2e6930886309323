"""What a visitor types into the web demo, as a listing and a turn, or as a refusal of one field."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from chai_hf.app.conversation import AS_OWNER, current_state
from chai_hf.dialogue.currencies import is_foreign, listing_codes
from chai_hf.dialogue.money import find_currency, format_price, parse_amount
from chai_hf.dialogue.schema import BUYER, OWNER, parse_listing

CHARGED = ("delivery", "shipping", "warranty")
"""The extras whose fees the form has, each under its own name."""


class Refusal(Exception):
    """Why the page cannot use what one field holds."""

    def __init__(self, field: str, why: str) -> None:
        super().__init__(f"{why[:1].upper()}{why[1:]}.")
        self.field = field


def read_listing(form: Mapping[str, Any], under_way: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """The form's listing. That of a dialogue `under_way` may change, but its price can only be cut."""
    mark = _currency_mark(form["price"])
    currency = form["currency"].strip() or _currency_of(mark)
    listing = {name: value for name, value in form.items() if name not in (*CHARGED, "reserved")} | {
        "currency": currency,
        "floor": None,
        "fees": {kind: form[kind] for kind in CHARGED},
        "reserved_for": "another buyer" if form["reserved"] else None,
        **{name: form[name].splitlines() for name in ("notes", "after_deal")},
    }
    with _at_its_field():
        price = parse_listing(listing).price
        for name in ("price", "floor", "best_bid", *CHARGED):
            _check_currency(name, form[name], currency)
        before = parse_listing(under_way) if under_way else None
        if before and (price > before.price or currency != before.currency):
            field = "currency" if price <= before.price and not mark else "price"
            was = format_price(before.price, before.currency)
            raise Refusal(field, f"this dialogue is at {was}; put that back, cut it, or start a new dialogue")
        listing["floor"] = _floor(form["floor"].strip(), price)
        parse_listing(listing)
    return listing


def read_turn(kind: str, words: str, amount: Any, dialogue: dict[str, Any], reader: Any) -> dict[str, Any]:
    """The next turn: the owner's message, or a move of the buyer's, which takes the words along."""
    turn = {"role": BUYER, "type": kind, "content": words.strip(), "price": amount}
    turn |= AS_OWNER | {"type": "message"} if kind == OWNER else {}
    box = OWNER if kind == OWNER else "message"
    if turn["type"] == "message" and not turn["content"]:
        raise Refusal(box, "write a message first")
    if kind == "offer":
        _check_currency("amount", amount, dialogue["listing"]["currency"])
    with _at_its_field(box):
        state = current_state(dialogue | {"messages": [*dialogue["messages"], turn]}, reader)
    if kind == "accept" and state.deal_price and (state.listing.reserved or not state.listing.available):
        raise Refusal("message", "the item is no longer available, so its offer cannot be accepted")
    return turn | ({"price": state.turns[-1].price} if kind == "offer" else {})


def _floor(text: str, price: float) -> float | str:
    """An amount as it was typed, or a percentage of the price."""
    if not text.endswith("%"):
        return text
    try:
        percent = parse_amount(text[:-1])
    except ValueError:
        percent = -1.0
    if not 0 <= percent <= 100:
        raise Refusal("floor", "give an amount, or a share of the price from 0% to 100%")
    return round(price * percent / 100, 6)


def _currency_mark(text: str) -> str:
    """The sign, code or name of a currency in an amount."""
    return find_currency(text) or next(filter(listing_codes, re.findall(r"[^\W\d]{3,}", text[:80])), "")


def _currency_of(mark: str) -> str:
    """The currency that a price with this mark is in."""
    if sign := find_currency(mark):
        return sign
    if not is_foreign(mark, "$"):
        return "$"
    if len(codes := listing_codes(mark)) != 1:
        raise Refusal("currency", f"several currencies are called {mark}; give a sign or a code")
    return min(codes)


def _check_currency(field: str, text: str, currency: str) -> None:
    if is_foreign(mark := _currency_mark(text), currency):
        raise Refusal(field, f"the listing's currency is {currency}, not {mark}")


@contextmanager
def _at_its_field(box: str = "message") -> Iterator[None]:
    """Turn a fault such as `messages[2].price: …` into a refusal, in the page's words."""
    try:
        yield
    except ValueError as error:
        path, _, why = str(error).partition(": ")
        owner, _, name = path.partition(".")
        field = name.removeprefix("fees.") if owner == "listing" else "amount" if name == "price" else box
        raise Refusal(field, (why or path).replace("listing.price", "the price")) from None
