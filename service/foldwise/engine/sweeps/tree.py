"""The decision tree sweep: one tree serves its prunings, and each depth that it does not reach."""

from collections.abc import Mapping, Sequence
from typing import Any

from foldwise.engine.kernels.tree_sizes import TreeLimits
from foldwise.engine.sweeps.averaging import Average
from foldwise.engine.sweeps.base import Fold, Predictors, Sweep, ordered_map
from foldwise.engine.sweeps.growing import TreeGrower, as_float32, can_grow, serves
from foldwise.engine.sweeps.pruning import PRUNING_AXES, Pruning, by_order_of_growth
from foldwise.engine.sweeps.tree_fitting import TreeFitter, fit_root, row_weights


class SingleTree(Sweep):
    """Sweeps a tree's size. It is never cut short at a depth: its ties would differ."""

    estimators = (
        "sklearn.DecisionTreeClassifier",
        "sklearn.DecisionTreeRegressor",
        "sklearn.ExtraTreeClassifier",
        "sklearn.ExtraTreeRegressor",
    )
    axes = ("max_depth", *PRUNING_AXES)
    example = ({"max_leaf_nodes": 3, "ccp_alpha": 0.01, "random_state": 0}, {"max_leaf_nodes": 5})

    def cost(self, params: Mapping[str, Any]) -> float:
        return min(params["max_depth"] or 20, 20)

    def run(self, fold: Fold, models: Sequence[Any]) -> Predictors:
        if can_grow(fold, models[0]):
            for positions in by_order_of_growth(models):
                yield from _grow_together(fold, {at: models[at] for at in positions})

    def refit(self, fold: Fold, model: Any) -> None:
        TreeFitter(trees=1).fit(fold, model)


def _grow_together(fold: Fold, models: Mapping[int, Any]) -> Predictors:
    """The first of the models has the most leaves."""
    root = fit_root(fold, next(iter(models.values())))
    limits = {at: TreeLimits.of(model, len(fold.y)) for at, model in models.items()}
    deepest, *others = sorted(set(limits.values()), key=TreeLimits.loosest_first)
    grower, weights = TreeGrower(root, fold, len(models)), row_weights(fold, root)

    def grow(limit: TreeLimits) -> Any:
        return grower.grow(root.random_state, weights, [limit])[0]

    def predictors(tree: Any, served: Sequence[TreeLimits]) -> Predictors:
        for at in (at for at in models if limits[at] in served):
            alone = Average(root)
            alone.add(grower.predict(Pruning.of(models[at]).apply(tree), as_float32(fold)[1]))
            yield at, alone.predictor()

    tree = grow(deepest)
    same = [limit for limit in others if serves(tree, limit.max_depth, root)]
    yield from predictors(tree, [deepest, *same])
    shallower = others[len(same) :]
    for limit, tree in zip(shallower, ordered_map(grow, shallower, fold.threads), strict=True):
        yield from predictors(tree, [limit])
