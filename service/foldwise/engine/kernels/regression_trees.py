"""scikit-learn's squared-error regression trees (Breiman's CART), node for node, on ranked columns.

The last bits of a sum depend on the order of its rows, and they decide near ties. So a tree is
grown in one of three ways:

- in order: every sort and every sum is scikit-learn's. This is right for any targets.
- by tallies, where targets and weights are whole numbers, so that no sum rounds.
- by tallies, for its shape alone. Each cut that rounding could have let win is listed as a rival.
"""

from typing import Any, NamedTuple

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from foldwise.engine.kernels.cart import (
    EPSILON,
    Ranked,
    as_tree,
    empty_nodes,
    require_same_tree,
)
from foldwise.engine.kernels.intrinsics import offset, pointer
from foldwise.engine.kernels.introsort import SORT_SCRATCH
from foldwise.engine.kernels.jit import entry_point, inlined
from foldwise.engine.kernels.node_order import (
    add_as_leaf,
    node_queues,
    queue_children,
    queue_root,
    take_best_split,
)
from foldwise.engine.kernels.partitioning import PADDING, mark_ranks_above, send_back
from foldwise.engine.kernels.regression_splits import CUT, advance, find_random_split, find_split
from foldwise.engine.kernels.split_cache import new_cache
from foldwise.engine.kernels.sums import ROW_BITS, new_histograms, without_slots

_MOST_CLOSE_CUTS, _MOST_RIVALS = 64, 1024


class RegressionColumns(NamedTuple):
    """`Ranked`, with two more forms of the columns that have two values."""

    ranks: np.ndarray
    values: np.ndarray
    starts: np.ndarray
    ones: np.ndarray  # for each column, a bit for each row that has rank 1
    rarer: np.ndarray  # for each row, the columns where it has the rarer value; or nothing
    rarer_ranks: np.ndarray

    @classmethod
    def of(cls, X: Ranked, max_features: int) -> "RegressionColumns":
        """For trees that try so many columns at each node."""
        width, pairs = len(X.ranks), np.flatnonzero(np.diff(X.starts) == 2)
        rarer_ranks = np.zeros(width, dtype=np.int64)
        rarer_ranks[pairs] = X.ranks[pairs].mean(axis=1) < 0.5
        is_rarer = rarer_ranks[pairs] == X.ranks[pairs].T
        slots = np.where(is_rarer, pairs.astype(np.uint32), np.uint32(width))
        rarer = without_slots(slots, np.array(width), width)
        if rarer.shape[1] >= 2 * len(pairs) * max_features / width:  # a column at a time is quicker
            rarer = np.empty((0, 0), dtype=np.uint32)
        bits = np.pad(X.ranks == 1, ((0, 0), (0, -X.ranks.shape[1] % 64)))
        ones = np.packbits(bits, axis=1, bitorder="little").view(np.int64)
        return cls(*X, ones, rarer, rarer_ranks)


class RegressionParameters(NamedTuple):
    """A tree's parameters, in rows and whole numbers where they could be fractions."""

    max_features: int
    max_depth: int
    min_samples_split: int
    min_samples_leaf: int
    min_weight_leaf: float
    min_impurity_decrease: float
    ordered: bool = True
    shape_only: bool = False
    cached: bool = False  # only for whole numbers, and trees that try every column
    random_cuts: bool = False


class _RegressionWorkspace(NamedTuple):
    """The arrays that a tree is grown in."""

    products: np.ndarray  # by row: weight times target,
    weights: np.ndarray
    squares: np.ndarray  # and that product times the target
    sums: np.ndarray
    sum_weights: np.ndarray
    keys: np.ndarray  # the rows in use, each node's together
    groups: np.ndarray
    places: np.ndarray
    marks: np.ndarray
    scratch: np.ndarray
    tallies: np.ndarray  # by rank
    pairs: np.ndarray  # by column, for the rarer of its two values
    columns: np.ndarray  # scikit-learn's `features` and `constant_features`
    constant: np.ndarray
    random: np.ndarray
    pending: np.ndarray  # as `node_order` describes
    heap: np.ndarray
    close: np.ndarray  # the cuts of one node that came close to the best so far
    rivals: np.ndarray
    merits: np.ndarray  # of each column's cut in one node
    cache: np.ndarray
    row_codes: np.ndarray
    sample_code: np.ndarray


class GrownTree(NamedTuple):
    """A tree in its builder's arrays, which the next tree overwrites."""

    columns: int
    depth: int
    nodes: np.ndarray
    values: np.ndarray
    rivals: np.ndarray

    def copy(self) -> Any:
        """As scikit-learn's `Tree`."""
        return as_tree(self.columns, self.depth, self.nodes, self.values.reshape(-1, 1, 1))


