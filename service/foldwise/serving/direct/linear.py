"""Direct linear models.

They match scikit-learn's `X @ coef_.T + intercept_` to within rounding, not bit for bit, since
BLAS adds in an order that depends on the batch. Labels are the same, as near-ties are declined.
"""

from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn import linear_model, svm

from foldwise.engine.fast_paths import FastPathUnavailable
from foldwise.serving.direct.base import (
    ROUNDING,
    DirectModel,
    best_classes,
    log_odds_answers,
    max_magnitude,
)
from foldwise.serving.outputs import Answers, Outputs

_CLASSIFIERS = (linear_model.LogisticRegression, linear_model.RidgeClassifier, svm.LinearSVC)
_REGRESSORS = (
    linear_model.LinearRegression,
    linear_model.Ridge,
    linear_model.Lasso,
    linear_model.ElasticNet,
    linear_model.BayesianRidge,
    linear_model.HuberRegressor,
    linear_model.SGDRegressor,
    svm.LinearSVR,
)
# Past this, terms that cancel could leave a sum out by a billionth.
_LARGEST_TERMS = 1e6


def derive_linear(model: Any) -> DirectModel | None:
    if type(model) in _CLASSIFIERS:
        return _LinearClassifier(model)
    return _LinearRegressor(model) if type(model) in _REGRESSORS else None


class _LinearModel:
    """A fitted linear model's coefficients and intercept."""

    def __init__(self, model: Any) -> None:
        self._weights = np.ascontiguousarray(np.atleast_2d(model.coef_), np.float64)
        self._intercept = np.ravel(model.intercept_)
        self._gain = np.abs(self._weights).sum(axis=1).max()
        self._offset = np.abs(self._intercept).max()

    def sums(self, X: Any) -> tuple[np.ndarray, float]:
        """The weighted sums, and a bound on the total size of any one's terms."""
        if issparse(X):
            size, sums = max_magnitude(X.data), X @ self._weights.T
        else:
            # Unlike a matrix product, this adds in the same order whatever the number of rows.
            size, sums = (
                max_magnitude(X),
                np.vecdot(np.ascontiguousarray(X)[:, None], self._weights),
            )
        return sums + self._intercept, size * self._gain + self._offset


class _LinearClassifier(_LinearModel):
    """Matches `predict` of linear classifiers, and `predict_proba` of `LogisticRegression`."""

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self._classes = model.classes_

    def __call__(self, X: np.ndarray, outputs: Outputs) -> Answers:
        scores, terms = self.sums(X)
        if terms > _LARGEST_TERMS:
            raise FastPathUnavailable
        labels = self._classes.take(best_classes(scores, terms * ROUNDING))
        return log_odds_answers(labels, scores, outputs)


class _LinearRegressor(_LinearModel):
    """Matches `predict` of linear regressors."""

    def __call__(self, X: np.ndarray, outputs: Outputs) -> Answers:
        sums, terms = self.sums(X)
        if terms > _LARGEST_TERMS and terms > _LARGEST_TERMS * np.abs(sums).min():
            raise FastPathUnavailable
        return {"predictions": sums[:, 0]}
