"""The SVM sweep: one kernel matrix serves every `C`, and one inner product every `gamma`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from types import ModuleType
from typing import Any

import numpy as np
from sklearn import config_context

from foldwise.engine.kernels.loading import KERNELS
from foldwise.engine.kernels.svm_training import covers, fit_on_matrix
from foldwise.engine.sweeps.base import (
    Fold,
    Predictors,
    Sweep,
    as_float64,
    copy_with,
    cost_of_penalty,
    ordered_map,
)
from foldwise.engine.sweeps.kernel_matrix import SvmKernel, query_kernel, training_kernel

_WIDTH_WORTH_KEEPING = 100  # with fewer columns, a product is as quick to make as to read
_PAIRS_PER_SECOND = 1e8  # of rows, about, in one fit by libsvm
_SMALL_FOLD = 20_000  # pairs of rows
_NEGLIGIBLE = 1e-10  # the worst case allowed, as a share of a regression's largest prediction


class SupportVectors(Sweep):
    """Sweeps SVMs on a precomputed kernel. libsvm makes any prediction that rounding decides."""

    estimators = ("sklearn.SVC", "sklearn.SVR", "sklearn.NuSVC", "sklearn.NuSVR")
    axes = ("C", "epsilon", "nu", "class_weight", "tol")
    example = ({"tol": 1e-3}, {"tol": 1e-2})

    def accepts(self, params: Mapping[str, Any]) -> bool:
        built_in = params["kernel"] in ("linear", "poly", "rbf", "sigmoid")
        votes = params.get("probability") is not True and not params.get("break_ties")
        return built_in and votes and params["max_iter"] == -1

    def cost(self, params: Mapping[str, Any]) -> float:
        return cost_of_penalty(params)

    def run(self, fold: Fold, models: Sequence[Any]) -> Predictors:
        compiled = _compiled(fold, models)
        solver = compiled if all(map(covers, models)) else None
        if not (solver or len(models) > 1) or (spare := _spare_bytes(fold, bool(solver))) < 0:
            return
        X = np.ascontiguousarray(as_float64(fold.X))
        kernel = replace(_kernel_of(models[0], X), compiled=compiled)
        products = _products(fold, X, spare)
        if solver:
            fit = _by_solver(solver, kernel, X, products, fold)
        else:
            fit = partial(_fit, replace(fold, X=training_kernel(kernel, X, products)))
        queries = [_Query(kernel, X, as_float64(query)) for query in fold.queries]
        fitted = ordered_map(fit, models, fold.threads)
        for at, model in enumerate(fitted):
            if np.all(getattr(model, "class_weight_", 1) > 0):
                yield at, partial(_predict, queries, model)

    def refit(self, fold: Fold, model: Any) -> None:
        # A search survives a worker that runs out of memory, by fitting alone. A refit would not.
        modest = replace(fold, kernel_bytes=fold.kernel_bytes // 4)
        is_covered = covers(model) and _spare_bytes(modest, single=True) >= 0
        if not (solver := is_covered and _compiled(fold, [model])):
            fold.fit(model)
            return
        X = np.ascontiguousarray(as_float64(fold.X))
        _by_solver(solver, replace(_kernel_of(model, X), compiled=solver), X, None, fold)(model)


def _compiled(fold: Fold, models: Sequence[Any]) -> ModuleType | None:
    return KERNELS["svm"].for_work(len(models) * len(fold.y) ** 2 / _PAIRS_PER_SECOND)


def _spare_bytes(fold: Fold, single: bool) -> int:
    """What the budget leaves after the matrices, or -1 if a matrix would not serve at all."""
    # libsvm drops rows of no weight, and then numbers its support vectors without them.
    if fold.weights is not None and not np.min(fold.weights) > 0:
        return -1
    rows, scored = len(fold.y), sum(np.shape(query)[0] for query in fold.queries)
    return fold.kernel_bytes - rows * ((4 if single else 8) * rows + 8 * scored)


def _by_solver(
    solver: ModuleType, kernel: SvmKernel, X: np.ndarray, products: np.ndarray | None, fold: Fold
) -> Callable[[Any], Any]:
    """What fits models on the rows' kernel matrix, in single precision."""
    matrix, diagonal = training_kernel(kernel, X, products, np.float32), kernel.diagonal(X)
    return partial(
        fit_on_matrix, solver, matrix, diagonal, X=fold.X, y=fold.y, weights=fold.weights
    )


