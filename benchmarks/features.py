"""Every feature through HTTP, the client and the command line, on usual and tenfold inputs.

python -m benchmarks.features [--quick] [--only WORD] [--cpu]

A figure is the median of three runs, or of fewer once they have taken a second. The server keeps
plots, importances and out-of-fold predictions, so the request that makes one is timed apart, as
"first". The automatic search is given a fixed budget: what it takes beyond that is overhead.
"""

import argparse
import itertools
import logging
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import psutil
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sqlalchemy import insert

from foldwise.client import Client
from foldwise.store.database import Database
from foldwise.store.tables import JobRow, new_id
from tests.server import COMMAND, Server, environment, ok

SIZES = {"usual": (10_000, 1_000), "tenfold": (100_000, 10_000)}  # rows; candidates and jobs
QUICK = {"quick": (300, 20)}
AUTO_SECONDS = 4
LOGISTIC = {"target": "left", "estimator": "LogisticRegression"}
GRID = LOGISTIC | {"param_grid": {"C": [0.1, 1, 10]}, "cv": 3}
GRID_FLAGS = ("--target", "left", "--estimator", "LogisticRegression", "--grid", "C=0.1,1,10")
COSTS = {"false_positive": 1, "false_negative": 4}


class Feature(NamedTuple):
    """One thing to do, and how each interface does it, if it can."""

    name: str
    http: Callable | None = None
    client: Callable | None = None
    command: Callable | None = None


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


def customers(rows):
    """The table with an id column, as a file to be scored has."""
    return table(rows).rename_axis("id").reset_index()


def milliseconds(action, repeats, clock=time.perf_counter, enough=float("inf")):
    """The median of `repeats` runs, or of fewer once they have taken `enough` seconds."""
    times = []
    while len(times) < repeats and sum(times) < enough:
        started = clock()
        action()
        times.append(clock() - started)
    return round(1000 * statistics.median(times))


def processor_seconds():
    """What this process, the server, its workers and the commands have used so far."""
    used = 0
    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            used += sum(process.cpu_times()[:4])
    return used


def copy_job(server, job_id, copies):
    """Fill the list of jobs in the database, which is quicker than running them."""
    with closing(Database(str(server.settings["db"]))) as db, db.write() as session:
        row = session.get(JobRow, job_id).model_dump()
        ids = (new_id("job") for _ in range(copies))
        rows = [row | {"id": id, "document": row["document"].replace(job_id, id)} for id in ids]
        session.execute(insert(JobRow), rows)


