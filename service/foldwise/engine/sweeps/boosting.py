"""The longest boosting run, scored in stages."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from foldwise.engine.sweeps.base import Answers, Ensemble, Fold, Predict, altered

_ROWS_WORTH_THREADS = 20_000


class _Staged(Ensemble):
    def run(self, fold: Fold, models: Sequence[Any]) -> Answers:
        longest, lengths = self.fit_longest(fold, models)
        stages = zip(*(longest._staged_raw_predict(query) for query in fold.queries), strict=True)
        reached, raw = 0, ()
        for length, at in lengths:
            # A run that stopped early has no later stages, and its last stands for them all.
            for raw in islice(stages, length - reached):  # noqa: B007
                pass
            reached = length
            yield at, _from_raw(fold, longest, raw)


def _from_raw(fold: Fold, model: Any, raw: Sequence[np.ndarray]) -> Predict:
    """The model's own methods, starting from a stage's raw predictions."""

    def predict(method: str, query: int) -> np.ndarray:
        staged = altered(model, _raw_predict=lambda X: raw[query].copy(order="K"))
        return fold.ask(staged)(method, query)

    return predict


class GradientBoosting(_Staged):
    """Along `n_estimators`."""

    estimators = ("sklearn.GradientBoostingClassifier", "sklearn.GradientBoostingRegressor")

    def run(self, fold: Fold, models: Sequence[Any]) -> Answers:
        if isinstance(fold.X, np.ndarray) and models[0].init is None:
            # Trees read a column at a time.
            fold = replace(fold, X=np.asfortranarray(fold.X, dtype=np.float32))
        return super().run(fold, models)


class HistogramBoosting(_Staged):
    """Along `max_iter`."""

    estimators = ("sklearn.HistGradientBoostingClassifier", "sklearn.HistGradientBoostingRegressor")
    axes = ("max_iter",)

    def refit(self, fold: Fold, model: Any) -> None:
        if fold.threads == 1 or len(fold.y) < _ROWS_WORTH_THREADS:
            fold.fit(model)
            return
        with threadpool_limits(fold.threads, user_api="openmp"):
            fold.fit(model)
