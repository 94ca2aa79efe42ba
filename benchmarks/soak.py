"""Uploads, jobs, predictions and deletes, beside bad clients, through random kills.

python -m benchmarks.soak [--kills 50] [--part kills|memory|reactions]

A third of the kills hit the server, and the rest a worker. Exits with 1 if anything acknowledged
was lost or came back, a job stuck or gave another answer, or a reply was wrong. A fit whose
worker dies three times fails by design, so its job is counted and sent again.
"""

import argparse
import itertools
import random
import signal
import statistics
import tempfile
import threading
import time
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import httpx2
import psutil
from sklearn.datasets import load_wine

from benchmarks.soak_clients import BAD_CLIENTS, PatientClient
from foldwise.store.database import Database
from foldwise.store.queue import LEASE_SECONDS
from tests.jobs.slow import ENDLESS, PATIENT, answer, busy_workers
from tests.server import IRIS, Server, eventually, ok

PARTS = ["kills", "memory", "reactions"]
USERS = 2
WINE = load_wine(as_frame=True).frame
ROWS = {"rows": WINE.drop(columns="target").iloc[::20].to_dict("records")}
JOBS = [
    PATIENT | {"param_grid": {"max_iter": {"range": [200, 206]}}},
    {"estimator": "RandomForestClassifier", "param_grid": {"n_estimators": [20, 80, 160]}},
    {"param_grid": {"n_neighbors": {"range": [1, 30]}}, "search": {"kind": "bayes", "n_iter": 16}},
    {"estimator": "SVC", "param_grid": {"C": [0.1, 1, 10], "gamma": [0.01, 0.1]}, "nested_cv": 3},
    {"param_grid": {"n_neighbors": {"range": [1, 30]}}, "search": {"kind": "race"}},
]


@dataclass
class Acknowledged:
    """Everything that got a 2xx, and anything that went wrong."""

    datasets: list = field(default_factory=list)
    outcomes: dict = field(default_factory=dict)  # by number: the job's id, and its `outcome`
    deleted: list = field(default_factory=list)  # paths
    sent_again: list = field(default_factory=list)  # jobs with a fit that was killed three times
    abuses: list = field(default_factory=list)
    faults: list = field(default_factory=list)


def table(number):
    return WINE.sample(frac=1, random_state=number)


def spec(number, dataset):
    return IRIS | JOBS[number % len(JOBS)] | {"dataset": dataset, "seed": number}


def outcome(server, job):
    """All that an interruption must not change."""
    labels = ok(server.http.post(f"/models/{job['model_id']}/predict", json=ROWS))["predictions"]
    return answer(server, job), job["nested_score"], labels


def use(client, seen, number):
    """Upload, tune and predict; and one time in three, delete it all."""
    dataset = client.create("/datasets", content=table(number).to_csv(index=False))
    job = client.tune(spec(number, dataset["id"]))
    found = outcome(client, job)
    if number % 3 == 2:
        paths = [f"/models/{job['model_id']}", f"/jobs/{job['id']}", f"/datasets/{dataset['id']}"]
        seen.deleted += map(client.remove, paths)
        seen.outcomes[number] = None, found
    else:
        seen.datasets.append(dataset)
        seen.outcomes[number] = job["id"], found


def abuse(client, seen, number):
    bad = BAD_CLIENTS[number % len(BAD_CLIENTS)]
    bad(client)
    seen.abuses.append(bad.__name__)
    time.sleep(0.5)


def repeat(action, url, seen, numbers, stop, at_least):
    with closing(PatientClient(url, seen.sent_again)) as client:
        for done in itertools.count():
            if stop.is_set() and done >= at_least:
                return
            try:
                action(client, seen, next(numbers))
            except Exception as error:
                seen.faults.append(f"{action.__name__}: {error!r}")


def kill_at_random(server, kills, rng):
    """Returns the server's memory before each kill that hit it."""
    memory = []
    for _ in range(kills):
        time.sleep(rng.uniform(0.2, 1.4))
        if rng.random() < 1 / 3:
            memory.append(psutil.Process(server.pid).memory_info().rss / 2**20)
            with closing(Database(str(server.settings["db"]))) as db:
                server.kill()
                killed = time.time()
                server.start()
                # Ending the dead server's leases saves waiting for them.
                with db.write() as session:
                    session.connection().exec_driver_sql(
                        "UPDATE jobs SET lease_until = 0 WHERE lease_until < ?",
                        (killed + LEASE_SECONDS,),
                    )
        else:
            with suppress(psutil.NoSuchProcess):
                rng.choice(eventually(server.workers)).kill()
    return memory


