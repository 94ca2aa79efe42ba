"""Divides a node's rows between its children, for the trees that keep rows in their order.

A boosted tree's node has two ranges in `space.order`: of the rows that it learns from, and of those
that only follow its splits, because they are scored or were not drawn.
"""

from typing import Any

from foldwise.engine.kernels.intrinsics import offset, pointer
from foldwise.engine.kernels.jit import inlined

PLACES = ("start", "count", "others_start", "others_count")  # the fields of a node for those ranges


@inlined
def start_rows(root: Any, drawn: Any, is_sampled: bool, space: Any) -> None:
    """Give the root all rows. `drawn` has an item for each training row, 1 if it is learnt from."""
    order = pointer(space.order)
    for row in range(len(space.order)):
        order[row] = row
    count = len(drawn)
    if is_sampled:
        count = move_left(order, pointer(drawn), count, pointer(space.spare))
    root.start, root.count = 0, count
    root.others_start, root.others_count = count, len(space.order) - count


@inlined
def divide_rows(bins: Any, sides: Any, node: Any, left: Any, right: Any, space: Any) -> None:
    """Share both ranges between the children, one of which may be the node's own record."""
    start, count = node.start, node.count
    others_start, others = node.others_start, node.others_count
    kept = partition(bins, sides, offset(pointer(space.order), start), count, space)
    others_kept = partition(bins, sides, offset(pointer(space.order), others_start), others, space)
    left.start, left.count, right.start, right.count = start, kept, start + kept, count - kept
    left.others_start, right.others_start = others_start, others_start + others_kept
    left.others_count, right.others_count = others_kept, others - others_kept


@inlined
def add_to_rows(margins: Any, leaf: Any, value: Any, space: Any) -> None:
    """Add a leaf's value to all its rows, four at a time as in `move_left`."""
    for start, count in ((leaf.start, leaf.count), (leaf.others_start, leaf.others_count)):
        rows = offset(pointer(space.order), start)
        for at in range(0, count - 3, 4):
            a, b, c, d = rows[at], rows[at + 1], rows[at + 2], rows[at + 3]
            four = margins[a] + value, margins[b] + value, margins[c] + value, margins[d] + value
            margins[a], margins[b], margins[c], margins[d] = four
        for at in range(count // 4 * 4, count):
            margins[rows[at]] += value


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
