"""scikit-learn's classification trees, node for node, by counting rows instead of sorting them.

scikit-learn sorts a node's rows by every column that it tries. With whole-number weights its sums
do not depend on the order of the rows, so a tally under each value's rank gives the same
impurities to the bit. Columns are drawn from the same generator in the same order, which settles
ties the same way. Regression trees add up fractions, and cannot be grown like this.
"""

import math
from pathlib import Path
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.cpython.unsafe import numbers
from scipy.special import xlogy
from sklearn.tree._tree import NODE_DTYPE, TREE_LEAF, TREE_UNDEFINED, Tree

_EPSILON = np.finfo(np.float64).eps
_SAME_VALUE = np.float32(1e-7)
_HALF, _LOW_HALF = 32, 0xFFFFFFFF  # a tally has rows in its low half and weight in its high half
_ONE = np.uint64(1)
_lowest_bit: Any = numbers.trailing_zeros

# Every array is made by the caller, so the compiled code needs no reference counts. Helpers are
# inlined, as passing them `_Space` would cost more than most of them do.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
}
_INLINED: dict[str, Any] = {"forceinline": True, "no_cpython_wrapper": True}
_compiled: Any = numba.njit(**_OPTIONS, **_INLINED)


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


class Rules(NamedTuple):
    """A tree's parameters, in rows and whole numbers where they could be fractions."""

    entropy: bool
    columns: int
    depth: int
    split: int
    leaf: int
    lightest: float
    least_gain: float


class _Space(NamedTuple):
    """The arrays that one tree is grown in."""

    order: np.ndarray  # the rows in use, each node's together
    labels: np.ndarray  # of the current node's rows
    loads: np.ndarray  # their tallies
    spare: np.ndarray
    tallies: np.ndarray  # by rank and class
    marks: np.ndarray  # a bit for each rank with a tally
    marked: np.ndarray  # a bit for each word of marks
    total: np.ndarray  # weight by class: of the node,
    left: np.ndarray  # and on each side of a cut
    right: np.ndarray
    entropies: np.ndarray  # n log2 n
    columns: np.ndarray  # scikit-learn's `features` and `constant_features`
    constant: np.ndarray
    random: np.ndarray
    pending: np.ndarray  # a stack of nodes to add


def grow(
    X: Ranked, y: np.ndarray, classes: int, counts: np.ndarray, rules: Rules, random_word: int
) -> Tree:
    """The tree on rows that are each counted so many times."""
    space = _space(X, classes, counts, rules, random_word)
    most = min(2 * len(space.order), 2 ** (min(rules.depth, 40) + 1))
    nodes, values = np.zeros(most, dtype=NODE_DTYPE), np.empty((most, 1, classes))
    size, depth = _build(X, y, counts, rules, space, nodes, values)
    tree = Tree(len(X.ranks), np.array([classes], dtype=np.intp), 1)
    tree.__setstate__(
        {"max_depth": depth, "node_count": size, "nodes": nodes[:size], "values": values[:size]}
    )
    return tree


def is_compiled() -> bool:
    """Whether this version has been compiled on this machine, and only needs loading."""
    written = Path(__file__).stat().st_mtime
    indexes = Path(_build.stats.cache_path).glob("counting._build-*.nbi")
    return any(index.stat().st_mtime >= written for index in indexes)


