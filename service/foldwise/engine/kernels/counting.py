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
    Ranked,
    as_tree,
    empty_nodes,
    require_same_tree,
)
from foldwise.engine.kernels.counting_splits import (
    HALF,
    class_impurity,
    find_random_split,
    find_split,
)
from foldwise.engine.kernels.intrinsics import pointer
from foldwise.engine.kernels.jit import entry_point, inlined
from foldwise.engine.kernels.node_order import (
    add_as_leaf,
    node_queues,
    queue_children,
    queue_root,
    take_best_split,
)
from foldwise.engine.kernels.partitioning import PADDING
from foldwise.engine.kernels.row_lists import move_left
from foldwise.engine.kernels.two_valued import RareValues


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
def _enter(rows: np.ndarray, y: np.ndarray, counts: np.ndarray, space: Any) -> int:
    """Lay out a node's labels and tallies. Gives its weight."""
    weight = 0
    for label in range(len(space.total)):
        space.whole[label] = 0
    for at in range(len(rows)):
        space.labels[at], space.loads[at] = y[rows[at]], counts[rows[at]] << HALF | 1
    for at in range(len(rows)):
        space.whole[space.labels[at]] += space.loads[at]
    for label in range(len(space.total)):
        space.total[label] = space.whole[label] >> HALF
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
        space.left[space.labels[at]] += goes_left[at] * (space.loads[at] >> HALF)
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
    on_right = (
        (weight - left) / weight * class_impurity(space.right, classes, weight - left, entropy)
    )
    on_left = left / weight * class_impurity(space.left, classes, left, entropy)
    return weight / whole * (node.impurity - on_right - on_left)


@entry_point
def _build(
    X: Any, rare: Any, y: Any, counts: Any, params: Any, space: Any, nodes: Any, values: Any
) -> tuple[Any, Any]:
    """Grow the tree into `nodes` and `values`. Gives the number of nodes and the depth."""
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
        node.impurity = class_impurity(space.total, len(space.total), float(weight), params.entropy)
        for label in range(len(space.total)):
            values[size, 0, label] = space.total[label] / weight
        size, deepest, top = size + 1, max(deepest, depth), top - 1
        small = len(rows) < params.min_samples_split or weight < 2 * params.min_weight_leaf
        if small or depth >= params.max_depth or node.impurity <= EPSILON:
            continue
        classes = _drop_absent_classes(len(rows), space)
        sizes = len(rows), weight, classes
        column, below, threshold, known = (
            find_random_split(X, rows, sizes, entry.known, params, space)
            if params.random_cuts
            else find_split(X, rare, rows, sizes, entry.known, params, space)
        )
        if column < 0:
            continue
        kept, left = _partition(X.ranks[column], below, rows, classes, space)
        whole = nodes[0].weighted_n_node_samples
        gain = _improvement(node, float(left), whole, classes, params.entropy, space)
        if gain + EPSILON >= params.min_impurity_decrease:
            split = column, threshold, kept, gain
            top = queue_children(nodes, size - 1, top, split, known, space)[0]
