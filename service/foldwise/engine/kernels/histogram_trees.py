"""One tree of histogram gradient boosting, grown leaf by leaf as scikit-learn's `TreeGrower` does.

The algorithm is LightGBM's (Ke et al., 2017): the smaller child's histogram is summed, and the
larger's is the parent's less that. Sums have scikit-learn's order, but are made a row at a time.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from foldwise.engine.fast_paths import FastPathUnavailable
from foldwise.engine.kernels.exact_histograms import ShortRows, fill_node_histogram
from foldwise.engine.kernels.heap import heap_pop, heap_push
from foldwise.engine.kernels.histogram_splits import MIN_HESSIAN, find_split, node_value
from foldwise.engine.kernels.intrinsics import offset, pointer
from foldwise.engine.kernels.jit import entry_point, inlined
from foldwise.engine.kernels.row_lists import PLACES, add_to_rows, partition
from foldwise.engine.kernels.sampling import ColumnsForEachNode
from foldwise.engine.kernels.sums import (
    BIN,
    PAIRWISE_STACK,
    accumulate,
    new_histograms,
    pairwise_sum,
)

_MOST_HISTOGRAM_BYTES = 2**30
_NODE = np.dtype(
    [
        # As in scikit-learn's `PREDICTOR_RECORD_DTYPE`.
        *((name, np.float64) for name in ("value", "gain")),
        *((name, np.int64) for name in ("depth", "left", "feature_idx", "bin_threshold")),
        *((name, np.bool_) for name in ("missing_go_to_left", "is_categorical")),
        ("exact", np.bool_),  # whether every sum of its rows' gradients or hessians is exact
        *((name, np.float64) for name in ("gradient", "hessian", "left_gradient", "left_hessian")),
        *((name, np.int64) for name in (*PLACES, "histogram")),
    ],
    align=True,
)


class BinnedRows(NamedTuple):
    """Binned training rows, followed by any that are only predicted."""

    bins: np.ndarray  # a row for each column
    slots: np.ndarray  # each training row's slot in each column; missing values have the last
    short: ShortRows
    starts: np.ndarray  # each column's first slot, then the end of the last
    bins_in_use: np.ndarray  # not counting that of missing values
    has_missing: np.ndarray
    categorical: np.ndarray
    missing_bin: int

    @classmethod
    def of(cls, binned: np.ndarray, training_rows: int, mapper: Any) -> "BinnedRows":
        """From the output of a fitted `_BinMapper`."""
        training, missing_bin = binned[:training_rows], int(mapper.missing_values_bin_idx_)
        used = mapper.n_bins_non_missing_.astype(np.int64)
        has_missing = (training == missing_bin).any(axis=0)
        categorical = mapper.is_categorical_.astype(bool)
        if (categorical & has_missing & (used == 1)).any():
            raise FastPathUnavailable("scikit-learn stores no categories for such a split.")
        starts = np.cumsum([0, *(used + has_missing)])
        slots = np.minimum(training, used.astype(np.uint8)).astype(np.uint32, order="C")
        slots += starts[:-1].astype(np.uint32)
        columns = (ShortRows.of(slots, starts), starts, used, has_missing, categorical)
        return cls(np.ascontiguousarray(binned.T), slots, *columns, missing_bin)


class GrowthParameters(NamedTuple):
    """The parameters of a tree, with a large number for no limit."""

    max_leaf_nodes: int
    max_depth: int
    min_samples_leaf: int
    l2_regularization: float
    learning_rate: float


class _HistogramWorkspace(NamedTuple):
    """The arrays that a tree is grown in."""

    nodes: np.ndarray  # in the order they are made; a right child follows its sibling
    sides: np.ndarray  # for each node and bin, whether it goes left
    order: np.ndarray  # the rows, each node's together and ascending
    spare: np.ndarray
    goes_left: np.ndarray
    histograms: np.ndarray
    empty: np.ndarray  # one more, which is emptied after each use
    unused: np.ndarray  # a stack of histograms that no node holds
    heap: np.ndarray  # the nodes that could be split
    categories: np.ndarray  # of one column, in order of their means
    category_means: np.ndarray
    sorted_bins: np.ndarray
    stack: np.ndarray


class HistogramGrower:
    """Grows trees on the same rows, one at a time."""

    def __init__(
        self, X: BinnedRows, params: GrowthParameters, columns: ColumnsForEachNode
    ) -> None:
        self._X, self._params, self._columns = X, params, columns
        most_by_rows = len(X.slots) // params.min_samples_leaf + 1
        leaves = min(params.max_leaf_nodes, 2 ** min(params.max_depth, 40), most_by_rows)
        slots, open_nodes = X.short.size, min(leaves, most_by_rows // 2) + 2
        if open_nodes * slots * BIN * 8 > _MOST_HISTOGRAM_BYTES:
            raise FastPathUnavailable("scikit-learn makes histograms only as it needs them.")
        self._space = _HistogramWorkspace(
            nodes=np.zeros(2 * leaves, dtype=_NODE),
            sides=np.zeros((2 * leaves, 256), dtype=np.uint8),
            order=np.empty(X.bins.shape[1], dtype=np.uint32),
            spare=np.empty(X.bins.shape[1], dtype=np.uint32),
            goes_left=np.empty(X.bins.shape[1], dtype=np.uint8),
            histograms=new_histograms(open_nodes, slots),
            empty=new_histograms(1, slots)[0],
            unused=np.empty(open_nodes, dtype=np.int64),
            heap=np.empty(open_nodes, dtype=np.int64),
            categories=np.empty(256, dtype=np.int64),
            category_means=np.empty(256),
            sorted_bins=np.empty(256 * BIN),
            stack=np.empty(PAIRWISE_STACK),
        )

    def grow(
        self,
        gradients: np.ndarray,
        hessians: np.ndarray,
        raw: np.ndarray,
        best_step: Callable[[np.ndarray], float] | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Add a tree to every row's raw prediction. Gives its nodes, and the bins that go left at
        each, which hold until the next call. `best_step` values a leaf by its training rows."""
        space, into = self._space, np.zeros_like(raw) if best_step else raw
        drawn = self._columns.ahead(len(space.nodes))
        size, searched = _grow(self._X, gradients, hessians, into, drawn, self._params, space)
        self._columns.use(searched)
        nodes = space.nodes[:size]
        if best_step:
            leaves, values = np.flatnonzero(nodes["left"] == 0), nodes["value"]
            order = space.order.astype(np.intp)
            for at, (start, count, others_start, others) in zip(
                leaves, nodes[list(PLACES)][leaves].tolist(), strict=True
            ):
                own, scored = order[start:][:count], order[others_start:][:others]
                into[own] = into[scored] = values[at] = self._params.learning_rate * best_step(own)
            raw += into
        return nodes, space.sides[:size]


