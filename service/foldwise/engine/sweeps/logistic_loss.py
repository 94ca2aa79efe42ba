"""Logistic regression's penalised log loss, and its minimum by L-BFGS, as scikit-learn finds it."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from scipy import optimize
from scipy.linalg.blas import dgemv
from sklearn.utils.class_weight import compute_class_weight
from threadpoolctl import ThreadpoolController

from foldwise.engine import sklearn_private as private
from foldwise.engine.fast_paths import FastPathUnavailable
from foldwise.engine.sweeps.base import Fold, as_float64

# What scikit-learn's `_logistic_regression_path` passes to SciPy's L-BFGS-B.
_STOCK_OPTIONS = {"maxls": 50, "ftol": 64 * np.finfo(float).eps}
_BLOCK_BYTES = 2**21  # of rows, which stay in the processor's cache from one product to the next
_FEWEST_BLOCKS = 3
_UNROLLED = 4  # OpenBLAS takes columns in groups of so many, and sums the rest in another order
_PROBES = 3


class LogisticLoss:
    """Matches the operations of scikit-learn's `LinearModelLoss` on one fold.

    A large table of two classes is read once for each step and not twice, a block of rows at a
    time, if this BLAS is seen to round that in the same way.
    """

    def __init__(self, fold: Fold, model: Any) -> None:
        X = self._X = np.ascontiguousarray(as_float64(fold.X))
        self.classes, codes = np.unique(fold.y, return_inverse=True)
        if len(self.classes) < 2:
            raise FastPathUnavailable("Logistic regression needs two classes.")
        self._y, self._intercept = codes.astype(np.float64), bool(model.fit_intercept)
        self._binary = len(self.classes) == 2
        if self._binary:
            self._loss = private.HalfBinomialLoss()
        else:
            self._loss = private.HalfMultinomialLoss(n_classes=len(self.classes))
        self._weights = row_weights(fold, X, model.class_weight, self.classes, codes)
        self._total = len(codes) if self._weights is None else float(self._weights.sum())
        self._shape = (1 if self._binary else len(self.classes), X.shape[1] + self._intercept)
        self.in_blocks = self._binary and is_large(X) and _has_one_blas_thread()
        if self.in_blocks:
            rest = X.shape[1] % _UNROLLED
            self._last_columns = X[:, X.shape[1] - (rest and rest + _UNROLLED) :].copy()
            self.in_blocks = all(self._compare_products())

    def minimise(self, model: Any) -> optimize.OptimizeResult:
        return optimize.minimize(
            self._with_gradient,
            np.zeros(np.prod(self._shape)),
            args=(1.0 / (model.C * self._total),),
            method="L-BFGS-B",
            jac=True,
            options={"maxiter": model.max_iter, "gtol": model.tol, **_STOCK_OPTIONS},
        )

    def solution(self, result: optimize.OptimizeResult, model: Any) -> tuple[np.ndarray, Any]:
        """The coefficients and intercepts, with scikit-learn's warning if they did not converge."""
        advice = private._LOGISTIC_SOLVER_CONVERGENCE_MSG
        private._check_optimize_result("lbfgs", result, model.max_iter, advice)
        return self._unpack(result.x)

    def _unpack(self, point: np.ndarray) -> tuple[np.ndarray, Any]:
        """The coefficients, a row for each class or one for two classes, and the intercepts."""
        table = point.reshape(self._shape, order="F")
        return (table[:, :-1], table[:, -1]) if self._intercept else (table, 0.0)

    def _with_gradient(self, point: np.ndarray, strength: float) -> tuple[float, np.ndarray]:
        coef, intercept = self._unpack(point)
        coef = coef[0] if self._binary else coef
        products = self._by_blocks if self.in_blocks else self._at_once
        losses, slopes, by_column = products(coef, intercept)
        flat = coef.ravel(order="K")
        loss = float(losses.sum() / self._total) + float(0.5 * strength * (flat @ flat))
        gradient = np.empty(self._shape, order="F")
        gradient[:, : self._X.shape[1]] = by_column + strength * coef
        if self._intercept:
            gradient[:, -1] = slopes.sum(axis=0)
        return loss, gradient.ravel(order="F")

    def _at_once(self, coef: np.ndarray, intercept: Any) -> tuple[np.ndarray, ...]:
        """Each row's loss and its slope, and the unpenalised gradient of the coefficients."""
        X = self._X
        losses, slopes = self._loss.loss_gradient(self._y, X @ coef.T + intercept, self._weights)
        slopes /= self._total
        return losses, slopes, X.T @ slopes if self._binary else slopes.T @ X

    def _by_blocks(self, coef: np.ndarray, intercept: Any) -> tuple[np.ndarray, ...]:
        X, last = self._X, self._last_columns
        (losses, slopes), by_column = np.empty((2, len(X))), np.zeros(X.shape[1])
        size = 64 * max(1, _BLOCK_BYTES // (64 * X[0].nbytes))
        for start in range(0, len(X), size):
            rows = slice(start, start + size)
            weights = None if self._weights is None else self._weights[rows]
            margins = X[rows] @ coef + intercept
            self._loss.loss_gradient(self._y[rows], margins, weights, losses[rows], slopes[rows])
            slopes[rows] /= self._total
            by_column = dgemv(1.0, X[rows].T, slopes[rows], beta=1.0, y=by_column)
        by_column[X.shape[1] - last.shape[1] :] = last.T @ slopes
        return losses, slopes, by_column

    def _compare_products(self) -> Iterator[bool]:
        """Whether both ways agree to the bit, at random points where every column counts."""
        scales = np.sqrt(np.einsum("ij,ij->j", self._X, self._X) / len(self._X))
        random, width = np.random.default_rng(0), len(scales)
        for _ in range(_PROBES):
            coef = random.normal(size=width) / np.sqrt(width) / np.where(scales, scales, 1)
            yield from map(np.array_equal, self._at_once(coef, 0.0), self._by_blocks(coef, 0.0))


def is_large(X: Any) -> bool:
    """Whether these rows may be read in blocks: too many for the cache, and not too narrow."""
    return np.size(X) * 8 >= _FEWEST_BLOCKS * _BLOCK_BYTES and np.shape(X)[1] >= 4 * _UNROLLED


def row_weights(
    fold: Fold, X: np.ndarray, by_class: Any, classes: np.ndarray, codes: np.ndarray
) -> np.ndarray | None:
    """Each row's own weight times its class's."""
    if fold.weights is None and by_class is None:
        return None
    weights = private._check_sample_weight(fold.weights, X, dtype=np.float64, copy=True)
    if by_class is None:
        return weights
    each = compute_class_weight(by_class, classes=classes, y=fold.y, sample_weight=weights)
    return weights * each[codes]


def _has_one_blas_thread() -> bool:
    """Several threads divide the rows in other places."""
    return all(library["num_threads"] == 1 for library in _blas().info())


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
