"""Who has an item, and who bids for it. Each dialogue about an item has one claim, which counts until a set time.

Claims change only while their item is locked, so of two buyers who say yes at once, the second finds the first's.
"""

import time
import uuid
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row, select

from chai_hf.data.service_log.database import upsert
from chai_hf.data.service_log.requests import DEALS, dialogue_id, goes_on, item_id, trail
from chai_hf.data.service_log.tables import claims, items

_FOREVER = 1e18


class ItemTaken(Exception):
    """A sale of an item that another dialogue has."""

    def __init__(self, holder: str, item: str) -> None:
        super().__init__(f"dialogue {holder!r} has the item {item!r}; if that sale is off, report its no_deal first")


@dataclass(frozen=True)
class Claim:
    """What a reply adds to its item's claims, besides its status.

    Args:
        bid: The buyer's firm standing bid.
        hold_seconds: How long an agreement keeps the item after this reply.
        bid_seconds: How long a new bid counts.
    """

    bid: float | None
    hold_seconds: float
    bid_seconds: float


def lock(db: Connection, names: Iterable[str]) -> None:
    """Keep these items to this transaction. They are taken in order, so that no two replicas wait for each other."""
    if rows := [{"item": name} for name in sorted(set(names))]:
        insert = upsert(db, items)
        db.execute(insert.on_conflict_do_update(index_elements=["item"], set_={"item": insert.excluded.item}), rows)


def other_buyers(db: Connection, dialogue: Mapping[str, Any]) -> dict[str, Any]:
    """The `reserved_for` of a dialogue's listing, or where nobody has the item, any `best_bid`."""
    name = dialogue_id(dialogue)
    live = _live(db, item_id(dialogue))
    if holder := _holder(live, name):
        return {"reserved_for": holder}
    bids = [row.bid for row in live if row.id != name and row.bid]
    return {"best_bid": max(bids)} if bids else {}


def add(db: Connection, dialogue: Mapping[str, Any], status: str, claim: Claim) -> bool:
    """Bring a dialogue's claim up to date. `False` if its reply is a deal on an item that another dialogue has."""
    item, name, turns, now = item_id(dialogue), dialogue_id(dialogue), trail(dialogue), time.time()
    own = db.execute(select(claims).where(claims.c.item == item, claims.c.id == name)).first()
    overruled = dialogue["listing"].get("reserved_for") not in (None, "")
    fell_through = own is not None and (own.status, own.outcome) == ("sold", "no_deal")
    if status in DEALS and not (overruled or fell_through) and _holder(_live(db, item), name) not in (None, name):
        return False
    if own and (goes_on(own.trail, turns) or (own.trail, own.status) == (turns, status)):
        return True  # a repeat neither frees the item nor takes it back
    same_bid = own is not None and own.bid == claim.bid
    outcome = own.outcome if own else None
    if outcome == "no_deal" and not fell_through and (status in DEALS or not same_bid):
        outcome = None  # the buyer has come back
    if outcome or status == "sold":
        until = 0.0 if outcome == "no_deal" else _FOREVER
    elif status == "agreed":
        until = now + claim.hold_seconds
    else:
        until = min(own.until if own and same_bid else _FOREVER, now + claim.bid_seconds) if claim.bid else 0.0
    row = {"trail": turns, "status": status, "outcome": outcome, "bid": claim.bid, "time": now, "until": until}
    insert = upsert(db, claims).on_conflict_do_update(index_elements=["item", "id"], set_=row)
    db.execute(insert, row | {"item": item, "id": name})
    return True


def settle(db: Connection, item: str, name: str, outcome: str) -> None:
    """A deal keeps the item for good, and `no_deal` frees it. Raises `ItemTaken`."""
    if not db.scalar(select(claims.c.id).where(claims.c.item == item, claims.c.id == name)):
        return
    lock(db, [item])
    if outcome == "deal" and (holder := _holder(_live(db, item), name) or name) != name:
        raise ItemTaken(holder, item)
    until = _FOREVER if outcome == "deal" else 0.0
    db.execute(claims.update().where(claims.c.item == item, claims.c.id == name).values(outcome=outcome, until=until))


def forget(db: Connection, name: str) -> None:
    """Remove a dialogue's claims. An item that it bought stays sold, to nobody in particular."""
    nobody = {"id": f"deleted-{uuid.uuid4().hex}", "trail": "", "bid": None, "time": 0.0}
    db.execute(claims.update().where(claims.c.id == name, claims.c.until == _FOREVER).values(nobody))
    db.execute(claims.delete().where(claims.c.id == name))


def _live(db: Connection, item: str) -> Sequence[Row[Any]]:
    return db.execute(select(claims).where(claims.c.item == item, claims.c.until > time.time())).all()


def _holder(live: Sequence[Row[Any]], name: str) -> str | None:
    """Several hold it only where a request's `reserved_for` overruled the log. A sale wins, or else the latest."""
    holding = [row for row in live if row.status in DEALS or row.outcome == "deal"]
    ranks = [(row.until == _FOREVER, row.until == _FOREVER and row.id == name, row.time, row.id) for row in holding]
    return str(max(ranks)[-1]) if ranks else None
