"""Single-row predict's latency, and the server's added memory, while other clients do their worst.

python -m benchmarks.isolation [--quick] [CASE ...]

Each case has a server of its own. Another process sends a row every 10 ms, and a latency counts
from when the row was due, so a stall counts against every row that it delays. Exits with 1 if a
p99 is over 25 ms or a prediction fails.
"""

import argparse
import http.client
import json
import multiprocessing
import sys
import tempfile
import time
from contextlib import ExitStack

import numpy as np
import psutil

from benchmarks.isolation_cases import CASES, Size
from foldwise.settings import MB
from tests.server import Server

LIMIT_MS = 25
PERIOD = 0.01
ROW = json.dumps({"rows": [[5.1, 3.5, 1.4, 0.2]]})


def probe(address: str, path: str, pid: int, pipe) -> None:
    """Predicts until told to stop. Sends back the latencies, the failures and the peak memory."""
    connection, server = http.client.HTTPConnection(address), psutil.Process(pid)
    latencies, failed, peak = [], 0, 0
    pipe.send("ready")
    due = time.perf_counter()
    while not pipe.poll() or due < time.perf_counter():
        time.sleep(max(0, due - time.perf_counter()))
        connection.request("POST", path, ROW, {"Content-Type": "application/json"})
        with connection.getresponse() as reply:
            failed += reply.status != 200 or b"predictions" not in reply.read()
        latencies.append(time.perf_counter() - due)
        peak = max(peak, server.memory_info().rss)
        due += PERIOD
    pipe.send((latencies, failed, peak))


def measure(name: str, size: Size) -> bool:
    """Prints one case's line, and returns whether it kept within the limit."""
    context = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder, Server(folder, workers=2) as server:
        model = server.tune(estimator="LogisticRegression", param_grid={})["model_id"]
        path = f"/models/{model}/predict"
        disturb = CASES[name](server, size)
        server.http.post(path, content=ROW).raise_for_status()
        process, (ours, theirs) = psutil.Process(server.pid), context.Pipe()
        arguments = (server.url.removeprefix("http://"), path, server.pid, theirs)
        context.Process(target=probe, args=arguments, daemon=True).start()
        theirs.close()
        ours.recv()
        before, used = process.memory_info().rss, sum(process.cpu_times()[:2])
        began = time.perf_counter()
        with ExitStack() as clients:
            note = disturb(clients)
            time.sleep(max(0, size.seconds - (time.perf_counter() - began)))
            ours.send("stop")
            latencies, failed, peak = ours.recv()
            cores = (sum(process.cpu_times()[:2]) - used) / (time.perf_counter() - began)
    p50, p99, most = np.percentile(latencies, [50, 99, 100]) * 1000
    figures = f"{p50:8.1f}{p99:8.1f}{most:8.0f}{(peak - before) / MB:9.0f}{cores:7.2f}{failed:7}"
    print(f"{name:22}{figures}  {note or ''}", flush=True)
    return p99 <= LIMIT_MS and not failed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="only see that it works")
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)}")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"There is no case {unknown.pop()}.")
    size = Size(0.02, 0.5) if options.quick else Size(1, 10)
    print(f"{'':22}  p50 ms  p99 ms  max ms added MB  cores failed")
    within = [measure(name, size) for name in options.cases or CASES]
    return int(not all(within))


if __name__ == "__main__":
    sys.exit(main())
