"""Whole copies of a live database."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import MetaData, Table, insert, select
from sqlmodel import Session, SQLModel

from foldwise.errors import Conflict, Invalid
from foldwise.store import revision
from foldwise.store.database import Database
from foldwise.store.migrate import format_of, open_database, require_this_format, upgrade
from foldwise.store.tables import Revision

_FOR_MODELS = ("datasets", "models", "aliases", "chunks")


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
    with source.read() as reading, target.write() as writing:
        if any(writing.execute(select(1).select_from(table).limit(1)).first() for table in tables):
            raise Conflict(f"The database {target} is not empty. Copy into a new one.")
        counts = {table.name: _copy_rows(reading, table, writing, table) for table in tables}
        revision.bump(writing)  # for servers that already run on the target
    return counts


@contextmanager
def models_copy(source: Database) -> Iterator[Database]:
    """A temporary, upgraded copy of the models, aliases and datasets of any format."""
    with (
        TemporaryDirectory(prefix="foldwise-") as folder,
        closing(Database(str(Path(folder, "copy.db")))) as target,
    ):
        with source.read() as reading:
            if found := format_of(source, reading.connection()):
                upgrade(target, found)
                with target.write() as writing:
                    for name in _FOR_MODELS:
                        _copy_rows(
                            reading, _as_found(name, reading), writing, _as_found(name, writing)
                        )
        upgrade(target)
        yield target


def _as_found(name: str, session: Session) -> Table:
    return Table(name, MetaData(), autoload_with=session.connection())


def _copy_rows(reading: Session, source: Table, writing: Session, target: Table) -> int:
    count = 0
    # A few rows at a time, as a row may hold megabytes.
    rows = reading.execute(select(source), execution_options={"yield_per": 16}).mappings()
    for some in rows.partitions():
        writing.execute(insert(target), [dict(row) for row in some])
        count += len(some)
    return count


def _copy_pages(db: Database, path: Path) -> None:
    with (
        db.explained(),
        closing(sqlite3.connect(str(db))) as source,
        closing(sqlite3.connect(path)) as target,
    ):
        source.backup(target)