class RegressionBuilder:
    """Grows trees on the same columns, one at a time."""

    def __init__(
        self, X: RegressionColumns, max_depth: int, max_leaves: int | None, cached: bool = False
    ) -> None:
        self._X, (width, rows) = X, X.ranks.shape
        self._codes, cached_rows = np.random.default_rng(0), rows * cached
        self._nodes = empty_nodes(rows, max_depth)
        self.most_nodes = len(self._nodes)
        self._values = np.empty(self.most_nodes)
        self._space = _RegressionWorkspace(
            products=np.empty(rows + 1),
            weights=np.empty(rows + 1),
            squares=np.empty(rows + 1),
            sums=np.empty(rows + 1),
            sum_weights=np.empty(rows + 1),
            keys=np.zeros(rows + PADDING, dtype=np.int64),
            groups=np.zeros(rows + PADDING, dtype=np.int64),
            places=np.zeros(rows + PADDING, dtype=np.int64),
            marks=np.empty(rows // 64 + 1, dtype=np.int64),
            scratch=np.empty(SORT_SCRATCH, dtype=np.int64),
            tallies=new_histograms(1, np.diff(X.starts).max())[0],
            pairs=new_histograms(1, width + X.rarer.shape[1])[0],
            columns=np.empty(width, dtype=np.int64),
            constant=np.empty(width, dtype=np.int64),
            random=np.empty(1, dtype=np.int64),
            **node_queues(rows, max_depth, max_leaves),
            close=np.empty(_MOST_CLOSE_CUTS, dtype=CUT),
            rivals=np.empty(_MOST_RIVALS, dtype=CUT),
            merits=np.empty(width),
            cache=new_cache(cached_rows, width),
            row_codes=self._codes.integers(-(2**63), 2**63, cached_rows),
            sample_code=np.zeros(1, dtype=np.int64),
        )

    def forget(self) -> None:
        """Empty the cache of cuts, as must be done whenever the targets or weights change."""
        self._space.sample_code[0] = self._codes.integers(-(2**63), 2**63)

    def grow(
        self, y: np.ndarray, weights: np.ndarray, random_word: int, params: RegressionParameters
    ) -> GrownTree | None:
        """The tree, or None if only its shape was asked for and rounding could change that."""
        space = self._space
        space.random[0], space.weights[:-1], space.squares[:-1] = random_word or 1, weights, y
        size, depth, rivals = _build(self._X, params, space, self._nodes, self._values)
        nodes, values = self._nodes[:size], self._values[:size]
        tree = GrownTree(len(space.columns), depth, nodes, values, space.rivals[:rivals])
        return tree if size else None


def self_check() -> None:
    """Raise unless small trees are scikit-learn's, node for node. This compiles `_build`."""
    random = np.random.default_rng(0)
    X = np.floor(random.random((300, 6)) ** 2 * [2, 2, 3, 9, 50, 900]).astype(np.float32)
    y, weights = random.normal(size=300) * 9, random.integers(3, size=300)
    columns = RegressionColumns.of(Ranked.of(X), 5)
    word = np.random.RandomState(0).randint(0, np.iinfo(np.int32).max)
    for ordered, splitter, leaves in (
        (True, "best", None),
        (False, "best", 150),  # enough for splits of equal gain
        (True, "random", None),
    ):
        targets, builder = y if ordered else y.round(), RegressionBuilder(columns, 300, leaves)
        stock = DecisionTreeRegressor(
            splitter=splitter, max_features=5, max_leaf_nodes=leaves, random_state=0
        )
        params = RegressionParameters(
            5, 300, 2, 1, 0.0, 0.0, ordered, random_cuts=splitter == "random"
        )
        grown = builder.grow(targets, weights, word, params)
        require_same_tree(grown and grown.copy(), stock.fit(X, targets, weights).tree_)


@inlined
def _start_tree(rows: int, space: Any) -> int:
    """The targets come in `squares`. Gives the number of rows that have any weight."""
    products, weights, squares = (
        pointer(space.products),
        pointer(space.weights),
        pointer(space.squares),
    )
    keys, count = pointer(space.keys), 0
    for row in range(rows):
        products[row] = weights[row] * squares[row]
        squares[row] *= products[row]
    for row in range(rows):
        weight, keys[count] = weights[row], row
        count += weight != 0
    for column in range(len(space.columns)):
        space.columns[column] = column
    return count


@inlined
def _sum_rows(keys: Any, count: int, space: Any) -> tuple[float, float, float]:
    products, weights, squares = (
        pointer(space.products),
        pointer(space.weights),
        pointer(space.squares),
    )
    total = weight = squared = 0.0
    for at in range(count):
        row = keys[at] & ROW_BITS
        total, weight, squared = (
            total + products[row],
            weight + weights[row],
            squared + squares[row],
        )
    return total, weight, squared


@inlined
def _variance(total: float, weight: float, squared: float) -> float:
    return squared / weight - (total / weight) * (total / weight)


@inlined
def _rounding_error(keys: Any, count: int, weight: float, space: Any) -> float:
    """More than the order of the rows can change a cut's merit, or any sum of squares, by."""
    squares, weights, largest = pointer(space.squares), pointer(space.weights), 1e-300
    for at in range(count):
        row = keys[at] & ROW_BITS
        if squares[row] > largest * weights[row]:
            largest = squares[row] / weights[row]
    return 16 * EPSILON * (count + 4) * weight * largest


@inlined
def _keep_rivals(close: int, node: int, slack: float, kept: int, space: Any) -> int:
    """Add a node's close cuts to the rivals. Gives their new number, or -1 if they are too many."""
    if close > len(space.close) or kept + close > len(space.rivals):
        return -1
    best = 0
    for at in range(close):
        best = at if space.close[at].merit > space.close[best].merit else best
    for at in range(close):
        cut, rival = space.close[at], space.rivals[kept]
        if at != best and cut.merit >= space.close[best].merit - slack:
            rival.node, rival.column, rival.threshold = node, cut.column, cut.threshold
            kept += 1
    return kept


@entry_point
def _build(X: Any, params: Any, space: Any, nodes: Any, values: Any) -> tuple[Any, Any, Any]:
    """Grow the tree. Gives the number of nodes or 0, the depth, and the number of rivals."""
    size = deepest = top = waiting = rivals = np.int64(0)
    gain_error = 0.0  # the greatest of any split so far
    queue_root(_start_tree(X.ranks.shape[1], space), space)
    while True:
        if top < 0:
            top, waiting, lead = take_best_split(nodes, size, waiting, space)
            if top < 0:
                return size, deepest, rivals
            if params.shape_only and lead <= 2 * gain_error:
                return 0, 0, 0
        entry = space.pending[top]
        count, depth, keys = entry.count, entry.depth, offset(pointer(space.keys), entry.start)
        total, weight, squared = _sum_rows(keys, count, space)
        add_as_leaf(nodes, size, entry, weight)
        # Only the root finds its own impurity. The others have it from their parent's sums.
        impurity = entry.impurity if size else _variance(total, weight, squared)
        nodes[size].impurity, values[size] = impurity, total / weight
        size, deepest, top = size + 1, max(deepest, depth), top - 1
        small = count < params.min_samples_split or weight < 2 * params.min_weight_leaf
        if small or depth >= params.max_depth:
            continue
        slack = _rounding_error(keys, count, weight, space) if params.shape_only else 0.0
        error = entry.impurity_error if depth else slack / weight
        if slack and abs(impurity - EPSILON) <= error:
            return 0, 0, 0
        if impurity <= EPSILON:
            continue
        sums = (count, total, weight, slack)
        close, threshold, is_parted = np.int64(0), 0.0, False
        if params.random_cuts:
            found = find_random_split(X, keys, sums, entry.known, params, space)
            column, rank, threshold, known, is_parted = found
        else:
            column, cut, known, close = find_split(X, keys, sums, entry.known, params, space)
            if column >= 0:
                rank, distinct = cut >> 32, offset(pointer(X.values), X.starts[column])
                threshold = distinct[rank] / 2.0 + distinct[cut & ROW_BITS] / 2.0
        if column < 0:
            continue
        marks = pointer(space.marks)
        kept = count - mark_ranks_above(pointer(X.ranks[column]), rank, keys, count, marks)
        if not is_parted:
            send_back(keys, count, marks, count - kept)
        left_total, left_weight = advance(keys, np.int64(0), kept, (0.0, 0.0), sums, space)
        left_squared, right_weight = _sum_rows(keys, kept, space)[2], weight - left_weight
        on_left = _variance(left_total, left_weight, left_squared)
        on_right = _variance(total - left_total, right_weight, squared - left_squared)
        gain = impurity - right_weight / weight * on_right - left_weight / weight * on_left
        gain *= weight / nodes[0].weighted_n_node_samples
        if slack:
            rivals = _keep_rivals(close, size - 1, slack, rivals, space)
            error = (weight * error + 3 * slack) / nodes[0].weighted_n_node_samples
            gain_error = max(gain_error, error)
            if rivals < 0 or abs(gain + EPSILON - params.min_impurity_decrease) <= error:
                return 0, 0, 0
        if gain + EPSILON < params.min_impurity_decrease:
            continue
        split = column, threshold, kept, gain
        top, place = queue_children(nodes, size - 1, top, split, known, space)
        right, left = space.pending[place], space.pending[place + 1]
        left.impurity, left.impurity_error = on_left, slack / left_weight
        right.impurity, right.impurity_error = on_right, slack / right_weight
