"""Dijkstra's three-way partition in two stages, which leave rows where its own swaps would.

Rows are first marked, with a bit for each position. Only those that must move are then visited, and
no step waits for a comparison. A key is an int64 with a row in its low half and perhaps a rank in
its high half. An array of keys has `PADDING` more at its end, which are read and ignored.
"""

from typing import Any

import numpy as np

from foldwise.engine.kernels.intrinsics import (
    count_bits,
    highest_bit,
    lowest_bit,
    offset,
    sixteen_above,
)
from foldwise.engine.kernels.jit import inlined
from foldwise.engine.kernels.sums import ROW_BITS

PADDING = 16


@inlined
def first_bits(count: int) -> int:
    """A word in which so many of the lowest bits are set."""
    return -1 if count >= 64 else (1 << count) - 1


@inlined
def mark_keys_above(limit: int, keys: Any, count: int, marks: Any) -> int:
    """Mark the keys that are above the limit. Like the other ways to mark, it gives how many."""
    marked = 0
    for start in range(0, count, 64):
        block = offset(keys, start)
        word = sixteen_above(block, limit)
        for at in range(16, min(64, count - start), 16):
            word |= sixteen_above(offset(block, at), limit) << at
        marks[start >> 6] = word = word & first_bits(count - start)
        marked += count_bits(word)
    return marked


@inlined
def mark_ranks_above(ranks: Any, limit: int, keys: Any, count: int, marks: Any) -> int:
    """Mark the rows whose rank in a column is above the limit."""
    marked = 0
    for start in range(0, count, 64):
        word, block = 0, offset(keys, start)
        for at in range(min(64, count - start) - 1, -1, -1):
            word = 2 * word + (ranks[block[at] & ROW_BITS] > limit)
        marks[start >> 6], marked = word, marked + count_bits(word)
    return marked


@inlined
def mark_ones(column: Any, keys: Any, count: int, marks: Any) -> int:
    """Mark the rows that have the higher of two values. As bits, such columns stay in the cache."""
    marked = 0
    for start in range(0, count, 64):
        word, block = 0, offset(keys, start)
        for at in range(min(64, count - start) - 1, -1, -1):
            row = block[at] & ROW_BITS
            word = 2 * word + (column[row >> 6] >> (row & 63) & 1)
        marks[start >> 6], marked = word, marked + count_bits(word)
    return marked


@inlined
def send_back(keys: Any, count: int, marks: Any, marked: int) -> None:
    """Move marked rows to the end, as the partition does those above the pivot.

    It swaps each, from the front, with the last row that is unplaced; so does scikit-learn's
    `partition_samples_final`. In effect marked rows at the end move down by one, and the others
    there change places with those marked at the front.
    """
    if not marked:
        return
    kept, hole = count - marked, count - 1
    first_at_end = keys[kept]
    for at in range(kept, hole):
        keys[at] = keys[at + 1]
    front, back = np.int64(0), hole >> 6
    leaving, arriving = marks[0], ~marks[back] & first_bits(count - 64 * back)
    while hole >= kept:
        while not leaving:
            front += 1
            leaving = marks[front]
        vacated = 64 * front + lowest_bit(leaving)
        if vacated >= kept:
            keys[hole] = first_at_end
            return
        while not arriving:
            back -= 1
            arriving = ~marks[back]
        bit = highest_bit(arriving)
        keys[hole], hole = keys[vacated], 64 * back + bit - 1
        keys[vacated] = keys[hole] if hole >= kept else first_at_end
        leaving, arriving = leaving & (leaving - 1), arriving ^ (1 << bit)


@inlined
def bring_forward(keys: Any, count: int, marks: Any, marked: int) -> None:
    """Move unmarked rows to the front, as the partition does those below the pivot: each in turn
    is swapped with the first marked row."""
    placed = 0
    for start in range(0, count, 64):
        if marked == 1:  # it ends up last
            if marks[start >> 6]:
                place = start + lowest_bit(marks[start >> 6])
                key = keys[place]
                for at in range(place, count - 1):
                    keys[at] = keys[at + 1]
                keys[count - 1] = key
            continue
        word = ~marks[start >> 6] & first_bits(count - start)
        while word:
            at = start + lowest_bit(word)
            keys[at], keys[placed] = keys[placed], keys[at]
            placed, word = placed + 1, word & (word - 1)
