"""scikit-learn's classification trees, node for node, by counting rows instead of sorting them.

scikit-learn sorts a node's rows by every column that it tries. With whole-number weights its sums
do not depend on the order of the rows, so a tally under each value's rank gives the same
impurities to the bit. Columns are drawn from the same generator in the same order, which settles
ties the same way.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import xlogy
from sklearn.tree import DecisionTreeClassifier

from foldwise.engine.kernels.cart import (
    EPSILON,
    SAME_VALUE,
    Ranked,
    as_tree,
    column_tried,
    columns_done,
    empty_nodes,
    first_search,
    next_column,
    require_same_tree,
)
from foldwise.engine.kernels.intrinsics import lowest_bit, offset, pointer
from foldwise.engine.kernels.jit import entry_point, inlined
from foldwise.engine.kernels.node_order import (
    add_as_leaf,
    node_queues,
    queue_children,
    queue_root,
    take_best_split,
)
from foldwise.engine.kernels.partitioning import PADDING, mark_keys_above
from foldwise.engine.kernels.random_cuts import draw_cut, list_smaller_side
from foldwise.engine.kernels.row_lists import move_left
from foldwise.engine.kernels.two_valued import NOT_LISTED, RareValues, tally_both, tally_rare

_HALF, _LOW_HALF = 32, 0xFFFFFFFF  # a tally has rows in its low half and weight in its high half


class TreeParameters(NamedTuple):
    """A tree's parameters, in rows and whole numbers where they could be fractions."""

    entropy: bool
    max_features: int
    max_depth: int
    min_samples_split: int
    min_samples_leaf: int
    min_weight_leaf: float
    min_impurity_decrease: float
    random_cuts: bool = False


class _Workspace(NamedTuple):
    """The arrays that one tree is grown in."""

    order: np.ndarray  # the rows in use, each node's together
    labels: np.ndarray  # of the current node's rows
    loads: np.ndarray  # their tallies
    spare: np.ndarray
    goes_left: np.ndarray
    tallies: np.ndarray  # by rank and class
    marks: np.ndarray  # a bit for each rank with a tally
    marked: np.ndarray  # a bit for each word of marks
    rare_tallies: np.ndarray  # by two-valued column and class
    places: np.ndarray  # for a random cut: the rows' ranks, then the positions on its smaller side
    sides: np.ndarray  # a bit for each row above that cut
    whole: np.ndarray  # the node's tally by class
    present: np.ndarray  # each class's place among those that the node has
    total: np.ndarray  # weight by class: of the node,
    left: np.ndarray  # and on each side of a cut
    right: np.ndarray
    entropies: np.ndarray  # n log2 n
    columns: np.ndarray  # scikit-learn's `features` and `constant_features`
    constant: np.ndarray
    random: np.ndarray
    pending: np.ndarray  # as `node_order` describes
    heap: np.ndarray


def grow(
    X: Ranked,
    rare: RareValues,
    y: np.ndarray,
    classes: int,
    counts: np.ndarray,
    params: TreeParameters,
    max_leaves: int | None,
    random_word: int,
) -> Any:
    """The tree on rows that are each counted so many times."""
    space = _space(X, classes, counts, params, max_leaves, random_word)
    nodes = empty_nodes(len(space.order), params.max_depth)
    values = np.empty((len(nodes), 1, classes))
    size, depth = _build(X, rare, y, counts, params, space, nodes, values)
    return as_tree(len(X.ranks), depth, nodes[:size], values[:size])


def self_check() -> None:
    """Raise unless small trees are scikit-learn's, node for node. This compiles `_build`."""
    random = np.random.default_rng(0)
    X, y = random.integers(6, size=(60, 4)).astype(np.float32), random.integers(3, size=60)
    X[:, 2:] = X[:, 2:] > [0, 4]
    counts, ranked = random.integers(3, size=60), Ranked.of(X)
    rare = RareValues.of(ranked, X.shape[1])
    word = np.random.RandomState(0).randint(0, np.iinfo(np.int32).max)
    for criterion, splitter, leaves in (
        ("gini", "best", None),
        ("entropy", "best", 50),  # enough for splits of equal gain
        ("gini", "random", None),
    ):
        stock = DecisionTreeClassifier(
            criterion=criterion,
            splitter=splitter,
            max_features=2,
            max_leaf_nodes=leaves,
            random_state=0,
        )
        params = TreeParameters(
            criterion == "entropy", 2, len(X), 2, 1, 0.0, 0.0, splitter == "random"
        )
        found = grow(ranked, rare, y.astype(np.uint32), 3, counts, params, leaves, word)
        require_same_tree(found, stock.fit(X, y, sample_weight=counts).tree_)


