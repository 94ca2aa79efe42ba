import os

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.ensemble import AdaBoostClassifier, AdaBoostRegressor
from sklearn.tree import BaseDecisionTree, DecisionTreeClassifier, DecisionTreeRegressor

from foldwise.engine.fitting import fit_candidate
from foldwise.engine.sweeps.growing import TreeGrower
from tests.engine.kernels.fitted import assert_same_state, awkward_table, compiled, one_of
from tests.oracle import (
    assert_like_stock,
    counting,
    fits_per_split,
    grid_of,
    rows,
    splits_of,
    work_of,
)


@pytest.mark.parametrize("seed", range(3 * int(os.environ.get("SEARCH_SEEDS", 3))))
def test_boosted_stumps_score_as_scikit_learns_do(seed):
    rng, n = np.random.default_rng(seed), [24, 90, 400][seed % 3]
    X, y = awkward_table(rng, n, one_of(rng, [2, 2, 4]))
    weights = one_of(rng, [None, None, rng.random(n) + 0.1, rng.integers(3, size=n) / 1])
    model = AdaBoostClassifier(learning_rate=one_of(rng, [0.1, 1, 3]), random_state=seed)
    work = work_of(model, X, y, ["neg_log_loss"], sample_weight=weights, return_train_score=True)
    assert_like_stock(work, grid_of({"n_estimators": [20]}), splits_of(work)[:1])


@pytest.mark.parametrize(
    ("member", "fits"),
    [
        (None, 0),
        (DecisionTreeClassifier(max_depth=1, random_state=4), 0),
        (DecisionTreeClassifier(max_depth=1, min_samples_leaf=9), 5),
    ],
)
def test_only_plain_stumps_are_tallied(member, fits):
    work = work_of(AdaBoostClassifier(member, random_state=0), *rows(400))
    candidates = grid_of({"n_estimators": [2, 5]})
    assert fits_per_split(work, candidates, BaseDecisionTree, "_fit") == min(fits, 1)
    assert fits_per_split(work, candidates, TreeGrower, "grow") == fits


@pytest.mark.parametrize("seed", range(3 * int(os.environ.get("SEARCH_SEEDS", 3))))
def test_a_refitted_regressor_has_the_trees_that_fit_makes(seed):
    kernel, rng = compiled("regression_trees"), np.random.default_rng(seed)
    X, y = awkward_table(rng, n := one_of(rng, [24, 300]), classes=0)
    y, weights = one_of(rng, [y, y.round()]), one_of(rng, [None, rng.random(n).round(1)])
    member = one_of(rng, [None, DecisionTreeRegressor(max_features=0.5, min_samples_leaf=0.05)])
    model = AdaBoostRegressor(member, n_estimators=6, random_state=seed)
    with counting(kernel.RegressionBuilder, "grow") as grown:
        found = fit_candidate(work_of(model, X, y), {}, X, y, weights)[-1]
    assert len(grown) >= len(found.estimators_)
    assert_same_state(found, clone(model).fit(X, y, weights))
