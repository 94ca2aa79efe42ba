import math

import numpy as np
import pytest
from sklearn.inspection import permutation_importance

from foldwise.diagnostics import importance
from foldwise.diagnostics.importance import caveats, column_importance, parameter_importance
from tests.finished import job_of, made_up
from tests.made_tables import messy_table, numeric_table, pipeline_of, problem_of


def shares(trials):
    return {each.name: each.importance for each in parameter_importance(trials)}


def test_a_grids_main_effects_share_the_variance():
    trials = [
        made_up([2 * b + (a == "x")], {"fixed": 1, "a": a, "b": b, "idle": idle})
        for a in "xy"
        for b in (0, 1)
        for idle in (1, 1.0)
    ]
    found = shares([*trials, made_up([math.nan], {"a": "z"})])
    assert found == pytest.approx({"b": 0.8, "a": 0.2, "idle": 0})
    assert list(found) == ["b", "a", "idle"]


def test_a_drawn_parameter_that_does_nothing_gets_next_to_nothing():
    draws = np.random.default_rng(0).random((100, 2)).tolist()
    found = shares([made_up([(a - 0.5) ** 2], {"a": a, "idle": idle}) for a, idle in draws])
    assert found["a"] > 0.85 and found["idle"] < 0.1


def test_nothing_to_explain():
    assert shares([]) == shares([made_up([1], {"a": 1})]) == {}
    assert shares([made_up([1], {"a": a}) for a in (1, 2)]) == {"a": 0}


@pytest.mark.parametrize(
    ("task", "estimator", "scoring"),
    [("classification", "LogisticRegression", "roc_auc"), ("regression", "Ridge", "r2")],
)
def test_columns_equal_permutation_importance(task, estimator, scoring):
    features = ["size", "plan", "active"]
    problem = problem_of(
        messy_table(task=task), estimator, scoring=scoring, features=features, seed=3
    )
    held, model = problem.holdout, pipeline_of(problem)
    stock = permutation_importance(model, held.X, held.y, scoring=scoring, random_state=3)
    found = {each.name: (each.importance, each.std) for each in column_importance(problem, {})}
    expected = np.c_[stock.importances_mean, stock.importances_std]
    np.testing.assert_allclose([found[name] for name in held.X], expected, atol=1e-12)
    assert next(iter(found)) == "size"


def test_a_large_hold_out_is_sampled(monkeypatch):
    monkeypatch.setattr(importance, "SAMPLE_ROWS", (10, 100))
    problem = problem_of(numeric_table(2000, None), "Ridge")
    sampled = column_importance(problem, {})
    monkeypatch.undo()
    assert sampled[-1].name == "c" and sampled != column_importance(problem, {})


def test_without_a_hold_out_it_says_why():
    problem = problem_of(holdout=None)
    assert column_importance(problem, {}) == []
    assert "hold-out" in caveats(job_of(problem))[0].message
    assert caveats(job_of(problem_of())) == []
