"""Two real servers on one PostgreSQL database."""

import json
import signal
from contextlib import closing

import pytest
from sqlalchemy import update

from foldwise.store import keys
from foldwise.store.copy import copy
from foldwise.store.migrate import open_database
from foldwise.store.tables import JobRow
from tests.databases import PrivatePostgres
from tests.jobs.slow import ENDLESS, EPOCHS, PATIENT, answer, busy_workers, wait_for_cells
from tests.server import IRIS, Server, eventually, ok, problem
from tests.store.records import contents, together

LONG = PATIENT | {"param_grid": {"max_iter": {"range": [EPOCHS, EPOCHS + 8]}}}
ROW = {"rows": [[5.1, 3.5, 1.4, 0.2]]}


@pytest.fixture(scope="module")
def postgres():
    with PrivatePostgres() as running:
        yield running


@pytest.fixture(scope="module")
def pair(postgres, tmp_path_factory):
    settings = {"db": postgres.url, "workers": 1, "api_key": "for-tests-only"}
    with (
        Server(tmp_path_factory.mktemp("one"), **settings) as one,
        Server(tmp_path_factory.mktemp("two"), **settings) as two,
    ):
        yield one, two


@pytest.fixture
def db(postgres):
    with closing(open_database(postgres.url)) as database:
        yield database


def runner_first(pair, job_id):
    """The server that runs a job, and the other."""
    runner = eventually(lambda: [each for each in pair if f"job={job_id} started" in each.log])[0]
    return runner, pair[pair[0] is runner]


def undisturbed(server, **spec):
    return answer(server, server.tune(**spec))


def test_each_job_runs_once(pair):
    ids = together(12, lambda number: pair[number % 2].submit(seed=number)["id"])
    ended = [pair[0].finish(job_id) for job_id in ids]
    assert ended == [pair[1].job(job_id) for job_id in ids]
    log = pair[0].log + pair[1].log
    assert [log.count(f"job={job_id} started") for job_id in ids] == [1] * 12
    made = [model["job_id"] for model in ok(pair[1].http.get("/models"))["items"]]
    assert [made.count(job_id) for job_id in ids] == [1] * 12


def test_one_idempotency_key_makes_one_job_on_any_server(pair):
    def post(number):
        reply = pair[number % 2].http.post("/jobs", json=IRIS, headers={"Idempotency-Key": "k"})
        return ok(reply, 202)["id"]

    (job_id,) = set(together(6, post))
    pair[0].finish(job_id)


def test_events_and_cancels_reach_the_other_server(pair):
    job_id = pair[0].submit(**ENDLESS)["id"]
    runner, other = runner_first(pair, job_id)
    with runner.http.stream("GET", f"/jobs/{job_id}/events") as stream:
        states = (json.loads(x[5:]) for x in stream.iter_lines() if x.startswith("data:"))
        assert next(states)["status"] == "running"
        eventually(lambda: [each["status"] for each in other.results(job_id)] == ["running"])
        eventually(lambda: busy_workers(runner))
        ok(other.http.post(f"/jobs/{job_id}/cancel"))
        assert list(states)[-1]["status"] == "cancelled"
    eventually(lambda: not busy_workers(runner))


def test_alias_switches_and_deletions_reach_the_other_server(pair):
    one, two = pair
    first, second = (one.tune(seed=seed)["model_id"] for seed in (20, 21))

    def answering(ref):
        return two.http.post(f"/models/{ref}/predict", json=ROW).json().get("model_id")

    for model_id in (first, second):
        one.http.put("/aliases/live", json={"model_id": model_id}).raise_for_status()
        eventually(lambda wanted=model_id: answering("live") == wanted)
    assert answering(first) == first
    ok(one.http.delete(f"/models/{first}?force=true"), 204)
    eventually(lambda: answering(first) is None)
    ok(one.http.delete("/aliases/live"), 204)
    eventually(lambda: answering("live") is None)

    dataset = one.upload("x,y\n1,2\n3,4\n")["id"]
    ok(two.http.get(f"/datasets/{dataset}/rows"))
    ok(one.http.delete(f"/datasets/{dataset}"), 204)
    problem(two.http.get(f"/datasets/{dataset}/rows"), 404)


