"""The gradient boosting sweeps: one fit of the longest run, scored after each length."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from foldwise.engine.sweeps.base import EnsembleSweep, Fold, Predict, Predictors, copy_with

_ROWS_WORTH_THREADS = 20_000


class _Staged(EnsembleSweep):
    """A sweep that reads shorter runs off the longest, as `staged_predict` does."""

    def run(self, fold: Fold, models: Sequence[Any]) -> Predictors:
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
        staged = copy_with(model, _raw_predict=lambda X: raw[query].copy(order="K"))
        return fold.predictor(staged)(method, query)

    return predict


class GradientBoosting(_Staged):
    """Sweeps gradient boosting along `n_estimators`."""

    estimators = ("sklearn.GradientBoostingClassifier", "sklearn.GradientBoostingRegressor")

    def run(self, fold: Fold, models: Sequence[Any]) -> Predictors:
        if isinstance(fold.X, np.ndarray) and models[0].init is None:
            # Trees read a column at a time.
            fold = replace(fold, X=np.asfortranarray(fold.X, dtype=np.float32))
        return super().run(fold, models)


class HistogramBoosting(_Staged):
    """Sweeps histogram gradient boosting along `max_iter`."""

    estimators = ("sklearn.HistGradientBoostingClassifier", "sklearn.HistGradientBoostingRegressor")
    axes = ("max_iter",)
    example = ({"max_iter": 1, "max_depth": 2, "min_samples_leaf": 3}, {"max_iter": 2})

    def refit(self, fold: Fold, model: Any) -> None:
        if fold.threads == 1 or len(fold.y) < _ROWS_WORTH_THREADS:
            fold.fit(model)
            return
        with threadpool_limits(fold.threads, user_api="openmp"):
            fold.fit(model)
