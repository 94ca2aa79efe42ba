"""The base class of sweeps, the fold that they are given, and the helpers that they share.

A sweep predicts for several candidates of one estimator with less work than a fit for each.
"""

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeVar

import numpy as np

from foldwise.engine.fast_paths import FastPathUnavailable

T = TypeVar("T")

Predict = Callable[[str, int], np.ndarray]
"""Given a method's name and a position in `Fold.queries`, what one candidate would return."""

Predictors = Iterator[tuple[int, Predict]]
"""Each candidate's position and its `Predict`. Each `Predict` is used before the next is made."""


@dataclass(frozen=True, eq=False)
class Fold:
    """One split after preprocessing. Its arrays are shared, and must not be written to."""

    X: Any
    y: Any
    weights: np.ndarray | None
    queries: Sequence[Any]  # the test rows, then the training rows if those are scored
    threads: int = 1
    kernel_bytes: int = 0
    memo: dict[str, Any] = field(default_factory=dict)  # kept while the same X is in use

    def fit(self, model: Any, **options: Any) -> Any:
        """The model, fitted by its own code."""
        weights = {} if self.weights is None else {"sample_weight": self.weights}
        model.fit(self.X, self.y, **weights, **options)
        return model

    def predictor(self, model: Any) -> Predict:
        """The predictions of a fitted model, by its own code."""
        return lambda method, query: getattr(model, method)(self.queries[query])


class Sweep:
    """Predicts for several candidates of one estimator with less work than a fit for each.

    A candidate that `run` does not yield, or has not yielded when it raises, is fitted by itself.
    To step aside, raise `FastPathUnavailable`; any other error is reported as a fault.
    """

    estimators: ClassVar[tuple[str, ...]]  # as "package.Class", so that none need be imported
    axes: ClassVar[tuple[str, ...]]  # the parameters in which one run's candidates may differ
    one_fit: ClassVar[bool] = False  # whether the candidates share their time and warnings
    rounds_differently: ClassVar[bool] = False  # whether `refit` may, in the last digits
    # For the self-check: parameters of a very quick fit, then what a second candidate changes.
    example: ClassVar[tuple[dict[str, Any], dict[str, Any]]]

    @property
    def path(self) -> str:
        """The sweep's name in the log and in `/metrics`."""
        return f"sweep.{type(self).__name__}"

    @property
    def refits(self) -> bool:
        """Whether the sweep has a quicker way to fit the chosen model too."""
        return type(self).refit is not Sweep.refit

    @property
    def predicts(self) -> bool:
        """Whether the sweep has a quicker way to predict with the chosen model."""
        return type(self).predictor is not Sweep.predictor

    def examples(self, kind: type) -> list[Any]:
        """Two new models of that class for one run. The first is compared with its own fit."""
        first, changes = self.example
        return [kind(**first), kind(**first | changes)]

    def accepts(self, params: Mapping[str, Any]) -> bool:
        """Whether a candidate with these valid parameters can be answered exactly."""
        return True

    def cost(self, params: Mapping[str, Any]) -> float:
        """How long the candidate would take alone, relative to others of its estimator."""
        return 1.0

    def run(self, fold: Fold, models: Sequence[Any]) -> Predictors:
        """The predictions of these unfitted models, which may be changed."""
        raise NotImplementedError

    def refit(self, fold: Fold, model: Any) -> None:
        """Leave the model as its own `fit` would."""
        fold.fit(model)

    def predictor(self, fold: Fold, fitted: Any) -> Predict:
        """The predictions of a fitted model for the fold's queries, to the last bit."""
        return fold.predictor(fitted)


def as_float64(X: Any) -> np.ndarray:
    """The finite, dense float64 matrix that scikit-learn would make of X, or a decline."""
    X = np.asarray(X)
    if X.ndim != 2 or not X.size or not (X.dtype == np.float64 or X.dtype.kind == "i"):
        raise FastPathUnavailable("The sweep needs a dense matrix in double precision.")
    if not np.isfinite(X.sum()):
        raise FastPathUnavailable("The sweep needs finite values.")
    return X.astype(np.float64, copy=False)


def predict_linear(
    queries: Sequence[np.ndarray],
    coef: np.ndarray,
    intercept: Any,
    classes: np.ndarray | None,
    method: str,
    query: int,
) -> np.ndarray:
    """What a linear regressor predicts, or a linear classifier of these classes."""
    margins = queries[query] @ coef.T + intercept
    if classes is None:
        return margins
    if margins.shape[1:] == (1,):
        margins = margins.ravel()
    if method == "decision_function":
        return margins
    return classes[(margins > 0).astype(np.intp) if margins.ndim == 1 else margins.argmax(axis=1)]


def ordered_map(function: Callable[[Any], T], items: Sequence[Any], threads: int) -> Iterator[T]:
    """`map`, on threads if there are several, and never far ahead of what has been taken."""
    if threads == 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        ahead: deque[Future[T]] = deque()
        for item in items:
            ahead.append(pool.submit(function, item))
            if len(ahead) > 2 * threads:
                yield ahead.popleft().result()
        yield from (future.result() for future in ahead)


def cost_of_penalty(params: Mapping[str, Any]) -> float:
    """A cost that rises with `C`, if there is one: a weaker penalty takes more iterations."""
    C = params.get("C")
    return 1 + float(np.log1p(min(C, 1e9))) if isinstance(C, int | float) and C > 0 else 1.0


def is_length(value: Any) -> bool:
    """Whether a parameter that its library does not declare limits for is a count of members."""
    return isinstance(value, int | np.integer) and bool(value > 0)


def by_length(models: Sequence[Any], parameter: str = "n_estimators") -> list[tuple[int, int]]:
    """Each ensemble's length and position, shortest first."""
    return sorted((getattr(model, parameter), at) for at, model in enumerate(models))


def copy_with(model: Any, **attributes: Any) -> Any:
    """A shallow copy of a model with some attributes replaced."""
    copy = object.__new__(type(model))
    vars(copy).update(vars(model), **attributes)
    return copy


class EnsembleSweep(Sweep):
    """A sweep whose shorter candidates are the beginning of its longest."""

    axes: ClassVar[tuple[str, ...]] = ("n_estimators",)
    one_fit = True
    example = ({"n_estimators": 1, "random_state": 0}, {"n_estimators": 2})

    def cost(self, params: Mapping[str, Any]) -> float:
        depth = params.get("max_depth")
        return params[self.axes[0]] * (depth if isinstance(depth, int) and 0 < depth < 20 else 20)

    def fit_longest(self, fold: Fold, models: Sequence[Any]) -> tuple[Any, list[tuple[int, int]]]:
        """The longest model, fitted, and each one's length and position, shortest first."""
        lengths = by_length(models, self.axes[0])
        return fold.fit(models[lengths[-1][1]]), lengths
