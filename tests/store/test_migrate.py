from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import inspect, text
from sqlmodel import SQLModel

from foldwise.errors import Unavailable
from foldwise.store.database import Database
from foldwise.store.migrate import open_database
from tests.store.records import contents, fill, together


def execute(location, *statements):
    """Run statements on a database without migrating it, and return its tables' names."""
    with closing(Database(location)) as db, db.write() as session:
        for statement in statements:
            session.execute(text(statement))
        return set(inspect(session.connection()).get_table_names())


def test_the_migrations_make_the_declared_schema(db):
    with db.read() as session:
        context = MigrationContext.configure(session.connection(), opts={"compare_type": True})
        assert compare_metadata(context, SQLModel.metadata) == []
        found = inspect(session.connection())
        for table in SQLModel.metadata.sorted_tables:
            key = found.get_pk_constraint(table.name)["constrained_columns"]
            assert key == [column.name for column in table.primary_key]


def test_opening_again_changes_nothing(db, location):
    fill(db)
    before = contents(db)
    with closing(open_database(location)) as again:
        assert contents(again) == before


def test_servers_may_start_together_on_an_empty_database(location):
    together(4, lambda _: open_database(location).close())
    assert execute(location) == {*SQLModel.metadata.tables, "alembic_version"}


def test_a_newer_database_is_refused_and_left_alone(db, location):
    fill(db)
    before = contents(db)
    execute(location, "UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(Unavailable, match=r"format 9999.*newer release"):
        open_database(location)
    assert contents(db) == before


@pytest.mark.parametrize("versions", [[], ["ae1027a6acf"], ["0001"], ["left", "right"]])
def test_another_programs_database_is_refused_and_left_alone(location, versions):
    theirs = ["CREATE TABLE jobs (title TEXT)"]
    if versions:
        theirs.append("CREATE TABLE alembic_version (version_num VARCHAR(32))")
        theirs += [f"INSERT INTO alembic_version VALUES ('{version}')" for version in versions]
    tables = execute(location, *theirs)
    with pytest.raises(Unavailable, match="another program's tables"):
        open_database(location)
    assert execute(location) == tables
