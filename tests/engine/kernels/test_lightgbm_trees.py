import os

import numpy as np
import pandas as pd
import pytest

from foldwise.catalogue.registry import ENTRIES
from foldwise.engine.sweeps.base import Fold
from foldwise.engine.sweeps.lightgbm import LightGBM
from tests.engine.kernels.fitted import awkward_table, compiled, drawn, one_of
from tests.oracle import assert_like_stock, counting, grid_of, rows, work_of

OPTIONS = {
    "learning_rate": [0.1, 1, 10**-1.3],
    "num_leaves": [2, 7, 31, 200],
    "max_depth": [-1, -1, 1, 4],
    "min_child_samples": [1, 3, 8],
    "min_child_weight": [1e-3, 1e-5, 1.1],
    "min_split_gain": [0.0, 0.0, 0.3],
    "reg_alpha": [0.0, 0.2],
    "reg_lambda": [0.0, 3.3],
    "subsample": [1.0, 0.4, 0.97],
    "subsample_freq": [0, 1, 3],
    "colsample_bytree": [1.0, 0.15, 0.7],
    "random_state": [None, 7],
    "max_bin": [255, 7, 1000],
}


@pytest.fixture
def kernel():
    return compiled("lightgbm_trees")


def lightgbm(classes, **params):
    kind = ENTRIES["LGBMClassifier" if classes else "LGBMRegressor"].cls
    return kind(**{"n_jobs": 1, "verbose": -1, "force_col_wise": True} | params)


def with_categories(rng, X):
    """Few, many and rare categories. The last rows have some that training has not seen."""
    codes = rng.integers([2, 3, 4, 9, 90], size=(len(X), 5))
    codes[:, 3] *= rng.random(len(X)) < one_of(rng, [0.2, 1])
    codes[-3:] += 1
    frame = pd.DataFrame(np.hstack([X, codes])).add_prefix("x")
    return frame.astype(dict.fromkeys(frame.columns[-5:], "category"))


@pytest.mark.parametrize("seed", range(10 * int(os.environ.get("SEARCH_SEEDS", 3))))
def test_compiled_trees_predict_as_lightgbms_do(kernel, seed):
    rng, n = np.random.default_rng(seed), [60, 450, 2400][seed % 3]
    X, y = awkward_table(rng, n, classes := [0, 2, 4, 2][seed % 4])
    params = drawn(rng, OPTIONS | ({"scale_pos_weight": [1, 2.7]} if classes == 2 else {}))
    X[rng.integers(n, size=12), 0] = [np.inf, -np.inf, 1e30, -1e-40] * 3
    X = with_categories(rng, X) if rng.random() < 0.6 else X.astype(one_of(rng, ["f4", "f8"]))
    gaps = rng.random(X.shape) < one_of(rng, [0, 0.15, 0.8])
    gaps[: one_of(rng, [0, n])] &= rng.random(X.shape[1]) < 0.5
    gaps[-2], cut = True, n * 2 // 3
    X = X.mask(gaps) if isinstance(X, pd.DataFrame) else np.where(gaps, np.nan, X)
    params["enable_bundle"] = n > 60 and not gaps[:cut].any()  # or it may lose values: see below
    y = y if classes else y * one_of(rng, [1, 1e5])
    fold = Fold(X[:cut], y[:cut], one_of(rng, [None, rng.random(cut).round(1)]), [X[cut:], X[:cut]])
    models = [lightgbm(classes, n_estimators=size, **params) for size in (12, 2)]
    with counting(kernel.LightGBMRun, "boost") as runs:
        answers = dict(LightGBM().run(fold, models))
    assert len(runs) == 2
    method = "predict_proba" if classes else "predict"
    for at, model in enumerate(models):
        expected = fold.predictor(fold.fit(model))
        for query in range(2):
            np.testing.assert_array_equal(answers[at](method, query), expected(method, query))


@pytest.mark.parametrize(
    ("classes", "params", "covered"),
    [
        (0, {}, True),
        (2, {"class_weight": "balanced"}, True),
        (3, {}, True),
        (0, {"objective": "huber"}, False),
        (2, {"extra_trees": True}, False),
        (2, {"min_child_weight": 0}, False),
        (2, {"min_child_samples": 50}, False),
        (2, {"lambda_l2": 5}, False),
    ],
)
def test_lightgbm_searches_equal_stock_with_the_kernel_or_without(kernel, classes, params, covered):
    model = lightgbm(classes, **{"min_child_samples": 3} | params)
    scoring = ["neg_log_loss", "roc_auc" if classes == 2 else "accuracy"] if classes else None
    work = work_of(model, *rows(90, classes, levels=5), scoring)
    with counting(kernel.LightGBMRun, "boost") as runs:
        assert_like_stock(work, grid_of({"n_estimators": [2, 4], "num_leaves": [3, 9]}))
    assert bool(runs) == covered
    assert len(kernel._boost.signatures) == 1


def test_a_value_that_lightgbm_refuses_fails_with_the_kernel_too(kernel):
    work = work_of(lightgbm(0, n_estimators=2), *rows(classes=0))
    cells = assert_like_stock(work, grid_of({"num_leaves": [4, 1]}))
    assert [row[0].error is None for row in cells] == [True, False]


@pytest.mark.parametrize("shared_rows", [0, 1])
def test_lightgbm_itself_runs_where_its_bundles_lose_a_value(kernel, shared_rows):
    rng, n = np.random.default_rng(0), 10_000
    X = np.eye(2)[np.arange(n) % 2] * rng.integers(1, 9, size=(n, 1))
    X[:shared_rows], X[-2:] = 5, 0
    fold = Fold(X, X @ [1, -2] + rng.normal(size=n), None, [X[:50]])
    with counting(kernel.LightGBMRun, "boost") as runs:
        [(_, found)] = LightGBM().run(fold, [model := lightgbm(0, n_estimators=2)])
    assert len(runs) == 1 - shared_rows
    np.testing.assert_array_equal(found("predict", 0), fold.fit(model).predict(X[:50]))
