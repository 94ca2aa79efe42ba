"""A job from POST to succeeded, beside the same search in other tools.

python -m benchmarks.search [--tables FOLDER] [--quick] [--only NAME ...] [--peers NAME ...]
                            [--repeats N]

The everyday grids come first, if given the folder of public tables that search_everyday.py lists.
The long grids that follow make their own tables. --only takes "everyday" and "long" too.
dask-ml comes from benchmarks/requirements-search.txt. Exits with 1 if an answer differs.
"""

import argparse
import os
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median

import numpy as np
import psutil

from benchmarks.search_everyday import EVERYDAY
from benchmarks.search_peers import PEERS, Search
from benchmarks.search_workloads import WORKLOADS, PublicTable, Synthetic, Workload, scaling, shrunk
from foldwise.jobs.compiling import compile_all
from foldwise.problem.prepare import prepare
from foldwise.schemas.datasets import Dataset
from foldwise.schemas.spec import JobSpec
from foldwise.settings import MB, Settings
from foldwise.tables.parquet import from_parquet
from foldwise.tables.samples import sample
from foldwise.tables.table import Table
from tests.server import Server, ok

TOLERANCE = 1e-9
SAMPLE_SECONDS = 0.05
PARTS = {"everyday": EVERYDAY, "long": WORKLOADS}
LONG_SECONDS = 4.0  # runs are not repeated once they have taken this long


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float
    scores: np.ndarray

    @property
    def winner(self) -> int:
        return int(np.nanargmax(self.scores.mean(axis=1)))

    def agrees_with(self, other: "Run") -> bool:
        close = np.allclose(self.scores, other.scores, rtol=0, atol=TOLERANCE)
        return close and self.winner == other.winner


def family(pid: int) -> set[psutil.Process]:
    process = psutil.Process(pid)
    return {process, *process.children(recursive=True)}


def resident(process: psutil.Process) -> int:
    try:
        return process.memory_info().rss
    except psutil.NoSuchProcess:
        return 0


def measure(action: Callable, processes: set[psutil.Process]) -> tuple[float, float, object]:
    """Seconds, the peak of the processes' summed resident megabytes, and the action's result."""
    done, samples = threading.Event(), []

    def watch() -> None:
        samples.append(sum(map(resident, processes)))
        while not done.wait(SAMPLE_SECONDS):
            samples.append(sum(map(resident, processes)))

    watcher = threading.Thread(target=watch)
    watcher.start()
    started = time.perf_counter()
    try:
        result = action()
        seconds = time.perf_counter() - started
    finally:
        done.set()
        watcher.join()
    return seconds, max(samples) / MB, result


def typical(run: Callable[[], Run], repeats: int, enough: float = LONG_SECONDS) -> Run:
    """The median time and the highest memory of several runs, or one long run."""
    runs = [run()]
    while len(runs) < repeats and sum(each.seconds for each in runs) < enough:
        runs.append(run())
    return Run(median(r.seconds for r in runs), max(r.megabytes for r in runs), runs[-1].scores)


class Bench:
    """A server, and this process with its joblib workers for the peers."""

    def __init__(self, server: Server, peers: list[str], repeats: int, folder: Path | None) -> None:
        self.server, self.peers, self.repeats, self._folder = server, peers, repeats, folder
        self._tables: dict[Synthetic | PublicTable, tuple[str, Table]] = {}

    def dataset(self, data: Synthetic | PublicTable | str) -> tuple[str, Table]:
        """The id on the server, and the table as the server reads it."""
        if isinstance(data, str):
            return data, sample(data)
        if data not in self._tables:
            is_file = isinstance(data, PublicTable)
            content = (
                (self._folder / data.file).read_bytes() if is_file else data.frame().to_parquet()
            )
            stored = Dataset(**self.server.upload(content))
            frame = from_parquet(self.server.http.get(f"/datasets/{stored.id}/download").content)
            self._tables[data] = stored.id, Table(frame, stored.columns, stored.read_as, [])
        return self._tables[data]

    def foldwise(self, workload: Workload) -> Run:
        http, spec = self.server.http, workload.spec(self.dataset(workload.data)[0])
        post = partial(http.post, "/jobs", json=spec, params={"wait": 300})
        seconds, megabytes, reply = measure(post, family(self.server.pid))
        job = ok(reply, 202)
        assert job["status"] == "succeeded", job["error"] or job["status"]
        assert job["progress"]["reused"] == 0
        items = []
        while page := self.server.results(job["id"], limit=1000, offset=len(items)):
            items += page
        ok(http.delete(f"/models/{job['model_id']}"), 204)
        ok(http.delete(f"/jobs/{job['id']}"), 204)
        scores = [next(iter(item["scores"].values()))["splits"] for item in items]
        run = Run(seconds, megabytes, np.array(scores, dtype=float))
        assert job["best_params"] == items[run.winner]["params"]
        return run

    def peer(self, name: str, workload: Workload) -> Run:
        dataset, table = self.dataset(workload.data)
        search = Search(prepare(JobSpec(**workload.spec(dataset)), table, Settings()))
        processes = family(os.getpid()) - family(self.server.pid)
        return Run(*measure(partial(PEERS[name], search), processes))

    def compare(self, workload: Workload) -> dict[str, Run]:
        """Each contender's run. A tiny one comes first, to start workers and import libraries."""
        contenders = {"foldwise": self.foldwise} | {n: partial(self.peer, n) for n in self.peers}
        runs = {}
        for name, run in contenders.items():
            run(shrunk(workload))
            runs[name] = typical(partial(run, workload), self.repeats)
        return runs


