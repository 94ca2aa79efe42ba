"""The gradient boosting sweep: compiled trees on columns that are ranked once for each split."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
from sklearn.base import clone

from foldwise.engine.fast_paths import with_fallback
from foldwise.engine.kernels.loading import KERNELS
from foldwise.engine.sweeps.base import Fold, Predictors, by_length
from foldwise.engine.sweeps.boosting import StagedSweep, at_lengths, from_raw, stages_of
from foldwise.engine.sweeps.growing import as_float32, is_finite_matrix, seconds_to_grow

_KERNEL = KERNELS["gradient_boosting"]


class GradientBoosting(StagedSweep):
    """Sweeps gradient boosting along `n_estimators`."""

    estimators = ("sklearn.GradientBoostingClassifier", "sklearn.GradientBoostingRegressor")

    def run(self, fold: Fold, models: Sequence[Any]) -> Predictors:
        if isinstance(fold.X, np.ndarray) and models[0].init is None:
            # Trees read a column at a time.
            fold = replace(fold, X=np.asfortranarray(fold.X, dtype=np.float32))
        lengths = by_length(models)
        longest, stock = models[lengths[-1][1]], partial(super().run, fold, models)
        if not (kernel := _kernel_for(fold, longest)):
            return stock()
        boost = partial(_boost, kernel, fold, clone(longest), lengths)
        return with_fallback(_KERNEL.path, boost, stock)

    def refit(self, fold: Fold, model: Any) -> None:
        if kernel := _kernel_for(fold, model):
            kernel.fit(model, fold.X, fold.y, fold.weights, {})
        else:
            fold.fit(model)


def _kernel_for(fold: Fold, model: Any) -> ModuleType | None:
    """The kernel, if it covers this model and these rows, and is ready."""
    weights = np.ones(1) if fold.weights is None else np.asarray(fold.weights)
    covered = (
        model.ccp_alpha == 0
        and not (model.verbose or model.warm_start)
        and (weights.dtype == np.float64 or weights.dtype.kind == "i")
        and weights.min() >= 0
        and is_finite_matrix(fold)
    )
    if not covered:
        return None
    rows, columns = np.shape(fold.X)
    return _KERNEL.for_work(model.n_estimators * seconds_to_grow(rows, columns, model.max_depth))


def _boost(
    kernel: ModuleType, fold: Fold, model: Any, lengths: list[tuple[int, int]]
) -> Predictors:
    if kernel.can_skip_trees(model):
        rows = (fold.X, fold.y, fold.weights)
        stages = kernel.staged_raw_predictions(model, *rows, as_float32(fold)[1], fold.memo)
    else:
        kernel.fit(model, fold.X, fold.y, fold.weights, fold.memo)
        stages = stages_of(fold, model)
    raw = list(at_lengths(stages, [length for length, _ in lengths]))
    return ((at, from_raw(fold, model, stage)) for (_, at), stage in zip(lengths, raw, strict=True))
