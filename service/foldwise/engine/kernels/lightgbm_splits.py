"""The best split of a leaf from its histogram, as LightGBM's `FeatureHistogram` chooses it.

A bin's rows are not counted but estimated from its hessian, as there. Among equal gains the first
wins. Each search also says whether the column has any split that gains: if not, LightGBM never
tries that column again below this leaf.
"""

from typing import Any

import numpy as np

from foldwise.engine.kernels.intrinsics import offset, pointer
from foldwise.engine.kernels.jit import inlined
from foldwise.engine.kernels.sums import PAIR, bar_for, may_pass, shrunk, stable_insert

EPSILON = float(np.float32(1e-15))  # `kEpsilon`, which is added to each side's hessian
_MOST_TRIED_ALONE = 4  # `max_cat_to_onehot`, in bins
_MOST_ON_ONE_SIDE = 32  # `max_cat_threshold`
_CAT_SMOOTH = _CAT_L2 = 10.0
_MIN_DATA_PER_GROUP = 100


@inlined
def _merit(gradient: float, hessian: float, l2: float, params: Any) -> float:
    """LightGBM's `GetLeafGain`."""
    value = shrunk(gradient, params.reg_alpha)
    return value * value / (hessian + l2)


@inlined
def _rows_in(hessian: float, rows_per_hessian: float) -> int:
    return int(hessian * rows_per_hessian + 0.5)


@inlined
def _totals(leaf: Any, params: Any) -> tuple[float, float, float]:
    """The hessian to divide, the rows for each unit of it, and the merit that a split must pass."""
    hessian = leaf.hessian + 2 * EPSILON
    unsplit = _merit(leaf.gradient, hessian, params.reg_lambda, params)
    return hessian, leaf.count / hessian, unsplit + params.min_split_gain


@inlined
def _scan(bins: Any, step: int, count: int, start: Any, leaf: Any, params: Any) -> Any:
    """Move bins in turn to the side whose sums and rows are `start`.

    Gives the best merit, how many bins had been moved, and that side's sums. Once any split is
    found, only those that could be the leaf's best are worked out.
    """
    all_hessian, rows_per_hessian, floor = _totals(leaf, params)
    (gradient, hessian, rows), l2, at = start, params.reg_lambda, 0
    while at < count and (rows < params.min_child_samples or hessian < params.min_child_weight):
        sums, at = offset(bins, PAIR * step * at), at + 1
        gradient, hessian = gradient + sums[0], hessian + sums[1]
        rows += _rows_in(sums[1], rows_per_hessian)
    best, counted = (-np.inf, 0, 0.0, 0.0), at
    bar = bar_for(floor, leaf.gradient, all_hessian, l2)
    while True:
        if may_pass(bar, gradient, hessian):
            if all_hessian - hessian < params.min_child_weight:
                return best
            for earlier in range(counted, at):
                rows += _rows_in(bins[PAIR * step * earlier + 1], rows_per_hessian)
            counted = at
            if leaf.count - rows < params.min_child_samples:
                return best
            merit = _merit(gradient, hessian, l2, params)
            merit += _merit(leaf.gradient - gradient, all_hessian - hessian, l2, params)
            is_allowed = rows >= params.min_child_samples and hessian >= params.min_child_weight
            if is_allowed and merit > max(floor, best[0]):
                best = merit, at, gradient, hessian
                bar = bar_for(max(merit, floor + leaf.gain), leaf.gradient, all_hessian, l2)
        if at == count:
            return best
        sums, at = offset(bins, PAIR * step * at), at + 1
        gradient, hessian = gradient + sums[0], hessian + sums[1]


@inlined
def _is_best(leaf: Any, gain: float, left_gradient: float, left_hessian: float, l2: float) -> bool:
    """Note a split in the leaf, if it is the best so far."""
    if not gain > leaf.gain:
        return False
    leaf.gain, leaf.left_gradient, leaf.left_hessian = gain, left_gradient, left_hessian
    leaf.l2 = l2
    return True


@inlined
def _by_threshold(
    bins: Any, count: int, has_missing: bool, commonest: int, leaf: Any, params: Any
) -> bool:
    """Missing values go left on the way down. If there are any, they go right on the way up."""
    all_hessian, rows_per_hessian, floor = _totals(leaf, params)
    both_ways, start = has_missing and count > 2, (0.0, EPSILON, 0)
    last = count - 1 - both_ways
    merit, moved, gradient, hessian = _scan(
        offset(bins, PAIR * last), -1, last, start, leaf, params
    )
    gain, threshold, missing_go_left = merit - floor, last - moved, both_ways
    left = leaf.gradient - gradient, all_hessian - hessian
    if both_ways:
        first = np.int64(commonest == 0)
        if first:  # LightGBM does not store that bin, and takes all others from the leaf's sums
            gradient, hessian, rows = leaf.gradient, all_hessian - EPSILON, leaf.count
            for at in range(1, count):
                gradient, hessian = gradient - bins[PAIR * at], hessian - bins[PAIR * at + 1]
                rows -= _rows_in(bins[PAIR * at + 1], rows_per_hessian)
            start = gradient, hessian, rows
        merit, moved, gradient, hessian = _scan(
            offset(bins, PAIR * first), 1, count - 1 - first, start, leaf, params
        )
        if merit > gain + floor:
            gain, threshold, missing_go_left = merit - floor, first + moved - 1, False
            left = gradient, hessian
    if _is_best(leaf, gain, left[0], left[1], params.reg_lambda):
        leaf.threshold, leaf.missing_go_left = threshold, missing_go_left
    return gain > 0


