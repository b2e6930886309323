"""Opening a log and bringing it to this release's format. All that differs between the two databases is here."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Engine, QueuePool, StaticPool, Table, create_engine, inspect, make_url, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from chai_hf.data.service_log import tables
from chai_hf.data.service_log.location import APPLICATION_ID, LOG_FORMAT, Location, connect_file, is_address

DatabaseError = (SQLAlchemyError, sqlite3.Error)

_POSTGRESQL = {
    "connect_timeout": "5",
    "tcp_user_timeout": "10000",
    "keepalives_idle": "5",
    "client_encoding": "utf8",
    "options": "-c lock_timeout=5s -c idle_in_transaction_session_timeout=60s",
}
"""So that neither a database that has gone nor a replica that froze with a lock is waited for. An address overrides."""
_SQLITE = """
PRAGMA synchronous = FULL; PRAGMA wal_autocheckpoint = 1;  -- each write reaches the main file as soon as readers allow
PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 0;  -- what is deleted stays in neither file
"""
_FROM_FORMAT_1 = (
    "INSERT INTO replies (number, id, digest, dialogue, reply, time) "
    "SELECT number, id, digest, dialogue, reply, time FROM replies_1",
    'INSERT INTO outcomes (id, "after", outcome, sold_price, time) '
    "SELECT id, coalesce(max(number) FILTER (WHERE r.time <= o.time), min(number)), outcome, sold_price, o.time "
    "FROM outcomes_1 AS o JOIN replies_1 AS r USING (id) GROUP BY id",
    "DROP TABLE replies_1",
    "DROP TABLE outcomes_1",
)


def open_for_writing(location: Location) -> Engine:
    """The log, made if it is absent and migrated if it is old. Replicas may do this at the same moment."""
    if is_address(location):
        engine = _server(str(location))
    else:
        connect_file(Path(location), "mode=rwc").close()
        engine = create_engine("sqlite://", creator=partial(_file, Path(location).absolute()), poolclass=QueuePool)
    try:
        _bring_up_to_date(engine)
        if not is_address(location):  # only now, so that the mark of a new log is in the main file
            with engine.connect() as db:
                db.exec_driver_sql("PRAGMA journal_mode = WAL")
    except BaseException:
        engine.dispose()
        raise
    return engine


@contextmanager
def open_for_reading(location: Location) -> Iterator[Connection]:
    """The log, which may be in use, and is not changed: an old one is migrated in memory."""
    engine = _server(str(location)) if is_address(location) else _file_to_read(Path(location).expanduser().resolve())
    try:
        with engine.connect() as db:
            if not _format(db):
                raise ValueError("this database holds no log of `chai-hf serve`; give the address that --log had")
            yield db
    finally:
        engine.dispose()


def upsert(db: Connection, table: Table) -> Any:
    """An insert that can say what to do on a conflict."""
    return (sqlite if db.dialect.name == "sqlite" else postgresql).insert(table)


def cause(error: Exception) -> str:
    """What the database said, without the statement and the buyers' words in it."""
    return str(getattr(error, "orig", None) or error).strip().partition("\n")[0]


def _server(address: str) -> Engine:
    try:
        url = make_url(address).set(drivername="postgresql+psycopg")
        if "@" in (url.host or ""):
            raise ValueError
        url = url.update_query_dict({name: value for name, value in _POSTGRESQL.items() if name not in url.query})
        return create_engine(url, pool_pre_ping=True, pool_timeout=5, hide_parameters=True)
    except (ArgumentError, ValueError):
        raise ValueError("write the address as postgresql://USER@HOST:PORT/DATABASE, and set PGPASSWORD") from None
    except ModuleNotFoundError as error:
        raise OSError(f'PostgreSQL needs {error.name}: pip install ".[serve]" installs it') from None


def _file(path: Path) -> sqlite3.Connection:
    db = connect_file(path, "mode=rw")
    db.executescript(_SQLITE)
    return db


def _file_to_read(path: Path) -> Engine:
    frozen = not os.access(path.parent, os.W_OK) and not Path(f"{path}-wal").exists()
    db = connect_file(path, "mode=ro&immutable=1" if frozen else "mode=rw")
    engine = create_engine("sqlite://", creator=lambda: db, poolclass=StaticPool)
    if db.execute("PRAGMA user_version").fetchone()[0] < LOG_FORMAT:
        with closing(db) as original:
            db = sqlite3.connect(":memory:")
            original.backup(db)
        _bring_up_to_date(engine)
    return engine


def _format(db: Connection) -> int:
    """The log's version, and 0 where there is none."""
    if db.dialect.name == "sqlite":
        found = db.exec_driver_sql("PRAGMA user_version").scalar_one()
    else:
        found = db.scalar(select(tables.version)) if inspect(db).has_table(tables.version.name) else 0
    if found > LOG_FORMAT:
        raise ValueError(
            f"the log's format is {found}, and this release knows {LOG_FORMAT}; "
            "upgrade with `pip install --upgrade chai-hf`"
        )
    return int(found)


def _bring_up_to_date(engine: Engine) -> None:
    """In one transaction, so that a log is never left between two formats."""
    is_file = engine.dialect.name == "sqlite"
    with engine.begin() as db:
        db.exec_driver_sql("BEGIN IMMEDIATE" if is_file else f"SELECT pg_advisory_xact_lock({APPLICATION_ID})")
        if (found := _format(db)) == LOG_FORMAT:
            return
        if found == 1:
            for name in ("replies", "outcomes"):
                db.exec_driver_sql(f"ALTER TABLE {name} RENAME TO {name}_1")
        elif taken := sorted(tables.metadata.tables.keys() & inspect(db).get_table_names()):
            raise ValueError(f"another program has a table named {taken[0]} there; give the log a database of its own")
        tables.metadata.create_all(db)
        db.execute(tables.version.insert().values(format_version=LOG_FORMAT))
        for statement in _FROM_FORMAT_1 if found == 1 else ():
            db.exec_driver_sql(statement)
        if is_file:
            db.exec_driver_sql(f"PRAGMA application_id = {APPLICATION_ID}")
            db.exec_driver_sql(f"PRAGMA user_version = {LOG_FORMAT}")
