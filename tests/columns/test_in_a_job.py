"""Branches, and plans that differ by estimator, through whole jobs and their scripts."""

import ast

import pytest

from foldwise.jobs.result_cache import context_key
from tests.columns.test_branches import FRAME, IGNORE, TABLE, branch
from tests.finished import finish
from tests.made_tables import problem_of
from tests.reports.test_script import run, written
from tests.server import ok, problem

pytestmark = pytest.mark.filterwarnings("ignore")
ODD = "a = 1; marker()\n#"
BRANCHES = [
    branch(ODD, "visits", ("FunctionTransformer", {"func": "abs"}), "StandardScaler"),
    branch("class", "plan active", ("OneHotEncoder", IGNORE)),
    branch("as it is", "member"),
    branch("words", "review", "CountVectorizer"),
]
FUNCTIONS = {f"preprocessing__{ODD}__s0__func": ["log1p", "sqrt"]}
BOOSTER = {"estimator": "HistGradientBoostingClassifier", "params": {"max_iter": 3}}
XGBOOST = {"estimator": "XGBClassifier", "params": {"monotone_constraints": {"size": 1}}}
JOBS = {
    "branches": {"preprocessing": {"branches": BRANCHES}, "param_grid": FUNCTIONS},
    "a grid for each plan": {"param_grid": [{}, {"model": [XGBOOST], "n_estimators": [2, 3]}]},
    "several plans in a grid": {"param_grid": {"model": [BOOSTER, "GaussianNB"]}},
}
COMMON = {"cv": 2, "scoring": "neg_log_loss", "estimator": "LogisticRegression"}


@pytest.mark.parametrize("name", JOBS)
def test_the_script_gets_the_jobs_numbers(name, tmp_path, monkeypatch):
    exclude = [] if name == "branches" else ["note", "review"]
    job = problem_of(TABLE, exclude=exclude, **COMMON, **JOBS[name])
    trials, _ = finish(job)
    scores = run(written(TABLE, job, trials, tmp_path), monkeypatch)["search"].cv_results_
    assert scores["mean_test_score"] == pytest.approx([t.mean() for t in trials], abs=1e-9)
    tree = ast.parse((tmp_path / "job.py").read_text(encoding="utf-8"))
    assert "marker" not in {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}


def test_cells_are_not_reused_under_another_plan():
    grids = [{"model": [BOOSTER]}, {"preprocessing__number__scale": ["passthrough"]}]
    native, general = (
        problem_of(TABLE, features=["size", "plan"], param_grid=each, **COMMON)
        for each in (grids[:1], grids)
    )
    assert context_key(native, "") != context_key(general, "")


def test_a_job_with_branches_is_stored_repeated_and_served(server):
    dataset = server.upload(FRAME)["id"]
    spec = {"dataset": dataset, **COMMON, **JOBS["branches"]}
    job = server.tune(**spec)
    stock = server.tune(**spec, engine="sklearn")
    again = server.tune(**job["spec"])
    assert stock["best_score"] == pytest.approx(job["best_score"], abs=1e-9)
    assert again["column_plan"] == job["column_plan"]
    assert again["progress"]["reused"] == again["progress"]["total"]
    row = ok(server.http.get(f"/models/{job['model_id']}"))["example"]
    predict = f"/models/{job['model_id']}/predict"
    rows = [row, row | {"plan": None, "size": None}, row | {"plan": "gold"}]
    assert len(ok(server.http.post(predict, json={"rows": rows}))["predictions"]) == 3
    assert "NaN" in problem(server.http.post(predict, json={"rows": [row | {"visits": None}]}), 422)
    bad = server.http.post("/jobs/check", json=job["spec"] | {"preprocessing": {"remainder": "x"}})
    assert "'drop'" in problem(bad, 422) and bad.json()["field"] == "preprocessing.remainder"
