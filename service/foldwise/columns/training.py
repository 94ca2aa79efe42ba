"""A `ColumnTransformer` fitted on many splits of one frame, whose columns are read only once.

The matrices equal scikit-learn's to the last bit and lie the same way in memory, since the order
of a sum, and so its rounding, follows the layout.
"""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import clone
from sklearn.compose import ColumnTransformer
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_array

from foldwise.columns.steps import kind_of, steps_of
from foldwise.columns.steps.inputs import FrameColumns, SplitRows, TrainingInput
from foldwise.columns.steps.kind import ANY, Coverage, covered, require
from foldwise.columns.steps.scaling import StandardScalerKind, standardise
from foldwise.engine.candidates import CandidateStep
from foldwise.engine.fast_paths import FastPathUnavailable
from foldwise.engine.numeric_columns import NumericColumns
from foldwise.engine.step_fitter import Parts, StepFitter, fit_and_transform

_COVERS: Coverage = dict.fromkeys(
    ("transformers", "sparse_threshold", "n_jobs", "verbose", "verbose_feature_names_out"), ANY
)
_DENSE = (np.ndarray, pd.DataFrame)
_REMEMBERED_STEPS = 4


class TrainingColumns:
    """An unfitted `ColumnTransformer` over one frame, in the training forms of its steps."""

    def __init__(self, step: Any, frame: Any) -> None:
        require(type(step) is ColumnTransformer and covered(step, _COVERS))
        require(isinstance(frame, pd.DataFrame) and frame.columns.is_unique)
        names = [name for name, _, _ in step.transformers]
        require(len(set(names)) == len(names) and not any("__" in name for name in names))
        require(0 <= step.sparse_threshold <= 1)
        self._frame, self._sparse_threshold = frame, step.sparse_threshold
        self.fast_branches: set[str] = set()
        """The branches whose columns are read once, and not from the frame for each split."""
        self._branches = [self._branch(*each) for each in step.transformers if each[1] != "drop"]
        require(self.fast_branches)

    def transform(self, rows: Sequence[np.ndarray], y: Any) -> Parts:
        """Fit on the first rows, whose target is `y`, and transform each set of rows."""
        split = SplitRows(self._frame, rows, y)
        by_part = list(zip(*(branch(split) for branch in self._branches), strict=True))
        require(all(sparse.issparse(X) or type(X) in _DENSE for X in by_part[0]))
        require(all(X.ndim == 2 for X in by_part[0]))
        # As `ColumnTransformer` does, the training rows decide for all whether output is sparse.
        if _density(by_part[0]) < self._sparse_threshold:
            return [_join_sparse(blocks) for blocks in by_part]
        return [np.hstack([dense(X) for X in blocks]) for blocks in by_part]

    def _branch(self, name: str, branch: Any, columns: Any) -> TrainingInput:
        require(isinstance(columns, list) and columns)
        require(all(type(column) is str and column in self._frame for column in columns))
        source: TrainingInput = FrameColumns(self._frame, columns)
        steps = steps_of(branch)
        require(all(hasattr(step, "transform") for step in steps))
        if not steps:
            with suppress(FastPathUnavailable):
                numbers = NumericColumns(self._frame, columns)
                self.fast_branches.add(name)
                return lambda split: numbers(split.positions)
        for position, step in enumerate(steps):
            try:
                kind = kind_of(step)
                require(covered(step, kind.training_covers))
                source = kind.training(step, source)
            except FastPathUnavailable:
                source = _stock(step, source)
            else:
                if position == 0:
                    self.fast_branches.add(name)
        return source


class FastStepFitter(StepFitter):
    """Gives the engine the training forms of a `ColumnTransformer` and a `StandardScaler`."""

    def __init__(self, X: Any) -> None:
        super().__init__(X)
        self._latest: dict[Hashable, TrainingColumns | None] = {}

    def on_rows(self, step: CandidateStep, rows: Sequence[np.ndarray], y: Any) -> Parts:
        if step.kind is ColumnTransformer and (columns := self._columns(step)):
            return columns.transform(rows, y)
        require(step.kind is StandardScaler and _standardises(step.build()))
        if self._numbers:
            return standardise(self._numbers(rows))
        require(type(self.X) is np.ndarray)
        return standardise([self.X[each] for each in rows])

    def on_parts(self, transformer: Any, parts: Parts, y: Any) -> Parts:
        if _standardises(transformer):
            return standardise(parts)
        return super().on_parts(transformer, parts, y)

    def _columns(self, step: CandidateStep) -> TrainingColumns | None:
        latest = self._latest
        if step.identity not in latest:
            columns = None
            with suppress(FastPathUnavailable):
                columns = TrainingColumns(step.build() if step.changes else step.template, self.X)
            latest = dict([*latest.items(), (step.identity, columns)][-_REMEMBERED_STEPS:])
            self._latest = latest
        return latest[step.identity]

    @cached_property
    def _numbers(self) -> NumericColumns | None:
        return NumericColumns.of(self.X)


def dense(X: Any) -> Any:
    """A branch's output, as an array if it was sparse."""
    return X.toarray() if hasattr(X, "toarray") else X


def _standardises(step: Any) -> bool:
    return type(step) is StandardScaler and covered(step, StandardScalerKind.training_covers)


def _stock(step: Any, source: TrainingInput) -> TrainingInput:
    return lambda split: fit_and_transform(clone(step), source(split), split.y)


def _density(blocks: Sequence[Any]) -> float:
    """The share of values that are stored, counting all of a dense block's."""
    if not any(map(sparse.issparse, blocks)):
        return 1.0
    return sum(X.size for X in blocks) / sum(X.shape[0] * X.shape[1] for X in blocks)


def _join_sparse(blocks: Sequence[Any]) -> Any:
    checked = [check_array(X, accept_sparse=True, ensure_all_finite=False) for X in blocks]
    return sparse.hstack(checked).tocsr()
