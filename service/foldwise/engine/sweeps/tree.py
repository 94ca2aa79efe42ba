"""The decision tree sweep: one tree serves every `max_depth` that it does not reach."""

from collections.abc import Mapping, Sequence
from itertools import repeat
from typing import Any

import numpy as np
from sklearn.utils.class_weight import compute_sample_weight

from foldwise.engine import sklearn_private as private
from foldwise.engine.kernels.tree_sizes import TreeLimits
from foldwise.engine.sweeps.averaging import Average
from foldwise.engine.sweeps.base import Fold, Predict, Predictors, Sweep, copy_with, ordered_map
from foldwise.engine.sweeps.growing import TreeGrower, as_float32, can_grow, serves


class SingleTree(Sweep):
    """Sweeps a tree along `max_depth`. A deep tree is never cut short: its ties would differ."""

    estimators = (
        "sklearn.DecisionTreeClassifier",
        "sklearn.DecisionTreeRegressor",
        "sklearn.ExtraTreeClassifier",
        "sklearn.ExtraTreeRegressor",
    )
    axes = ("max_depth",)
    example = ({"max_depth": 2, "random_state": 0}, {"max_depth": 3})

    def cost(self, params: Mapping[str, Any]) -> float:
        return min(params["max_depth"] or 20, 20)

    def run(self, fold: Fold, models: Sequence[Any]) -> Predictors:
        if not can_grow(fold, models[0]):
            return
        limits = [TreeLimits.of(model, len(fold.y)) for model in models]
        first, *others = sorted(range(len(models)), key=lambda at: -limits[at].max_depth)
        root = _fit_root(fold, models[first])
        grower = TreeGrower(root, fold, len(models))
        weights = _row_weights(fold, root)

        def grow(limit: TreeLimits) -> Any:
            return grower.grow(root.random_state, weights, [limit])[0]

        def predictor(tree: Any) -> Predict:
            alone = Average(root)
            alone.add(grower.predict(tree, as_float32(fold)[1]))
            return alone.predictor()

        deepest = grow(limits[first])
        same = [at for at in others if serves(deepest, limits[at].max_depth, root)]
        yield from zip([first, *same], repeat(predictor(deepest)))
        shallower = others[len(same) :]
        trees = ordered_map(grow, [limits[at] for at in shallower], fold.threads)
        yield from zip(shallower, map(predictor, trees), strict=True)

    def refit(self, fold: Fold, model: Any) -> None:
        if not can_grow(fold, model):
            fold.fit(model)
            return
        root = _fit_root(fold, model)
        weights, limit = _row_weights(fold, root), TreeLimits.of(model, len(fold.y))
        [tree] = TreeGrower(root, fold, 1).grow(model.random_state, weights, [limit])
        vars(model).update(vars(root) | vars(model), tree_=tree)


def _fit_root(fold: Fold, model: Any) -> Any:
    """A copy that never splits, so that scikit-learn checks and describes the rows cheaply."""
    root = fold.fit(copy_with(model, min_samples_split=len(fold.y) + 1))
    root.min_samples_split = model.min_samples_split
    return root


def _row_weights(fold: Fold, model: Any) -> np.ndarray | None:
    weights = fold.weights
    if weights is not None:
        weights = private._check_sample_weight(weights, fold.X, dtype=np.float64)
    if model.class_weight is None:
        return weights
    by_class = compute_sample_weight(model.class_weight, fold.y)
    return by_class if weights is None else weights * by_class
