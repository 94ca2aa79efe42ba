import ast
import runpy
import subprocess
import sys
from functools import partial

import joblib
import numpy as np
import pandas as pd
import pytest

from foldwise.catalogue.build import Builder
from foldwise.catalogue.registry import ENTRIES
from foldwise.reports.script import script
from foldwise.reports.source import PythonSource
from foldwise.schemas.datasets import Dataset
from foldwise.search.refit import refit
from foldwise.search.strategies import nested_scores
from foldwise.tables.parquet import to_parquet
from foldwise.tables.samples import sample
from tests.finished import evaluate, finish
from tests.made_tables import messy_table, numeric_table, problem_of, table_of

pytestmark = pytest.mark.filterwarnings("ignore")
RNG = np.random.default_rng(0)
EXTRA = {"g": RNG.integers(0, 12, 120), "w": RNG.uniform(0.2, 3, 120)}
BINARY, AMOUNTS = numeric_table(120, ("a", "b", "b"), **EXTRA), numeric_table(120, None, **EXTRA)
K, C = {"n_neighbors": {"range": [1, 14, 2]}}, {"C": [0.01, 1]}
DRAWN = {
    "C": {"loguniform": [0.01, 9]},
    "tol": {"uniform": [0.01, 0.1]},
    "degree": {"randint": [1, 4]},
}
TREE = {"estimator": "DecisionTreeClassifier", "params": {"max_depth": 2}}
COPIES = table_of(pd.concat([BINARY.frame, BINARY.frame[::2]]))
CALIBRATED = {"params": {"estimator": TREE, "cv": 3}, "scoring": "neg_brier_score"}
JOBS = {
    "copies, inner folds, nested": (
        COPIES,
        "CalibratedClassifierCV",
        CALIBRATED | {"nested_cv": 2, "holdout": {"size": 40}, "refit_on": "all"},
    ),
    "copies across groups": (
        table_of(COPIES.frame.assign(g=np.arange(180))),
        "GaussianNB",
        {"groups": "g", "duplicates": "together"},
    ),
    "inner folds by group": (messy_table(), "GaussianNB", {"groups": "visits"}),
    "inner folds in time": (BINARY, "CalibratedClassifierCV", CALIBRATED | {"order_by": "g"}),
    "a fold column": (BINARY, "GaussianNB", {"cv": {"kind": "predefined", "column": "g"}}),
    "a validation set": (
        BINARY,
        "GaussianNB",
        {"cv": {"kind": "predefined", "column": "g", "test": ["3", 4]}},
    ),
    "metrics with arguments": (
        BINARY,
        "TunedThresholdClassifierCV",
        {
            "scoring": [
                {"metric": "cost", "params": {"false_positive": 1, "false_negative": 4}},
                {"name": "f2", "metric": "fbeta_score", "params": {"beta": 2}},
            ]
        },
    ),
    "a quantile": (
        AMOUNTS,
        "XGBRegressor",
        {"params": {"objective": "reg:quantileerror", "quantile_alpha": 0.8, "n_estimators": 5}},
    ),
    "every column type": (
        messy_table(),
        "LogisticRegression",
        {"param_grid": C, "scoring": ["f1", "roc_auc"]},
    ),
    "labels with gaps": (
        table_of(
            BINARY.frame.assign(
                target=(BINARY.frame.target == "a").astype("boolean").mask(EXTRA["g"] == 3)
            )
        ),
        "GaussianNB",
        {"scoring": "f1"},
    ),
    "first class positive": (BINARY, "GaussianNB", {"scoring": ["roc_auc", "average_precision"]}),
    "groups, weights, nested": (
        BINARY,
        "LogisticRegression",
        {
            "param_grid": C,
            "groups": "g",
            "sample_weight": "w",
            "nested_cv": 2,
            "holdout": {"size": 30},
            "refit_on": "all",
        },
    ),
    "order": (AMOUNTS, "Ridge", {"order_by": "g", "scoring": "neg_mean_absolute_error"}),
    "random": (
        "iris",
        "SVC",
        {"param_grid": DRAWN, "search": {"kind": "random", "n_iter": 3}, "seed": 5},
    ),
    "bayes": (
        "iris",
        "SVC",
        {"param_grid": DRAWN, "search": {"kind": "bayes", "n_iter": 9}, "holdout": None},
    ),
    "halving": (
        BINARY,
        "KNeighborsClassifier",
        {"param_grid": K, "search": {"kind": "halving"}, "scoring": ["accuracy", "f1"]},
    ),
    "simplest": (
        "iris",
        "KNeighborsClassifier",
        {
            "param_grid": K,
            "select": "one_standard_error",
            "scoring": ["accuracy", "f1_macro"],
            "preprocessing": "none",
        },
    ),
    "swaps": (
        BINARY,
        "SVC",
        {
            "steps": [
                {
                    "name": "pick",
                    "estimator": "SelectKBest",
                    "params": {"score_func": "mutual_info_classif", "k": 2},
                }
            ],
            "param_grid": [C | {"pick": ["passthrough", {"estimator": "PCA"}]}, {"model": [TREE]}],
        },
    ),
    "keys that differ between LightGBM and XGBoost": (
        BINARY,
        "LGBMClassifier",
        {"param_grid": {"model": ["LGBMClassifier", "XGBClassifier"], "n_estimators": [3]}},
    ),
    "threshold": (
        BINARY,
        "TunedThresholdClassifierCV",
        {"params": {"estimator": TREE, "scoring": "f1", "cv": 2, "thresholds": 5}},
    ),
    "transformed target": (
        messy_table(task="regression"),
        "TransformedTargetRegressor",
        {"params": {"regressor": {"estimator": "Ridge"}, "func": "log"}, "features": ["size"]},
    ),
}


