"""Sums that the tree kernels share: histograms of rows, NumPy's pairwise sum, and a cut's merit.

A histogram is a flat array with `BIN` doubles for each slot: a sum of targets or gradients, a sum
of weights or hessians, a count of rows, and one unused. Where no count is needed, it has a `PAIR`.
A slot is one value or bin of one column.
"""

from typing import Any

import numpy as np

from foldwise.engine.kernels.intrinsics import add_and_count, add_pair, offset, prefetch
from foldwise.engine.kernels.jit import inlined

BIN, PAIR = 4, 2
ROW_BITS = 0xFFFFFFFF  # a row's number may share an int64 with a sort key, in the low half
PAIRWISE_STACK = 128  # doubles that `pairwise_sum` needs for any length

_CACHE_LINE = 64
_ROWS_AHEAD = 8
_PAIRWISE_BLOCK = 128  # NumPy's PW_BLOCKSIZE


def new_histograms(count: int, slots: int, size: int = BIN) -> np.ndarray:
    """So many empty histograms, placed so that no slot lies across two cache lines."""
    memory = np.zeros(count * slots * size + _CACHE_LINE // 8)
    skipped = -memory.ctypes.data % _CACHE_LINE // 8
    return memory[skipped : skipped + count * slots * size].reshape(count, slots * size)


def without_slots(slots: np.ndarray, omitted: np.ndarray, spare: int) -> np.ndarray:
    """Each row's slots but for one of each column. Short rows are filled from `spare` upwards."""
    kept = slots != omitted
    lengths = kept.sum(axis=1)
    places = np.arange(lengths.max(), dtype=np.uint32)
    packed = np.tile(places + np.uint32(spare), (len(slots), 1))
    packed[places < lengths[:, None]] = slots[kept]
    return packed


@inlined
def accumulate(
    histogram: Any,
    size: int,
    table: Any,
    width: int,
    rows: Any,
    count: int,
    first: Any,
    second: Any,
) -> None:
    """Add two numbers of each row to its slots in the table. Sums follow the rows' order.

    Four rows' slots are read before any is added to. Cloud machines often forbid a read to overtake
    a write whose address is unknown, and there this is up to three times as fast.
    """
    for at in range(0, count - 3, 4):
        if width > 1 and at + _ROWS_AHEAD + 4 <= count:
            for ahead in range(at + _ROWS_AHEAD, at + _ROWS_AHEAD + 4):
                later = offset(table, (rows[ahead] & ROW_BITS) * width)
                prefetch(later)
                prefetch(offset(later, width - 1))
        a = _read_row(rows[at], table, width, first, second)
        b = _read_row(rows[at + 1], table, width, first, second)
        c = _read_row(rows[at + 2], table, width, first, second)
        d = _read_row(rows[at + 3], table, width, first, second)
        for column in range(width):
            of_a, of_b, of_c, of_d = a[0][column], b[0][column], c[0][column], d[0][column]
            _add_row(histogram, size, of_a, a)
            _add_row(histogram, size, of_b, b)
            _add_row(histogram, size, of_c, c)
            _add_row(histogram, size, of_d, d)
    for at in range(count // 4 * 4, count):
        a = _read_row(rows[at], table, width, first, second)
        for column in range(width):
            _add_row(histogram, size, a[0][column], a)


@inlined
def _read_row(key: int, table: Any, width: int, first: Any, second: Any) -> Any:
    row = key & ROW_BITS
    return offset(table, row * width), np.float64(first[row]), np.float64(second[row])


@inlined
def _add_row(histogram: Any, size: int, slot: int, row: Any) -> None:
    if size == PAIR:
        add_pair(offset(histogram, PAIR * slot), row[1], row[2])
    else:
        add_and_count(offset(histogram, BIN * slot), row[1], row[2])


@inlined
def shrunk(gradient: float, alpha: float) -> float:
    """A sum of gradients under an L1 penalty."""
    return gradient - alpha if gradient > alpha else min(gradient + alpha, 0.0)


@inlined
def stable_insert(keys: Any, items: Any, count: int, key: Any, item: int) -> None:
    """Add an item to `count` that are in the order of their keys, after any of the same key."""
    while count and keys[count - 1] > key:
        keys[count], items[count] = keys[count - 1], items[count - 1]
        count -= 1
    keys[count], items[count] = key, item


@inlined
def bar_for(merit: float, gradient: float, hessian: float, l2: float) -> Any:
    """What `may_pass` needs to know of a merit to reach, in a node with these sums.

    With A and B for the sides' hessians plus `l2`, and T for A + B, a cut's merit is
    G² / T + (g - A G / T)² T / (A B). The bar is set a little low, to allow for rounding.
    """
    total = hessian + 2 * l2
    mean = gradient / total
    excess = max(merit * (1 - 1e-9) - gradient * mean, 0.0)
    return mean, excess / total, total * (1 - 1e-12), l2


@inlined
def may_pass(bar: Any, gradient: float, hessian: float) -> bool:
    """False if the cut with these sums on one side is surely below the bar. An L1 penalty only
    lowers a merit, so this holds under one too."""
    mean, scale, total, l2 = bar
    side = hessian + l2
    deviation = gradient - side * mean
    return not deviation * deviation < scale * side * (total - side)


@inlined
def may_reach(bar: float, a: float, a_weight: float, b: float, b_weight: float) -> bool:
    """False if a² / a_weight + b² / b_weight is surely below the bar. It needs no division."""
    return not a * a * b_weight + b * b * a_weight < bar * (1 - 1e-12) * (a_weight * b_weight)


@inlined
def pairwise_sum(values: Any, count: int, stack: Any) -> float:
    """`np.sum` of contiguous doubles: halves are added recursively, down to blocks of 128."""
    depth = done = 0
    while True:
        while count > _PAIRWISE_BLOCK:
            half = count // 16 * 8
            stack[2 * depth] = count - half  # the second half's length, until it is begun
            depth, count = depth + 1, half
        total = _block_sum(offset(values, done), count)
        done += count
        while depth and stack[2 * depth - 2] == 0:
            depth -= 1
            total = stack[2 * depth + 1] + total
        if not depth:
            return 0.0 + total
        count = int(stack[2 * depth - 2])
        stack[2 * depth - 2], stack[2 * depth - 1] = 0.0, total


@inlined
def _block_sum(values: Any, count: int) -> float:
    """NumPy keeps eight running sums, joins them as a tree, then adds what is left in order."""
    a = b = c = d = e = f = g = h = 0.0
    whole = count // 8 * 8
    for at in range(0, whole, 8):
        a, b, c, d = a + values[at], b + values[at + 1], c + values[at + 2], d + values[at + 3]
        e, f, g, h = e + values[at + 4], f + values[at + 5], g + values[at + 6], h + values[at + 7]
    total = ((a + b) + (c + d)) + ((e + f) + (g + h))
    for at in range(whole, count):
        total += values[at]
    return total
