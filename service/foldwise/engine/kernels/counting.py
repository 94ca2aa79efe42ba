"""scikit-learn's classification trees, node for node, by counting rows instead of sorting them.

scikit-learn sorts a node's rows by every column that it tries. With whole-number weights its sums
do not depend on the order of the rows, so a tally under each value's rank gives the same
impurities to the bit. Columns are drawn from the same generator in the same order, which settles
ties the same way.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe import numbers
from scipy.special import xlogy
from sklearn.tree import DecisionTreeClassifier

from foldwise.engine.kernels.cart import (
    EPSILON,
    LEAF,
    SAME_VALUE,
    UNDEFINED,
    Ranked,
    as_tree,
    column_tried,
    columns_done,
    empty_nodes,
    first_search,
    next_column,
    require_same_tree,
)
from foldwise.engine.kernels.jit import entry_point, inlined

_HALF, _LOW_HALF = 32, 0xFFFFFFFF  # a tally has rows in its low half and weight in its high half
_ONE = np.uint64(1)
_lowest_bit: Any = numbers.trailing_zeros


class TreeParameters(NamedTuple):
    """A tree's parameters, in rows and whole numbers where they could be fractions."""

    entropy: bool
    max_features: int
    max_depth: int
    min_samples_split: int
    min_samples_leaf: int
    min_weight_leaf: float
    min_impurity_decrease: float


class _Workspace(NamedTuple):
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
    X: Ranked,
    y: np.ndarray,
    classes: int,
    counts: np.ndarray,
    params: TreeParameters,
    random_word: int,
) -> Any:
    """The tree on rows that are each counted so many times."""
    space = _space(X, classes, counts, params, random_word)
    nodes = empty_nodes(len(space.order), params.max_depth)
    values = np.empty((len(nodes), 1, classes))
    size, depth = _build(X, y, counts, params, space, nodes, values)
    return as_tree(len(X.ranks), depth, nodes[:size], values[:size])


def self_check() -> None:
    """Raise unless small trees are scikit-learn's, node for node. This compiles `_build`."""
    random = np.random.default_rng(0)
    X, y = random.integers(6, size=(40, 4)).astype(np.float32), random.integers(3, size=40)
    counts = random.integers(3, size=40)
    word = np.random.RandomState(0).randint(0, np.iinfo(np.int32).max)
    for criterion in ("gini", "entropy"):
        stock = DecisionTreeClassifier(criterion=criterion, max_features=2, random_state=0)
        params = TreeParameters(criterion == "entropy", 2, len(X), 2, 1, 0.0, 0.0)
        found = grow(Ranked.of(X), y.astype(np.uint32), 3, counts, params, word)
        require_same_tree(found, stock.fit(X, y, sample_weight=counts).tree_)


def _space(
    X: Ranked, classes: int, counts: np.ndarray, params: TreeParameters, random_word: int
) -> _Workspace:
    order = counts.nonzero()[0].astype(np.uint32)
    ranks, width = int((X.starts[1:] - X.starts[:-1]).max()), len(X.ranks)
    weights = np.arange(counts.sum() + 1 if params.entropy else 0, dtype=np.float64)
    return _Workspace(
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
        pending=np.empty((min(len(order), params.max_depth) + 2, 5), dtype=np.int64),
    )


@inlined
def _impurity(counts: np.ndarray, weight: float, entropy: bool) -> float:
    """scikit-learn's `Gini` or `Entropy` of a node, with the classes added in its order."""
    total = 0.0
    for at in range(len(counts)):
        count = float(counts[at])
        if not entropy:
            total += count * count
        elif count > 0:
            total -= count / weight * (math.log(count / weight) / math.log(2.0))
    return total if entropy else 1.0 - total / (weight * weight)


@inlined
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


@inlined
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


@inlined
def _proxy_improvement(left: int, right: int, entropy: bool, space: Any) -> float:
    """scikit-learn's `proxy_impurity_improvement` of a cut with so much weight on each side."""
    for label in range(len(space.total)):
        space.right[label] = space.total[label] - space.left[label]
    on_left = _impurity(space.left, float(left), entropy)
    return -right * _impurity(space.right, float(right), entropy) - left * on_left


