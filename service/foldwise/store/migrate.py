"""Bring a database to the schema of this release."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, inspect

from foldwise import __version__
from foldwise.errors import Conflict, Unavailable
from foldwise.store.database import Database

_PACKAGE = Path(__file__).parents[1]
# Other programs use Alembic too, so ours is known by a table that every format has.
_MARK = "cell_batches"


def open_database(location: str) -> Database:
    """The database at a path or URL, made or upgraded as needed."""
    db = Database(location)
    try:
        upgrade(db)
        db.enable_shrinking()
    except BaseException:
        db.close()
        raise
    return db


def upgrade(db: Database, to: str = "head") -> None:
    """Run the missing migrations in one transaction, or refuse a database that is not ours."""
    config = alembic_config()
    with db.write() as session:
        connection = session.connection()
        if format_of(db, connection) != ScriptDirectory.from_config(config).get_current_head():
            config.attributes["connection"] = connection
            command.upgrade(config, to)


def format_of(db: Database, connection: Connection) -> str | None:
    """A database's storage format, or None if it is empty. Refuses one that cannot be upgraded."""
    tables = inspect(connection).get_table_names()
    if tables and _MARK not in tables:
        raise Unavailable(
            f"The database {db} holds another program's tables. Give Foldwise its own."
        )
    current = MigrationContext.configure(connection).get_current_revision()
    scripts = ScriptDirectory.from_config(alembic_config()).walk_revisions()
    if current and current not in {script.revision for script in scripts}:
        raise Unavailable(
            f"The database {db} has format {current}, which is from a newer release than "
            f"Foldwise {__version__}. Upgrade Foldwise; the database was not changed."
        )
    return current


def require_this_format(db: Database) -> None:
    """Refuse a database whose tables are not this release's, and leave it as it is."""
    with db.read() as session:
        found = MigrationContext.configure(session.connection()).get_current_revision()
    if found != ScriptDirectory.from_config(alembic_config()).get_current_head():
        raise Conflict(
            f"The database {db} is not in this release's format. Use the release that wrote it, "
            "or upgrade it first with `foldwise serve`."
        )


def alembic_config() -> Config:
    """Points at the migrations: inside the package in a wheel, beside it in a checkout."""
    shipped = _PACKAGE / "_migrations"
    folder = shipped if shipped.exists() else _PACKAGE.parents[1] / "alembic"
    config = Config()
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    return config
