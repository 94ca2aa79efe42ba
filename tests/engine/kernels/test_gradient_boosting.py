import os

import numpy as np
import pytest
from sklearn import clone
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor

from foldwise.engine.fitting import fit_candidate
from foldwise.engine.search_data import Split
from tests.engine.kernels.fitted import assert_same_state, awkward_table, compiled, drawn, one_of
from tests.oracle import assert_like_stock, counting, grid_of, rows, splits_of, work_of

SEEDS = 10 * int(os.environ.get("SEARCH_SEEDS", 3))
OPTIONS = {
    "learning_rate": [0.1, 0.5, 1],
    "max_depth": [1, 2, 3, 3, 5, None],
    "subsample": [1.0, 0.7],
    "max_leaf_nodes": [None, None, None, 2, 5, 12],
    "max_features": [None, None, "sqrt"],
    "min_samples_leaf": [1, 1, 8],
    "min_samples_split": [2, 2, 0.1],
    "min_weight_fraction_leaf": [0.0, 0.0, 0.02],
    "min_impurity_decrease": [0.0, 0.0, 0.3e-3],
    "n_iter_no_change": [None] * 5 + [2],
    "init": [None] * 9 + ["zero"],
}
OTHER_LOSSES = ["huber", "absolute_error", "quantile"]


@pytest.fixture(autouse=True)
def kernel():
    return compiled("gradient_boosting")


def random_work(seed):
    rng = np.random.default_rng(seed)
    n, classes = one_of(rng, [60, 200, 600]), one_of(rng, [0, 2, 2, 3])
    X, y = awkward_table(rng, n, classes)
    params = drawn(rng, OPTIONS) | {"random_state": seed, "n_estimators": 8}
    if classes:
        loss = one_of(rng, ["log_loss"] * 5 + ["exponential"] * (classes == 2))
        model = GradientBoostingClassifier(loss=loss, **params)
    else:
        model = GradientBoostingRegressor(
            loss=one_of(rng, ["squared_error"] * 3 + OTHER_LOSSES), **params
        )
    weights = one_of(rng, [None, None, rng.random(n) + 0.1, rng.integers(4, size=n)])
    scoring = ["neg_log_loss" if classes else "r2"]
    return work_of(model, X, y, scoring, sample_weight=weights, return_train_score=seed % 2 == 0)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_random_model_is_scikit_learns_in_scores_and_in_every_attribute(seed, kernel):
    work = random_work(seed)
    X, y, weights = work.X, work.y, work.sample_weight
    expected = clone(work.estimator).fit(X, y, model__sample_weight=weights)[-1]
    with counting(kernel._Stages, "add") as compiled_stages:
        assert_same_state(fit_candidate(work, {}, X, y, weights)[-1], expected)
        assert len(compiled_stages) == expected.n_estimators_ - 1
        assert_like_stock(work, grid_of({"n_estimators": [3, 12]}), splits_of(work)[:1])
    assert len(compiled_stages) >= expected.n_estimators_


@pytest.mark.parametrize("leaves", [None, 3])
def test_tallies_serve_most_shallow_trees_even_with_twin_columns(kernel, leaves):
    X, y = rows(900, levels=7)
    X = np.column_stack([X, X[:, 0] > 0, X[:, 0] <= 0])
    model = GradientBoostingClassifier(
        n_estimators=20, max_depth=2, max_leaf_nodes=leaves, random_state=0
    )
    work = work_of(model, X, y, ["neg_log_loss"])
    with counting(kernel.RegressionBuilder, "grow") as trees:
        assert_like_stock(work, [{}], splits_of(work)[:1])
    assert 20 <= len(trees) < 24


@pytest.mark.parametrize("seed", range(4))
def test_splits_that_only_rounding_tells_apart_are_taken_in_scikit_learns_order(seed):
    """Two of the three groups mirror each other, and only one of them can have the fourth leaf."""
    rng = np.random.default_rng(seed)
    x = rng.integers(6, size=100)
    y, order = rng.random(100) < 0.2 + x / 50, rng.permutation(300)
    X = np.column_stack([np.tile(x, 3), np.arange(300) // 100])[order]
    y = np.concatenate([y, ~y, np.arange(100) < 3])[order]
    model = GradientBoostingClassifier(n_estimators=2, max_leaf_nodes=4, random_state=0)
    split = Split.of(np.arange(300), np.arange(0, 300, 3), 300)
    assert_like_stock(work_of(model, X, y, ["neg_log_loss"]), [{}], [split])


def test_leaves_longer_than_numpys_buffer_add_up_alike():
    model = GradientBoostingClassifier(n_estimators=3, max_depth=1, random_state=0)
    work = work_of(model, *rows(30_000, width=1, levels=3), ["neg_log_loss"])
    assert_like_stock(work, [{}], splits_of(work)[:1])


def test_pruned_trees_are_left_to_scikit_learn(kernel):
    work = work_of(GradientBoostingRegressor(random_state=0, ccp_alpha=0.01), *rows(90, 0))
    with counting(kernel._Stages, "add") as compiled_stages:
        assert_like_stock(work, grid_of({"n_estimators": [1, 3]}), splits_of(work)[:1])
    assert not compiled_stages
