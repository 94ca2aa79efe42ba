import os

import numpy as np
import pytest
from xgboost import XGBClassifier, XGBRegressor

from foldwise.catalogue.nesting import with_own_labels
from foldwise.engine.kernels.loading import KernelLoader
from foldwise.engine.sweeps.base import Fold
from foldwise.engine.sweeps.xgboost import XGBoost
from tests.engine.kernels.fitted import awkward_table, compiled, drawn, one_of
from tests.oracle import assert_like_stock, counting, grid_of, rows, work_of

OPTIONS = {
    "learning_rate": [None, 0.05, 1],
    "max_depth": [None, 1, 3, 12],
    "min_child_weight": [None, 0, 0.1, 5],
    "gamma": [None, 0.3],
    "reg_alpha": [None, 0.2],
    "reg_lambda": [None, 0, 3.3],
    "scale_pos_weight": [None, 2.7],
    "subsample": [None, 0.6],
    "colsample_bytree": [None, 0.05, 0.7],
    "random_state": [None, 7],
    "max_bin": [None, 7],
    "base_score": [None, None, 0.3],
}


@pytest.fixture
def kernel():
    return compiled("xgboost_trees")


@pytest.mark.parametrize("seed", range(10 * int(os.environ.get("SEARCH_SEEDS", 3))))
def test_compiled_trees_predict_as_xgboosts_do(kernel, seed):
    rng, n = np.random.default_rng(seed), [30, 300, 1500][seed % 3]
    X, y = awkward_table(rng, n, classes := [0, 2, 4, 2][seed % 4])
    params = drawn(rng, OPTIONS) | {"n_jobs": 1}
    if rng.random() < 0.6:
        codes = rng.integers([2, 3, 4, 9, 90], size=(n, 5))
        codes[-3:] += 1  # some that training has not seen
        types = ["q"] * X.shape[1] + ["c"] * 5
        X, params = np.hstack([X, codes]), params | {"feature_types": types}
    gaps = rng.random(X.shape) < one_of(rng, [0, 0.15])
    gaps[: one_of(rng, [0, n])] &= rng.random(X.shape[1]) < 0.5
    gaps[-2] = True
    X[gaps], cut = np.nan, n * 2 // 3
    y = np.unique(y, return_inverse=True)[1] if classes else y * one_of(rng, [1, 1e5])
    y[:classes] = range(classes)
    weights = one_of(rng, [None, rng.random(cut).round(1)])
    fold = Fold(X[:cut], y[:cut], weights, [X[cut:], X[:cut]])
    kind, method = (XGBClassifier, "predict_proba") if classes else (XGBRegressor, "predict")
    models = [kind(n_estimators=size, enable_categorical=True, **params) for size in (12, 2)]
    with counting(kernel.XGBoostRun, "boost") as runs:
        answers = dict(XGBoost().run(fold, models))
    assert len(runs) == 2
    for at, model in enumerate(models):
        expected = fold.predictor(fold.fit(model))
        for query in range(2):
            np.testing.assert_array_equal(answers[at](method, query), expected(method, query))


@pytest.mark.parametrize(
    ("classes", "params", "covered"),
    [
        (2, {}, True),
        (3, {}, True),
        (2, {"subsample": 0.5, "colsample_bytree": 0.5}, True),
        (2, {"colsample_bynode": 0.5}, False),
        (2, {"max_depth": 0}, False),
        (2, {"missing": 0}, False),
        (2, {"tree_method": "exact"}, False),
    ],
)
def test_searches_equal_stock_with_the_kernel_or_without(kernel, classes, params, covered):
    model = with_own_labels(XGBClassifier(n_jobs=1, **params))
    work = work_of(model, *rows(90, classes, levels=5), ["neg_log_loss", "accuracy"])
    grid = {"model__xgboost__n_estimators": [2, 4], "model__xgboost__gamma": [0, 1]}
    with counting(kernel.XGBoostRun, "boost") as runs:
        assert_like_stock(work, grid_of(grid))
    assert bool(runs) == covered
    assert len(kernel._boost.signatures) == 1


def test_a_value_that_xgboost_refuses_fails_with_the_kernel_too(kernel):
    work = work_of(XGBRegressor(n_estimators=2, n_jobs=1), *rows(classes=0))
    cells = assert_like_stock(work, grid_of({"learning_rate": [0.1, -1]}))
    assert [row[0].error is None for row in cells] == [True, False]


def test_a_kernel_whose_library_is_missing_is_passed_over():
    assert KernelLoader("xgboost_trees", library="not_installed").for_work(9) is None
