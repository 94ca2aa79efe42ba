import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import psutil
import pytest

from tests.departing import gauge
from tests.server import Server, ok, problem


def test_metrics_count_requests_predictions_and_workers(server):
    path = f"/models/{server.tune()['model_id']}/predict"
    route = {"route": "/models/{ref}/predict", "status": "200"}
    rows = gauge(server, "foldwise_predictions_total")
    requests = gauge(server, "foldwise_request_seconds_count", **route)
    ok(server.http.post(path, json={"rows": [[5, 3, 1, 0.2]] * 3}))
    assert gauge(server, "foldwise_predictions_total") == rows + 3
    assert gauge(server, "foldwise_request_seconds_count", **route) == requests + 1
    assert gauge(server, "foldwise_workers") == 2


def test_the_log_has_request_and_job_ids_and_no_row_data(server):
    job = server.tune()
    server.upload("name,age\nprivate-person,31\nother,32\n", missing="private-marker")
    rows = {"rows": [["private-value", 3, 1, 0.2]]}
    reply = server.http.post(f"/models/{job['model_id']}/predict", json=rows)
    assert "private-value" in problem(reply, 422)
    server.http.get("/jobs/x%0Aforged line")
    server.http.get("/health")
    assert f"request={reply.headers['x-request-id']} POST" in server.log
    assert f"job={job['id']} started" in server.log
    assert "private" not in server.log
    assert "\nforged" not in server.log


def test_many_clients_at_once_all_succeed(server):
    def client(number):
        dataset = server.upload(f"a,b\n{number},1\n2,3\n")["id"]
        job = server.tune(seed=1000 + number)
        for path in (f"/datasets/{dataset}", f"/models/{job['model_id']}", f"/jobs/{job['id']}"):
            ok(server.http.delete(path), 204)
        return job["progress"]["done"]

    with ThreadPoolExecutor(32) as clients:
        assert list(clients.map(client, range(32))) == [9] * 32


@pytest.mark.skipif(sys.platform != "linux", reason="sets another process's limits")
def test_a_full_disk_gives_a_clear_error_and_nothing_half_stored(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.random((20_000, 4)), columns=list("abcd"))
    forest = {"estimator": "RandomForestClassifier", "param_grid": {}, "dataset": "digits"}
    with Server(tmp_path, workers=1) as server:
        kept = server.upload(frame)["id"]
        process = psutil.Process(server.pid)
        room = (tmp_path / "foldwise.db-wal").stat().st_size + 400_000
        process.rlimit(psutil.RLIMIT_FSIZE, (room, psutil.RLIM_INFINITY))
        for content in (frame.to_parquet(), frame.to_csv()):  # fails in the database; on the way in
            assert "nothing was stored" in problem(
                server.http.post("/datasets", content=content), 507
            )
        job = server.job(server.submit(**forest)["id"], wait=300)
        assert (job["status"], job["model_id"]) == ("failed", None)
        assert "disk is full" in job["error"]
        assert ok(server.http.get("/models"))["total"] == 0
        assert [d["id"] for d in ok(server.http.get("/datasets"))["items"][:2]] == [kept, "iris"]

        process.rlimit(psutil.RLIMIT_FSIZE, (psutil.RLIM_INFINITY,) * 2)
        assert server.tune(**forest)["progress"]["reused"] == 3
