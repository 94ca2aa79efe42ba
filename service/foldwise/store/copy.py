"""Whole copies of a live database."""

import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import insert, select
from sqlmodel import SQLModel

from foldwise.errors import Conflict, Invalid
from foldwise.store import revision
from foldwise.store.database import Database
from foldwise.store.migrate import open_database, require_this_format
from foldwise.store.tables import Revision


def backup(db: Database, destination: Path) -> None:
    """Write one moment of the database to a new SQLite file, which appears whole or not at all."""
    if destination.exists():
        raise Conflict(f"{destination} exists. Name a new file.")
    if not destination.absolute().parent.is_dir():
        raise Invalid(f"The folder of {destination} does not exist. Make it first.")
    with TemporaryDirectory(dir=destination.absolute().parent) as folder:
        partial = Path(folder, "backup.db")
        if db.is_sqlite:
            _copy_pages(db, partial)
        else:  # row by row, so not in whatever format it has
            require_this_format(db)
            with closing(open_database(str(partial))) as target:
                copy(db, target)
        partial.chmod(0o600)
        partial.rename(destination)


def copy(source: Database, target: Database) -> dict[str, int]:
    """Copy every row into an empty database, in one transaction. Returns the rows by table."""
    tables = [t for t in SQLModel.metadata.sorted_tables if t.name != Revision.__tablename__]
    counts = dict.fromkeys((table.name for table in tables), 0)
    with source.read() as reading, target.write() as writing:
        if any(writing.execute(select(1).select_from(table).limit(1)).first() for table in tables):
            raise Conflict(f"The database {target} is not empty. Copy into a new one.")
        for table in tables:
            # A few rows at a time, as a row may hold megabytes.
            rows = reading.execute(select(table), execution_options={"yield_per": 16}).mappings()
            for some in rows.partitions():
                writing.execute(insert(table), [dict(row) for row in some])
                counts[table.name] += len(some)
        revision.bump(writing)  # for servers that already run on the target
    return counts


def _copy_pages(db: Database, path: Path) -> None:
    with (
        db.explained(),
        closing(sqlite3.connect(str(db))) as source,
        closing(sqlite3.connect(path)) as target,
    ):
        source.backup(target)
