"""Direct models: estimators' arithmetic, without their input checks on every call.

Each row is worked out on its own, so its answer is the same in any batch. Where rounding could
decide a label, `FastPathUnavailable` is raised and the estimator itself is asked.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from foldwise.catalogue.nesting import walk
from foldwise.columns.steps import steps_of
from foldwise.engine.kernels.loading import KERNELS
from foldwise.schemas.datasets import Column
from foldwise.serving.direct.base import DirectModel, RowScores
from foldwise.serving.direct.boosters import LIGHTGBM, derive_boosters
from foldwise.serving.direct.distances import derive_distances
from foldwise.serving.direct.ensembles import derive_ensemble
from foldwise.serving.direct.layout import load_walker
from foldwise.serving.direct.linear import derive_linear
from foldwise.serving.direct.neighbours import NEIGHBOURS, derive_neighbours
from foldwise.serving.direct.trees import WALKED, derive_trees
from foldwise.serving.direct.wrappers import Delegating, derive_wrapper
from foldwise.serving.features import fast_features, fast_steps
from foldwise.tables.rows import to_frame

__all__ = ["DirectModel", "derive", "waits_for_numba"]

_SINGLE = (derive_linear, derive_neighbours, derive_trees, derive_boosters, derive_distances)


def derive(model: Any, columns: Sequence[Column] | None = None) -> DirectModel | None:
    """A stand-in for a fitted estimator, if its kind is known.

    It takes a matrix or, given `columns`, a request's values: an estimator that holds whole
    pipelines hands those to its members.
    """
    if type(model) is Pipeline:
        *steps, last = steps_of(model)
        if not steps:
            return derive(last, columns)
        features = fast_steps(steps) if columns is None else fast_features(steps, columns)
        return _AfterSteps(model, features, _member(None, last))
    member = partial(_member, columns)
    if columns is None:
        for single in _SINGLE:
            if found := single(model):
                return found
    return derive_wrapper(model, member) or derive_ensemble(model, member, partial(_member, None))


def waits_for_numba(model: Any) -> bool:
    """Whether `derive` would first have to load compiled code, which takes about a second."""
    kinds = {type(each) for _, each in walk(model, "")}
    has_trees = any(kind in WALKED or kind.__name__ in LIGHTGBM for kind in kinds)
    if has_trees and not load_walker.cache_info().currsize:
        return True
    return not (kinds.isdisjoint(NEIGHBOURS) or KERNELS["neighbours"].module)


def _member(columns: Sequence[Column] | None, model: Any) -> DirectModel:
    """A member of an unknown kind answers for itself, so that the others can still be direct."""
    if found := derive(model, columns):
        return found
    if columns is None:
        return _StockMember(model)
    return _AfterSteps(model, partial(to_frame, columns=columns), _StockMember(model))


class _AfterSteps(Delegating):
    """Matches a pipeline inside another estimator."""

    def __init__(self, model: Any, features: Callable[[Any], Any], last: DirectModel) -> None:
        super().__init__(model, last)
        self._features = features
        self.rowwise = False  # a stock step may multiply matrices, so the predictor has to try it

    def scores(self, X: Any) -> RowScores:
        return self.inner.scores(self._features(X))


class _StockMember(DirectModel):
    """An estimator's own methods, in the place of a direct model. Its scores are its input."""

    rowwise = False

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self._model = model

    def scores(self, X: Any) -> RowScores:
        return RowScores(X)

    def predict(self, scores: RowScores) -> np.ndarray:
        return self._model.predict(scores.values)

    def predict_proba(self, scores: RowScores) -> np.ndarray:
        return self._model.predict_proba(scores.values)

    def decision_function(self, scores: RowScores) -> np.ndarray:
        return self._model.decision_function(scores.values)
