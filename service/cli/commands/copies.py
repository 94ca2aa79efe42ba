"""`foldwise backup` and `foldwise copy-db`. Neither migrates or changes its source."""

from argparse import Namespace
from contextlib import closing
from pathlib import Path

from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from service.cli import terminal
from service.cli.database import existing, read_settings
from service.cli.text import counted
from service.errors import Conflict
from service.store import copy
from service.store.database import Database
from service.store.migrate import alembic_config, open_database


def backup(args: Namespace) -> None:
    path = Path(args.file)
    with closing(_source(args)) as source:
        if not source.is_sqlite:  # a SQLite file is copied page by page, in whatever format
            _require_this_format(source)
        copy.backup(source, path)
    size = path.stat().st_size
    if args.json:
        terminal.as_json({"file": str(path.absolute()), "size_bytes": size})
        return
    terminal.line(f"Backed up {source} to {path} ({counted(size, 'byte')}).")


def copy_db(args: Namespace) -> None:
    with closing(_source(args)) as source:
        _require_this_format(source)
        with closing(open_database(args.target)) as target:
            rows = copy.copy(source, target)
    if args.json:
        terminal.as_json({"rows": rows})
        return
    terminal.line(f"Copied {counted(sum(rows.values()), 'row')} from {source} to {target}.")


def _source(args: Namespace) -> Database:
    return Database(existing(read_settings(args).db))


def _require_this_format(db: Database) -> None:
    with db.read() as session:
        found = MigrationContext.configure(session.connection()).get_current_revision()
    if found != ScriptDirectory.from_config(alembic_config()).get_current_head():
        raise Conflict(
            f"The database {db} is not in this release's format. Use the release that wrote it, "
            "or upgrade it first with `foldwise serve`."
        )