@inlined
def _by_one_category(bins: Any, count: int, leaf: Any, sides: Any, params: Any) -> bool:
    """One category goes left."""
    all_hessian, rows_per_hessian, floor = _totals(leaf, params)
    best, chosen, l2 = floor, 0, params.reg_lambda
    for at in range(1, count):
        gradient, hessian = bins[PAIR * at], bins[PAIR * at + 1]
        rows, other = _rows_in(hessian, rows_per_hessian), all_hessian - hessian - EPSILON
        has_rows = min(rows, leaf.count - rows) >= params.min_child_samples
        if has_rows and min(hessian, other) >= params.min_child_weight:
            merit = _merit(leaf.gradient - gradient, other, l2, params)
            merit += _merit(gradient, hessian + EPSILON, l2, params)
            if merit > best:
                best, chosen = merit, at
    if _is_best(leaf, best - floor, bins[PAIR * chosen], bins[PAIR * chosen + 1] + EPSILON, l2):
        for at in range(count):
            sides[at] = at == chosen
    return best > floor


@inlined
def _by_categories(bins: Any, count: int, leaf: Any, sides: Any, params: Any, space: Any) -> bool:
    """Up to half of the common categories go left, from either end of their order by gradient."""
    all_hessian, rows_per_hessian, floor = _totals(leaf, params)
    order, means, used = pointer(space.categories), pointer(space.category_means), 0
    for at in range(1, count):
        gradient, hessian = bins[PAIR * at], bins[PAIR * at + 1]
        if _rows_in(hessian, rows_per_hessian) >= _CAT_SMOOTH:
            stable_insert(means, order, used, gradient / (hessian + _CAT_SMOOTH), at)
            used += 1
    best, chosen, left, l2 = floor, (0, 0), (0.0, 0.0), params.reg_lambda + _CAT_L2
    fewest_left = max(params.min_child_samples, _MIN_DATA_PER_GROUP)
    for backward in range(2):
        gradient, hessian, rows, rows_when_tried = 0.0, EPSILON, 0, 0
        for moved in range(min(_MOST_ON_ONE_SIDE, (used + 1) // 2)):
            sums = offset(bins, PAIR * order[used - 1 - moved if backward else moved])
            gradient, hessian = gradient + sums[0], hessian + sums[1]
            rows += _rows_in(sums[1], rows_per_hessian)
            if rows < params.min_child_samples or hessian < params.min_child_weight:
                continue
            if leaf.count - rows < fewest_left or all_hessian - hessian < params.min_child_weight:
                break
            if rows - rows_when_tried < _MIN_DATA_PER_GROUP:
                continue
            rows_when_tried, merit = rows, _merit(gradient, hessian, l2, params)
            merit += _merit(leaf.gradient - gradient, all_hessian - hessian, l2, params)
            if merit > best:
                best, left = merit, (gradient, hessian)
                chosen = (used - 1 - moved, used) if backward else (0, moved + 1)
    if _is_best(leaf, best - floor, left[0], left[1], l2):
        for at in range(count):
            sides[at] = 0
        for place in range(chosen[0], chosen[1]):
            sides[order[place]] = 1
    return best > floor


@inlined
def find_split(
    X: Any, histogram: Any, usable: Any, leaf: Any, sides: Any, params: Any, space: Any
) -> None:
    """Write the best split into the leaf, and clear in `usable` the columns that have none.

    For a split by categories, `sides` marks those that go left.
    """
    starts = pointer(X.starts)
    for column in range(len(X.categorical)):
        if not usable[column]:
            continue
        bins, count = offset(histogram, PAIR * starts[column]), starts[column + 1] - starts[column]
        before = leaf.gain
        if not X.categorical[column]:
            has_missing, commonest = X.has_missing[column], X.commonest[column]
            usable[column] = _by_threshold(bins, count, has_missing, commonest, leaf, params)
        elif count <= _MOST_TRIED_ALONE:
            usable[column] = _by_one_category(bins, count, leaf, sides, params)
        else:
            usable[column] = _by_categories(bins, count, leaf, sides, params, space)
        if leaf.gain > before:
            leaf.column = column
