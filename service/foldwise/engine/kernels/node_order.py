"""The order in which a tree's nodes are added: depth first, or best first under `max_leaf_nodes`.

It follows scikit-learn's `DepthFirstTreeBuilder` and `BestFirstTreeBuilder`. `space.pending` starts
with a stack of the nodes to add, whose last is at `top`. Depth first, a split's children go on that
stack. Best first, they wait behind it, in two places for each node, until their split has the
greatest gain. `space.heap` has a place for each leaf of such a tree, and otherwise none.
"""

from typing import Any

import numpy as np

from foldwise.engine.kernels.cart import LEAF, UNDEFINED
from foldwise.engine.kernels.heap import heap_pop, heap_push
from foldwise.engine.kernels.jit import inlined

_PENDING = np.dtype(
    [
        *((name, np.int64) for name in ("start", "count", "depth", "right_of", "known")),
        *((name, np.float64) for name in ("impurity", "impurity_error", "gain")),
    ]
)


def node_queues(rows: int, max_depth: int, max_leaves: int | None) -> dict[str, np.ndarray]:
    """A workspace's `pending` and `heap`, for any tree within these limits."""
    leaves = min(int(max_leaves or 0), rows)
    places = 4 * leaves or min(rows, max_depth) + 2
    return {"pending": np.empty(places, _PENDING), "heap": np.empty(leaves, np.int64)}


@inlined
def queue_root(count: int, space: Any) -> None:
    """Start the stack, whose top is then 0."""
    root = space.pending[0]
    root.start = root.depth = root.known = 0
    root.count, root.right_of = count, -1


@inlined
def add_as_leaf(nodes: Any, at: int, entry: Any, weight: float) -> None:
    """Make a pending entry the tree's next node. Its impurity is the caller's to set."""
    node = nodes[at]
    if entry.right_of >= 0:
        nodes[entry.right_of].right_child = at
    node.n_node_samples, node.weighted_n_node_samples = entry.count, weight
    node.left_child = node.right_child = LEAF
    node.feature, node.threshold, node.missing_go_to_left = UNDEFINED, UNDEFINED, 0


@inlined
def queue_children(nodes: Any, at: int, top: int, split: Any, known: int, space: Any) -> Any:
    """Give the node that was just taken off the stack a (column, threshold, left rows, gain).

    Gives the new top, and the place of the right child's entry. The left child's is the next.
    """
    node, entry, best_first = nodes[at], space.pending[top + 1], len(space.heap) > 0
    start, count, depth = entry.start, entry.count, entry.depth
    node.feature, node.threshold, kept, gain = split
    node.left_child, node.missing_go_to_left = at + 1, 2 * kept > count
    place = 2 * at + 2 if best_first else top + 1
    right, left = space.pending[place], space.pending[place + 1]
    left.start, left.count, left.right_of = start, kept, -1
    right.start, right.count, right.right_of = start + kept, count - kept, at
    left.depth = right.depth = depth + 1
    left.known = right.known = 0 if best_first else known
    right.gain = gain
    return top if best_first else top + 2, place


@inlined
def take_best_split(nodes: Any, size: int, waiting: int, space: Any) -> tuple[Any, Any, float]:
    """Refill the empty stack of a best-first tree, or else undo the splits that still wait.

    Gives the top, which is -1 once the tree is finished, the number of nodes in the heap, and how
    far the chosen split's gain is ahead of the next.
    """
    pending, heap = space.pending, space.heap
    if not len(heap):  # depth first, nothing waits
        return np.int64(-1), waiting, np.inf
    for at in range(max(size - 2, 0), size):  # the root, or the two newest nodes
        if nodes[at].left_child == LEAF:  # these take part too, and so move those of equal gain
            pending[2 * at + 2].gain = 0.0
        heap_push(heap, waiting, 2 * at + 2, pending)
        waiting += 1
    while waiting:
        waiting -= 1
        place = heap_pop(heap, waiting, pending)
        node = nodes[place // 2 - 1]
        if node.left_child != LEAF and size < 2 * len(heap) - 1:
            node.left_child, pending[0], pending[1] = size, pending[place], pending[place + 1]
            lead = pending[0].gain - pending[heap[0]].gain if waiting else np.inf
            return np.int64(1), waiting, lead
        node.left_child, node.feature, node.threshold = LEAF, UNDEFINED, UNDEFINED
    return np.int64(-1), waiting, np.inf