def test_new_and_revoked_keys_reach_every_server(pair, db):
    key, secret = keys.create(db, "temporary", "admin")

    def statuses():
        headers = {"Authorization": f"Bearer {secret}"}
        return {each.http.get("/jobs", headers=headers).status_code for each in pair}

    eventually(lambda: statuses() == {200})
    keys.revoke(db, key.id)
    eventually(lambda: statuses() == {401})


def test_a_dead_servers_job_is_taken_over_from_its_stored_cells(pair, server):
    job_id = pair[0].submit(**LONG, seed=830)["id"]
    runner, other = runner_first(pair, job_id)
    stored = wait_for_cells(other, job_id, 3)["progress"]["done"]
    runner.kill()
    runner.start()
    job = other.finish(job_id)
    assert f"job={job_id} resumed" in other.log + runner.log
    assert job["progress"]["reused"] >= stored
    assert answer(other, job) == undisturbed(server, **LONG, seed=830)


def test_a_server_that_slept_through_a_takeover_writes_nothing(pair, db):
    job_id = pair[0].submit(**LONG, seed=831)["id"]
    runner, other = runner_first(pair, job_id)
    wait_for_cells(other, job_id, 3)
    runner.process.send_signal(signal.SIGSTOP)
    try:
        with db.write() as session:  # as if its lease had run out
            session.execute(update(JobRow).filter_by(id=job_id).values(lease_until=0))
        other.finish(job_id)
        before = contents(db)
    finally:
        runner.process.send_signal(signal.SIGCONT)
    eventually(lambda: f"job={job_id} stopped here" in runner.log)
    assert f"job={job_id} resumed" in other.log
    assert contents(db) == before


def test_a_crash_of_postgresql_loses_nothing(pair, postgres, server):
    one, two = pair
    model_id = one.tune(seed=22)["model_id"]
    predicted = ok(one.http.post(f"/models/{model_id}/predict", json=ROW))
    dataset = one.upload("x,y\n1,2\n3,4\n")
    job_id = one.submit(**LONG, seed=832)["id"]
    stored = wait_for_cells(two, job_id, 3)["progress"]["done"]
    postgres.crash()
    try:
        assert "cannot be used" in problem(one.http.get("/health"), 503)
        problem(two.http.post("/jobs", json=IRIS), 503)
        assert ok(one.http.post(f"/models/{model_id}/predict", json=ROW)) == predicted
    finally:
        postgres.start()
    assert two.job(job_id)["progress"]["done"] >= stored
    assert ok(two.http.get(f"/datasets/{dataset['id']}")) == dataset
    assert answer(two, two.finish(job_id)) == undisturbed(server, **LONG, seed=832)


def test_a_server_carries_on_from_a_copy_of_its_sqlite_file(postgres_url, tmp_path):
    with Server(tmp_path, workers=1) as small:
        ended = small.tune()
        expected = answer(small, ended), ok(small.http.get("/models"))
        unfinished = small.submit(**LONG)["id"]
        wait_for_cells(small, unfinished, 3)
    with (
        closing(open_database(str(small.settings["db"]))) as source,
        closing(open_database(postgres_url)) as target,
    ):
        copy(source, target)
    with Server(tmp_path, workers=1, db=postgres_url) as moved:
        assert moved.job(ended["id"]) == ended
        assert (answer(moved, ended), ok(moved.http.get("/models"))) == expected
        predicted = moved.http.post(f"/models/{ended['model_id']}/predict", json=ROW)
        assert ok(predicted)["predictions"] == [0]
        assert moved.finish(unfinished)["progress"]["reused"] >= 3
