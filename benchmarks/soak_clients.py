"""The soak's clients: one that outlasts outages, and those that behave badly."""

import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from secrets import token_hex

import httpx2

from tests.jobs.slow import ENDLESS
from tests.server import IRIS, Server, ok

PATIENCE_SECONDS = 180


class _Retrying(httpx2.Client):
    def request(self, *args, **options):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            with suppress(httpx2.TransportError):
                reply = super().request(*args, **options)
                if reply.status_code not in (429, 503):
                    return reply
            assert time.monotonic() < deadline, f"No answer to {args}"
            time.sleep(0.1)


class PatientClient:
    """Sends each request again until the server is back to answer it."""

    results = Server.results

    def __init__(self, url, sent_again):
        self.sent_again = sent_again
        self.http = _Retrying(base_url=url, timeout=60, trust_env=False)

    def close(self):
        self.http.close()

    def create(self, path, **body):
        reply = self.http.post(path, headers={"Idempotency-Key": token_hex(8)}, **body)
        return ok(reply, 202 if path == "/jobs" else 201)

    def job(self, job_id):
        """The job, once it has ended."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while (job := ok(self.http.get(f"/jobs/{job_id}?wait=5")))["finished_at"] is None:
            assert time.monotonic() < deadline, f"Stuck: {job}"
        return job

    def tune(self, spec):
        """A job that has succeeded. One with a fit that was killed three times is sent again."""
        while True:
            job = self.job(self.create("/jobs", json=spec)["id"])
            errors = [job["error"], *(each["error"] for each in self.results(job["id"]))]
            if not any("worker process died" in (error or "") for error in errors):
                assert job["status"] == "succeeded", job
                return job
            self.sent_again.append(job["id"])

    def remove(self, path):
        """The reply to an earlier try may have been lost, so a 404 is success too."""
        self.expect("DELETE", path, (204, 404))
        return path

    def discard(self, job):
        self.expect("POST", f"/jobs/{job['id']}/cancel", (200, 409))
        self.remove(f"/jobs/{job['id']}")

    def expect(self, method, path, statuses, **options):
        reply = self.http.request(method, path, **options)
        assert reply.status_code in statuses, f"{path}: {reply.status_code} {reply.text[:300]}"

    def hang_up(self, request, times=1):
        """Send the start of a request on several connections, and leave."""
        address = self.http.base_url.host, self.http.base_url.port
        with suppress(OSError), ExitStack() as stack:
            for _ in range(times):
                stack.enter_context(socket.create_connection(address, 10)).sendall(request)
            time.sleep(0.2)


def waiters_that_leave(client):
    job = client.create("/jobs", json=IRIS | ENDLESS)
    client.hang_up(
        f"GET /jobs/{job['id']}?wait=300 HTTP/1.1\r\nHost: localhost\r\n\r\n".encode(), 100
    )
    client.discard(job)


def interrupted_upload(client):
    head = b"POST /datasets HTTP/1.1\r\nHost: localhost\r\nContent-Length: 90000000\r\n\r\n"
    client.hang_up(head + b"a,b\n" + b"1,2\n" * 500_000)


def huge_job_body(client):
    grid = {"n_neighbors": ["x" * 100] * 150_000}
    client.expect("POST", "/jobs", (413, 422), json=IRIS | {"param_grid": grid})


def huge_grid_cancelled(client):
    grid = {"n_neighbors": {"range": [1, 51]}, "leaf_size": {"range": [1, 1001]}}
    client.discard(client.create("/jobs", json=IRIS | {"param_grid": grid}))


def many_endless_jobs(client):
    jobs = [client.create("/jobs", json=IRIS | ENDLESS | {"seed": seed}) for seed in range(6)]
    time.sleep(1)
    for job in jobs:
        client.discard(job)


def deleted_during_its_predictions(client):
    forest = {"estimator": "ExtraTreesClassifier", "param_grid": {"n_estimators": [60]}}
    job = client.tune(IRIS | forest)
    with ThreadPoolExecutor(1) as other:
        asked = other.submit(client.expect, "GET", f"/jobs/{job['id']}/predictions", (200, 404))
        time.sleep(0.05)
        client.discard(job)
        asked.result()
    client.remove(f"/models/{job['model_id']}")


def narrow_table_previewed_and_deleted(client):
    dataset = client.create("/datasets", content=b"a,b\n" + b"1,2\n3,4\n" * 400_000)
    client.expect("GET", f"/datasets/{dataset['id']}/rows?limit=1", (200,))
    client.remove(f"/datasets/{dataset['id']}")


def many_probabilities(client):
    rows = "".join(f"{n % 200}.{n // 200},c{n % 200}\n" for n in range(2000))
    dataset = client.create("/datasets", content="x,target\n" + rows)
    spec = {"dataset": dataset["id"], "estimator": "GaussianNB", "param_grid": {}, "cv": 2}
    job = client.tune(IRIS | spec)
    body = {"rows": [[1]] * 5000, "probabilities": True}
    client.expect("POST", f"/models/{job['model_id']}/predict", (200, 413), json=body)
    client.discard(job)
    client.remove(f"/models/{job['model_id']}")
    client.remove(f"/datasets/{dataset['id']}")


BAD_CLIENTS = [
    waiters_that_leave,
    interrupted_upload,
    huge_job_body,
    huge_grid_cancelled,
    many_endless_jobs,
    deleted_during_its_predictions,
    narrow_table_previewed_and_deleted,
    many_probabilities,
]
