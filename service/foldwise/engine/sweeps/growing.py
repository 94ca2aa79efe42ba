"""Trees from scikit-learn's own builders, without an estimator's checks around each one."""

import math
import threading
from collections.abc import Iterator, Sequence
from numbers import Integral
from types import ModuleType
from typing import Any

import numpy as np
from sklearn.tree._classes import CRITERIA_CLF, CRITERIA_REG, DENSE_SPLITTERS
from sklearn.tree._tree import BestFirstTreeBuilder, DepthFirstTreeBuilder, Tree

from foldwise.engine.kernels.loading import loader
from foldwise.engine.sweeps.base import Fold

UNLIMITED = int(np.iinfo(np.int32).max)

_MOST_COUNTED_CLASSES = 32  # tallies take memory and time for each

_per_thread = threading.local()


def seeded(seed: int) -> np.random.RandomState:
    """`RandomState(seed)` until this thread calls again. Reseeding beats making a new one."""
    if not hasattr(_per_thread, "random"):
        _per_thread.random = np.random.RandomState()
    _per_thread.random.seed(seed)
    return _per_thread.random


def depth_limit(model: Any) -> int:
    """A model's `max_depth` as a number."""
    return UNLIMITED if model.max_depth is None else model.max_depth


def can_grow(fold: Fold, model: Any) -> bool:
    """Whether `Grower` covers the trees of this model, and these rows."""
    unpruned = model.ccp_alpha == 0 and model.monotonic_cst is None
    named = model.criterion in CRITERIA_CLF | CRITERIA_REG
    if not (unpruned and named and isinstance(model.random_state, Integral)):
        return False
    try:
        as_singles(fold)
    except (TypeError, ValueError):
        return False
    return np.ndim(fold.y) == 1


def as_singles(fold: Fold) -> tuple[np.ndarray, list[np.ndarray]]:
    """The fold in the precision of trees: to fit on by column, and to predict by row."""
    if "singles" not in fold.memo:
        X = np.asfortranarray(fold.X, dtype=np.float32)
        queries = [np.ascontiguousarray(query, dtype=np.float32) for query in fold.queries]
        if not all(np.isfinite(part.sum(dtype=np.float64)) for part in (X, *queries)):
            raise ValueError("Whether a tree takes missing values is for its own checks to say.")
        fold.memo["singles"] = X, queries
    return fold.memo["singles"]


class Grower:
    """Grows so many more trees like one that scikit-learn has fitted on the fold."""

    def __init__(self, like: Any, fold: Fold, trees: int) -> None:
        self._like, self._X, self._memo = like, as_singles(fold)[0], fold.memo
        self._classifies = hasattr(like, "classes_")
        y = np.unique(fold.y, return_inverse=True)[1] if self._classifies else np.asarray(fold.y)
        self._y = np.ascontiguousarray(y.reshape(-1, 1), dtype=np.float64)
        self._width = np.array([like.n_classes_ if self._classifies else 1], dtype=np.intp)
        self._leaf = self._in_rows(like.min_samples_leaf)
        self._split = max(2, self._in_rows(like.min_samples_split), 2 * self._leaf)
        self._counter = self._load_counter(trees)
        if self._counter:
            self._labels = y.astype(np.uint32)
            if "ranked" not in fold.memo:
                fold.memo["ranked"] = self._counter.Ranked.of(self._X)

    def _in_rows(self, size: float) -> int:
        return int(size) if isinstance(size, Integral) else math.ceil(size * len(self._y))

    def _load_counter(self, trees: int) -> ModuleType | None:
        like, rows = self._like, len(self._y)
        usual = self._classifies and like.splitter == "best" and like.max_leaf_nodes is None
        if not usual or like.n_classes_ > _MOST_COUNTED_CLASSES:
            return None
        return loader.for_work(trees * like.max_features_ * rows * math.log2(rows))

    def grow(self, seed: int, weights: np.ndarray | None, limit: int) -> Tree:
        """The tree of this seed, no deeper than the limit. Weights may be counts of rows."""
        total = len(self._y) if weights is None else weights.sum()
        lightest = float(self._like.min_weight_fraction_leaf * total)
        if self._counter and (weights is None or weights.dtype.kind == "i") and total < 2**26:
            return self._by_counting(self._counter, seed, weights, int(limit), lightest)
        weights = None if weights is None else weights.astype(np.float64, copy=False)
        return self._by_sorting(seed, weights, limit, lightest)

    def _by_counting(
        self, counter: ModuleType, seed: int, counts: Any, limit: int, lightest: float
    ) -> Tree:
        like = self._like
        sizes = (int(like.max_features_), limit, self._split, self._leaf)
        rules = counter.Rules(
            like.criterion != "gini", *sizes, lightest, float(like.min_impurity_decrease)
        )
        counts = np.ones(len(self._y), dtype=np.int64) if counts is None else counts
        word = seeded(seed).randint(0, UNLIMITED)
        return counter.grow(
            self._memo["ranked"], self._labels, int(like.n_classes_), counts, rules, word
        )

    def _by_sorting(self, seed: int, weights: Any, limit: int, lightest: float) -> Tree:
        like = self._like
        if self._classifies:
            criterion = CRITERIA_CLF[like.criterion](1, self._width)
        else:
            criterion = CRITERIA_REG[like.criterion](1, len(self._y))
        splitter = DENSE_SPLITTERS[like.splitter](
            criterion, like.max_features_, self._leaf, lightest, seeded(seed), None
        )
        limits = (splitter, self._split, self._leaf, lightest, limit)
        if like.max_leaf_nodes is None:
            builder = DepthFirstTreeBuilder(*limits, like.min_impurity_decrease)
        else:
            builder = BestFirstTreeBuilder(*limits, like.max_leaf_nodes, like.min_impurity_decrease)
        tree = Tree(self._X.shape[1], self._width, 1)
        builder.build(tree, self._X, self._y, weights, None)
        return tree

    def answers(self, tree: Tree, queries: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
        """The tree's probabilities, or values, for each query."""
        leaves = tree.value[:, 0] if self._classifies else tree.value[:, 0, 0]
        return (leaves.take(tree.apply(query), axis=0) for query in queries)


def serves(tree: Tree, limit: int, model: Any) -> bool:
    """Whether a tree grown under a higher limit is also the tree of this one.

    Reaching the limit is not enough: a node there may have drawn random numbers before it gave
    up. Best-first growth also draws for nodes that it never adds.
    """
    return tree.max_depth < limit and model.max_leaf_nodes is None