@inlined
def _subtract_rows(
    X: Any, histogram: Any, node: Any, gradients: Any, hessians: Any, space: Any
) -> None:
    """Subtract the histogram of a node with few rows, visiting only the slots that they are in."""
    rows, table, width = (
        offset(pointer(space.order), node.start),
        pointer(X.slots),
        X.slots.shape[1],
    )
    summed = pointer(space.empty)
    accumulate(summed, BIN, table, width, rows, node.count, gradients, hessians)
    for at in range(node.count):
        slots = offset(table, rows[at] * width)
        slot = slots[0]
        for column in range(width):
            whole, part = offset(histogram, BIN * slot), offset(summed, BIN * slot)
            slot = slots[min(column + 1, width - 1)]  # read before the writes, as in `accumulate`
            left = whole[0] - part[0], whole[1] - part[1], whole[2] - part[2]
            whole[0], whole[1], whole[2] = left
            part[0] = part[1] = part[2] = 0.0


@inlined
def _root_sum(X: Any, histogram: Any, part: int, space: Any) -> float:
    """scikit-learn totals the root by `np.sum` over all of the first column's bins, used or not."""
    padded = pointer(space.sorted_bins)
    for at in range(X.missing_bin + 1):
        padded[at] = histogram[BIN * at + part] if at < X.bins_in_use[0] else 0.0
    if X.has_missing[0]:
        padded[X.missing_bin] = histogram[BIN * X.bins_in_use[0] + part]
    return pairwise_sum(padded, X.missing_bin + 1, pointer(space.stack))


