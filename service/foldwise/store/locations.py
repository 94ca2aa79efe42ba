"""What `--db` may be: a SQLite path, a URL, or a libpq connection string."""

import re
from contextlib import suppress
from pathlib import Path

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from foldwise.errors import Invalid, Unavailable

NEEDS_EXTRA = "PostgreSQL needs Foldwise's `postgres` extra. Install it."

_DRIVER = "postgresql+psycopg"
_POSTGRES_SCHEME = re.compile(r"^postgres(ql)?(\+\w+)?://")
# One of libpq's usual keywords, or two pairs of any: `run=3.db` is a file.
_KEYWORDS = re.compile(
    r"\s*((host|hostaddr|port|dbname|user|password|passfile|service|sslmode)\s*=|\w+\s*=.*\s\w+\s*=)"
)


def database_url(location: str) -> URL:
    """The location as SQLAlchemy takes it. No error repeats it, as it may hold a password."""
    if _KEYWORDS.match(location):
        return _from_libpq(location)
    url = URL.create("sqlite", database=location)
    if _POSTGRES_SCHEME.match(location):
        # Several hosts, or a socket's folder as the host, are forms that only libpq reads.
        with suppress(ArgumentError, ValueError):
            if not set(",%") & set((url := make_url(location)).host or ""):
                return url.set(drivername=_DRIVER)
        return _from_libpq(_POSTGRES_SCHEME.sub("postgresql://", location))
    try:
        url = make_url(location) if "://" in location else url
    except (ArgumentError, ValueError):
        raise _unreadable() from None
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise Invalid("The database must be a SQLite file or a postgresql:// URL.")
    return url.set(database=str(Path(url.database or "").expanduser().absolute()))


def _from_libpq(text: str) -> URL:
    try:
        from psycopg import ProgrammingError
        from psycopg.conninfo import conninfo_to_dict
    except ImportError:
        raise Unavailable(NEEDS_EXTRA) from None
    try:
        options = {name: str(value) for name, value in conninfo_to_dict(text).items()}
    except ProgrammingError:
        raise _unreadable() from None
    if not re.fullmatch(r"[\d,]*", ports := options.get("port", "")):
        raise _unreadable()
    user, password, host, name = (
        options.pop(key, None) for key in ("user", "password", "host", "dbname")
    )
    port = int(options.pop("port")) if ports.isdigit() else None
    if host and "," in ports:  # SQLAlchemy pairs several ports only with hosts in the query
        return URL.create(_DRIVER, user, password, database=name, query=options | {"host": host})
    return URL.create(_DRIVER, user, password, host, port, name, options)


def _unreadable() -> Invalid:
    return Invalid(
        "The database's location cannot be read. Give a path such as ./foldwise.db, a URL such as "
        'postgresql://USER@HOST/NAME, or libpq\'s "host=HOST dbname=NAME user=USER".'
    )
