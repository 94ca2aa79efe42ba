"""The compiled loop that takes rows down trees. Importing it loads Numba, which is slow.

It matches the traversal of scikit-learn and LightGBM: left if `x <= threshold`, or if the category
`x` is in the split's set, and NaN by the split's own rule.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise

import joblib
import numba
import numpy as np

from foldwise.serving.direct.compiling import compiled

# A node's children are side by side. A leaf is its own child, with a threshold nothing passes.
# `test` is four times the column, plus two for a split by category, plus one if NaN goes right.
NODE = np.dtype([("threshold", "f8"), ("child", "u4"), ("test", "u4")], align=True)
_WALKS = 256
_WALKS_WORTH_A_THREAD = 25_000
_THREADS = min(joblib.cpu_count(), 4)
_helpers = ThreadPoolExecutor(max(1, _THREADS - 1), "walker")

_MATRIX = numba.float64[:, ::1]
_NODES, _SETS = numba.from_dtype(NODE)[::1], numba.uint32[::1]
_SIGNATURE = numba.void(_MATRIX, _NODES, _SETS, numba.intp, _MATRIX, _MATRIX)


def add_leaves(
    X: np.ndarray,
    nodes: np.ndarray,
    sets: np.ndarray,
    trees: int,
    values: np.ndarray,
    sums: np.ndarray,
) -> None:
    """`_walk`, with the rows of a large batch shared among any threads that are free."""
    count = min(_THREADS, len(X) * trees // _WALKS_WORTH_A_THREAD)
    if count < 2:
        return _walk(X, nodes, sets, trees, values, sums)
    cuts = pairwise(len(X) * part // count for part in range(count + 1))
    own, *others = (partial(_walk, X[a:b], nodes, sets, trees, values, sums[a:b]) for a, b in cuts)
    offered = [(_helpers.submit(part), part) for part in others]
    own()
    for future, part in offered:
        (part if future.cancel() else future.result)()
    return None


@compiled(_SIGNATURE)
def _walk(
    X: np.ndarray,
    nodes: np.ndarray,
    sets: np.ndarray,
    trees: int,
    values: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add to each row of `sums` the values of the leaves that it reaches, tree after tree.

    The first `trees` nodes are the roots. If `sums` is wider than `values`, trees take turns at
    its columns. Many walks advance together, and only categories branch, so the processor overlaps
    their waits for memory. Unsigned indices spare Numba's test for negative ones.
    """
    cells, width, two = X.reshape(-1), values.shape[1], np.uint64(2)
    turns = sums.shape[1] // width
    at = np.empty(_WALKS, np.uint32)
    start = np.empty(_WALKS, np.uint64)
    going = np.empty(_WALKS, np.uint32)
    for first in range(0, len(X), _WALKS):
        rows = min(_WALKS, len(X) - first)
        for first_tree in range(0, trees, _WALKS // rows):
            group = min(_WALKS // rows, trees - first_tree)
            for tree in range(group):
                for row in range(rows):
                    slot = np.uint64(tree * rows + row)
                    at[slot], going[slot] = first_tree + tree, slot
                    start[slot] = (first + row) * X.shape[1]
            left = np.uint64(group * rows)
            while left:
                kept = np.uint64(0)
                for position in range(left):
                    walk = going[position]
                    here = at[walk]
                    node = nodes[here]
                    x = cells[start[walk] + (np.uint64(node.test) >> two)]
                    right = np.uint64(x > node.threshold) | (np.uint64(x != x) & node.test)
                    if node.test & 2 and x == x:
                        begins, right = np.intp(node.threshold), np.uint64(1)
                        if -1 < x < 32 * sets[begins]:
                            code = np.intp(x)
                            right = np.uint64(~sets[begins + 1 + (code >> 5)] >> (code & 31) & 1)
                    at[walk] = node.child + right
                    going[kept] = walk
                    kept += np.uint64(node.child != here)
                left = kept
            for tree in range(group):
                column = (first_tree + tree) % turns * width
                for k in range(width):
                    into = sums[first : first + rows, column + k]
                    for row in range(rows):
                        into[np.uint64(row)] += values[at[np.uint64(tree * rows + row)], k]
