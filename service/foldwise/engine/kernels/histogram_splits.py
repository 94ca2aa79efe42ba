"""The best split of a node from its histogram, as scikit-learn's `find_node_split` chooses it."""

from typing import Any

import numpy as np

from foldwise.engine.kernels.intrinsics import offset, pointer
from foldwise.engine.kernels.jit import inlined
from foldwise.engine.kernels.sums import BIN, bar_for, may_pass

MIN_HESSIAN = 1e-3  # `min_hessian_to_split`, which the estimators do not expose
_MIN_CATEGORY_SUPPORT = 10.0
_TINY = 1e-15  # added to the denominator of every value


@inlined
def node_value(gradient: float, hessian: float, l2: float) -> float:
    """The Newton step of a node, before shrinkage."""
    return -gradient / (hessian + l2 + _TINY)


@inlined
def find_split(
    X: Any, histogram: Any, drawn: Any, node: Any, sides: Any, params: Any, space: Any
) -> None:
    """Write the best split into the node; its gain stays 0 if there is none.

    Among equal gains the first wins. For a split by categories, `sides` marks those that go left.
    """
    node.gain = 0.0
    starts, bins_in_use = pointer(X.starts), pointer(X.bins_in_use)
    for column in range(len(X.bins_in_use)):
        if not drawn[column]:
            continue
        bins, used = offset(histogram, BIN * starts[column]), bins_in_use[column]
        by_category, missing = X.categorical[column], np.int64(X.has_missing[column])
        if by_category:
            used = _sort_categories(bins, used + missing, node, space)
            bins = pointer(space.sorted_bins)
        for backward in range(2 if by_category or missing else 1):
            if by_category:  # up to half of the categories go left, taken from either end
                count = (used + 1) // 2 - backward if used > 1 else 0
            else:  # missing values go right on the way up, and left on the way down
                count = used - 1 if backward else used - 1 + missing
            first, step = offset(bins, BIN * (used - 1) * backward), 1 - 2 * backward
            from_right = backward == 1 and not by_category
            taken = _scan(first, step, count, from_right, node, params)
            if not taken:
                continue
            node.feature_idx, node.is_categorical = column, by_category
            node.missing_go_to_left = from_right
            node.bin_threshold = used - 1 - taken if from_right else taken - 1
            if by_category:
                node.bin_threshold = 0
                for at in range(256):
                    sides[at] = 0
                for at in range(taken):
                    category = space.categories[(used - 1) * backward + step * at]
                    if category == bins_in_use[column]:
                        category, node.missing_go_to_left = X.missing_bin, True
                    sides[category] = 1


@inlined
def _scan(bins: Any, step: int, count: int, from_right: bool, node: Any, params: Any) -> int:
    """Move bins to one side in turn. Gives how many make a better split than the node's, or 0."""
    all_gradient, all_hessian, l2 = node.gradient, node.hessian, params.l2_regularization
    fewest, most = float(params.min_samples_leaf), float(node.count - params.min_samples_leaf)
    loss, best, taken = all_gradient * node.value, node.gain, 0
    gradient = hessian = rows = 0.0
    bar = bar_for(best - loss, all_gradient, all_hessian, l2)
    for at in range(count):
        sums = offset(bins, BIN * step * at)
        gradient, hessian, rows = gradient + sums[0], hessian + sums[1], rows + sums[2]
        if rows < fewest or hessian < MIN_HESSIAN:
            continue
        other_gradient, other_hessian = all_gradient - gradient, all_hessian - hessian
        if rows > most or other_hessian < MIN_HESSIAN:
            break
        if not may_pass(bar, gradient, hessian):
            continue
        near = gradient * node_value(gradient, hessian, l2)
        far = other_gradient * node_value(other_gradient, other_hessian, l2)
        gain = loss - far - near if from_right else loss - near - far  # the left side goes first
        if gain > best:
            best, taken = gain, at + 1
            bar = bar_for(best - loss, all_gradient, all_hessian, l2)
            node.gain = gain
            node.left_gradient = other_gradient if from_right else gradient
            node.left_hessian = other_hessian if from_right else hessian
    return taken


@inlined
def _sort_categories(bins: Any, count: int, node: Any, space: Any) -> int:
    """Order the categories that have enough support by their mean gradient. Gives their number.

    scikit-learn's comparison never says "equal", so the C library's merge sort puts the later of
    two equal categories first. The self-check has such ties, in case `qsort` is another sort.
    """
    categories, means = pointer(space.categories), pointer(space.category_means)
    rows_per_hessian, used = node.count / node.hessian, 0
    for category in range(count):
        gradient, hessian = bins[BIN * category], bins[BIN * category + 1]
        if hessian * rows_per_hessian >= _MIN_CATEGORY_SUPPORT:
            mean, place = gradient / (hessian + _MIN_CATEGORY_SUPPORT), used
            while place and means[place - 1] >= mean:
                means[place], categories[place] = means[place - 1], categories[place - 1]
                place -= 1
            means[place], categories[place] = mean, category
            used += 1
    in_order = pointer(space.sorted_bins)
    for place in range(used):
        for part in range(3):
            in_order[BIN * place + part] = bins[BIN * categories[place] + part]
    return used
