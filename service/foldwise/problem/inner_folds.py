"""Makes the folds of target encoding, calibration, stacking and threshold tuning follow a job's.

scikit-learn cannot route groups to all of these, so each fit gets a `PredefinedSplit` of its rows.
"""

from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from sklearn.base import clone

from foldwise.engine.candidates import token
from foldwise.engine.search_data import Split
from foldwise.problem.definition import Problem, Rows
from foldwise.problem.portable.inner import inner_splitter, steps_with_folds
from foldwise.schemas.common import Params

_latest: WeakKeyDictionary[Problem, tuple[str, "InnerFolds"]] = WeakKeyDictionary()


class InnerFolds:
    """The `cv` of each step that has one, for fits on some of a job's rows."""

    def __init__(self, problem: Problem, rows: Rows, at: np.ndarray | None = None) -> None:
        self._pipeline = problem.search_data.estimator
        self._rows, self._at = rows, slice(None) if at is None else at
        self._follows = follows_units(problem, rows)
        self._splitters: dict[Hashable, Any] = {}

    def steps(self, built: Params) -> dict[str, Any]:
        """The candidate's steps whose folds are to be set, by the key of their `cv`."""
        if not self._follows:
            return {}
        if shaping := {key: value for key, value in built.items() if _shapes(key, value)}:
            return steps_with_folds(clone(self._pipeline).set_params(**clone(shaping, safe=False)))
        return self._usual_steps

    def added_to(self, built: Params) -> Params:
        """A built candidate, with the folds for these rows."""
        return built | {key: self._splitter(step) for key, step in self.steps(built).items()}

    @cached_property
    def _usual_steps(self) -> dict[str, Any]:
        return steps_with_folds(self._pipeline)

    def _splitter(self, step: Any) -> Any:
        """One object for equal folds, by which the engine knows that it can share a step's fit."""
        rows, key = self._rows, (type(step).__name__, token(step.cv))
        if key not in self._splitters:
            assert rows.units is not None
            y, units = rows.y[self._at], rows.units[self._at]
            self._splitters[key] = inner_splitter(step, y, units, rows.periods is not None)
        return self._splitters[key]


def follows_units(problem: Problem, rows: Rows) -> bool:
    """Whether inner folds of these rows have groups, copies or periods to keep whole."""
    return problem.spec.inner_folds == "follow" and rows.units is not None


def on_split(problem: Problem, split: Split, candidates: Sequence[Params]) -> Sequence[Params]:
    """Built candidates, ready to be fitted on a split of the training rows."""
    if not follows_units(problem, problem.train):
        return candidates
    key, folds = _latest.get(problem, (None, None))
    if folds is None or key != split.key:
        folds = InnerFolds(problem, problem.train, split.train)
        _latest[problem] = split.key, folds
    return [folds.added_to(built) for built in candidates]


def _shapes(key: str, value: Any) -> bool:
    """Whether a setting can add or remove a step with folds, or change how many it has."""
    removes = isinstance(value, str) and value in ("passthrough", "drop")
    return removes or hasattr(value, "fit") or key.endswith(("__cv", "__estimators"))
