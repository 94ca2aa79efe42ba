"""What one fast step hands to the next. Its class tells the next step what it may assume."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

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
    """The start of a branch in training: columns of the frame, untouched."""

    frame: pd.DataFrame
    names: list[str]

    def __call__(self, split: SplitRows) -> Parts:
        return [part.loc[:, self.names] for part in split.frames]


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


@dataclass(frozen=True)
class SparseNumbers(ServingInput):
    """A matrix that is sparse in the stock pipeline, so that no fast step may follow it."""

    compute: Callable[[Cells], Any]

    def output(self) -> Callable[[Cells], Any]:
        return self.compute


@dataclass(frozen=True)
class FilledStrings(ServingInput):
    """Columns of strings, each with the string that stands for its missing values."""

    fills: dict[str, str]


def as_floats(names: Sequence[str]) -> Callable[[Cells], np.ndarray]:
    """How to get numbers and booleans as a matrix, with NaN for missing."""
    return lambda cells: np.array([cells[name] for name in names], np.float64).T
