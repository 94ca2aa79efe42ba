"""The stages of scikit-learn's `GradientBoosting` estimators (Friedman, 2001), on compiled trees.

Under the log loss a leaf's value is found anew from its rows, so scores depend only on which rows
share a leaf. Such a tree is grown by tallies, and is kept if each of its rivals parts all rows,
scored ones included, as its own cut does. Any other tree is grown in scikit-learn's order.
"""

from collections.abc import Iterator, Sequence
from copy import copy
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor

from foldwise.engine import sklearn_private as private
from foldwise.engine.fast_paths import FastPathUnavailable
from foldwise.engine.kernels.cart import LEAF, Ranked, require_same_tree
from foldwise.engine.kernels.intrinsics import offset, pointer
from foldwise.engine.kernels.jit import entry_point, inlined
from foldwise.engine.kernels.overriding import fit_with
from foldwise.engine.kernels.percentile_losses import with_quick_percentiles
from foldwise.engine.kernels.regression_trees import (
    GrownTree,
    RegressionBuilder,
    RegressionColumns,
    RegressionParameters,
)
from foldwise.engine.kernels.sums import PAIRWISE_STACK, pairwise_sum
from foldwise.engine.kernels.tree_sizes import UNLIMITED, TreeLimits

_COMPILED_LOSSES = ("squared_error", "log_loss")
_LEAST_HESSIAN = 1e-150  # below it, scikit-learn's `_safe_divide` gives 0


class _LeafWorkspace(NamedTuple):
    """The arrays in which all rows are sent down a tree, and its leaves are given their values."""

    X: np.ndarray  # a row for each column: the training rows, then any that are only predicted
    order: np.ndarray  # the rows, each node's together and ascending
    spare: np.ndarray
    steps: np.ndarray  # the value of each row's leaf
    spans: np.ndarray  # each node's start and count in `order`
    terms: np.ndarray  # of one leaf's three sums
    stack: np.ndarray


class _Stages:
    """Adds trees to a model that scikit-learn's `fit` has prepared. `memo` is kept for one X."""

    def __init__(self, model: Any, X: np.ndarray, queries: Sequence[Any], memo: dict) -> None:
        self._model, limits = model, TreeLimits.of(model, len(X))
        if (key := ("boosted columns", model.max_features_, len(queries))) not in memo:
            columns = RegressionColumns.of(Ranked.of(X), model.max_features_)
            memo[key] = columns, np.ascontiguousarray(np.concatenate([X, *queries]).T)
        columns, values = memo[key]
        self._builder = RegressionBuilder(columns, limits.max_depth, model.max_leaf_nodes)
        rows = values.shape[1]
        self._sizes = (int(model.max_features_), *limits)
        self._space = _LeafWorkspace(
            X=values,
            order=np.empty(rows, dtype=np.uint32),
            spare=np.empty(rows, dtype=np.uint32),
            steps=np.empty(rows),
            spans=np.empty((self._builder.most_nodes, 2), dtype=np.int64),
            terms=np.empty((3, len(X))),
            stack=np.empty(PAIRWISE_STACK),
        )
        self._leaf_loss = with_quick_percentiles(model._loss, model.loss)
        self._misses = 0  # trees since the last that was kept from tallies

    def add(
        self, y: Any, raw: Any, weights: Any, in_bag: Any, random: Any, shape_only: bool
    ) -> Iterator[GrownTree]:
        """`_fit_stage`: add a tree for each class to the raw predictions, and yield it."""
        model, loss = self._model, self._model._loss
        if model.loss == "huber":
            private.set_huber_delta(loss, y, raw, weights)
        residuals = -loss.gradient(y, raw[: len(y)]).reshape(len(y), -1)
        weights = weights * in_bag if model.subsample < 1 else weights
        lightest = float(model.min_weight_fraction_leaf * weights.sum())
        params = RegressionParameters(*self._sizes, lightest, float(model.min_impurity_decrease))
        for k in range(classes := raw.shape[1]):
            labels = (y == k).astype(np.float64) if classes > 1 else y
            targets = np.ascontiguousarray(residuals[:, k])
            grow = partial(self._builder.grow, targets, weights, random.randint(0, UNLIMITED))
            rows = (labels, targets, weights, in_bag)
            tree = None
            if shape_only and self._tallies_pay():
                tree = self._with_leaves(
                    grow(params._replace(ordered=False, shape_only=True)), rows
                )
                self._misses = 0 if tree else self._misses + 1
            tree = tree or self._with_leaves(grow(params), rows)
            assert tree is not None
            if model.loss in _COMPILED_LOSSES:
                raw[:, k] += model.learning_rate * self._space.steps
            else:
                stock, X = tree.copy(), self._space.X.T
                private._update_terminal_regions(
                    self._leaf_loss,
                    stock,
                    X,
                    labels,
                    targets,
                    raw,
                    weights,
                    in_bag,
                    model.learning_rate,
                    k,
                )
                tree.values[:] = stock.value.ravel()
            yield tree

    def _tallies_pay(self) -> bool:
        """After a run of misses, tallies are tried for only one tree in eight."""
        if self._misses < 4 or self._misses % 8 == 0:
            return True
        self._misses += 1
        return False

    def _with_leaves(self, tree: GrownTree | None, rows: tuple) -> GrownTree | None:
        """The tree with its leaves' values, or None if one of its rivals would change a score."""
        if tree is None:
            return None
        model, classes = self._model, self._model.n_trees_per_iteration_
        factor = 0.0 if model.loss != "log_loss" else (classes - 1) / classes or 1.0
        # Swapping two children changes which columns their nodes draw, unless they draw them all.
        may_swap = bool(model.max_features_ >= tree.columns)
        kept = _fill_leaves(
            tree.nodes, tree.values, tree.rivals, rows, factor, may_swap, self._space
        )
        return tree if kept else None


