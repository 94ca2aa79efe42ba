import os

import numpy as np
import pytest
from sklearn import clone
from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import ParameterGrid
from sklearn.tree import DecisionTreeRegressor

from foldwise.engine.fitting import fit_candidate
from foldwise.engine.kernels.tree_sizes import TreeLimits
from foldwise.engine.sweeps.base import Fold
from foldwise.engine.sweeps.growing import TreeGrower
from tests.engine.kernels.fitted import assert_same_state, awkward_table, compiled, drawn, one_of
from tests.oracle import assert_like_stock, counting, fits_per_split, grid_of, rows, work_of

SEEDS = 20 * int(os.environ.get("SEARCH_SEEDS", 3))
OPTIONS = {
    "max_depth": [None, None, 1, 6],
    "max_leaf_nodes": [None, None, None, 2, 9, 60, 10**5],
    "max_features": [None, None, "sqrt", 0.7],
    "min_samples_leaf": [1, 1, 4, 0.02],
    "min_samples_split": [2, 2, 9],
    "min_weight_fraction_leaf": [0.0, 0.0, 0.02],
    "min_impurity_decrease": [0.0, 0.0, 0.004],
}


@pytest.fixture(autouse=True)
def kernel():
    return compiled("regression_trees")


def assert_grown_like_stock(model, X, y, weights=None):
    stock = model.fit(X, y, sample_weight=weights)
    with counting(TreeGrower, "_by_sorting") as by_scikit_learn:
        grower = TreeGrower(stock, Fold(X, y, None, ()), 1)
        assert_same_state(
            grower.grow(stock.random_state, weights, [TreeLimits.of(stock, len(y))]), [stock.tree_]
        )
    assert not by_scikit_learn


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_tree_is_scikit_learns_node_for_node(seed):
    rng = np.random.default_rng(seed)
    n = one_of(rng, [2, 17, 64, 129, 300, 300, 3000])
    X, y = awkward_table(rng, n, 0)
    y = one_of(rng, [y, y.round(1), y.round(), (y * 99).round(), (y * 1e8).round(), y + 1e6])
    counts = np.bincount(rng.integers(n, size=n), minlength=n)
    weights = one_of(rng, [None, counts, counts, rng.random(n) * counts])
    model = DecisionTreeRegressor(random_state=seed, **drawn(rng, OPTIONS))
    for splitter in ("best", "random"):
        assert_grown_like_stock(model.set_params(splitter=splitter), X, y, weights)


@pytest.mark.parametrize("size", [1001, 2000])
def test_rows_in_an_order_that_defeats_quicksort(size):
    """Rising and then falling, each pivot is the least value, so the sort ends in a heapsort."""
    X = np.minimum(np.arange(size), np.arange(size)[::-1]).reshape(-1, 1) // 2 / 1
    y = np.random.default_rng(0).normal(size=size)
    assert_grown_like_stock(DecisionTreeRegressor(random_state=0), X, y)


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize("model", [RandomForestRegressor(5), DecisionTreeRegressor()], ids=repr)
def test_searches_and_refits_equal_stock(model, whole, kernel):
    X, y = awkward_table(np.random.default_rng(1), 800, 0)
    work = work_of(model.set_params(random_state=3), X, (y * 9).round() if whole else y)
    grid = {"max_depth": [3, 8, None], "min_samples_split": [2, 7], "min_samples_leaf": [1, 2]}
    with counting(TreeGrower, "_by_sorting") as by_scikit_learn:
        assert_like_stock(work, grid_of(grid), threads=2)
        found = fit_candidate(work, {}, X, work.y, None, threads=2)
    assert not by_scikit_learn
    assert_same_state(found[-1], clone(model).fit(X, work.y))


@pytest.mark.parametrize("seed", range(SEEDS // 10))
def test_trees_that_share_their_cuts_are_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    X, y = awkward_table(rng, n := one_of(rng, [40, 300, 900]), 0)
    y, counts = (y * one_of(rng, [0.5, 30])).round(), rng.integers(3, size=n)
    common = drawn(rng, OPTIONS) | {"random_state": seed, "max_features": None}
    grid = {"min_samples_leaf": [1, 2, 5], "min_samples_split": [2, 12], "max_depth": [None, 4]}
    stock = [
        DecisionTreeRegressor(**common | each).fit(X, y, counts) for each in ParameterGrid(grid)
    ]
    stock.sort(key=lambda model: TreeLimits.of(model, n).loosest_first())
    grower = TreeGrower(stock[0], Fold(X, y, None, ()), 1)
    limits = [TreeLimits.of(model, n) for model in stock]
    grower.grow(seed, np.minimum(counts, 1), limits)  # the same rows, so it must be forgotten
    assert_same_state(grower.grow(seed, counts, limits), [model.tree_ for model in stock])
    [builder] = grower._builders.values()
    assert builder._space.cache.any()


def test_splits_of_up_to_twice_the_leaf_are_one_model():
    work = work_of(DecisionTreeRegressor(min_samples_leaf=3, random_state=0), *rows(90, 0))
    candidates = grid_of({"min_samples_split": [2, 5, 6, 7]})
    assert fits_per_split(work, candidates, TreeGrower, "grow") == 2
    assert_like_stock(work, candidates)
