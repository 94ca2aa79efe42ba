"""Trees of any library as one array of nodes, which the compiled walker takes rows down."""

from collections.abc import Sequence
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from foldwise.columns.training import dense
from foldwise.serving.direct.base import max_magnitude


class Nodes(NamedTuple):
    """One tree, or several end to end, as an array for each field of a node."""

    is_leaf: np.ndarray
    left: np.ndarray
    right: np.ndarray
    column: np.ndarray
    threshold: np.ndarray
    """For a split by category, where its set begins among the ensemble's `CategorySets`."""
    missing_left: np.ndarray
    values: np.ndarray
    by_category: np.ndarray


class CategorySets:
    """The categories that go left at each split: a count of 32-bit words, then those words."""

    def __init__(self) -> None:
        self.words: list[int] = []

    def add(self, bits: Sequence[int]) -> int:
        """Add a set, and return where it begins."""
        start = len(self.words)
        self.words += [len(bits), *bits]
        return start


class Trees:
    """An ensemble's trees, laid out for the walker. They compare features in `precision`."""

    def __init__(
        self, trees: Sequence[Nodes], precision: type, missing: bool, sets: Sequence[int] = ()
    ) -> None:
        self.count, self._precision, self._takes_missing = len(trees), precision, missing
        self._sets = np.array(sets, np.uint32)
        joined = Nodes(*map(np.concatenate, zip(*trees, strict=True)))
        places = _places(joined, np.array([len(each.left) for each in trees]))
        self._nodes = _lay_out(joined, places, len(trees))
        self.values: np.ndarray = np.empty(joined.values.shape)
        self.values[places] = joined.values

    def checked(self, X: Any) -> np.ndarray:
        """The features as the walker takes them, unless the estimator would refuse them."""
        max_magnitude(X := dense(X), self._takes_missing)
        return np.ascontiguousarray(X.astype(self._precision, copy=False), np.float64)

    def add_leaves(self, X: np.ndarray, start: np.ndarray) -> np.ndarray:
        """For `checked` features, the row `start` plus the values of the leaves reached."""
        sums = start.reshape(1, -1).repeat(len(X), axis=0)
        load_walker().add_leaves(X, self._nodes, self._sets, self.count, self.values, sums)
        return sums


@cache
def load_walker() -> Any:
    """The walker's module. The first call loads Numba, which is slow."""
    return import_module("foldwise.serving.direct.walker")


def _places(nodes: Nodes, sizes: np.ndarray) -> np.ndarray:
    """Where each node goes: the roots first, then the two children of each fork in turn."""
    roots, forks = np.cumsum(sizes) - sizes, ~nodes.is_leaf
    offsets = np.repeat(roots, sizes)[forks]
    places = np.empty(len(forks), np.intp)
    places[roots] = np.arange(len(roots))
    places[nodes.left[forks] + offsets] = np.arange(len(roots), len(places), 2)
    places[nodes.right[forks] + offsets] = np.arange(len(roots) + 1, len(places), 2)
    return places


def _lay_out(nodes: Nodes, places: np.ndarray, trees: int) -> np.ndarray:
    leaf, into = nodes.is_leaf, np.empty(len(places), load_walker().NODE)
    tests = 4 * nodes.column + 2 * nodes.by_category + (nodes.missing_left == 0)
    into["child"][places] = np.where(leaf, places, trees + 2 * (np.cumsum(~leaf) - 1))
    into["threshold"][places] = np.where(leaf, np.inf, nodes.threshold)
    into["test"][places] = np.where(leaf, 0, tests)
    return into
