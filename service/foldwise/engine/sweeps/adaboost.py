"""The AdaBoost sweep: one fit of the longest run, whose first members are the shorter ones."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from foldwise.engine.sweeps.base import EnsembleSweep, Fold, Predictors, copy_with


class AdaBoost(EnsembleSweep):
    """Sweeps AdaBoost along `n_estimators`. Its own code combines members' cached predictions."""

    estimators = ("sklearn.AdaBoostClassifier", "sklearn.AdaBoostRegressor")

    def run(self, fold: Fold, models: Sequence[Any]) -> Predictors:
        longest, lengths = self.fit_longest(fold, models)
        members = [list(map(_CachedMember, longest.estimators_)) for _ in fold.queries]
        for length, at in lengths:

            def predict(method: str, query: int, length: int = length) -> np.ndarray:
                shorter = copy_with(
                    longest,
                    estimators_=members[query][:length],
                    estimator_weights_=longest.estimator_weights_[:length],
                )
                return fold.predictor(shorter)(method, query)

            yield at, predict


class _CachedMember:
    """An ensemble's member that predicts one set of rows, and remembers the result."""

    def __init__(self, member: Any) -> None:
        self._member = member
        self._predicted: np.ndarray | None = None

    def predict(self, X: Any) -> np.ndarray:
        if self._predicted is None:
            self._predicted = self._member.predict(X)
        return self._predicted
