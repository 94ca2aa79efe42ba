"""Divides a node's rows between its children, for the trees that keep rows in their order."""

from typing import Any

from foldwise.engine.kernels.intrinsics import pointer
from foldwise.engine.kernels.jit import inlined


@inlined
def partition(bins: Any, sides: Any, rows: Any, count: int, space: Any) -> int:
    """`move_left`, by the side that each row's bin is on: 1 for the left."""
    goes_left = pointer(space.goes_left)
    for at in range(count):
        goes_left[at] = sides[bins[rows[at]]]
    return move_left(rows, goes_left, count, pointer(space.spare))


@inlined
def move_left(rows: Any, goes_left: Any, count: int, spare: Any) -> int:
    """Move the rows marked 1 to the front, keeping the order of each side. Gives their number.

    Four rows are read before any is written, for the reason that `sums.accumulate` gives.
    """
    kept = 0
    for at in range(0, count - 3, 4):
        a, b, c, d = rows[at], rows[at + 1], rows[at + 2], rows[at + 3]
        of_b = kept + goes_left[at]
        of_c = of_b + goes_left[at + 1]
        of_d = of_c + goes_left[at + 2]
        after = of_d + goes_left[at + 3]
        rows[kept] = spare[at - kept] = a
        rows[of_b] = spare[at + 1 - of_b] = b
        rows[of_c] = spare[at + 2 - of_c] = c
        rows[of_d] = spare[at + 3 - of_d] = d
        kept = after
    for at in range(count // 4 * 4, count):
        rows[kept] = spare[at - kept] = rows[at]
        kept += goes_left[at]
    for at in range(count - kept):
        rows[kept + at] = spare[at]
    return kept