def _space(X: Ranked, classes: int, counts: np.ndarray, rules: Rules, random_word: int) -> _Space:
    order = counts.nonzero()[0].astype(np.uint32)
    ranks, width = int((X.starts[1:] - X.starts[:-1]).max()), len(X.ranks)
    weights = np.arange(counts.sum() + 1 if rules.entropy else 0, dtype=np.float64)
    return _Space(
        order,
        np.empty_like(order),
        np.empty(len(order), dtype=np.int64),
        np.empty_like(order),
        np.zeros(ranks * classes, dtype=np.int64),
        np.zeros(ranks // 64 + 1, dtype=np.uint64),
        np.zeros(ranks // 4096 + 1, dtype=np.uint64),
        total=np.zeros(classes, dtype=np.int64),
        left=np.zeros(classes, dtype=np.int64),
        right=np.zeros(classes, dtype=np.int64),
        entropies=xlogy(weights, weights) / math.log(2),
        columns=np.arange(width),
        constant=np.empty(width, dtype=np.int64),
        random=np.array([random_word or 1], dtype=np.int64),
        pending=np.empty((min(len(order), rules.depth) + 2, 5), dtype=np.int64),
    )


@_compiled
def _draw(state: np.ndarray, low: int, high: int) -> int:
    """scikit-learn's xorshift generator."""
    word = state[0]
    word ^= (word << 13) & _LOW_HALF
    word ^= word >> 17
    word ^= (word << 5) & _LOW_HALF
    state[0] = word
    return low + int(np.uint32(word & 0x7FFFFFFF) % np.uint32(high - low))


@_compiled
def _impurity(counts: np.ndarray, weight: float, entropy: bool) -> float:
    total = 0.0
    for at in range(len(counts)):
        count = float(counts[at])
        if not entropy:
            total += count * count
        elif count > 0:
            total -= count / weight * (math.log(count / weight) / math.log(2.0))
    return total if entropy else 1.0 - total / (weight * weight)


@_compiled
def _tally(ranks: np.ndarray, distinct: int, rows: np.ndarray, space: Any) -> None:
    tallies, labels, loads = space.tallies, space.labels, space.loads
    classes, few = np.uint64(len(space.total)), np.uint64(0)
    for at in range(len(rows)):
        rank = np.uint64(ranks[rows[at]])
        tallies[rank * classes + labels[at]] += loads[at]
        bit = _ONE << (rank & np.uint64(63))
        if distinct <= 64:
            few |= bit
        else:
            word = rank >> np.uint64(6)
            space.marks[word] |= bit
            space.marked[word >> np.uint64(6)] |= _ONE << (word & np.uint64(63))
    if distinct <= 64:
        space.marks[0], space.marked[0] = few, _ONE


@_compiled
def _may_beat(best: float, left: int, right: int, entropy: bool, space: Any) -> bool:
    """Rules out nearly every cut, with neither a division nor a logarithm."""
    bar, on_left, on_right = best - 1e-9 * (left + right), 0.0, 0.0
    for label in range(len(space.total)):
        a, b = space.left[label], space.total[label] - space.left[label]
        on_left += space.entropies[np.uint64(a)] if entropy else a * a
        on_right += space.entropies[np.uint64(b)] if entropy else b * b
    if entropy:
        return on_left + on_right - space.entropies[left] - space.entropies[right] >= bar
    return on_left * right + on_right * left >= (bar + left + right) * (left * right)


@_compiled
def _merit(left: int, right: int, entropy: bool, space: Any) -> float:
    """The "proxy improvement" of a cut with so much weight on each side."""
    for label in range(len(space.total)):
        space.right[label] = space.total[label] - space.left[label]
    on_left = _impurity(space.left, float(left), entropy)
    return -right * _impurity(space.right, float(right), entropy) - left * on_left


@_compiled
def _scan(
    values: np.ndarray, rows: int, weight: int, rules: Any, space: Any, best: float
) -> tuple[bool, float, int, int]:
    """Empty the tallies. Gives whether the column varies, and the merit of its best cut with the
    ranks on either side, if that beats `best`."""
    classes, passed, first, last, below, above = len(space.total), 0, -1, -1, -1, -1
    for label in range(classes):
        space.left[label] = 0
    for group in range(len(values) // 4096 + 1):
        words, space.marked[group] = space.marked[group], 0
        while words:
            word = group * 64 + int(np.int64(_lowest_bit(words)))
            words &= words - _ONE
            bits, space.marks[word] = space.marks[word], 0
            while bits:
                rank = word * 64 + int(np.int64(_lowest_bit(bits)))
                bits &= bits - _ONE
                count, left = passed & _LOW_HALF, passed >> _HALF
                if last < 0:
                    first = rank
                elif (
                    values[rank] > values[last] + _SAME_VALUE
                    and min(count, rows - count) >= rules.leaf
                    and min(left, weight - left) >= rules.lightest
                    and _may_beat(best, left, weight - left, rules.entropy, space)
                ):
                    merit = _merit(left, weight - left, rules.entropy, space)
                    if merit > best:
                        best, below, above = merit, last, rank
                for label in range(classes):
                    place = np.uint64(rank * classes + label)
                    tally, space.tallies[place] = space.tallies[place], 0
                    passed += tally
                    space.left[label] += tally >> _HALF
                last = rank
    return values[last] > values[first] + _SAME_VALUE, best, below, above


@_compiled
def _choose(
    X: Any, rows: np.ndarray, weight: int, known: int, rules: Any, space: Any
) -> tuple[int, int, int, int]:
    """scikit-learn's `node_split_best`, given how many columns are known to be constant. Gives the
    column or -1, the ranks on either side of the cut, and the new number of constant columns."""
    columns, untried = space.columns, len(space.columns)
    best, chosen, below, above = -np.inf, -1, -1, -1
    visited = drawn = found = 0
    while untried > known + found and (visited < rules.columns or visited <= found + drawn):
        visited += 1
        at = _draw(space.random, drawn, untried - found)
        if at < known:
            columns[drawn], columns[at] = columns[at], columns[drawn]
            drawn += 1
            continue
        at += found
        column = columns[at]
        values = X.values[X.starts[column] : X.starts[column + 1]]
        _tally(X.ranks[column], len(values), rows, space)
        varies, best, low, high = _scan(values, len(rows), weight, rules, space, best)
        if low >= 0:
            chosen, below, above = column, low, high
        if varies:
            untried -= 1
            columns[at], columns[untried] = columns[untried], column
        else:
            columns[at], columns[known + found] = columns[known + found], column
            found += 1
    for at in range(known):
        columns[at] = space.constant[at]
    for at in range(known, known + found):
        space.constant[at] = columns[at]
    return chosen, below, above, known + found


@_compiled
def _enter(rows: np.ndarray, y: np.ndarray, counts: np.ndarray, space: Any) -> int:
    """Lay out a node's labels and tallies. Gives its weight."""
    weight = 0
    for label in range(len(space.total)):
        space.total[label] = 0
    for at in range(len(rows)):
        label, count = y[rows[at]], counts[rows[at]]
        space.labels[at], space.loads[at] = label, count << _HALF | 1
        space.total[label] += count
        weight += count
    return weight


@_compiled
def _partition(ranks: np.ndarray, below: int, rows: np.ndarray, space: Any) -> tuple[int, int]:
    """Move the rows up to a rank to the front, in order. Gives their number and weight."""
    kept = weight = 0
    for label in range(len(space.total)):
        space.left[label] = 0
    for at in range(len(rows)):
        row = rows[at]
        goes_left = 1 if ranks[row] <= below else 0
        rows[kept] = space.spare[at - kept] = row
        kept += goes_left
        space.left[space.labels[at]] += goes_left * (space.loads[at] >> _HALF)
    for at in range(kept, len(rows)):
        rows[at] = space.spare[at - kept]
    for label in range(len(space.total)):
        space.right[label] = space.total[label] - space.left[label]
        weight += space.left[label]
    return kept, weight


@_compiled
def _gain(node: Any, left: float, whole: float, entropy: bool, space: Any) -> float:
    weight = node.weighted_n_node_samples
    on_right = (weight - left) / weight * _impurity(space.right, weight - left, entropy)
    on_left = left / weight * _impurity(space.left, left, entropy)
    return weight / whole * (node.impurity - on_right - on_left)


@_compiled
def _push(entry: np.ndarray, start: int, end: int, depth: int, right_of: int, known: int) -> None:
    entry[0], entry[1], entry[2], entry[3], entry[4] = start, end, depth, right_of, known


@numba.njit(cache=True, **_OPTIONS)
def _build(
    X: Any, y: np.ndarray, counts: np.ndarray, rules: Any, space: Any, nodes: Any, values: Any
) -> tuple[Any, Any]:
    """scikit-learn's `DepthFirstTreeBuilder`. Gives the number of nodes and the depth."""
    size = deepest = top = np.int64(0)
    _push(space.pending[0], top, len(space.order), top, top - 1, top)
    while top >= 0:
        start, end, depth, right_of, known = space.pending[top]
        rows, node = space.order[start:end], nodes[size]
        if right_of >= 0:
            nodes[right_of].right_child = size
        weight = _enter(rows, y, counts, space)
        node.impurity = _impurity(space.total, float(weight), rules.entropy)
        node.n_node_samples, node.weighted_n_node_samples = len(rows), weight
        node.left_child = node.right_child = TREE_LEAF
        node.feature, node.threshold = TREE_UNDEFINED, TREE_UNDEFINED
        for label in range(len(space.total)):
            values[size, 0, label] = space.total[label] / weight
        size, deepest, top = size + 1, max(deepest, depth), top - 1
        small = len(rows) < rules.split or weight < 2 * rules.lightest
        if small or depth >= rules.depth or node.impurity <= _EPSILON:
            continue
        column, below, above, known = _choose(X, rows, weight, known, rules, space)
        if column < 0:
            continue
        kept, left = _partition(X.ranks[column], below, rows, space)
        gain = _gain(node, float(left), nodes[0].weighted_n_node_samples, rules.entropy, space)
        if gain + _EPSILON < rules.least_gain:
            continue
        distinct = X.values[X.starts[column] :]
        node.feature, node.threshold = column, distinct[below] / 2.0 + distinct[above] / 2.0
        node.left_child, node.missing_go_to_left = size, 2 * kept > len(rows)
        _push(space.pending[top + 1], start + kept, end, depth + 1, size - 1, known)
        _push(space.pending[top + 2], start, start + kept, depth + 1, np.int64(-1), known)
        top += 2
    return size, deepest