@inlined
def _split(X: Any, node: Any, sides: Any, left: Any, right: Any, l2: float, space: Any) -> None:
    """Share a node's rows and sums between its children."""
    bins, order = pointer(X.bins[node.feature_idx]), pointer(space.order)
    if not node.is_categorical:
        for at in range(256):
            sides[at] = at <= node.bin_threshold
    sides[X.missing_bin] = node.missing_go_to_left
    kept = partition(bins, sides, offset(order, node.start), node.count, space)
    if not X.has_missing[node.feature_idx]:  # later missing values follow the majority
        sides[X.missing_bin] = node.missing_go_to_left = 2 * kept > node.count
    others = offset(order, node.others_start)
    others_kept = partition(bins, sides, others, node.others_count, space)
    left.start, right.start = node.start, node.start + kept
    left.count, right.count = kept, node.count - kept
    left.others_start, right.others_start = node.others_start, node.others_start + others_kept
    left.others_count, right.others_count = others_kept, node.others_count - others_kept
    left.gradient, right.gradient = node.left_gradient, node.gradient - node.left_gradient
    left.hessian, right.hessian = node.left_hessian, node.hessian - node.left_hessian
    for child in (left, right):
        child.value = node_value(child.gradient, child.hessian, l2)
        child.depth, child.exact, child.left, child.gain = node.depth + 1, node.exact, 0, -1.0


@entry_point
def _grow(
    X: Any, gradients: Any, hessians: Any, raw: Any, drawn: Any, params: Any, space: Any
) -> Any:
    """Gives the number of nodes, and of those that have taken a row of `drawn` columns."""
    nodes, heap, unused, order = space.nodes, pointer(space.heap), space.unused, space.order
    for row in range(len(order)):
        order[row] = row
    for at in range(len(unused)):
        unused[at] = at
    root, fewest = nodes[0], 2 * params.min_samples_leaf
    root.start = root.depth = root.left = 0
    root.count = root.others_start = len(X.slots)
    root.others_count = len(order) - root.count
    root.value, root.gain, root.exact = 0.0, -1.0, False
    size, waiting, held, parent = np.int64(1), np.int64(0), np.int64(0), np.int64(-1)
    searched = 0
    while True:
        # The newest nodes get histograms, and wait in the heap if they have a split.
        first = max(int(size) - 2, 0)
        smaller = first if nodes[first].count < nodes[size - 1].count else int(size) - 1
        larger = first + size - 1 - smaller
        if nodes[larger].count >= fewest and nodes[larger].depth < params.max_depth:
            nodes[smaller].histogram, held = unused[held], held + 1
            count, derivatives = nodes[smaller].count, (pointer(gradients), pointer(hessians))
            tiny_leaf = count < fewest and 3 * count * X.slots.shape[1] < X.starts[-1]
            summed = pointer(space.histograms[nodes[smaller].histogram])
            if not tiny_leaf:
                fill_node_histogram(summed, BIN, X, nodes[smaller], pointer(order), *derivatives)
            if parent < 0:
                root.gradient = _root_sum(X, summed, np.int64(0), space)
                root.hessian = _root_sum(X, summed, np.int64(1), space)
            else:
                nodes[larger].histogram = nodes[parent].histogram
                rest = pointer(space.histograms[nodes[parent].histogram])
                if tiny_leaf:
                    _subtract_rows(X, rest, nodes[smaller], *derivatives, space)
                else:
                    for at in range(BIN * X.starts[-1]):
                        rest[at] -= summed[at]
            for at in range(first, size):
                node = nodes[at]
                if node.count >= fewest and node.hessian >= MIN_HESSIAN:
                    histogram = pointer(space.histograms[node.histogram])
                    columns, sides = pointer(drawn[searched]), pointer(space.sides[at])
                    find_split(X, histogram, columns, node, sides, params, space)
                searched += node.count >= fewest and (at > 0 or node.hessian >= MIN_HESSIAN)
                if node.gain > 0:
                    heap_push(heap, waiting, at, nodes)
                    waiting += 1
                else:
                    node.gain, held = -1.0, held - 1
                    unused[held] = node.histogram
        elif parent >= 0:
            held -= 1
            unused[held] = nodes[parent].histogram
        if not waiting:
            break
        waiting -= 1
        parent = heap_pop(heap, waiting, nodes)
        sides, l2 = pointer(space.sides[parent]), params.l2_regularization
        _split(X, nodes[parent], sides, nodes[size], nodes[size + 1], l2, space)
        nodes[parent].left, size = size, size + 2
        if (size + 1) // 2 == params.max_leaf_nodes:
            break
    for at in range(size):
        leaf = nodes[at]
        if not leaf.left:
            leaf.value *= params.learning_rate
            add_to_rows(pointer(raw), leaf, leaf.value, space)
    return size, searched
