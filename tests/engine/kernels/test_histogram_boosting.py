import os

import numpy as np
import pandas as pd
import pytest
from sklearn import clone
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits

from foldwise.engine.fitting import fit_candidate
from tests.engine.kernels.fitted import assert_same_state, awkward_table, compiled, drawn, one_of
from tests.fast_paths import failed_paths
from tests.oracle import (
    assert_like_stock,
    counting,
    fits_per_split,
    grid_of,
    rows,
    splits_of,
    work_of,
)

SEEDS = 6 * int(os.environ.get("SEARCH_SEEDS", 3))
LOSSES = ["squared_error", "poisson", "gamma", "absolute_error", "quantile"]
OPTIONS = {
    "learning_rate": [0.1, 0.3, 1],
    "max_leaf_nodes": [2, 7, 31, None],
    "max_depth": [None, None, 1, 4],
    "min_samples_leaf": [1, 3, 20],
    "l2_regularization": [0, 0.0, 2.5],
    "max_bins": [255, 255, 254, 130, 12],
    "early_stopping": ["auto", True],
    "validation_fraction": [0.2, 0.2, None],
    "n_iter_no_change": [1, 2, 10],
    "max_features": [1.0, 1.0, 0.1, 0.6, 0.99],
}


@pytest.fixture(autouse=True)
def kernel():
    with threadpool_limits(1):
        yield compiled("histogram_boosting")


def random_work(seed):
    rng = np.random.default_rng(seed)
    n, classes = one_of(rng, [60, 200, 500]), one_of(rng, [0, 0, 2, 2, 3])
    X, y = awkward_table(rng, n, classes)
    if seed % 2:
        X[:, ::3] = np.where(rng.random((n, 1)) < 0.2, np.nan, X[:, ::3])
    X = pd.DataFrame(X).add_prefix("x")
    if seed % 3:
        X["town"] = pd.Categorical(rng.choice([*"abcdefghij", None], n))
        X["shift"] = pd.Categorical(np.argsort(np.argsort(y)) * 6 // n + rng.integers(2, size=n))
    params = drawn(rng, OPTIONS) | {"random_state": seed, "max_iter": 6}
    weights = one_of(rng, [None, None, rng.random(n) + 0.1, rng.integers(4, size=n) / 1])
    if classes:
        params["class_weight"] = one_of(rng, [None, None, "balanced"])
    elif (loss := one_of(rng, LOSSES)) != "squared_error":
        params, y = params | {"loss": loss, "quantile": 0.8}, np.exp(y / 3)
    if weights is not None or params.get("class_weight"):
        params["max_bins"] = 12  # scikit-learn is slow to find many weighted quantiles
    kind = HistGradientBoostingClassifier if classes else HistGradientBoostingRegressor
    scoring = ["neg_log_loss" if classes else "r2"]
    return work_of(kind(**params), X, y, scoring, sample_weight=weights, return_train_score=True)


def assert_refit_is_stock(work, kernel):
    X, y, weights = work.X, work.y, work.sample_weight
    expected = clone(work.estimator).fit(X, y, model__sample_weight=weights)[-1]
    with counting(kernel.HistogramBooster, "fitted_attributes") as runs:
        assert_same_state(fit_candidate(work, {}, X, y, weights)[-1], expected)
    assert len(runs) == 1
    return expected


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_random_model_is_scikit_learns_in_scores_and_in_every_attribute(seed, kernel):
    work = random_work(seed)
    assert_refit_is_stock(work, kernel)
    with counting(kernel.HistogramBooster, "stages") as runs:
        assert_like_stock(work, grid_of({"max_iter": [2, 5]}), splits_of(work)[:1])
    assert len(runs) == 1


def test_early_stopping_begins_by_itself_on_a_long_table(kernel):
    model = HistGradientBoostingClassifier(learning_rate=0.9, n_iter_no_change=2, random_state=0)
    assert assert_refit_is_stock(work_of(model, *rows(10_001)), kernel).n_iter_ < 100


@pytest.mark.parametrize("weights", [None, np.arange(200) % 3 / 2], ids=["even", "weighted"])
@pytest.mark.parametrize("loss", ["absolute_error", "quantile"])
def test_leaves_take_percentiles_and_nodes_draw_their_columns(loss, weights, kernel):
    params = {"quantile": 0.8, "max_iter": 4, "max_features": 0.5, "max_bins": 12}
    model = HistGradientBoostingRegressor(loss, early_stopping=True, random_state=0, **params)
    assert_refit_is_stock(work_of(model, *rows(200, 0), sample_weight=weights), kernel)


def test_gradients_too_unequal_to_add_exactly_use_every_bin(kernel):
    rng = np.random.default_rng(0)
    X = np.eye(30)[rng.integers(30, size=400)]
    y = np.tile([1, -1], 200) * np.repeat(10.0 ** rng.uniform(-12, 3, 200), 2)
    model = HistGradientBoostingRegressor(max_iter=3, min_samples_leaf=2, random_state=0)
    assert_refit_is_stock(work_of(model, X, y), kernel)


def test_rows_are_binned_once_and_a_run_serves_the_limits_it_does_not_reach(kernel):
    model = HistGradientBoostingRegressor(max_iter=3, min_samples_leaf=5)
    work = work_of(model, *rows(200, 0))
    candidates = grid_of({"max_depth": [2, 3], "max_leaf_nodes": [3, 15, 31]})
    assert fits_per_split(work, candidates, type(model)) == 1
    assert (
        fits_per_split(
            work_of(model, work.X, work.y), candidates, kernel.HistogramBooster, "stages"
        )
        == 4
    )
    assert_like_stock(work, candidates)


@pytest.mark.parametrize(
    "params",
    [
        {"monotonic_cst": [1, 0, 0, 0]},
        {"interaction_cst": "no_interactions"},
        {"early_stopping": True, "scoring": "r2"},
    ],
    ids=str,
)
def test_what_the_kernel_does_not_cover_is_left_to_scikit_learn(params, kernel):
    model = HistGradientBoostingRegressor(min_samples_leaf=3, random_state=0, **params)
    work = work_of(model, *rows(90, 0))
    with counting(kernel.HistogramBooster, "stages") as runs:
        assert_like_stock(work, grid_of({"max_iter": [1, 3]}), splits_of(work)[:1])
    assert not runs


def test_a_fit_that_scikit_learn_refuses_too_is_no_failure_of_the_kernel(kernel):
    work = work_of(HistGradientBoostingClassifier(class_weight={"unknown": 3}), *rows())
    [cells] = assert_like_stock(work, grid_of({"max_iter": [2]}))
    assert all(cell.error for cell in cells) and not failed_paths()
