"""What a model that ignores the features would score."""

from typing import NamedTuple

import numpy as np

from foldwise.engine.search_data import Split
from foldwise.problem.definition import Problem
from foldwise.search.holdout_scorer import HoldoutScorer
from foldwise.search.trials import finite


class Baseline(NamedTuple):
    """A dummy's scores in the first metric. None where there is none."""

    cv_score: float | None  # the mean over the job's splits
    holdout_score: float | None


class _Dummy:
    """`DummyClassifier()` or `DummyRegressor()`, fitted by taking the test rows from a total.

    A split then costs only as much as its test rows, which matters to leave-one-out.
    """

    predict = predict_proba = None  # a scorer only checks that the names are there

    def __init__(self, problem: Problem) -> None:
        self._examiner = HoldoutScorer(problem)
        self.classes_ = self._examiner.labels
        self._score = self._examiner.scorer(problem.spec.metrics[0], self)
        self._total = self._tally(np.arange(len(problem.train.y)))

    def on_split(self, split: Split) -> float:
        if split.listed_train is None:
            return self._on(split.test, self._total - self._tally(split.test))
        return self._on(split.test, self._tally(split.train))

    def on_holdout(self) -> float:
        return self._on(self._examiner.holdout, self._total)

    def _tally(self, rows: np.ndarray) -> np.ndarray:
        """The weight of each class; or the weighted sum of the target, and the weight."""
        y, weights = self._examiner.y[rows], self._examiner.weights
        weights = np.ones(len(rows)) if weights is None else weights[rows]
        if len(self.classes_):
            return np.bincount(y, weights, len(self.classes_))
        return np.array([(y * weights).sum(), weights.sum()])

    def _on(self, rows: np.ndarray, tally: np.ndarray) -> float:
        def predict(method: str) -> np.ndarray:
            if method == "predict_proba":
                return np.tile(tally.clip(0) / tally.clip(0).sum(), (len(rows), 1))
            return np.full(len(rows), tally.argmax() if len(self.classes_) else tally[0] / tally[1])

        return self._score(predict, rows)


def baseline(problem: Problem) -> Baseline:
    """The scores of predicting the commonest class (with the classes' shares), or the mean."""
    dummy = _Dummy(problem)
    with np.errstate(all="ignore"):
        score = np.mean([dummy.on_split(split) for split in problem.splits])
        return Baseline(finite(score), finite(dummy.on_holdout()) if problem.holdout else None)