class Features:
    """A server with a table, jobs and models. Each public method yields a group of features."""

    def __init__(self, server, rows, many):
        self.server, self.client, self.many = server, Client(server.url), many
        self.frame, self.path = customers(rows), server.folder / "table.csv"
        self.frame.to_csv(self.path, index=False)
        self.dataset = server.upload(self.path.read_bytes())["id"]
        job = server.tune(dataset=self.dataset, **GRID, name="benchmark", tags={"team": "risk"})
        self.job, self.model = job["id"], job["model_id"]
        self.new = partial(next, itertools.count(1))  # a new seed keeps a job from reusing scores

    def __iter__(self):
        groups = self.datasets, self.searches, self.results, self.predictions, self.upkeep
        return itertools.chain.from_iterable(group() for group in groups)

    def datasets(self):
        client, path, dataset = self.client, self.path, self.dataset
        yield Feature("help", command=self._command("--help"))
        yield Feature(
            "upload",
            self._send("/datasets"),
            partial(client.upload, path),
            self._command("datasets", "upload", path),
        )
        yield Feature("upload a DataFrame", client=partial(client.upload, self.frame))
        yield Feature(
            "read the file again",
            self._post(f"/datasets/{dataset}/reread", types="town:text"),
            partial(client.reread, dataset, types=["town:text"]),
            self._command("datasets", "reread", dataset, "--types", "town:text"),
        )
        yield Feature("preview", self._get(f"/datasets/{dataset}/rows"))
        yield Feature(
            "check a job",
            self._post("/jobs/check", GRID | {"dataset": dataset}),
            partial(client.check, dataset, **GRID),
            self._command("tune", dataset, *GRID_FLAGS, "--cv", 3, "--check"),
        )

    def searches(self):
        client, dataset, model = self.client, self.dataset, self.model
        yield self._search("tune, 9 fits", GRID, GRID_FLAGS)
        yield self._search(
            "race, 9 candidates",
            GRID | {"param_grid": {"C": {"logspace": [-5, 0, 9]}}, "search": {"kind": "race"}},
            (*GRID_FLAGS[:4], "--grid", "C=logspace:-5,0,9", "--search", "race"),
        )
        yield self._search(
            f"automatic search of {AUTO_SECONDS} s",
            {"target": "left", "estimator": "auto", "param_grid": {}, "time_limit": AUTO_SECONDS},
            ("--target", "left", "--time-limit", AUTO_SECONDS),
        )
        yield self._pipeline()
        yield Feature(
            "retrain",
            self._job(f"/models/{model}/retrain", {"dataset": dataset, "search": False}),
            partial(client.retrain, model, dataset, search=False, progress=False),
            self._command("models", "retrain", model, dataset, "--no-search"),
        )

    def results(self):
        client, job = self.client, self.job
        predictions = self._get(f"/jobs/{job}/predictions", probabilities=True, format="csv")
        yield Feature("first: out-of-fold predictions", predictions)
        yield Feature(
            "out-of-fold predictions",
            predictions,
            partial(client.out_of_fold, job, probabilities=True),
            self._command("jobs", "predictions", job, "--probabilities"),
        )
        yield Feature("first: importances", importances := self._get(f"/jobs/{job}/importances"))
        yield Feature(
            "importances",
            importances,
            partial(client.importances, job),
            self._command("jobs", "importances", job),
        )
        yield Feature(
            "thresholds",
            self._get(f"/jobs/{job}/thresholds", **COSTS),
            partial(client.thresholds, job, **COSTS),
            self._command("jobs", "thresholds", job, "--false-positive=1", "--false-negative=4"),
        )

        def threshold():
            return self.new() / 1000

        yield Feature(
            "a model at a threshold",
            lambda: self._job(f"/jobs/{job}/models", {"threshold": threshold()})(),
            lambda: client.refit(job, threshold=threshold(), progress=False),
            self._command("jobs", "refit", job, "--threshold", threshold),
        )
        for plot in ("score-C", "threshold", "calibration", "partial_dependence"):
            yield Feature(f"first: the plot {plot}", self._get(f"/jobs/{job}/plots/{plot}.svg"))
        yield Feature(
            "a plot",
            self._get(f"/jobs/{job}/plots/threshold.svg"),
            partial(client.plot, job, "threshold"),
            self._command("jobs", "plot", job, "threshold", self._new_file),
        )
        yield Feature(
            "script",
            self._get(f"/models/{self.model}/script"),
            partial(client.model_script, self.model),
            self._command("models", "script", self.model),
        )
        grid = {"alpha": {"logspace": [-3, 3, self.many]}}
        wide = self.server.tune(dataset="diabetes", estimator="Ridge", param_grid=grid, cv=5)["id"]
        yield Feature(
            "many candidates: the leaders",
            self._get(f"/jobs/{wide}/results", sort="rank", limit=10),
            partial(client.candidates, wide, sort="rank", limit=10),
            self._command("jobs", "show", wide),
        )
        yield Feature(
            "many candidates: all results",
            self._get(f"/jobs/{wide}/results", format="csv"),
            partial(client.results, wide),
            self._command("jobs", "results", wide),
        )
        plot = self._get(f"/jobs/{wide}/plots/score-alpha.svg")
        yield Feature("first: a plot of many candidates", plot)

    def predictions(self):
        client, model, path = self.client, self.model, self.path
        row = ok(self.server.http.get(f"/models/{model}"))["example"]
        for name, options in (("predict", {}), ("explain", {"explain": True})):
            one = self._post(f"/models/{model}/predict", {"rows": [row], **options})
            yield Feature(f"first: {name} one row", one)
            yield Feature(f"{name} one row", one, partial(client.predict, model, row, **options))
        yield self._predict("predict the file", model, path)
        yield self._predict("predict the file, keeping ids", model, path, keep="id")
        yield Feature(
            "predict a DataFrame", client=partial(client.predict_frame, model, self.frame)
        )
        submission = self._command("predict", model, path, "--keep", "id", "--submission")
        yield Feature("write a submission", command=submission)
        self.frame[::10].to_csv(tenth := self.server.folder / "tenth.csv", index=False)
        yield self._predict("explain a tenth of the file", model, tenth, explain=True)
        tune = partial(self.server.tune, dataset=self.dataset, param_grid={})
        regressor = tune(target="x0", estimator="Ridge")["model_id"]
        first = self._send(f"/models/{regressor}/predict", tenth, interval=0.9)
        yield Feature("first: intervals for a tenth of the file", first)
        yield self._predict("intervals for the file", regressor, path, interval=0.9)
        for verb, words in (("score", ["score"]), ("drift", ["models", "drift"])):
            yield Feature(
                f"{verb} of the file",
                self._send(f"/models/{model}/{verb}"),
                partial(getattr(client, verb), model, path),
                self._command(*words, model, path),
            )
        yield Feature(
            "drift of recent requests",
            self._get(f"/models/{model}/drift"),
            partial(client.drift, model),
            self._command("models", "drift", model),
        )
        other = tune(**LOGISTIC, params={"C": 0.001})["model_id"]
        yield Feature(
            "compare two models on the file",
            self._send(f"/models/{model}/compare", **{"with": other}),
            partial(client.compare, model, other, path),
            self._command("models", "compare", model, path, "--with", other),
        )
        following = partial(next, itertools.cycle([model, other]))
        yield Feature(
            "switch an alias",
            lambda: ok(self.server.http.put("/aliases/live", json={"model_id": following()})),
            lambda: client.set_alias("live", following()),
            self._command("aliases", "set", "live", following),
        )

    def upkeep(self):
        client, server, model = self.client, self.server, self.model
        copy_job(server, self.job, self.many)
        yield Feature("many jobs: list", self._get("/jobs"), client.jobs, self._command("jobs"))
        yield Feature(
            "many jobs: find by tag",
            self._get("/jobs", tag="team:risk"),
            partial(client.jobs, tags={"team": "risk"}),
            self._command("jobs", "list", "--tag", "team=risk"),
        )
        yield Feature(
            "download",
            self._get(f"/models/{model}/download"),
            partial(client.pipeline, model),
            self._command("models", "download", model, self._new_file),
        )
        database = "--db", server.settings["db"]
        yield Feature("check every model", command=self._command("models", "check", *database))
        yield Feature("backup", command=self._command("backup", self._new_file, *database))
        yield Feature("first: restart", lambda: (server.stop(), server.start()))

    def _search(self, name, spec, flags):
        spec = spec | {"cv": 3}
        return Feature(
            name,
            lambda: self.server.tune(dataset=self.dataset, **spec, seed=self.new()),
            lambda: self.client.tune(self.dataset, **spec, seed=self.new(), progress=False),
            self._command("tune", self.dataset, *flags, "--cv", 3, "--seed", self.new),
        )

    def _pipeline(self):
        """A notebook's search and DataFrame, beside the JSON that it becomes on a stored table."""
        columns = make_column_transformer(
            (StandardScaler(), ["x0", "x1", "x2"]),
            (OneHotEncoder(handle_unknown="ignore"), ["plan", "town"]),
        )
        pipeline = make_pipeline(columns, LogisticRegression())
        search = GridSearchCV(pipeline, {"logisticregression__C": [0.1, 1, 10]}, cv=3)
        fields = {"target": "left", "estimator": search}
        spec = self.client.check(self.dataset, **fields).spec.model_dump(mode="json")
        return Feature(
            "a notebook's pipeline",
            lambda: self._job("/jobs", spec | {"seed": self.new()})(),
            lambda: self.client.tune(self.frame, **fields, seed=self.new(), progress=False),
        )

    def _predict(self, name, model, path, **options):
        """HTTP and the command give CSV, and the client a DataFrame."""
        flags = [f"--{key}" + ("" if on is True else f"={on}") for key, on in options.items()]
        return Feature(
            name,
            self._send(f"/models/{model}/predict", path, format="csv", **options),
            partial(self.client.predict_frame, model, path, **options),
            self._command("predict", model, path, *flags),
        )

    def _get(self, url, **query):
        return lambda: self.server.http.get(url, params=query).raise_for_status()

    def _post(self, url, body=None, **query):
        return lambda: self.server.http.post(url, json=body, params=query).raise_for_status()

    def _send(self, url, path=None, **query):
        content = (path or self.path).read_bytes()
        return lambda: self.server.http.post(url, content=content, params=query).raise_for_status()

    def _job(self, url, body):
        return lambda: self.server.finish(self._post(url, body)().json()["id"])

    def _command(self, *words):
        """A word that is a function is called afresh for each run."""

        def run():
            typed = [str(word() if callable(word) else word) for word in words]
            variables = environment(url=self.server.url)
            done = subprocess.run([COMMAND, *typed], env=variables, capture_output=True)
            assert done.returncode == 0, (typed, done.stderr.decode())

        return run

    def _new_file(self):
        return Path(self.server.folder, f"{self.new()}.svg")


