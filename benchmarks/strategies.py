"""The searches other than the full grid, each beside its peers.

python -m benchmarks.strategies [--part sklearn|bayes|simulation|race] [--quick]

`sklearn` times random and halving searches beside scikit-learn's, and exits with 1 if an answer
differs. `bayes` compares Bayesian with random search. `simulation` counts the fits that a race
saves and the winners that it misses, and needs no clock. `race` times it beside the full grid.
"""

import argparse
import os
import sys
import tempfile
import time
import warnings
from statistics import geometric_mean, median

import numpy as np
from scipy.stats import binomtest
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.model_selection import HalvingGridSearchCV, RandomizedSearchCV

from benchmarks import racing
from foldwise.jobs.compiling import compile_all
from foldwise.problem.prepare import prepare
from foldwise.schemas.spec import JobSpec
from foldwise.settings import Settings
from foldwise.tables.samples import sample
from tests.server import Server, ok

PARTS = ["sklearn", "bayes", "simulation", "race"]
TARGET = 2.0
HALVING = {"kind": "halving", "factor": 3}
NEIGHBOURS = {"n_neighbors": {"range": [1, 31]}, "weights": ["uniform", "distance"], "p": [1, 2]}
KERNEL = {"C": {"loguniform": [1e-3, 1e4]}, "gamma": {"loguniform": [1e-6, 10]}}
TREE = {
    "max_depth": {"randint": [1, 21]},
    "min_samples_leaf": {"randint": [1, 51]},
    "max_features": {"uniform": [0.05, 1]},
    "criterion": ["gini", "entropy"],
}
BOOSTING = {
    "learning_rate": {"loguniform": [0.003, 1]},
    "max_leaf_nodes": {"randint": [2, 17]},
    "min_samples_leaf": {"randint": [5, 81]},
    "max_iter": [50],
}


def spec(dataset: str, estimator: str, param_grid: dict, search: dict | None = None) -> dict:
    fields = {"dataset": dataset, "estimator": estimator, "param_grid": param_grid}
    return fields | {"target": "target", "search": search}


def drawn(n_iter: int, kind: str = "random") -> dict:
    return {"kind": kind, "n_iter": n_iter}


BESIDE_SKLEARN = [
    spec("breast_cancer", "KNeighborsClassifier", NEIGHBOURS, drawn(40)),
    spec("diabetes", "Ridge", {"alpha": {"loguniform": [1e-3, 1e3]}}, drawn(60)),
    spec("wine", "RandomForestClassifier", {"n_estimators": {"randint": [10, 150]}}, drawn(10)),
    spec("breast_cancer", "SVC", KERNEL, drawn(30)),
    spec("digits", "KNeighborsClassifier", NEIGHBOURS, HALVING),
    spec("diabetes", "Ridge", {"alpha": {"logspace": [-3, 3, 60]}}, HALVING),
    spec("digits", "SVC", {"C": {"logspace": [-1, 3, 9]}, "gamma": [0.001, 0.01, 0.1]}, HALVING),
]
CONTESTS = [
    spec("wine", "SVC", KERNEL),
    spec("breast_cancer", "SVC", KERNEL),
    spec("diabetes", "SVR", KERNEL | {"epsilon": {"loguniform": [0.1, 100]}}),
    spec("breast_cancer", "DecisionTreeClassifier", TREE),
    spec("digits", "DecisionTreeClassifier", TREE),
    spec("diabetes", "HistGradientBoostingRegressor", BOOSTING),
]
TINY = [
    spec("iris", "KNeighborsClassifier", {"n_neighbors": [1, 2, 3, 4]}, search) | {"cv": 2}
    for search in (drawn(3), HALVING)
]


def over_http(server: Server, request: dict) -> tuple[float, dict, list[float]]:
    """Seconds, the job and its mean scores. It is then deleted, so that no cell is reused."""
    started = time.perf_counter()
    job = ok(server.http.post("/jobs", json=request, params={"wait": 300}), 202)
    seconds = time.perf_counter() - started
    assert job["status"] == "succeeded" and not job["progress"]["reused"], job
    items = server.results(job["id"], limit=1000)
    ok(server.http.delete(f"/models/{job['model_id']}"), 204)
    ok(server.http.delete(f"/jobs/{job['id']}"), 204)
    return seconds, job, [next(iter(item["scores"].values()))["mean"] for item in items]


def in_sklearn(request: dict) -> tuple[float, int, np.ndarray]:
    """Seconds for the stock search and its refit on every core, its winner and its mean scores."""
    problem = prepare(JobSpec(**request), sample(request["dataset"]), Settings())
    grid = {
        problem.space.path(key): values if isinstance(values, list) else values.frozen()
        for key, values in problem.space.grids[0].items()
    }
    options = dict(request["search"], cv=problem.cv, random_state=0, n_jobs=-1)
    kind = RandomizedSearchCV if options.pop("kind") == "random" else HalvingGridSearchCV
    search = kind(problem.search_data.estimator, grid, return_train_score=False, **options)
    started = time.perf_counter()
    search.fit(problem.train.X, problem.train.y)
    return time.perf_counter() - started, search.best_index_, search.cv_results_["mean_test_score"]


