"""The columns of a table with one row a turn, and the headers that they go by."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import Any

from chai_hf.data.exports.times import is_clock
from chai_hf.data.exports.words import RESULTS, is_null, word_key
from chai_hf.data.options import Options
from chai_hf.dialogue.keys import FLOOR_KEYS, fold

FEES = {kind: f"{kind}_fee" for kind in ("delivery", "shipping", "warranty")}
"""The column of each extra's fee. A bare `fees` is left out: in an export it is what the platform took."""

# Where a table has several headers for one column, the earlier group wins. Two from one group must agree.
# A bare `notes` or `available` is left out: in an export it is a private remark, or the state after the sale.
HEADERS = {
    "dialogue_id": (
        "dialogueid",
        "dialogid conversationid chatid threadid convid",
        "sessionid dialogue dialog conversation thread",
        "ticketid ticketnumber caseid negotiationid inquiryid enquiryid convoid conversationuuid",
        "ticket roomid",
        "chat",
        "id",
    ),
    "listing_id": ("listingid", "itemid", "adid", "productid", "itemnumber", "sku"),
    "title": (
        "title",
        "listingtitle itemtitle producttitle itemname productname",
        "listing item product",
        "adtitle",
        "listingname",
        "subject",
    ),
    "description": ("description", "listingdescription itemdescription productdescription desc"),
    "category": ("category", "listingcategory itemcategory"),
    "list_price": ("listprice", "listingprice listedprice askingprice itemprice", "asking", "askprice", "productprice"),
    "currency": ("currency", "listingcurrency", "currencycode"),
    "floor": (
        "floor",
        "listingfloor floorprice minprice minimumprice",
        *FLOOR_KEYS,
        *("reserveamount", "flooramount", "minacceptableprice", "minimumacceptableprice", "lowestacceptableprice"),
    ),
    "extras": ("extras", "listingextras"),
    "notes": ("listingnotes",),
    "available": ("listingavailable",),
    "pace": ("pace", "listingpace"),
    **{
        column: (f"{kind}fee", f"listing{kind}fee", f"fees{kind}", f"listingfees{kind}")
        for kind, column in FEES.items()
    },
    "after_deal": ("afterdeal", "listingafterdeal"),
    "reserved_for": ("reservedfor", "listingreservedfor"),
    "best_bid": ("bestbid", "listingbestbid"),
    "by": ("by",),
    "role": (
        "role",
        "speaker",
        "senderrole sendertype",
        "authorrole authortype userrole usertype fromrole actorrole actortype",
        "sender from author who side party",
        "direction",
        "senderid authorid fromid fromuserid",
    ),
    "seller_id": ("sellerid", "ownerid", "sellername", "sellerusername"),
    "type": ("type", "messagetype turntype eventtype", "action move event", "kind", "msgtype"),
    "content": (
        "content",
        "message text utterance messagetext messagecontent messagebody",
        "body msg",
        *("plainbody", "bodytext", "htmlbody", "bodyhtml", "comment", "caption"),
    ),
    "price": ("price", "offerprice offeramount turnprice", "offer amount", "offervalue", "bidamount"),
    "offer_status": ("offerstatus", "offerstate"),
    "outcome": (
        *("outcome", "result", "sold deal won"),
        *("conversationoutcome", "conversationstatus", "chatstatus", "threadstatus", "dealstatus", "orderstatus"),
        *("ticketstatus", "issold", "status", "state"),
    ),
    "listing_outcome": ("listingstatus", "itemstatus", "adstatus", "listingsold", "itemsold"),
    "sold_price": (
        *("soldprice", "saleprice finalprice dealprice agreedprice soldfor"),
        *("saleamount", "soldamount", "listingsoldprice", "itemsoldprice"),
    ),
    "refunded": ("refunded", "isrefunded", "refundedat", "refund", "refundamount", "amountrefunded"),
    "buyer_target": ("buyertarget",),
    "message_id": ("messageid", "msgid", "commentid", "eventid"),
    "turn": ("turn", "turnindex", "turnnumber", "turnno", "turnid", "sequence", "seq", "messageindex", "messagenumber"),
    "timestamp": (
        "timestamp sentat datetime createdat time ts sent created senttime timesent messagetime createdtime createdon "
        "senton creationtime createtime postedat receivedat messagetimestamp messagecreatedat eventtime epoch "
        "unixtime unixtimestamp when insertedat occurredat",
    ),
    "date": ("date day sentdate datesent messagedate createddate datecreated creationdate",),
    "public": ("public ispublic visible isvisible visibletobuyer visibletocustomer customervisible",),
    "private": (
        "private isprivate internal isinternal isnote isinternalnote deleted isdeleted deletedat hidden ishidden "
        "draft isdraft unsent isunsent privatenote isprivatenote internalnote internalonly removed isremoved",
    ),
    "visibility": ("visibility messagestatus",),
}
REQUIRED = ("dialogue_id", "title", "list_price", "role", "content")
OF_TURNS = ("role", "by", "type", "content", "price", "offer_status", "message_id", "turn", "timestamp", "date")
FLAGS = ("public", "private", "visibility")
_SEVERAL = (*FLAGS, "refunded")

