"""A real Foldwise server on loopback, for tests and benchmarks."""

import os
import re
import signal
import sys
import time
from pathlib import Path

import httpx2
import psutil

from tests.forking import launcher

COMMAND = str(Path(sys.executable).with_name("foldwise"))

IRIS = {
    "dataset": "iris",
    "target": "target",
    "estimator": "KNeighborsClassifier",
    "param_grid": {"n_neighbors": [1, 3, 5]},
    "cv": 3,
}


def eventually(check, seconds=120):
    """Poll until `check` gives something true, and return that."""
    started = time.monotonic()
    while not (result := check()):
        waited = time.monotonic() - started
        assert waited < seconds, f"Still false after {seconds} s: {check}"
        time.sleep(min(0.02 + waited / 20, 0.1))  # asking takes the processor from the work
    return result


def environment(**settings):
    """This process's variables, with no Foldwise settings but these."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("FOLDWISE_")}
    return inherited | {f"FOLDWISE_{k.upper()}": str(v) for k, v in settings.items()}


class Server:
    """`foldwise serve` in a folder. Other keyword arguments than `variables` are settings."""

    def __init__(self, folder, variables=(), **settings):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.variables = dict(variables)
        self.settings = {"db": self.folder / "foldwise.db", "port": 0, **settings}
        self.process = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    @property
    def pid(self):
        return self.process.pid

    @property
    def log(self):
        """What the latest start has printed."""
        return (self.folder / "server.log").read_text()

    def start(self, fresh=False):
        """With `fresh` it runs in a new interpreter, and imports everything for itself."""
        env = environment(**self.settings) | self.variables
        with (self.folder / "server.log").open("w") as log:
            self.process = launcher.start([COMMAND, "serve"], log, env, self.folder, fresh)
        self.url = f"http://127.0.0.1:{eventually(self._port)}"
        key = self.settings.get("api_key")
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        plain = {"trust_env": False, "verify": False}  # there is no TLS, so load no certificates
        self.http = httpx2.Client(base_url=self.url, headers=headers, timeout=320, **plain)
        self.http.get("/health").raise_for_status()
        return self

    def stop(self, how=signal.SIGTERM):
        self.http.close()
        self.process.send_signal(how)
        try:
            return self.process.wait(60)
        finally:
            self.process.kill()

    def kill(self):
        self.stop(signal.SIGKILL)

    def workers(self):
        """The fitting processes, which are the children of the fork server."""
        return [w for child in psutil.Process(self.pid).children() for w in child.children()]

    def upload(self, content, **options):
        """Store a DataFrame, text or bytes, and return the dataset."""
        content = content.to_csv(index=False) if hasattr(content, "to_csv") else content
        return ok(self.http.post("/datasets", content=content, params=options), 201)

    def submit(self, **changes):
        """Queue the iris job with these changes, and return it."""
        return ok(self.http.post("/jobs", json=IRIS | changes), 202)

    def job(self, job_id, wait=0):
        return ok(self.http.get(f"/jobs/{job_id}", params={"wait": wait}))

    def finish(self, job_id):
        """Wait for a job, which must succeed, and return it."""
        job = self.job(job_id, wait=300)
        assert job["status"] == "succeeded", (job["status"], job["error"], self.log[-3000:])
        return job

    def tune(self, **changes):
        """Run the iris job with these changes to success, and return it."""
        return self.finish(self.submit(**changes)["id"])

    def results(self, job_id, **params):
        return ok(self.http.get(f"/jobs/{job_id}/results", params=params))["items"]

    def _port(self):
        assert self.process.poll() is None, f"The server exited:\n{self.log}"
        found = re.search(r"Foldwise is at http://\S+:(\d+)", self.log)
        return found and found[1]


def ok(reply, status=200):
    """The JSON of a reply that has this status."""
    assert reply.status_code == status, f"{reply.status_code} {reply.text[:2000]}"
    return reply.json() if reply.content else None


def problem(reply, status):
    """The detail of a problem reply that has this status."""
    body = ok(reply, status)
    assert reply.headers["content-type"] == "application/problem+json"
    assert body["status"] == status
    return body["detail"]
