"""The records of a source, as any platform writes them, to dialogues in the public shape."""

import re
from typing import Any

from chai_hf.data.exports.cells import CellReader
from chai_hf.data.exports.chats import Chat, Row
from chai_hf.data.exports.listings import Listings, gather_facts
from chai_hf.data.exports.nested import find_messages, is_export, own_listing, read_nested
from chai_hf.data.exports.offers import read_offers
from chai_hf.data.exports.order import put_in_order
from chai_hf.data.exports.sales import settle_copied_sales
from chai_hf.data.exports.speech import keep_speech
from chai_hf.data.exports.tables import group_rows, holds_turns, read_table
from chai_hf.data.records import Part


def read_exports(parts: list[Part], listings: Listings | None, reader: CellReader) -> list[tuple[str, Any]]:
    """Each dialogue with its place: a `Chat` if another program wrote it, and else the record as it is."""
    tables, own_outcomes = [], False
    whole: list[tuple[str, Any]] = []
    heads: dict[int, Row] = {}
    for part in parts:
        records = part.records if part.sheet else find_messages(part.records, reader.headers)
        try:
            if records and (part.sheet or holds_turns(records, reader.headers)):
                rows, columns = read_table(records, reader)
                tables.append(rows)
                outcomes = [str(header) for header, column in columns.items() if column == "outcome"]
                own_outcomes |= any(re.search("conversation|chat|thread|ticket", name, re.I) for name in outcomes)
            else:
                nested = iter(read_nested([item for item in records if is_export(item[1])], reader))
                for place, record in records:
                    if is_export(record):
                        record, head = next(nested)
                        heads[id(record)] = head
                    whole.append((place, record))
        except ValueError as error:
            raise ValueError(f"{part.name}: {error}" if part.name else str(error)) from None
    whole += [(chat.place, chat) for chat in group_rows(tables)]
    chats = [chat for _, chat in whole if isinstance(chat, Chat)]

    put_in_order(chats, reader.options, reader.report)
    joined = []
    for chat in chats:
        given = own_listing(chat.record)
        facts = gather_facts(chat, [heads[id(chat)]] if id(chat) in heads else chat.rows, listings, reader)
        if given:
            facts["listing"] = given
        chat.record |= facts
        chat.faults += [row["fault"] for row in chat.rows if "fault" in row]
        if not chat.faults:
            keep_speech(chat)
            read_offers(chat, reader.options)
            joined += [chat] if chat.listing_id or not given else []
    settle_copied_sales(joined, own_outcomes, reader.report)
    return whole
