import pytest

from tests.jobs.slow import ENDLESS, FOREVER, PATIENT, busy_workers, wait_for_cells
from tests.server import eventually, ok, problem

# One sweep holds all three lengths, and the last would take hours.
SWEEP = {
    "dataset": "diabetes",
    "estimator": "GradientBoostingRegressor",
    "param_grid": {"n_estimators": [5, 10, 5_000_000]},
}


def codes(job):
    return [warning["code"] for warning in job["warnings"]]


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
    ok(server.http.delete(f"/datasets/{dataset}"), 204)


def test_an_ended_job_cannot_be_cancelled(server):
    job = server.tune()
    assert "already succeeded" in problem(server.http.post(f"/jobs/{job['id']}/cancel"), 409)


def test_fit_time_limit_fails_only_the_slow_candidate_of_a_sweep(server):
    job = server.tune(**SWEEP, fit_time_limit=2)
    quick, other, slow = server.results(job["id"])
    assert quick["error"] is other["error"] is None
    assert "fit_time_limit" in slow["error"]
    assert job["best_params"] == {"n_estimators": 10}
    again = server.tune(**SWEEP, fit_time_limit=0.5)
    assert again["progress"]["reused"] == 6


@pytest.mark.parametrize(
    "spec",
    [
        SWEEP | {"seed": 3},
        PATIENT | {"param_grid": {"max_iter": [20, 30, FOREVER]}},
        PATIENT | {"param_grid": {"max_iter": [FOREVER, 21, 31]}},
    ],
)
def test_time_limit_refits_the_best_complete_candidate(server, spec):
    job = server.tune(**spec, time_limit=8)
    assert "time_limit" in codes(job)
    assert (job["progress"]["done"], job["progress"]["total"]) == (6, 9)
    assert server.results(job["id"])[job["best_index"]]["rank"] == 1
    ok(server.http.get(f"/models/{job['model_id']}"))


def test_time_limit_with_no_complete_candidate_fails_and_says_why(server):
    job = server.job(server.submit(**ENDLESS, time_limit=0.5)["id"], wait=300)
    assert (job["status"], job["model_id"]) == ("failed", None)
    assert "time_limit" in job["error"]


def test_a_small_job_does_not_wait_for_fits_that_fill_the_pool(server):
    large = server.submit(**ENDLESS)
    eventually(lambda: busy_workers(server) == 2)
    assert server.tune(seed=77)["progress"]["reused"] == 0
    assert ok(server.http.post(f"/jobs/{large['id']}/cancel"))["status"] == "cancelled"
    eventually(lambda: len(server.workers()) == 2)
