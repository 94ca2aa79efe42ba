"""A cache of nodes' best cuts, for trees on the same sample that differ only in their limits.

Where no sum rounds, a node's best cuts depend on its rows alone, and the order in which columns are
drawn only picks among them. So each tree still makes its own draws, but need not search again. A
node is known by its count, its sum, and the XOR of its rows' random 64-bit codes (Zobrist hashing).
"""

from typing import Any

import numpy as np

from foldwise.engine.kernels.cart import column_tried, columns_done, first_search, next_column
from foldwise.engine.kernels.intrinsics import offset, pointer
from foldwise.engine.kernels.jit import inlined
from foldwise.engine.kernels.sums import ROW_BITS

CONSTANT, NOT_BEST = -2, -1  # what an entry holds for a column, if not one of the best cuts

# An entry is these int64s, and then one for each column. Its cuts are the best for any
# `min_samples_leaf` from the one that they were found under up to the smallest of their sides.
_CODE, _COUNT, _TOTAL, _LEAF, _SMALLEST_SIDE, _COLUMNS = range(6)
_MOST_BYTES = 2**25


def new_cache(rows: int, columns: int) -> np.ndarray:
    """An empty cache, whose number of entries is a power of two."""
    entries = max(1, min(4 * rows, _MOST_BYTES // (8 * (_COLUMNS + columns))))
    return np.zeros((1 << (entries.bit_length() - 1), _COLUMNS + columns), dtype=np.int64)


@inlined
def look_up(keys: Any, node: Any, min_samples_leaf: int, space: Any) -> tuple[Any, bool]:
    """A node's cut for each column, and whether those are there. If not, they must be written."""
    codes, count, total = pointer(space.row_codes), node[0], np.int64(node[1])
    code = space.sample_code[0]
    for at in range(count):
        code ^= codes[keys[at] & ROW_BITS]
    entry = pointer(space.cache[code & (len(space.cache) - 1)])
    same = entry[_CODE] == code and entry[_COUNT] == count and entry[_TOTAL] == total
    found = same and entry[_LEAF] <= min_samples_leaf <= entry[_SMALLEST_SIDE]
    if not found:
        entry[_CODE], entry[_COUNT], entry[_TOTAL], entry[_LEAF] = (
            code,
            count,
            total,
            min_samples_leaf,
        )
        for at in range(_COLUMNS, space.cache.shape[1]):
            entry[at] = CONSTANT
    return offset(entry, _COLUMNS), found


@inlined
def keep_best(cuts: Any, best: float, smallest_side: int, space: Any) -> None:
    """Finish an entry: of the cuts written to it, only those of the best merit stay."""
    for column in range(len(space.merits)):
        if cuts[column] >= 0 and space.merits[column] < best:
            cuts[column] = NOT_BEST
    offset(cuts, -_COLUMNS)[_SMALLEST_SIDE] = smallest_side


@inlined
def draw_among(cuts: Any, known: int, space: Any) -> tuple[Any, Any, int]:
    """Draw all columns. Gives the first with a best cut or -1, that cut, and the constant count."""
    chosen, cut, search = np.int64(-1), np.int64(-1), first_search(space)
    while True:
        at, search = next_column(search, known, len(space.columns), space)
        if at < 0:
            return chosen, cut, columns_done(search, known, space)
        column = pointer(space.columns)[at]
        if chosen < 0 and cuts[column] >= 0:
            chosen, cut = column, cuts[column]
        search = column_tried(search, at, cuts[column] != CONSTANT, known, space)
