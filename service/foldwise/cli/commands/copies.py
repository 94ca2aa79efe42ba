"""`foldwise backup` and `foldwise copy-db`. Neither migrates or changes its source."""

from argparse import Namespace
from contextlib import closing
from pathlib import Path

from foldwise.cli import terminal
from foldwise.cli.database import existing, read_settings
from foldwise.cli.text import counted
from foldwise.store import copy
from foldwise.store.database import Database
from foldwise.store.migrate import open_database, require_this_format


def backup(args: Namespace) -> None:
    path = Path(args.file)
    with closing(_source(args)) as source:
        copy.backup(source, path)
    size = path.stat().st_size
    if args.json:
        terminal.as_json({"file": str(path.absolute()), "size_bytes": size})
        return
    terminal.line(f"Backed up {source} to {path} ({counted(size, 'byte')}).")


def copy_db(args: Namespace) -> None:
    with closing(_source(args)) as source:
        require_this_format(source)
        with closing(open_database(args.target)) as target:
            rows = copy.copy(source, target)
    if args.json:
        terminal.as_json({"rows": rows})
        return
    terminal.line(f"Copied {counted(sum(rows.values()), 'row')} from {source} to {target}.")


def _source(args: Namespace) -> Database:
    return Database(existing(read_settings(args).db))
