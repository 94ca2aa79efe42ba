"""How a job with `"estimator": "auto"` is read, and how a blend is built and fitted."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.ensemble import VotingClassifier

from foldwise.catalogue.learners import LEARNERS, blend_of
from foldwise.errors import Invalid
from foldwise.search.refit import fit_on_training_rows
from foldwise.serving.predictor import Predictor
from tests.made_tables import messy_table, numeric_table, problem_of, table_of


def with_target(values):
    return table_of(
        {"a": np.random.default_rng(0).normal(size=120), "target": np.resize(values, 120)}
    )


@pytest.mark.parametrize(
    ("values", "task"),
    [
        (["no", "yes"], "classification"),
        ([True, False], "classification"),
        ([1, 2], "classification"),
        ([0, 1, 2], "classification"),
        ([0.5, 1.5, 2.5], "regression"),
        (range(40), "regression"),
    ],
)
def test_the_task_follows_from_the_target(values, task):
    problem = problem_of(with_target(values), "auto")
    assert (problem.task, problem.spec.task, problem.spec.time_limit) == (task, task, 60)


@pytest.mark.parametrize("values", [[1, 2, 3, 4, 5], [0] * 8 + [1, 1, 1, 2]])
def test_ratings_and_counts_need_the_task_to_be_named(values):
    with pytest.raises(Invalid, match="Set task") as refusal:
        problem_of(with_target(values), "auto")
    assert refusal.value.field == "task"
    for task in ("classification", "regression"):
        assert problem_of(with_target(values), "auto", task=task).task == task


@pytest.mark.parametrize(
    ("estimator", "fields", "field"),
    [
        ("auto", {"task": "regression"}, "task"),
        ("auto", {"param_grid": {"C": [1]}}, "estimator"),
        ("auto", {"params": {"C": 1}}, "params"),
        ("auto", {"search": {"kind": "race"}}, "search"),
        ("auto", {"nested_cv": 3}, "nested_cv"),
        ("auto", {"families": []}, "families"),
        ("SVC", {"families": ["linear"]}, "families"),
        ("SVC", {"task": "regression"}, "task"),
    ],
)
def test_what_cannot_be_meant_is_refused(estimator, fields, field):
    with pytest.raises(Invalid) as refusal:
        problem_of(numeric_table(), estimator, **fields)
    assert refusal.value.field == field


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("task", ["classification", "regression"])
def test_a_blend_is_fitted_as_scikit_learn_would_and_is_served_directly(task, weighted):
    tried = {
        "linear": {},
        "histogram_boosting": {"max_iter": 5},
        "gradient_boosting": {"n_estimators": 5},
        "neural_network": {"max_iter": 3, "hidden_layer_sizes": [4]},
    }
    models = {name: LEARNERS[name].model(task, params) for name, params in tried.items()}
    blend = blend_of(task, models, [0.4, 0.3, 0.2, 0.1])
    fields = {"sample_weight": "visits"} if weighted else {}
    grid = {"model": [blend["model"]]}
    problem = problem_of(messy_table(task=task), "auto", param_grid=grid, **fields)
    fitted, rows = fit_on_training_rows(problem, blend), problem.train

    stock = clone(problem.search_data.estimator).set_params(**problem.space.build(blend))
    stock.fit(rows.X, rows.y, **({"model__sample_weight": rows.sample_weight} if weighted else {}))
    method = "predict_proba" if isinstance(stock["model"], VotingClassifier) else "predict"
    found, expected = (getattr(each, method)(problem.holdout.X) for each in (fitted, stock))
    np.testing.assert_array_equal(found, expected)
    assert vars(fitted["model"]).keys() == vars(stock["model"]).keys()
    assert fitted["model"].named_estimators_["histogram_boosting"]["model"].is_categorical_.any()
    assert Predictor(fitted, problem.columns, problem.holdout.X).direct
