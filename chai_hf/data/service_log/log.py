"""`ServiceLog`: a log that is open for writing."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import Connection, func, select

from chai_hf.data.service_log import claims, tables
from chai_hf.data.service_log.database import DatabaseError, cause, open_for_writing, upsert
from chai_hf.data.service_log.histories import current_history
from chai_hf.data.service_log.location import Location, is_address, is_service_log, shown
from chai_hf.data.service_log.requests import MADE_UP, dialogue_id, digest, earlier_id, item_id, storable


class LogUnavailable(OSError):
    """The log cannot be reached or written just now."""


class Exchange(NamedTuple):
    """A request as it was sent, its reply, and how that came about.

    Args:
        seller: The name of the seller that answered.
        among: The names of all the sellers that might have.
        explored: Its choices were varied.
        filled: What the service added to the listing.
        claim: Given where the service keeps the item to one buyer.
    """

    dialogue: Mapping[str, Any]
    reply: Mapping[str, Any]
    seller: str | None = None
    among: tuple[str, ...] = ()
    explored: bool = False
    filled: Mapping[str, Any] = {}
    claim: claims.Claim | None = None


class ServiceLog:
    """An SQLite file or a `postgresql://` address, made if it is absent. Threads and replicas may share it.

    A write is on disk when it returns. One that fails raises `OSError`, and may be tried again.
    """

    def __init__(self, path: Location) -> None:
        file = Path(path).expanduser().absolute()
        self.path: Any = path if is_address(path) else file
        if not is_address(path) and "://" in os.fspath(path):
            raise ValueError("--log: give the path of a file, or a postgresql:// address")
        if not is_service_log(self.path) and file.exists() and (file.is_dir() or file.stat().st_size):
            raise ValueError(f"--log: {path} is not a log of `chai-hf serve`; give a new file")
        try:
            self._engine = open_for_writing(self.path)
        except ValueError as error:
            raise ValueError(f"--log: {shown(path)}: {error}") from None
        except DatabaseError as error:
            fix = "give a database that is running" if is_address(path) else "give a new file in a folder that exists"
            raise OSError(f"--log: cannot write to {shown(path)} ({cause(error)}); {fix}") from None
        self._file = None if is_address(path) else file.stat()
        self.readings = Readings(self)

    def add_replies(self, answered: Iterable[tuple[Any, ...]]) -> list[bool]:
        """Store exchanges, or pairs of a dialogue and its reply. A repeat keeps its place, and takes the new reply.

        Gives whether each was stored. A deal on an item that another dialogue has just taken is not: answer it again.
        """
        exchanges = [Exchange(*parts) for parts in answered]
        with self.transaction() as db:
            claims.lock(db, (item_id(each.dialogue) for each in exchanges if each.claim))
            stored = [
                not each.claim or claims.add(db, each.dialogue, each.reply["status"], each.claim) for each in exchanges
            ]
            if rows := {row["digest"]: row for row in map(_row, compress(exchanges, stored))}:
                insert = upsert(db, tables.replies)
                changes = {name: insert.excluded[name] for name in ("reply", "seller", "among", "explored", "filled")}
                db.execute(insert.on_conflict_do_update(index_elements=["digest"], set_=changes), list(rows.values()))
        return stored

    def add_outcome(self, name: str, outcome: str, sold_price: float | None) -> bool:
        """Store how a dialogue came out, in place of any earlier report. `False` if no dialogue has this id.

        Raises `ItemTaken` for a deal on an item that another dialogue has.
        """
        replies = tables.replies.c
        with self.transaction() as db:
            if (history := current_history(db, name)) is None:
                return False
            if outcome != "unknown":
                claims.settle(db, item_id(history.dialogue), name, outcome)
            report = {"outcome": outcome, "sold_price": sold_price, "time": _now()}
            place = {"id": name, "after": db.scalar(select(func.max(replies.number)).where(replies.id == name))}
            insert = upsert(db, tables.outcomes).on_conflict_do_update(index_elements=list(place), set_=report)
            db.execute(insert, place | report)
        return True

    def other_buyers(self, dialogue: Mapping[str, Any]) -> dict[str, Any]:
        """What the claims on a dialogue's item add to its listing: `reserved_for`, `best_bid` or nothing."""
        with self.transaction() as db:
            return claims.other_buyers(db, dialogue)

    def end_claim(self, dialogue: Mapping[str, Any], outcome: str) -> None:
        """Keep the item for a dialogue that has ended in a `deal`, or free it after `no_deal`. Raises `ItemTaken`."""
        with self.transaction() as db:
            claims.settle(db, item_id(dialogue), dialogue_id(dialogue), outcome)

    def delete(self, name: str) -> bool:
        """Remove all that is held of a dialogue. `False` if there was nothing."""
        with self.transaction() as db:
            names = {name, *_earlier_ids(db, name)}
            claims.forget(db, name)
            db.execute(tables.outcomes.delete().where(tables.outcomes.c.id == name))
            removals = [
                tables.replies.delete().where(tables.replies.c.id.in_(names)),
                tables.readings.delete().where(tables.readings.c.id.in_({*names, name.strip()})),
            ]
            return sum(db.execute(removal).rowcount for removal in removals) > 0

    def check(self) -> None:
        """Raise `OSError` unless a reply could be stored. Nothing is changed."""
        with self.transaction() as db:
            db.execute(tables.replies.delete().where(tables.replies.c.number < 0))

    def close(self) -> None:
        """Close it; doing so twice is harmless."""
        self._engine.dispose()

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """All of it is stored, or it raises `LogUnavailable`."""
        try:
            with self._engine.begin() as db:
                yield db
        except DatabaseError as error:
            raise LogUnavailable(f"the log cannot be written ({cause(error)})") from error
        # SQLite goes on writing to a file that has lost its name.
        if self._file and not (self.path.exists() and os.path.samestat(self._file, self.path.stat())):
            raise LogUnavailable("the log's file was deleted, moved or replaced (put it back, or restart the service)")


