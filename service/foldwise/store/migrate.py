"""Bring a database to the schema of this release. Alembic is imported only if that takes work."""

from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Connection, inspect, text

from foldwise import __version__
from foldwise.errors import Conflict, Unavailable
from foldwise.store.database import Database

if TYPE_CHECKING:
    from alembic.config import Config

_PACKAGE = Path(__file__).parents[1]
# The migrations are inside the package in a wheel, and beside it in a checkout.
_SHIPPED = _PACKAGE / "_migrations"
_MIGRATIONS = _SHIPPED if _SHIPPED.exists() else _PACKAGE.parents[1] / "alembic"
# Each migration's file name begins with the format that it makes.
_FORMATS = sorted(file.name.partition("_")[0] for file in _MIGRATIONS.glob("versions/[0-9]*.py"))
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
    with db.write() as session:
        connection = session.connection()
        if format_of(db, connection) != _FORMATS[-1]:
            from alembic import command

            config = alembic_config()
            config.attributes["connection"] = connection
            command.upgrade(config, to)


def format_of(db: Database, connection: Connection) -> str | None:
    """A database's storage format, or None if it is empty. Refuses one that cannot be upgraded."""
    tables = inspect(connection).get_table_names()
    if tables and _MARK not in tables:
        raise Unavailable(
            f"The database {db} holds another program's tables. Give Foldwise its own."
        )
    if (current := _recorded_format(connection)) and current not in _FORMATS:
        raise Unavailable(
            f"The database {db} has format {current}, which is from a newer release than "
            f"Foldwise {__version__}. Upgrade Foldwise; the database was not changed."
        )
    return current


def require_this_format(db: Database) -> None:
    """Refuse a database whose tables are not this release's, and leave it as it is."""
    with db.read() as session:
        found = _recorded_format(session.connection())
    if found != _FORMATS[-1]:
        raise Conflict(
            f"The database {db} is not in this release's format. Use the release that wrote it, "
            "or upgrade it first with `foldwise serve`."
        )


def alembic_config() -> "Config":
    """Points Alembic at the migrations."""
    from alembic.config import Config

    config = Config()
    config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    return config


def _recorded_format(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    return connection.scalar(text("SELECT version_num FROM alembic_version"))
