"""What a model that ignores the features would score."""

from typing import NamedTuple

import numpy as np
from sklearn.dummy import DummyRegressor

from foldwise.catalogue.labels import match_label
from foldwise.engine.search_data import Split
from foldwise.problem.definition import Problem
from foldwise.schemas.scoring import Metric
from foldwise.search.holdout_scorer import HoldoutScorer
from foldwise.search.trials import finite


class Baseline(NamedTuple):
    """A dummy's scores in the first metric. None where there is none."""

    cv_score: float | None  # the mean over the job's splits
    holdout_score: float | None


class _Dummy:
    """`DummyClassifier()` or `DummyRegressor()`, fitted by taking the test rows from a total.

    A split then costs only as much as its test rows, which matters to leave-one-out.
    Where the metric has another best constant, the dummy predicts that: the quantile for the
    pinball loss, and the cheaper class for a cost.
    """

    predict = predict_proba = None  # a scorer only checks that the names are there

    def __init__(self, problem: Problem) -> None:
        self._scoring = HoldoutScorer(problem)
        self.classes_ = self._scoring.labels
        self._score = self._scoring.scorer(problem.spec.metrics[0], self)
        self._train = np.arange(len(problem.train.y))
        self._of_all_rows = self._totals(self._train)
        self._quantile: float | None = None
        self._cost_of_missing = np.ones(len(self.classes_))
        match problem.spec.scoring_entries[0]:
            case Metric(metric="mean_pinball_loss" | "d2_pinball_score", params=params):
                self._quantile = params.get("alpha", 0.5)
            case Metric(metric="cost", params=params):
                named = params.get("pos_label", problem.spec.positive_label)
                positive = self.classes_ == match_label(named, self.classes_.tolist(), "scoring")
                self._cost_of_missing[positive] = params["false_negative"]
                self._cost_of_missing[~positive] = params["false_positive"]

    def on_split(self, split: Split) -> float:
        if self._quantile is not None:
            return self._of_quantile(split.train, split.test)
        if split.listed_train is None:
            return self._score_constant(split.test, self._of_all_rows - self._totals(split.test))
        return self._score_constant(split.test, self._totals(split.train))

    def on_holdout(self) -> float:
        if self._quantile is not None:
            return self._of_quantile(self._train, self._scoring.holdout)
        return self._score_constant(self._scoring.holdout, self._of_all_rows)

    def _of_quantile(self, train: np.ndarray, test: np.ndarray) -> float:
        y, weights = self._scoring.y[train], self._scoring.weights
        dummy = DummyRegressor(strategy="quantile", quantile=self._quantile)
        dummy.fit(train, y, None if weights is None else weights[train])
        return self._score(lambda _: dummy.predict(test), test)

    def _totals(self, rows: np.ndarray) -> np.ndarray:
        """The weight of each class; or the weighted sum of the target, and the weight."""
        y, weights = self._scoring.y[rows], self._scoring.weights
        weights = np.ones(len(rows)) if weights is None else weights[rows]
        if len(self.classes_):
            return np.bincount(y, weights, len(self.classes_))
        return np.array([(y * weights).sum(), weights.sum()])

    def _score_constant(self, rows: np.ndarray, totals: np.ndarray) -> float:
        def predict(method: str) -> np.ndarray:
            if method == "predict_proba":
                return np.tile(totals.clip(0) / totals.clip(0).sum(), (len(rows), 1))
            if len(self.classes_):
                return np.full(len(rows), (totals * self._cost_of_missing).argmax())
            return np.full(len(rows), totals[0] / totals[1])

        return self._score(predict, rows)


def baseline(problem: Problem) -> Baseline:
    """The scores of predicting the commonest class (with the classes' shares), or the mean."""
    dummy = _Dummy(problem)
    with np.errstate(all="ignore"):
        score = np.mean([dummy.on_split(split) for split in problem.splits])
        return Baseline(finite(score), finite(dummy.on_holdout()) if problem.holdout else None)