_MEANINGS = {
    word: (column, rank)
    for column, groups in reversed(HEADERS.items())
    for rank, group in reversed(list(enumerate(groups)))
    for word in group.split()
}
_UNIT = re.compile(
    r"[(\[].{0,20}[)\]]\s*$|\.\$date$|(?:\b|_)(?:usd|eur|gbp|(?:in.)?cents|ms|seconds|utc|iso|local|epoch|unix)\s*$",
    re.I,
)
_DELIVERY = {"sent", "delivered", "read", "unread", "seen", "received", "deleted", "draft"}


@lru_cache(maxsize=4096)
def _meaning(header: str) -> tuple[str, int] | None:
    """The column that `header` names and its rank among that column's headers. A unit, as in "(€)", is ignored."""
    word = fold(_UNIT.sub("", header))
    column, rank = _MEANINGS.get(re.sub(r"^(?:listing|item|product|seller)", "", word), ("", 0))
    prefixed = (column, rank + 50) if column in ("floor", "list_price", "currency", "category") else None
    return _MEANINGS.get(word) or _MEANINGS.get(fold(header).removesuffix("ms")) or prefixed


class Headers:
    """Says what headers mean: as the user maps them, and else as they usually do."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self._given = options.mapping("columns", {fold(column): column for column in (*HEADERS, "ignore")})
        self._folded = {word_key(header): column for header, column in self._given.items()}
        self._seen: set[str] = set()

    def meaning(self, header: Any) -> tuple[str, int] | None:
        """The column that `header` names, and its rank. The user's mapping comes first."""
        if column := self._given and (self._given.get(str(header)) or self._folded.get(word_key(header))):
            self._seen.add(word_key(header))
            return None if column == "ignore" else (column, -1)
        return _meaning(str(header))

    def is_mapped(self, header: Any) -> bool:
        """Whether the user has said what `header` means."""
        return word_key(header) in self._folded

    def find(self, records: Sequence[Mapping[Any, Any]], instead: Mapping[str, str] | None = None) -> dict[Any, str]:
        """The column of each header that is used. `instead` has the headers that mean something else here."""
        ranked: dict[str, list[tuple[int, Any]]] = {}
        headers = dict.fromkeys(header for record in records for header in record)
        for header in headers:
            found = self.meaning(header)
            if instead and fold(header) in instead and not self.is_mapped(header):
                found = (instead[fold(header)], 99)
            elif found and found[1] >= 0 and fold(header) in ("status", "state"):
                found = self._status(header, records, found[1])
            if found:
                ranked.setdefault(found[0], []).append((found[1], header))
        columns: dict[Any, str] = {}
        for column, choices in ranked.items():
            least = min(rank for rank, _ in choices)
            best = [header for rank, header in choices if rank == least or column in _SEVERAL]
            if column in ("timestamp", "date"):  # the others tell when the chat or the listing began
                best = [max(best, key=lambda header: len(_values(records, header)))]
            elif len(best) > 1 and column not in _SEVERAL and _disagree(records, best):
                raise ValueError(
                    f"both {best[0]!r:.40} and {best[1]!r:.40} could be the {column} column; "
                    f"leave one out, as in {self.options.example('columns', (best[1], 'ignore'))}"
                )
            columns |= dict.fromkeys(best, column)
        for header in headers:  # a payment's or an order's status may undo the outcome
            spare = header not in columns and fold(header).endswith("status") and not self.is_mapped(header)
            if spare and any(RESULTS.get(word_key(cell)) == "refund" for cell in _values(records, header)):
                columns[header] = "refunded"
        _settle_times(columns, records)
        return self._settle_id(columns, ranked.get("dialogue_id", []), records)

    def require(self, columns: Mapping[Any, str], needed: Collection[str], headers: Collection[Any]) -> None:
        """Refuse a table that lacks any of the `needed` columns."""
        if missing := [column for column in needed if column not in columns.values()]:
            fix = f"name the one that holds it, as in {self.options.example('columns', ('HEADER', missing[0]))}"
            if {"title", "list_price"} & {*missing} and self.options.listings is None:
                fix += f", or give a file of listings with {self.options.example('listings', 'listings.csv')}"
            shown = [str(header)[:30] for header in headers][:20]
            raise ValueError(f"no {' or '.join(map(repr, missing))} column among {shown}; {fix}")

    def refuse_unseen(self) -> None:
        """Refuse a mapping of a header that no file had, which is likely to be mistyped."""
        if unseen := [header for header in self._given if word_key(header) not in self._seen]:
            raise ValueError(f"{self.options.name('columns')}: no column is called {unseen[0]!r:.40}; check its name")

    def _status(self, header: Any, records: Sequence[Mapping[Any, Any]], rank: int) -> tuple[str, int] | None:
        """A bare `status` may be that of a message, of an offer or of the chat. Its cells show which."""
        words = set(map(word_key, _values(records, header)))
        if words & _DELIVERY and "sold" not in words:
            return "visibility", rank
        kinds = [key for key in records[0] if (self.meaning(key) or ("",))[0] == "type"]
        filled = [record for record in records if not is_null(record.get(header))]
        if kinds and "sold" not in words and all("offer" in word_key(record.get(kinds[0])) for record in filled):
            return "offer_status", rank
        own = self.options.outcomes or any(word in RESULTS and len(word) > 2 for word in words)
        return ("outcome", rank) if own else None

    def _settle_id(
        self, columns: dict[Any, str], choices: list[tuple[int, Any]], records: Sequence[Mapping[Any, Any]]
    ) -> dict[Any, str]:
        """A bare `id` that differs from row to row is that of the message."""
        header = next((header for rank, header in choices if rank >= 0 and fold(header) == "id"), None)
        if header is None:
            return columns
        count = len(_values(records, header))
        if header in columns:
            role = next((key for key, column in columns.items() if column == "role"), None)
            if count == len(records) and len(_values(records, role)) > 1:
                raise ValueError(
                    f"{header!r} differs on every row, so each message would be a dialogue; name the column that "
                    f"a chat's rows share, as in {self.options.example('columns', ('HEADER', 'dialogue_id'))}"
                )
            return columns
        chat = next(key for key, column in columns.items() if column == "dialogue_id")
        if "message_id" not in columns.values() and count > len(_values(records, chat)):
            return columns | {header: "message_id"}
        return columns


def _settle_times(columns: dict[Any, str], records: Sequence[Mapping[Any, Any]]) -> None:
    """Of two whole dates, the one that varies less is that of the chat. A time of day goes with its date."""
    times = {header: _values(records, header) for header in columns if columns[header] in ("timestamp", "date")}
    if len(times) == 2 and not any(is_clock(cell) for cells in times.values() for cell in cells):
        del columns[min(times, key=lambda header: (len(times[header]), columns[header]))]


def _disagree(records: Sequence[Mapping[Any, Any]], headers: list[Any]) -> bool:
    return any(len({str(row[name]) for name in headers if not is_null(row.get(name))}) > 1 for row in records)


def _values(records: Sequence[Mapping[Any, Any]], header: Any) -> set[str]:
    return {str(record[header]) for record in records if not is_null(record.get(header))}