class Readings(MutableMapping[str, str]):
    """A chat model's readings, as the pipeline's `readings=`. A key is a dialogue's id, a slash and a digest.

    The first value that is written for a key stays, so a turn keeps its reading across restarts and replicas.
    """

    def __init__(self, log: ServiceLog) -> None:
        self._log = log

    def __getitem__(self, key: str) -> str:
        with self._log.transaction() as db:
            reading = db.scalar(select(tables.readings.c.reading).where(tables.readings.c.key == storable(key)))
        if reading is None:
            raise KeyError(key)
        return str(reading)

    def __setitem__(self, key: str, reading: str) -> None:
        row = {"key": storable(key), "id": storable(key).rpartition("/")[0], "reading": reading}
        with self._log.transaction() as db:
            db.execute(upsert(db, tables.readings).on_conflict_do_nothing(), row)

    def setdefault(self, key: str, default: str = "") -> str:
        """The reading that stands, which is another replica's if that wrote first."""
        self[key] = default
        return self.get(key, default)

    def __delitem__(self, key: str) -> None:
        with self._log.transaction() as db:
            if not db.execute(tables.readings.delete().where(tables.readings.c.key == storable(key))).rowcount:
                raise KeyError(key)

    def __iter__(self) -> Iterator[str]:
        with self._log.transaction() as db:
            return iter(db.scalars(select(tables.readings.c.key)).all())

    def __len__(self) -> int:
        with self._log.transaction() as db:
            return db.execute(select(func.count()).select_from(tables.readings)).scalar_one()


def _earlier_ids(db: Connection, name: str) -> set[str]:
    """Each request with no id got another. These are the ones before `name`, less any that has its own outcome."""
    sent = db.scalars(select(tables.replies.c.dialogue).where(tables.replies.c.id == name)).first()
    if sent is None or not name.startswith(MADE_UP):
        return set()
    dialogue = {key: value for key, value in json.loads(sent).items() if (key, value) != ("id", name)}
    names = {earlier_id(dialogue, turns) for turns in range(1, len(dialogue.get("messages") or ()))}
    return names - set(db.scalars(select(tables.outcomes.c.id).where(tables.outcomes.c.id.in_(names))))


def _row(exchange: Exchange) -> dict[str, Any]:
    sent = {key: value for key, value in exchange.reply.items() if key not in ("candidates", "filtered")}
    return {
        "id": dialogue_id(exchange.dialogue),
        "digest": digest(exchange.dialogue),
        "dialogue": json.dumps(exchange.dialogue),
        "reply": json.dumps(sent),
        "time": _now(),
        "seller": exchange.seller,
        "among": json.dumps(sorted(exchange.among)),
        "explored": exchange.explored,
        "filled": json.dumps(exchange.filled),
    }


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