def report(workload: Workload, runs: dict[str, Run]) -> tuple[float, bool]:
    """Print one workload. Returns the speed-up over the fastest peer, and whether answers agree."""
    ours, *peers = runs.values()
    fastest = min(peers, key=lambda run: run.seconds)
    ratio, agree = fastest.seconds / ours.seconds, ours.agrees_with(peers[0])
    verdict = ""
    if workload.target:
        verdict = f"{workload.target:g}x {'met' if ratio >= workload.target else 'MISSED'}"
    times = "".join(
        f"{run.seconds:9.3f}{' ' if run.agrees_with(peers[0]) else '*'}" for run in runs.values()
    )
    memory = f"{ours.megabytes:.0f}/{fastest.megabytes:.0f}"
    print(f"{workload.name:26}{ours.scores.size:6}{times}{ratio:7.1f}x {memory:>11}  {verdict}")
    return ratio, agree


def check_scaling(bench: Bench, workloads: list[Workload]) -> None:
    small, large = (typical(partial(bench.foldwise, w), bench.repeats) for w in workloads)
    cells, took = large.scores.size / small.scores.size, large.seconds / small.seconds
    print(
        f"{cells:.0f}x the cells took {took:.1f}x the time: {'met' if took <= cells else 'MISSED'}"
    )


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to see that it runs")
    parser.add_argument("--tables", type=Path, help="the folder of the everyday grids' tables")
    names = [*PARTS, "scaling", *(w.name for part in PARTS.values() for w in part)]
    parser.add_argument("--only", nargs="+", choices=names, metavar="NAME")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--repeats", type=int, default=3, help="of runs that are short")
    options = parser.parse_args()
    options.only = options.only or [*["everyday"] * bool(options.tables), "long", "scaling"]
    if chosen("everyday", options.only) and not options.tables:
        parser.error("The everyday grids need --tables.")
    return options


def chosen(part: str, only: list[str]) -> list[Workload]:
    return [workload for workload in PARTS[part] if part in only or workload.name in only]


def run_part(bench: Bench, part: str, workloads: list[Workload]) -> bool:
    """Print each workload and their summary. Returns whether all answers agree."""
    outcomes = [report(workload, bench.compare(workload)) for workload in workloads]
    if ratios := [ratio for w, (ratio, _) in zip(workloads, outcomes, strict=True) if w.target]:
        summary = f"{geometric_mean(ratios):.1f}x; the least is {min(ratios):.1f}x"
        print(f"Geometric mean of {len(ratios)} {part} grids: {summary}")
    return all(agree for _, agree in outcomes)


def main() -> int:
    options = arguments()
    os.environ["PYTHONWARNINGS"] = "ignore"  # for the peers' workers
    warnings.simplefilter("ignore")
    sys.stdout.reconfigure(line_buffering=True)
    size = shrunk if options.quick else lambda workload: workload
    compile_all()  # as a server does in the background, once for each installation
    peers = [name for name in PEERS if name in options.peers]
    names = "".join(f"{name:>9} " for name in ("foldwise", *peers))
    print(f"Seconds on {os.cpu_count()} cores. * marks answers that differ from {peers[0]}'s.")
    print(f"{'workload':26}{'cells':>6}{names}{'ratio':>8} {'peak MB':>11}  target")
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder)) as server:
        bench = Bench(server, peers, 1 if options.quick else options.repeats, options.tables)
        agree = [run_part(bench, p, list(map(size, chosen(p, options.only)))) for p in PARTS]
        if "scaling" in options.only:
            check_scaling(bench, scaling(3 if options.quick else 200))
    return 0 if all(agree) else 1


if __name__ == "__main__":
    sys.exit(main())
