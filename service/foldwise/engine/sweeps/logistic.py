"""The logistic regression sweep: L-BFGS on rows that are checked once, or a compiled SAGA."""

from collections.abc import Mapping, Sequence
from functools import partial
from numbers import Integral
from types import ModuleType
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.utils.extmath import softmax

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
from foldwise.engine.sweeps.logistic_loss import LogisticLoss, is_large, row_weights

_ROWS_WORTH_THREADS = 5_000
_VALUES_PER_SECOND = 1e8  # that scikit-learn's SAGA takes steps on, roughly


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
        loss = LogisticLoss(fold, models[0])
        queries = [as_float64(query) for query in fold.queries]
        threads = fold.threads if len(fold.y) >= _ROWS_WORTH_THREADS else 1
        for at, result in enumerate(ordered_map(loss.minimise, models, threads)):
            coef, intercept = loss.solution(result, models[at])
            linear = partial(predict_linear, queries, coef, intercept, loss.classes)
            yield at, partial(_predict, linear)

    def refit(self, fold: Fold, model: Any) -> None:
        if model.solver != "lbfgs" and (kernel := _saga_kernel(fold, [model])):
            _fit_by_saga(kernel, fold, model)
        elif (
            model.solver == "lbfgs"
            and not model.warm_start
            and is_large(as_float64(fold.X))
            and (loss := LogisticLoss(fold, model)).in_blocks
        ):
            _fit_by_lbfgs(loss, fold, model)
        else:
            fold.fit(model)


def _fit_by_lbfgs(loss: LogisticLoss, fold: Fold, model: Any) -> None:
    """A fit that is content with its start checks the input and makes the attributes."""
    vars(model).update(vars(fold.fit(copy_with(model, tol=1e300))), tol=model.tol)
    result = loss.minimise(model)
    model.coef_[:], model.intercept_[:] = loss.solution(result, model)
    model.n_iter_[:] = min(result.nit, model.max_iter)


def _saga_kernel(fold: Fold, models: Sequence[Any]) -> ModuleType | None:
    epochs = sum(min(model.max_iter, 100) for model in models)
    return KERNELS["saga"].for_work(epochs * as_float64(fold.X).size / _VALUES_PER_SECOND)


def _fit_by_saga(kernel: ModuleType, fold: Fold, model: Any) -> Any:
    """A fit of no epochs checks the input and makes the attributes, which the kernel fills in."""
    vars(model).update(vars(fold.fit(copy_with(model, max_iter=0))), max_iter=model.max_iter)
    X = np.ascontiguousarray(as_float64(fold.X))
    codes = model.classes_.searchsorted(np.ravel(fold.y))
    kernel.solve(model, X, codes, row_weights(fold, X, model.class_weight, model.classes_, codes))
    return model


def _predict(linear: Any, method: str, query: int) -> np.ndarray:
    if method in ("predict", "decision_function"):
        return linear(method, query)
    margins = linear("decision_function", query)
    if margins.ndim == 2:
        return softmax(margins, copy=False)
    positive = expit(margins)
    return np.stack([1 - positive, positive], axis=1)
