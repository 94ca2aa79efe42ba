"""Cancelling and time limits, on real workers. `test_scheduling` has the finer points."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from foldwise.store.database import Database
from foldwise.store.tables import JobRow
from tests.jobs.slow import ENDLESS, FOREVER, PATIENT, busy_workers, wait_for_cells
from tests.server import eventually, ok, problem


def test_cancel_stops_the_fits_and_keeps_the_results_so_far(server):
    dataset = server.upload(server.http.get("/datasets/iris/download").content)["id"]
    grid = {"max_iter": [5, FOREVER]}
    job = server.submit(**PATIENT, dataset=dataset, param_grid=grid, engine="sklearn")
    path = f"/jobs/{job['id']}"
    wait_for_cells(server, job["id"], 1)
    assert "Cancel it" in problem(server.http.delete(path), 409)
    assert job["id"] in problem(server.http.delete(f"/datasets/{dataset}"), 409)

    cancelled = ok(server.http.post(f"{path}/cancel"))
    assert (cancelled["status"], cancelled["model_id"]) == ("cancelled", None)
    eventually(lambda: busy_workers(server) == 0)
    assert server.job(job["id"]) == cancelled == ok(server.http.post(f"{path}/cancel"))
    splits = server.results(job["id"])[0]["scores"]["accuracy"]["splits"]
    assert sum(score is not None for score in splits) == cancelled["progress"]["done"] > 0
    assert server.results(job["id"])[1]["status"] == "dropped"
    ok(server.http.delete(f"/datasets/{dataset}"), 204)


def test_an_ended_job_cannot_be_cancelled(server):
    job = server.tune()
    assert "already succeeded" in problem(server.http.post(f"/jobs/{job['id']}/cancel"), 409)


@pytest.mark.parametrize("limit", ["time_limit", "fit_time_limit"])
def test_a_limit_kills_a_real_fit_and_the_failed_job_says_why(server, limit):
    job = server.job(server.submit(**ENDLESS, **{limit: 0.2})["id"], wait=300)
    assert (job["status"], job["model_id"]) == ("failed", None)
    assert f" {limit}, 0.2 s" in job["error"]
    eventually(lambda: busy_workers(server) == 0)


def test_a_small_job_and_its_plot_do_not_wait_for_twenty_endless_jobs(server):
    usual = max(2, len(server.workers()))  # which counts any processes that explain predictions
    large = [server.submit(**ENDLESS, seed=seed)["id"] for seed in range(20)]
    try:
        eventually(lambda: busy_workers(server) == 2)
        small = server.tune(seed=77)
        assert small["progress"]["reused"] == 0
        assert server.http.get(f"/jobs/{small['id']}/plots/history.svg").status_code == 200
    finally:
        ended = [ok(server.http.post(f"/jobs/{job_id}/cancel"))["status"] for job_id in large]
    assert set(ended) == {"cancelled"}
    eventually(lambda: len(server.workers()) <= usual)


def test_deleting_a_job_stops_the_work_on_its_predictions(server):
    job = server.tune(**PATIENT, param_grid={"max_iter": [3]}, seed=78)
    with closing(Database(str(server.settings["db"]))) as db, db.write() as session:
        row = session.get(JobRow, job["id"])  # a winner whose fits never end
        row.document = row.document.replace('{"max_iter":3}', f'{{"max_iter":{FOREVER}}}')
    with ThreadPoolExecutor(1) as client:
        reply = client.submit(server.http.get, f"/jobs/{job['id']}/predictions")
        eventually(lambda: busy_workers(server) == 2)
        ok(server.http.delete(f"/jobs/{job['id']}"), 204)
        assert "deleted" in problem(reply.result(60), 404)
    eventually(lambda: busy_workers(server) == 0)
