"""Scoring outside the search: on the hold-out, on parts of it, and for a dummy."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from foldwise.engine.coded_target import CodedTarget
from foldwise.engine.metric_formulas import Truth
from foldwise.engine.prediction_scorer import PredictionScorer
from foldwise.problem.definition import Problem, Rows

Predict = Callable[[str], np.ndarray]
"""What a method of that name returns for some rows. Classes are positions among all the labels."""


class HoldoutScorer:
    """Applies a job's metrics to predictions. Rows are numbered through training, then hold-out."""

    def __init__(self, problem: Problem) -> None:
        parts = [problem.train, *([problem.holdout] if problem.holdout else [])]
        target = CodedTarget(np.concatenate([part.y for part in parts]))
        classifies = problem.task == "classification"
        self.y: Any
        self.labels: Any
        self.y, self.labels = (classifies and target.coded) or (target.numbers, np.empty(0))
        self.weights = joined_weights(parts)
        self.holdout = np.arange(len(problem.train.y), len(self.y))
        self._scorers = {
            name: PredictionScorer({name: scorer}, object, target, classifies)
            for name, scorer in problem.search_data.scorers.items()
        }

    def predictions(self, ask: Callable[[str], Any]) -> Predict:
        """From a model's own answers by method. Each kind is made once, when first asked for."""

        @cache
        def predict(method: str) -> np.ndarray:
            response = np.asarray(ask(method))
            if not len(self.labels):
                return response.astype(float, copy=False).ravel()
            return self._codes(response) if method == "predict" else response

        return predict

    def scorer(self, metric: str, model: Any) -> Callable[[Predict, np.ndarray], float]:
        """Scores this model's predictions of some rows; NaN where the metric is not defined."""
        scorer, labels = self._scorers[metric], len(self.labels)
        fitted = self._codes(model.classes_) if labels else np.empty(0, dtype=np.intp)

        def score(predict: Predict, rows: np.ndarray) -> float:
            weights = None if self.weights is None else self.weights[rows]
            if weights is not None and not weights.any():
                return math.nan
            truth = Truth(self.y[rows], weights, labels, fitted)
            return scorer.score(model, predict, truth, rows)[0][0]

        return score

    def _codes(self, labels: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.labels, labels)


def part_of(predict: Predict, at: Any) -> Predict:
    """The predictions of only some of the rows."""
    return lambda method: predict(method)[at]


def joined_weights(parts: Sequence[Rows]) -> np.ndarray | None:
    """The weights of these rows, one part after another."""
    weights = [part.sample_weight for part in parts if part.sample_weight is not None]
    return np.concatenate(weights) if weights else None