def fit(model: Any, X: Any, y: Any, weights: Any, memo: dict) -> None:
    """The model's own `fit`, in which each stage but the first is compiled."""
    stages: list[_Stages] = []

    def fit_stage(i: int, X: Any, y: Any, raw: Any, *rows: Any, **sparse: Any) -> np.ndarray:
        if i == 0:  # its tree estimator is the pattern for the others
            stages.append(_Stages(model, X, (), memo if model.n_iter_no_change is None else {}))
            return type(model)._fit_stage(model, i, X, y, raw, *rows, **sparse)
        weights, in_bag, random = rows
        for k, tree in enumerate(
            stages[0].add(_writable(y), raw, _writable(weights), in_bag, random, False)
        ):
            model.estimators_[i, k] = copy(model.estimators_[0, 0])
            model.estimators_[i, k].tree_ = tree.copy()
        return raw

    fit_with(model, X, y, weights, _fit_stage=fit_stage)


def can_skip_trees(model: Any) -> bool:
    """Whether `staged_raw_predictions` covers this model."""
    return model.loss in _COMPILED_LOSSES and model.n_iter_no_change is None and model.init is None


def staged_raw_predictions(
    model: Any, X: Any, y: Any, weights: Any, queries: Sequence[np.ndarray], memo: dict
) -> Iterator[list[np.ndarray]]:
    """Each query's raw predictions after each stage, updated in place. The model is left with all
    that it needs to make predictions from those, but with no trees."""
    prepared: list[Any] = []

    def fit_stages(*arguments: Any) -> int:
        prepared.extend(arguments)
        return model.n_estimators

    fit_with(model, X, y, weights, _fit_stages=fit_stages)
    X, y, raw, weights, random = prepared[:5]
    y, weights, in_bag = _writable(y), _writable(weights), np.ones(len(y), dtype=bool)
    start = partial(private._init_raw_predictions, estimator=model.init_, loss=model._loss)
    parts = [raw, *(start(query, use_predict_proba=is_classifier(model)) for query in queries)]
    raw, stages = np.concatenate(parts), _Stages(model, X, queries, memo)
    of_queries = np.split(raw, np.cumsum([len(part) for part in parts]))[1:-1]
    has_zeros = not weights.all()
    shape_only = (
        model.loss == "log_loss"
        and np.array_equal(weights, weights.round())
        and weights.sum() < 2**53
    )
    for _ in range(model.n_estimators):
        if model.subsample < 1:
            in_bag = private._random_sample_mask(
                len(y), max(1, int(model.subsample * len(y))), random
            )
            if has_zeros and not (weights[in_bag].any() and weights[~in_bag].any()):
                raise FastPathUnavailable("scikit-learn fails to average the loss of such rows.")
        for _ in stages.add(y, raw, weights, in_bag, random, shape_only):
            pass
        yield of_queries


def _writable(values: np.ndarray) -> np.ndarray:
    """An array of the one type that the kernel is compiled for."""
    return np.require(values, np.float64, ["C", "W"])


