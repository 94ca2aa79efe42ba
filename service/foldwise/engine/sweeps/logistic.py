"""The logistic regression sweep: L-BFGS on rows that are checked once, or a compiled SAGA."""

from collections.abc import Mapping, Sequence
from functools import partial
from numbers import Integral
from types import ModuleType
from typing import Any

import numpy as np
from scipy import optimize
from scipy.special import expit
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.extmath import softmax

from foldwise.engine import sklearn_private as private
from foldwise.engine.fast_paths import FastPathUnavailable
from foldwise.engine.kernels.loading import KERNELS
from foldwise.engine.sweeps.base import (
    Fold,
    Predictors,
    Sweep,
    as_float64,
    copy_with,
    ordered_map,
    predict_linear,
)

_ROWS_WORTH_THREADS = 5_000
_VALUES_PER_SECOND = 1e8  # that scikit-learn's SAGA takes steps on, roughly
# What scikit-learn's `_logistic_regression_path` passes to SciPy's L-BFGS-B.
_STOCK_OPTIONS = {"maxls": 50, "ftol": 64 * np.finfo(float).eps}


class Logistic(Sweep):
    """Sweeps logistic regression along `C`, `max_iter` and `tol`.

    Each fit starts from zero, as scikit-learn's does: a warm start would end somewhere else.
    """

    estimators = ("sklearn.LogisticRegression",)
    axes = ("C", "max_iter", "tol")
    example = ({"C": 0.5, "max_iter": 3}, {"C": 2.0})

    def accepts(self, params: Mapping[str, Any]) -> bool:
        if params["solver"] in ("sag", "saga"):
            has_ratio = params["penalty"] is not None and params["l1_ratio"] is not None
            is_plain = params["max_iter"] and not (params["warm_start"] or params["verbose"])
            return bool(has_ratio and is_plain and isinstance(params["random_state"], Integral))
        usual = {"solver": "lbfgs", "l1_ratio": 0, "dual": False, "n_jobs": None}
        current = params["penalty"] == "deprecated"
        return current and all(params[name] == value for name, value in usual.items())

    def run(self, fold: Fold, models: Sequence[Any]) -> Predictors:
        if models[0].solver != "lbfgs":
            if kernel := _saga_kernel(fold, models):
                fitted = (_fit_by_saga(kernel, fold, model) for model in models)
                yield from enumerate(map(fold.predictor, fitted))
            return
        objective = _Objective(fold, models[0])
        queries = [as_float64(query) for query in fold.queries]
        threads = fold.threads if len(fold.y) >= _ROWS_WORTH_THREADS else 1
        for at, result in enumerate(ordered_map(objective.minimise, models, threads)):
            advice = private._LOGISTIC_SOLVER_CONVERGENCE_MSG
            private._check_optimize_result("lbfgs", result, models[at].max_iter, advice)
            coef, intercept = objective.unpack(result.x)
            linear = partial(predict_linear, queries, coef, intercept, objective.classes)
            yield at, partial(_predict, linear)

    def refit(self, fold: Fold, model: Any) -> None:
        if model.solver != "lbfgs" and (kernel := _saga_kernel(fold, [model])):
            _fit_by_saga(kernel, fold, model)
        else:
            fold.fit(model)


def _saga_kernel(fold: Fold, models: Sequence[Any]) -> ModuleType | None:
    epochs = sum(min(model.max_iter, 100) for model in models)
    return KERNELS["saga"].for_work(epochs * as_float64(fold.X).size / _VALUES_PER_SECOND)


def _fit_by_saga(kernel: ModuleType, fold: Fold, model: Any) -> Any:
    """A fit of no epochs checks the input and makes the attributes, which the kernel fills in."""
    vars(model).update(vars(fold.fit(copy_with(model, max_iter=0))), max_iter=model.max_iter)
    X = np.ascontiguousarray(as_float64(fold.X))
    codes = model.classes_.searchsorted(np.ravel(fold.y))
    kernel.solve(model, X, codes, _row_weights(fold, X, model.class_weight, model.classes_, codes))
    return model


def _row_weights(
    fold: Fold, X: np.ndarray, by_class: Any, classes: np.ndarray, codes: np.ndarray
) -> np.ndarray | None:
    if fold.weights is None and by_class is None:
        return None
    weights = private._check_sample_weight(fold.weights, X, dtype=np.float64, copy=True)
    if by_class is None:
        return weights
    each = compute_class_weight(by_class, classes=classes, y=fold.y, sample_weight=weights)
    return weights * each[codes]


def _predict(linear: Any, method: str, query: int) -> np.ndarray:
    if method in ("predict", "decision_function"):
        return linear(method, query)
    margins = linear("decision_function", query)
    if margins.ndim == 2:
        return softmax(margins, copy=False)
    positive = expit(margins)
    return np.stack([1 - positive, positive], axis=1)


class _Objective:
    """The penalised log loss, in the operations of scikit-learn's `LinearModelLoss`."""

    def __init__(self, fold: Fold, model: Any) -> None:
        self._X = np.ascontiguousarray(as_float64(fold.X))
        self.classes, codes = np.unique(fold.y, return_inverse=True)
        if len(self.classes) < 2:
            raise FastPathUnavailable("Logistic regression needs two classes.")
        self._y, self._intercept = codes.astype(np.float64), bool(model.fit_intercept)
        self._binary = len(self.classes) == 2
        many = partial(private.HalfMultinomialLoss, n_classes=len(self.classes))
        self._loss = private.HalfBinomialLoss() if self._binary else many()
        self._weights = _row_weights(fold, self._X, model.class_weight, self.classes, codes)
        self._total = len(codes) if self._weights is None else float(self._weights.sum())
        self._shape = (1 if self._binary else len(self.classes), self._X.shape[1] + self._intercept)

    def minimise(self, model: Any) -> optimize.OptimizeResult:
        return optimize.minimize(
            self._with_gradient,
            np.zeros(np.prod(self._shape)),
            args=(1.0 / (model.C * self._total),),
            method="L-BFGS-B",
            jac=True,
            options={"maxiter": model.max_iter, "gtol": model.tol, **_STOCK_OPTIONS},
        )

    def unpack(self, point: np.ndarray) -> tuple[np.ndarray, Any]:
        """The coefficients, a row for each class or one for two classes, and the intercepts."""
        table = point.reshape(self._shape, order="F")
        return (table[:, :-1], table[:, -1]) if self._intercept else (table, 0.0)

    def _with_gradient(self, point: np.ndarray, strength: float) -> tuple[float, np.ndarray]:
        X, (coef, intercept) = self._X, self.unpack(point)
        coef = coef[0] if self._binary else coef
        losses, slopes = self._loss.loss_gradient(self._y, X @ coef.T + intercept, self._weights)
        flat = coef.ravel(order="K")
        loss = float(losses.sum() / self._total) + float(0.5 * strength * (flat @ flat))
        slopes /= self._total
        gradient = np.empty(self._shape, order="F")
        gradient[:, : X.shape[1]] = (
            X.T @ slopes if self._binary else slopes.T @ X
        ) + strength * coef
        if self._intercept:
            gradient[:, -1] = slopes.sum(axis=0)
        return loss, gradient.ravel(order="F")
