"""Reading a log: its requests and reports, in the order of their arrival, add up to dialogues."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from typing import Any

from sqlalchemy import Connection, Row, select

from chai_hf.data.records import FORMAT_VERSION
from chai_hf.data.service_log.database import DatabaseError, cause, open_for_reading
from chai_hf.data.service_log.location import Location, is_address
from chai_hf.data.service_log.requests import DEALS, MADE_UP, digest, goes_on, item_id, own_id, trail
from chai_hf.data.service_log.tables import outcomes, replies

_EVENTS = (
    select(replies, outcomes.c.outcome, outcomes.c.sold_price)
    .outerjoin(outcomes, (outcomes.c.id == replies.c.id) & (outcomes.c.after == replies.c.number))
    .order_by(replies.c.id, replies.c.number)
)
_TURN_KEYS = ("role", "type", "content", "price")


@dataclass(eq=False)
class History:
    """One dialogue. `seller`, `among` and `explored` are as it began; `dialogue`, `reply` and `filled` the latest."""

    id: str
    opening: int
    seller: str | None
    among: tuple[str, ...]
    explored: bool
    dialogue: dict[str, Any] = field(default_factory=dict)
    reply: dict[str, Any] = field(default_factory=dict)
    filled: dict[str, Any] = field(default_factory=dict)
    trails: list[str] = field(default_factory=list)
    handoffs: set[str] = field(default_factory=set)
    fallbacks: set[str] = field(default_factory=set)
    reported: str | None = None
    sold_price: float | None = None
    outdated: bool = False
    """A reported `no_deal` was set aside, as the buyer agreed after it."""

    def is_about(self, dialogue: Mapping[str, Any], turns: str) -> bool:
        """Whether a request with this id is for the same item. A listing was only edited if the chat goes on."""
        if item_id(dialogue) and item_id(self.dialogue):
            return item_id(dialogue) == item_id(self.dialogue)
        old, new, latest = self.dialogue["listing"], dialogue["listing"], self.trails[-1]
        if old.get("title") != new.get("title"):
            return bool(latest) and goes_on(turns, latest)
        return old.get("price") == new.get("price") or turns.startswith(latest) or latest.startswith(turns)

    def add(self, dialogue: dict[str, Any], turns: str, reply: dict[str, Any]) -> bool:
        """Take in a request and its reply. `False` for a late repeat, which changes nothing."""
        if self.trails and turns != self.trails[-1] and (turns in self.trails or goes_on(self.trails[-1], turns)):
            return False
        before, status = self.reply.get("status"), reply.get("status")
        repeat = self.trails[-1:] == [turns] and before == status
        if self.reported == "no_deal" and status in DEALS and before != "sold" and not repeat:
            self.reported, self.outdated = None, True
        self.dialogue, self.reply = dialogue, reply
        self.trails.append(turns)
        self.handoffs.update(filter(None, [reply.get("handoff")]))
        self.fallbacks.update(reply.get("fallbacks") or ())
        return True

    def result(self) -> tuple[str, float | None]:
        """The outcome and the price: as reported, or else as the latest reply shows."""
        status = self.reply.get("status")
        if self.reported == "deal" or (status == "sold" and self.reported != "no_deal"):
            return "deal", self.sold_price or self.reply.get("agreed_price")
        return "no_deal" if self.reported == "no_deal" or status == "closed" else "unknown", None

    def record(self) -> dict[str, Any]:
        """In the stored shape. A sale that was closed, and then came to no deal, fell through: it is a refund."""
        turn = {key: self.reply.get(key) for key in _TURN_KEYS}
        turn |= {"tactic": self.reply["tactic"]} if self.reply.get("tactic") else {}
        messages = [*(self.dialogue.get("messages") or []), turn]
        outcome, price = self.result()
        refund = outcome == "no_deal" and (self.reply.get("status") == "sold" or turn["type"] == "accept")
        listing = self.dialogue["listing"] | self.filled
        stored = {"format_version": FORMAT_VERSION, "id": self.id, "listing": listing, "messages": messages}
        return stored | {"outcome": "refunded" if refund else outcome, "sold_price": price}


def read_service_log(path: Location, notes: list[str] | None = None) -> list[dict[str, Any]]:
    """Each dialogue's latest messages, the reply to them, and its outcome. `notes` gets what is doubtful in them."""
    histories = read_histories(path)
    if notes is not None:
        notes += doubts(histories)
    return [history.record() for history in histories]


def read_histories(location: Location) -> list[History]:
    """The dialogues of a log, which may be in use, oldest first.

    Of the requests that had no id, one that a later request goes on from is left out, unless it has an outcome.
    """
    try:
        with open_for_reading(location) as db:
            rows = db.execute(_EVENTS, execution_options={"yield_per": 1000})
            histories = [history for _, own in groupby(rows, attrgetter("id")) for history in _histories(own)]
    except (*DatabaseError, json.JSONDecodeError) as error:
        fix = "check the address" if is_address(location) else "if it is a copy, stop the service and copy it again"
        raise ValueError(f"the service's log cannot be read ({cause(error)}); {fix}") from None
    unnamed = {history: _stages(history.dialogue) for history in histories if history.id.startswith(MADE_UP)}
    passed = {stage for stages in unnamed.values() for stage in stages[:-1]}
    kept = [each for each in histories if each.reported or own_id(each.dialogue) or unnamed[each][-1] not in passed]
    return sorted(kept, key=attrgetter("opening"))


def current_history(db: Connection, name: str) -> History | None:
    """The dialogue that an outcome for this id is about."""
    return next(reversed(_histories(db.execute(_EVENTS.where(replies.c.id == name)))), None)


def doubts(histories: Iterable[History]) -> list[str]:
    """What the log's owner should know about how it was read."""
    seen: set[str] = set()
    reused, outdated = [], []
    for history in histories:
        reused += [history.id] * (history.id in seen)
        outdated += [history.id] * history.outdated
        seen.add(history.id)
    kinds = {
        "an id that was used again for another listing was read as a new dialogue": reused,
        "a no_deal was set aside, as the buyer agreed after it was reported; report the outcome again": outdated,
    }
    return [f"{what} ({len(names)}, such as {names[0][:60]!r})" for what, names in kinds.items() if names]


def _histories(rows: Iterable[Row[Any]]) -> list[History]:
    """The dialogues of one id, which has several if it was used for several listings. The last to go on comes last."""
    histories: list[History] = []
    for row in rows:
        dialogue = json.loads(row.dialogue)
        turns = trail(dialogue)
        history = next((each for each in reversed(histories) if each.is_about(dialogue, turns)), None)
        among = tuple(json.loads(row.among or "[]"))
        history = history or History(row.id, row.number, row.seller, among, bool(row.explored))
        if history.add(dialogue, turns, json.loads(row.reply)):
            history.filled = json.loads(row.filled or "{}")
            histories = [*(each for each in histories if each is not history), history]
        if row.outcome:
            latest = histories[-1]
            latest.reported, latest.sold_price, latest.outdated = row.outcome, row.sold_price, False
    return histories


def _stages(dialogue: Mapping[str, Any]) -> list[str]:
    """A digest of the dialogue before its first message, and after each."""
    stages = [digest(dialogue["listing"])]
    for message in dialogue.get("messages") or []:
        stages.append(digest([stages[-1], message]))
    return stages
