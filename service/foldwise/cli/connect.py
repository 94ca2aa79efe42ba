"""A client for a command: of a server if one is named, or else of the API in this process."""

import os
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from foldwise.cli.parser import READ_OPTIONS
from foldwise.cli.terminal import remark
from foldwise.client import Client
from foldwise.errors import Conflict, Invalid, Unauthorized

IfMissing = Literal["refuse", "create", "pretend"]


def server_url(args: Namespace) -> str | None:
    """A flag wins over either variable."""
    if args.url and args.db:
        raise Invalid("Give --url for a server or --db for a database, not both.")
    return None if args.db else args.url or os.environ.get("FOLDWISE_URL") or None


@contextmanager
def connect(args: Namespace, if_missing: IfMissing = "refuse") -> Iterator[Client]:
    """`if_missing` is for a local database that is not there; "pretend" uses an empty one."""
    url = server_url(args)
    try:
        with Client(url) if url else _local(args, if_missing) as client:
            yield client
    except Unauthorized as error:
        cause = error.detail.partition(". ")[0]
        raise Unauthorized(f"{cause}. Put a key in FOLDWISE_API_KEY.") from None


def data_of(args: Namespace) -> str:
    """The file or dataset that a command was given."""
    return "/dev/stdin" if args.data == "-" else args.data


def read_options(args: Namespace) -> dict[str, Any]:
    """The flags that say how to read a file."""
    return {name: value for name in READ_OPTIONS if (value := getattr(args, name)) is not None}


def filters_of(args: Namespace) -> dict[str, Any]:
    """The flags that narrow a list of jobs or models."""
    return {"name": args.name, "target": args.target, "tags": dict(args.tag)}


def new_file(name: str) -> Path:
    """Where a command may save something."""
    if (path := Path(name)).exists():
        raise Conflict(f"{path} exists. Name a new file.")
    return path


@contextmanager
def _local(args: Namespace, if_missing: IfMissing) -> Iterator[Client]:
    from foldwise.cli.database import existing, missing_file, read_settings

    settings = read_settings(args)
    with ExitStack() as stack:
        if if_missing == "refuse":
            existing(settings.db)
        elif if_missing == "pretend" and missing_file(settings.db):
            folder = stack.enter_context(TemporaryDirectory(prefix="foldwise-"))
            settings = settings.model_copy(update={"db": f"{folder}/empty.db"})
        elif path := missing_file(settings.db):
            remark(f"Making a new database, {path.absolute()}. To use a server's, give --url.")

        from foldwise.cli.local import local_client

        yield stack.enter_context(local_client(settings))
