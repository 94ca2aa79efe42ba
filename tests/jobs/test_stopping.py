"""Cancelling and time limits, on real workers. `test_scheduling` has the finer points."""

import pytest

from tests.jobs.slow import ENDLESS, FOREVER, PATIENT, busy_workers, wait_for_cells
from tests.server import eventually, ok, problem


def test_cancel_stops_the_fits_and_keeps_the_results_so_far(server):
    dataset = server.upload(server.http.get("/datasets/iris/download").content)["id"]
    grid = {"max_iter": [5, FOREVER]}
    job = server.submit(**PATIENT, dataset=dataset, param_grid=grid)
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


def test_a_small_job_does_not_wait_for_fits_that_fill_the_pool(server):
    large = server.submit(**ENDLESS)
    eventually(lambda: busy_workers(server) == 2)
    assert server.tune(seed=77)["progress"]["reused"] == 0
    assert ok(server.http.post(f"/jobs/{large['id']}/cancel"))["status"] == "cancelled"
    eventually(lambda: len(server.workers()) == 2)
