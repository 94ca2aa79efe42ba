"""A user's own splits: a fold column, a separate test table, and a date that is a feature too."""

import io
import runpy
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_score

from foldwise.errors import Invalid
from tests.finished import finish
from tests.made_tables import numeric_table, problem_of
from tests.server import ok

AT = np.arange(90)
TABLE = numeric_table(
    90,
    fold=AT % 4 - 1,
    part=np.where(AT < 70, "train", "valid"),
    day=pd.date_range("2024-01-01", periods=90),
    g=AT // 3,
)
PLAIN = {"estimator": "LogisticRegression", "features": ["a", "b"], "preprocessing": "none"}
BY_FOLD, VALID = ({"kind": "predefined", "column": name} for name in ("Fold", "part"))
VALID["test"] = ["valid"]


@pytest.mark.parametrize(
    ("cv", "folds"), [(BY_FOLD, AT % 4 - 1), (VALID, np.where(AT < 70, -1, 0))]
)
def test_a_fold_column_is_a_predefined_split(cv, folds):
    made = problem_of(TABLE, **PLAIN, cv=cv, holdout=None)
    X, y = TABLE.frame[["a", "b"]], TABLE.frame.target
    stock = cross_val_score(LogisticRegression(), X, y, cv=PredefinedSplit(folds))
    assert finish(made)[0][0].scores().tolist() == stock.tolist()
    assert problem_of(TABLE, **made.spec.model_dump()).spec == made.spec
    assert made.spec.fold_column not in problem_of(TABLE, cv=cv).train.X


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"cv": {"kind": "predefined"}}, "takes the"),
        ({"cv": BY_FOLD | {"column": "folds"}}, "'fold'"),
        ({"cv": BY_FOLD | {"column": "target"}}, "is the target"),
        ({"cv": VALID | {"test": ["vaild"]}}, "'valid'"),
        ({"cv": BY_FOLD, "features": ["a", "fold"]}, "fold column"),
        ({"cv": BY_FOLD, "nested_cv": 2}, "cannot be nested"),
        ({"nested_cv": BY_FOLD}, "cannot be nested"),
        ({"cv": BY_FOLD, "groups": "g"}, "both sides"),
        ({"cv": BY_FOLD, "order_by": "day"}, "later rows"),
        ({"holdout": {"dataset": "iris", "size": 0.3}}, "either a size"),
    ],
)
def test_a_bad_split_is_refused_with_the_fix(fields, said):
    with pytest.raises((Invalid, ValueError), match=said):
        problem_of(TABLE, **fields)


def test_a_date_orders_the_rows_and_is_a_feature_only_if_named():
    assert "day" not in problem_of(TABLE, order_by="day").train.X
    named = problem_of(TABLE, order_by="day", features=["a", "day"], cv=2)
    assert named.train.X.day.max() < named.holdout.X.day.min()
    assert np.isfinite(finish(named)[1].holdout_score)


def test_a_separate_table_is_the_hold_out(server, tmp_path, monkeypatch):
    frame = numeric_table(120, code=np.resize(["007", "8", "x"], 120)).frame
    train, test = frame[:80], frame[80:][frame.code[80:] == "8"]  # so `code` reads as a number
    tests = [test, test.assign(a=-test.a), test.drop(columns="target"), test.assign(target="new")]
    dataset, *others = (server.upload(each)["id"] for each in (train, *tests))
    fields = {"dataset": dataset, "estimator": "LogisticRegression", "param_grid": {"C": [1]}}
    job, other = (server.tune(**fields, holdout={"dataset": id}) for id in others[:2])
    assert job["rows"] == {"train": 80, "holdout": len(test), "dropped": 0}
    assert job["best_score"] == other["best_score"]
    assert job["holdout_score"] != other["holdout_score"]
    assert server.tune(**job["spec"])["progress"]["reused"] == job["progress"]["total"]

    model = joblib.load(io.BytesIO(server.http.get(f"/models/{job['model_id']}/download").content))
    assert job["holdout_score"] == model.score(test.drop(columns="target"), test.target)
    items = ok(server.http.get(f"/jobs/{job['id']}/predictions", params={"limit": 200}))["items"]
    assert [each["row"] for each in items if each["part"] == "holdout"] == list(range(len(test)))

    files = {
        "job.py": f"/jobs/{job['id']}/script",
        "train": f"/datasets/{dataset}/download",
        "test": f"/datasets/{others[0]}/download?like={dataset}",
    }
    for name, path in files.items():
        (tmp_path / name).write_bytes(server.http.get(path).content)
    monkeypatch.setattr(sys, "argv", [str(tmp_path / name) for name in files])
    with joblib.parallel_config("sequential"):
        got = runpy.run_path(sys.argv[0])
    assert (got["best_score"], got["holdout_scores"]) == (job["best_score"], job["holdout_scores"])

    for id in (*others[2:], "data_none", dataset):
        asked = fields | {"target": "target", "holdout": {"dataset": id}}
        assert ok(server.http.post("/jobs", json=asked), 422)["field"] == "holdout.dataset"
