import math
from functools import partial

import numpy as np
import pytest
from scipy import stats
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.model_selection import (
    GridSearchCV,
    HalvingGridSearchCV,
    RandomizedSearchCV,
    cross_val_score,
)

from foldwise.errors import Invalid
from foldwise.search.strategies import choose, count, nested_scores, search
from tests.finished import evaluate, made_up, trials_of
from tests.made_tables import numeric_table, problem_of

plain = partial(problem_of, preprocessing="none", cv=3)
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def full(params):
    return {f"model__{key}": value for key, value in params.items()}


def assert_same(problem, stock):
    trials = trials_of(problem)
    results = stock.fit(problem.train.X, problem.train.y).cv_results_
    assert [full(trial.params) for trial in trials] == results["params"]
    np.testing.assert_array_equal([trial.mean() for trial in trials], results["mean_test_score"])
    assert choose(trials, problem.spec) == stock.best_index_
    assert count(problem) == (len(trials), 3 * len(trials))
    return trials


def test_random_equals_randomized_search():
    grid = {"C": {"loguniform": [0.01, 100]}, "degree": {"randint": [1, 4]}, "kernel": ["poly"]}
    problem = plain("iris", "SVC", param_grid=grid, search={"kind": "random", "n_iter": 6}, seed=4)
    drawn = grid | {"C": stats.loguniform(0.01, 100), "degree": stats.randint(1, 4)}
    options = {"n_iter": 6, "random_state": 4, "cv": 3}
    assert_same(problem, RandomizedSearchCV(problem.search_data.estimator, full(drawn), **options))


@pytest.mark.parametrize(
    ("table", "estimator", "factor", "seed"),
    [
        ("iris", "KNeighborsClassifier", 2, 0),  # many ties, and failures in the first round
        ("breast_cancer", "KNeighborsClassifier", 3, 1),
        ("diabetes", "KNeighborsRegressor", 2.5, 2),
    ],
)
def test_halving_equals_halving_grid_search(table, estimator, factor, seed):
    grid = {"n_neighbors": list(range(1, 20, 2)), "p": [1, 2]}
    how = {"kind": "halving", "factor": factor}
    problem = plain(table, estimator, param_grid=grid, search=how, seed=seed)
    options = {"factor": factor, "random_state": seed, "cv": 3, "return_train_score": False}
    stock = HalvingGridSearchCV(problem.search_data.estimator, full(grid), **options)
    trials = assert_same(problem, stock)
    assert [trial.n_resources for trial in trials] == list(stock.cv_results_["n_resources"])
    assert trials[-1].iteration == stock.n_iterations_ - 1 > 0


def test_halving_with_too_few_inner_rows_is_refused_when_counted():
    problem = plain(numeric_table(20), search={"kind": "halving"}, nested_cv=2, params={"p": 1})
    with pytest.raises(Invalid, match="Halving"):
        count(problem)


def bayes(grid, n_iter, score=lambda params: 0.0, seed=0):
    problem = plain(
        "iris", "SVC", param_grid=grid, search={"kind": "bayes", "n_iter": n_iter}, seed=seed
    )
    sizes = []

    def formula(proposed):
        sizes.append(len(proposed.candidates))
        return [made_up([score(p)], p, iteration=proposed.iteration) for p in proposed.candidates]

    trials = search(problem, formula)
    assert count(problem)[0] == len(trials)
    return [trial.params for trial in trials], sizes


WIDE = {"C": {"loguniform": [1e-4, 1e4]}, "degree": {"randint": [1, 4]}}


def peak(params):
    return -abs(math.log10(params["C"]) - 2)


def test_bayes_repeats_from_its_seed_in_fixed_batches():
    tried, sizes = bayes(WIDE, 18, peak)
    assert sizes == [8, 4, 4, 2]
    assert tried == bayes(WIDE, 18, peak)[0] != bayes(WIDE, 18, peak, seed=1)[0]
    assert {params["degree"] for params in tried} == {1, 2, 3}


def test_bayes_closes_in_on_the_peak_and_leaves_failures():
    tried, _ = bayes(WIDE, 48, lambda params: peak(params) if params["C"] > 0.1 else math.nan)
    assert np.median([peak(params) for params in tried[24:]]) > -1  # at random, -2
    assert sum(params["C"] <= 0.1 for params in tried[24:]) < 6  # at random, 9


def test_bayes_tries_each_listed_candidate_once():
    grids = [
        {"C": [10, 1, 1.0, 0.1], "kernel": ["rbf", "poly"]},
        {},
        {"degree": {"randint": [1, 7]}},
    ]
    tried, _ = bayes(grids, 100, lambda params: params.get("C", 0))
    assert len(set(map(repr, tried))) == len(tried) == 15


@pytest.mark.parametrize("kind", ["uniform", "loguniform"])
def test_bayes_ends_on_a_range_of_only_a_few_floats(kind):
    assert len(bayes({"C": {kind: [1e15, 1e15 + 1.5]}}, 30)[0]) == 1


@pytest.mark.parametrize("kind", ["grid", "random", "halving", "bayes"])
def test_count_is_what_a_nested_job_evaluates_and_errors_pass(kind):
    grid = {"n_neighbors": [1, 2, 3, 4]}
    problem = plain(param_grid=grid, search={"kind": kind}, nested_cv=2)
    cells = []

    def counting(proposed):
        cells.append(len(proposed.candidates) * len(proposed.splits))
        return evaluate(problem, proposed)

    trials = search(problem, counting)
    assert len(nested_scores(problem, counting)) == 2
    assert count(problem) == (len(trials), sum(cells))
    with pytest.raises(ZeroDivisionError):
        search(problem, lambda _: 1 / 0)


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"holdout": None},
        {"groups": "g"},
        {"groups": "g", "cv": {"kind": "leave_one_group_out"}},
        {"order_by": "g", "tied_times": "apart"},
        {"order_by": "g"},
    ],
)
def test_nested_equals_cross_val_score_of_grid_search(fields):
    distinct = 40 if fields == {"order_by": "g"} else 7  # whole periods in every inner split
    table, grid = numeric_table(120, g=np.arange(120) % distinct), {"n_neighbors": [1, 5, 9]}
    problem = plain(table, param_grid=grid, nested_cv=3, **fields)
    rows, inner = (
        problem.train,
        GridSearchCV(problem.search_data.estimator, full(grid), cv=problem.cv),
    )
    groups = {} if rows.units is None else {"groups": rows.units}
    expected = cross_val_score(inner, rows.X, rows.y, cv=problem.outer_cv, params=groups, **groups)
    assert nested_scores(problem, partial(evaluate, problem)) == expected.tolist()