def _kernel_of(model: Any, X: np.ndarray) -> SvmKernel:
    # `gamma` is resolved as in scikit-learn's `BaseLibSVM.fit`.
    gamma = model.gamma
    if gamma == "scale":
        gamma = 1.0 / (X.shape[1] * variance) if (variance := X.var()) != 0 else 1.0
    elif gamma == "auto":
        gamma = 1.0 / X.shape[1]
    return SvmKernel(model.kernel, float(gamma), model.degree, float(model.coef0))


def _products(fold: Fold, X: np.ndarray, spare: int) -> np.ndarray | None:
    if X.shape[1] < _WIDTH_WORTH_KEEPING or 8 * len(X) ** 2 > spare:
        return None
    if "products" not in fold.memo:
        fold.memo["products"] = X @ X.T
    return fold.memo["products"]


def _fit(fold: Fold, model: Any) -> Any:
    with config_context(assume_finite=True, skip_parameter_validation=True):
        return fold.fit(copy_with(model, kernel="precomputed"))


def _predict(queries: Sequence["_Query"], model: Any, method: str, query: int) -> np.ndarray:
    rows = queries[query]
    if not hasattr(model, "classes_"):
        return rows.values(model)
    return rows.labels(model) if method == "predict" else rows.confidences(model)


class _Query:
    """Rows to predict, with their kernel against the training rows."""

    def __init__(self, kernel: SvmKernel, X: np.ndarray, rows: np.ndarray) -> None:
        self._kernel, self._X, self._rows = kernel, X, rows
        self._matrix, self._slack = query_kernel(kernel, rows, X)

    def _by_libsvm(self, model: Any, method: str, rows: Any) -> np.ndarray:
        """What the model would say had it been fitted on the rows and not on their kernel."""
        ordinary = copy_with(
            model,
            kernel=self._kernel.name,
            _gamma=self._kernel.gamma,
            support_vectors_=self._X[model.support_],
            shape_fit_=self._X.shape,
            n_features_in_=self._X.shape[1],
        )
        return getattr(ordinary, method)(self._rows[rows])

    def _margins(self, model: Any) -> tuple[np.ndarray, np.ndarray]:
        """libsvm's decision values, a column per pair of classes, and each row's possible error."""
        coef, intercept = model._dual_coef_, model._intercept_
        if len(intercept) == 1:
            spread = np.zeros(len(self._X))
            spread[model.support_] = coef[0]
            margins = (self._matrix @ spread)[:, None]
        else:
            groups = np.split(np.arange(coef.shape[1]), np.cumsum(model._n_support)[:-1])
            sums = [self._matrix[:, model.support_[own]] @ coef[:, own].T for own in groups]
            pairs = combinations(range(len(groups)), 2)
            margins = np.column_stack([sums[i][:, j - 1] + sums[j][:, i] for i, j in pairs])
        error = self._slack * np.abs(coef).sum(axis=1).max() + 4 * np.spacing(abs(intercept).max())
        return margins + intercept, error

    def values(self, model: Any) -> np.ndarray:
        if self._matrix.size <= _SMALL_FOLD:
            # On few rows candidates often tie but for rounding, which then settles their ranks.
            return self._by_libsvm(model, "predict", slice(None))
        margins, error = self._margins(model)
        values = margins[:, 0]
        return self._redo_unsure(model, "predict", values, error > _NEGLIGIBLE * abs(values).max())

    def labels(self, model: Any) -> np.ndarray:
        margins, error = self._margins(model)
        votes = np.zeros((len(margins), len(model.classes_)), dtype=np.intp)
        for column, (i, j) in enumerate(combinations(range(votes.shape[1]), 2)):
            votes[:, i] += margins[:, column] > 0
            votes[:, j] += margins[:, column] <= 0
        unsure = ~(np.abs(margins).min(axis=1) > error)
        return self._redo_unsure(model, "predict", model.classes_[votes.argmax(axis=1)], unsure)

    def confidences(self, model: Any) -> np.ndarray:
        if len(model.classes_) > 2:
            return self._by_libsvm(model, "decision_function", slice(None))
        margins, error = self._margins(model)
        # Metrics rank these, so rows that could swap places or tie need their exact values.
        order = margins[:, 0].argsort()
        close = ~(np.diff(margins[order, 0]) > 2 * error.max())
        unsure = np.zeros(len(order), dtype=bool)
        unsure[order[1:][close]] = unsure[order[:-1][close]] = True
        return self._redo_unsure(model, "decision_function", -margins[:, 0], unsure)

    def _redo_unsure(self, model: Any, method: str, answers: np.ndarray, unsure: Any) -> np.ndarray:
        if unsure.any():
            answers[unsure] = self._by_libsvm(model, method, unsure)
        return answers