def cell(times):
    return " / ".join(f"{each:,}" for each in times if each is not None)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to see that it works")
    parser.add_argument("--only", nargs="+", default=[""], metavar="WORD", help="in their names")
    parser.add_argument("--cpu", action="store_true", help="count processor time, not the clock")
    options = parser.parse_args()
    logging.disable(logging.WARNING)  # the client's, about towns that a model has not seen
    clock = processor_seconds if options.cpu else time.perf_counter
    sizes, measured = QUICK if options.quick else SIZES, {}
    for size, (rows, many) in sizes.items():
        print(f"\n{size}: {rows:,} rows, {many:,} candidates or jobs. HTTP, client, command; ms.")
        with tempfile.TemporaryDirectory() as folder, Server(folder) as server:
            for name, *actions in Features(server, rows, many):
                is_wanted = any(word in name for word in options.only)
                if not is_wanted or (options.cpu and "restart" in name):  # which resets the counts
                    continue
                repeats = 1 if options.quick or name.startswith("first") else 3
                times = [each and milliseconds(each, repeats, clock, enough=1) for each in actions]
                measured.setdefault(name, []).append(times)
                print(f"{name:42}", *(f"{cell([each]):>8}" for each in times), flush=True)
    print(f"\n| Milliseconds, {' / '.join(sizes)} | HTTP | Client | Command line |")
    print("|---|---|---|---|")
    for name, by_size in measured.items():
        print(f"| {name} | {' | '.join(map(cell, zip(*by_size, strict=True)))} |")


if __name__ == "__main__":
    main()
