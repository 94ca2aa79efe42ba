"""Connections and transactions, alike on SQLite and PostgreSQL."""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

from sqlalchemy import (
    JSON,
    URL,
    ColumnElement,
    Engine,
    cast,
    event,
    func,
    select,
    type_coerce,
)
from sqlalchemy.exc import DBAPIError, IntegrityError, ProgrammingError
from sqlmodel import Session, create_engine

from foldwise.errors import FoldwiseError, StorageFull, TooLarge, Unavailable
from foldwise.store.locations import NEEDS_EXTRA, database_url
from foldwise.store.sqlite import SqliteFile, open_engine

log = logging.getLogger(__name__)

_WRITE_LOCK = 0x466F6C64  # PostgreSQL names an advisory lock by a number
_UNIX_EPOCH_AS_JULIAN_DAY = 2440587.5
_PERMISSION_DENIED = "42501"
_READERS_SECONDS = 0.25  # that a deletion holds up other writers for
_ANY_TEXT = ("UTF8", "SQL_ASCII")

# A host that vanishes is noticed in half a minute, and not in the system's two hours.
_LIBPQ_DEFAULTS = {
    "application_name": "foldwise",
    "connect_timeout": "5",
    "keepalives_idle": "15",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "30000",
}


class Database:
    """One database. Opening it does not migrate it."""

    def __init__(self, location: str) -> None:
        self.url = database_url(location)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        self.engine = open_engine(self.url) if self.is_sqlite else _postgres(self.url)
        self._writer = self.engine.execution_options(writes=True)
        self._reader = self.engine
        self._file = SqliteFile(str(self)) if self.is_sqlite else None
        self._log_holds_deleted = True  # a server may have died just after deleting
        if not self.is_sqlite:
            self._reader = self.engine.execution_options(isolation_level="REPEATABLE READ")

    def __str__(self) -> str:
        if self.is_sqlite:
            return str(self.url.database)
        # The query may hold a password too.
        return self.url.set(drivername="postgresql", query={}).render_as_string()

    @contextmanager
    def read(self) -> Iterator[Session]:
        """A consistent snapshot, which never waits for a writer."""
        with self.explained(), Session(self._reader) as session:
            yield session

    @contextmanager
    def write(self, alone: bool = True) -> Iterator[Session]:
        """All or nothing, and on disk when it returns.

        Writers take turns, so that what one checked still holds when it commits. Those that
        only touch a row that they lock by updating it may pass `alone=False`.
        """
        with (
            self._file.write_lock() if self._file else nullcontext(),
            self.explained(),
            Session(self._writer, expire_on_commit=False) as session,
            session.begin(),
        ):
            if alone and not self.is_sqlite:
                session.execute(select(func.pg_advisory_xact_lock(_WRITE_LOCK)))
            yield session

    @contextmanager
    def deleting(self) -> Iterator[Session]:
        """A write after which what it deleted is gone from SQLite's files too."""
        with self.write() as session:
            yield session
        self._log_holds_deleted = True
        with suppress(FoldwiseError):  # the deletion stands, and a running server tries again
            self.erase_deleted(_READERS_SECONDS)

    def erase_deleted(self, seconds: float = 0) -> None:
        """Empty SQLite's log if it may hold deleted values, unless a reader still needs it."""
        if self._file and self._log_holds_deleted:
            emptied = self._log_holds_deleted = False
            try:
                with self.explained():
                    emptied = self._file.empty_log(seconds)
            finally:
                if not emptied:
                    self._log_holds_deleted = True

    def enable_shrinking(self) -> None:
        """Make a SQLite file give back the space of what is deleted."""
        try:
            with self.explained():
                if self._file:
                    self._file.enable_shrinking()
        except FoldwiseError as error:
            log.warning("The database will not shrink until a later start rewrites it. %s", error)

    @property
    def clock(self) -> ColumnElement[float]:
        """Seconds since 1970 by the database's clock, on which all servers agree."""
        if self.is_sqlite:
            return (func.julianday("now") - _UNIX_EPOCH_AS_JULIAN_DAY) * 86400
        return func.date_part("epoch", func.clock_timestamp())

    def as_json(self, text: Any) -> ColumnElement[Any]:
        """A column of JSON text, in a form that can be indexed by a path."""
        if self.is_sqlite:
            return type_coerce(text, JSON)
        # PostgreSQL reads no part of a document that spells a NUL anywhere.
        return cast(func.replace(text, "\\u0000", "\\ufffd"), JSON)

    def close(self) -> None:
        """Close the idle connections."""
        self.engine.dispose()

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn a failure of the database, as opposed to one of ours, into a clear error."""
        try:
            yield
        except DBAPIError as error:
            denied = getattr(error.orig, "sqlstate", None) == _PERMISSION_DENIED
            if isinstance(error, IntegrityError | ProgrammingError) and not denied:
                raise
            raise self._explain(error.orig) from error
        except sqlite3.Error as error:
            raise self._explain(error) from error

    def _explain(self, cause: BaseException | None) -> FoldwiseError:
        code = getattr(cause, "sqlite_errorname", None) or getattr(cause, "sqlstate", None)
        if code in ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE", "53100"):
            return StorageFull(
                "The database's disk is full or takes no more writes, so nothing was stored. "
                "Free some space and try again."
            )
        if code in ("SQLITE_TOOBIG", "54000"):
            return TooLarge(
                "That is more than the database can hold in one value, about 1 GB, so nothing was "
                "stored. If it is a job, give it fewer candidates or shorter values."
            )
        reason = str(cause).strip().partition("\n")[0]
        fix = " Make its user the database's owner." if code == _PERMISSION_DENIED else ""
        return Unavailable(f"The database {self} cannot be used: {reason}.{fix}")


def _postgres(url: URL) -> Engine:
    try:
        engine = create_engine(
            url.set(query={**_LIBPQ_DEFAULTS, **url.query, "client_encoding": "utf8"}),
            pool_pre_ping=True,
            pool_size=8,
            max_overflow=16,
            pool_timeout=600,
            hide_parameters=True,
        )
    except ImportError:
        raise Unavailable(NEEDS_EXTRA) from None

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        if (encoding := connection.info.parameter_status("server_encoding")) not in _ANY_TEXT:
            raise Unavailable(
                f"The database {url.database} has the encoding {encoding}, which cannot hold all "
                "text. Create one with ENCODING 'UTF8'."
            )
        # A server that freezes inside a transaction must not hold its locks for ever.
        connection.execute("SET idle_in_transaction_session_timeout = '15s'; SET TIME ZONE 'UTC'")
        connection.commit()

    return engine
