"""Predict over HTTP, beside other servers of the same pipelines. Needs wrk.

python -m benchmarks.predict [--quick] [--peers NAME ...] [--models NAME ...] [--only-requests]

The first run installs each peer under .peers/. Exits with 1 if one of Foldwise's labels differs
from the pipeline's, or one of its requests fails.

Single rows are sent on 16 connections, and then on one (`1c`). A batch is 1,000 rows. `cpu` is the
server's processor time for a request, in all its threads and processes, also while they spin.
`first` is the first request once a restarted server is ready. `wrong` counts labels, of 1,000,
that are not the pipeline's.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import httpx2
import psutil

from benchmarks.predict_models import ESTIMATORS, Model, deploy, mixed
from benchmarks.predict_peers import PEERS, Dialect
from benchmarks.search import measure, resident
from foldwise.settings import MB
from tests.server import Server, eventually, ok

LONGEST_WAIT_SECONDS = 180
OURS = Dialect("/models/{name}/predict")
WRK = """
wrk.method, wrk.headers["Content-Type"] = "POST", "application/json"
local requests, at = {}, 0
function init(args)
  for body in io.lines(args[1]) do table.insert(requests, wrk.format(nil, nil, nil, body)) end
end
function request()
  at = at % #requests + 1
  return requests[at]
end
function done(all, latency)
  local e = all.errors
  print(string.format("[%d, %f, %f, %f, %d]", all.requests, all.requests / all.duration * 1e6,
    latency:percentile(50) / 1e3, latency:percentile(99) / 1e3,
    e.connect + e.read + e.write + e.status + e.timeout))
