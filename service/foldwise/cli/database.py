"""The settings and the database that a command works on when it has no server."""

from argparse import Namespace
from pathlib import Path

from pydantic import ValidationError

from foldwise.errors import Invalid, NotFound
from foldwise.settings import Settings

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
        raise Invalid(f"{source} cannot be {fault['input']!r}. {fault['msg']}.", name) from None


def missing_file(location: str) -> Path | None:
    """The SQLite file that opening this location would create, if any."""
    if "://" in location and not location.startswith("sqlite"):
        return None
    path = Path(location.partition(":///")[2] or location).expanduser().absolute()
    return None if path.exists() else path


def existing(location: str) -> str:
    """The location, unless it is a file that is not there: a mistyped path must not become one."""
    if path := missing_file(location):
        raise NotFound(f"There is no database at {path}. Name one with --db or FOLDWISE_DB.")
    return location
