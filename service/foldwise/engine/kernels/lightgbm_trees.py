"""LightGBM's trees (Ke et al., 2017), as far as a search needs: their predictions.

The bins and the first margin come from LightGBM. Each histogram adds its rows in order, and the
child with more rows gets its own by subtraction, as there, so every rounding is the same. Scored
rows go down each tree as it grows, and no tree is kept. `sweeps/lightgbm.py` lists what is covered.
"""

import math
from importlib import import_module
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from foldwise.engine.fast_paths import FastPathUnavailable
from foldwise.engine.kernels.exact_histograms import fill_node_histogram
from foldwise.engine.kernels.intrinsics import offset, pointer
from foldwise.engine.kernels.jit import entry_point, inlined
from foldwise.engine.kernels.lightgbm_bins import LightGBMRows
from foldwise.engine.kernels.lightgbm_splits import EPSILON, find_split
from foldwise.engine.kernels.row_lists import PLACES, add_to_rows, divide_rows, start_rows
from foldwise.engine.kernels.sampling import (
    LIGHTGBM_BLOCK,
    draw_lightgbm_rows,
    lightgbm_columns,
    lightgbm_seeds,
)
from foldwise.engine.kernels.sums import PAIR, new_histograms, shrunk

_MOST_HISTOGRAM_BYTES = 2**30
_PROGRESS = np.dtype([("rounds", np.int64), ("is_bagging", np.bool_)], align=True)
_LEAF = np.dtype(
    [
        *((name, np.int64) for name in (*PLACES, "depth", "histogram", "column", "threshold")),
        *((name, float) for name in ("value", "gradient", "hessian")),
        *((name, float) for name in ("gain", "left_gradient", "left_hessian", "l2")),
        *((name, np.bool_) for name in ("missing_go_left", "exact")),
    ],
    align=True,
)


class LightGBMParameters(NamedTuple):
    """LightGBM's parameters of these names, with its defaults."""

    learning_rate: float = 0.1
    min_child_weight: float = 1e-3
    min_split_gain: float = 0.0
    reg_alpha: float = 0.0
    reg_lambda: float = 0.0
    scale_pos_weight: float = 1.0
    subsample: float = 1.0
    colsample_bytree: float = 1.0
    subsample_freq: int = 0
    num_leaves: int = 31
    max_depth: int = -1
    min_child_samples: int = 20

    @classmethod
    def of(cls, params: dict[str, Any]) -> "LightGBMParameters":
        read: dict[str, Any] = {
            name: int if type(v) is int else _as_read for name, v in cls._field_defaults.items()
        }
        return cls(**{name: read[name](params[name]) for name in read if name in params})


def _as_read(number: float) -> float:
    """A parameter after LightGBM's `Atof`, which can be off in the last bit, has read its text."""
    mantissa, _, exponent = f"{number}".partition("e")
    whole, _, fraction = mantissa.partition(".")
    if not (whole.isdigit() and abs(power := int(exponent or 0)) <= 22):
        raise FastPathUnavailable("Only LightGBM reads such a number.")
    digits = 0.0
    for digit in fraction:
        digits = int(digit) + digits * 10
    value = int(whole) + digits / 10.0 ** len(fraction)
    return value / 10.0**-power if power < 0 else value * 10.0**power


class _LightGBMWorkspace(NamedTuple):
    """The arrays that trees are grown in."""

    gradients: np.ndarray
    hessians: np.ndarray
    order: np.ndarray  # the bag's rows and then all others, each leaf's together
    spare: np.ndarray
    goes_left: np.ndarray
    in_bag: np.ndarray
    generators: np.ndarray  # of the bags
    progress: np.ndarray  # one record; its `rounds` are those that have found a split
    leaves: np.ndarray  # a left child keeps its parent's place
    sides: np.ndarray  # for each leaf, the bins that go left
    usable: np.ndarray  # for each leaf, the columns to try
    histograms: np.ndarray
    categories: np.ndarray
    category_means: np.ndarray