@inlined
def _scan(
    values: np.ndarray, rows: int, weight: int, params: Any, space: Any, best: float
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
                    values[rank] > values[last] + SAME_VALUE
                    and min(count, rows - count) >= params.min_samples_leaf
                    and min(left, weight - left) >= params.min_weight_leaf
                    and _may_beat(best, left, weight - left, params.entropy, space)
                ):
                    merit = _proxy_improvement(left, weight - left, params.entropy, space)
                    if merit > best:
                        best, below, above = merit, last, rank
                for label in range(classes):
                    place = np.uint64(rank * classes + label)
                    tally, space.tallies[place] = space.tallies[place], 0
                    passed += tally
                    space.left[label] += tally >> _HALF
                last = rank
    return values[last] > values[first] + SAME_VALUE, best, below, above


@inlined
def _choose(
    X: Any, rows: np.ndarray, weight: int, known: int, params: Any, space: Any
) -> tuple[int, int, int, int]:
    """scikit-learn's `node_split_best`, given how many columns are known to be constant. Gives the
    column or -1, the ranks on either side of the cut, and the new number of constant columns."""
    best, chosen, below, above, search = -np.inf, -1, -1, -1, first_search(space)
    while True:
        at, search = next_column(search, known, params.max_features, space)
        if at < 0:
            return chosen, below, above, columns_done(search, known, space)
        column = space.columns[at]
        values = X.values[X.starts[column] : X.starts[column + 1]]
        _tally(X.ranks[column], len(values), rows, space)
        varies, best, low, high = _scan(values, len(rows), weight, params, space, best)
        if low >= 0:
            chosen, below, above = column, low, high
        search = column_tried(search, at, varies, known, space)


@inlined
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


@inlined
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


@inlined
def _improvement(node: Any, left: float, whole: float, entropy: bool, space: Any) -> float:
    """scikit-learn's `impurity_improvement`, which `min_impurity_decrease` is compared with."""
    weight = node.weighted_n_node_samples
    on_right = (weight - left) / weight * _impurity(space.right, weight - left, entropy)
    on_left = left / weight * _impurity(space.left, left, entropy)
    return weight / whole * (node.impurity - on_right - on_left)


@inlined
def _push(entry: np.ndarray, start: int, end: int, depth: int, right_of: int, known: int) -> None:
    entry[0], entry[1], entry[2], entry[3], entry[4] = start, end, depth, right_of, known


@entry_point
def _build(
    X: Any, y: np.ndarray, counts: np.ndarray, params: Any, space: Any, nodes: Any, values: Any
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
        node.impurity = _impurity(space.total, float(weight), params.entropy)
        node.n_node_samples, node.weighted_n_node_samples = len(rows), weight
        node.left_child = node.right_child = LEAF
        node.feature, node.threshold = UNDEFINED, UNDEFINED
        for label in range(len(space.total)):
            values[size, 0, label] = space.total[label] / weight
        size, deepest, top = size + 1, max(deepest, depth), top - 1
        small = len(rows) < params.min_samples_split or weight < 2 * params.min_weight_leaf
        if small or depth >= params.max_depth or node.impurity <= EPSILON:
            continue
        column, below, above, known = _choose(X, rows, weight, known, params, space)
        if column < 0:
            continue
        kept, left = _partition(X.ranks[column], below, rows, space)
        gain = _improvement(
            node, float(left), nodes[0].weighted_n_node_samples, params.entropy, space
        )
        if gain + EPSILON < params.min_impurity_decrease:
            continue
        distinct = X.values[X.starts[column] :]
        node.feature, node.threshold = column, distinct[below] / 2.0 + distinct[above] / 2.0
        node.left_child, node.missing_go_to_left = size, 2 * kept > len(rows)
        _push(space.pending[top + 1], start + kept, end, depth + 1, size - 1, known)
        _push(space.pending[top + 2], start, start + kept, depth + 1, np.int64(-1), known)
        top += 2
    return size, deepest
