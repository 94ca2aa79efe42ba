import os
import warnings

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

from foldwise.engine.fitting import fit_candidate
from tests.engine.kernels.fitted import assert_same_state, awkward_table, compiled, drawn, one_of
from tests.oracle import assert_like_stock, counting, grid_of, rows, work_of

OPTIONS = {
    "C": [1e-4, 0.1, 1, 300.0, np.inf],
    "fit_intercept": [True, True, False],
    "class_weight": [None, "balanced"],
    "max_iter": [1, 7, 60],
    "tol": [1e-4, 0.03],
}
PENALTIES = [
    {"solver": "sag"},
    *({"solver": "saga", "l1_ratio": ratio} for ratio in (0, 0.3, 1)),
    {"solver": "saga", "penalty": "l1"},
    {"solver": "saga", "penalty": "elasticnet", "l1_ratio": 0.8},
]


@pytest.fixture
def kernel():
    return compiled("saga")


@pytest.mark.parametrize("seed", range(8 * int(os.environ.get("SEARCH_SEEDS", 3))))
def test_a_refitted_model_is_the_one_that_fit_makes_with_its_warnings(kernel, seed):
    rng = np.random.default_rng(seed)
    X, y = awkward_table(rng, n := one_of(rng, [31, 200]), one_of(rng, [2, 2, 4]))
    X, weights = X * one_of(rng, [1, 1, 40]), one_of(rng, [None, rng.random(n)])
    model = LogisticRegression(random_state=seed, **drawn(rng, OPTIONS) | one_of(rng, PENALTIES))
    with counting(kernel, "_descend") as runs, warnings.catch_warnings(record=True) as ours:
        warnings.simplefilter("always")
        found = fit_candidate(work_of(model, X, y), {}, X, y, weights)[-1]
    with warnings.catch_warnings(record=True) as theirs:
        warnings.simplefilter("always")
        expected = clone(model).fit(X, y, weights)
    assert len(runs) == 1
    assert_same_state(found, expected)
    assert {str(each.message) for each in ours} == {str(each.message) for each in theirs}


@pytest.mark.parametrize(("dtype", "covered"), [("float64", True), ("float32", False)])
def test_searches_by_saga_equal_stock_with_the_kernel_or_without(kernel, dtype, covered):
    X, y = rows(90, 3)
    model = LogisticRegression(solver="saga", max_iter=9, random_state=0)
    work = work_of(model, X.astype(dtype), y, ["neg_log_loss", "accuracy"])
    with counting(kernel, "solve") as runs:
        assert_like_stock(work, grid_of({"C": [0.1, 10], "l1_ratio": [0, 1]}), threads=2)
    assert bool(runs) == covered
    assert len(kernel._descend.signatures) == 1
