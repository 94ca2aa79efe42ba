"""The best split of a classification node, from a tally of its rows by rank and class.

It is the split of scikit-learn's `node_split_best` or `node_split_random`, under Gini or entropy.
`space` is the workspace of `counting`, which has laid out the node's labels and tallies in it.
"""

import math
from typing import Any

import numpy as np

from foldwise.engine.kernels.cart import (
    SAME_VALUE,
    column_tried,
    columns_done,
    first_search,
    next_column,
)
from foldwise.engine.kernels.intrinsics import lowest_bit, offset, pointer
from foldwise.engine.kernels.jit import inlined
from foldwise.engine.kernels.partitioning import mark_keys_above
from foldwise.engine.kernels.random_cuts import draw_cut, list_smaller_side
from foldwise.engine.kernels.two_valued import NOT_LISTED, tally_both, tally_rare

HALF, _LOW_HALF = 32, 0xFFFFFFFF  # a tally has rows in its low half and weight in its high half


@inlined
def class_impurity(counts: np.ndarray, classes: int, weight: float, entropy: bool) -> float:
    """scikit-learn's `Gini` or `Entropy` of a node, with the classes added in its order."""
    total = 0.0
    for at in range(classes):
        count = float(pointer(counts)[at])
        if not entropy:
            total += count * count
        elif count > 0:
            total -= count / weight * (math.log(count / weight) / math.log(2.0))
    return total if entropy else 1.0 - total / (weight * weight)


@inlined
def _tally(ranks: Any, distinct: int, rows: np.ndarray, classes: int, space: Any) -> None:
    tallies, labels, loads = pointer(space.tallies), pointer(space.labels), pointer(space.loads)
    marks, marked, few = pointer(space.marks), pointer(space.marked), 0
    own = pointer(space.spare)
    # Gathering first keeps these reads from waiting for the writes; see `sums.accumulate`.
    for at in range(len(rows)):
        own[at] = ranks[rows[at]]
    for at in range(len(rows)):
        rank = int(np.int64(own[at]))
        tallies[rank * classes + labels[at]] += loads[at]
        if distinct <= 64:
            few |= 1 << rank
            continue
        marks[rank >> 6] |= 1 << (rank & 63)
        if distinct <= 4096:
            few |= 1 << (rank >> 6)
        else:
            marked[rank >> 12] |= 1 << (rank >> 6 & 63)
    if distinct <= 64:
        marks[0], marked[0] = few, 1
    elif distinct <= 4096:
        marked[0] = few


@inlined
def _pass_rank(tallies: Any, classes: int, entropy: bool, space: Any) -> tuple[int, float, float]:
    """Move one rank's tallies to the left of the cut. Gives their sum, and for each side the sum
    over classes of n log2 n or of n squared."""
    left, total, entropies = pointer(space.left), pointer(space.total), pointer(space.entropies)
    moved, squares_left, squares_right, on_left, on_right = 0, 0, 0, 0.0, 0.0
    for label in range(classes):
        tally, tallies[label] = tallies[label], 0
        moved += tally
        a = left[label] = left[label] + (tally >> HALF)
        b = total[label] - a
        if entropy:
            on_left, on_right = on_left + entropies[a], on_right + entropies[b]
        else:
            squares_left, squares_right = squares_left + a * a, squares_right + b * b
    if entropy:
        return moved, on_left, on_right
    return moved, float(squares_left), float(squares_right)


@inlined
def _may_beat(best: float, left: int, right: int, sums: Any, entropy: bool, space: Any) -> bool:
    """Rules out nearly every cut, with neither a division nor a logarithm."""
    bar, entropies = best - 1e-9 * (left + right), pointer(space.entropies)
    if entropy:
        return sums[0] + sums[1] - entropies[left] - entropies[right] >= bar
    return sums[0] * right + sums[1] * left >= (bar + left + right) * (left * right)


@inlined
def _proxy_improvement(left: int, right: int, classes: int, entropy: bool, space: Any) -> float:
    """scikit-learn's `proxy_impurity_improvement` of a cut with so much weight on each side."""
    for label in range(classes):
        space.right[label] = space.total[label] - space.left[label]
    on_left = class_impurity(space.left, classes, float(left), entropy)
    return -right * class_impurity(space.right, classes, float(right), entropy) - left * on_left


