import json
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

from tests.jobs.slow import (
    ENDLESS,
    LONG,
    PATIENT,
    answer,
    brought_along,
    busy_workers,
    metric,
    wait_for_cells,
)
from tests.server import Server, eventually, ok


@pytest.fixture(scope="module")
def uninterrupted(server):
    return answer(server, server.tune(**LONG, **brought_along(server)))


@pytest.fixture(scope="module")
def expendable(tmp_path_factory):
    """A server whose workers may be killed."""
    with Server(tmp_path_factory.mktemp("crashes"), workers=2, worker_memory_mb=600) as running:
        yield running


def paused(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_STOPPED


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(("how", "code"), [(signal.SIGKILL, -9), (signal.SIGTERM, 0)])
def test_jobs_resume_with_nothing_lost_and_no_worker_outlives_its_server(
    tmp_path, uninterrupted, how, code
):
    with Server(tmp_path, workers=2) as server:
        dataset = server.upload("a,b\n1,2\n3,4\n")
        done = server.tune(
            estimator="DecisionTreeClassifier", param_grid={"max_features": [1, 1.0]}
        )
        results = json.dumps(server.results(done["id"]))
        ok(server.http.put("/aliases/live", json={"model_id": done["model_id"]}))
        job = server.submit(**LONG, **brought_along(server))
        stored = wait_for_cells(server, job["id"], 4)["progress"]["done"]
        server.stop(how)

        server.start(fresh=how == signal.SIGKILL)
        assert ok(server.http.get(f"/datasets/{dataset['id']}")) == dataset
        assert server.job(done["id"]) == done
        assert json.dumps(server.results(done["id"])) == results
        predicted = ok(server.http.post("/models/live/predict", json={"rows": [[5, 3, 1, 0.2]]}))
        assert predicted["predictions"] == [0]
        job = server.finish(job["id"])
        assert stored <= job["progress"]["reused"] < job["progress"]["total"]
        assert answer(server, job) == uninterrupted

        job = server.submit(**ENDLESS)
        server.submit(**ENDLESS)
        eventually(lambda: any(map(paused, server.workers())))
        family = psutil.Process(server.pid).children(recursive=True)
        with ThreadPoolExecutor(1) as waiter:
            waiter.submit(server.job, job["id"], wait=300)
            assert server.stop(how) == code
        eventually(lambda: all(map(gone, family)))


def test_a_killed_worker_is_replaced_and_the_answer_is_unchanged(expendable, uninterrupted):
    server = expendable
    deaths = metric(server, "foldwise_worker_deaths_total")
    job = server.submit(**LONG, **brought_along(server))
    wait_for_cells(server, job["id"], 2)
    killed = server.workers()
    for worker in killed:
        worker.kill()
    assert answer(server, server.finish(job["id"])) == uninterrupted
    assert metric(server, "foldwise_worker_deaths_total") > deaths
    eventually(lambda: len(set(server.workers()) - set(killed)) == 2)


def test_only_the_candidate_that_runs_out_of_memory_fails(expendable):
    server = expendable
    sizes = {"hidden_layer_sizes": [[4], [7000, 7000], [6]], "max_iter": [50]}
    job = server.submit(estimator=PATIENT["estimator"], param_grid=sizes, cv=2)
    bystander = server.submit()
    server.finish(job["id"])
    small, huge, other = (result["error"] for result in server.results(job["id"]))
    assert small is other is None
    assert "FOLDWISE_WORKER_MEMORY_MB" in huge
    assert not server.finish(bystander["id"])["warnings"]


def test_cancel_still_stops_fits_after_the_fork_server_is_killed(expendable):
    server = expendable
    job = server.submit(**ENDLESS)
    eventually(lambda: busy_workers(server) == len(server.workers()) == 2)
    orphans = server.workers()
    orphans[0].parent().kill()
    server.tune(seed=1)  # in a further process, from a new fork server
    ok(server.http.post(f"/jobs/{job['id']}/cancel"))
    eventually(lambda: all(map(gone, orphans)))
