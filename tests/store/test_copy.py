import random
import stat
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from sqlalchemy import text

from foldwise.errors import Conflict, Invalid, Unavailable
from foldwise.store import datasets, keys, models, queue, revision
from foldwise.store.copy import backup, copy
from foldwise.store.files import CHUNK_BYTES
from foldwise.store.migrate import open_database
from tests.store.records import add_dataset, add_job, contents, fill


@pytest.fixture
def source(tmp_path):
    with closing(open_database(str(tmp_path / "source.db"))) as database:
        yield database


def rows(db):
    """All but the revision, which is each database's own."""
    return {name: table for name, table in contents(db).items() if name != "revision"}


def test_a_copy_holds_every_row_and_can_be_worked_on(source, db):
    content = random.Random(0).randbytes(CHUNK_BYTES + 5)
    model = fill(source, content)
    queued = [add_job(source) for _ in range(40)]
    counts = copy(source, db)
    assert all(rows(source).values()), "the test must fill every table"
    assert rows(db) == rows(source)
    assert counts == {name: len(table) for name, table in rows(source).items()}
    assert models.get(db, "production") == model
    assert models.read_file(db, model.id, "pipeline.joblib") == content
    assert queue.claim(db, []).job.id == queued[0].id


def test_servers_already_on_the_target_learn_of_the_copied_keys(source, db):
    fill(source)
    before = revision.current(db)
    copy(source, db)
    assert revision.current(db) != before


def test_a_target_that_is_not_empty_is_refused(source, db):
    fill(source)
    keys.create(db, "theirs", "admin")
    before = contents(db)
    with pytest.raises(Conflict, match="not empty"):
        copy(source, db)
    assert contents(db) == before


def test_a_copy_that_fails_leaves_nothing(source, db):
    fill(source)
    with source.write() as session:
        session.execute(text("DROP TABLE rounds"))
    with pytest.raises(Unavailable):
        copy(source, db)
    assert not any(contents(db).values())


def test_a_backup_is_a_private_database_with_every_row(db, tmp_path):
    fill(db)
    backup(db, tmp_path / "backup.db")
    assert stat.S_IMODE((tmp_path / "backup.db").stat().st_mode) == 0o600
    with closing(open_database(str(tmp_path / "backup.db"))) as restored:
        assert rows(restored) == rows(db)


def test_a_backup_during_writes_is_one_moment(db, tmp_path):
    done = threading.Event()

    def write():
        while not done.is_set():
            add_dataset(db)

    add_dataset(db)
    with ThreadPoolExecutor() as threads:
        writing = threads.submit(write)
        try:
            backup(db, tmp_path / "backup.db")
        finally:
            done.set()
        writing.result()
    with closing(open_database(str(tmp_path / "backup.db"))) as restored:
        listed = datasets.page(restored, 100_000, 0).items
        assert {datasets.parquet(restored, each.id) for each in listed} == {b"table"}
        assert len(rows(restored)["chunks"]) == len(listed)


def test_a_backup_overwrites_nothing(source, tmp_path):
    (tmp_path / "taken").write_text("precious")
    with pytest.raises(Conflict, match="exists"):
        backup(source, tmp_path / "taken")
    assert (tmp_path / "taken").read_text() == "precious"
    with pytest.raises(Invalid, match="does not exist"):
        backup(source, tmp_path / "absent" / "backup.db")
