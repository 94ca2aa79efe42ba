"""Every feature through HTTP, the client and the command line, on usual and tenfold inputs.

python -m benchmarks.features
"""

import statistics
import subprocess
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd

from foldwise.client import Client
from foldwise.schemas.jobs import Job
from foldwise.store import jobs
from foldwise.store.migrate import open_database
from foldwise.store.tables import new_id
from tests.server import COMMAND, Server, environment, ok

SIZES = {"usual": (20_000, 1_000), "tenfold": (200_000, 10_000)}  # rows; candidates and jobs


def table(rows):
    rng = np.random.default_rng(rows)
    frame = pd.DataFrame(rng.normal(size=(rows, 10)).round(4)).add_prefix("x")
    for name, levels in (("plan", 4), ("region", 12), ("town", 300)):
        frame[name] = np.char.add(name, rng.integers(levels, size=rows).astype(str))
    frame["joined"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(
        rng.integers(1500, size=rows), "D"
    )
    signal = frame["x0"] + frame["x1"] * (frame["plan"] == "plan1") + rng.normal(size=rows)
    return frame.assign(left=np.where(signal > 0.7, "yes", "no"))


def milliseconds(action, repeats):
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        action()
        times.append(time.perf_counter() - started)
    return round(1000 * statistics.median(times))


def copy_job(server, job, copies):
    """Fill the list of jobs through the store, which is quicker than running them."""
    with closing(open_database(str(server.settings["db"]))) as db:
        for _ in range(copies):
            jobs.add(db, Job(**job | {"id": new_id("job")}), None, "", 1)


def features(server, folder, rows, many):
    """Each feature's name, and its action through HTTP, the client and the command line."""
    http, client, path = server.http, Client(server.url), folder / "table.csv"
    table(rows).to_csv(path, index=False)
    dataset = server.upload(path.read_bytes())["id"]
    spec = {"target": "left", "estimator": "LogisticRegression", "param_grid": {"C": [0.1, 1, 10]}}
    job = server.tune(dataset=dataset, **spec, cv=5)
    model, seeds = job["model_id"], iter(range(1, 1000))
    grid = {"alpha": {"logspace": [-3, 3, many]}}
    wide = server.tune(dataset="diabetes", estimator="Ridge", param_grid=grid, cv=5)["id"]
    copy_job(server, job, many)

    def get(url):
        return lambda: http.get(url).raise_for_status()

    def send(url):
        return lambda: http.post(url, content=path.read_bytes()).raise_for_status()

    def command(*words, **settings):
        variables = environment(url=server.url, **settings)
        return lambda: subprocess.run(
            [COMMAND, *(str(word() if callable(word) else word) for word in words)],
            env=variables,
            capture_output=True,
            check=True,
        )

    def fresh_file():
        return folder / f"{next(seeds)}.out"

    flags = ("--target", "left", "--estimator", "LogisticRegression", "--grid", "C=0.1,1,10")
    row = ok(http.get(f"/models/{model}"))["example"]
    yield "help", None, None, command("--help")
    yield (
        "upload",
        send("/datasets"),
        lambda: client.upload(path),
        command("datasets", "upload", path),
    )
    yield "preview", get(f"/datasets/{dataset}/rows"), None, None
    yield (
        "checks",
        lambda: ok(http.post("/jobs/check", json=spec | {"dataset": dataset})),
        None,
        None,
    )
    yield (
        "tune, 15 fits",
        lambda: server.tune(dataset=dataset, **spec, cv=5, seed=next(seeds)),
        lambda: client.tune(dataset, **spec, seed=next(seeds), progress=False),
        command("tune", dataset, *flags, "--seed", lambda: next(seeds)),
    )
    yield (
        "leaderboard of many candidates",
        get(f"/jobs/{wide}/results?sort=rank&limit=20"),
        lambda: client.candidates(wide, sort="rank", limit=20),
        command("jobs", "show", wide),
    )
    yield (
        "all results of many candidates",
        get(f"/jobs/{wide}/results?format=csv"),
        lambda: client.results(wide),
        command("jobs", "results", wide),
    )
    yield "list among many jobs", get("/jobs"), client.jobs, command("jobs", "list")
    for name, of in (("many candidates", wide), ("rows", job["id"])):
        plot = ok(http.get(f"/jobs/{of}/plots"))["items"][0]["name"]
        yield f"first: a plot ({name})", get(f"/jobs/{of}/plots/{plot}.svg"), None, None
    yield "first: predictions", get(f"/jobs/{job['id']}/predictions"), None, None
    yield "first: importances", get(f"/jobs/{job['id']}/importances"), None, None
    yield "script", get(f"/jobs/{job['id']}/script"), lambda: client.script(job["id"]), None
    yield (
        "predict one row",
        lambda: ok(http.post(f"/models/{model}/predict", json={"rows": [row]})),
        lambda: client.predict(model, row),
        None,
    )
    for verb in ("predict", "score"):
        yield (
            f"{verb} the file",
            send(f"/models/{model}/{verb}"),
            lambda verb=verb: getattr(client, verb)(model, path),
            command(verb, model, path),
        )
    yield (
        "download",
        get(f"/models/{model}/download"),
        lambda: client.pipeline(model),
        command("models", "download", model, fresh_file),
    )
    yield "backup", None, None, command("backup", fresh_file, db=server.settings["db"])
    yield "first: restart", lambda: (server.stop(), server.start()), None, None


def main():
    cells = {}
    for size, (rows, many) in SIZES.items():
        with tempfile.TemporaryDirectory() as folder, Server(folder) as server:
            for name, *actions in features(server, Path(folder), rows, many):
                repeats = 1 if name.startswith("first") else 3
                times = [action and milliseconds(action, repeats) for action in actions]
                cells.setdefault(name, []).append(times)
                print(size, name, times, flush=True)
    print("\n| Milliseconds, usual / tenfold | HTTP | Client | Command line |\n|---|---|---|---|")
    for name, (usual, tenfold) in cells.items():
        pairs = ["" if a is None else f"{a:,} / {b:,}" for a, b in zip(usual, tenfold, strict=True)]
        print(f"| {name} | {' | '.join(pairs)} |")


if __name__ == "__main__":
    main()
