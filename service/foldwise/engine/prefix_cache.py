"""A cache of transformed rows, so that candidates whose first steps agree fit those once."""

import copy
import threading
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.feature_selection import SelectKBest, SelectPercentile

from foldwise.engine import sklearn_private as private
from foldwise.engine.candidates import CandidateStep, token
from foldwise.engine.capture_warnings import capture_warnings, drain
from foldwise.engine.fast_paths import with_fallback
from foldwise.engine.members import quicker_members
from foldwise.engine.numeric_columns import NumericColumns
from foldwise.engine.search_data import SearchData, Split
from foldwise.engine.step_fitter import Parts, fit_and_transform


@dataclass(frozen=True, eq=False)
class Stage:
    """A split's rows after some steps: those to fit on, then those to score."""

    identity: Hashable
    parts: Parts
    warnings: tuple[str, ...] = ()
    memo: dict[Any, Any] = field(default_factory=dict)

    def parts_for(self, step: CandidateStep) -> Parts:
        """The rows themselves, or copies for a step that might write to them."""
        if step.native:
            return self.parts
        copies = {id(part): _copied(part) for part in self.parts}
        return [copies[id(part)] for part in self.parts]


def _copied(X: Any) -> Any:
    if isinstance(X, np.ndarray):
        return X.copy(order="K")
    return X.copy(deep=False) if isinstance(X, pd.DataFrame | pd.Series) else copy.deepcopy(X)


def take(values: Any, rows: np.ndarray) -> Any:
    """Some rows of an array, frame or list."""
    return values[rows] if type(values) is np.ndarray else private._safe_indexing(values, rows)


class SplitCache:
    """One split's rows after each of the latest candidate's transformers, for the next to reuse."""

    def __init__(self, split: Split, scores_training: bool) -> None:
        self.key, self.train = split.key, split.train
        self.scored = [split.test, self.train] if scores_training else [split.test]
        self.stages: list[Stage] = []
        self.memo: dict[Any, Any] = {}


class PrefixCache:
    """Preprocesses the splits of one table. Each thread has its own current split."""

    def __init__(self, data: SearchData) -> None:
        self._X, self._y, self._scores_training = data.X, data.y, data.return_train_score
        self._fitter = data.step_fitter(data.X)
        self._current = threading.local()

    def for_split(self, split: Split) -> SplitCache:
        """The split, with whatever has been done on it if it was also the last."""
        cache = getattr(self._current, "cache", None)
        if cache is None or cache.key != split.key:
            cache = self._current.cache = SplitCache(split, self._scores_training)
        return cache

    def stage(
        self, cache: SplitCache, prefix: Sequence[CandidateStep], model: CandidateStep
    ) -> Stage:
        """What the model is given after these steps."""
        if not prefix:
            as_array = model.native and model.params.get("categorical_features") is None
            return self._keep(cache, 0, as_array, lambda: self._untransformed(cache, as_array))
        for depth, step in enumerate(prefix):
            stage = self._keep(
                cache, depth, step.identity, partial(self._apply, cache, depth, step)
            )
        return stage

    def _keep(
        self, cache: SplitCache, depth: int, identity: Hashable, make: Callable[[], Parts]
    ) -> Stage:
        stages = cache.stages
        if depth >= len(stages) or stages[depth].identity != identity:
            del stages[depth:]
            with capture_warnings() as log:
                parts = make()
            stages.append(
                Stage(identity, parts, (stages[-1].warnings if depth else ()) + drain(log))
            )
        return stages[depth]

    def _apply(self, cache: SplitCache, depth: int, step: CandidateStep) -> Parts:
        y = take(self._y, cache.train)
        if depth == 0:
            return with_fallback(
                "columns.training",
                lambda: self._fitter.on_rows(step, [cache.train, *cache.scored], y),
                lambda: fit_and_transform(step.build(), self._raw(cache, as_array=False), y),
            )
        transformer = step.build()
        before = cache.stages[depth - 1]
        if step.kind in (SelectKBest, SelectPercentile) and step.valid:
            transformer.score_func = partial(_scored_once, before.memo, transformer.score_func)
        with quicker_members(transformer):
            return self._fitter.on_parts(transformer, before.parts_for(step), y)

    def _untransformed(self, cache: SplitCache, as_array: bool) -> Parts:
        parts = self._raw(cache, as_array)
        if self._scores_training and not isinstance(self._X, pd.DataFrame):
            # Some distances are exactly zero only between a matrix and the very same object.
            parts[-1] = parts[0]
        return parts

    def _raw(self, cache: SplitCache, as_array: bool) -> Parts:
        rows = [cache.train, *cache.scored]
        if as_array and self._numbers:
            return self._numbers(rows)
        return [take(self._X, part) for part in rows]

    @cached_property
    def _numbers(self) -> NumericColumns | None:
        return NumericColumns.of(self._X)


def _scored_once(memo: dict[Any, Any], score: Callable, X: Any, y: Any) -> Any:
    """The scores of the columns, which do not depend on how many will be kept."""
    key = token(score)
    if key not in memo:
        memo[key] = score(X, y)
    return memo[key]
