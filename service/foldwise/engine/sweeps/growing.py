"""Grows trees with a compiled kernel or scikit-learn's builders, validating the input once."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from numbers import Integral
from types import ModuleType
from typing import Any

import numpy as np

from foldwise.engine import sklearn_private as private
from foldwise.engine.fast_paths import FastPathUnavailable, with_fallback
from foldwise.engine.kernels.loading import KERNELS
from foldwise.engine.kernels.tree_sizes import UNLIMITED, TreeLimits
from foldwise.engine.sweeps.base import Fold

_MOST_COUNTED_CLASSES = 32  # tallies take memory and time for each
_MOST_ROWS = 2**27  # the kernels keep a rank in so many bits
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


def seconds_to_grow(rows: int, columns: int, depth: int | None = None) -> float:
    """About how long scikit-learn takes over a tree that tries so many columns at each node."""
    levels = min(depth or UNLIMITED, math.log2(max(rows, 1)))
    return _SECONDS_PER_TREE + columns * rows * levels / _VALUES_SORTED_PER_SECOND


def can_grow(fold: Fold, model: Any) -> bool:
    """Whether `TreeGrower` covers the trees of this model, and these rows."""
    named = model.criterion in private.CRITERIA_CLF | private.CRITERIA_REG
    has_seed = isinstance(model.random_state, Integral)
    return named and has_seed and model.monotonic_cst is None and is_finite_matrix(fold)


def is_finite_matrix(fold: Fold) -> bool:
    """Whether the fold is dense numbers with none missing, and has one target."""
    try:
        as_float32(fold)
    except (FastPathUnavailable, TypeError, ValueError):  # gaps, text or a sparse matrix
        return False
    return np.ndim(fold.y) == 1 and len(fold.y) < _MOST_ROWS


def as_float32(fold: Fold) -> tuple[np.ndarray, list[np.ndarray]]:
    """The fold in the precision of trees: to fit on by column, and to predict by row."""
    if "float32" not in fold.memo:
        X = np.asfortranarray(fold.X, dtype=np.float32)
        queries = [np.ascontiguousarray(query, dtype=np.float32) for query in fold.queries]
        if not all(np.isfinite(part.sum(dtype=np.float64)) for part in (X, *queries)):
            raise FastPathUnavailable("Only its own checks know if a tree takes missing values.")
        fold.memo["float32"] = X, queries
    return fold.memo["float32"]


def resampled(fold: Fold, rows: np.ndarray, y: np.ndarray) -> Fold:
    """Some of a fold's rows, perhaps repeated, for a regression tree. They are not ranked again."""
    X = as_float32(fold)[0]
    part = Fold(X.T.take(rows, axis=1).T, y, None, ())
    if kernel := _REGRESSION.module:
        ranked = fold.memo["ranked"] = fold.memo.get("ranked") or kernel.Ranked.of(X)
        part.memo["ranked"] = ranked._replace(ranks=ranked.ranks.take(rows, axis=1))
    return part


