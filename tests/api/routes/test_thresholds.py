import io
import runpy
import sys
from functools import cache

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, KFold, cross_val_predict

from tests.server import ok, problem
from tests.serving.deployed import deployed

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({"a": RNG.normal(size=300), "b": RNG.normal(size=300)}).round(3)
TABLE["w"] = RNG.integers(1, 5, 300)
TABLE["y"] = np.where(TABLE["a"] + RNG.normal(size=300) > 0.8, "gone", "stayed")


@cache
def tuned(server):
    """The positive class sorts first, and rows have weights."""
    return server.tune(
        dataset=server.upload(TABLE)["id"],
        target="y",
        estimator="LogisticRegression",
        preprocessing="none",
        param_grid={"C": [1]},
        sample_weight="w",
        scoring=["f1", {"name": "f2", "metric": "fbeta_score", "params": {"beta": 2}}],
        cv={"kind": "kfold", "n_splits": 3, "shuffle": False},
    )


def get(server, route, job=None, **params):
    return server.http.get(f"/jobs/{(job or tuned(server))['id']}/{route}", params=params)


def parts(server):
    frame = pd.DataFrame(ok(get(server, "predictions", probabilities=True))["items"])
    frame["p"] = frame["probabilities"].str[0]
    frame = frame.join(TABLE, on="row")
    return frame[frame["part"] == "cv"], frame[frame["part"] == "holdout"]


def figures(rows, threshold):
    given = {"y_true": rows["y"] == "gone", "y_pred": rows["p"] >= threshold}
    given["sample_weight"] = rows["w"]
    _, fp, fn, tp = metrics.confusion_matrix(**given, normalize="all").ravel()
    return {
        "recall": metrics.recall_score(**given),
        "f1": metrics.f1_score(**given),
        "f2": metrics.fbeta_score(**given, beta=2),
        "flagged": fp + tp,
        "cost": 25 * fp + 100 * fn,
    }


def test_probabilities_are_those_of_cross_val_predict(server):
    rows, _ = parts(server)
    expected = cross_val_predict(
        LogisticRegression(),
        rows[["a", "b"]],
        rows["y"],
        cv=KFold(3),
        method="predict_proba",
        params={"sample_weight": rows["w"]},
    )
    np.testing.assert_allclose(rows["probabilities"].tolist(), expected, atol=1e-6)
    assert "probabilities" not in ok(get(server, "predictions"))["items"][0]
    header = get(server, "predictions", probabilities=True, format="csv").text.splitlines()[0]
    assert header.endswith("predicted,probability_gone,probability_stayed")


def test_the_cheapest_threshold_is_chosen_out_of_fold_and_checked_on_the_holdout(server):
    rows, holdout = parts(server)
    reply = ok(get(server, "thresholds", false_positive=25, false_negative=100))
    best = reply["best"]
    for item, part in [(best["holdout"], holdout), *((i, rows) for i in reply["items"][::25])]:
        for name, expected in figures(part, item["threshold"]).items():
            assert name == "f2" or item[name] == pytest.approx(expected)
    mistakes = np.where(rows["y"] == "gone", 100, 25) * rows["w"] / rows["w"].sum()
    costs = [mistakes[(rows["p"] >= p) != (rows["y"] == "gone")].sum() for p in rows["p"]]
    assert best["cost"] == pytest.approx(min(costs))
    assert best["holdout"]["threshold"] == best["threshold"] < 0.4


@pytest.mark.parametrize("scoring", [{}, {"scoring": "f2"}])
def test_without_costs_a_metric_chooses(server, scoring):
    reply = ok(get(server, "thresholds", **scoring))
    expected = figures(parts(server)[0], reply["best"]["threshold"])[scoring.get("scoring", "f1")]
    assert max(item["score"] for item in reply["items"]) == pytest.approx(expected)


def test_a_model_at_a_threshold_is_scored_served_and_scripted_at_it(server, tmp_path, monkeypatch):
    rows, holdout = parts(server)
    started = server.http.post(f"/jobs/{tuned(server)['id']}/models", json={"threshold": 0.2})
    job = server.finish(ok(started, 202)["id"])
    by_split = [figures(each, 0.2)["f1"] for _, each in rows.groupby("split")]
    assert job["best_score"] == pytest.approx(np.mean(by_split))
    assert job["holdout_score"] == pytest.approx(figures(holdout, 0.2)["f1"])

    url, X = f"/models/{job['model_id']}", holdout[["a", "b"]]
    expected = np.where(holdout["p"] >= 0.2, "gone", "stayed").tolist()
    assert ok(server.http.get(url))["threshold"] == 0.2
    served = ok(server.http.post(f"{url}/predict", json={"rows": X.to_numpy().tolist()}))
    pipeline = joblib.load(io.BytesIO(server.http.get(f"{url}/download").content))
    assert type(pipeline[-1]) is FixedThresholdClassifier
    assert served["predictions"] == pipeline.predict(X).tolist() == expected

    TABLE.to_parquet(tmp_path / "table.parquet")
    text = get(server, "script", job).text
    (script := tmp_path / "job.py").write_text(text.replace("n_jobs=-1", "n_jobs=1"))
    monkeypatch.setattr(sys, "argv", [str(script), str(tmp_path / "table.parquet")])
    ran = runpy.run_path(str(script))
    assert ran["best_score"] == pytest.approx(job["best_score"])
    assert ran["model"].predict(X).tolist() == expected


@pytest.mark.parametrize(
    ("name", "words"),
    [("threshold", "best, at"), ("calibration", "gone"), ("partial_dependence", "probability")],
)
def test_the_plots_draw(server, name, words):
    assert words in get(server, f"plots/{name}.svg").text


def test_what_has_no_threshold_is_told_why(server):
    assert "false_negative too" in problem(get(server, "thresholds", false_positive=1), 422)
    assert "every threshold" in problem(get(server, "thresholds", scoring="roc_auc"), 422)
    for job, words in [
        (deployed(server, "tier").job, "two classes"),
        (deployed(server, "churn", "LinearSVC").job, "CalibratedClassifierCV"),
    ]:
        assert words in problem(get(server, "thresholds", job), 422)
        refused = server.http.post(f"/jobs/{job['id']}/models", json={"threshold": 0.2})
        assert words in problem(refused, 422)
        assert "threshold" not in [plot["name"] for plot in ok(get(server, "plots", job))["items"]]