def written(table, problem, trials, folder):
    """The script's path and its argument."""
    id, table = (table, sample(table)) if isinstance(table, str) else ("data_1", table)
    fields = {
        "columns": table.columns,
        "read_as": table.read_as,
        "warnings": [],
        "created_at": None,
    }
    dataset = Dataset(id=id, name='"""\nname', rows=len(table.frame), **fields)
    (folder / "job.py").write_text(script(problem, dataset, trials), encoding="utf-8")
    (folder / "data_1.parquet").write_bytes(to_parquet(table.frame))
    return [str(folder / "job.py"), str(folder / "data_1.parquet")]


def run(argv, monkeypatch):
    monkeypatch.setattr(sys, "argv", argv)
    with joblib.parallel_config("sequential"):
        return runpy.run_path(argv[0])


@pytest.mark.parametrize("name", JOBS)
def test_the_script_gets_the_jobs_numbers(name, tmp_path, monkeypatch):
    table, estimator, fields = JOBS[name]
    problem = problem_of(table, estimator, **{"cv": 2} | fields)
    trials, job = finish(problem)
    got = run(written(table, problem, trials, tmp_path), monkeypatch)
    results, same = got["search"].cv_results_, partial(pytest.approx, abs=1e-12)
    for index, column in enumerate(key for key in results if key.startswith("mean_test_")):
        assert results[column].tolist() == same([trial.mean(index) for trial in trials])
    assert (got["search"].best_index_, got["best_score"]) == (job.best_index, same(job.best_score))
    assert got.get("holdout_scores", {}) == same(job.holdout_scores or {})
    nested = nested_scores(problem, partial(evaluate, problem))
    assert list(got.get("nested_scores", [])) == same(nested)
    served = refit(problem, job.best_params).pipeline.predict(problem.train.X)
    assert got["model"].predict(problem.train.X).tolist() == same(served.tolist())


@pytest.mark.parametrize("spelling", ["%d/%m/%Y", "%m/%d/%y", "%d %b %Y"])
def test_it_repeats_how_dates_were_spelt(spelling, tmp_path, monkeypatch):
    table = numeric_table(day=pd.date_range("2023-01-01", periods=60, freq="125h"))
    table.columns[-1].date_format = spelling
    problem = problem_of(table, "GaussianNB", cv=2)
    trials, job = finish(problem)
    got = run(written(table, problem, trials, tmp_path), monkeypatch)
    assert got["best_score"] == pytest.approx(job.best_score)


def test_it_runs_by_itself_and_imports_only_public_names(tmp_path, monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # starting workers would take most of the time
    problem = problem_of(BINARY, param_grid=K, cv=2)
    trials, job = finish(problem)
    path, _ = written(BINARY, problem, trials, tmp_path)
    done = subprocess.run([sys.executable, path], cwd=tmp_path, capture_output=True, text=True)
    assert f"best_score: {job.best_score}\n" in done.stdout, done.stderr
    text = (tmp_path / "job.py").read_text()
    assert "foldwise" not in text and "._" not in text and len(text.splitlines()) < 60


def test_users_text_stays_inside_literals(tmp_path, monkeypatch):
    odd = ['"""\nmarker = 1\n"""', "'); marker = 1 #", "甜\\", '{marker}"', "\u2028marker\r"]
    frame = numeric_table(120, odd[:2], **EXTRA).frame.drop(columns="g")
    table = table_of(frame.set_axis(odd, axis=1))
    problem = problem_of(
        table, "GaussianNB", target=odd[3], sample_weight=odd[4], scoring="f1", cv=2
    )
    trials, job = finish(problem)
    got = run(written(table, problem, trials, tmp_path), monkeypatch)
    assert (got["features"], got["best_score"]) == (odd[:3], pytest.approx(job.best_score))
    tree = ast.parse((tmp_path / "job.py").read_text(encoding="utf-8"))
    assert "marker" not in {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}


def test_the_source_of_every_catalogue_estimator_rebuilds_it():
    for name, entry in [(name, entry) for name, entry in ENTRIES.items() if entry.installed]:
        task = "regression" if entry.kind == "regressor" else "classification"
        members = [{"name": "m", "estimator": f"Dummy{entry.kind.title()}"}]
        params = {"estimators": members} if name.startswith(("Voting", "Stacking")) else {}
        built = Builder(task, 7, ["a", "b"], "a").estimator(name, params, entry.kind, "params")
        source, names = PythonSource(), {}
        statement = source.assign("rebuilt", built)
        exec(f"{source.imports()}\n{statement}", names)
        assert "._" not in source.imports()
        assert repr(names["rebuilt"].get_params()) == repr(built.get_params()), name
