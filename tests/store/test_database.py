import os
import stat
import time
from contextlib import closing, suppress
from datetime import timedelta
from secrets import token_hex

import pytest
from sqlalchemy import make_url, select, text

from foldwise.errors import Invalid, Unavailable
from foldwise.store import datasets, endings, files, jobs, keys, queue, revision
from foldwise.store.database import Database
from foldwise.store.migrate import open_database
from tests.databases import administer, free_port, new_postgres_database
from tests.store.records import add_dataset, add_job, claimed, contents, succeed, together


def test_a_write_is_all_or_nothing(db):
    with suppress(ZeroDivisionError), db.write() as session:
        files.put(session, "owner", "name", b"data")
        raise ZeroDivisionError
    assert not contents(db)["chunks"]


def test_a_reader_keeps_its_snapshot_and_does_not_wait_for_a_writer(db):
    with db.write() as session:
        files.put(session, "owner", "name", b"old")
    with db.read() as reading:
        with db.write() as writing:
            files.put(writing, "owner", "name", b"new")
            assert files.get(reading, "owner", "name") == b"old"
        assert files.get(reading, "owner", "name") == b"old"


def test_writers_on_separate_connections_take_turns_and_lose_nothing(db, location):
    def write(number):
        with closing(Database(location)) as own:
            for _ in range(5):
                keys.create(own, f"writer {number}", "admin")
                endings.cancel(own, add_job(own, add_dataset(own).id).id)

    together(6, write)
    assert revision.current(db) == len(keys.by_digest(db)) == 30
    assert jobs.page(db, 1, 0, None, "cancelled").total == 30


def test_the_clock_counts_seconds_since_1970(db):
    with db.read() as session:
        assert session.scalar(select(db.clock)) == pytest.approx(time.time(), abs=3600)


@pytest.mark.parametrize("wrong", ["mysql://host/db", "sqlite://", ":memory:", "x://h:port/db"])
def test_other_locations_are_refused(wrong):
    with pytest.raises(Invalid, match="postgresql://"):
        Database(wrong)


def test_a_new_file_is_private(tmp_path):
    open_database(str(tmp_path / "new" / "foldwise.db")).close()
    assert stat.S_IMODE((tmp_path / "new" / "foldwise.db").stat().st_mode) == 0o600


def test_a_file_that_is_no_database_is_refused_and_left_alone(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("a,b\n1,2\n" * 100)
    with pytest.raises(Unavailable, match="not a database"):
        open_database(str(path))
    assert path.read_text() == "a,b\n1,2\n" * 100


@pytest.mark.parametrize(
    "url", ["postgres://me:hunter2@127.0.0.1:{}/x", "postgresql://127.0.0.1:{}/x?password=hunter2"]
)
def test_an_unreachable_server_is_named_without_its_password(url):
    port = free_port()
    with pytest.raises(Unavailable, match=f"127.0.0.1:{port}") as caught:
        open_database(url.format(port))
    assert "hunter2" not in caught.value.detail


def test_a_user_who_may_not_make_tables_is_told_so(postgres_url):
    user = f"foldwise_{token_hex(8)}"
    with closing(Database(postgres_url)) as owner, owner.write() as session:
        session.execute(text("REVOKE CREATE ON SCHEMA public FROM PUBLIC"))
    administer(f"CREATE ROLE {user} LOGIN PASSWORD '{user}'")
    try:
        url = make_url(postgres_url).set(username=user, password=user)
        with pytest.raises(Unavailable, match=r"permission denied.*owner"):
            open_database(url.render_as_string(False))
    finally:
        administer(f"DROP ROLE {user}")


def test_postgresqls_own_time_zone_and_encoding_change_nothing(monkeypatch):
    monkeypatch.setitem(os.environ, "PGTZ", "Asia/Kathmandu")
    options = "TEMPLATE template0 ENCODING 'SQL_ASCII' LOCALE 'C'"
    with new_postgres_database(options) as url, closing(open_database(url)) as db:
        dataset = add_dataset(db)
        assert datasets.get(db, dataset.id) == dataset
        assert claimed(db).job.started_at.utcoffset() == timedelta(0)


def test_a_database_that_cannot_hold_all_text_is_refused():
    with (
        new_postgres_database("TEMPLATE template0 ENCODING 'LATIN1' LOCALE 'C'") as url,
        pytest.raises(Unavailable, match=r"LATIN1.*UTF8"),
    ):
        open_database(url)


def test_dropped_connections_are_replaced(postgres_url):
    with closing(open_database(postgres_url)) as db:
        claim = claimed(db)
        administer(
            "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity "
            f"WHERE datname = '{db.url.database}'"
        )
        assert queue.renew(db, [claim]) == {claim.job.id}
        assert succeed(db, claim).job_id == claim.job.id
