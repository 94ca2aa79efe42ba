"""A time-series splitter that never cuts among rows of the same time."""

from collections.abc import Iterator
from typing import Any

import numpy as np


def period_edges(times: Any) -> np.ndarray:
    """The row at which each run of equal times starts, and then the number of rows."""
    times = np.asarray(times)
    return np.flatnonzero(np.r_[True, times[1:] != times[:-1], True])


def between_periods(cuts: list[int], edges: np.ndarray) -> np.ndarray:
    """The edge nearest to each cut, leaving at least one period before, between and after them."""
    periods, steps = len(edges) - 1, np.arange(len(cuts))
    if periods <= len(cuts):
        raise ValueError(f"{len(cuts)} splits need {len(cuts) + 1} periods, not {periods}.")
    nearest = np.searchsorted((edges[1:] + edges[:-1]) / 2, cuts)
    return edges[np.maximum.accumulate(nearest - steps).clip(1, periods - len(cuts)) + steps]


class WholePeriods:
    """A `TimeSeriesSplit` whose cuts move to the nearest change of time. `groups` holds the times.

    Its `gap` is the least, and its `max_train_size` the most, that whole periods allow.
    """

    def __init__(self, splitter: Any) -> None:
        self.splitter = splitter

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.splitter.n_splits

    def split(self, X: Any, y: Any, groups: Any) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        edges = period_edges(groups)
        starts = between_periods([test[0] for _, test in self.splitter.split(groups)], edges)
        for start, stop in zip(starts, [*starts[1:], edges[-1]], strict=True):
            end = edges[edges <= max(start - self.splitter.gap, 0)][-1]
            begin = edges[edges >= end - (self.splitter.max_train_size or end)][0]
            yield np.arange(begin, end), np.arange(start, stop)
