"""`foldwise models check`, on the frozen database of the first storage format."""

import gzip
import json
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import MetaData, insert, select

from foldwise.serving.packing import PIPELINE_FILE
from foldwise.serving.probes import ANSWERS_FILE
from foldwise.store import files
from foldwise.store.database import Database
from foldwise.store.migrate import upgrade
from tests.cli.running import call

FROZEN = Path(__file__).parents[1] / "formats/0001.db.gz"


def contents(db):
    tables = MetaData()
    tables.reflect(db.engine)
    with db.read() as session:
        return {t: session.execute(select(t)).mappings().all() for t in tables.sorted_tables}


def by_name(db):
    return {table.name: rows for table, rows in contents(db).items()}


@pytest.fixture
def old(location, tmp_path):
    """The frozen rows, still in format 0001, in each kind of database."""
    (path := tmp_path / "frozen.db").write_bytes(gzip.decompress(FROZEN.read_bytes()))
    with closing(Database(str(path))) as frozen, closing(Database(location)) as db:
        upgrade(db, "0001")
        rows, empty = by_name(frozen), [table for table, has in contents(db).items() if not has]
        with db.write() as session:
            for table in empty:
                for row in rows[table.name]:
                    session.execute(insert(table), dict(row))
        yield db


def test_it_reports_what_a_server_would_do_and_changes_nothing(old, location):
    def check(code):
        before, ran = by_name(old), call("models", "check", "--json", "--db", location, workers=1)
        assert (ran.code, by_name(old)) == (code, before), ran.err
        [aliased] = [item for item in json.loads(ran.out)["items"] if "returns" in item["aliases"]]
        return aliased

    model = check(0)
    assert model["status"] == "same"

    with old.write() as session:
        files.put(session, model["id"], PIPELINE_FILE, b"csklearn.since_removed\nEstimator\n.")
    assert check(0)["status"] == "rebuilt"

    with old.write() as session:
        answers = json.loads(files.get(session, model["id"], ANSWERS_FILE))
        answers["predict_proba"][0].reverse()
        files.put(session, model["id"], ANSWERS_FILE, json.dumps(answers).encode())
    changed = check(1)
    assert changed["status"] == "changed"
    assert changed["new_model_id"] in changed["detail"]
    assert "47 of 48" in call("models", "check", "--db", location, workers=1).out
