"""Finds identical rows, and whether there are more of them than chance explains."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from foldwise.problem.target import Target
from foldwise.schemas.datasets import Column

_FEWEST_COPIES = 3
_LEAST_SHARE = 0.02
_COLUMNS_COMPARED = 40
_COLUMNS_IGNORED = 10


class RowComparer:
    """Compares the rows that have a target, by their features and that target."""

    def __init__(self, frame: pd.DataFrame, features: Sequence[Column], target: Target) -> None:
        self._frame, self._target = frame, target
        # The most varied columns come first: after one or two, few rows are left to compare.
        self._names = [column.name for column in sorted(features, key=lambda c: -c.distinct)]

    def originals(self) -> np.ndarray:
        """For each row, the first that is identical to it. Missing values count as equal."""
        rows = len(self._target.y)
        first, at, alike = np.arange(rows), np.arange(rows), np.zeros(rows, dtype=np.int64)
        for name in (*self._names, None):
            alike = pd.factorize(alike * (rows + 1) + self._codes(name, at))[0]
            repeated = np.bincount(alike)[alike] > 1
            at, alike = at[repeated], alike[repeated]
            if not len(at):
                return first
        _, starts, inverse = np.unique(alike, return_index=True, return_inverse=True)
        first[at] = at[starts][inverse]
        return first

    def beyond_chance(self, originals: np.ndarray) -> bool:
        """Whether rows were copied, and do not just coincide as coarse measurements do.

        Rows that coincide would do so about as often with each column shuffled. Where columns
        are related they would not, but then many more rows differ in a single column.
        """
        copies = count_copies(originals)
        if copies < max(_FEWEST_COPIES, _LEAST_SHARE * len(originals)):
            return False
        rng, rows = np.random.default_rng(0), len(originals)
        if copies <= 2 * _repeats(sum(rng.permutation(each) for each in self._hashes(rows))):
            return False
        whole = sum(self._hashes(rows))
        ignored = zip(range(_COLUMNS_IGNORED), self._hashes(rows), strict=False)
        return all(_repeats(whole - each) - _repeats(whole) < copies for _, each in ignored)

    def _hashes(self, rows: int) -> Iterator[np.ndarray]:
        """Of the target and of each column, such that their sum is a hash of the row."""
        for place, name in enumerate((None, *self._names[:_COLUMNS_COMPARED])):
            yield pd.util.hash_array(self._codes(name, np.arange(rows)) + place * (rows + 1))

    def _codes(self, name: str | None, at: np.ndarray) -> np.ndarray:
        """Equal for equal values of a column, or with None of the target."""
        target = self._target
        values = target.y[at] if name is None else self._frame[name].take(target.positions[at])
        return pd.factorize(values)[0] + 1


def count_copies(originals: np.ndarray) -> int:
    """How many rows repeat an earlier one."""
    return int(np.count_nonzero(originals != np.arange(len(originals))))


def _repeats(hashes: np.ndarray | int) -> int:
    return np.size(hashes) - len(pd.unique(np.asarray(hashes)))
