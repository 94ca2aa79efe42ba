"""The compiled SVM solver takes libsvm's steps, and its rbf values round as libsvm's do."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.svm import SVC, SVR, NuSVC

from foldwise.engine.fitting import fit_candidate
from foldwise.engine.kernels.loading import KERNELS, SUPPORTED
from foldwise.engine.kernels.svm_training import fit_on_matrix
from foldwise.engine.sweeps.kernel_matrix import SvmKernel, training_kernel
from tests.oracle import assert_like_stock, counting, fits_per_split, grid_of, rows, work_of


@pytest.fixture(autouse=True)
def compiled():
    if not SUPPORTED:
        pytest.skip("Kernels are only used on x86-64")
    KERNELS["svm"].compile()
    return KERNELS["svm"].module


@pytest.mark.parametrize("seed", range(60))
def test_every_fitted_attribute_is_libsvms(seed, compiled):
    rng = np.random.default_rng(seed)
    n, classes = rng.choice([12, 150, 150, 700]), rng.choice([0, 2, 2, 4])
    X, y = rows(n, classes, rng.choice([2, 7]), seed, levels=rng.choice([0, 0, 5]))
    X = X / 1.3 + 0.1  # products of exactly zero would hang on their rounding
    weights = rng.random(n) + 0.1 if seed % 3 == 0 else None
    name = str(rng.choice(["rbf", "rbf", "linear", "poly", "sigmoid"]))
    kernel = SvmKernel(name, rng.choice([0.03, 0.3]), 3, 0.5, compiled)
    model = SVC(class_weight=rng.choice([None, "balanced"])) if classes else SVR()
    model.set_params(kernel=name, gamma=kernel.gamma, coef0=0.5, shrinking=seed % 5 > 0)
    model.set_params(C=rng.choice([0.001, 1, 20]), tol=rng.choice([1e-3, 0.1]))
    matrix = training_kernel(kernel, X, None, np.float32)
    found = fit_on_matrix(compiled, matrix, kernel.diagonal(X), clone(model), X, y, weights)
    np.testing.assert_equal(vars(found), vars(model.fit(X, y, sample_weight=weights)))


def test_rbf_values_are_within_four_units_in_the_last_place(compiled):
    exponents = -np.geomspace(1e-9, 700, 100_000)
    values = exponents[None] / 2
    compiled.gaussian(values, np.zeros(1), np.zeros(len(exponents)), 1.0, -700.0)
    np.testing.assert_array_max_ulp(values[0], np.exp(exponents), 4)


@pytest.mark.parametrize(
    ("model", "classes", "scoring"),
    [(SVC(), 2, "roc_auc"), (SVC(), 3, "f1_macro"), (SVR(), 0, "r2")],
)
def test_a_search_on_the_compiled_solver_equals_stock(model, classes, scoring):
    X, y = rows(400, classes, levels=5)
    work = work_of(model, X / 1.3 + 0.1, y, [scoring], return_train_score=True)
    candidates = grid_of({"C": [0.1, 3], "kernel": ["rbf", "linear"]})
    assert_like_stock(work, candidates, tolerance=0 if classes else 1e-12, threads=2)
    assert fits_per_split(work, candidates, type(model), "_dense_fit") == 0


@pytest.mark.parametrize(("model", "classes"), [(SVC(), 3), (SVR(kernel="linear"), 0)])
@pytest.mark.parametrize(("budget", "by_libsvm"), [(16 * 200**2, 0), (15 * 200**2, 1)])
def test_a_refit_uses_the_solver_within_a_quarter_of_the_budget(model, classes, budget, by_libsvm):
    X, y = rows(200, classes)
    X = pd.DataFrame(X).add_prefix("x")
    work = replace(work_of(model, X, y), kernel_bytes=budget)
    with counting(type(model), "_dense_fit") as calls:
        found = fit_candidate(work, {}, X, y, None)[-1]
    assert len(calls) == by_libsvm
    np.testing.assert_equal(vars(found), vars(clone(model).fit(X, y)))


def test_the_nu_forms_are_left_to_libsvm():
    work, candidates = work_of(NuSVC(), *rows()), grid_of({"nu": [0.3, 0.6]})
    assert_like_stock(work, candidates)
    assert fits_per_split(work, candidates, NuSVC, "_dense_fit") == 2
