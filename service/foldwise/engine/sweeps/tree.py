"""One tree serves every `max_depth` that it does not reach."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import repeat
from typing import Any

import numpy as np
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.validation import _check_sample_weight

from foldwise.engine.sweeps.averaging import Average
from foldwise.engine.sweeps.base import Answers, Fold, Predict, Sweep, altered, in_order
from foldwise.engine.sweeps.growing import Grower, as_singles, can_grow, depth_limit, serves


class SingleTree(Sweep):
    """From the highest limit down. A deep tree cut short would break its ties differently."""

    estimators = (
        "sklearn.DecisionTreeClassifier",
        "sklearn.DecisionTreeRegressor",
        "sklearn.ExtraTreeClassifier",
        "sklearn.ExtraTreeRegressor",
    )
    axes = ("max_depth",)

    def cost(self, params: Mapping[str, Any]) -> float:
        return min(params["max_depth"] or 20, 20)

    def run(self, fold: Fold, models: Sequence[Any]) -> Answers:
        if not can_grow(fold, models[0]):
            return
        limits = [depth_limit(model) for model in models]
        first, *others = sorted(range(len(models)), key=lambda at: -limits[at])
        root = _fit_root(fold, models[first])
        grower = Grower(root, fold, len(models))
        grow = partial(grower.grow, root.random_state, _row_weights(fold, root))

        def answers(tree: Any) -> Predict:
            alone = Average(root)
            alone.add(grower.answers(tree, as_singles(fold)[1]))
            return alone.so_far()

        deepest = grow(limits[first])
        same = [at for at in others if serves(deepest, limits[at], root)]
        yield from zip([first, *same], repeat(answers(deepest)))
        shallower = others[len(same) :]
        trees = in_order(grow, [limits[at] for at in shallower], fold.threads)
        yield from zip(shallower, map(answers, trees), strict=True)

    def refit(self, fold: Fold, model: Any) -> None:
        if not can_grow(fold, model):
            fold.fit(model)
            return
        root = _fit_root(fold, model)
        weights, limit = _row_weights(fold, root), depth_limit(model)
        tree = Grower(root, fold, 1).grow(model.random_state, weights, limit)
        vars(model).update(vars(root) | vars(model), tree_=tree)


def _fit_root(fold: Fold, model: Any) -> Any:
    """A copy that never splits, so that scikit-learn checks and describes the rows for nothing."""
    root = fold.fit(altered(model, min_samples_split=len(fold.y) + 1))
    root.min_samples_split = model.min_samples_split
    return root


def _row_weights(fold: Fold, model: Any) -> np.ndarray | None:
    weights = fold.weights
    if weights is not None:
        weights = _check_sample_weight(weights, fold.X, dtype=np.float64)
    if model.class_weight is None:
        return weights
    by_class = compute_sample_weight(model.class_weight, fold.y)
    return by_class if weights is None else weights * by_class
