import numpy as np
import pytest
from sklearn.svm import SVC, SVR

from foldwise.engine.kernels import loading
from foldwise.engine.sweeps.kernel_matrix import SvmKernel, training_kernel
from tests.oracle import (
    assert_like_stock,
    counting,
    grid_of,
    rows,
    shared_cells,
    splits_of,
    work_of,
)

KERNELS = ["rbf", "linear", "poly", "sigmoid"]
GRID = {"C": [0.1, 3], "gamma": ["scale", 0.1]}


@pytest.fixture(autouse=True)
def solved_by_libsvm(monkeypatch):
    """As before the compiled solver is loaded, which has tests of its own."""
    monkeypatch.setattr(loading.KERNELS["svm"], "for_work", lambda seconds: None)


def kernels_fitted(work, candidates):
    with counting(type(work.estimator[-1])) as fits:
        shared_cells(work, candidates, splits_of(work)[:1])
    return [model.kernel for model in fits]


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("classes", "scoring"), [(2, "roc_auc"), (4, "top_k_accuracy")])
def test_classifiers_with_duplicate_rows(kernel, classes, scoring):
    X, y = rows(200, classes, width=3, levels=3)
    work = work_of(
        SVC(kernel=kernel), X / 3 + 0.4, y, [scoring, "accuracy"], return_train_score=True
    )
    assert_like_stock(work, grid_of(GRID))
    assert set(kernels_fitted(work, grid_of(GRID))) == {"precomputed"}


@pytest.mark.parametrize("width", [5, 120])
def test_regression(width):
    work, candidates = work_of(SVR(), *rows(450, 0, width)), grid_of(GRID | {"epsilon": [0.1, 0.5]})
    assert_like_stock(work, candidates, tolerance=1e-12, threads=2)
    assert kernels_fitted(work, candidates) == ["precomputed"] * 8


def test_a_kernel_over_the_budget_is_not_built():
    work = work_of(SVC(), *rows(), kernel_bytes=8 * 60 * 90 - 1)
    assert kernels_fitted(work, grid_of({"C": [1, 2]})) == ["rbf", "rbf"]


@pytest.mark.parametrize("name", KERNELS)
def test_every_value_rounds_as_in_libsvm(name):
    # Far from the origin, so that a matrix product does round some values differently.
    X = np.random.default_rng(0).normal(size=(270, 9)) + 60 * (name == "rbf")
    kernel = SvmKernel(name, 0.1, 3, 0.5)
    expected = np.array([[kernel.exactly(a, b) for b in X] for a in X])
    found = training_kernel(kernel, X, None)
    np.testing.assert_array_equal(found.astype(np.float32), expected.astype(np.float32))
    np.testing.assert_array_equal(found.diagonal(), expected.diagonal())
