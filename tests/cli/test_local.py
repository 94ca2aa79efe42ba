import os
import signal
from contextlib import closing
from functools import partial

import psutil
import pytest
from sklearn.datasets import load_iris

from foldwise.cli.local import local_client
from foldwise.settings import Settings
from foldwise.store import jobs
from foldwise.store.migrate import open_database
from tests.cli.running import ENDLESS, KNN, call, finish, start
from tests.server import eventually


@pytest.fixture
def db(tmp_path):
    return tmp_path / "foldwise.db"


def test_a_file_becomes_predictions_with_no_server(server, tmp_path, db):
    load_iris(as_frame=True).frame.to_csv(path := tmp_path / "iris.csv", index=False)
    args = ("tune", path, *KNN, "--grid", "n_neighbors=1,3,5", "--json")
    assert call("keys", "create", "someone else's", db=db).code == 0

    ran = finish(start(*args, cwd=tmp_path, workers=1, host="0.0.0.0"))

    local, remote = ran.json, call(*args, url=server.url).json
    assert ran.err == ""
    for field in ("best_params", "best_score", "holdout_score"):
        assert local[field] == remote[field]
    here = call("predict", local["model_id"], path, db=db).text
    assert here == call("predict", remote["model_id"], path, url=server.url).text


def test_only_the_job_that_is_waited_for_runs(db):
    spec = {"target": "target", "estimator": "KNeighborsClassifier"}
    with local_client(Settings(db=str(db))) as client:
        left = client.submit("iris", **spec)
    foldwise = partial(call, db=db, workers=1)

    assert foldwise("tune", "wine", *KNN, "--json").json["status"] == "succeeded"
    assert foldwise("jobs", "show", left.id, "--json").json == left.model_dump(mode="json")
    assert foldwise("jobs", "wait", left.id, "--json").json["status"] == "succeeded"


def test_listing_starts_no_process(db):
    before = set(psutil.Process().children(recursive=True))
    with local_client(Settings(db=str(db))) as client:
        assert client.jobs().total == 0
        assert set(psutil.Process().children(recursive=True)) <= before


def test_nothing_listens_on_a_port_and_ctrl_c_leaves_nothing_running(db):
    with closing(open_database(str(db))) as opened:
        process = start("tune", "iris", *ENDLESS, db=db, workers=1)
        [job] = eventually(lambda: jobs.page(opened, 1, 0, None, "running").items)
        parent = psutil.Process(process.pid)
        eventually(lambda: any(child.children() for child in parent.children()))
        family = [parent, *parent.children(recursive=True)]
        assert not any(each.net_connections("inet") for each in family)

        os.killpg(process.pid, signal.SIGINT)

        ran = finish(process)  # this ends once every process that holds the pipes has
        assert (ran.code, ran.err.count("\n")) == (130, 1), ran.err
        assert jobs.get(opened, job.id).status == "cancelled"


def test_a_command_that_makes_a_database_says_so_once(db, tmp_path):
    (table := tmp_path / "table.csv").write_text("a,b\n1,2\n3,4\n")
    first, second = (call("datasets", "upload", table, db=db) for _ in range(2))
    assert str(db) in first.err and "--url" in first.err
    assert (second.code, "new database" in second.err) == (0, False)


def test_reading_makes_no_database(db):
    assert "There is no database" in call("jobs", db=db).error(3)
    assert "iris" in call("datasets", db=db).text
    assert "needs a server" in call("tune", "iris", *KNN, "--no-wait", db=db).error(2)
    assert not db.exists()
