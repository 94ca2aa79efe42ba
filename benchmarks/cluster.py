"""Jobs on Dask workers, beside the local pool and beside GridSearchCV on joblib's Dask backend.

python -m benchmarks.cluster [--quick] [--scale 1.0]

It then prints what a call, a unit and a stored cell cost, on PostgreSQL too if
FOLDWISE_TEST_POSTGRES is set. Exits with 1 if an answer differs.
"""

import argparse
import math
import operator
import os
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from concurrent.futures import wait
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import psutil

from benchmarks.search import Bench, Run, typical
from benchmarks.search_workloads import FOREST, RAW, Synthetic, Workload, shrunk
from foldwise.engine.search_data import Cell
from foldwise.jobs.compiling import compile_all
from foldwise.store import cells, queue
from foldwise.store.migrate import open_database
from foldwise.workers.dask.pool import DaskPool
from tests.cluster.dask_cluster import Cluster
from tests.databases import VARIABLE, new_postgres_database
from tests.server import Server, eventually, ok
from tests.store.records import claimed

LONG_SECONDS = 10
MOST_OVERHEAD = 0.15
PEER = "GridSearchCV on Dask"

WORKLOADS = [
    Workload("forest", 2, Synthetic(50_000), "RandomForestClassifier", FOREST),
    Workload(
        "nothing-to-share",
        None,
        Synthetic(10_000, mixed=False),
        "MLPClassifier",
        {"alpha": [1e-4, 1e-3, 1e-2, 1e-1]},
        RAW | {"params": {"max_iter": 100, "n_iter_no_change": 100}},
    ),
]

Runs = dict[tuple[str, int], list[Run]]
"""A run of each workload, by contender and number of workers."""


def warm_runs(
    run: Callable[[Workload], Run], workloads: list[Workload], times: int = 3
) -> list[Run]:
    """The median run of each. A tiny one comes first, to start workers and import libraries."""
    medians = []
    for workload in workloads:
        run(shrunk(workload))
        medians.append(typical(partial(run, workload), times, enough=math.inf))
    return medians


def resize(cluster: Cluster, server: Server, workers: int) -> None:
    cluster.scale(workers)
    eventually(lambda: ok(server.http.get("/health"))["workers"] == workers)


def compare(folder: Path, cluster: Cluster, workloads: list[Workload]) -> Runs:
    runs: Runs = {}
    for workers in (1, 2):
        with Server(folder / f"local-{workers}", workers=workers) as server:
            runs["local", workers] = warm_runs(Bench(server, [], 1, None).foldwise, workloads)
    with Server(folder / "on-dask", dask=cluster.address) as server:
        bench = Bench(server, [], 1, None)
        for workers in (1, 2):
            resize(cluster, server, workers)
            runs["Dask", workers] = warm_runs(bench.foldwise, workloads)
        with (
            cluster.client() as client,
            joblib.parallel_config(backend="dask", client=client),
        ):
            runs[PEER, 2] = warm_runs(partial(bench.peer, "sklearn"), workloads, times=1)
        resize(cluster, server, 0)
        cluster.start_worker(threads=2)
        eventually(lambda: ok(server.http.get("/health"))["workers"] == 2)
        runs["Dask, two threads", 1] = warm_runs(bench.foldwise, workloads)
        resize(cluster, server, 0)
        resize(cluster, server, 2)
    return runs


def report(workload: Workload, runs: dict[tuple[str, int], Run]) -> bool:
    """Print one workload. Returns whether Dask's answers are the local pool's, and the peer's."""
    local, peer = runs["local", 2], runs[PEER, 2]
    print(f"\n{workload.name}, {local.scores.size} cells")
    for (name, workers), run in runs.items():
        print(f"  {name:22}{workers} worker(s) {run.seconds:8.2f} s")
    for workers in (1, 2):
        extra = runs["Dask", workers].seconds / runs["local", workers].seconds - 1
        met = verdict(extra <= MOST_OVERHEAD)
        print(f"  Dask against local, {workers} worker(s): {extra:+.0%} ({met})")
    ratio = peer.seconds / runs["Dask", 2].seconds
    aim = f" ({verdict(ratio >= workload.target)})" if workload.target else ""
    print(f"  Speed-up over {PEER}: {ratio:.1f}x{aim}")
    if local.seconds < LONG_SECONDS:
        print(f"  The aims are for jobs over {LONG_SECONDS} s: raise --scale.")
    ours = [run for (name, _), run in runs.items() if name != PEER]
    equal = all(np.array_equal(run.scores, local.scores) for run in ours)
    equal &= peer.agrees_with(local)
    print(f"  Answers: {'equal' if equal else 'DIFFERENT'}")
    return equal


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def cpu_ms(action: Callable[[], object], *pids: int) -> list[float]:
    """The milliseconds of CPU that each process spends during an action."""

    def used() -> np.ndarray:
        return np.array([sum(psutil.Process(pid).cpu_times()[:2]) for pid in pids])

    before = used()
    action()
    return list(1000 * (used() - before))


