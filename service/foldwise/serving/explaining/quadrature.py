"""Path-dependent TreeSHAP for large forests, in time that grows with nodes times depth.

shap's grows with the square of the depth. This follows Linear TreeSHAP in summing polynomials from
the leaves up, and holds each by its values at Gauss-Legendre points, which integrate it exactly.

On the way to a leaf, `follows` is 1 if the row takes every turn that tests a column, and `share` is
the part of the training weight that does. The column's factor is `share + (follows - share) * t`.
Its Shapley value from that leaf is the leaf's value, times `follows - share`, times the integral
over t from 0 to 1 of the other columns' factors. Importing this loads Numba.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from foldwise.serving.direct.compiling import compiled

_FIELDS = (
    *("children_left", "children_right", "children_default", "features", "thresholds"),
    *("node_sample_weight", "values"),
)


def shapley_values(
    trees: Sequence[dict[str, np.ndarray]], depths: Sequence[int], X: np.ndarray
) -> np.ndarray:
    """By row, column and output, for a sum of trees in shap's own form."""
    X = np.ascontiguousarray(X, np.float32)
    terms = np.zeros((*X.shape, trees[0]["values"].shape[1]))
    for tree, depth in zip(trees, depths, strict=True):
        arrays = tuple(tree[name] for name in _FIELDS)
        points, weights = _rule(max(min(depth, X.shape[1]) + 1, 2) // 2)
        for row, into in zip(X, terms, strict=True):
            _add_tree(row, arrays, depth, points, weights, into)
    return terms


@cache
def _rule(size: int) -> tuple[np.ndarray, np.ndarray]:
    """Points and weights that integrate polynomials of degree below `2 * size` from 0 to 1."""
    points, weights = np.polynomial.legendre.leggauss(size)
    return (points + 1) / 2, weights / 2


@compiled(error_model="numpy", fastmath={"reassoc", "contract"})
def _add_tree(
    row: np.ndarray,
    tree: Any,
    depth: int,
    points: np.ndarray,
    weights: np.ndarray,
    terms: np.ndarray,
) -> None:
    """Walk the whole tree depth first. Arrays by `level` describe the way to the present node."""
    left, right, default, columns, thresholds, covers, values = tree
    levels, outputs, size = depth + 1, values.shape[1], len(points)
    follows, share = np.ones(len(row)), np.ones(len(row))
    nodes, turns_taken = np.zeros(levels, np.intp), np.zeros(levels, np.intp)
    earlier = np.empty((levels, 2))  # the column's `follows` and `share` before this turn
    product = np.ones((levels, size))  # of all the columns' factors
    gain = np.empty((levels, size))  # what this turn adds to `(follows - share) / factor`
    below = np.zeros((levels, outputs, size))  # the sum of value times product, over the leaves
    level = 0
    while level >= 0:
        node = nodes[level]
        if left[node] >= 0 and turns_taken[level] < 2:
            child = right[node] if turns_taken[level] else left[node]
            turns_taken[level] += 1
            column = columns[node]
            x = row[column]
            taken = (
                default[node] if x != x else left[node] if x <= thresholds[node] else right[node]
            )
            level += 1
            nodes[level], turns_taken[level] = child, 0
            earlier[level, 0], earlier[level, 1] = follows[column], share[column]
            old_share, old_slope = share[column], follows[column] - share[column]
            follows[column] *= child == taken
            share[column] *= covers[child] / covers[node]
            new_share, new_slope = share[column], follows[column] - share[column]
            for at in range(size):
                old, new = old_share + old_slope * points[at], new_share + new_slope * points[at]
                inverse = 1 / (old * new)
                product[level, at] = product[level - 1, at] * new * new * inverse
                gain[level, at] = weights[at] * (new_slope * old - old_slope * new) * inverse
            for output in range(outputs):
                value = values[child, output] if left[child] < 0 else 0.0
                for at in range(size):
                    below[level, output, at] = value * product[level, at]
            continue
        if level:
            column = columns[nodes[level - 1]]
            follows[column], share[column] = earlier[level, 0], earlier[level, 1]
            for output in range(outputs):
                integral = 0.0
                for at in range(size):
                    integral += below[level, output, at] * gain[level, at]
                    below[level - 1, output, at] += below[level, output, at]
                terms[column, output] += integral
        level -= 1
