"""A listing's sale, where an export copies it onto all of its chats, given to the chat that made it."""

import re
from collections import defaultdict
from contextlib import suppress

from chai_hf.data.exports.chats import Chat
from chai_hf.data.report import Report
from chai_hf.dialogue.money import parse_amount
from chai_hf.reading.transcript import read_states

COPIED = "the listing's sale was not counted for a chat that does not show it"


def settle_copied_sales(chats: list[Chat], own_outcomes: bool, report: Report) -> None:
    """`own_outcomes` says that the header of the outcomes names the chat, as `conversation_status` does."""
    listings = defaultdict(list)
    for chat in chats:
        listing = chat.record["listing"]
        listings[chat.listing_id or str((listing.get("title"), listing.get("price")))].append(chat)
    own_outcomes |= any(len({str(chat.record["outcome"]) for chat in group}) > 1 for group in listings.values())
    copies = False
    for group in sorted(listings.values(), key=len, reverse=True):
        for chat in group:
            failed = chat.listing_outcome == "refund" or (chat.listing_outcome == "no_deal" and not _accepts(chat))
            if failed and chat.record["outcome"] in (None, "unknown"):
                chat.record["outcome"] = chat.listing_outcome
        prices = {chat.record["sold_price"] for chat in group}
        stated = all(chat.record["outcome"] == "deal" for chat in group)
        listing_sold = all(chat.listing_outcome == "deal" for chat in group)
        if len(prices) > 1 or (None in prices and not listing_sold) or (stated and own_outcomes):
            continue
        if len(group) > 1 or copies or (listing_sold and not stated):  # a lone chat may not be the one that sold
            _share_out(group, prices.pop(), stated, own_outcomes, report)
            copies |= any(COPIED in chat.repairs and chat.listing_id for chat in group)


def _share_out(group: list[Chat], price: float | None, stated: bool, own_outcomes: bool, report: Report) -> None:
    unsettled = [chat for chat in group if chat.record["outcome"] not in ("no_deal", "refund")]
    buyers = [chat for chat in unsettled if _accepts(chat) or (own_outcomes and chat.record["outcome"] == "deal")]
    named = buyers or [chat for chat in unsettled if price is None or _names(chat, price)]
    if stated and not group[0].listing_id and len(named) != 1:  # it may be an item of which there are many
        for chat in group if len(named) < len(group) else ():
            cause = "chats with one title share one sold price, and each counts as a sale; add a listing_id column"
            report.doubt(chat.name, cause, "The result")
        return
    if not buyers:
        buyers = named if len(named) == 1 else [chat for chat in named if _agrees(chat, price)]
    for chat in group:
        if any(chat is buyer for buyer in buyers):
            chat.record["outcome"] = "deal"
        else:
            outcome = chat.record["outcome"]
            chat.record |= {"outcome": outcome if outcome in ("no_deal", "refund") else None, "sold_price": None}
            chat.repairs.add(COPIED)


def _accepts(chat: Chat) -> bool:
    return any(row["type"] == "accept" for row in chat.rows)


def _names(chat: Chat, price: float) -> bool:
    for row in chat.rows:
        for figure in [row.get("price"), *re.findall(r"\d(?:[\d.,]*\d)?k?", str(row.get("content")))]:
            for decimal in ".,":
                with suppress(ValueError):
                    if parse_amount(figure, decimal) == price:
                        return True
    return False


def _agrees(chat: Chat, price: float | None) -> bool:
    try:
        agreed = read_states({"listing": chat.record["listing"], "messages": chat.rows})[-1].agreed
    except ValueError:  # cleaning reports what is wrong with it
        return False
    return agreed is not None and price in (None, agreed)
