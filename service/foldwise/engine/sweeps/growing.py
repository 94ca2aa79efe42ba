"""Grows trees with a compiled kernel or scikit-learn's builders, validating the input once."""

import math
import threading
from collections.abc import Iterator, Sequence
from functools import partial
from numbers import Integral
from types import ModuleType
from typing import Any

import numpy as np

from foldwise.engine import sklearn_private as private
from foldwise.engine.fast_paths import FastPathUnavailable, with_fallback
from foldwise.engine.kernels.loading import KERNELS
from foldwise.engine.kernels.tree_sizes import UNLIMITED, fewest_rows
from foldwise.engine.sweeps.base import Fold

_MOST_COUNTED_CLASSES = 32  # tallies take memory and time for each
_VALUES_SORTED_PER_SECOND = 6e7  # by scikit-learn, roughly
_SECONDS_PER_TREE = 2e-4
_COUNTING, _REGRESSION = KERNELS["counting"], KERNELS["regression_trees"]

_per_thread = threading.local()


def seeded(seed: int) -> np.random.RandomState:
    """`RandomState(seed)` until this thread calls again. Reseeding beats making a new one."""
    if not hasattr(_per_thread, "random"):
        _per_thread.random = np.random.RandomState()
    _per_thread.random.seed(seed)
    return _per_thread.random


def seconds_to_grow(rows: int, columns: int, depth: int = UNLIMITED) -> float:
    """About how long scikit-learn takes over a tree that tries so many columns at each node."""
    return (
        _SECONDS_PER_TREE + columns * rows * min(depth, math.log2(rows)) / _VALUES_SORTED_PER_SECOND
    )


def can_grow(fold: Fold, model: Any) -> bool:
    """Whether `TreeGrower` covers the trees of this model, and these rows."""
    unpruned = model.ccp_alpha == 0 and model.monotonic_cst is None
    named = model.criterion in private.CRITERIA_CLF | private.CRITERIA_REG
    return (
        unpruned and named and isinstance(model.random_state, Integral) and is_finite_matrix(fold)
    )


def is_finite_matrix(fold: Fold) -> bool:
    """Whether the fold is dense numbers with none missing, and has one target."""
    try:
        as_float32(fold)
    except (FastPathUnavailable, TypeError, ValueError):  # gaps, text or a sparse matrix
        return False
    return np.ndim(fold.y) == 1


def as_float32(fold: Fold) -> tuple[np.ndarray, list[np.ndarray]]:
    """The fold in the precision of trees: to fit on by column, and to predict by row."""
    if "float32" not in fold.memo:
        X = np.asfortranarray(fold.X, dtype=np.float32)
        queries = [np.ascontiguousarray(query, dtype=np.float32) for query in fold.queries]
        if not all(np.isfinite(part.sum(dtype=np.float64)) for part in (X, *queries)):
            raise FastPathUnavailable("Only its own checks know if a tree takes missing values.")
        fold.memo["float32"] = X, queries
    return fold.memo["float32"]


