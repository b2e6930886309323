"""One logged dialogue to one row: repaired where its meaning is clear, dropped where it is not."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from chai_hf.data.exports.words import MOVES, is_null, read_result
from chai_hf.dialogue.keys import EXTRAS, FLOOR_KEYS, SPEAKERS, fold
from chai_hf.dialogue.money import find_currency, parse_amount
from chai_hf.dialogue.reading import Reading
from chai_hf.dialogue.replay import replay
from chai_hf.dialogue.schema import (
    ENDINGS,
    OWNER,
    SELLER,
    TYPES,
    Dialogue,
    Listing,
    Turn,
    parse_dialogue,
    parse_listing,
    parse_turn,
    turn_words,
)
from chai_hf.dialogue.state import Stage, State
from chai_hf.reading.transcript import read_states, read_turns

LOWEST_DEAL, HIGHEST_DEAL = 0.2, 1.5

INVALID = "a field is missing or invalid"
EMPTY = "no turn has any content"
CONTRADICTION = "the stated result contradicts the chat or the sold price"
ODD_DEAL = f"a deal below {LOWEST_DEAL} or above {HIGHEST_DEAL} times the list price"
ODD_OFFER = f"a formal offer above {HIGHEST_DEAL} times the list price"

CUT = "turns after the end were cut"
NO_PRICE = "an offer with no price was removed, and any text kept as a message"
BLANK = "an empty message was removed"
SYSTEM = "a system message was removed"
EARLY_ACCEPT = "an accept logged just before its offer was put after it"
LOOSE_ACCEPT = "an accept with no pending offer took the sold price"
EMPTY_ACCEPT = "an accept that closed nothing was removed, and any text kept as a message"
ODD_RESULT = "an outcome that is not recognised was ignored"
OFFER_WINS = "the sold price was replaced by the accepted offer"
PRICE_FROM_CHAT = "a deal with no sold price took the one agreed or last named"
OTHER_PRICE = "an accept named another price than the pending offer, which counts"
REFUND = "a sale that was refunded or cancelled became no deal"
PRICELESS_DEAL = "a deal with no price anywhere became unknown"
ODD_KEY = "a listing's {} could not be read, and was left out"

_OPTIONAL = ("id", "fees", "after_deal", "reserved_for", "best_bid")
"""Keys of a listing that other programs, and files of version 1, may use for something else."""


class Unusable(Exception):
    """A dialogue that cannot be repaired. `reason` is shared by all of its kind; `detail` is its own."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(reason, detail)
        self.reason, self.detail = reason, detail


def clean(raw: Any, decimal: str | None = None, stored: bool = False) -> tuple[dict[str, Any], set[str]]:
    """The row for `raw`, less its `id`, and the repairs that it took. Raises `Unusable`.

    In a dialogue that chai-hf `stored`, an accept with no pending offer is an offer, and the chat goes on after it.
    """
    repairs: set[str] = set()
    try:
        return _row(raw, decimal, stored, repairs), repairs
    except ValueError as error:
        raise Unusable(INVALID, str(error)) from None


def _row(raw: Any, decimal: str | None, stored: bool, repairs: set[str]) -> dict[str, Any]:
    if not isinstance(raw, Mapping) or not isinstance(raw.get("listing"), Mapping):
        parse_dialogue(raw)
    given = _listing(raw["listing"], decimal, repairs)
    whole = parse_dialogue(dict(raw) | {"listing": given, "messages": None}).listing
    listing = replace(whole, reserved=False, best_bid=0.0)  # what was agreed does not depend on later rivals
    turns = _order(listing, _turns(raw.get("messages"), decimal, repairs), stored, repairs)
    stated = read_result(raw.get("outcome"))
    if stated is None:
        stated = "unknown"
        repairs.add(ODD_RESULT)
    sold_price = _optional_price(raw.get("sold_price"), "sold_price", decimal)
    if stated == "refund":
        stated, sold_price = "no_deal", None
        turns = [replace(turn, type="message", price=None) if turn.type == "accept" else turn for turn in turns]
        turns = [turn for turn in turns if turn.type != "message" or turn.price or turn.content.strip()]
        repairs.add(REFUND)

    if turns and turns[-1].type == "accept":
        turns = _settle_accept(listing, turns, stated, sold_price, repairs)
    if not turns:
        raise Unusable(EMPTY)

    messages = [turn.as_message() | {"by": OWNER if turn.by_owner else None} for turn in turns]
    dialogue = replace(parse_dialogue({"listing": given, "messages": messages}), listing=listing)
    outcome, sold_price = _result(dialogue, stated, sold_price, repairs)
    if sold_price is not None and not LOWEST_DEAL <= round(sold_price / listing.price, 9) <= HIGHEST_DEAL:
        raise Unusable(ODD_DEAL, f"sold at {sold_price:.12g}, listed at {listing.price:.12g}")
    highest = max((turn.price or 0 for turn in turns if turn.type == "offer"), default=0)
    if round(highest / listing.price, 9) > HIGHEST_DEAL:
        raise Unusable(ODD_OFFER, f"{highest:.12g} offered, listed at {listing.price:.12g}")
    return {
        "listing": _listing_column(whole, given),
        "messages": messages,
        "outcome": outcome,
        "sold_price": sold_price,
        "buyer_target": _optional_price(raw.get("buyer_target"), "buyer_target", decimal),
    }


