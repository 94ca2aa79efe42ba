"""Puts rows in the very order that scikit-learn's tree builder does, ties included.

Its sort is Musser's introsort: quicksort with a median of three and Dijkstra's three-way partition,
insertion sort for up to 15 rows, and heapsort once recursion is too deep. It is not stable, so each
step here leaves rows where that step does.
"""

from typing import Any

import numpy as np

from foldwise.engine.kernels.intrinsics import offset, order_sixteen
from foldwise.engine.kernels.jit import inlined
from foldwise.engine.kernels.partitioning import bring_forward, mark_keys_above, send_back
from foldwise.engine.kernels.sums import ROW_BITS

FEW_ROWS = 15
SORT_SCRATCH = 32 + 5 * 64  # int64s: for `order_sixteen`, then a stack of parts to sort


@inlined
def sort_by_rank(ranks: Any, keys: Any, count: int, marks: Any, scratch: Any) -> None:
    """Give the keys the ranks of their rows, and sort them by those."""
    low, high = np.int64(ROW_BITS), np.int64(0)
    for at in range(count):
        row = keys[at] & ROW_BITS
        rank = np.int64(ranks[row])
        keys[at], low, high = rank << 32 | row, min(low, rank), max(high, rank)
    start, levels, waiting = np.int64(0), np.int64(0), offset(scratch, 32)
    while count >> (levels // 2 + 1):  # twice the whole part of log2(count)
        levels += 2
    top = 0
    while True:
        part = offset(keys, start)  # its ranks lie from `low` to `high`
        if count <= FEW_ROWS:
            if low < high and count > 1:
                order_sixteen(part, count, scratch)  # any stable sort is as good as insertion
                for at in range(count):
                    part[at] = scratch[scratch[16 + at]]
        elif levels <= 0:
            _heapsort(part, count)
        elif low < high:
            pivot = median_rank(part[0] >> 32, part[count // 2] >> 32, part[count - 1] >> 32)
            above = mark_keys_above(pivot << 32 | ROW_BITS, part, count, marks)
            send_back(part, count, marks, above)
            greater, less = count - above, np.int64(0)
            if pivot > low:
                equal = mark_keys_above((pivot << 32) - 1, part, greater, marks)
                bring_forward(part, greater, marks, equal)
                less = greater - equal
            levels -= 1
            waiting[top], waiting[top + 1], waiting[top + 2] = start, less, levels
            waiting[top + 3], waiting[top + 4] = low, pivot - 1
            start, count, low, top = start + greater, count - greater, pivot + 1, top + 5
            continue
        if not top:
            return
        top -= 5
        start, count, levels = waiting[top], waiting[top + 1], waiting[top + 2]
        low, high = waiting[top + 3], waiting[top + 4]


@inlined
def median_rank(a: int, b: int, c: int) -> int:
    """The pivot, from the ranks of the first, middle and last rows."""
    return max(min(a, b), min(max(a, b), c))


@inlined
def _heapsort(keys: Any, count: int) -> None:
    """Williams's heapsort, with Floyd's way to make the heap. The left of equal children rises."""
    unheaped = count // 2
    while count > 1:
        if unheaped:
            unheaped -= 1
        else:
            count -= 1
            keys[0], keys[count] = keys[count], keys[0]
        parent = unheaped
        while 2 * parent + 1 < count:
            child = 2 * parent + 1
            if child + 1 < count and keys[child + 1] >> 32 > keys[child] >> 32:
                child += 1
            if keys[child] >> 32 <= keys[parent] >> 32:
                break
            keys[parent], keys[child], parent = keys[child], keys[parent], child
