"""The best split of a regression node, as scikit-learn's `node_split_best` finds it under `MSE`.

A column's rows are first put in groups of equal value, by sorting or by a tally under each rank.
`space.groups` then has each group's rank in a high half, and the number of rows so far in the low
half. `space.sums` and `space.sum_weights` have the running sums after each such number of rows.
"""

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
from foldwise.engine.kernels.introsort import FEW_ROWS, median_rank, sort_by_rank
from foldwise.engine.kernels.jit import inlined
from foldwise.engine.kernels.partitioning import (
    bring_forward,
    mark_keys_above,
    mark_ones,
    send_back,
)
from foldwise.engine.kernels.random_cuts import draw_cut, list_smaller_side
from foldwise.engine.kernels.split_cache import NOT_BEST, draw_among, keep_best, look_up
from foldwise.engine.kernels.sums import BIN, ROW_BITS, accumulate, may_reach

CUT = np.dtype(
    [("column", np.int64), ("threshold", np.float64), ("merit", np.float64), ("node", np.int64)]
)


@inlined
def find_split(X: Any, keys: Any, node: Any, known: int, params: Any, space: Any) -> Any:
    """Given (rows, sum, weight, slack) of a node and how many columns are known to be constant.

    Gives the column or -1, the cut as the ranks below and above it in two halves, the new number of
    constant columns, and the number of cuts in `space.close`: those within the slack of the best.
    """
    count, total, weight, _ = node
    cached, smallest_side = pointer(space.places), count
    if params.cached:
        cached, found = look_up(keys, node, params.min_samples_leaf, space)
        if found:
            return (*draw_among(cached, known, space), np.int64(0))
    starts, tallied = pointer(X.starts), not params.ordered and count > FEW_ROWS
    together = tallied and len(X.rarer) > 0
    if together:  # every two-valued column at once, from the few rarer values that each row has
        space.pairs[:] = 0.0
        products, weights = pointer(space.products), pointer(space.weights)
        table, width = pointer(X.rarer), X.rarer.shape[1]
        accumulate(pointer(space.pairs), BIN, table, width, keys, count, products, weights)
    best, chosen, cut, close = -np.inf, np.int64(-1), np.int64(-1), np.int64(0)
    groups, search = pointer(space.groups), first_search(space)
    while True:
        at, search = next_column(search, known, params.max_features, space)
        if at < 0:
            if params.cached:
                keep_best(cached, best, smallest_side, space)
            return chosen, cut, columns_done(search, known, space), close
        column = pointer(space.columns)[at]
        ranks = offset(pointer(X.ranks), column * X.ranks.shape[1])
        distinct, summed = starts[column + 1] - starts[column], True
        if together and distinct == 2:
            rare_rank = X.rarer_ranks[column]
            rare = offset(pointer(space.pairs), BIN * column)
            below = count - np.int64(rare[2]) if rare_rank else np.int64(rare[2])
            space.sums[below] = total - rare[0] if rare_rank else rare[0]
            space.sum_weights[below] = weight - rare[1] if rare_rank else rare[1]
            size = _two_groups(groups, below, count)
        elif tallied and distinct < 256 * count:
            size = _group_by_tally(ranks, distinct, keys, count, space)
        elif distinct == 2 and count > FEW_ROWS:
            below = _sort_two_values(pointer(X.ones[column]), keys, count, pointer(space.marks))
            size, summed = _two_groups(groups, below, count), False
        else:
            size = _group_by_sorting(ranks, keys, count, space)
        values = offset(pointer(X.values), starts[column])
        varies = values[groups[size - 1] >> 32] > values[groups[0] >> 32] + SAME_VALUE
        if varies:
            bar = best * (1 - 1e-15) - 1e-300 if params.cached else best  # the cache needs ties too
            merit, own, side, close = _scan(
                column, values, size, summed, keys, node, bar, close, params, space
            )
            if params.cached:
                cached[column], space.merits[column] = own, merit
            if own >= 0 and merit > best:
                best, chosen, cut, smallest_side = merit, column, own, side
            elif own >= 0 and merit == best:
                smallest_side = min(smallest_side, side)
        search = column_tried(search, at, varies, known, space)


