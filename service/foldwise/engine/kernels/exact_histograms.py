"""Quicker histograms for nodes in which no sum can round, so that the order of adding is free.

Each row is then added to fewer slots, in whichever of two ways costs less:

- Each column's commonest slot is left out and found by subtraction, which suits one-hot columns.
- Columns of few values are joined, with a slot for each combination that occurs. Those slots are
  afterwards added to the columns' own.
"""

from typing import Any, NamedTuple

import numpy as np

from foldwise.engine.kernels.intrinsics import offset, pointer
from foldwise.engine.kernels.jit import inlined, inlined_in_any_order
from foldwise.engine.kernels.sums import BIN, accumulate, without_slots

_MOST_COMBINATIONS = 48
_LEAST_SLOTS_SAVED = 3  # for each row, to repay the test of exactness
_COST_OF_A_SHARE = 3  # in additions of a row to a slot
_USUAL_NODE = 1 / 16  # as a share of the rows
_NEVER = 2**62


class ShortRows(NamedTuple):
    """Each row's slots in the shorter form, and how to complete a histogram made of them."""

    slots: np.ndarray
    commonest: np.ndarray  # for each column, the slot that is left out, or -1
    shares: np.ndarray  # pairs of a combination's slot and a column's slot that it is part of
    size: int  # of a histogram, whose extra slots follow the columns' own
    least_rows: int  # of a node that gains by this

    @classmethod
    def of(cls, slots: np.ndarray, starts: np.ndarray) -> "ShortRows":
        """From each row's slot in each column, and where the columns' slots begin and end."""
        counts = np.split(np.bincount(slots.ravel(), minlength=starts[-1]), starts[1:-1])
        commonest = starts[:-1] + [each.argmax() for each in counts]
        commonest[[2 * each.max() < len(slots) for each in counts]] = -1
        commonest[0] = -1  # the first column's slots give a node's totals
        rare, none = without_slots(slots, commonest, starts[-1]), np.full_like(commonest, -1)
        joined, shares, size = _join_columns(slots, starts)
        widest, sharing = len(none) - _LEAST_SLOTS_SAVED, _COST_OF_A_SHARE * len(shares)
        if rare.shape[1] <= min(widest, joined.shape[1] + sharing / (_USUAL_NODE * len(slots))):
            return cls(rare, commonest, shares[:0], int(starts[-1] + rare.shape[1]), 0)
        if joined.shape[1] <= widest:
            return cls(joined, none, shares, size, sharing // (len(none) - joined.shape[1]))
        return cls(slots, none, shares[:0], int(starts[-1]), _NEVER)


def _join_columns(slots: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """The rows' slots, the shares, and the number of slots in all."""
    joined, runs = [], list[tuple[list[int], np.ndarray]]()
    for column, (start, size) in enumerate(zip(starts, np.diff(starts), strict=False)):
        if size > _MOST_COMBINATIONS // 2:
            joined.append(slots[:, column])
            continue
        own = slots[:, column].astype(np.int64) - start
        if runs:
            both = runs[-1][1] * size + own
            numbers = np.cumsum(np.bincount(both) > 0) - 1
            if numbers[-1] < _MOST_COMBINATIONS:
                runs[-1] = [*runs[-1][0], column], numbers[both]
                continue
        runs.append(([column], own))
    shares, size = [np.empty((0, 2), dtype=np.int64)], int(starts[-1])
    for columns, codes in runs:
        if len(columns) == 1:
            joined.append(slots[:, columns[0]])
            continue
        examples = np.empty(codes.max() + 1, dtype=np.int64)
        examples[codes] = np.arange(len(codes))
        combinations = size + np.arange(len(examples))
        shares += [np.column_stack([combinations, slots[examples, each]]) for each in columns]
        joined.append(size + codes)
        size += len(examples)
    return np.column_stack(joined).astype(np.uint32), np.concatenate(shares), size


@inlined_in_any_order
def _largest_sum(values: Any, rows: Any, count: int, every_row: bool) -> float:
    """A little over the size of any sum of some of the values."""
    total = magnitude = 0.0
    for at in range(count):
        value = np.float64(values[at if every_row else rows[at]])
        total, magnitude = total + value, magnitude + abs(value)
    return 0.501 * (magnitude + abs(total))


@inlined
def _sums_are_exact(values: Any, rows: Any, count: int, every_row: bool) -> bool:
    """Whether each value is a multiple of the last bit of the largest sum that any could have.

    With `every_row`, `rows` is not read, and both loops run on vectors.
    """
    largest, rounded = _largest_sum(values, rows, count, every_row), 0
    for at in range(count):
        value = abs(np.float64(values[at if every_row else rows[at]]))
        rounded += (value + largest) - largest != value
        if rounded and not every_row:
            break
    return not rounded


@inlined
def fill_node_histogram(
    histogram: Any, size: int, X: Any, node: Any, order: Any, gradients: Any, hessians: Any
) -> None:
    """Sum a node's rows. `X` has their `slots`, the columns' `starts`, and `ShortRows` as `short`.

    The node is marked `exact` once no sum of its rows can round, which holds for its children too.
    """
    short, starts, rows, count = X.short, pointer(X.starts), offset(order, node.start), node.count
    if count >= short.least_rows and not node.exact:
        if count == len(X.slots):
            node.exact = _sums_are_exact(gradients, rows, count, True)
            node.exact = node.exact and _sums_are_exact(hessians, rows, count, True)
        else:
            node.exact = _sums_are_exact(gradients, rows, count, False)
            node.exact = node.exact and _sums_are_exact(hessians, rows, count, False)
    shortened = node.exact and count >= short.least_rows
    for at in range(size * (short.size if shortened else X.starts[-1])):
        histogram[at] = 0.0
    slots = short.slots if shortened else X.slots
    accumulate(histogram, size, pointer(slots), slots.shape[1], rows, count, gradients, hessians)
    if not shortened:
        return
    shares = pointer(short.shares)
    for at in range(len(short.shares)):
        part = _sums_in(histogram, size, shares[2 * at])
        sums = _sums_in(histogram, size, shares[2 * at + 1])
        total = sums[0] + part[0], sums[1] + part[1], sums[2] + part[2]
        _set_sums(histogram, size, shares[2 * at + 1], total)
    if len(short.shares):
        return
    gradient, hessian, number = _sum_slots(histogram, size, 0, starts[1])
    for column in range(len(short.commonest)):
        if short.commonest[column] >= 0:
            rest = _sum_slots(histogram, size, starts[column], starts[column + 1])
            left = gradient - rest[0], hessian - rest[1], number - rest[2]
            _set_sums(histogram, size, short.commonest[column], left)


@inlined
def _sums_in(histogram: Any, size: int, slot: int) -> tuple[float, float, float]:
    sums = offset(histogram, size * slot)
    return sums[0], sums[1], sums[2] if size == BIN else 0.0


@inlined
def _set_sums(histogram: Any, size: int, slot: int, values: Any) -> None:
    sums = offset(histogram, size * slot)
    sums[0], sums[1] = values[0], values[1]
    if size == BIN:
        sums[2] = values[2]


@inlined
def _sum_slots(histogram: Any, size: int, start: int, end: int) -> tuple[float, float, float]:
    gradient = hessian = count = 0.0
    for slot in range(start, end):
        sums = _sums_in(histogram, size, slot)
        gradient, hessian, count = gradient + sums[0], hessian + sums[1], count + sums[2]
    return gradient, hessian, count
