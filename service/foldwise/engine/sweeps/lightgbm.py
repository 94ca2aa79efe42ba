"""The LightGBM sweep: one fit of the most iterations, which predicts from its first ones too."""

from collections.abc import Mapping, Sequence
from typing import Any

from foldwise.engine.sweeps.base import EnsembleSweep, Fold, Predictors, is_length

# LightGBM has many other names for the length, the booster and early stopping.
_ALIASES = ("iter", "round", "num_tree", "n_tree", "early_stop", "boosting", "boost_")


class LightGBM(EnsembleSweep):
    """Sweeps LightGBM along `n_estimators`. DART rescales its earlier trees, so it is left out."""

    estimators = ("lightgbm.LGBMClassifier", "lightgbm.LGBMRegressor")
    example = (
        {"n_estimators": 1, "min_child_samples": 3, "n_jobs": 1, "verbose": -1},
        {"n_estimators": 2},
    )

    def accepts(self, params: Mapping[str, Any]) -> bool:
        others = params.keys() - {"boosting_type"}
        aliased = "boost" in others or any(part in name for name in others for part in _ALIASES)
        length = params["n_estimators"]
        return params["boosting_type"] == "gbdt" and is_length(length) and not aliased

    def run(self, fold: Fold, models: Sequence[Any]) -> Predictors:
        # A round that finds no split adds no tree, and a later round on another sample still may.
        kept: list[int] = []
        count = [lambda state: kept.append(state.model.current_iteration())]
        longest, lengths = self.fit_longest(fold, models, callbacks=count)
        for length, at in lengths:
            yield at, fold.predictor(longest, num_iteration=kept[length - 1])