class LightGBMRun:
    """Boosts under squared error or log loss, and keeps each row's margins.

    `first_margins` has one for each class if there are more than two, and otherwise just one.
    """

    def __init__(self, X: LightGBMRows, dataset: Any, first_margins: Any, params: dict) -> None:
        self._X, self._params = X, LightGBMParameters.of(params)
        self._classifies = params["objective"] in ("binary", "multiclass")
        self._y, weights = dataset.get_field("label"), dataset.get_field("weight")
        self._weights = np.ones_like(self._y) if weights is None else weights
        if self._classifies:
            shares = np.bincount(self._y.astype(int), self._weights, max(len(first_margins), 2))
            if shares.min() <= 1e-12 * shares.sum():
                raise FastPathUnavailable("LightGBM grows no trees for a class with no weight.")
        (width, rows), widest = X.bins.shape, np.diff(X.starts).max()
        self._margins = np.asarray(first_margins, float)[:, None].repeat(rows, axis=1)
        of_rows, of_columns = lightgbm_seeds(params.get("random_state"))
        self._columns = lightgbm_columns(width, self._params.colsample_bytree, of_columns)
        next(self._columns)  # LightGBM draws once before its first tree
        leaves = min(self._params.num_leaves, len(self._y))
        if leaves * X.short.size * PAIR * 8 > _MOST_HISTOGRAM_BYTES:
            raise FastPathUnavailable("LightGBM makes histograms only as it needs them.")
        is_bagging = self._params.subsample < 1 and self._params.subsample_freq > 0
        self._space = _LightGBMWorkspace(
            gradients=np.empty_like(self._y),
            hessians=self._weights.copy(),
            order=np.empty(rows, dtype=np.uint32),
            spare=np.empty(rows, dtype=np.uint32),
            goes_left=np.empty(rows, dtype=np.uint8),
            in_bag=np.ones(len(self._y), dtype=np.uint8),
            generators=of_rows + np.arange(math.ceil(len(self._y) / LIGHTGBM_BLOCK)),
            progress=np.array([(0, is_bagging)], dtype=_PROGRESS),
            leaves=np.zeros(leaves, dtype=_LEAF),
            sides=np.zeros((leaves, widest), dtype=np.uint8),
            usable=np.empty((leaves, width), dtype=np.uint8),
            histograms=new_histograms(leaves, X.short.size, PAIR),
            categories=np.empty(widest, dtype=np.int64),
            category_means=np.empty(widest),
        )

    def boost(self, rounds: int) -> None:
        """Add so many rounds of trees."""
        columns = np.array([*islice(self._columns, rounds * len(self._margins))], np.uint8, ndmin=2)
        rows = self._X, self._y, self._weights, self._margins, np.empty_like(self._margins)
        _boost(*rows, self._classifies, rounds, columns, self._params, self._space)

    def outputs(self, raw: bool) -> np.ndarray:
        """What `Booster.predict` would give for the scored rows."""
        outputs = self._margins[:, len(self._y) :].copy()
        if self._classifies and not raw:
            _to_probabilities(outputs)
        return outputs[0] if len(outputs) == 1 else outputs.T.copy()


def first_margins(dataset: Any, params: dict[str, Any], row: np.ndarray) -> np.ndarray:
    """The margins that LightGBM starts from: its answer for any row while no split is allowed."""
    booster = import_module("lightgbm").Booster(params | {"min_split_gain": 1e300}, dataset)
    booster.update()
    return booster.predict(row, raw_score=True, num_threads=1).ravel()


