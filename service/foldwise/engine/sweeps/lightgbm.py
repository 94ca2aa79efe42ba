"""The longest LightGBM run, asked for its first iterations."""

from collections.abc import Mapping, Sequence
from typing import Any

from foldwise.engine.sweeps.base import Answers, Ensemble, Fold, is_length

# LightGBM has many other names for the length, the booster and early stopping.
_ALIASES = ("iter", "round", "num_tree", "n_tree", "early_stop", "boosting", "boost_")


class LightGBM(Ensemble):
    """Along `n_estimators`. DART rescales its earlier trees, so it is left out."""

    estimators = ("lightgbm.LGBMClassifier", "lightgbm.LGBMRegressor")

    def accepts(self, params: Mapping[str, Any]) -> bool:
        others = params.keys() - {"boosting_type"}
        aliased = "boost" in others or any(part in name for name in others for part in _ALIASES)
        length = params["n_estimators"]
        return params["boosting_type"] == "gbdt" and is_length(length) and not aliased

    def run(self, fold: Fold, models: Sequence[Any]) -> Answers:
        # A round that finds no split adds no tree, and a later round on another sample still may.
        kept: list[int] = []
        count = [lambda state: kept.append(state.model.current_iteration())]
        longest, lengths = self.fit_longest(fold, models, callbacks=count)
        for length, at in lengths:
            yield at, fold.ask(longest, num_iteration=kept[length - 1])