@inlined
def find_random_split(X: Any, keys: Any, node: Any, known: int, params: Any, space: Any) -> Any:
    """`node_split_random`, for extra trees. Gives the column or -1, the last rank on the left, the
    threshold, the new number of constant columns, and whether the rows are already parted so."""
    count, total, weight, _ = node
    best, chosen, below, threshold = -np.inf, np.int64(-1), np.int64(-1), 0.0
    own, marks, search, column = (
        pointer(space.places),
        pointer(space.marks),
        first_search(space),
        -1,
    )
    products, weights = pointer(space.products), pointer(space.weights)
    while True:
        at, search = next_column(search, known, params.max_features, space)
        if at < 0:
            is_parted = params.ordered and column == chosen
            return chosen, below, threshold, columns_done(search, known, space), is_parted
        column = pointer(space.columns)[at]
        ranks, values = pointer(X.ranks[column]), offset(pointer(X.values), X.starts[column])
        rank, drawn = draw_cut(ranks, values, keys, count, own, space.random)
        search = column_tried(search, at, rank >= 0, known, space)
        if rank < 0:
            continue
        kept = count - mark_keys_above(rank, own, count, marks)
        if params.ordered:
            send_back(keys, count, marks, count - kept)
            left = advance(keys, np.int64(0), kept, (0.0, 0.0), node, space)
        else:
            left = 0.0, 0.0
            for place in range(list_smaller_side(marks, count, count - kept, own)):
                row = keys[own[place]] & ROW_BITS
                left = left[0] + products[row], left[1] + weights[row]
            left = (total - left[0], weight - left[1]) if 2 * kept > count else left
        right = total - left[0], weight - left[1]
        has_rows = min(kept, count - kept) >= params.min_samples_leaf
        if has_rows and min(left[1], right[1]) >= params.min_weight_leaf:
            merit = left[0] * left[0] / left[1] + right[0] * right[0] / right[1]
            if merit > best:
                best, chosen, below, threshold = merit, column, rank, drawn


