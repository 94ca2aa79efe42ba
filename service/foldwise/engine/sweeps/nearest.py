"""Lists of nearest neighbours for the largest k, and the ties that make a shorter cut unsure."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn import get_config

from foldwise.engine import sklearn_private as private
from foldwise.engine.fast_paths import FastPathUnavailable
from foldwise.engine.kernels.loading import KERNELS
from foldwise.engine.sweeps.base import ordered_map

_IN_CHUNKS = ("euclidean", "manhattan", "chebyshev", "minkowski")
_BEYOND = 4  # neighbours past the largest k, to see where a tie at the cut ends
TIED = 1 + 1e-12
_LONGEST_COMPILED_LIST = 200  # the kernel keeps its lists sorted by insertion
_KERNEL_LEAD = 12  # how many distances it works out in the time that a tree takes for one
_VALUES_PER_SECOND = 1e9  # that scikit-learn compares, roughly
_SAMPLED_ROWS = 16


class NeighbourLists:
    """The neighbours of some rows under a fitted model, nearest first."""

    def __init__(self, model: Any, query: Any, threads: int) -> None:
        self._model, self._query = model, query
        length = min(model.n_neighbors + _BEYOND, model.n_samples_fit_)
        self.distances, self.targets = self._search_all(length, threads)
        if self.distances.dtype != np.float64 or not np.isfinite(self.distances).all():
            raise FastPathUnavailable("Ties can only be told among finite float64 distances.")
        self._kept_of_tie, self._mixed = self._find_ties(complete=length == model.n_samples_fit_)
        self._last_query: tuple[Any, tuple[np.ndarray, np.ndarray]] | None = None

    def _search_all(self, k: int, threads: int) -> tuple[np.ndarray, np.ndarray]:
        query, model = self._query, self._model
        by_row = model._tree is not None or model.effective_metric_ in _IN_CHUNKS
        if not by_row or not _both_doubles(query, model._fit_X):
            return self._search(query, k)
        search = partial(self._compiled_search(k) or self._search, k=k)
        if threads == 1:
            return search(query)
        # Whole chunks of scikit-learn's, so that each matrix product is the one that it makes.
        chunk = get_config()["pairwise_dist_chunk_size"]
        step = chunk * math.ceil(len(query) / chunk / threads)
        parts = [query[start : start + step] for start in range(0, len(query), step)]
        distances, targets = zip(*ordered_map(search, parts, threads), strict=True)
        return np.concatenate(distances), np.concatenate(targets)

    def _compiled_search(self, k: int) -> Callable[..., tuple[np.ndarray, np.ndarray]] | None:
        """`_search` by the kernel, where that has the same distances and should be quicker."""
        model, X = self._model, self._model._fit_X
        if not np.isfinite(self._query.sum()) or not (
            visited := scanned_rows(model, self._query, k)
        ):
            return None
        kernel = KERNELS["neighbours"].for_work(visited * self._query.size / _VALUES_PER_SECOND)

        def search(query: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
            assert kernel
            distances, found = kernel.search(X, query, k, model.effective_metric_)
            return distances, model._y[found]

        return search if kernel else None

    def _search(self, query: Any, k: int) -> tuple[np.ndarray, np.ndarray]:
        tree = self._model._tree
        if tree is not None and isinstance(query, np.ndarray):
            distances, found = tree.query(query, k)
        else:
            distances, found = self._model.kneighbors(query, k)
        return distances, self._model._y[found]

    def _find_ties(self, complete: bool) -> tuple[np.ndarray, np.ndarray]:
        """For each place in the lists: how many tied neighbours a cut after it keeps, and whether
        it is in a run of equal distances whose targets differ."""
        shape = self.distances.shape
        continues = np.zeros(shape, dtype=bool)
        continues[:, 1:] = self.distances[:, 1:] <= self.distances[:, :-1] * TIED
        runs = (~continues).cumsum().reshape(shape) - 1
        mixed = np.zeros(runs[-1, -1] + 1, dtype=bool)
        mixed[runs[:, 1:][continues[:, 1:] & (self.targets[:, 1:] != self.targets[:, :-1])]] = True
        mixed[runs[:, -1]] |= not complete
        places = np.arange(shape[1])
        taken = places - np.maximum.accumulate(np.where(continues, 0, places), axis=1) + 1
        kept_of_tie = np.zeros(shape, dtype=np.int32)
        kept_of_tie[:, :-1] = (taken * mixed[runs])[:, :-1] * continues[:, 1:]
        return kept_of_tie, mixed[runs]

    def tied_at_cut(self, k: int) -> np.ndarray:
        """How many of each row's first k could as well be others, with other targets."""
        return self._kept_of_tie[:, k - 1]

    def order_is_tied(self, k: int) -> np.ndarray:
        """Whether each row's first k targets could come in another order."""
        return self._mixed[:, :k].max(axis=1)

    def query_again(self, rows: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """The distances and targets of the k neighbours that scikit-learn picks for these rows."""
        key = (k, rows.tobytes())
        if self._last_query is None or self._last_query[0] != key:
            self._last_query = key, self._query_rows(rows, k)
        return self._last_query[1]

    def _query_rows(self, rows: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        brute = self._model._tree is None
        if brute and private._openmp_effective_n_threads() > 1:
            raise FastPathUnavailable("Threads break ties by how the rows fall among them.")
        dense = isinstance(self._query, np.ndarray)
        found = self._search(
            self._query[rows] if dense else private._safe_indexing(self._query, rows), k
        )
        if brute and not np.array_equal(found[0], self.distances[rows, :k]):
            # A matrix product can round a row differently among other rows.
            distances, targets = self._search(self._query, k)
            return distances[rows], targets[rows]
        return found


def scanned_rows(model: Any, query: np.ndarray, k: int) -> int:
    """How many rows scikit-learn compares each of these with, if the kernel should be quicker.

    It is 0 where the kernel would be slower, or would not have the same distances.
    """
    tree, X = model._tree, model._fit_X
    # Without a tree, scikit-learn's Euclidean distances come from a matrix product.
    covered = ("manhattan",) if tree is None else ("manhattan", "euclidean")
    if model.effective_metric_ not in covered or k > _LONGEST_COMPILED_LIST or not _both_doubles(X):
        return 0
    if tree is None:
        return len(X)
    sample = query[:: len(query) // _SAMPLED_ROWS + 1]
    tree.reset_n_calls()
    tree.query(sample, k)
    visited = tree.get_n_calls() // len(sample)
    return visited if visited * _KERNEL_LEAD >= len(X) else 0


def _both_doubles(*matrices: Any) -> bool:
    return all(isinstance(X, np.ndarray) and X.dtype == np.float64 for X in matrices)
