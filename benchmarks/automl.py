"""`"estimator": "auto"` beside FLAML, H2O AutoML and AutoGluon, on the same cores and splits.

    python -m benchmarks.automl FOLDER [--budget 10] [--tables cars adult] [--systems foldwise h2o]

FOLDER holds the files that `automl_tables.py` names. Each system gets all the training rows, and
is scored on the test rows by ROC AUC (each class against the rest) or R². `foldwise_half` has half
the budget. Results are saved as they come, and a run skips those that its `--results` file has.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score, roc_auc_score

from benchmarks.automl_tables import REPORTED_ON, TABLES, split
from benchmarks.predict_peers import HERE, free_port
from tests.server import Server, ok

OURS = {"foldwise": 1.0, "foldwise_half": 0.5}
PEERS = ("flaml", "h2o", "autogluon")
METRICS = {"binary": "roc_auc", "multiclass": "roc_auc_ovr", "regression": "r2"}
CORES = len(os.sched_getaffinity(0))


def install(peer: str, environments: Path) -> Path:
    """The Python of a peer's environment, which has the libraries that the peer itself picks."""
    home, listed = environments / peer, HERE / f"requirements-{peer}.txt"
    python, stamp = home / "bin" / "python", home / "installed.txt"
    if not stamp.exists() or stamp.read_text() != listed.read_text():
        print(f"Installing {peer} in {home}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "-r", listed], check=True)
        stamp.write_text(listed.read_text())
    return python.absolute()


def run_peer(peer: str, tables: list[str], work: Path, args: argparse.Namespace) -> Iterator[dict]:
    plan = {"budget": args.budget, "seed": args.seed, "cores": CORES, "port": free_port()}
    plan |= {"metrics": METRICS, "tables": {name: TABLES[name].task for name in tables}}
    command = [install(peer, args.environments), HERE / "automl_peers.py", peer, json.dumps(plan)]
    options = {"cwd": work, "env": os.environ | {"DO_NOT_TRACK": "1"}, "stdout": subprocess.PIPE}
    with (
        (log := work / f"{peer}.log").open("w") as errors,
        subprocess.Popen(command, stderr=errors, **options) as process,
    ):
        yield from (json.loads(line) for line in process.stdout if line.startswith(b'{"table"'))
    if process.returncode:
        print(f"{peer} exited:\n{log.read_text()[-3000:]}", file=sys.stderr)


def run_ours(name: str, tables: list[str], work: Path, args: argparse.Namespace) -> Iterator[dict]:
    """The seconds run from sending the job to its success."""
    with Server(work / name, workers=CORES) as server:
        server.tune()  # the workers have started, as a peer has been imported
        for table in tables:
            task = TABLES[table].task
            dataset = server.upload((work / f"{table}.train.csv").read_bytes())
            spec = {"dataset": dataset["id"], "target": "target", "scoring": METRICS[task]}
            spec |= {"task": "regression" if task == "regression" else "classification"}
            spec |= {"time_limit": args.budget * OURS[name], "holdout": None, "seed": args.seed}
            started = time.perf_counter()
            job = server.finish(ok(server.http.post("/jobs", json=spec), 202)["id"])
            seconds = time.perf_counter() - started
            answers = server.http.post(
                f"/models/{job['model_id']}/predict",
                content=(work / f"{table}.test.csv").read_bytes(),
                params={"probabilities": task != "regression"},
                headers={"Content-Type": "text/csv", "Accept": "application/json"},
            )
            wanted = "predictions" if task == "regression" else "probabilities"
            np.save(work / f"{table}.{name}.npy", ok(answers)[wanted])
            yield {"table": table, "seconds": seconds, "cv_score": job["best_score"]}


def score(task: str, y: pd.Series, predicted: np.ndarray) -> float:
    if task == "regression":
        return r2_score(y, predicted)
    shares = predicted / predicted.sum(axis=1, keepdims=True)
    return roc_auc_score(y, shares[:, 1] if task == "binary" else shares, multi_class="ovr")


def report(results: list[dict]) -> None:
    """Means are over the tables on which every system has a score. Rank 1 is the best."""
    found = pd.DataFrame(results).pivot(index="table", columns="system")
    scores = found["score"].astype(float)
    common = scores.dropna()
    summary = {"mean score": common.mean(), "mean seconds": found["seconds"].astype(float).mean()}
    for name in [each for each in OURS if each in common] or ["the peers"]:
        rivals = common[[each for each in common if each == name or each in PEERS]]
        summary[f"mean rank, {name}"] = rivals.round(4).rank(axis=1, ascending=False).mean()
    print(pd.concat([scores, pd.DataFrame(summary).T]).round(4).to_string(na_rep=""))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--budget", type=float, default=10, help="seconds for each table")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(REPORTED_ON))
    parser.add_argument("--systems", nargs="+", choices=[*OURS, *PEERS], default=[*OURS, *PEERS])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--environments", type=Path, default=HERE.parent / ".peers")
    parser.add_argument("--results", type=Path, default=HERE.parent / ".peers" / "automl.jsonl")
    args = parser.parse_args()
    args.results.parent.mkdir(parents=True, exist_ok=True)
    args.results.touch()
    run = {"budget": args.budget, "seed": args.seed}
    saved = map(json.loads, args.results.read_text().splitlines())
    results = [r for r in saved if run.items() <= r.items() and r["table"] in args.tables]
    if OURS.keys() & set(args.systems):
        subprocess.run([sys.executable, "-m", "foldwise.jobs.compiling"], check=True)
    with TemporaryDirectory() as folder:
        work, truths = Path(folder), {}
        for table in args.tables:
            train, test = split(TABLES[table], args.folder, args.seed)
            truths[table] = test.pop("target")
            train.to_csv(work / f"{table}.train.csv", index=False)
            test.to_csv(work / f"{table}.test.csv", index=False)
        for system in args.systems:
            done = {result["table"] for result in results if result["system"] == system}
            if not (tables := [table for table in args.tables if table not in done]):
                continue
            for reply in (run_ours if system in OURS else run_peer)(system, tables, work, args):
                result = run | {"system": system, "score": None, "seconds": None} | reply
                if "error" not in reply:
                    table = reply["table"]
                    predicted = np.load(work / f"{table}.{system}.npy")
                    result["score"] = score(TABLES[table].task, truths[table], predicted)
                results.append(result)
                print(line := json.dumps(result), flush=True)
                with args.results.open("a") as file:
                    print(line, file=file)
    report(results)


if __name__ == "__main__":
    main()
