"""Smaller trees that are exactly part of a larger one: by `max_leaf_nodes` and by `ccp_alpha`."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from foldwise.engine import sklearn_private as private

PRUNING_AXES = ("max_leaf_nodes", "ccp_alpha")


class Pruning(NamedTuple):
    """What a model keeps of a tree that was grown with more leaves, and not pruned."""

    max_leaf_nodes: int | None
    ccp_alpha: float

    @classmethod
    def of(cls, model: Any) -> "Pruning":
        return cls(model.max_leaf_nodes, model.ccp_alpha)

    def apply(self, tree: Any) -> Any:
        """The model's own tree. The one given is left as it is."""
        if self.max_leaf_nodes and tree.n_leaves > self.max_leaf_nodes:
            tree = _first_nodes(tree, 2 * self.max_leaf_nodes - 1)
        if not self.ccp_alpha:
            return tree
        pruned = _empty_like(tree)
        private._build_pruned_tree_ccp(pruned, tree, self.ccp_alpha)
        return pruned


def by_order_of_growth(models: Sequence[Any]) -> Iterator[list[int]]:
    """The positions of the models that grow depth first, then of those that grow best first.

    In each list, a model with the most leaves comes first.
    """
    leaves = [model.max_leaf_nodes or 0 for model in models]
    ordered = sorted(range(len(models)), key=lambda at: -leaves[at])
    for best_first in (False, True):
        if positions := [at for at in ordered if bool(leaves[at]) == best_first]:
            yield positions


def _first_nodes(tree: Any, count: int) -> Any:
    """A best-first tree numbers its nodes as it adds them, so a lower limit only stops sooner."""
    state = tree.__getstate__()
    nodes = state["nodes"][:count].copy()
    unsplit = nodes["left_child"] >= count
    nodes["left_child"][unsplit] = nodes["right_child"][unsplit] = private.TREE_LEAF
    first = _empty_like(tree)
    first.__setstate__(
        state | {"node_count": count, "nodes": nodes, "values": state["values"][:count]}
    )
    return first


def _empty_like(tree: Any) -> Any:
    return private.Tree(tree.n_features, tree.n_classes, tree.n_outputs)
