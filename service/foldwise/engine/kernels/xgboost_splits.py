"""The best split of a node from its histogram, as XGBoost's `HistEvaluator` chooses it.

Sums are in double precision and gains in single, as there. Among equal gains the first wins.
A column's slots are: below all its bins, each bin, above all its bins, and missing.
"""

from typing import Any

import numpy as np

from foldwise.engine.kernels.intrinsics import offset, pointer
from foldwise.engine.kernels.jit import inlined
from foldwise.engine.kernels.sums import PAIR, bar_for, may_pass, shrunk, stable_insert

EXTRA_SLOTS = 3
_FEWEST_SORTED = 4  # `max_cat_to_onehot`: of fewer categories, each is tried alone
_MOST_SORTED = 64  # `max_cat_threshold`


@inlined
def node_weight(gradient: float, hessian: float, params: Any) -> Any:
    """XGBoost's `CalcWeight`: a node's value before the learning rate."""
    if hessian < params.min_child_weight or hessian <= 0:
        return np.float32(0)
    return np.float32(-shrunk(gradient, params.reg_alpha) / (hessian + params.reg_lambda))


@inlined
def _merit(gradient: float, hessian: float, params: Any) -> Any:
    """XGBoost's `CalcGainGivenWeight`, which rounds both terms before it divides."""
    if hessian <= 0:
        return np.float32(0)
    value = shrunk(gradient, params.reg_alpha)
    return np.float32(value * value) / np.float32(hessian + params.reg_lambda)


@inlined
def _improves(node: Any, gradient: float, hessian: float, on_left: bool, params: Any) -> bool:
    """Try a split with these sums on one side, and note it in the node if it is the best so far."""
    other = node.gradient - gradient, node.hessian - hessian
    if min(hessian, other[1]) < params.min_child_weight:
        return False
    gain = _merit(gradient, hessian, params) + _merit(other[0], other[1], params) - node.merit
    if not node.gain < gain < np.inf:
        return False
    node.gain = gain
    node.left_gradient, node.left_hessian = (gradient, hessian) if on_left else other
    node.right_gradient, node.right_hessian = other if on_left else (gradient, hessian)
    return True


@inlined
def _bar(node: Any, params: Any) -> Any:
    """A little under the merit that a better split needs, to allow for single precision."""
    merit = (np.float64(node.gain) + node.merit) * (1 - 1e-6)
    return bar_for(merit, node.gradient, node.hessian, np.float64(params.reg_lambda))


@inlined
def _scan(
    bins: Any, order: Any, step: int, count: int, on_left: bool, node: Any, params: Any
) -> Any:
    """Move bins to one side in turn. Gives how many make a better split, or 0, and their sums."""
    gradient, hessian, taken, bar = 0.0, 0.0, 0, _bar(node, params)
    for at in range(count):
        sums = offset(bins, PAIR * order[step * at])
        gradient, hessian = gradient + sums[0], hessian + sums[1]
        if may_pass(bar, gradient, hessian) and _improves(node, gradient, hessian, on_left, params):
            taken, bar = at + 1, _bar(node, params)
    return taken, gradient, hessian


@inlined
def _by_threshold(bins: Any, count: int, node: Any, sides: Any, params: Any, space: Any) -> None:
    """Missing values go right on the way up. If there are any, they go left on the way down."""
    order = pointer(space.ascending)
    below, gradient, hessian = _scan(bins, order, 1, count, True, node, params)
    above = 0
    if gradient != node.gradient or hessian != node.hessian:
        above = _scan(bins, offset(order, count - 1), -1, count, False, node, params)[0]
    if below or above:
        last_left = count - above if above else below
        for slot in range(count + 2):
            sides[slot] = slot <= last_left
        sides[count + 2] = above > 0


@inlined
def _by_one_category(bins: Any, count: int, node: Any, sides: Any, params: Any) -> None:
    """One category goes right, first without the missing values and then with them."""
    gradient = hessian = 0.0
    for at in range(count):
        gradient, hessian = gradient + bins[PAIR * at], hessian + bins[PAIR * at + 1]
    for at in range(2 * count):
        sums, with_missing = offset(bins, PAIR * (at // 2)), at % 2
        right_gradient = sums[0] + with_missing * (node.gradient - gradient)
        right_hessian = sums[1] + with_missing * (node.hessian - hessian)
        if _improves(node, right_gradient, right_hessian, False, params):
            for slot in range(count + 2):
                sides[slot] = slot != at // 2 + 1
            sides[count + 2] = not with_missing


@inlined
def _by_categories(bins: Any, count: int, node: Any, sides: Any, params: Any, space: Any) -> None:
    """The categories of least weight go right. Missing values go left, and then right."""
    order, weights = pointer(space.categories), pointer(space.category_weights)
    for at in range(count):
        weight = node_weight(bins[PAIR * at], bins[PAIR * at + 1], params)
        stable_insert(weights, order, at, weight, at)
    tried = min(count, _MOST_SORTED) - 1
    lowest = _scan(bins, order, 1, tried, False, node, params)[0]
    highest = _scan(bins, offset(order, count - 1), -1, tried, True, node, params)[0]
    if lowest or highest:
        for slot in range(count + 2):
            sides[slot] = 1
        for place in range(count - highest if highest else lowest):
            sides[order[place] + 1] = 0
        sides[count + 2] = not highest


@inlined
def find_split(X: Any, histogram: Any, drawn: Any, node: Any, params: Any, space: Any) -> int:
    """Gives the best split's column, and marks in `space.sides` its slots that go left."""
    chosen, sides = 0, pointer(space.sides)
    node.gain, node.merit = 0, _merit(node.gradient, node.hessian, params)
    if node.hessian < 1.99 * params.min_child_weight:  # too light for two children
        return chosen
    for column in range(len(X.categorical)):
        if not drawn[column]:
            continue
        bins, before = offset(histogram, PAIR * (X.starts[column] + 1)), node.gain
        count = X.starts[column + 1] - X.starts[column] - EXTRA_SLOTS
        if not X.categorical[column]:
            _by_threshold(bins, count, node, sides, params, space)
        elif count < _FEWEST_SORTED:
            _by_one_category(bins, count, node, sides, params)
        else:
            _by_categories(bins, count, node, sides, params, space)
        if node.gain > before:
            chosen = column
    return chosen
