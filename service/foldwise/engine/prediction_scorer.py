"""Computes all of a candidate's metrics from one call of each prediction method."""

import math
from collections.abc import Callable, Mapping
from functools import cache, partial
from inspect import signature
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer
from sklearn.neighbors import KNeighborsClassifier

from foldwise.engine import sklearn_private as private
from foldwise.engine.capture_warnings import capture_warnings, describe
from foldwise.engine.coded_target import CodedTarget
from foldwise.engine.fast_paths import FastPathUnavailable
from foldwise.engine.metric_formulas import (
    Formula,
    Truth,
    classification_formula,
    regression_formula,
)
from foldwise.engine.prefix_cache import take

Scored = tuple[float, str | None]  # a score, and why it is not a number if it is not

_SCORE_METHODS = {
    ClassifierMixin.score: "accuracy",
    KNeighborsClassifier.score: "accuracy",
    RegressorMixin.score: "r2",
}


def takes_weights(scorer: Any) -> bool:
    """Whether `GridSearchCV` would pass sample weights to this scorer."""
    if hasattr(scorer, "_accept_sample_weight"):
        return scorer._accept_sample_weight()
    return "sample_weight" in signature(scorer).parameters


def attempt(name: str, score: Callable[[], Any]) -> Scored:
    """Call a stock scorer or metric, and keep the reason if that gives no number."""
    with capture_warnings() as log:
        try:
            value = float(score())
        except Exception as error:
            return math.nan, f"Scoring {name} failed. {describe(error)}"
    if math.isnan(value):
        return value, " ".join([f"{name} is not defined on this split.", *log[:1]])
    return value, None


class _Metric:
    """One of scikit-learn's scorers, applied to a prediction instead of to a model."""

    def __init__(self, name: str, scorer: Any, target: CodedTarget, classifies: bool) -> None:
        self._name, self._parts = name, private.scorer_parts(scorer)
        self._labels = target.coded[1] if classifies and target.coded else None
        self._target = target
        self._weighted = takes_weights(scorer)
        self._positive = scorer._get_pos_label()
        self._methods = list(self._parts.methods)
        self._formulas = {method: self._formula(method) for method in self._methods}

    def _formula(self, method: str) -> Formula | None:
        metric, options = self._parts.metric, self._parts.options
        if self._labels is None:
            return regression_formula(metric, options)
        return classification_formula(metric, options, method, self._target.positions)

    def method_of(self, model: Any) -> str:
        """The first of the scorer's ways to predict that the model has."""
        for name in self._methods:
            if hasattr(model, name):
                return name
        raise AttributeError(f"{type(model).__name__} has none of {self._methods}.")

    def score(self, method: str, response: np.ndarray, truth: Truth, rows: np.ndarray) -> Scored:
        """The score of what `method` returned for these rows."""
        if not self._weighted:
            truth = truth._replace(weights=None)
        if self._labels is not None and len(truth.fitted) <= 2:
            response = self._for_positive_class(method, response, truth.fitted)
        formula = self._formulas[method]
        if formula and self._is_ordinary(response, truth):
            value = formula(truth, response)
            if value is not None and math.isfinite(value):
                return self._parts.sign * float(value), None
        return attempt(self._name, partial(self._stock, method, response, truth, rows))

    def _is_ordinary(self, response: np.ndarray, truth: Truth) -> bool:
        if truth.weights is not None and not truth.weights.min() >= 0 < truth.weights.max():
            return False
        if self._labels is None and (response.dtype != np.float64 or response.ndim != 1):
            return False
        return response.dtype.kind == "i" or bool(np.isfinite(response).all())

    def _for_positive_class(self, method: str, response: np.ndarray, fitted: np.ndarray) -> Any:
        """The response as scikit-learn's `_get_response_values` gives it for two classes."""
        named = self._positive
        positive = fitted[-1] if named is None else self._target.positions.get(named, -1)
        if positive not in fitted:
            raise FastPathUnavailable("The model has not seen the positive class.")
        column = fitted.tolist().index(positive)
        if method == "predict":
            return response
        if len(fitted) < 2:
            raise FastPathUnavailable("A model of one class has no confidences to score.")
        if method == "decision_function":
            return response if column else -1 * response
        return response[:, column]

    def _stock(self, method: str, response: np.ndarray, truth: Truth, rows: np.ndarray) -> float:
        if self._labels is not None and method == "predict":
            response = self._labels[response]
        options = dict(self._parts.options)
        if truth.weights is not None:
            options["sample_weight"] = truth.weights
        # As in `GridSearchCV`, a pandas target stays one: its `std` is not NumPy's. The response
        # is copied since other metrics and candidates share it, and a user's function may write.
        actual = take(self._target.as_given, rows)
        return self._parts.sign * self._parts.metric(actual, response.copy(), **options)


class PredictionScorer:
    """Scores the predictions of one class of model."""

    def __init__(
        self, scorers: Mapping[str, Any], kind: type, target: CodedTarget, classifies: bool
    ) -> None:
        known = {name: _as_metric_scorer(scorer, kind) for name, scorer in scorers.items()}
        if not all(map(_reads_a_response, known.values())):
            raise FastPathUnavailable("A scorer needs the fitted pipeline itself.")
        self._metrics = [_Metric(name, each, target, classifies) for name, each in known.items()]

    def score(
        self, model: Any, predict: Callable[[str], np.ndarray], truth: Truth, rows: np.ndarray
    ) -> list[Scored]:
        """Each metric on these rows. A failure to predict is raised."""
        responses: dict[str, np.ndarray] = {}
        scores = []
        for metric in self._metrics:
            method = metric.method_of(model)
            if method not in responses:
                responses[method] = predict(method)
            scores.append(metric.score(method, responses[method], truth, rows))
        return scores


def _reads_a_response(scorer: Any) -> bool:
    made_by_make_scorer = type(scorer) is type(_named_scorer("r2"))
    return made_by_make_scorer and "predict_log_proba" not in private.scorer_parts(scorer).methods


def _as_metric_scorer(scorer: Any, kind: Any) -> Any:
    if (
        type(scorer).__name__ == "_PassthroughScorer"
        and getattr(kind, "score", None) in _SCORE_METHODS
    ):
        return _named_scorer(_SCORE_METHODS[kind.score])
    return scorer


_named_scorer = cache(get_scorer)
