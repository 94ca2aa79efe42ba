"""Puts values into the bins that LightGBM or XGBoost has chosen, and numbers them as slots."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from foldwise.engine.kernels.exact_histograms import ShortRows
from foldwise.engine.kernels.intrinsics import pointer
from foldwise.engine.kernels.jit import entry_point


def column_of(parts: Sequence[np.ndarray], column: int) -> np.ndarray:
    """One column of several sets of rows, in double precision."""
    return np.concatenate([rows[:, column] for rows in parts], dtype=np.float64)


def edges_below(edges: np.ndarray, values: np.ndarray) -> np.ndarray:
    """`edges.searchsorted(values)`, several times as fast. NaN has no edge below it."""
    padded = np.full(2 ** len(edges).bit_length(), np.inf)
    padded[: len(edges)] = edges
    _search(padded, values, found := np.empty(len(values), dtype=np.uint32))
    return found


@entry_point
def _search(edges: Any, values: Any, found: Any) -> None:
    """A binary search with no branches, a step at a time for all values so that none waits."""
    edge, value, place, step = pointer(edges), pointer(values), pointer(found), len(edges) // 2
    found[:] = 0
    while step:
        for at in range(len(values)):
            place[at] += step * (edge[place[at] + step - 1] < value[at])
        step //= 2


def as_slots(
    bins: np.ndarray, sizes: Sequence[int], training: int
) -> tuple[np.ndarray, ShortRows, np.ndarray]:
    """The training rows' slots, their shorter form, and where each column's begin and end.

    `bins` has a row for each column, and `sizes` each column's number of bins.
    """
    starts = np.cumsum([0, *sizes])
    slots = np.add(bins[:, :training].T, starts[:-1].astype(np.uint32), order="C")
    return slots, ShortRows.of(slots, starts), starts