def beside_sklearn(server: Server, request: dict, repeats: int) -> bool:
    """Print the median times. Returns whether the answers agree."""
    ours = [over_http(server, request) for _ in range(repeats)]
    theirs = [in_sklearn(request) for _ in range(repeats)]
    (_, job, means), (_, winner, expected) = ours[0], theirs[0]
    agree = (job["best_index"], len(means)) == (winner, len(expected)) and np.allclose(
        np.array(means, dtype=float), expected, rtol=0, atol=1e-9, equal_nan=True
    )
    own, stock = (median(run[0] for run in runs) for runs in (ours, theirs))
    print(
        f"{request['search']['kind']:8}{title(request):42}{own:9.3f}{stock:9.3f}{stock / own:7.1f}x"
        f"  {'met' if stock / own >= TARGET else 'MISSED':7}{'equal' if agree else 'DIFFERENT'}"
    )
    return agree


def contest(server: Server, request: dict, budget: int, seeds: int) -> np.ndarray:
    """Print both kinds' means. Returns the lead of bayes by seed: in CV, and on the hold-out."""
    scores = np.empty((2, seeds, 2))
    for at, kind in enumerate(("bayes", "random")):
        for seed in range(seeds):
            changes = {"search": drawn(budget, kind), "seed": seed, "cv": 3}
            job = over_http(server, request | changes)[1]
            scores[at, seed] = job["best_score"], job["holdout_score"]
    lead, means = (scores[0] - scores[1]).round(12), scores.mean(axis=1)
    parts = (f"{means[0, i]:9.4f}{means[1, i]:9.4f}{tally(lead[:, i]):>10}" for i in range(2))
    print(f"{title(request):42}{''.join(parts)}")
    return lead


def title(request: dict) -> str:
    return f"{request['dataset']}, {request['estimator']}"


def tally(lead: np.ndarray) -> str:
    return f"{(lead > 0).sum()}/{(lead == 0).sum()}/{(lead < 0).sum()}"


def compare_searches(server: Server, contests: list[dict], budget: int, seeds: int) -> None:
    print(f"\nMeans over {seeds} seeds of {budget} candidates, and wins/ties/losses of bayes.")
    print(f"{'':42}{'best in cross-validation':>28}{'on the hold-out':>28}")
    print(" " * 42 + f"{'bayes':>9}{'random':>9}{'w/t/l':>10}" * 2)
    leads = np.concatenate([contest(server, request, budget, seeds) for request in contests])
    for name, lead in zip(("Cross-validation", "Hold-out"), leads.T, strict=True):
        p = binomtest((lead > 0).sum(), (lead != 0).sum()).pvalue if lead.any() else 1.0
        print(f"{name}: {tally(lead)}, mean lead {lead.mean():+.4f}, sign test p = {p:.2g}")


def time_races(server: Server, quick: bool) -> None:
    """From POST to succeeded, refit included."""
    print(f"\n{'Seconds':42}{'folds':>6}{'grid':>9}{'race':>9}{'ratio':>8}{'fewer fits':>12}")
    table = server.upload(racing.made_table(300 if quick else 4000, seed=0))["id"]
    for folds, target in racing.TARGETS.items():
        ratios = []
        for estimator, grid in racing.UNSHARED[: 1 if quick else None]:
            request = spec(table, estimator, grid, {"kind": "grid"}) | {"cv": folds}
            (full, whole, _), (raced, job, means) = (
                over_http(server, request | {"search": {"kind": kind}}) for kind in ("grid", "race")
            )
            ratios.append(full / raced)
            saved = whole["progress"]["total"] / job["progress"]["total"]
            lost = whole["best_score"] - means[job["best_index"]]
            print(
                f"{estimator:42}{folds:6}{full:9.2f}{raced:9.2f}{ratios[-1]:7.1f}x{saved:11.1f}x"
                f"  score lost: {lost:.4f}"
            )
        print(f"Geometric mean {geometric_mean(ratios):.1f}x; the target is {target:g}x.")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to see that it runs")
    parser.add_argument("--part", choices=PARTS, help="by default, all of them")
    options = parser.parse_args()
    quick, parts = options.quick, [options.part] if options.part else PARTS
    os.environ["PYTHONWARNINGS"] = "ignore"  # for scikit-learn's workers
    warnings.simplefilter("ignore")
    sys.stdout.reconfigure(line_buffering=True)
    if "simulation" in parts:
        racing.simulate(quick)
    if parts == ["simulation"]:
        return 0
    agreed = []
    compile_all()  # or the first searches would be timed beside the compiler
    with tempfile.TemporaryDirectory() as folder, Server(folder) as server:
        over_http(server, TINY[0])  # both sides start their workers
        if "sklearn" in parts:
            in_sklearn(TINY[0])
            print(f"Seconds on {os.cpu_count()} cores. The target is {TARGET:g}x with shared work.")
            print(f"{'':50}{'foldwise':>9}{'sklearn':>9}{'ratio':>8}")
            requests = TINY if quick else BESIDE_SKLEARN
            agreed = [beside_sklearn(server, each, 1 if quick else 3) for each in requests]
        if "bayes" in parts:
            compare_searches(server, *((CONTESTS[:1], 10, 1) if quick else (CONTESTS, 32, 6)))
        if "race" in parts:
            time_races(server, quick)
    return 0 if all(agreed) else 1


if __name__ == "__main__":
    sys.exit(main())