end
"""


@dataclass(frozen=True)
class Load:
    cpu_seconds: float
    requests: int
    per_second: float
    p50_ms: float
    p99_ms: float
    failed: int

    @property
    def cpu_ms(self) -> float:
        return self.cpu_seconds * 1000 / max(self.requests, 1)


@dataclass(frozen=True)
class Result:
    """One server with one model."""

    start_seconds: float
    first_ms: float
    wrong: int
    many: Load
    one: Load
    batch: Load

    @property
    def failed(self) -> int:
        return self.many.failed + self.one.failed + self.batch.failed


class Bench:
    def __init__(self, folder: Path, quick: bool) -> None:
        self.folder, self.quick = folder, quick
        self.http = httpx2.Client(timeout=300, trust_env=False)
        (folder / "post.lua").write_text(WRK)

    def wrk(self, url: str, pid: int, bodies: list, connections: int, seconds: int) -> Load:
        """The bodies are sent in turn, so that no server answers one row from a warm cache."""
        (self.folder / "bodies").write_text("\n".join(map(json.dumps, bodies)))
        options = f"-t1 -c{connections} -d{1 if self.quick else seconds}s --timeout 60s -s post.lua"
        before = cpu_seconds(pid)
        printed = subprocess.check_output(["wrk", *options.split(), url, "bodies"], cwd=self.folder)
        return Load(cpu_seconds(pid) - before, *json.loads(printed.splitlines()[-1]))

    def labels(self, url: str, dialect: Dialect, rows: list[dict]) -> list:
        return dialect.labels(ok(self.http.post(url, json=dialect.body(rows))))

    def run(self, base: str, pid: int, dialect: Dialect, models: list[Model], began: float) -> dict:
        """Measure a server that was started at `began`, and has just said that it is ready."""
        start, results, firsts = time.perf_counter() - began, {}, {}
        urls = {model.name: base + dialect.path.format(name=model.name) for model in models}
        for model in models:
            asked = time.perf_counter()
            self.labels(urls[model.name], dialect, model.rows[:1])
            firsts[model.name] = (time.perf_counter() - asked) * 1000
        wait_until_idle(pid)
        for model in models:
            url, singles = urls[model.name], [dialect.body([row]) for row in model.rows]
            pairs = zip(self.labels(url, dialect, model.rows), model.labels, strict=True)
            wrong = sum(got != expected for got, expected in pairs)
            one = self.wrk(url, pid, singles, 1, 1)
            batch = self.wrk(url, pid, [dialect.body(model.rows)], 1, 2)
            many = self.wrk(url, pid, singles, 16, 2)
            self.labels(url, dialect, model.rows[:1])  # lets what wrk left waiting run out
            results[model.name] = Result(start, firsts[model.name], wrong, many, one, batch)
            print_result(model.name, results[model.name])
        return results

    def foldwise(self, server: Server, models: list[Model]) -> dict:
        server.stop()
        print_titles("foldwise")
        began = time.perf_counter()
        return self.run(server.start().url, server.pid, OURS, models, began)

    def peer(self, name: str, models: list[Model]) -> dict:
        peer, results = PEERS[name], {}
        peer.prepare(self.folder)
        print_titles(name)
        for served in [[model] for model in models] if peer.one_model else [models]:
            began = time.perf_counter()
            with peer.serve(self.folder, served) as (url, pid):
                results |= self.run(url, pid, peer.dialect, served, began)
        return results

    def during_search(self, server: Server, models: list[Model]) -> int:
        """Prints latencies while every worker is fitting, and returns the failed requests."""
        grid = {"random_state": {"range": [0, 2000]}}
        job = server.submit(
            dataset=models[-1].dataset, estimator="RandomForestClassifier", param_grid=grid
        )
        eventually(lambda: server.job(job["id"])["progress"]["done"])
        print("\nFoldwise while a search fills the pool")
        failed = 0
        for model in models:
            url = server.url + OURS.path.format(name=model.name)
            singles = [{"rows": [row]} for row in model.rows]
            many, one = (self.wrk(url, server.pid, singles, n, 2) for n in (16, 1))
            failed += many.failed + one.failed
            print(f"{model.name:10}{loads(many, one)}")
        assert server.job(job["id"])["status"] == "running"
        server.http.post(f"/jobs/{job['id']}/cancel")
        return failed

    def long_file(self, server: Server, models: list[Model]) -> None:
        rows, path = 20_000 if self.quick else 1_000_000, self.folder / "long.csv"
        mixed(rows, 2).drop(columns="target").to_csv(path, index=False)
        print(f"\nFoldwise, {rows:,} rows ({path.stat().st_size / MB:.0f} MB of CSV) in and out")

        def send(name: str) -> int:
            url = f"/models/{name}/predict?format=csv&probabilities=true"
            with path.open("rb") as file, server.http.stream("POST", url, content=file) as reply:
                return sum(part.count(b"\n") for part in reply.iter_bytes())

        process = psutil.Process(server.pid)
        for model in models:
            before = resident(process) / MB
            seconds, peak, lines = measure(partial(send, model.name), {process})
            assert lines == rows + 1
            print(f"{model.name:10}{seconds:9.2f} s, peak {peak:.0f} MB, {before:.0f} MB before")


def cpu_seconds(pid: int) -> float:
    process = psutil.Process(pid)
    return sum(sum(each.cpu_times()[:2]) for each in (process, *process.children(recursive=True)))


def wait_until_idle(pid: int) -> None:
    """A server may still be loading in the background, or compiling after a new install."""
    for second in range(LONGEST_WAIT_SECONDS):
        before = cpu_seconds(pid)
        time.sleep(1)
        if abs(cpu_seconds(pid) - before) < 0.05:
            return
        if second == 5:
            print("Waiting for the server to finish its background work")


def loads(many: Load, one: Load) -> str:
    figures = many.cpu_ms, many.p99_ms, one.p50_ms, one.p99_ms
    return f"{many.per_second:9.0f}" + "".join(f"{figure:9.3f}" for figure in figures)


def print_titles(server: str) -> None:
    singles = "req/s", "cpu ms", "p99 ms", "1c p50", "1c p99"
    titles = *singles, "batch ms", "cpu ms", "start s", "first ms", "wrong", "failed"
    print(f"\n{server:10}" + "".join(f"{title:>9}" for title in titles))


def print_result(model: str, r: Result) -> None:
    rest = f"{r.batch.p50_ms:9.2f}{r.batch.cpu_ms:9.2f}{r.start_seconds:9.1f}{r.first_ms:9.1f}"
    print(f"{model:10}{loads(r.many, r.one)}{rest}{r.wrong:9}{r.failed:9}")


def print_ratios(peer: str, ours: dict[str, Result], theirs: dict[str, Result]) -> None:
    print(f"\nTimes as fast as {peer}, on {os.cpu_count()} cores, and by processor time")
    for model, a in ours.items():
        if (b := theirs[model]).many.requests and b.batch.requests:
            print(
                f"{model:10} single rows {a.many.per_second / b.many.per_second:5.1f}"
                f"{b.many.cpu_ms / a.many.cpu_ms:6.1f}   batches "
                f"{b.batch.p50_ms / a.batch.p50_ms:5.1f}{b.batch.cpu_ms / a.batch.cpu_ms:6.1f}"
            )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="only see that it works")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--models", nargs="+", choices=ESTIMATORS, default=list(ESTIMATORS))
    parser.add_argument("--only-requests", action="store_true", help="no long file, no search")
    options = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory() as name, Server(Path(name, "foldwise")) as server:
        bench = Bench(Path(name), options.quick)
        models = deploy(server, bench.folder, 400 if options.quick else 8000, options.models)
        ours = bench.foldwise(server, models)
        for peer in options.peers:
            print_ratios(peer, ours, bench.peer(peer, models))
        failed = 0
        if not options.only_requests:
            bench.long_file(server, [model for model in models if model.name != "knn"])
            failed = bench.during_search(server, models)
    return int(any([failed, *(r.wrong + r.failed for r in ours.values())]))


if __name__ == "__main__":
    sys.exit(main())
