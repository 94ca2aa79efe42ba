"""The cut that scikit-learn's `node_split_random` draws in a column, for extra trees.

The algorithm is that of Geurts, Ernst and Wehenkel (2006).
"""

from typing import Any

import numpy as np

from foldwise.engine.kernels.cart import SAME_VALUE
from foldwise.engine.kernels.jit import inlined
from foldwise.engine.kernels.sampling import sklearn_uniform
from foldwise.engine.kernels.sums import ROW_BITS


@inlined
def draw_cut(
    ranks: Any, values: Any, rows: Any, count: int, own: Any, random: Any
) -> tuple[Any, float]:
    """The highest rank that goes left, and the threshold; or -1 if the column is constant.

    It leaves the rows' ranks in `own`.
    """
    low = high = np.int64(ranks[rows[0] & ROW_BITS])
    for at in range(count):
        own[at] = rank = np.int64(ranks[rows[at] & ROW_BITS])
        low, high = min(low, rank), max(high, rank)
    if values[high] <= values[low] + SAME_VALUE:
        return -1, 0.0
    threshold = sklearn_uniform(random, np.float64(values[low]), np.float64(values[high]))
    if threshold == values[high]:
        threshold = np.float64(values[low])
    span = high - low + 1
    while span > 1:
        half = span >> 1
        low, span = low + half * (values[low + half] <= threshold), span - half
    return low, threshold
