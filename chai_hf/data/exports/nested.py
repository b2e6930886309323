"""Records that hold a whole dialogue each, to chats whose messages are read as a table's rows are."""

from collections.abc import Mapping
from typing import Any

from chai_hf.data.exports.cells import CellReader
from chai_hf.data.exports.chats import Chat, Row
from chai_hf.data.exports.columns import FLAGS, OF_TURNS, Headers
from chai_hf.data.exports.listings import LISTING_HEADERS
from chai_hf.data.records import DIALOGUE_KEYS, Records, flatten, numbered
from chai_hf.dialogue.schema import turn_words

_OWN_KEYS = {"role", "type", "content", "price"}


def is_stored(record: Any) -> bool:
    """Whether chai-hf wrote the record, so that every message in it is speech, and in order."""
    if not isinstance(record, Mapping):
        return False
    messages = _messages(record)
    own_keys = bool(messages) and all(message.keys() - {"by"} == _OWN_KEYS for message in messages)
    return "format_version" in record or own_keys


def is_export(record: Any) -> bool:
    """Whether the record is another program's, with a list of messages."""
    if not isinstance(record, Mapping) or not _messages(record):
        return False
    return not is_stored(record) or own_listing(record) is None


def find_messages(records: Records, headers: Headers) -> Records:
    """The records with their turns under `messages`, whatever the key. A lone list of many chats' turns is opened."""
    found = []
    for place, record in records:
        if isinstance(record, Mapping) and not (DIALOGUE_KEYS - {"listing"}) & record.keys():
            key = next((key for key in record if _columns(record[key], headers) >= {"role", "content"}), None)
            record = {"messages" if name == key else name: record[name] for name in record} if key else record
        found.append((place, record))
    if len(found) == 1 and is_export(record := found[0][1]) and not record.keys() & {"listing", "title", "item"}:
        named = [{key: None for key in message if key != "id"} for message in record["messages"][:1]]
        return numbered(record["messages"]) if "dialogue_id" in _columns(named, headers) else found
    return found


def _columns(value: Any, headers: Headers) -> set[str]:
    """The columns that the first entries of a list of objects have."""
    entries = [entry for entry in value[:5] if isinstance(entry, Mapping)] if isinstance(value, list) else []
    return {found[0] for entry in entries for key in flatten(entry) if (found := headers.meaning(key))}


def read_nested(records: Records, reader: CellReader) -> list[tuple[Chat, Row]]:
    """Each record's chat, and the row of its other keys."""
    turns = [
        (f"{place}, messages[{index}]", flatten(message))
        for place, record in records
        for index, message in enumerate(record["messages"])
    ]
    layouts: dict[tuple[Any, ...], dict[Any, str]] = {}
    renamed = []
    for place, message in turns:  # messages of one file may differ in their keys
        if (keys := tuple(message)) not in layouts:
            found = reader.headers.find([message], {"id": "message_id"})
            layouts[keys] = {key: column for key, column in found.items() if column in (*OF_TURNS, *FLAGS)}
        renamed.append((place, {key: message[key] for key in layouts[keys]}))
    used = {key: column for layout in layouts.values() for key, column in layout.items()}
    rows = iter(reader.read(renamed, used, False))
    reader.check_ignored([message for _, message in turns], used)

    heads = [(place, _head(record)) for place, record in records]
    found = reader.headers.find([head for _, head in heads], LISTING_HEADERS | {"id": "dialogue_id"})
    columns = {key: column for key, column in found.items() if column not in (*OF_TURNS, *FLAGS)}
    chats = []
    for (place, record), head in zip(records, reader.read(heads, columns, False), strict=True):
        own = [next(rows) for _ in record["messages"]]
        for row, message in zip(own, record["messages"], strict=True):
            row["content"] = turn_words({"content": row["content"]} if "content" in row else message)
            row.setdefault("role", "system")
        name = record.get("id") or record.get("uuid") or head.get("dialogue_id")
        chats.append((Chat(place, (dict(record) if own_listing(record) else {}) | {"id": name}, own), head))
    return chats


def _messages(record: Mapping[str, Any]) -> list[Any]:
    messages = record.get("messages")
    fits = isinstance(messages, list | tuple) and all(isinstance(message, Mapping) for message in messages)
    return list(record["messages"]) if fits else []


def own_listing(record: Mapping[str, Any]) -> Mapping[str, Any] | None:
    """The record's listing, if it is in the public shape. Any other is read as columns are."""
    listing = record.get("listing")
    return listing if isinstance(listing, Mapping) and listing.keys() >= {"title", "price"} else None


def _head(record: Mapping[str, Any]) -> dict[Any, Any]:
    """The keys beside the messages."""
    listing = own_listing(record)
    head = {key: value for key, value in record.items() if key != "messages" and not (key == "listing" and listing)}
    return flatten(head) | ({"listing_id": listing["id"]} if listing and "id" in listing else {})
