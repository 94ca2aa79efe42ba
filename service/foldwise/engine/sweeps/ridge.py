"""The ridge sweep: one Gram matrix serves every `alpha`."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from scipy import linalg
from sklearn.base import is_classifier

from foldwise.engine import sklearn_private as private
from foldwise.engine.sweeps.base import Fold, Predictors, Sweep, as_float64, predict_linear


class Ridge(Sweep):
    """Sweeps ridge along `alpha`, repeating only the small solve of its Cholesky solver.

    An eigendecomposition would spare that too, but rounds differently, most of all on the singular
    matrices that one-hot columns give.
    """

    estimators = ("sklearn.Ridge", "sklearn.RidgeClassifier")
    axes = ("alpha",)
    example = ({"alpha": 0.5}, {"alpha": 2.0})

    def accepts(self, params: Mapping[str, Any]) -> bool:
        direct = params["solver"] in ("auto", "cholesky") and not params["positive"]
        return direct and isinstance(params["alpha"], Real)

    def run(self, fold: Fold, models: Sequence[Any]) -> Predictors:
        first, X, y, weights = models[0], as_float64(fold.X), fold.y, fold.weights
        queries = [as_float64(query) for query in fold.queries]
        if is_classifier(first):
            X, _, weights, y = first._prepare_data(X, y, weights, first.solver)
        if weights is not None:
            weights = private._check_sample_weight(weights, X, dtype=X.dtype)
        X, y, X_offset, y_offset, *_ = private._preprocess_data(
            X, y, fit_intercept=first.fit_intercept, sample_weight=weights, rescale_with_sw=False
        )
        solve = _solver(X, y.reshape(len(y), -1), weights)
        for at, model in enumerate(models):
            try:
                coef = solve(float(model.alpha))
            except linalg.LinAlgError:
                continue
            coef = coef.ravel() if len(coef) == 1 else coef
            intercept = y_offset - X_offset @ coef.T if first.fit_intercept else 0.0
            classes = getattr(first, "classes_", None)
            yield at, partial(predict_linear, queries, coef, intercept, classes)


def _solver(X: Any, y: Any, weights: np.ndarray | None) -> Callable[[float], np.ndarray]:
    if weights is not None:
        X, y, _ = private._rescale_data(X, y, weights, inplace=True)
    if X.shape[1] > X.shape[0]:  # where `_ridge_regression` turns to the dual problem
        kernel = X @ X.T
        return lambda alpha: (
            (X.T @ private._solve_cholesky_kernel(kernel.copy(), y, np.full(y.shape[1], alpha))).T
        )
    gram, moments = X.T @ X, X.T @ y

    def solve(alpha: float) -> np.ndarray:
        # The steps of scikit-learn's `_solve_cholesky`, for one alpha.
        penalised = gram.copy()
        penalised.flat[:: len(gram) + 1] += alpha
        return linalg.solve(penalised, moments, assume_a="pos", overwrite_a=True).T

    return solve
