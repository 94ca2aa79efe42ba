"""What is left in SQLite's files, and who may write to them."""

import fcntl
import gzip
import os
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from foldwise.errors import TooLarge
from foldwise.settings import MB
from foldwise.store import cells, datasets, jobs, models, queue
from foldwise.store.cells import StoredRound
from foldwise.store.migrate import open_database
from tests.store.records import add_dataset, claimed, succeed

SECRET = b"a patient's name"


@pytest.fixture
def location(tmp_path):
    return str(tmp_path / "foldwise.db")


def stored_dataset(db):
    dataset = add_dataset(db, SECRET * 1000)
    return lambda: datasets.delete(db, dataset.id)


def stored_model(db):
    model = succeed(db, claimed(db), SECRET)
    return lambda: models.delete(db, model.id)


def stored_job(db):
    model = succeed(db, claimed(db), error=SECRET.decode())
    return lambda: jobs.delete(db, model.job_id)


def holds_secret(folder):
    # In another process, because closing a file drops this one's SQLite locks on it.
    return subprocess.run(["grep", "-rqaF", SECRET, folder], check=False).returncode == 0


@pytest.mark.parametrize("store", [stored_dataset, stored_model, stored_job])
def test_deleted_values_are_in_no_file(db, tmp_path, store):
    delete = store(db)
    assert holds_secret(tmp_path)
    delete()
    assert not holds_secret(tmp_path)


def test_a_reader_only_puts_off_the_erasing(db, tmp_path):
    delete = stored_dataset(db)
    with db.read() as session:
        session.connection().exec_driver_sql("SELECT count(*) FROM chunks").all()
        delete()
        assert holds_secret(tmp_path)
    db.erase_deleted()
    assert not holds_secret(tmp_path)


@pytest.mark.parametrize("released", [None, "0001"])
def test_the_files_shrink_after_a_deletion(tmp_path, location, released):
    if released:
        frozen = Path(__file__).parents[1] / "formats" / f"{released}.db.gz"
        Path(location).write_bytes(gzip.decompress(frozen.read_bytes()))

    def size():
        return sum(path.stat().st_size for path in tmp_path.iterdir())

    with closing(open_database(location)) as db:
        before = size()
        large = add_dataset(db, os.urandom(8 * MB))
        later = add_dataset(db)
        assert size() > before + 7 * MB
        datasets.delete(db, large.id)
        assert size() < before + MB
        assert datasets.parquet(db, later.id) == b"table"


def test_no_other_process_can_write_until_a_commit_and_its_checkpoint_are_done(db, location):
    with Path(f"{location}-lock").open() as lock:
        with db.write(), pytest.raises(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)


def test_a_value_past_the_limit_is_the_callers_fault_and_no_outage(db):
    claim = claimed(db)
    huge = StoredRound([{"alpha": "x" * 200_000}], ["a"], ["0"], 0, None)
    with pytest.raises(TooLarge, match="fewer candidates"), queue.holding(db, claim) as session:
        connection = session.connection().connection.driver_connection
        connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, 100_000)
        cells.put_round(session, claim.job.id, 0, huge)
