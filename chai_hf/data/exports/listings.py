"""A chat's listing and result, from whichever of its rows give them and from a file of listings."""

import re
import unicodedata
from typing import Any

from chai_hf.data.exports.cells import CellReader, is_remark
from chai_hf.data.exports.chats import Chat, Row
from chai_hf.data.exports.columns import FEES
from chai_hf.data.exports.speech import plain_text
from chai_hf.data.exports.words import is_false
from chai_hf.data.records import Broken, Part, flatten
from chai_hf.dialogue.currencies import is_foreign

_OF_LISTING = ("title", "description", "category", "list_price", "currency", "floor", "extras", "notes", "available")
_LATEST = ("listing_outcome", "reserved_for", "best_bid")
"""These change during a chat, so their last value counts."""
_FACTS = (*_OF_LISTING, *FEES.values(), *_LATEST, "after_deal", "pace", "listing_id", "sold_price", "buyer_target")
_FIXED = ("listing_id", "currency", "sold_price")
LISTING_HEADERS = {"id": "listing_id", "name": "title", "price": "list_price", "amount": "list_price"}
"""What headers mean where a row is a listing."""
_RESULT_HEADERS = dict.fromkeys(("status", "state", "outcome", "result", "sold"), "listing_outcome")

Listings = dict[str, dict[str, list[Row]]]


def read_listings(parts: list[Part], reader: CellReader) -> Listings:
    """The rows of a file of listings, under their ids and under their titles."""
    listings: Listings = {}
    if not any(part.records for part in parts):
        raise ValueError(f"{reader.options.name('listings')}: there is no listing in it; export it again")
    for records in (part.records for part in parts if part.records):
        if not all(isinstance(record, dict) for _, record in records):
            raise ValueError(
                "each listing must be a row, or an object such as {'id': 7, 'title': 'Desk', 'price': 180}"
            )
        records = [(place, record if isinstance(record, Broken) else flatten(record)) for place, record in records]
        found = reader.headers.find([record for _, record in records], LISTING_HEADERS | _RESULT_HEADERS)
        columns = {header: column for header, column in found.items() if column in _FACTS}
        if not {"listing_id", "title"} & {*columns.values()}:
            reader.headers.require(columns, ["listing_id"], records[0][1])
        for row in reader.read(records, columns):
            for column in ("listing_id", "title") if not is_remark(row) else ():
                if column in row:
                    listings.setdefault(column, {}).setdefault(_plain(row[column]), []).append(row)
    return listings


def gather_facts(chat: Chat, rows: list[Row], listings: Listings | None, reader: CellReader) -> dict[str, Any]:
    """The chat's record, from `rows` in the order of time. They win over the file of listings."""
    facts = _agreed(chat, rows, reader)
    if listings is not None:
        column = "listing_id" if "listing_id" in facts and "listing_id" in listings else "title"
        listed = listings.get(column, {}).get(_plain(facts.get(column)), [])
        complete = "listing" in chat.record or facts.keys() >= {"title", "list_price"}
        if not listed and not complete and "fault" not in rows[0]:
            name = reader.options.name("listings")
            reader.fault(
                rows[0], f"{name} has no {column} {str(facts.get(column))[:40]!r}; add it, or correct the chat"
            )
        facts = _agreed(chat, listed, reader) | facts
        chat.listing_outcome = "deal" if any("sold_price" in row for row in listed) else None
        rows = [*rows, *listed]
    chat.listing_id = facts.get("listing_id")
    chat.listing_outcome = facts.get("listing_outcome", chat.listing_outcome)
    extras = facts.get("extras")
    as_given = ("category", "floor", "notes", "pace", "after_deal", "reserved_for", "best_bid")
    listing = {name: facts.get(name) for name in as_given} | {
        "id": chat.listing_id,
        "fees": {kind: facts.get(column) for kind, column in FEES.items()},
        "title": plain_text(facts.get("title")),
        "description": plain_text(facts.get("description")),
        "price": facts.get("list_price"),
        "currency": _currency(rows, facts.get("currency"), reader),
        "extras": re.split(r"[,;|]", extras) if isinstance(extras, str) else extras,
        "available": not is_false(facts.get("available")),
    }
    paid = facts.get("sold_price") or facts.get("list_price") or 0
    outcome = "refund" if any(row.get("refunded", 0) > paid / 2 for row in rows) else _outcome(rows, reader)
    chat.faults += [row["fault"] for row in rows if "fault" in row]
    return {"listing": listing, "outcome": outcome} | {name: facts.get(name) for name in ("sold_price", "buyer_target")}


def _agreed(chat: Chat, rows: list[Row], reader: CellReader) -> dict[str, Any]:
    """The first value of each fact. A listing may be edited during a chat, but it cannot become another."""
    facts = {}
    fixed = _FIXED if any("listing_id" in row for row in rows) else (*_FIXED, "title")
    for column in _FACTS:
        filled = [row for row in rows if column in row]
        if not filled:
            continue
        facts[column] = first = filled[-1 if column in _LATEST else 0][column]
        other = next((row for row in filled if row[column] != first and _plain(row[column]) != _plain(first)), None)
        if other is None or column in (*_LATEST, "available"):
            continue
        change = (
            f"dialogue {str(chat.record.get('id'))[:40]!r} has the {column} {_plain(other[column])[:40]!r} here and "
            f"{_plain(first)[:40]!r} in {filled[0]['place']}"
        )
        if column in fixed:
            reader.fault(other, f"{change}; make them agree, or give each dialogue an id of its own")
        else:
            reader.report.fault(other["place"], f"{change}; the chat was kept, with the first")
    return facts


def _outcome(rows: list[Row], reader: CellReader) -> Any:
    """The last word on the chat. A row may say "declined" or "expired" of an offer that a later one replaced."""
    filled = [row for row in rows if "outcome" in row]
    if any(row["outcome"] == "refund" for row in filled):
        return "refund"
    known = [row for row in filled if row["outcome"] in ("deal", "no_deal")]
    final = [row for row in known if not row["passing"]] or known or filled[-1:]
    if other := next((row for row in final if row["outcome"] != final[0]["outcome"]), None):
        reader.fault(other, f"the outcome is {other['outcome']} here and not in {final[0]['place']}; make them agree")
    return final[0]["outcome"] if final else None


def _currency(rows: list[Row], currency: Any, reader: CellReader) -> Any:
    for row in rows:
        for found in row.get("currencies", ()):
            currency = currency or found
            ours = str(currency).strip()
            if is_foreign(ours, found) and is_foreign(found, ours):
                reader.fault(row, f"a price in {found} in a dialogue in {str(currency)[:12]}; use one currency")
    return currency or next((row["unit"] for row in rows if "unit" in row), None)


def _plain(value: Any) -> str:
    text = unicodedata.normalize("NFKC", plain_text(str(value)))
    return " ".join(text.casefold().split()).removesuffix(".0").rstrip(".")