@inlined
def _sort_two_values(ones: Any, keys: Any, count: int, marks: Any) -> int:
    """The introsort, which here is one partition. Gives the number of rows of the lower value."""
    higher = mark_ones(ones, keys, count, marks)
    first, middle, last = marks[0], marks[count >> 7] >> (count // 2 & 63), marks[(count - 1) >> 6]
    if median_rank(first & 1, middle & 1, last >> ((count - 1) & 63) & 1):
        bring_forward(keys, count, marks, higher)
    else:
        send_back(keys, count, marks, higher)
    return count - higher


@inlined
def _two_groups(groups: Any, below: int, count: int) -> int:
    groups[0], groups[1] = below, 1 << 32 | count
    return 2 if 0 < below < count else 1


@inlined
def _group_by_sorting(ranks: Any, keys: Any, count: int, space: Any) -> int:
    sort_by_rank(ranks, keys, count, pointer(space.marks), pointer(space.scratch))
    products, weights = pointer(space.products), pointer(space.weights)
    groups, sums, sum_weights = (
        pointer(space.groups),
        pointer(space.sums),
        pointer(space.sum_weights),
    )
    size, total, weight, key = 0, 0.0, 0.0, keys[0]
    for done in range(1, count):
        following, row = keys[done], key & ROW_BITS
        total, weight = total + products[row], weight + weights[row]
        groups[size], sums[done], sum_weights[done] = key - row + done, total, weight
        size, key = size + (following > key | ROW_BITS), following
    groups[size] = key
    return size + 1


@inlined
def _group_by_tally(ranks: Any, distinct: int, keys: Any, count: int, space: Any) -> int:
    """It leaves the tallies empty."""
    tallies, marks, places = pointer(space.tallies), pointer(space.marks), pointer(space.places)
    products, weights = pointer(space.products), pointer(space.weights)
    accumulate(tallies, BIN, ranks, np.int64(1), keys, count, products, weights)
    size = 0
    if distinct <= 2 * count:
        for rank in range(distinct):
            rows, places[size] = tallies[BIN * rank + 2], rank
            size += rows > 0
    else:
        for at in range(distinct // 64 + 1):
            marks[at] = 0
        for at in range(count):
            places[at] = ranks[keys[at] & ROW_BITS]
        for at in range(count):
            marks[places[at] >> 6] |= 1 << (places[at] & 63)
        for at in range(distinct // 64 + 1):
            word = marks[at]
            while word:
                places[size] = 64 * at + lowest_bit(word)
                size, word = size + 1, word & (word - 1)
    groups, sums, sum_weights = (
        pointer(space.groups),
        pointer(space.sums),
        pointer(space.sum_weights),
    )
    done, total, weight = 0, 0.0, 0.0
    for at in range(size):
        tally = offset(tallies, BIN * places[at])
        total, weight, done = total + tally[0], weight + tally[1], done + int(tally[2])
        groups[at], sums[done], sum_weights[done] = places[at] << 32 | done, total, weight
        tally[0] = tally[1] = tally[2] = 0.0
    return size


@inlined
def advance(keys: Any, start: int, end: int, left: Any, node: Any, space: Any) -> Any:
    """The (sum, weight) of the rows before `end`, from `left`, which is that before `start`.

    As in `RegressionCriterion.update`, the rows after are subtracted instead if they are fewer.
    """
    products, weights = pointer(space.products), pointer(space.weights)
    if end - start <= node[0] - end:
        total, weight = left
        for at in range(start, end):
            row = keys[at] & ROW_BITS
            total, weight = total + products[row], weight + weights[row]
    else:
        total, weight = node[1], node[2]
        for at in range(node[0] - 1, end - 1, -1):
            row = keys[at] & ROW_BITS
            total, weight = total - products[row], weight - weights[row]
    return total, weight


@inlined
def _scan(
    column: int,
    values: Any,
    size: int,
    summed: bool,
    keys: Any,
    node: Any,
    best: float,
    close: int,
    params: Any,
    space: Any,
) -> Any:
    """Try the cut after each group. Gives the merit, the cut and the smaller side of the one that
    beats `best` by most, if any does, and the new number of close cuts."""
    found, side = np.int64(NOT_BEST), np.int64(0)
    groups, sums, sum_weights = (
        pointer(space.groups),
        pointer(space.sums),
        pointer(space.sum_weights),
    )
    count, total, weight, slack = node
    fewest, lightest, start, left = params.min_samples_leaf, params.min_weight_leaf, 0, (0.0, 0.0)
    for at in range(size - 1):
        end, rank = groups[at] & ROW_BITS, groups[at] >> 32
        below, above = values[rank], values[groups[at + 1] >> 32]
        if end < fewest or count - end < fewest or above <= below + SAME_VALUE:
            continue
        # The running sums are scikit-learn's until it first counts back from the end.
        summed = summed and not (params.ordered and end - start > count - end)
        left = (
            (sums[end], sum_weights[end])
            if summed
            else advance(keys, start, end, left, node, space)
        )
        start, right = end, (total - left[0], weight - left[1])
        if left[1] < lightest or right[1] < lightest:
            continue
        if not may_reach(best - slack, left[0], left[1], right[0], right[1]):
            continue
        merit = left[0] * left[0] / left[1] + right[0] * right[0] / right[1]
        if slack and merit >= best - slack:
            close = 0 if merit > best + slack else close
            cut = space.close[min(close, len(space.close) - 1)]
            cut.column, cut.threshold, cut.merit = column, below / 2.0 + above / 2.0, merit
            close += 1
        if merit > best:
            best, found, side = merit, rank << 32 | groups[at + 1] >> 32, min(end, count - end)
    return best, found, side, close
