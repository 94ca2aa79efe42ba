"""One Gram matrix serves every `alpha`."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from scipy import linalg
from sklearn.base import is_classifier
from sklearn.linear_model._base import _preprocess_data, _rescale_data
from sklearn.linear_model._ridge import _solve_cholesky_kernel
from sklearn.utils.validation import _check_sample_weight

from foldwise.engine.sweeps.base import Answers, Fold, Sweep, as_doubles, predict_linear


class Ridge(Sweep):
    """Makes every pass over the rows once, and repeats only scikit-learn's small solve.

    An eigendecomposition would spare that too, but rounds differently, most of all on the singular
    matrices that one-hot columns give.
    """

    estimators = ("sklearn.Ridge", "sklearn.RidgeClassifier")
    axes = ("alpha",)

    def accepts(self, params: Mapping[str, Any]) -> bool:
        direct = params["solver"] in ("auto", "cholesky") and not params["positive"]
        return direct and isinstance(params["alpha"], Real)

    def run(self, fold: Fold, models: Sequence[Any]) -> Answers:
        first, X, y, weights = models[0], as_doubles(fold.X), fold.y, fold.weights
        queries = [as_doubles(query) for query in fold.queries]
        if is_classifier(first):
            X, _, weights, y = first._prepare_data(X, y, weights, first.solver)
        if weights is not None:
            weights = _check_sample_weight(weights, X, dtype=X.dtype)
        X, y, X_offset, y_offset, *_ = _preprocess_data(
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
        X, y, _ = _rescale_data(X, y, weights, inplace=True)
    if X.shape[1] > X.shape[0]:
        kernel = X @ X.T
        return lambda alpha: (
            (X.T @ _solve_cholesky_kernel(kernel.copy(), y, np.full(y.shape[1], alpha))).T
        )
    gram, moments = X.T @ X, X.T @ y

    def solve(alpha: float) -> np.ndarray:
        penalised = gram.copy()
        penalised.flat[:: len(gram) + 1] += alpha
        return linalg.solve(penalised, moments, assume_a="pos", overwrite_a=True).T

    return solve