class TreeGrower:
    """Grows further trees with the parameters of one that scikit-learn has fitted on the fold."""

    def __init__(self, template: Any, fold: Fold, trees: int) -> None:
        self._template, self._X, self._memo = template, as_float32(fold)[0], fold.memo
        self._classifies = hasattr(template, "classes_")
        y = np.unique(fold.y, return_inverse=True)[1] if self._classifies else np.asarray(fold.y)
        self._y = np.ascontiguousarray(y.reshape(-1, 1), dtype=np.float64)
        self._width = np.array([template.n_classes_ if self._classifies else 1], dtype=np.intp)
        self._split, self._leaf = fewest_rows(template, len(self._y))
        self._loader = _COUNTING if self._classifies else _REGRESSION
        self._kernel = self._load_kernel(trees)
        if not self._kernel:
            return
        if "ranked" not in fold.memo:
            fold.memo["ranked"] = self._kernel.Ranked.of(self._X)
        if self._classifies:
            self._labels = y.astype(np.uint32)
        else:
            self._columns = self._kernel.RegressionColumns.of(
                fold.memo["ranked"], template.max_features_
            )
            self._whole_targets = np.array_equal(self._y, self._y.round())
            self._per_thread = threading.local()

    def _load_kernel(self, trees: int) -> ModuleType | None:
        template = self._template
        if self._classifies:
            covered = template.n_classes_ <= _MOST_COUNTED_CLASSES
        else:
            covered = template.criterion == "squared_error"
        if not covered or template.splitter != "best" or template.max_leaf_nodes is not None:
            return None
        return self._loader.for_work(trees * seconds_to_grow(len(self._y), template.max_features_))

    def grow(self, seed: int, weights: np.ndarray | None, limit: int) -> Any:
        """The tree of this seed, no deeper than the limit. Weights may be counts of rows."""
        total = len(self._y) if weights is None else weights.sum()
        min_leaf_weight = float(self._template.min_weight_fraction_leaf * total)
        by_sorting = partial(self._by_sorting, seed, weights, limit, min_leaf_weight)
        if not self._kernel:
            return by_sorting()
        weights = np.ones(len(self._y), dtype=np.int64) if weights is None else weights
        if self._classifies:
            # Below this total, sums of squared counts are exact in float64.
            compiled, covered = self._by_counting, weights.dtype.kind == "i" and total < 2**26
        else:
            compiled, covered = self._by_regression_kernel, weights.min() >= 0
        if not covered:
            return by_sorting()
        template = self._template
        sizes = (int(template.max_features_), int(limit), self._split, self._leaf)
        limits = (*sizes, min_leaf_weight, float(template.min_impurity_decrease))
        # scikit-learn's `Splitter.init` seeds its own generator with this draw.
        word = seeded(seed).randint(0, UNLIMITED)
        by_kernel = partial(compiled, self._kernel, weights, word, limits)
        return with_fallback(self._loader.path, by_kernel, by_sorting)

    def _by_counting(self, kernel: ModuleType, counts: Any, word: int, limits: tuple) -> Any:
        params = kernel.TreeParameters(self._template.criterion != "gini", *limits)
        classes = int(self._template.n_classes_)
        return kernel.grow(self._memo["ranked"], self._labels, classes, counts, params, word)

    def _by_regression_kernel(
        self, kernel: ModuleType, weights: Any, word: int, limits: tuple
    ) -> Any:
        y = self._y.ravel()
        # Whole numbers add up the same in any order, while no sum passes 2**53.
        exact = (
            self._whole_targets and weights.dtype.kind == "i" and (weights * y * y).sum() < 2**52
        )
        if not hasattr(self._per_thread, "builder"):
            self._per_thread.builder = kernel.RegressionBuilder(self._columns, UNLIMITED)
        params = kernel.RegressionParameters(*limits, ordered=not exact)
        return self._per_thread.builder.grow(y, weights, word, params).copy()

    def _by_sorting(self, seed: int, weights: Any, limit: int, min_leaf_weight: float) -> Any:
        """The steps of scikit-learn's `BaseDecisionTree._fit`, after its validation."""
        template = self._template
        weights = None if weights is None else weights.astype(np.float64, copy=False)
        if self._classifies:
            criterion = private.CRITERIA_CLF[template.criterion](1, self._width)
        else:
            criterion = private.CRITERIA_REG[template.criterion](1, len(self._y))
        splitter = private.DENSE_SPLITTERS[template.splitter](
            criterion, template.max_features_, self._leaf, min_leaf_weight, seeded(seed), None
        )
        limits = (splitter, self._split, self._leaf, min_leaf_weight, limit)
        if template.max_leaf_nodes is None:
            builder = private.DepthFirstTreeBuilder(*limits, template.min_impurity_decrease)
        else:
            builder = private.BestFirstTreeBuilder(
                *limits, template.max_leaf_nodes, template.min_impurity_decrease
            )
        tree = private.Tree(self._X.shape[1], self._width, 1)
        builder.build(tree, self._X, self._y, weights, None)
        return tree

    def predict(self, tree: Any, queries: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
        """The tree's probabilities, or values, for each query."""
        leaves = tree.value[:, 0] if self._classifies else tree.value[:, 0, 0]
        return (leaves.take(tree.apply(query), axis=0) for query in queries)


def serves(tree: Any, limit: int, model: Any) -> bool:
    """Whether a tree grown under a higher limit is also the tree of this one.

    Reaching the limit is not enough: a node there may have drawn random numbers before it gave
    up. Best-first growth also draws for nodes that it never adds.
    """
    return tree.max_depth < limit and model.max_leaf_nodes is None
