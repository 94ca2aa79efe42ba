"""What only SQLite needs: its settings, a lock between processes, and care of its files."""

import fcntl
import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, event
from sqlmodel import create_engine

from foldwise.errors import Unavailable

_PATIENCE_SECONDS = 600
_AUTO_VACUUM_FULL = 1


def open_engine(url: URL) -> Engine:
    """Connections to a file, which is made if there is none."""
    path = Path(url.database or "")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.exists():
            path.touch(mode=0o600)  # it holds people's data, on what may be a shared machine
    except OSError as error:
        raise Unavailable(f"The database {path} cannot be made: {error.strerror}.") from None
    engine = create_engine(
        url,
        connect_args={"timeout": _PATIENCE_SECONDS, "isolation_level": None},
        max_overflow=-1,
        pool_size=16,
        hide_parameters=True,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.executescript(
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON;"
            "PRAGMA journal_size_limit=67108864; PRAGMA secure_delete=ON;"
        )

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        # A reader that turns writer fails at once if another wrote meanwhile; this one waits.
        writes = connection.get_execution_options().get("writes")
        connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")

    return engine


class SqliteFile:
    """A SQLite database as files on a disk."""

    def __init__(self, path: str) -> None:
        self._path = os.path.realpath(path)  # every name for the file must find the same lock
        self._threads = threading.Lock()

    @contextmanager
    def write_lock(self) -> Iterator[None]:
        """Wait for the turn to write, among this process's threads and among processes.

        SQLite's own waiting sleeps and polls. Its own lock also leaves out the checkpoint that
        follows a commit, and before 3.51.3 another connection's write can then corrupt the file.
        """
        with self._threads:
            try:
                descriptor = os.open(f"{self._path}-lock", os.O_RDONLY | os.O_CREAT, 0o644)
            except OSError as error:
                raise Unavailable(
                    f"The database {self._path} cannot be locked: {error.strerror}."
                ) from None
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX)
                yield
            finally:
                os.close(descriptor)

    def enable_shrinking(self) -> None:
        """Make each commit give free pages back. A file made without that is rewritten once."""
        with self._connection(_PATIENCE_SECONDS) as connection:
            if connection.execute("PRAGMA auto_vacuum").fetchone()[0] != _AUTO_VACUUM_FULL:
                connection.executescript("PRAGMA auto_vacuum=FULL; VACUUM;")

    def empty_log(self, seconds: float) -> bool:
        """Move the write-ahead log into the file, unless a reader needs it for over `seconds`."""
        with self._connection(seconds) as connection:
            return not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]

    @contextmanager
    def _connection(self, seconds: float) -> Iterator[sqlite3.Connection]:
        with self.write_lock(), closing(sqlite3.connect(self._path, timeout=seconds)) as connection:
            connection.execute("PRAGMA synchronous=FULL")
            yield connection
