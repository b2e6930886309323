"""A throwaway PostgreSQL on a free port of 127.0.0.1, for the benchmarks and the tests."""

import os
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

import psycopg

INITDB = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
_USER = "nobody" if os.name == "posix" and os.geteuid() == 0 else None  # it refuses to run as root


@dataclass
class PostgreSQL:
    """A server with its default settings, under which a commit waits for the disk."""

    folder: Path
    port: int

    def run(self, program: str, *arguments: str) -> None:
        """Run one of its programs on the folder."""
        command = [str(Path(str(INITDB)).with_name(program)), "-D", "data", *arguments]
        subprocess.run(command, cwd=self.folder, user=_USER, check=True, stdout=subprocess.DEVNULL)

    def start(self) -> None:
        """Return once it takes connections."""
        self.run("pg_ctl", "start", "-l", "output", "-o", f"-h 127.0.0.1 -p {self.port} -k ''")

    def crash(self) -> None:
        """Stop with no checkpoint, so that the next start has to recover."""
        self.run("pg_ctl", "stop", "-m", "immediate")

    def new_address(self) -> str:
        """That of a new user with an empty schema, which is much quicker to make than a database."""
        place, name = f"127.0.0.1:{self.port}/postgres", f"log_{uuid4().hex}"
        with psycopg.connect(f"postgresql://chai@{place}") as db:
            db.execute(f"CREATE USER {name}; CREATE SCHEMA AUTHORIZATION {name}".encode())
        return f"postgresql://{name}:sesame@{place}"


@contextmanager
def postgresql() -> Iterator[PostgreSQL]:
    """A running server, which is removed at the end."""
    with tempfile.TemporaryDirectory() as folder:
        if _USER:
            shutil.chown(folder, _USER)
        server = PostgreSQL(Path(folder), free_port())
        server.run("initdb", "-U", "chai", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        server.start()
        try:
            yield server
        finally:
            server.crash()


def free_port() -> int:
    """A port of 127.0.0.1 that nothing listens on just now."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])