def self_check() -> None:
    """Raise unless small ensembles have the installed LightGBM's predictions."""
    lightgbm, random = import_module("lightgbm"), np.random.default_rng(0)
    X = np.column_stack([random.normal(size=(600, 2)), random.integers([3, 9], size=(600, 2))])
    y = np.digitize(np.sin(X).sum(axis=1) + random.normal(size=600), [0.5, 1.5])
    X = np.where(random.random(X.shape) < 0.1, np.nan, X)
    sampled = {"subsample": 0.9, "subsample_freq": 2, "colsample_bytree": 0.8, "random_state": 1}
    for objective in ("regression", "binary", "multiclass"):
        several = objective == "multiclass"
        params = {"objective": objective, "num_class": 3 if several else 1, "reg_alpha": 0.1}
        params |= sampled | {"num_leaves": 6, "num_threads": 1, "verbose": -1}
        dataset = lightgbm.Dataset(
            X[:500], y[:500].clip(0, 1 + several), categorical_feature=[2, 3]
        )
        stock = lightgbm.train(params | {"force_col_wise": True}, dataset, 3)
        binned = LightGBMRows.of(dataset, [X[:500], X[500:]])
        run = LightGBMRun(binned, dataset, first_margins(dataset, params, X[:1]), params)
        run.boost(3)
        if not np.array_equal(run.outputs(raw=False), stock.predict(X[500:], num_threads=1)):
            raise RuntimeError("The compiled trees differ from LightGBM's.")


@inlined
def _softmax(margins: Any, into: Any, rows: int) -> None:
    for row in range(rows):
        largest, total = -np.inf, 0.0
        for k in range(len(margins)):
            largest = max(largest, margins[k, row])
        for k in range(len(margins)):
            into[k, row] = math.exp(margins[k, row] - largest)
            total += into[k, row]
        for k in range(len(margins)):
            into[k, row] /= total


@entry_point
def _to_probabilities(margins: Any) -> None:
    if len(margins) > 1:
        _softmax(margins, margins, margins.shape[1])
        return
    for row in range(margins.shape[1]):
        margins[0, row] = 1 / (1 + math.exp(-margins[0, row]))


@inlined
def _differentiate(
    margins: Any,
    chances: Any,
    y: Any,
    weights: Any,
    k: int,
    classifies: bool,
    params: Any,
    space: Any,
) -> None:
    """Fill in the gradients and hessians for tree `k` of a round, in single precision."""
    rows, width, truth, weight = len(y), len(margins), pointer(y), pointer(weights)
    margin, chance = pointer(margins[k]), pointer(chances[k])
    gradients, hessians = pointer(space.gradients), pointer(space.hessians)
    if not classifies:  # the hessians stay the weights
        for at in range(rows):
            gradients[at] = np.float32(margin[at] - truth[at]) * weight[at]
    elif width > 1:
        for at in range(rows):
            p = chance[at]
            gradients[at] = (p - (truth[at] == k)) * weight[at]
            hessians[at] = width / (width - 1) * p * (1 - p) * weight[at]
    else:
        for at in range(rows):  # apart, so that the next loop runs on vectors
            chance[at] = math.exp((2.0 * truth[at] - 1) * margin[at])
        for at in range(rows):
            miss, of_label = 1 / (1 + chance[at]), params.scale_pos_weight if truth[at] else 1.0
            gradients[at] = (1 - 2.0 * truth[at]) * miss * of_label * weight[at]
            hessians[at] = miss * (1 - miss) * of_label * weight[at]


@inlined
def _fill_histogram(X: Any, leaf: Any, space: Any) -> None:
    """As in LightGBM's `FixHistogram`, the commonest bin is the leaf's sums less all others."""
    histogram = pointer(space.histograms[leaf.histogram])
    derivatives = pointer(space.gradients), pointer(space.hessians)
    fill_node_histogram(histogram, PAIR, X, leaf, pointer(space.order), *derivatives)
    for column in range(len(X.commonest)):
        if X.commonest[column]:
            commonest = offset(histogram, PAIR * (X.starts[column] + X.commonest[column]))
            gradient, hessian = leaf.gradient, leaf.hessian
            commonest[0] = commonest[1] = 0.0
            for slot in range(X.starts[column], X.starts[column + 1]):
                sums = offset(histogram, PAIR * slot)
                gradient, hessian = gradient - sums[0], hessian - sums[1]
            commonest[0], commonest[1] = gradient, hessian


