"""The settings and the database that a command works on when it has no server."""

from argparse import Namespace
from pathlib import Path

from pydantic import ValidationError

from foldwise.errors import Invalid, NotFound
from foldwise.settings import Settings
from foldwise.store.locations import database_url

_FLAGS = ("host", "port", "db", "workers", "dask")


def read_settings(args: Namespace) -> Settings:
    """The variables, under any flags."""
    flags = {name: value for name in _FLAGS if (value := getattr(args, name, None)) is not None}
    try:
        return Settings(**flags)
    except ValidationError as error:
        fault = error.errors()[0]
        name = str(fault["loc"][0])
        source = f"--{name}" if name in flags else f"FOLDWISE_{name.upper()}"
        reason = fault["msg"].removeprefix("Value error, ")
        raise Invalid(f"{source} cannot be {fault['input']!r}. {reason}.", name) from None


def missing_file(location: str) -> Path | None:
    """The SQLite file that opening this location would create, if any."""
    url = database_url(location)
    path = Path(url.database or "")
    return path if url.get_backend_name() == "sqlite" and not path.exists() else None


def existing(location: str) -> str:
    """The location, unless it is a file that is not there: a mistyped path must not become one."""
    if path := missing_file(location):
        raise NotFound(f"There is no database at {path}. Name one with --db or FOLDWISE_DB.")
    return location
