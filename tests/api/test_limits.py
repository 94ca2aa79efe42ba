"""Each limit refuses clearly, in a server whose own memory is capped."""

import gzip
import json
import sys

import psutil
import pytest

from tests.jobs.slow import ENDLESS
from tests.server import IRIS, Server, eventually, ok, problem

MB = 1024 * 1024


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    limits = {"max_upload_mb": 2, "max_unpacked_mb": 8, "max_json_mb": 1, "max_columns": 100}
    queue = {"workers": 1, "max_running_jobs": 1, "max_queued_jobs": 2}
    with Server(tmp_path_factory.mktemp("small"), **limits, **queue) as running:
        running.tune()
        if sys.platform == "linux":
            process = psutil.Process(running.pid)
            cap = process.memory_info().data + 1024 * MB
            process.rlimit(psutil.RLIMIT_DATA, (cap, cap))
        yield running


def test_upload_size_declared_or_not(small):
    rows = b"a,b\n" + b"1,2\n" * MB
    for parts in ({"content": rows}, {"content": iter([rows])}, {"files": {"file": rows}}):
        assert "FOLDWISE_MAX_UPLOAD_MB" in problem(small.http.post("/datasets", **parts), 413)


def test_unpacked_size(small):
    bomb = gzip.compress(b"a,b\n") + gzip.compress(b"1,2\n" * MB) * 400
    assert "unpack" in problem(small.http.post("/datasets", content=bomb), 413).lower()


def test_rows_times_classes_for_a_metric_of_probabilities(small):
    rows = "".join(f"{n % 100 + n / 1000},class {n % 100}\n" for n in range(400))
    spec = {"estimator": "GaussianNB", "param_grid": {}, "features": ["x"], "holdout": None}
    model_id = small.tune(dataset=small.upload(f"x,target\n{rows}")["id"], **spec)["model_id"]

    def score(times, metric):
        table = f"x,target\n{rows * times}"
        return small.http.post(f"/models/{model_id}/score?scoring={metric}", content=table)

    assert "room for 1,747 rows" in problem(score(5, "neg_log_loss"), 413)
    assert ok(score(4, "neg_log_loss"))["rows"] == 1600
    assert ok(score(5, "accuracy"))["rows"] == 2000


def test_columns(small):
    wide = ",".join(f"c{i}" for i in range(5000)) + "\n" + ",".join(["1"] * 5000)
    assert "columns" in problem(small.http.post("/datasets", content=wide), 413)


def test_json_size_and_nesting(small):
    big = json.dumps(IRIS | {"exclude": ["x" * 2 * MB]})
    assert "FOLDWISE_MAX_JSON_MB" in problem(small.http.post("/jobs", content=big), 413)
    assert "nested" in problem(small.http.post("/jobs", content="[" * 50 + "]" * 50), 422)
    assert "recursion" in problem(small.http.post("/jobs", content="[" * 500_000), 422)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"param_grid": {"n_neighbors": {"range": [1, 10**15]}}}, "MAX_CANDIDATES"),
        (
            {"param_grid": {k: {"range": [1, 5000]} for k in ("n_neighbors", "leaf_size", "p")}},
            "MAX_CANDIDATES",
        ),
        ({"cv": {"kind": "repeated_kfold", "n_repeats": 10**9}}, "splits"),
        (
            {"param_grid": {"leaf_size": {"range": [1, 50_000]}}, "cv": {"kind": "leave_one_out"}},
            "MAX_CELLS",
        ),
    ],
)
def test_candidates_and_cells_are_counted_without_being_made(small, changes, cause):
    assert cause in problem(small.http.post("/jobs", json=IRIS | changes), 422)


def test_queued_jobs(small):
    running = small.submit(**ENDLESS)["id"]
    eventually(lambda: small.job(running)["status"] == "running")
    queued = [small.submit()["id"] for _ in range(2)]
    refusal = small.http.post("/jobs", json=IRIS)
    assert "FOLDWISE_MAX_QUEUED_JOBS" in problem(refusal, 429)
    assert "retry-after" in refusal.headers
    assert 'foldwise_jobs{status="queued"} 2.0' in small.http.get("/metrics").text
    assert ok(small.http.post(f"/jobs/{queued[0]}/cancel"))["started_at"] is None
    ok(small.http.post(f"/jobs/{running}/cancel"))
    small.finish(queued[1])