@inlined
def _split(X: Any, at: int, new: int, params: Any, space: Any) -> None:
    """Make a leaf its own left child, and the new leaf its right."""
    left, right, sides = space.leaves[at], space.leaves[new], pointer(space.sides[at])
    if not X.categorical[left.column]:
        last = X.starts[left.column + 1] - X.starts[left.column] - 1
        for each in range(last):
            sides[each] = each <= left.threshold
        sides[last] = left.missing_go_left
    divide_rows(pointer(X.bins[left.column]), sides, left, left, right, space)
    right.gradient, right.hessian = left.gradient - left.left_gradient, left.hessian + 2 * EPSILON
    right.hessian -= left.left_hessian
    left.gradient, left.hessian, l2 = left.left_gradient, left.left_hessian, left.l2
    right.depth, right.exact = left.depth + 1, left.exact
    for child in (left, right):
        child.value = -shrunk(child.gradient, params.reg_alpha) / (child.hessian + l2)
        child.hessian, child.depth, child.gain = child.hessian - EPSILON, right.depth, 0.0
    for column in range(len(X.commonest)):
        space.usable[new, column] = space.usable[at, column]


@inlined
def _grow(X: Any, columns: Any, params: Any, space: Any) -> int:
    """Gives the number of leaves."""
    leaves, order, root = space.leaves, pointer(space.order), space.leaves[0]
    start_rows(root, space.in_bag, space.progress[0].is_bagging, space)
    gradient = hessian = 0.0
    for at in range(root.count):
        gradient, hessian = (
            gradient + space.gradients[order[at]],
            hessian + space.hessians[order[at]],
        )
    root.gradient, root.hessian, root.gain = gradient, hessian, 0.0
    root.depth, root.histogram, root.exact = 0, 0, False
    for column in range(len(columns)):
        space.usable[0, column] = columns[column]
    parent: Any = np.int64(0)
    fewest = 2 * params.min_child_samples
    for new in range(len(leaves) - 1):
        left, right = leaves[parent], leaves[new]  # at first, both are the root
        smaller, larger = (left, right) if left.count < right.count else (right, left)
        if larger.count >= fewest and not 0 < params.max_depth <= left.depth:
            larger.histogram, smaller.histogram = left.histogram, new
            _fill_histogram(X, smaller, space)
            rest, summed = (
                pointer(space.histograms[larger.histogram]),
                pointer(space.histograms[new]),
            )
            for at in range(PAIR * X.starts[-1] if new else 0):
                rest[at] -= summed[at]
            for side in range(2 if new else 1):
                at = new if side else int(parent)
                if leaves[at].count >= fewest:
                    histogram = pointer(space.histograms[leaves[at].histogram])
                    usable, sides = pointer(space.usable[at]), pointer(space.sides[at])
                    find_split(X, histogram, usable, leaves[at], sides, params, space)
        parent = np.int64(0)
        for at in range(1, new + 1):  # among equal gains, the first column wins
            own, best = leaves[at], leaves[parent]
            if own.gain > best.gain or (own.gain == best.gain and own.column < best.column):
                parent = at
        if not leaves[parent].gain > 0:
            return new + 1
        _split(X, parent, new + 1, params, space)
    return len(leaves)


@entry_point
def _boost(
    X: Any,
    y: Any,
    weights: Any,
    margins: Any,
    chances: Any,
    classifies: bool,
    rounds: int,
    columns: Any,
    params: Any,
    space: Any,
) -> None:
    width, progress = len(margins), space.progress[0]
    for number in range(rounds):
        # After a bag that happens to hold every row, LightGBM draws no other.
        if progress.is_bagging and progress.rounds % params.subsample_freq == 0:
            drawn = draw_lightgbm_rows(space.in_bag, len(y), params.subsample, space.generators)
            progress.is_bagging = drawn < len(y)
        if width > 1:
            _softmax(margins, chances, len(y))
        has_split = False
        for k in range(width):
            _differentiate(margins, chances, y, weights, k, classifies, params, space)
            leaves = _grow(X, columns[number * width + k], params, space)
            has_split |= leaves > 1
            for at in range(leaves if leaves > 1 else 0):
                leaf = space.leaves[at]
                add_to_rows(pointer(margins[k]), leaf, leaf.value * params.learning_rate, space)
        progress.rounds += has_split