def compare(server, calm, seen):
    """Check all that was acknowledged against a server that nobody killed."""
    lost = sum(server.http.get(f"/datasets/{d['id']}").json() != d for d in seen.datasets)
    different = 0
    for number, (job_id, found) in seen.outcomes.items():
        expected = outcome(calm, calm.tune(**spec(number, calm.upload(table(number))["id"])))
        different += found != expected
        lost += job_id is not None and outcome(server, server.job(job_id)) != found
    with closing(Database(str(server.settings["db"]))) as db, db.read() as session:
        verdict = session.connection().exec_driver_sql("PRAGMA integrity_check").scalar()
    return {
        "lost": lost,
        "undeleted": sum(server.http.get(path).status_code != 404 for path in seen.deleted),
        "stuck": sum(
            ok(server.http.get("/jobs", params={"status": status}))["total"]
            for status in ("queued", "running")
        ),
        "different": different,
        "bad replies": len(seen.faults),
        "corrupt": int(verdict != "ok"),
    }


def soak(server, folder, kills, seed):
    """Print what happened, and return whether anything went wrong."""
    seen, stop, numbers = Acknowledged(), threading.Event(), itertools.count()
    roles = [(use, numbers, 3)] * USERS + [(abuse, itertools.count(), len(BAD_CLIENTS))]
    clients = [
        threading.Thread(target=repeat, args=(action, server.url, seen, own, stop, at_least))
        for action, own, at_least in roles
    ]
    for client in clients:
        client.start()
    try:
        began = time.perf_counter()
        memory = kill_at_random(server, kills, random.Random(seed))
        seconds = time.perf_counter() - began
    finally:
        stop.set()
        for client in clients:
            client.join()
    with Server(Path(folder, "calm"), workers=2) as calm:
        faults = compare(server, calm, seen)
    print(f"{kills} kills in {seconds:.0f} s, {len(memory)} of them of the server")
    print(f"{len(seen.outcomes)} jobs, {len(seen.deleted)} deletes, {len(seen.abuses)} bad clients")
    print(f"{len(seen.sent_again)} jobs sent again after a fit was killed three times")
    print(faults, *seen.faults[:5], sep="\n")
    halves = (memory[: len(memory) // 2], memory[len(memory) // 2 :])
    print("server MB, first and second half:", [round(statistics.median(h or [0])) for h in halves])
    return any(faults.values())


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


def is_idle(worker):
    try:
        return worker.cpu_percent(0.02) < 10
    except psutil.NoSuchProcess:  # cancelling has killed it
        return True


def reaction_times(server):
    job = server.submit(**ENDLESS)["id"]

    def fitting():
        return busy_workers(server) == 2

    eventually(fitting)
    others = [server.submit(**ENDLESS, seed=seed)["id"] for seed in range(1, 20)]
    times = {}
    for seed, (when, rest) in enumerate([("just sent", 0), ("20 s old", 20)]):
        time.sleep(rest)
        tune = partial(server.tune, seed=100 + seed)
        times[f"nine fits beside 20 endless jobs, {when}"] = seconds_until(tune, lambda: True)
    for other in others:
        ok(server.http.post(f"/jobs/{other}/cancel"))
    times["SIGTERM to exit"] = seconds_until(lambda: server.stop(signal.SIGTERM), lambda: True)
    times["start to resumed, after SIGTERM"] = seconds_until(server.start, fitting)
    server.kill()
    times["start to resumed, after kill -9"] = seconds_until(server.start, fitting)
    times["cancel to idle workers"] = seconds_until(
        lambda: server.http.post(f"/jobs/{job}/cancel"),
        lambda: all(map(is_idle, eventually(server.workers))),
    )
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--part", choices=PARTS, help="by default, all of them")
    options = parser.parse_args()
    parts, failed = [options.part] if options.part else PARTS, False
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder, "a"), workers=2) as server:
        server.settings["port"] = httpx2.URL(server.url).port
        if "kills" in parts:
            failed = soak(server, folder, options.kills, options.seed)
        if "memory" in parts:
            print("server and workers MB, every 250 jobs:", memory_over_many_jobs(server))
        if "reactions" in parts:
            print("seconds:", reaction_times(server))
    raise SystemExit(failed)


if __name__ == "__main__":
    main()
