"""The longest AdaBoost run; shorter ones are its first members."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from foldwise.engine.sweeps.base import Answers, Ensemble, Fold, altered


class AdaBoost(Ensemble):
    """Along `n_estimators`. The model's own code combines predictions that are made once."""

    estimators = ("sklearn.AdaBoostClassifier", "sklearn.AdaBoostRegressor")

    def run(self, fold: Fold, models: Sequence[Any]) -> Answers:
        longest, lengths = self.fit_longest(fold, models)
        members = [list(map(_Asked, longest.estimators_)) for _ in fold.queries]
        for length, at in lengths:

            def predict(method: str, query: int, length: int = length) -> np.ndarray:
                shorter = altered(
                    longest,
                    estimators_=members[query][:length],
                    estimator_weights_=longest.estimator_weights_[:length],
                )
                return fold.ask(shorter)(method, query)

            yield at, predict


class _Asked:
    """A member that is only ever asked about one set of rows."""

    def __init__(self, member: Any) -> None:
        self._member = member
        self._answer: np.ndarray | None = None

    def predict(self, X: Any) -> np.ndarray:
        if self._answer is None:
            self._answer = self._member.predict(X)
        return self._answer
