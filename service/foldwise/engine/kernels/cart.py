"""What scikit-learn's classification and regression trees share: ranked columns, drawn at random.

A node tries its columns in an order that settles ties. `next_column`, `column_tried` and
`columns_done` follow the shuffle in `node_split_best`. They pass along a tuple of four counts:
columns untried, known constant ones drawn, newly found constant ones, and draws.
"""

from typing import Any, NamedTuple

import numpy as np

from foldwise.engine import sklearn_private as private
from foldwise.engine.kernels.intrinsics import pointer
from foldwise.engine.kernels.jit import inlined
from foldwise.engine.kernels.sampling import sklearn_draw

EPSILON = np.finfo(np.float64).eps
SAME_VALUE = np.float32(1e-7)  # scikit-learn's FEATURE_THRESHOLD: closer values are never split
LEAF, UNDEFINED = private.TREE_LEAF, private.TREE_UNDEFINED


class Ranked(NamedTuple):
    """A matrix as the rank of each value among its column's distinct values."""

    ranks: np.ndarray  # a row for each column
    values: np.ndarray  # each column's distinct values in turn
    starts: np.ndarray  # where each column's begin, and the last one's end

    @classmethod
    def of(cls, X: np.ndarray) -> "Ranked":
        """From a finite float32 matrix."""
        ranks, values = np.empty(X.shape[::-1], dtype=np.uint32), []
        for at, column in enumerate(X.T):
            low, high = column.min(), column.max()
            if low < high and ((column == low) | (column == high)).all():
                distinct, ranks[at] = np.array([low, high]), column == high
            else:
                distinct, ranks[at] = np.unique(column, return_inverse=True)
            values.append(distinct)
        return cls(ranks, np.concatenate(values), np.cumsum([0, *map(len, values)]))


def empty_nodes(rows: int, max_depth: int) -> np.ndarray:
    """Room for the nodes of any tree within these limits."""
    return np.zeros(min(2 * rows, 2 ** (min(max_depth, 40) + 1)), dtype=private.NODE_DTYPE)


def as_tree(columns: int, depth: int, nodes: np.ndarray, values: np.ndarray) -> Any:
    """scikit-learn's `Tree`, with a copy of these nodes and of their values by class."""
    tree = private.Tree(columns, np.array(values.shape[2:], dtype=np.intp), 1)
    state = {"max_depth": depth, "node_count": len(nodes), "nodes": nodes, "values": values}
    tree.__setstate__(state)
    return tree


def require_same_tree(found: Any, expected: Any) -> None:
    """For self-checks: raise unless two of scikit-learn's `Tree` are equal, node for node."""
    ours, theirs = found.__getstate__(), expected.__getstate__()
    if not all(np.array_equal(ours[part], theirs[part]) for part in theirs):
        raise RuntimeError("A compiled tree differs from scikit-learn's.")


@inlined
def first_search(space: Any) -> Any:
    """The counts before a node has drawn a column."""
    return len(space.columns), np.int64(0), np.int64(0), np.int64(0)


@inlined
def next_column(search: Any, known: int, max_features: int, space: Any) -> tuple[int, Any]:
    """The place in `space.columns` of the next to try, or -1, given how many are known constant."""
    columns, (untried, drawn, found, visited) = pointer(space.columns), search
    while untried > known + found and (visited < max_features or visited <= found + drawn):
        visited += 1
        at = sklearn_draw(space.random, drawn, untried - found)
        if at >= known:
            return at + found, (untried, drawn, found, visited)
        columns[drawn], columns[at] = columns[at], columns[drawn]
        drawn += 1
    return -1, (untried, drawn, found, visited)


@inlined
def column_tried(search: Any, at: int, varies: bool, known: int, space: Any) -> Any:
    """Put a column among those tried, or among the constant ones."""
    columns, (untried, drawn, found, visited) = pointer(space.columns), search
    place = untried - 1 if varies else known + found
    columns[at], columns[place] = columns[place], columns[at]
    return (untried - 1, drawn, found, visited) if varies else (untried, drawn, found + 1, visited)


@inlined
def columns_done(search: Any, known: int, space: Any) -> int:
    """Keep the constant columns for the node's children. Gives their number."""
    columns, constant = pointer(space.columns), pointer(space.constant)
    for at in range(known):
        columns[at] = constant[at]
    for at in range(known, known + search[2]):
        constant[at] = columns[at]
    return known + search[2]
