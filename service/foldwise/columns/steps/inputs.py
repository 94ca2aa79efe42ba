"""What one fast step hands to the next. Its class tells the next step what it may assume."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from foldwise.engine.fast_paths import FastPathUnavailable
from foldwise.engine.step_fitter import Parts


@dataclass(frozen=True, eq=False)
class SplitRows:
    """One split of a frame: the positions to fit on, then each set of positions to transform."""

    frame: pd.DataFrame
    positions: Sequence[np.ndarray]
    y: Any  # of the rows to fit on

    @cached_property
    def frames(self) -> list[pd.DataFrame]:
        """The rows as `GridSearchCV` hands them to a pipeline."""
        return [self.frame.take(rows) for rows in self.positions]


TrainingInput = Callable[[SplitRows], Parts]
"""Gives, for a split, what the stock steps so far would give."""


@dataclass(frozen=True, eq=False)
class FrameColumns:
    """Columns of a frame that has all the rows, as at the start of a branch in training."""

    frame: pd.DataFrame
    names: list[str]

    @property
    def whole(self) -> pd.DataFrame:
        """All the rows, for a step that learns nothing and so can run once for every split."""
        return self.frame.loc[:, self.names]

    def __call__(self, split: SplitRows) -> Parts:
        same = split.frame is self.frame
        parts = split.frames if same else map(self.frame.take, split.positions)
        return [part.loc[:, self.names] for part in parts]


@dataclass(frozen=True, eq=False)
class MatrixRows:
    """A float64 matrix that has all the rows. Some of them lie in memory as the whole does."""

    values: np.ndarray

    def __call__(self, split: SplitRows) -> Parts:
        if self.values.flags.f_contiguous:
            return [self.values.T.take(rows, axis=1).T for rows in split.positions]
        return [self.values.take(rows, axis=0) for rows in split.positions]


Cells = Mapping[str, Any]
"""A request's values by column. Missing is NaN among numbers, and None in other columns."""


class ServingInput:
    """Describes what the steps so far make of a request."""

    def numbers(self) -> Callable[[Cells], np.ndarray]:
        """How to get it as a dense float64 matrix, if that is what it is."""
        raise FastPathUnavailable

    def output(self) -> Callable[[Cells], Any]:
        """How to get it as a finished branch's matrix."""
        return self.numbers()


@dataclass(frozen=True)
class RequestColumns(ServingInput):
    """The start of a branch in serving: columns of the request, untouched."""

    names: list[str]
    types: frozenset[str]

    def numbers(self) -> Callable[[Cells], np.ndarray]:
        if self.types != {"number"}:
            raise FastPathUnavailable
        return as_floats(self.names)


@dataclass(frozen=True)
class DenseNumbers(ServingInput):
    """A float64 matrix, with NaN for missing."""

    compute: Callable[[Cells], np.ndarray]

    def numbers(self) -> Callable[[Cells], np.ndarray]:
        return self.compute


class SparseRows(NamedTuple):
    """The arrays of a CSR matrix. SciPy's own takes longer to make than one row takes to encode."""

    data: np.ndarray
    indices: np.ndarray
    indptr: np.ndarray
    shape: tuple[int, int]

    def toarray(self) -> np.ndarray:
        """The dense matrix."""
        X = np.zeros(self.shape, self.data.dtype)
        X[row_of_each_value(self), self.indices] = self.data
        return X


def row_of_each_value(X: Any) -> np.ndarray:
    """The row number of each value that a CSR matrix stores."""
    return np.arange(X.shape[0]).repeat(X.indptr[1:] - X.indptr[:-1])


@dataclass(frozen=True)
class SparseNumbers(ServingInput):
    """A matrix that is sparse in the stock pipeline, so that no fast step may follow it."""

    compute: Callable[[Cells], Any]

    def output(self) -> Callable[[Cells], Any]:
        return self.compute


@dataclass(frozen=True)
class FilledColumns(ServingInput):
    """Columns of the request, each with what stands for its missing values: NaN if nothing does."""

    fills: dict[str, Any]
    types: frozenset[str]

    @classmethod
    def of(cls, source: ServingInput) -> "FilledColumns":
        """The source, if it is still the request's strings, numbers or booleans."""
        if isinstance(source, RequestColumns) and "datetime" not in source.types:
            return cls(dict.fromkeys(source.names, np.nan), source.types)
        if not isinstance(source, cls):
            raise FastPathUnavailable
        return source

    def numbers(self) -> Callable[[Cells], np.ndarray]:
        numbers = RequestColumns(list(self.fills), self.types).numbers()
        fills = np.array(list(self.fills.values()), np.float64)
        return lambda cells: np.where(np.isnan(X := numbers(cells)), fills, X)

    def lookup(self, name: str, table: Mapping[Any, Any], unseen: Any) -> Callable[[Cells], list]:
        """How to get the `table`'s entry for each value of a column.

        A value with no entry gets `unseen`; if that is None, it is refused, as encoders do under
        `handle_unknown="error"`.
        """
        fill = self.fills[name]
        entries = {None if key != key else key: entry for key, entry in table.items()}
        entries[None] = entries.get(None if fill != fill else fill, unseen)
        has_nan = "number" in self.types

        def look_up(cells: Cells) -> list:
            values = [None if v != v else v for v in cells[name]] if has_nan else cells[name]
            found = _entries_of(values, entries, unseen)
            if unseen is None and None in found:
                value = values[found.index(None)]
                what = "a missing value" if value is None else f"'{value!s:.80}'"
                raise ValueError(f"column {name!r} holds {what}, which its encoder has never seen")
            return found

        return look_up


def _entries_of(values: Sequence[Any], entries: Mapping[Any, Any], unseen: Any) -> list:
    if len(values) > 1:
        with suppress(KeyError):
            return list(itemgetter(*values)(entries))  # in under half of the time
    return list(map(entries.get, values, repeat(unseen)))


def as_floats(names: Sequence[str]) -> Callable[[Cells], np.ndarray]:
    """How to get numbers and booleans as a matrix, with NaN for missing."""
    return lambda cells: np.array([cells[name] for name in names], np.float64).T
