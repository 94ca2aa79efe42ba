"""Finds identical rows, and decides whether the splits must keep them together."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from foldwise.problem.portable.groups import joined_groups
from foldwise.problem.roles import in_time_order
from foldwise.problem.target import Target
from foldwise.schemas.common import Notice
from foldwise.schemas.datasets import Column
from foldwise.schemas.spec import JobSpec

_FEWEST_COPIES = 3
_LEAST_SHARE = 0.02
_COLUMNS_COMPARED = 40
_COLUMNS_IGNORED = 10
_KEPT_TOGETHER = (
    "{:,} rows are duplicates of others. Each stays on the same side of every split as its "
    "original, so that memorising earns nothing. If new rows will repeat these too, set "
    '"duplicates": "apart".'
)
_PARTED = (
    "{:,} rows are duplicates of others that a split may part them from, which flatters models "
    "that memorise. Remove them, unless new rows will repeat old ones too."
)
_IN_TEST_TABLE = (
    "{:,} of the test table's rows are duplicates of training rows, which flatters models that "
    "memorise. Remove them, unless new rows will repeat old ones too."
)


class RowComparer:
    """Compares the rows that have a target, by their features and that target."""

    def __init__(self, frame: pd.DataFrame, features: Sequence[Column], target: Target) -> None:
        self._frame, self._target = frame, target
        # The most varied columns come first: after one or two, few rows are left to compare.
        self._names = [column.name for column in sorted(features, key=lambda c: -c.distinct)]

    @cached_property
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

    def beyond_chance(self, rows: int) -> bool:
        """Whether the first `rows` were copied, and do not just coincide as coarse values do.

        Rows that coincide would do so about as often with each column shuffled. Where columns
        are related they would not, but then many more rows differ in a single column.
        """
        copies, rng = _count_copies(self.originals[:rows]), np.random.default_rng(0)
        whole, shuffled = np.zeros((2, rows), np.uint64)
        ignored: list[np.ndarray] = []
        for each in self._hashes(rows):
            whole += each
            shuffled += rng.permutation(each)
            if len(ignored) < _COLUMNS_IGNORED:
                ignored.append(each)
        if copies <= 2 * _repeats(shuffled):
            return False
        most = _repeats(whole) + copies
        return all(_repeats(whole - each) < most for each in ignored)

    def _hashes(self, rows: int) -> Iterator[np.ndarray]:
        """Of the target and of each column, such that their sum is a hash of the row."""
        for place, name in enumerate((None, *self._names[:_COLUMNS_COMPARED])):
            yield pd.util.hash_array(self._codes(name, np.arange(rows)) + place * (rows + 1))

    def _codes(self, name: str | None, at: np.ndarray) -> np.ndarray:
        """Equal for equal values of a column, or with None of the target."""
        y, positions = self._target.y, self._target.positions
        values = y[at] if name is None else self._frame[name].array.take(positions[at])
        return pd.factorize(values)[0] + 1


def resolve_duplicates(
    spec: JobSpec, comparer: RowComparer, units: np.ndarray
) -> tuple[JobSpec, list[Notice]]:
    """The spec with `duplicates` as `together` or `apart`, and what to say about the copies.

    `units` has each training-table row's group, period or fold, or else its own number. Any
    further rows that `comparer` has are a test table's.
    """
    rows = len(units)
    originals, in_test = np.split(comparer.originals, [rows])
    parted, leaked = int((units != units[originals]).sum()), int((in_test < rows).sum())
    flatters = _are_many(parted, rows) and comparer.beyond_chance(rows)
    together = spec.duplicates == "together" or (
        spec.duplicates == "auto" and flatters and _can_keep_together(spec, units, originals)
    )
    messages = []
    if together and parted:
        messages.append(_KEPT_TOGETHER.format(_count_copies(originals)))
    elif flatters:
        messages.append(_PARTED.format(parted))
    if _are_many(leaked, len(in_test)) and comparer.beyond_chance(rows + len(in_test)):
        messages.append(_IN_TEST_TABLE.format(leaked))
    notices = [Notice(code="duplicate_rows", message=message) for message in messages]
    return spec.changed(duplicates="together" if together else "apart"), notices


def _can_keep_together(spec: JobSpec, units: np.ndarray, originals: np.ndarray) -> bool:
    """Times and given folds cannot move, and groups are joined unless that makes most of them one.

    Where most groups share rows, new groups will share them too, so the scores hold.
    """
    if spec.fold_column or in_time_order(spec):
        return False
    if spec.groups is None:
        return True
    one_row_of_each = np.unique(units, return_index=True)[1]
    sizes = np.bincount(joined_groups(units, originals)[one_row_of_each])
    return bool(sizes.max() <= len(one_row_of_each) / 2)


def _are_many(copies: int, rows: int) -> bool:
    return copies >= max(_FEWEST_COPIES, _LEAST_SHARE * rows)


def _count_copies(originals: np.ndarray) -> int:
    return int(np.count_nonzero(originals != np.arange(len(originals))))


def _repeats(hashes: np.ndarray) -> int:
    return len(hashes) - len(pd.unique(hashes))