@inlined
def _scan(
    values: Any, distinct: int, sizes: Any, params: Any, space: Any, best: float
) -> tuple[bool, float, int, int]:
    """Empty the tallies. Gives whether the column varies, and the merit of its best cut with the
    ranks on either side, if that beats `best`. `sizes` are the node's rows, weight and classes."""
    (rows, weight, classes), entropy, sums = sizes, params.entropy, (0.0, 0.0)
    passed, first, last, below, above = 0, -1, -1, -1, -1
    marks, marked = pointer(space.marks), pointer(space.marked)
    for label in range(classes):
        space.left[label] = 0
    for group in range(distinct // 4096 + 1):
        words, marked[group] = marked[group], 0
        while words:
            word = group * 64 + lowest_bit(words)
            words ^= 1 << (word & 63)
            bits, marks[word] = marks[word], 0
            while bits:
                rank = word * 64 + lowest_bit(bits)
                bits ^= 1 << (rank & 63)
                count, left = passed & _LOW_HALF, passed >> HALF
                if last < 0:
                    first = rank
                elif (
                    _may_beat(best, left, weight - left, sums, entropy, space)
                    and values[rank] > values[last] + SAME_VALUE
                    and min(count, rows - count) >= params.min_samples_leaf
                    and min(left, weight - left) >= params.min_weight_leaf
                ):
                    merit = _proxy_improvement(left, weight - left, classes, entropy, space)
                    if merit > best:
                        best, below, above = merit, last, rank
                own = offset(pointer(space.tallies), rank * classes)
                moved, on_left, on_right = _pass_rank(own, classes, entropy, space)
                passed, sums, last = passed + moved, (on_left, on_right), rank
    return values[last] > values[first] + SAME_VALUE, best, below, above


@inlined
def find_split(
    X: Any, rare: Any, rows: np.ndarray, sizes: Any, known: int, params: Any, space: Any
) -> tuple[int, int, float, int]:
    """scikit-learn's `node_split_best`, given how many columns are known to be constant. Gives the
    column or -1, the last rank on the left, the threshold, and the new number of constant ones."""
    best, chosen, below, threshold, search = -np.inf, -1, -1, 0.0, first_search(space)
    classes, starts = sizes[2], pointer(X.starts)
    tally_rare(rare, rows, classes, space)
    while True:
        at, search = next_column(search, known, params.max_features, space)
        if at < 0:
            return chosen, below, threshold, columns_done(search, known, space)
        column, varies = pointer(space.columns)[at], True
        distinct, rare_rank = starts[column + 1] - starts[column], pointer(rare.ranks)[column]
        if rare_rank == NOT_LISTED:
            _tally(pointer(X.ranks[column]), distinct, rows, classes, space)
        else:
            varies = tally_both(column, rare_rank, classes, space)
        if varies:
            values = offset(pointer(X.values), starts[column])
            varies, best, low, high = _scan(values, distinct, sizes, params, space, best)
            if low >= 0:
                chosen, below, threshold = column, low, values[low] / 2.0 + values[high] / 2.0
        search = column_tried(search, at, varies, known, space)


@inlined
def find_random_split(
    X: Any, rows: np.ndarray, sizes: Any, known: int, params: Any, space: Any
) -> tuple[int, int, float, int]:
    """`find_split` for extra trees: scikit-learn's `node_split_random`."""
    best, chosen, below, threshold, search = -np.inf, -1, -1, 0.0, first_search(space)
    (count, weight, classes), own, tallies = sizes, pointer(space.places), pointer(space.tallies)
    labels, loads, marks = pointer(space.labels), pointer(space.loads), pointer(space.sides)
    while True:
        at, search = next_column(search, known, params.max_features, space)
        if at < 0:
            return chosen, below, threshold, columns_done(search, known, space)
        column = pointer(space.columns)[at]
        ranks, values = pointer(X.ranks[column]), offset(pointer(X.values), X.starts[column])
        rank, drawn = draw_cut(ranks, values, pointer(rows), count, own, space.random)
        search = column_tried(search, at, rank >= 0, known, space)
        if rank < 0:
            continue
        above = mark_keys_above(rank, own, count, marks)
        for place in range(list_smaller_side(marks, count, above, own)):
            tallies[labels[own[place]]] += loads[own[place]]
        for label in range(classes):
            space.left[label] = 0
            if 2 * above < count:
                tallies[label] = space.whole[label] - tallies[label]
        passed, on_left, on_right = _pass_rank(tallies, classes, params.entropy, space)
        kept, left = passed & _LOW_HALF, passed >> HALF
        if (
            _may_beat(best, left, weight - left, (on_left, on_right), params.entropy, space)
            and min(kept, count - kept) >= params.min_samples_leaf
            and min(left, weight - left) >= params.min_weight_leaf
        ):
            merit = _proxy_improvement(left, weight - left, classes, params.entropy, space)
            if merit > best:
                best, chosen, below, threshold = merit, column, rank, drawn
