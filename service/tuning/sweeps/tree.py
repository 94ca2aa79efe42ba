"""One tree serves every `max_depth` that it does not reach."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import repeat
from typing import Any

import numpy as np

from service.tuning.sweeps.averaging import Average
from service.tuning.sweeps.base import Answers, Fold, Predict, Sweep, in_order
from service.tuning.sweeps.growing import as_singles, depth_limit, is_unpruned, serves


class SingleTree(Sweep):
    """From the highest limit down. A deep tree cut short would break its ties differently."""

    estimators = (
        "sklearn.DecisionTreeClassifier",
        "sklearn.DecisionTreeRegressor",
        "sklearn.ExtraTreeClassifier",
        "sklearn.ExtraTreeRegressor",
    )
    axes = ("max_depth",)

    def accepts(self, params: Mapping[str, Any]) -> bool:
        return is_unpruned(params)

    def cost(self, params: Mapping[str, Any]) -> float:
        return min(params["max_depth"] or 20, 20)

    def run(self, fold: Fold, models: Sequence[Any]) -> Answers:
        X, queries = as_singles(fold)
        fold = replace(fold, X=X)
        first, *others = sorted(range(len(models)), key=lambda at: -depth_limit(models[at]))
        deepest = fold.fit(models[first])
        same = [at for at in others if serves(deepest.tree_, depth_limit(models[at]), deepest)]
        yield from zip([first, *same], repeat(_answers(deepest, queries)))
        shallower = others[len(same) :]
        grown = in_order(fold.fit, [models[at] for at in shallower], fold.threads)
        for at, tree in zip(shallower, grown, strict=True):
            yield at, _answers(tree, queries)


def _answers(model: Any, queries: Sequence[np.ndarray]) -> Predict:
    alone, columns = Average(model), slice(None) if hasattr(model, "classes_") else 0
    alone.add(model.tree_.predict(query)[:, columns] for query in queries)
    return alone.so_far()