def call_costs(cluster: Cluster, calls: int) -> None:
    with closing(DaskPool(cluster.address)) as pool:
        eventually(lambda: not pool.trouble)
        session = pool.session(0)

        def stream(count: int) -> None:
            for _ in range(count // session.width):
                for future in wait(
                    [session.submit(operator.not_) for _ in range(session.width)]
                ).done:
                    future.result()

        stream(session.width)
        server, scheduler = cpu_ms(partial(stream, calls), os.getpid(), cluster.scheduler.pid)
    print("\nOne call through Dask, which carries a batch of units:")
    print(f"  {server / calls:.2f} ms of the server's CPU, {scheduler / calls:.2f} ms of Dask's")


def job_costs(server: Server, candidates: int) -> None:
    """Everything that the server does from POST to succeeded, over the job's cells."""
    unshared = {"estimator": "GaussianNB", "engine": "sklearn"}, "var_smoothing", candidates
    swept = {"estimator": "Ridge", "dataset": "diabetes"}, "alpha", 10 * candidates
    for label, (job, name, count) in {"unit of one cell": unshared, "swept cell": swept}.items():
        server.tune(**job, param_grid={name: [2.0]})
        tune = partial(server.tune, **job, param_grid={name: {"logspace": [-3, 0, count]}}, cv=5)
        (spent,) = cpu_ms(tune, server.pid)
        print(f"  {spent / (5 * count):.3f} ms of the server's CPU for each {label}")


def write_costs(location: str, writes: int) -> None:
    """The time on the clock of the transaction that stores a job's new cells."""
    with closing(open_database(location)) as db:
        claim = claimed(db)
        for size in (1, 2000):
            scores = np.random.default_rng(0).random((size, 3)).tolist()
            batch = {f"{n:040}": Cell((a,), None, b, c) for n, (a, b, c) in enumerate(scores)}
            started = time.perf_counter()
            for _ in range(writes):
                with queue.holding(db, claim, done=size) as session:
                    cells.put_cells(session, claim.job.id, "context", batch)
            each = 1000 * (time.perf_counter() - started) / writes
            print(f"  {each:.2f} ms to store {size} cell(s) at once: {each / size:.4f} ms a cell")


def database_costs(folder: Path, cluster: Cluster, size: int) -> None:
    with ExitStack() as stack:
        locations = {"SQLite": str(folder / "costs.db")}
        if os.environ.get(VARIABLE):
            locations["PostgreSQL"] = stack.enter_context(new_postgres_database())
        for name, location in locations.items():
            print(f"\nOn {name}, with two Dask workers:")
            with Server(folder / name, db=location, dask=cluster.address) as server:
                resize(cluster, server, 2)
                job_costs(server, size)
            write_costs(location, size // 4)


def scaled(workload: Workload, scale: float) -> Workload:
    return replace(workload, data=replace(workload.data, rows=int(workload.data.rows * scale)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to see that it runs")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the rows")
    options = parser.parse_args()
    os.environ["PYTHONWARNINGS"] = "ignore"  # for the peer's fits
    warnings.simplefilter("ignore")
    sys.stdout.reconfigure(line_buffering=True)
    workloads = [shrunk(w) if options.quick else scaled(w, options.scale) for w in WORKLOADS]
    print(f"On {os.cpu_count()} cores, which the server, the scheduler and the workers share.")
    compile_all()  # or the first jobs would be timed beside the compiler
    with tempfile.TemporaryDirectory() as folder, Cluster(folder) as cluster:
        runs = compare(Path(folder), cluster, workloads)
        equal = [
            report(workload, {contender: each[at] for contender, each in runs.items()})
            for at, workload in enumerate(workloads)
        ]
        call_costs(cluster, 8 if options.quick else 400)
        database_costs(Path(folder), cluster, 4 if options.quick else 200)
    return 0 if all(equal) else 1


if __name__ == "__main__":
    sys.exit(main())