def _listing_column(listing: Listing, given: Mapping[str, Any]) -> dict[str, Any]:
    """The listing in the public shape. A private value that was not given stays absent."""
    has_floor = any(given[key] is not None for key in given if fold(key) in FLOOR_KEYS)
    return {
        **{name: getattr(listing, name) for name in ("title", "price", "description", "category", "currency")},
        **{name: list(getattr(listing, name)) for name in ("extras", "notes", "after_deal")},
        "available": listing.available,
        "floor": listing.floor if has_floor else None,
        "pace": None if is_null(given.get("pace")) else listing.pace,
        "id": listing.id or None,
        "fees": dict.fromkeys(EXTRAS) | dict(listing.fees) if listing.fees else None,
        "reserved_for": (given.get("reserved_for") or "").strip() or None,
        "best_bid": listing.best_bid or None,
    }


def _listing(raw: Mapping[str, Any], decimal: str | None, repairs: set[str]) -> dict[str, Any]:
    listing = dict(raw) | {name: _text(raw.get(name)) for name in ("title", "description", "category")}
    if isinstance(raw.get("price"), str) and is_null(raw.get("currency")):
        listing["currency"] = find_currency(raw["price"])
    for name in _OPTIONAL:
        try:
            listing[name] = _optional(name, raw.get(name), decimal)
        except ValueError:
            listing[name] = None
            repairs.add(ODD_KEY.format(name))
    return listing | {
        name: _amount(raw.get(name), f"listing.{name}", decimal)
        for name in listing
        if fold(name) in ("price", *FLOOR_KEYS)
    }


def _optional(name: str, value: Any, decimal: str | None) -> Any:
    """The value of one of the `_OPTIONAL` keys, checked."""
    if is_null(value):
        return None
    if name == "fees" and isinstance(value, Mapping):
        value = {kind: 0 if fold(fee) == "free" else _amount(fee, name, decimal) for kind, fee in value.items()}
    else:
        value = _amount(value, name, decimal) if name == "best_bid" else _text(value)
    parse_listing({"title": "item", "price": 1, name: value})
    return value


def _turns(messages: Any, decimal: str | None, repairs: set[str]) -> list[Turn]:
    if messages is not None and not isinstance(messages, list | tuple):
        raise ValueError(f"messages: must be a list, not {type(messages).__name__}")
    turns = []
    for index, message in enumerate(messages or ()):
        field = f"messages[{index}]"
        if not isinstance(message, Mapping):
            parse_turn(message, field)
        role = SPEAKERS.get(fold(message.get("role")), message.get("role"))
        if role == "system":
            repairs.add(SYSTEM)
            continue
        kind = "message" if is_null(message.get("type")) else MOVES.get(fold(message["type"]), message["type"])
        price = _optional_price(message.get("price"), f"{field}.price", decimal)
        kind = kind if kind in TYPES else message["type"]
        priceless = kind == "offer" and price is None
        given = {"role": role, "type": "message" if priceless else kind, "price": price, "by": message.get("by")}
        turn = parse_turn(given | {"content": _text(turn_words(message))}, field)
        blank = turn.type == "message" and turn.price is None and not turn.content.strip()
        if priceless or blank:
            repairs.add(NO_PRICE if priceless else BLANK)
        if not blank:
            turns.append(turn)
    return turns


def _order(listing: Listing, turns: list[Turn], stored: bool, repairs: set[str]) -> list[Turn]:
    """The turns up to the first closing move."""
    end = next(
        (at for at, turn in enumerate(turns) if turn.type in ENDINGS and _closes(listing, turns, at, stored)), None
    )
    if end is None:
        return turns
    kept, rest = turns[: end + 1], turns[end + 1 :]
    if kept[-1].type == "accept" and not _answers_offer(kept) and rest and _answers_offer([rest[0], kept[-1]]):
        kept.insert(end, rest.pop(0))
        repairs.add(EARLY_ACCEPT)
    if rest:
        repairs.add(CUT)
    return kept


