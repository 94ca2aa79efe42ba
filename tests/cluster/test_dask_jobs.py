"""Whole jobs through `foldwise serve --dask`, while the cluster comes, goes and misfits."""

import sys

import pytest

from foldwise.errors import Unavailable
from foldwise.settings import Settings
from foldwise.workers.opening import open_pool
from tests.cluster.dask_cluster import Cluster
from tests.jobs.slow import ENDLESS, LONG, answer, brought_along, busy_workers, wait_for_cells
from tests.server import Server, eventually, ok, problem

JOBS = {
    "neighbours": {"param_grid": {"n_neighbors": [1, 5, 500], "p": [1, 2]}, "cv": 5},
    "forest": {
        "dataset": "wine",
        "estimator": "RandomForestClassifier",
        "param_grid": {"n_estimators": [5, 10], "max_depth": [2, None]},
        "scoring": ["neg_log_loss", "accuracy"],
    },
    "warnings": {
        "dataset": "breast_cancer",
        "estimator": "LogisticRegression",
        "param_grid": {"max_iter": [2, 100]},
        "scoring": "neg_log_loss",
    },
    "race": {
        "dataset": "breast_cancer",
        "estimator": "GaussianNB",
        "param_grid": {"var_smoothing": {"logspace": [-3, 2, 8]}},
        "search": {"kind": "race"},
    },
    "nested": {
        "dataset": "diabetes",
        "estimator": "Ridge",
        "param_grid": {"alpha": [0.1, 1, 10]},
        "nested_cv": 3,
    },
    "brought along": lambda on: (
        brought_along(on) | {"param_grid": {"preprocessing__own__reduce__n_components": [1, 2]}}
    ),
}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("dask")) as empty:
        yield empty


@pytest.fixture(scope="module")
def remote(cluster):
    """A server that started before its cluster did."""
    with Server(cluster.folder, dask=cluster.address) as running:
        yield running


@pytest.fixture
def ready(cluster, remote):
    """The server, once its cluster has a scheduler and just two workers."""
    cluster.scale(2)
    eventually(lambda: (now := health(remote))["workers"] == 2 and not now["warnings"])
    return remote


def health(server):
    return ok(server.http.get("/health"))


def trouble(server):
    return " ".join(warning["message"] for warning in health(server)["warnings"])


def test_a_job_waits_for_a_scheduler_and_then_for_workers(cluster, remote):
    cluster.stop()
    eventually(lambda: f"{cluster.address} cannot be reached" in trouble(remote))
    job = remote.submit()
    assert job["warnings"][-1] == {"code": "waiting_for_workers", "message": trouble(remote)}
    cluster.scale(0)
    eventually(lambda: f"dask worker {cluster.address}" in trouble(remote))
    assert remote.job(job["id"])["status"] == "queued"
    cluster.scale(2)
    assert "waiting_for_workers" not in str(remote.finish(job["id"])["warnings"])


@pytest.mark.parametrize("spec", JOBS.values(), ids=JOBS)
def test_results_equal_the_local_pools(ready, server, spec):
    def outcome(on):
        job = on.tune(**spec(on) if callable(spec) else spec, seed=808)
        dataset = job["spec"]["dataset"]
        predictions = on.http.get(f"/jobs/{job['id']}/predictions", params={"format": "csv"})
        served = on.http.post(f"/models/{job['model_id']}/predict", json={"dataset": dataset})
        details = job["warnings"], job["nested_scores"], job["baseline_score"]
        return answer(on, job), details, predictions.text, ok(served)["predictions"]

    assert outcome(ready) == outcome(server)


def test_an_automatic_search_runs_there_and_can_be_cancelled(ready):
    spec = {"dataset": "diabetes", "estimator": "auto", "param_grid": {}, "time_limit": 3000}
    job = ready.tune(**spec, families=["linear", "neighbours"])
    assert job["members"] and job["holdout_score"] > job["holdout_baseline_score"]
    assert any("Voting" in str(result["params"]) for result in ready.results(job["id"]))

    job_id = wait_for_cells(ready, ready.submit(**spec)["id"], 1)["id"]
    assert ok(ready.http.post(f"/jobs/{job_id}/cancel"))["status"] == "cancelled"
    eventually(lambda: not busy_workers(ready))


def test_a_fit_past_its_limit_fails_its_candidate(ready):
    job = ready.job(ready.submit(**ENDLESS, fit_time_limit=0.2, cv=2)["id"], wait=300)
    (endless,) = ready.results(job["id"])
    assert job["status"] == endless["status"] == "failed"
    assert "fit_time_limit" in endless["error"]


def test_a_job_survives_a_lost_worker_and_a_restarted_scheduler(ready, cluster, server):
    job_id = ready.submit(**LONG, seed=809)["id"]
    wait_for_cells(ready, job_id, 2)
    cluster.kill(cluster.workers[0])
    wait_for_cells(ready, job_id, ready.job(job_id)["progress"]["done"] + 2)
    cluster.stop()
    eventually(lambda: "cannot be reached" in trouble(ready))
    paused = ready.job(job_id)
    assert paused["status"] == "running"
    cluster.scale(2)
    job = ready.finish(job_id)
    assert job["progress"]["reused"] >= paused["progress"]["done"] >= 4
    assert answer(ready, job) == answer(server, server.tune(**LONG, seed=809))


def other_version(folder):
    (folder / "scikit_learn-1.0.2.dist-info").mkdir()
    (folder / "scikit_learn-1.0.2.dist-info/METADATA").write_text(
        "Metadata-Version: 2.1\nName: scikit-learn\nVersion: 1.0.2\n"
    )
    return "scikit-learn is 1.0.2 there"


def no_foldwise(folder):
    (folder / "foldwise.py").write_text("raise ModuleNotFoundError('No module named foldwise')")
    return "cannot load Foldwise"


@pytest.mark.parametrize("misfit", [other_version, no_foldwise])
def test_a_worker_that_does_not_match_is_named_and_jobs_wait(ready, cluster, tmp_path, misfit):
    ended = ready.tune(seed=len(misfit.__name__))
    message = misfit(tmp_path)
    worker = cluster.start_worker(first_on_path=[tmp_path])
    eventually(lambda: message in trouble(ready))
    job = ready.submit(seed=811)
    assert message in ready.job(job["id"], wait=1)["warnings"][-1]["message"]
    assert message in problem(ready.http.get(f"/jobs/{ended['id']}/predictions"), 503)
    cluster.kill(worker)
    ready.finish(job["id"])


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(Unavailable, match="`dask` extra"):
        open_pool(Settings(dask="tcp://127.0.0.1:8786"))