class TreeGrower:
    """Grows unpruned trees with the parameters of one that scikit-learn has fitted on the fold."""

    def __init__(self, template: Any, fold: Fold, trees: int) -> None:
        self._template, self._X, self._memo = template, as_float32(fold)[0], fold.memo
        self._classifies = hasattr(template, "classes_")
        y = np.unique(fold.y, return_inverse=True)[1] if self._classifies else np.asarray(fold.y)
        self.y = np.ascontiguousarray(y.reshape(-1, 1), dtype=np.float64)
        self._width = np.array([template.n_classes_ if self._classifies else 1], dtype=np.intp)
        self._loader = _COUNTING if self._classifies else _REGRESSION
        self._kernel = self._load_kernel(trees)
        if not self._kernel:
            return
        if "ranked" not in fold.memo:
            fold.memo["ranked"] = self._kernel.Ranked.of(self._X)
        if self._classifies:
            self._labels, key = y.astype(np.uint32), f"rare values {template.max_features_}"
            if key not in fold.memo:
                rare = self._kernel.RareValues.of(fold.memo["ranked"], template.max_features_)
                fold.memo[key] = rare
            self._rare = fold.memo[key]
        else:
            self._columns = self._kernel.RegressionColumns.of(
                fold.memo["ranked"], template.max_features_
            )
            self._whole_targets = np.array_equal(self.y, self.y.round())
            self._builders: dict[tuple[int, bool], Any] = {}  # by thread, and whether they cache

    def _load_kernel(self, trees: int) -> ModuleType | None:
        template = self._template
        if self._classifies:
            covered = template.n_classes_ <= _MOST_COUNTED_CLASSES
        else:
            covered = template.criterion == "squared_error"
        if not covered:
            return None
        return self._loader.for_work(trees * seconds_to_grow(len(self.y), template.max_features_))

    def grow(
        self, seed: int, weights: np.ndarray | None, limits: Sequence[TreeLimits]
    ) -> list[Any]:
        """This seed's tree under each of the limits, the loosest first. Weights may be counts."""
        template = self._template
        trees: list[Any] = []
        total = len(self.y) if weights is None else weights.sum()
        min_leaf_weight = float(template.min_weight_fraction_leaf * total)
        by_sorting = partial(self._by_sorting, seed, weights, min_leaf_weight)
        compiled = self._compiled(seed, weights, min_leaf_weight, len(limits) > 1)
        for at, own in enumerate(limits):
            if at and own[1:] == limits[at - 1][1:] and serves(trees[-1], own.max_depth, template):
                trees.append(trees[-1])
            elif compiled:
                trees.append(
                    with_fallback(
                        self._loader.path, partial(compiled, own), partial(by_sorting, own)
                    )
                )
            else:
                trees.append(by_sorting(own))
        return trees

    def _compiled(
        self, seed: int, weights: Any, min_leaf_weight: float, several: bool
    ) -> Callable[[TreeLimits], Any] | None:
        """What grows this seed's trees with the kernel, if that covers these weights."""
        if not (kernel := self._kernel):
            return None
        weights = np.ones(len(self.y), dtype=np.int64) if weights is None else weights
        if weights.min() < 0:
            return None
        counts, template = weights.astype(np.int64, copy=False), self._template
        are_counts = counts is weights or np.array_equal(counts, weights)
        columns, at_random = int(template.max_features_), template.splitter == "random"
        leaves = template.max_leaf_nodes
        least = (min_leaf_weight, float(template.min_impurity_decrease))
        # scikit-learn's `Splitter.init` seeds its own generator with this draw.
        word = seeded(seed).randint(0, UNLIMITED)
        if self._classifies:
            classes = int(template.n_classes_)
            rows = (self._memo["ranked"], self._rare, self._labels, classes, counts)
            params = partial(
                kernel.TreeParameters, template.criterion != "gini", columns, random_cuts=at_random
            )
            # Below this total, sums of squared counts are exact in float64.
            if are_counts and weights.sum() < 2**26:
                return lambda limits: kernel.grow(*rows, params(*limits, *least), leaves, word)
            return None
        y = self.y.ravel()
        # Whole numbers add up the same in any order, while no sum passes 2**53.
        exact = bool(self._whole_targets and are_counts and (weights * y * y).sum() < 2**52)
        cached = exact and several and columns >= self._X.shape[1] and not at_random
        if (key := (threading.get_ident(), cached)) not in self._builders:
            self._builders[key] = kernel.RegressionBuilder(self._columns, UNLIMITED, leaves, cached)
        builder = self._builders[key]
        builder.forget()
        params = partial(
            kernel.RegressionParameters,
            columns,
            ordered=not exact,
            cached=cached,
            random_cuts=at_random,
        )
        return lambda limits: builder.grow(y, weights, word, params(*limits, *least)).copy()

    def _by_sorting(
        self, seed: int, weights: Any, min_leaf_weight: float, limits: TreeLimits
    ) -> Any:
        """The steps of scikit-learn's `BaseDecisionTree._fit`, after its validation."""
        template, (depth, split, leaf) = self._template, limits
        weights = None if weights is None else weights.astype(np.float64, copy=False)
        if self._classifies:
            criterion = private.CRITERIA_CLF[template.criterion](1, self._width)
        else:
            criterion = private.CRITERIA_REG[template.criterion](1, len(self.y))
        splitter = private.DENSE_SPLITTERS[template.splitter](
            criterion, template.max_features_, leaf, min_leaf_weight, seeded(seed), None
        )
        common = (splitter, split, leaf, min_leaf_weight, depth)
        if template.max_leaf_nodes is None:
            builder = private.DepthFirstTreeBuilder(*common, template.min_impurity_decrease)
        else:
            builder = private.BestFirstTreeBuilder(
                *common, template.max_leaf_nodes, template.min_impurity_decrease
            )
        tree = private.Tree(self._X.shape[1], self._width, 1)
        builder.build(tree, self._X, self.y, weights, None)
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
