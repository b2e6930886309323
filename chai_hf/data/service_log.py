"""The log of `chai-hf serve`: one SQLite file. Its `application_id` marks it, and its `user_version` is the format's.

replies    each distinct dialogue that was answered, as JSON, with its reply; `number` is the order of arrival
outcomes   the latest that was reported for each id
"""

import hashlib
import json
import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

LOG_FORMAT = 1

_APPLICATION_ID = int.from_bytes(b"CHAI")
_NOW = "(strftime('%Y-%m-%dT%H:%M:%fZ', 'now'))"
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS replies (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL,
    digest TEXT NOT NULL UNIQUE,
    dialogue TEXT NOT NULL,
    reply TEXT NOT NULL,
    time TEXT NOT NULL DEFAULT {_NOW}
);
CREATE INDEX IF NOT EXISTS replies_by_id ON replies (id);
CREATE TABLE IF NOT EXISTS outcomes (
    id TEXT PRIMARY KEY,
    outcome TEXT NOT NULL,
    sold_price REAL,
    time TEXT NOT NULL DEFAULT {_NOW}
);
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {LOG_FORMAT};
COMMIT;
"""
_LATEST = """
SELECT id, dialogue, reply, outcome, sold_price
FROM (SELECT min(number) AS opening, max(number) AS number FROM replies GROUP BY id)
JOIN replies USING (number) LEFT JOIN outcomes USING (id)
ORDER BY opening
"""
_ID_KEYS = ("id", "uuid", "dialogue_id")
_MADE_UP = "auto-"
_TURN_KEYS = ("role", "type", "content", "price")


class ServiceLog:
    """A log that is open for writing, made if it is absent. A write is on disk when it returns. Threads may share it.

    A write that fails raises `OSError`, and stores nothing.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        self._lock = threading.Lock()
        if self.path.exists() and not is_service_log(self.path) and not _is_empty(self.path):
            raise ValueError(f"--log: {path} is not a log of `chai-hf serve`; give a new file")
        try:
            self._db = _connect(self.path, "mode=rwc")
            _check_version(self._db, f"--log: {path}: ")
            self._db.executescript(_SCHEMA)
            # Readers never hold up a write, and each write is copied into the main file as soon as they allow.
            self._db.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA wal_autocheckpoint = 1"
            )
        except sqlite3.Error as error:
            raise OSError(f"--log: cannot write to {path} ({error}); give a new file in a folder that exists") from None

    def add_replies(self, answered: Iterable[tuple[Mapping[str, Any], Mapping[str, Any]]]) -> None:
        """Store dialogues with their replies. One that is there already keeps its place, and takes the new reply."""
        rows = [
            (dialogue_id(dialogue), _digest(dialogue), json.dumps(dialogue), json.dumps(_sent(reply)))
            for dialogue, reply in answered
        ]
        with self._transaction() as db:
            db.executemany(
                "INSERT INTO replies (id, digest, dialogue, reply) VALUES (?, ?, ?, ?) "
                "ON CONFLICT (digest) DO UPDATE SET reply = excluded.reply",
                rows,
            )

    def add_outcome(self, name: str, outcome: str, sold_price: float | None) -> bool:
        """Store how a dialogue came out, in place of any earlier report. `False` if no dialogue has this id."""
        with self._transaction() as db:
            stored = db.execute(
                "REPLACE INTO outcomes (id, outcome, sold_price) SELECT id, ?, ? FROM replies WHERE id = ? LIMIT 1",
                (outcome, sold_price, name),
            )
            return stored.rowcount > 0

    def close(self) -> None:
        """Close it; doing so twice is harmless."""
        with self._lock:
            self._db.close()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._db:
                yield self._db
        except sqlite3.Error as error:
            raise OSError(f"the log cannot be written ({error})") from error


def dialogue_id(dialogue: Mapping[str, Any]) -> str:
    """The id that a dialogue is logged under: its own as text, or else one made from what it holds."""
    return _own_id(dialogue) or _MADE_UP + _digest(dialogue)[:16]


def is_service_log(path: str | os.PathLike[str]) -> bool:
    """Whether `path` is a service's log, of any version, whatever its name."""
    if not Path(path).is_file():
        return False
    try:  # through SQLite, since closing the file by other means would drop the locks that this process has on it
        with closing(_connect(Path(path), "mode=ro&immutable=1")) as db:
            db.execute("PRAGMA writable_schema = ON")  # the header is read even if the rest is cut off
            return bool(db.execute("PRAGMA application_id").fetchone()[0] == _APPLICATION_ID)
    except sqlite3.Error:
        return False


def read_service_log(path: str | os.PathLike[str]) -> list[dict[str, Any]]:
    """Each id's latest messages, the reply to them, and its outcome. The log may be in use.

    Of the requests that had no id, one that a later request goes on from is left out, unless it has an outcome.
    A sale that the seller closed, and that was then reported as no deal, fell through: it is given as a refund.
    """
    file = Path(path).resolve()
    frozen = not os.access(file.parent, os.W_OK) and not Path(f"{file}-wal").exists()
    try:
        with closing(_connect(file, "mode=ro&immutable=1" if frozen else "mode=rw")) as db:
            _check_version(db)
            rows = [
                (name, json.loads(sent), json.loads(reply), *end) for name, sent, reply, *end in db.execute(_LATEST)
            ]
    except (sqlite3.Error, json.JSONDecodeError) as error:
        raise ValueError(
            f"the service's log cannot be read ({error}); if it is a copy, stop the service and copy it again"
        ) from None
    unnamed = {name: _stages(sent) for name, sent, *_ in rows if name.startswith(_MADE_UP)}
    passed = {stage for stages in unnamed.values() for stage in stages[:-1]}
    return [
        {
            "format_version": 1,
            "id": name,
            "listing": sent["listing"],
            "messages": [*(sent.get("messages") or []), {key: reply.get(key) for key in _TURN_KEYS}],
            "outcome": "refunded" if (reply["type"], outcome) == ("accept", "no_deal") else outcome or "unknown",
            "sold_price": sold_price,
        }
        for name, sent, reply, outcome, sold_price in rows
        if outcome or _own_id(sent) or unnamed[name][-1] not in passed
    ]


def _connect(path: Path, access: str) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.absolute().as_uri()}?{access}", uri=True, check_same_thread=False)


def _is_empty(path: Path) -> bool:
    return path.is_file() and not path.stat().st_size


def _check_version(db: sqlite3.Connection, prefix: str = "") -> None:
    (version,) = db.execute("PRAGMA user_version").fetchone()
    if version > LOG_FORMAT:
        raise ValueError(
            f"{prefix}the log's format is {version}, and this release knows {LOG_FORMAT}; "
            "upgrade with `pip install --upgrade chai-hf`"
        )


def _own_id(dialogue: Mapping[str, Any]) -> str:
    name = next((dialogue[key] for key in _ID_KEYS if dialogue.get(key) not in (None, "")), "")
    return str(name).encode("utf-8", "replace").decode()


def _sent(reply: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in reply.items() if key not in ("candidates", "filtered")}


def _stages(dialogue: Mapping[str, Any]) -> list[str]:
    """A digest of the dialogue before its first message, and after each."""
    stages = [_digest(dialogue["listing"])]
    for message in dialogue.get("messages") or []:
        stages.append(_digest([stages[-1], message]))
    return stages


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
