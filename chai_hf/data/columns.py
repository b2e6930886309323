"""The columns of a table with one row a turn, and the headers that they go by."""

import re
from collections.abc import Sequence
from typing import Any

from chai_hf.dialogue.keys import fold

# Where a table has several headers for one column, the earlier group wins. Two from one group are ambiguous.
HEADERS = {
    "dialogue_id": (
        "dialogueid",
        "dialogid conversationid chatid threadid convid",
        "sessionid dialogue dialog conversation thread",
        "id chat",
    ),
    "title": ("title", "listingtitle itemtitle producttitle itemname productname", "listing item product"),
    "description": ("description", "listingdescription itemdescription productdescription desc"),
    "category": ("category", "listingcategory itemcategory"),
    "list_price": ("listprice", "listingprice listedprice askingprice itemprice", "asking"),
    "currency": ("currency", "listingcurrency"),
    "floor": ("floor", "listingfloor floorprice minprice minimumprice"),
    "extras": ("extras", "listingextras"),
    "role": ("role", "speaker", "senderrole sendertype", "sender from author who side party"),
    "type": ("type", "messagetype turntype eventtype", "action move event"),
    "content": ("content", "message text utterance messagetext messagecontent messagebody", "body msg"),
    "price": ("price", "offerprice offeramount turnprice", "offer amount"),
    "outcome": ("outcome", "result", "sold deal won"),
    "sold_price": ("soldprice", "saleprice finalprice dealprice agreedprice soldfor"),
    "buyer_target": ("buyertarget",),
    "turn": ("turn", "turnindex", "turnnumber", "turnno", "turnid", "sequence", "seq"),
    "time": ("timestamp", "sentat", "datetime", "createdat", "time"),
}
REQUIRED = ("dialogue_id", "title", "list_price", "role", "content")
_MEANINGS = {
    word: (column, rank)
    for column, groups in HEADERS.items()
    for rank, group in enumerate(groups)
    for word in group.split()
}


def meaning(header: Any) -> tuple[str, int] | None:
    """The column that `header` names and its rank among that column's headers. A unit, as in "(€)", is ignored."""
    return _MEANINGS.get(fold(re.sub(r"[(\[].{0,20}[)\]]\s*$|\b(?:USD|EUR|GBP)\s*$", "", str(header))))


def find_columns(headers: Sequence[Any]) -> dict[str, Any]:
    """The header of each column that the table has."""
    ranked: dict[str, list[tuple[int, Any]]] = {}
    for header in headers:
        if found := meaning(header):
            ranked.setdefault(found[0], []).append((found[1], header))
    columns = {}
    for column, choices in ranked.items():
        first, *others = [header for rank, header in choices if rank == min(rank for rank, _ in choices)]
        if others:
            raise ValueError(f"both {first!r} and {others[0]!r} could be the {column} column; rename or remove one")
        columns[column] = first
    if missing := [column for column in REQUIRED if column not in columns]:
        raise ValueError(
            f"no {' or '.join(map(repr, missing))} column among {[str(header)[:30] for header in headers[:20]]}; "
            f"add or rename one, so that the header has {', '.join(REQUIRED)}"
        )
    return columns
