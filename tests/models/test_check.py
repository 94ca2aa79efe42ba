"""`foldwise models check`, on the frozen database of the first storage format."""

import json
from contextlib import closing

import pytest

from foldwise.serving.packing import PIPELINE_FILE
from foldwise.serving.probes import ANSWERS_FILE
from foldwise.store import files
from foldwise.store.database import Database
from tests.cli.running import call
from tests.formats.frozen import by_name, restore


@pytest.fixture
def old(location, tmp_path):
    """The frozen rows, still in format 0001, in each kind of database."""
    restore("0001", location, tmp_path)
    with closing(Database(location)) as db:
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
