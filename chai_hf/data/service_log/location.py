"""Where a log is: telling one from other sources, and naming it without its password."""

import os
import re
import sqlite3
from contextlib import closing
from pathlib import Path

LOG_FORMAT = 2
APPLICATION_ID = int.from_bytes(b"CHAI")

Location = str | os.PathLike[str]


def is_address(location: Location) -> bool:
    """Whether it names a PostgreSQL database."""
    return isinstance(location, str) and re.match(r"postgres(ql)?(\+\w+)?://", location) is not None


def shown(location: Location) -> str:
    """A path as it is, and an address with neither its user and password nor its parameters."""
    text = os.fspath(location)
    return re.sub(r"(?s)://.*@", "://", re.split(r"\?\w+=", text)[0]) if is_address(text) else text


def is_service_log(location: Location) -> bool:
    """Whether it is a PostgreSQL address, or a file that is a service's log, of any version and whatever its name."""
    if is_address(location) or not Path(location).is_file():
        return is_address(location)
    try:  # through SQLite, since closing the file by other means would drop the locks that this process has on it
        with closing(connect_file(Path(location), "mode=ro&immutable=1")) as db:
            db.execute("PRAGMA writable_schema = ON")  # the header is read even if the rest is cut off
            return bool(db.execute("PRAGMA application_id").fetchone()[0] == APPLICATION_ID)
    except sqlite3.Error:
        return False


def connect_file(path: Path, access: str) -> sqlite3.Connection:
    """A connection that any thread may use."""
    return sqlite3.connect(f"{path.absolute().as_uri()}?{access}", uri=True, check_same_thread=False)
