"""Nearest neighbours by brute force, with the distances to many rows worked out at once.

Each distance adds up its columns in order, as scikit-learn's `DistanceMetric` does, so it is the
same to the bit. Tied neighbours may come in another order, which `sweeps/nearest.py` allows for.
"""

from typing import Any

import numpy as np
from sklearn.neighbors import KDTree

from foldwise.engine.kernels.intrinsics import offset, pointer
from foldwise.engine.kernels.jit import entry_point, inlined

_BLOCK = 512  # rows whose sums stay in the processor's nearest cache


def search(X: np.ndarray, query: np.ndarray, k: int, metric: str) -> tuple[np.ndarray, np.ndarray]:
    """As `kneighbors`, for "euclidean" or "manhattan" distances between float64 rows."""
    sums, found = np.full((len(query), k), np.inf), np.zeros((len(query), k), dtype=np.intp)
    squared = metric == "euclidean"
    _search(X.T.copy(), query.copy(), squared, np.empty(_BLOCK), sums, found)
    return np.sqrt(sums) if squared else sums, found


def self_check() -> None:
    """Raise unless the neighbours and distances of some rows are a k-d tree's."""
    query, X = np.split(np.random.default_rng(0).normal(size=(_BLOCK + 50, 9)), [20])
    for metric in ("euclidean", "manhattan"):
        expected = KDTree(X, metric=metric).query(query, 5)
        if not all(map(np.array_equal, search(X, query, 5, metric), expected)):
            raise RuntimeError("The compiled neighbours differ from scikit-learn's.")


@inlined
def _insert(sums: Any, found: Any, last: int, value: float, row: int) -> None:
    """Put a row into a sorted list, whose last entry drops out."""
    while last > 0 and sums[last - 1] > value:
        sums[last], found[last] = sums[last - 1], found[last - 1]
        last -= 1
    sums[last], found[last] = value, row


@entry_point
def _search(columns: Any, query: Any, squared: bool, block: Any, sums: Any, found: Any) -> None:
    (width, rows), last = columns.shape, sums.shape[1] - 1
    for start in range(0, rows, _BLOCK):
        size = min(_BLOCK, rows - start)
        for asked in range(len(query)):
            for at in range(size):
                block[at] = 0.0
            for column in range(width):
                own, others = query[asked, column], offset(pointer(columns[column]), start)
                for at in range(size):
                    gap = own - others[at]
                    block[at] += gap * gap if squared else abs(gap)
            best = pointer(sums[asked])
            for at in range(size):
                if block[at] < best[last]:
                    _insert(best, pointer(found[asked]), last, block[at], start + at)
