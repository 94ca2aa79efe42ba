"""Uploads, jobs and predictions through random kills of the server and its workers.

python -m benchmarks.soak [--kills 50]
"""

import argparse
import random
import signal
import statistics
import tempfile
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path

import httpx2
import psutil
from sklearn.datasets import load_wine

from tests.jobs.slow import ENDLESS, PATIENT, answer, busy_workers
from tests.server import IRIS, Server, eventually, ok

WINE = load_wine(as_frame=True).frame
ROWS = {"rows": WINE.drop(columns="target").iloc[::20].to_dict("records")}
JOBS = [
    PATIENT | {"param_grid": {"max_iter": {"range": [200, 206]}}},
    {"estimator": "RandomForestClassifier", "param_grid": {"n_estimators": [20, 80, 160]}},
    {"param_grid": {"n_neighbors": {"range": [1, 30]}}, "search": {"kind": "bayes", "n_iter": 16}},
    {"estimator": "SVC", "param_grid": {"C": [0.1, 1, 10], "gamma": [0.01, 0.1]}, "nested_cv": 3},
]


@dataclass
class Acknowledged:
    """Everything that got a 2xx, and anything that went wrong."""

    datasets: list = field(default_factory=list)
    jobs: dict = field(default_factory=dict)
    predictions: dict = field(default_factory=dict)
    faults: list = field(default_factory=list)


def table(number):
    return WINE.sample(frac=1, random_state=number)


def spec(number, dataset):
    return IRIS | JOBS[number % len(JOBS)] | {"dataset": dataset, "seed": number}


def use(url, seen, stop):
    """Upload, tune and predict until told to stop, carrying on through every outage."""
    with httpx2.Client(base_url=url, timeout=60, trust_env=False) as http:
        while not stop.is_set():
            try:
                csv = table(len(seen.datasets)).to_csv(index=False)
                seen.datasets.append(ok(http.post("/datasets", content=csv), 201))
                number = len(seen.datasets) - 1
                job = ok(http.post("/jobs", json=spec(number, seen.datasets[-1]["id"])), 202)
                seen.jobs[number] = job["id"]
                if model := ok(http.get(f"/jobs/{job['id']}?wait=3"))["model_id"]:
                    reply = ok(http.post(f"/models/{model}/predict", json=ROWS))
                    seen.predictions[number] = reply["predictions"]
            except httpx2.TransportError:
                time.sleep(0.1)
            except AssertionError as error:
                seen.faults.append(str(error))


def kill_at_random(server, kills, rng):
    """Returns how many kills hit the server, and its memory before each."""
    memory = []
    for _ in range(kills):
        time.sleep(rng.uniform(0.2, 3))
        if rng.random() < 0.5:
            memory.append(psutil.Process(server.pid).memory_info().rss / 2**20)
            server.kill()
            server.start()
        else:
            rng.choice(eventually(server.workers)).kill()
    return memory


def compare(server, calm, seen):
    """Check all that was acknowledged against a server that nobody killed."""
    lost = sum(server.http.get(f"/datasets/{d['id']}").json() != d for d in seen.datasets)
    stuck = different = 0
    for number, job_id in seen.jobs.items():
        job = server.job(job_id, wait=120)
        if job["status"] != "succeeded":
            stuck += 1
            continue
        expected = calm.tune(**spec(number, calm.upload(table(number))["id"]))
        labels = [
            ok(each.http.post(f"/models/{its['model_id']}/predict", json=ROWS))["predictions"]
            for each, its in ((server, job), (calm, expected))
        ]
        same = answer(server, job) == answer(calm, expected)
        same &= job["nested_score"] == expected["nested_score"]
        different += not (
            same and labels[0] == labels[1] == seen.predictions.get(number, labels[0])
        )
    return {"lost": lost, "stuck": stuck, "different": different, "bad replies": len(seen.faults)}


def memory_over_many_jobs(server, rounds=4, jobs=250):
    """The memory of a server and its workers after each round of small jobs, with no restart."""
    readings = []
    for first in range(0, rounds * jobs, jobs):
        for seed in range(first, first + jobs):
            model = server.tune(dataset="wine", seed=10_000 + seed)["model_id"]
            ok(server.http.post(f"/models/{model}/predict", json=ROWS))
            ok(server.http.delete(f"/models/{model}"), 204)
        family = [psutil.Process(server.pid), *server.workers()]
        readings.append(round(sum(p.memory_info().rss for p in family) / 2**20))
    return readings


def seconds_until(action, check):
    started = time.perf_counter()
    action()
    eventually(check)
    return round(time.perf_counter() - started, 2)


def reaction_times(server):
    job = server.submit(**ENDLESS)["id"]

    def fitting():
        return busy_workers(server) == 2

    eventually(fitting)
    times = {"small job beside endless fits": seconds_until(lambda: server.tune(seed=9), fitting)}
    times["SIGTERM to exit"] = seconds_until(lambda: server.stop(signal.SIGTERM), lambda: True)
    times["start to resumed, after SIGTERM"] = seconds_until(server.start, fitting)
    server.kill()
    times["start to resumed, after kill -9"] = seconds_until(server.start, fitting)
    times["cancel to idle workers"] = seconds_until(
        lambda: server.http.post(f"/jobs/{job}/cancel"),
        lambda: all(w.cpu_percent(0.02) < 10 for w in eventually(server.workers) if w.is_running()),
    )
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    seen, stop = Acknowledged(), threading.Event()
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder, "a"), workers=2) as server:
        server.settings["port"] = httpx2.URL(server.url).port
        user = threading.Thread(target=use, args=(server.url, seen, stop))
        user.start()
        try:
            memory = kill_at_random(server, options.kills, random.Random(options.seed))
        finally:
            stop.set()
            user.join()
        with Server(Path(folder, "calm"), workers=2) as calm:
            faults = compare(server, calm, seen)
        print(f"{options.kills} kills, {len(memory)} of them of the server")
        print({name: len(getattr(seen, name)) for name in ("datasets", "jobs", "predictions")})
        print(faults, *seen.faults[:3])
        halves = (memory[: len(memory) // 2], memory[len(memory) // 2 :])
        print(
            "server MB, first and second half:",
            [round(statistics.median(h or [0])) for h in halves],
        )
        print("server and workers MB, every 250 jobs:", memory_over_many_jobs(server))
        print("seconds:", reaction_times(server))
    raise SystemExit(any(faults.values()))


if __name__ == "__main__":
    main()
