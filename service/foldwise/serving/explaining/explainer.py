"""Explains one model's answers: exactly where its kind allows, and else by sampling."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.ensemble import VotingClassifier
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline

from foldwise.columns.steps import steps_of
from foldwise.columns.steps.kind import require
from foldwise.engine.fast_paths import FastPathUnavailable, with_fallback
from foldwise.errors import Invalid
from foldwise.schemas.models import Model
from foldwise.serving.explaining.exact import additive
from foldwise.serving.explaining.sources import sources_of
from foldwise.serving.extras import Extra
from foldwise.serving.inputs import count, part, values_of
from foldwise.serving.outputs import PREDICTIONS, WITH_PROBABILITIES
from foldwise.serving.predictor import Predictor
from foldwise.tables.rows import Values

_MOST_CELLS = 2_000_000  # in one array
_MOST_SAMPLED_COLUMNS = 1000
_CHECKED_ROWS = 4
_ROUNDING = 1e-4  # XGBoost adds in single precision


class Explained(NamedTuple):
    """One row's explanation, with a contribution for each of the model's columns in turn."""

    output: str
    label: Any
    exact: bool
    value: float
    contributions: np.ndarray


class Explainer:
    """Gives each column's contribution to a row's answer, which does not depend on other rows."""

    def __init__(
        self, model: Model, pipeline: Pipeline, background: pd.DataFrame, probes: pd.DataFrame
    ) -> None:
        self._model = model
        self._predictor = Predictor(pipeline, model.columns, probes)
        self._background = values_of(background, model.columns)
        self._path = f"explain.{type(self._predictor.model).__name__}"
        exact = partial(_ExactValues, model, pipeline, self._predictor, self._background)
        self._exact = with_fallback(self._path, exact, lambda: None)

    def explain(self, values: Values, predictions: np.ndarray) -> list[Explained]:
        """A classifier's answer is about its positive class, or of several the predicted one."""
        positive = self._model.spec.positive_label
        labels = [None if self._model.classes is None else each for each in predictions.tolist()]
        labels = labels if positive is None else [positive] * len(labels)

        def sampled() -> list[Explained]:
            return [self._sampled(part(values, at, at + 1), y) for at, y in enumerate(labels)]

        if self._exact is None:
            return sampled()
        return with_fallback(self._path, partial(self._exact, values, labels), sampled)

    def _sampled(self, row: Values, label: Any) -> Explained:
        """Turn each background row into this one, a column at a time, and average the steps."""
        if (width := len(row)) > _MOST_SAMPLED_COLUMNS:
            raise Invalid(
                f"A {self._model.estimator} can be explained by up to {_MOST_SAMPLED_COLUMNS:,} "
                "columns. Use fewer features, or a linear model or trees.",
                "explain",
            )
        pairs = int(np.clip(_MOST_CELLS // width**2, 2, count(self._background))) // 2
        rng = np.random.default_rng(self._model.spec.seed)
        turns = rng.permuted(np.tile(np.arange(width), (pairs, 1)), axis=1)
        turns = np.concatenate([turns, width - 1 - turns])  # an order and its reverse offset
        mixed: Values = {}
        for (name, cell), turn in zip(row.items(), turns.T, strict=True):
            others = self._background[name][: len(turns)]
            kind = float if isinstance(others, np.ndarray) else object
            is_own = np.arange(width + 1) > turn[:, None]
            cells = np.where(is_own, np.array(cell, kind), np.array(others, kind)[:, None]).ravel()
            mixed[name] = cells if kind is float else cells.tolist()
        output, answers = self._answers(mixed, label)
        paths = answers.astype(float).reshape(len(turns), width + 1)
        steps = np.take_along_axis(np.diff(paths), turns, axis=1)
        return Explained(output, label, False, paths[0, -1], steps.mean(axis=0))

    def _answers(self, values: Values, label: Any) -> tuple[str, np.ndarray]:
        predictor, estimator = self._predictor, self._predictor.model
        if label is None:
            return "value", predictor.answer(values, PREDICTIONS)["predictions"]
        at = estimator.classes_.tolist().index(label)
        if "probabilities" in predictor.outputs:
            answers = predictor.answer(values, WITH_PROBABILITIES)
            return "probability", answers["probabilities"][:, at]
        for_pairs = getattr(estimator, "decision_function_shape", None) == "ovo"
        if hasattr(estimator, "decision_function") and not for_pairs:
            margins = predictor.decisions(values)
            return "margin", _of_class(margins.reshape(len(margins), -1), at)
        return "value", predictor.answer(values, PREDICTIONS)["predictions"] == label


class _ExactValues:
    """Exact values, which must add up to what the estimator itself says of every row."""

    def __init__(
        self, model: Model, pipeline: Pipeline, predictor: Predictor, background: Values
    ) -> None:
        *steps, estimator = steps_of(pipeline)
        self._predictor = predictor
        self._classes = None if model.classes is None else estimator.classes_.tolist()
        sources = sources_of(steps, [column.name for column in model.columns])
        self._totals = sparse.csr_array(
            (np.ones(len(sources)), (sources, np.arange(len(sources)))),
            (len(model.columns), len(sources)),
        )
        self._additive = additive(_unwrapped(estimator), X := predictor.features(background))
        require(X.shape[1] == len(sources))
        self._rows_at_once = _MOST_CELLS // (len(sources) * len(self._classes or [0])) + 1
        few = part(background, 0, _CHECKED_ROWS)
        outputs, terms = self._terms(few)
        self._base = outputs[0] - terms[0].sum(axis=0)
        self._check(outputs, terms)
        if self._classes:
            self._output = "margin" if self._additive.output else "probability"
        else:  # with a log link, the sum is not the prediction
            is_same = np.allclose(outputs.ravel(), self._stated(few).ravel(), _ROUNDING, 0)
            self._output = "value" if is_same else "margin"

    def __call__(self, values: Values, labels: Sequence[Any]) -> list[Explained]:
        found = []
        for at in range(0, len(labels), self._rows_at_once):
            outputs, terms = self._terms(part(values, at, at + self._rows_at_once))
            self._check(outputs, terms)
            for label, output, own in zip(labels[at:], outputs, terms, strict=False):
                place = 1 if self._classes is None else self._classes.index(label)
                value, contributions = _of_class(output, place), _of_class(own, place)
                found.append(Explained(self._output, label, True, value, contributions))
        return found

    def _terms(self, values: Values) -> tuple[np.ndarray, np.ndarray]:
        """Each row's outputs, and their terms by row, user's column and output."""
        X, margin = self._predictor.features(values), self._additive.output
        if isinstance(X, dict):
            raise FastPathUnavailable
        outputs = margin(X) if margin else self._stated(values)
        terms = np.array([self._totals @ row for row in self._additive.terms(X)])
        return np.asarray(outputs, dtype=float).reshape(len(terms), -1), terms

    def _stated(self, values: Values) -> np.ndarray:
        if self._classes:
            return self._predictor.answer(values, WITH_PROBABILITIES)["probabilities"]
        return self._predictor.answer(values, PREDICTIONS)["predictions"]

    def _check(self, outputs: np.ndarray, terms: np.ndarray) -> None:
        size = np.abs(self._base).max() + np.abs(terms).sum(axis=1)
        if (np.abs(self._base + terms.sum(axis=1) - outputs) > _ROUNDING * size).any():
            raise ValueError("The contributions do not add up.")


def _unwrapped(estimator: Any) -> Any:
    """Inside what changes only labels: a threshold, or the vote of one that renames XGBoost's."""
    if isinstance(estimator, FixedThresholdClassifier | TunedThresholdClassifierCV):
        return _unwrapped(estimator.estimator_)
    if isinstance(estimator, VotingClassifier) and len(estimator.estimators_) == 1:
        return _unwrapped(estimator.estimators_[0])
    return estimator


def _of_class(outputs: np.ndarray, place: int) -> Any:
    """From the last axis. A single output is the second class's, and minus the first's."""
    if outputs.shape[-1] == 1:
        return outputs[..., 0] * (1 if place else -1)
    return outputs[..., place]


def as_extra(model: Model, rows: Sequence[Explained]) -> Extra:
    """The reply's `explanations`. Any rounding is left in `base`, so that the sums are true."""
    names = [column.name for column in model.columns]
    items = [
        {
            "output": row.output,
            "class": row.label,
            "exact": row.exact,
            "base": float(row.value - row.contributions.sum()),
            "value": float(row.value),
            "contributions": dict(zip(names, (row.contributions + 0.0).tolist(), strict=True)),
        }
        for row in rows
    ]

    def csv_columns() -> pd.DataFrame:
        fields = pd.DataFrame(items, columns=["output", "class", "exact", "base", "value"])
        terms = pd.DataFrame([row.contributions for row in rows], columns=names)
        return fields.add_prefix("explanation_").join(terms.add_prefix("contribution_"))

    return Extra("explanations", items, csv_columns)