def _closes(listing: Listing, turns: list[Turn], at: int, stored: bool) -> bool:
    """An accept with no pending offer leaves the chat open if the other side accepts it in turn."""
    if turns[at].type != "accept" or at + 1 == len(turns):
        return True
    answered = turns[at + 1].type == "accept" and turns[at + 1].role != turns[at].role
    return not (stored or answered) or _states(Dialogue(listing, tuple(turns[: at + 1])))[-1].ended


def _answers_offer(turns: list[Turn]) -> bool:
    return any(turn.type == "offer" and turn.role != turns[-1].role for turn in turns)


def _settle_accept(
    listing: Listing, turns: list[Turn], stated: str, sold_price: float | None, repairs: set[str]
) -> list[Turn]:
    """Give a closing accept its meaning where no offer is pending."""
    *earlier, accept = turns
    before, after = _states(Dialogue(listing, tuple(turns)))[-2:]
    if pending := before.buyer_offer if accept.role == SELLER else before.seller_offer:
        if accept.price is None or abs(accept.price - pending) < 0.005:
            return turns
        repairs.add(OTHER_PRICE)
        return [*earlier, replace(accept, price=pending)]
    if not (after.turns[-1].price or sold_price) or (stated == "no_deal" and not _answers_offer(turns)):
        repairs.add(EMPTY_ACCEPT)
        in_words = [replace(accept, type="message")] if accept.content.strip() else []
        return earlier + in_words
    if sold_price not in (None, after.turns[-1].price):
        repairs.add(LOOSE_ACCEPT)
        return [*earlier, replace(accept, price=sold_price)]
    return turns


def _result(dialogue: Dialogue, stated: str, sold_price: float | None, repairs: set[str]) -> tuple[str, float | None]:
    """Settle the outcome and sold price between the closing move and what the log states."""
    last = _states(dialogue, needs_price=stated == "deal" and sold_price is None)[-1]
    if dialogue.turns[-1].type == "accept":  # with no offer pending it is an offer, but a log that stops there has sold
        last = replace(last, stage=Stage.SOLD, deal_price=last.turns[-1].price)
    if sold_price is not None:
        if stated == "no_deal":
            raise Unusable(CONTRADICTION, f"no deal, yet sold at {sold_price:.12g}")
        stated = "deal"
    if last.ended:
        outcome = "no_deal" if last.deal_price is None else "deal"
        if stated not in (outcome, "unknown"):
            raise Unusable(CONTRADICTION, f"{stated.replace('_', ' ')}, yet it ends in '{dialogue.turns[-1].type}'")
        if sold_price is not None and abs(sold_price - (last.deal_price or 0)) >= 0.005:
            repairs.add(OFFER_WINS)
        return outcome, last.deal_price
    if stated == "deal" and sold_price is None:
        sold_price = last.agreed or next((turn.price for turn in reversed(last.turns) if turn.price), None)
        repairs.add(PRICELESS_DEAL if sold_price is None else PRICE_FROM_CHAT)
        return "unknown" if sold_price is None else "deal", sold_price
    return stated, sold_price


def _states(dialogue: Dialogue, needs_price: bool = False) -> list[State]:
    """The states. Reading is slow, so words are read only where the price of a sale can depend on them."""
    *earlier, last = dialogue.turns
    blank = [Reading()] * len(dialogue.turns)
    if last.type != "accept":
        return read_states(dialogue) if needs_price and last.type not in ENDINGS else replay(dialogue, blank)
    if offers := [at for at, turn in enumerate(earlier) if turn.type == "offer" and turn.role != last.role]:
        (since,) = read_turns([replace(dialogue, turns=tuple(earlier[offers[-1] + 1 :]))])
        states = replay(dialogue, [*blank[: offers[-1] + 1], *since, Reading()])
        if states[-1].ended:
            return states
    return read_states(dialogue)


def _text(value: Any) -> Any:
    """Exports turn a message such as "150" into a number, and a missing one into NaN."""
    if isinstance(value, float) and math.isnan(value):
        return None
    return str(value).removesuffix(".0") if isinstance(value, int | float) and not isinstance(value, bool) else value


def _amount(value: Any, field: str, decimal: str | None) -> float | None:
    try:
        return None if is_null(value) else parse_amount(value, decimal)
    except ValueError as error:
        raise ValueError(f"{field}: {error}") from None


def _optional_price(value: Any, field: str, decimal: str | None) -> float | None:
    """A price that may be absent, which exports also write as 0."""
    price = _amount(value, field, decimal)
    if price is not None and price < 0:
        raise ValueError(f"{field}: must not be negative, and is {price:.12g}")
    return price or None
