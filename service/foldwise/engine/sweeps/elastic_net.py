"""The lasso and elastic net sweep: one Gram matrix serves every penalty."""

from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
from sklearn.linear_model import enet_path

from foldwise.engine import sklearn_private as private
from foldwise.engine.sweeps.base import (
    Fold,
    Predictors,
    Sweep,
    as_float64,
    copy_with,
    predict_linear,
)

_SMALL_FOLD = 5_000  # values; on fewer, candidates often tie but for rounding
_TIGHTEST_TOL = 1e-7  # below this, rounding could decide on which pass the descent stops
_NEGLIGIBLE = 1e-9  # the worst rounding allowed, as a share of the residuals
_EPSILON = np.finfo(np.float64).eps


class ElasticNet(Sweep):
    """Sweeps lasso and elastic net with scikit-learn's own coordinate descent, each from zero.

    On the Gram matrix it takes the same steps as on the rows, in a time that does not depend on
    their number, but rounds differently. Where that could show, it runs on the rows.
    """

    estimators = ("sklearn.ElasticNet", "sklearn.Lasso")
    axes = ("alpha", "l1_ratio", "max_iter", "tol", "positive", "selection")
    rounds_differently = True
    example = ({"alpha": 0.05}, {"alpha": 0.2})

    def accepts(self, params: Mapping[str, Any]) -> bool:
        from_zero = params["precompute"] is False and not params["warm_start"]
        return from_zero and params["alpha"] > 0 and params["max_iter"] is not None

    def run(self, fold: Fold, models: Sequence[Any]) -> Predictors:
        rows = _CentredRows(fold, models[0].fit_intercept)
        queries = [as_float64(query) for query in fold.queries]
        for at, model in enumerate(models):
            coef = rows.solve(model)
            intercept = rows.y_offset - rows.X_offset @ coef if model.fit_intercept else 0.0
            if np.isfinite(coef).all() and np.isfinite(intercept):
                yield at, partial(predict_linear, queries, coef, intercept, None)

    def refit(self, fold: Fold, model: Any) -> None:
        if np.ndim(fold.y) == 1 and (rows := _CentredRows(fold, model.fit_intercept)).suit(model):
            fitted = fold.fit(copy_with(model, precompute=True, copy_X=True))
            if rows.rounding_is_negligible(fitted.coef_, fitted.n_iter_):
                vars(model).update(vars(fitted) | model.get_params())
                return
        fold.fit(model)


class _CentredRows:
    """The training rows as `ElasticNet.fit` hands them to its solver."""

    def __init__(self, fold: Fold, fit_intercept: bool) -> None:
        X, weights = np.array(as_float64(fold.X), order="F"), fold.weights
        if weights is not None:
            weights = private._check_sample_weight(weights, X, dtype=X.dtype)
            weights = weights * (len(X) / weights.sum())
        X, self._y, self.X_offset, self.y_offset, *_ = private._preprocess_data(
            X,
            np.array(fold.y, dtype=np.float64),
            fit_intercept=fit_intercept,
            copy=False,
            sample_weight=weights,
            check_input=False,
        )
        self._X = np.asfortranarray(X)

    @cached_property
    def _products(self) -> tuple[np.ndarray, np.ndarray]:
        return np.ascontiguousarray(self._X.T @ self._X), self._X.T @ self._y

    def suit(self, model: Any) -> bool:
        """Whether the Gram matrix is worth trying for this model."""
        rows, width = self._X.shape
        return rows > width and self._X.size >= _SMALL_FOLD and model.tol >= _TIGHTEST_TOL

    def solve(self, model: Any) -> np.ndarray:
        """The model's coefficients."""
        if self.suit(model):
            coef, passes = self._descend(model, *self._products)
            if self.rounding_is_negligible(coef, passes):
                return coef
        return self._descend(model, False, None)[0]

    def _descend(self, model: Any, gram: Any, moments: Any) -> tuple[np.ndarray, int]:
        same = ("l1_ratio", "max_iter", "tol", "positive", "selection", "random_state")
        _, coefs, _, passes = enet_path(
            self._X,
            self._y,
            alphas=[model.alpha],
            precompute=gram,
            Xy=moments,
            return_n_iter=True,
            check_input=False,
            **{name: getattr(model, name) for name in same},
        )
        return coefs[:, 0], passes[0]

    def rounding_is_negligible(self, coef: np.ndarray, passes: int) -> bool:
        """False for a nearly perfect fit, terms that cancel, and values that are far from zero."""
        gram, moments = self._products
        squared_residuals = self._y @ self._y - 2 * moments @ coef + coef @ gram @ coef
        terms = np.abs(coef) @ np.sqrt(gram.diagonal())
        offsets = abs(self.y_offset) + np.abs(coef) @ np.abs(self.X_offset)
        error = _EPSILON * (passes * terms + offsets * np.sqrt(len(self._y)))
        return bool(error**2 <= _NEGLIGIBLE**2 * squared_residuals)
