"""What other clients do in `benchmarks.isolation`.

A case prepares a server, and returns the part to measure. That gets an `ExitStack` for clients that
should stay until the end, and may return a remark.
"""

import json
import time
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from foldwise.settings import MB
from tests.departing import begin, long_requests
from tests.jobs.slow import ENDLESS, PATIENT, busy_workers
from tests.server import IRIS, eventually, ok

JSON = {"Content-Type": "application/json"}


class Size(NamedTuple):
    """The share of the full size to use, and the least time to measure for."""

    share: float
    seconds: float

    def of(self, count: int) -> int:
        return max(3, int(count * self.share))


def timed(action) -> str:
    began = time.perf_counter()
    action()
    return f"{time.perf_counter() - began:.2f} s"


def repeatedly(action, size: Size, pause: float = 0) -> str:
    end, count = time.perf_counter() + size.seconds, 0
    while not count or time.perf_counter() < end:
        action()
        count += 1
        time.sleep(pause)
    return f"{count} requests"


def model_of(server, frame, **spec) -> str:
    spec = {"dataset": server.upload(frame)["id"], "param_grid": {}, "cv": 2} | spec
    return f"/models/{server.tune(**spec)['model_id']}"


def long_grid(count: int) -> list[dict]:
    return [{"n_neighbors": [n % 50 + 1], "leaf_size": [n // 50 + 1]} for n in range(count)]


def two_columns(rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    return pd.DataFrame({"a": rng.integers(0, 1000, rows), "b": rng.integers(0, 100, rows)})


def idle(server, size):
    return lambda clients: None


def long_jobs(server, size):
    jobs = [server.submit(**ENDLESS, seed=seed)["id"] for seed in range(size.of(20))]
    eventually(lambda: busy_workers(server) >= 2)
    return lambda _: f"a nine-fit job beside {len(jobs)} long ones: {timed(server.tune)}"


def departed_waiters(server, size):
    path = f"/jobs/{server.submit(**ENDLESS)['id']}?wait=300"
    with ExitStack() as clients:
        for _ in range(count := size.of(500)):
            clients.enter_context(begin(server, "GET", path))
        eventually(lambda: long_requests(server, "waiting_for_job") == count)
    return lambda _: None


def present_waiters(server, size):
    path = f"/jobs/{server.submit(**ENDLESS)['id']}"

    def arrive(clients):
        for number in range(size.of(500)):
            clients.enter_context(begin(server, "GET", path + ("?wait=300", "/events")[number % 2]))
            time.sleep(0.01)

    return arrive


def job_body(values, server, size):
    body = json.dumps(IRIS | {"param_grid": {"n_neighbors": values(size)}})

    def send():
        ok(server.http.post("/jobs", content=body), 422)

    return lambda _: f"{len(body) / MB:.0f} MB, {repeatedly(send, size, 0.2)}"


def slow_checks(server, size):
    body = json.dumps(IRIS | {"param_grid": long_grid(size.of(100_000))}).encode()
    server.stop()
    server.settings["max_candidates"] = 2_000_000  # or so many grids are refused
    server.start()

    def check(clients):
        for _ in range(4):
            clients.enter_context(begin(server, "POST", "/jobs/check", body))
        time.sleep(size.seconds / 10)
        return f"a submit beside them: {timed(server.submit)}"

    return check


def job_of_many_grids(server, size):
    grids = long_grid(size.of(5000))  # the most that a job may have

    def follow(clients):
        job_id = server.submit(param_grid=grids)["id"]
        clients.enter_context(begin(server, "GET", f"/jobs/{job_id}/events"))
        return repeatedly(lambda: server.http.get("/jobs").raise_for_status(), size, 1)

    return follow


def unseen_category(server, size):
    rows = np.arange(4 * size.of(100_000))
    frame = pd.DataFrame({"code": [f"c{row // 4}x" for row in rows], "target": rows // 4 % 2})
    dataset = server.upload(frame, types="code:category")["id"]
    job = server.tune(
        dataset=dataset, features=["code"], estimator="LogisticRegression", param_grid={}
    )
    path = f"/models/{job['model_id']}/predict"

    def send():
        assert ok(server.http.post(path, json={"rows": [["c12y"]]}))["warnings"]

    send()
    return lambda _: repeatedly(send, size, 0.05)


def cancelled_planning(server, size):
    grid = {"n_neighbors": {"range": [1, 51]}, "leaf_size": {"range": [1, size.of(2000)]}}

    def cancel(_):
        job_id = server.submit(param_grid=grid)["id"]
        eventually(lambda: server.job(job_id)["status"] != "queued")
        server.http.post(f"/jobs/{job_id}/cancel")
        return f"the next job: {timed(server.tune)}"

    return cancel


def deleted_jobs_work(server, size):
    job_id = server.submit(**PATIENT, param_grid={"max_iter": [size.of(20_000)]})["id"]
    server.finish(job_id)

    def delete(clients):
        clients.enter_context(begin(server, "GET", f"/jobs/{job_id}/predictions"))
        time.sleep(0.5)
        ok(server.http.delete(f"/jobs/{job_id}"), 204)
        return f"workers free: {timed(lambda: eventually(lambda: not busy_workers(server)))}"

    return delete


def many_classes(server, size):
    rows = np.arange(10 * size.of(1000))
    frame = pd.DataFrame({"x": rows // 10 + rows % 7 / 10, "target": [f"c{r // 10}" for r in rows]})
    url = model_of(server, frame, estimator="GaussianNB")
    body = json.dumps({"rows": [[1]] * size.of(78_000), "probabilities": True})

    def send(_):
        with server.http.stream("POST", f"{url}/predict", content=body, headers=JSON) as reply:
            received = sum(map(len, reply.iter_bytes()))
        return f"{len(body) / 1024:.0f} KB in, {reply.status_code}, {received / MB:.0f} MB out"

    return send


def upload(write, server, size):
    body = write(size).encode()
    server.upload("a,b\n1,2\n")
    return lambda _: f"{len(body) / MB:.0f} MB in {timed(partial(server.upload, body))}"


def json_predict(server, size):
    frame = two_columns(200).assign(target=[0, 1] * 100)
    url = model_of(server, frame, estimator="LogisticRegression")
    body = f'{{"rows": {two_columns(size.of(3_500_000)).to_json(orient="values")}}}'

    def send(_):
        reply = server.http.post(f"{url}/predict", content=body, headers=JSON)
        return f"{len(body) / MB:.0f} MB, {reply.status_code}"

    return send


def preview(server, size):
    path = f"/datasets/{server.upload(two_columns(size.of(4_500_000)))['id']}/rows?limit=1"
    server.stop()
    server.start()
    return lambda _: repeatedly(lambda: ok(server.http.get(path)), size, 0.2)


def wide_model(server, size):
    frame = pd.DataFrame(np.random.default_rng(0).random((60, size.of(8000))).round(3))
    frame = frame.add_prefix("x").assign(target=[0, 1] * 30)
    url = model_of(server, frame, estimator="LogisticRegression")
    server.stop()
    server.start()
    return lambda _: f"loaded in {timed(lambda: ok(server.http.get(f'{url}/ping')))}"


CASES = {
    "idle": idle,
    "long_jobs": long_jobs,
    "departed_waiters": departed_waiters,
    "present_waiters": present_waiters,
    "job_body": partial(job_body, lambda size: [0] + [123456] * size.of(2_000_000)),
    "job_body_of_text": partial(job_body, lambda size: ["x" * 35] * size.of(400_000)),
    "slow_checks": slow_checks,
    "job_of_many_grids": job_of_many_grids,
    "unseen_category": unseen_category,
    "cancelled_planning": cancelled_planning,
    "deleted_jobs_work": deleted_jobs_work,
    "many_classes": many_classes,
    "csv_upload": partial(upload, lambda size: two_columns(size.of(4_500_000)).to_csv(index=False)),
    "json_upload": partial(
        upload, lambda size: two_columns(size.of(1_850_000)).to_json(orient="records")
    ),
    "json_predict": json_predict,
    "preview": preview,
    "wide_model": wide_model,
}
