"""The cut that scikit-learn's `node_split_random` draws in a column, for extra trees.

The algorithm is that of Geurts, Ernst and Wehenkel (2006).
"""

from typing import Any

import numpy as np

from foldwise.engine.kernels.cart import SAME_VALUE
from foldwise.engine.kernels.intrinsics import lowest_bit
from foldwise.engine.kernels.jit import inlined
from foldwise.engine.kernels.partitioning import first_bits
from foldwise.engine.kernels.sampling import sklearn_uniform
from foldwise.engine.kernels.sums import ROW_BITS

_FEW_ROWS = 16  # which are quicker to look through than the values are to bisect


@inlined
def draw_cut(
    ranks: Any, values: Any, rows: Any, count: int, own: Any, random: Any
) -> tuple[Any, float]:
    """The highest rank that goes left, and the threshold; or -1 if the column is constant.

    It leaves the rows' ranks in `own`.
    """
    low = high = np.int64(ranks[rows[0] & ROW_BITS])
    for at in range(0, count, 2):  # in pairs, which keeps the compiler from a slow vector gather
        a, b = ranks[rows[at] & ROW_BITS], ranks[rows[min(at + 1, count - 1)] & ROW_BITS]
        own[at], own[at + 1] = a, b
        low, high = min(low, np.int64(min(a, b))), max(high, np.int64(max(a, b)))
    if values[high] <= values[low] + SAME_VALUE:
        return -1, 0.0
    threshold = sklearn_uniform(random, np.float64(values[low]), np.float64(values[high]))
    if threshold == values[high]:
        threshold = np.float64(values[low])
    if count <= _FEW_ROWS:
        for at in range(count):
            low = max(low, np.int64(own[at]) * (values[own[at]] <= threshold))
        return low, threshold
    span = high - low + 1
    while span > 1:
        half = span >> 1
        low, span = low + half * (values[low + half] <= threshold), span - half
    return low, threshold


@inlined
def list_smaller_side(marks: Any, count: int, marked: int, places: Any) -> int:
    """List the positions that are marked if they are the fewer, else the others. Gives how many."""
    size, flip = 0, 0 if 2 * marked < count else -1
    for start in range(0, count, 64):
        word = (marks[start >> 6] ^ flip) & first_bits(count - start)
        while word:
            places[size], size, word = start + lowest_bit(word), size + 1, word & (word - 1)
    return size
