"""The compiled loop that takes rows down trees. Importing it loads Numba, which is slow.

It matches the traversal of scikit-learn and LightGBM: left if `x <= threshold`, or if the category
`x` is in the split's set, and NaN by the split's own rule.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from typing import Any

import joblib
import numba
import numpy as np

from foldwise.serving.direct.compiling import compiled

# A node's children are side by side. A leaf is its own child, with a threshold nothing passes.
# `test` is four times the column, plus two for a split by category, plus one if NaN goes right.
NODE = np.dtype([("threshold", "f8"), ("child", "u4"), ("test", "u4")], align=True)
_LANES = 8
_ROWS, _WALKS = 1024, 4096  # at a time: a tree stays in the cache for its rows, and then its values
_INLINED: dict[str, Any] = {"forceinline": True, "no_cpython_wrapper": True, "_nrt": False}
_WALKS_WORTH_A_THREAD = 15_000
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


@numba.njit(**_INLINED)
def _step(at: Any, row: Any, nodes: Any, sets: Any, plain: bool) -> Any:
    """The node after `at`, for a row of features. `plain` rules out NaN and categories."""
    node = nodes[at]
    x = row[np.uint64(node.test) >> np.uint64(2)]
    right = np.uint64(x > node.threshold)
    if not plain:
        right |= np.uint64(x != x) & node.test
        if node.test & 2 and x == x:
            begins, right = np.intp(node.threshold), np.uint64(1)
            if -1 < x < 32 * sets[begins]:
                code = np.intp(x)
                right = np.uint64(~sets[begins + 1 + (code >> 5)] >> (code & 31) & 1)
    return np.uint64(node.child) + right


@numba.njit(**_INLINED)
def _step_four(at: Any, rows: Any, nodes: Any, sets: Any, plain: bool) -> Any:
    return (
        _step(at[0], rows[0], nodes, sets, plain),
        _step(at[1], rows[1], nodes, sets, plain),
        _step(at[2], rows[2], nodes, sets, plain),
        _step(at[3], rows[3], nodes, sets, plain),
    )


@numba.njit(**_INLINED)
def _four(values: Any, first: int) -> Any:
    return values[first], values[first + 1], values[first + 2], values[first + 3]


@numba.njit(**_INLINED)
def _to_leaves(
    X: Any, rows: Any, roots: Any, leaves: Any, walks: int, nodes: Any, sets: Any, plain: bool
) -> None:
    """Take each row from its root to a leaf, eight at a time.

    Their nodes stay in registers, and only categories branch, so the processor overlaps their waits
    for memory. A child comes after its parent, so all have arrived once their sum stops growing.
    """
    for first in range(0, walks, _LANES):
        a, b = _four(roots, first), _four(roots, first + 4)
        i, j = _four(rows, first), _four(rows, first + 4)
        rows_a, rows_b = (X[i[0]], X[i[1]], X[i[2]], X[i[3]]), (X[j[0]], X[j[1]], X[j[2]], X[j[3]])
        before, total = np.uint64(1), np.uint64(0)
        while total != before:
            a = _step_four(a, rows_a, nodes, sets, plain)
            b = _step_four(b, rows_b, nodes, sets, plain)
            before, total = total, a[0] + a[1] + a[2] + a[3] + b[0] + b[1] + b[2] + b[3]
        for lane in range(4):
            leaves[first + lane], leaves[first + 4 + lane] = a[lane], b[lane]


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
    its columns. Unsigned indices spare Numba's test for negative ones.
    """
    width, plain = values.shape[1], not len(sets) and not np.isnan(X.sum())
    turns = sums.shape[1] // width
    size = min(_WALKS, len(X) * trees) + _LANES
    row_of, root_of, leaves = np.zeros((3, size), np.uint64)
    for first in range(0, len(X), _ROWS):
        rows = min(_ROWS, len(X) - first)
        for first_tree in range(0, trees, _WALKS // rows):
            group = min(_WALKS // rows, trees - first_tree)
            for tree in range(group):
                for row in range(rows):
                    slot = np.uint64(tree * rows + row)
                    row_of[slot], root_of[slot] = first + row, first_tree + tree
            # Any spare lanes at the end repeat earlier walks. Each call is compiled on its own.
            if plain:
                _to_leaves(X, row_of, root_of, leaves, group * rows, nodes, sets, True)
            else:
                _to_leaves(X, row_of, root_of, leaves, group * rows, nodes, sets, False)
            for turn in range(min(turns, group)):
                column = (first_tree + turn) % turns * width
                for row in range(rows):
                    for k in range(width):
                        total = sums[first + row, column + k]
                        for walk in range(turn * rows + row, group * rows, turns * rows):
                            total += values[leaves[np.uint64(walk)], k]
                        sums[first + row, column + k] = total