def _space(
    X: Ranked,
    classes: int,
    counts: np.ndarray,
    params: TreeParameters,
    max_leaves: int | None,
    random_word: int,
) -> _Workspace:
    order = counts.nonzero()[0].astype(np.uint32)
    ranks, width = int((X.starts[1:] - X.starts[:-1]).max()), len(X.ranks)
    weights = np.arange(counts.sum() + 1 if params.entropy else 0, dtype=np.float64)
    return _Workspace(
        order,
        np.empty_like(order),
        np.empty(len(order), dtype=np.int64),
        np.empty_like(order),
        np.empty(len(order), dtype=np.uint8),
        np.zeros(ranks * classes, dtype=np.int64),
        np.zeros(ranks // 64 + 1, dtype=np.int64),
        np.zeros(ranks // 4096 + 1, dtype=np.int64),
        rare_tallies=np.empty(width * classes, dtype=np.int64),
        places=np.zeros(len(order) + PADDING, dtype=np.int64),
        sides=np.empty(len(order) // 64 + 1, dtype=np.int64),
        whole=np.empty(classes, dtype=np.int64),
        present=np.empty(classes, dtype=np.int64),
        total=np.zeros(classes, dtype=np.int64),
        left=np.zeros(classes, dtype=np.int64),
        right=np.zeros(classes, dtype=np.int64),
        entropies=xlogy(weights, weights) / math.log(2),
        columns=np.arange(width),
        constant=np.empty(width, dtype=np.int64),
        random=np.array([random_word or 1], dtype=np.int64),
        **node_queues(len(order), params.max_depth, max_leaves),
    )


@inlined
def _impurity(counts: np.ndarray, classes: int, weight: float, entropy: bool) -> float:
    """scikit-learn's `Gini` or `Entropy` of a node, with the classes added in its order."""
    total = 0.0
    for at in range(classes):
        count = float(pointer(counts)[at])
        if not entropy:
            total += count * count
        elif count > 0:
            total -= count / weight * (math.log(count / weight) / math.log(2.0))
    return total if entropy else 1.0 - total / (weight * weight)


@inlined
def _tally(ranks: Any, distinct: int, rows: np.ndarray, classes: int, space: Any) -> None:
    tallies, labels, loads = pointer(space.tallies), pointer(space.labels), pointer(space.loads)
    marks, marked, few = pointer(space.marks), pointer(space.marked), 0
    own = pointer(space.spare)
    # Gathering first keeps these reads from waiting for the writes; see `sums.accumulate`.
    for at in range(len(rows)):
        own[at] = ranks[rows[at]]
    for at in range(len(rows)):
        rank = int(np.int64(own[at]))
        tallies[rank * classes + labels[at]] += loads[at]
        if distinct <= 64:
            few |= 1 << rank
            continue
        marks[rank >> 6] |= 1 << (rank & 63)
        if distinct <= 4096:
            few |= 1 << (rank >> 6)
        else:
            marked[rank >> 12] |= 1 << (rank >> 6 & 63)
    if distinct <= 64:
        marks[0], marked[0] = few, 1
    elif distinct <= 4096:
        marked[0] = few


@inlined
def _pass_rank(tallies: Any, classes: int, entropy: bool, space: Any) -> tuple[int, float, float]:
    """Move one rank's tallies to the left of the cut. Gives their sum, and for each side the sum
    over classes of n log2 n or of n squared."""
    left, total, entropies = pointer(space.left), pointer(space.total), pointer(space.entropies)
    moved, squares_left, squares_right, on_left, on_right = 0, 0, 0, 0.0, 0.0
    for label in range(classes):
        tally, tallies[label] = tallies[label], 0
        moved += tally
        a = left[label] = left[label] + (tally >> _HALF)
        b = total[label] - a
        if entropy:
            on_left, on_right = on_left + entropies[a], on_right + entropies[b]
        else:
            squares_left, squares_right = squares_left + a * a, squares_right + b * b
    if entropy:
        return moved, on_left, on_right
    return moved, float(squares_left), float(squares_right)


@inlined
def _may_beat(best: float, left: int, right: int, sums: Any, entropy: bool, space: Any) -> bool:
    """Rules out nearly every cut, with neither a division nor a logarithm."""
    bar, entropies = best - 1e-9 * (left + right), pointer(space.entropies)
    if entropy:
        return sums[0] + sums[1] - entropies[left] - entropies[right] >= bar
    return sums[0] * right + sums[1] * left >= (bar + left + right) * (left * right)


@inlined
def _proxy_improvement(left: int, right: int, classes: int, entropy: bool, space: Any) -> float:
    """scikit-learn's `proxy_impurity_improvement` of a cut with so much weight on each side."""
    for label in range(classes):
        space.right[label] = space.total[label] - space.left[label]
    on_left = _impurity(space.left, classes, float(left), entropy)
    return -right * _impurity(space.right, classes, float(right), entropy) - left * on_left


@inlined
def _scan(
    values: Any, distinct: int, sizes: Any, params: Any, space: Any, best: float
) -> tuple[bool, float, int, int]:
    """Empty the tallies. Gives whether the column varies, and the merit of its best cut with the
    ranks on either side, if that beats `best`. `sizes` are the node's rows, weight and classes."""
    (rows, weight, classes), entropy, sums = sizes, params.entropy, (0.0, 0.0)
    passed, first, last, below, above = 0, -1, -1, -1, -1
    marks, marked = pointer(space.marks), pointer(space.marked)
    for label in range(classes):
        space.left[label] = 0
    for group in range(distinct // 4096 + 1):
        words, marked[group] = marked[group], 0
        while words:
            word = group * 64 + lowest_bit(words)
            words ^= 1 << (word & 63)
            bits, marks[word] = marks[word], 0
            while bits:
                rank = word * 64 + lowest_bit(bits)
                bits ^= 1 << (rank & 63)
                count, left = passed & _LOW_HALF, passed >> _HALF
                if last < 0:
                    first = rank
                elif (
                    _may_beat(best, left, weight - left, sums, entropy, space)
                    and values[rank] > values[last] + SAME_VALUE
                    and min(count, rows - count) >= params.min_samples_leaf
                    and min(left, weight - left) >= params.min_weight_leaf
                ):
                    merit = _proxy_improvement(left, weight - left, classes, entropy, space)
                    if merit > best:
                        best, below, above = merit, last, rank
                own = offset(pointer(space.tallies), rank * classes)
                moved, on_left, on_right = _pass_rank(own, classes, entropy, space)
                passed, sums, last = passed + moved, (on_left, on_right), rank
    return values[last] > values[first] + SAME_VALUE, best, below, above


@inlined
def _choose(
    X: Any, rare: Any, rows: np.ndarray, sizes: Any, known: int, params: Any, space: Any
) -> tuple[int, int, float, int]:
    """scikit-learn's `node_split_best`, given how many columns are known to be constant. Gives the
    column or -1, the last rank on the left, the threshold, and the new number of constant ones."""
    best, chosen, below, threshold, search = -np.inf, -1, -1, 0.0, first_search(space)
    classes, starts = sizes[2], pointer(X.starts)
    tally_rare(rare, rows, classes, space)
    while True:
        at, search = next_column(search, known, params.max_features, space)
        if at < 0:
            return chosen, below, threshold, columns_done(search, known, space)
        column, varies = pointer(space.columns)[at], True
        distinct, rare_rank = starts[column + 1] - starts[column], pointer(rare.ranks)[column]
        if rare_rank == NOT_LISTED:
            _tally(pointer(X.ranks[column]), distinct, rows, classes, space)
        else:
            varies = tally_both(column, rare_rank, classes, space)
        if varies:
            values = offset(pointer(X.values), starts[column])
            varies, best, low, high = _scan(values, distinct, sizes, params, space, best)
            if low >= 0:
                chosen, below, threshold = column, low, values[low] / 2.0 + values[high] / 2.0
        search = column_tried(search, at, varies, known, space)


@inlined
def _choose_at_random(
    X: Any, rows: np.ndarray, sizes: Any, known: int, params: Any, space: Any
) -> tuple[int, int, float, int]:
    """`_choose` for extra trees: scikit-learn's `node_split_random`."""
    best, chosen, below, threshold, search = -np.inf, -1, -1, 0.0, first_search(space)
    (count, weight, classes), own, tallies = sizes, pointer(space.places), pointer(space.tallies)
    labels, loads, marks = pointer(space.labels), pointer(space.loads), pointer(space.sides)
    while True:
        at, search = next_column(search, known, params.max_features, space)
        if at < 0:
            return chosen, below, threshold, columns_done(search, known, space)
        column = pointer(space.columns)[at]
        ranks, values = pointer(X.ranks[column]), offset(pointer(X.values), X.starts[column])
        rank, drawn = draw_cut(ranks, values, pointer(rows), count, own, space.random)
        search = column_tried(search, at, rank >= 0, known, space)
        if rank < 0:
            continue
        above = mark_keys_above(rank, own, count, marks)
        for place in range(list_smaller_side(marks, count, above, own)):
            tallies[labels[own[place]]] += loads[own[place]]
        for label in range(classes):
            space.left[label] = 0
            if 2 * above < count:
                tallies[label] = space.whole[label] - tallies[label]
        passed, on_left, on_right = _pass_rank(tallies, classes, params.entropy, space)
        kept, left = passed & _LOW_HALF, passed >> _HALF
        if (
            _may_beat(best, left, weight - left, (on_left, on_right), params.entropy, space)
            and min(kept, count - kept) >= params.min_samples_leaf
            and min(left, weight - left) >= params.min_weight_leaf
        ):
            merit = _proxy_improvement(left, weight - left, classes, params.entropy, space)
            if merit > best:
                best, chosen, below, threshold = merit, column, rank, drawn


@inlined
def _enter(rows: np.ndarray, y: np.ndarray, counts: np.ndarray, space: Any) -> int:
    """Lay out a node's labels and tallies. Gives its weight."""
    weight = 0
    for label in range(len(space.total)):
        space.whole[label] = 0
    for at in range(len(rows)):
        space.labels[at], space.loads[at] = y[rows[at]], counts[rows[at]] << _HALF | 1
    for at in range(len(rows)):
        space.whole[space.labels[at]] += space.loads[at]
    for label in range(len(space.total)):
        space.total[label] = space.whole[label] >> _HALF
        weight += space.total[label]
    return weight


@inlined
def _drop_absent_classes(rows: int, space: Any) -> int:
    """Renumber the node's classes, in order, and give their number. The others add only zeros."""
    whole, total, classes = pointer(space.whole), pointer(space.total), 0
    for label in range(len(space.total)):
        space.present[label], whole[classes], total[classes] = classes, whole[label], total[label]
        classes += whole[label] > 0
    if classes < len(space.total):
        for at in range(rows):
            space.labels[at] = space.present[space.labels[at]]
    return classes


@inlined
def _partition(
    ranks: np.ndarray, below: int, rows: np.ndarray, classes: int, space: Any
) -> tuple[int, int]:
    """Move the rows up to a rank to the front, in order. Gives their number and weight."""
    goes_left, weight = pointer(space.goes_left), 0
    for at in range(len(rows)):
        goes_left[at] = ranks[rows[at]] <= below
    kept = move_left(pointer(rows), goes_left, len(rows), pointer(space.spare))
    for label in range(classes):
        space.left[label] = 0
    for at in range(len(rows)):
        space.left[space.labels[at]] += goes_left[at] * (space.loads[at] >> _HALF)
    for label in range(classes):
        space.right[label] = space.total[label] - space.left[label]
        weight += space.left[label]
    return kept, weight


@inlined
def _improvement(
    node: Any, left: float, whole: float, classes: int, entropy: bool, space: Any
) -> float:
    """scikit-learn's `impurity_improvement`, which `min_impurity_decrease` is compared with."""
    weight = node.weighted_n_node_samples
    on_right = (weight - left) / weight * _impurity(space.right, classes, weight - left, entropy)
    on_left = left / weight * _impurity(space.left, classes, left, entropy)
    return weight / whole * (node.impurity - on_right - on_left)


@entry_point
def _build(
    X: Any, rare: Any, y: Any, counts: Any, params: Any, space: Any, nodes: Any, values: Any
) -> tuple[Any, Any]:
    """Gives the number of nodes and the depth."""
    size = deepest = top = waiting = np.int64(0)
    queue_root(len(space.order), space)
    while True:
        if top < 0:
            top, waiting, _ = take_best_split(nodes, size, waiting, space)
            if top < 0:
                return size, deepest
        entry, node = space.pending[top], nodes[size]
        rows, depth = space.order[entry.start : entry.start + entry.count], entry.depth
        weight = _enter(rows, y, counts, space)
        add_as_leaf(nodes, size, entry, weight)
        node.impurity = _impurity(space.total, len(space.total), float(weight), params.entropy)
        for label in range(len(space.total)):
            values[size, 0, label] = space.total[label] / weight
        size, deepest, top = size + 1, max(deepest, depth), top - 1
        small = len(rows) < params.min_samples_split or weight < 2 * params.min_weight_leaf
        if small or depth >= params.max_depth or node.impurity <= EPSILON:
            continue
        classes = _drop_absent_classes(len(rows), space)
        sizes = len(rows), weight, classes
        column, below, threshold, known = (
            _choose_at_random(X, rows, sizes, entry.known, params, space)
            if params.random_cuts
            else _choose(X, rare, rows, sizes, entry.known, params, space)
        )
        if column < 0:
            continue
        kept, left = _partition(X.ranks[column], below, rows, classes, space)
        whole = nodes[0].weighted_n_node_samples
        gain = _improvement(node, float(left), whole, classes, params.entropy, space)
        if gain + EPSILON >= params.min_impurity_decrease:
            split = column, threshold, kept, gain
            top = queue_children(nodes, size - 1, top, split, known, space)[0]