def self_check() -> None:
    """Raise unless a small model has scikit-learn's trees and predictions. This compiles it all."""
    random = np.random.default_rng(0)
    X = np.floor(random.random((400, 4)) ** 2 * [2, 3, 9, 900]).astype(np.float32)
    y = random.random(400) < X[:, 2] / 9
    model = GradientBoostingClassifier(n_estimators=4, max_depth=2, subsample=0.9, random_state=0)
    stock, found = clone(model).fit(X, y), clone(model)
    fit(found, X, y, None, {})
    require_same_tree(found.estimators_[-1, 0].tree_, stock.estimators_[-1, 0].tree_)
    *_, (raw,) = staged_raw_predictions(model, X, y, None, [X], {})
    if not np.array_equal(raw.ravel(), stock.decision_function(X)):
        raise RuntimeError("Boosted predictions differ from scikit-learn's.")
    robust = GradientBoostingRegressor(loss="huber", n_estimators=2, max_depth=2, random_state=0)
    stock, amounts = clone(robust), random.normal(size=400)
    fit(robust, X, amounts, None, {})
    require_same_tree(robust.estimators_[1, 0].tree_, stock.fit(X, amounts).estimators_[1, 0].tree_)


@inlined
def _parts_alike(
    own: Any, cut: float, rival: Any, rows: Any, count: int, may_swap: bool, space: Any
) -> bool:
    other, threshold, agreed = pointer(space.X[rival.column]), rival.threshold, 0
    for at in range(count):
        agreed += (own[rows[at]] <= cut) == (other[rows[at]] <= threshold)
    return agreed == count or (may_swap and agreed == 0)


@inlined
def _newton_step(members: Any, count: int, rows: Any, factor: float, space: Any) -> float:
    """A leaf's value under the log loss, from `np.average` over its rows that are in the bag."""
    labels, residuals, weights, in_bag = rows
    gradients, hessians = pointer(space.terms[0]), pointer(space.terms[1])
    used, bagged, size = pointer(space.terms[2]), pointer(space.spare), 0
    for at in range(count):
        row = members[at]
        if row >= len(labels):
            break
        taken, bagged[size] = in_bag[row], row
        size += taken
    for at in range(size):
        row = bagged[at]
        residual, weight = residuals[row], weights[row]
        chance = labels[row] - residual
        gradients[at], hessians[at], used[at] = (
            residual * weight,
            chance * (1 - chance) * weight,
            weight,
        )
    stack = pointer(space.stack)
    weight = pairwise_sum(used, size, stack)
    gradient = pairwise_sum(gradients, size, stack) / weight * factor
    hessian = pairwise_sum(hessians, size, stack) / weight
    return 0.0 if abs(hessian) < _LEAST_HESSIAN else gradient / hessian


@entry_point
def _fill_leaves(
    nodes: Any, values: Any, rivals: Any, rows: Any, factor: float, may_swap: bool, space: Any
) -> bool:
    """Send all rows down the tree. With a factor, leaves take a Newton step times that."""
    order, spare, steps, checked = (
        pointer(space.order),
        pointer(space.spare),
        pointer(space.steps),
        0,
    )
    for row in range(len(space.order)):
        order[row] = row
    space.spans[0, 0], space.spans[0, 1] = 0, len(space.order)
    for at in range(len(nodes)):
        node, start, count = nodes[at], space.spans[at, 0], space.spans[at, 1]
        members = offset(order, start)
        if node.left_child == LEAF:
            if factor:
                values[at] = _newton_step(members, count, rows, factor, space)
            value = values[at]
            for place in range(count):
                steps[members[place]] = value
            continue
        column, cut, kept = pointer(space.X[node.feature]), node.threshold, 0
        while checked < len(rivals) and rivals[checked].node <= at:
            rival, checked = rivals[checked], checked + 1
            if rival.node < at:  # of a node that stayed a leaf
                continue
            if not _parts_alike(column, cut, rival, members, count, may_swap, space):
                return False
        for place in range(count):
            row = members[place]
            goes_left = column[row] <= cut
            members[kept] = spare[place - kept] = row
            kept += goes_left
        for place in range(count - kept):
            members[kept + place] = spare[place]
        space.spans[node.left_child, 0], space.spans[node.left_child, 1] = start, kept
        space.spans[node.right_child, 0], space.spans[node.right_child, 1] = (
            start + kept,
            count - kept,
        )
    return True
