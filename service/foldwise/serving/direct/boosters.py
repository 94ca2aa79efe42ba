"""Direct LightGBM and XGBoost. Neither library is imported here, as both are optional."""

from itertools import pairwise
from typing import Any

import numpy as np

from foldwise.serving.direct.base import (
    DirectModel,
    ProbabilityModel,
    RowScores,
    max_magnitude,
    with_complement,
)
from foldwise.serving.direct.layout import CategorySets, Nodes, Trees
from foldwise.serving.direct.trees import Boosted

LIGHTGBM = ("LGBMClassifier", "LGBMRegressor")
_INVERSE_LINKS: dict[str, Any] = {
    **dict.fromkeys(("regression", "regression_l1", "huber", "quantile", "fair"), np.asarray),
    **dict.fromkeys(("poisson", "gamma", "tweedie"), np.exp),
    "binary sigmoid:1": None,
    "multiclass": None,
}
# The bits of a LightGBM split's `decision_type`.
_BY_CATEGORY, _DEFAULT_LEFT, _ZERO_IS_MISSING, _NAN_IS_MISSING = 1, 2, 4, 8
_ZERO = float(np.float32(1e-35))  # LightGBM reads anything this small as 0


def derive_boosters(model: Any) -> DirectModel | None:
    name = type(model).__name__
    if name in LIGHTGBM:
        return _lightgbm(model)
    covered = name == "XGBRegressor" or (
        name == "XGBClassifier" and model.objective in ("binary:logistic", "multi:softprob")
    )
    return _Xgboost(model) if covered and not hasattr(model, "best_iteration") else None


def _lightgbm(model: Any) -> DirectModel | None:
    """Read LightGBM's text format, which spells every number exactly."""
    text = model.booster_.model_to_string().partition("end of trees")[0]
    head, *trees = (
        dict(line.partition("=")[::2] for line in part.splitlines())
        for part in text.split("\nTree=")
    )
    objective = head.get("objective", "").partition(" num_class")[0]
    plain = all(
        tree["is_linear"] == "0" and not (_field(tree, "decision_type") & _ZERO_IS_MISSING).any()
        for tree in trees
    )
    if not plain or objective not in _INVERSE_LINKS or "average_output" in head:
        return None
    sets = CategorySets()
    laid_out = Trees([_lightgbm_nodes(tree, sets) for tree in trees], np.float64, True, sets.words)
    start = np.zeros(int(head["num_tree_per_iteration"]))
    return Boosted(model, laid_out, start, _INVERSE_LINKS[objective])


def _field(tree: dict[str, str], name: str, dtype: type = np.int64) -> np.ndarray:
    return np.array(tree.get(name, "").split(), dtype)


def _lightgbm_nodes(tree: dict[str, str], sets: CategorySets) -> Nodes:
    """LightGBM numbers its forks from 0 and its leaves from -1 down. Here the leaves come last."""
    kinds, thresholds = _field(tree, "decision_type"), _field(tree, "threshold", np.float64)
    forks, leaves = len(kinds), _field(tree, "leaf_value", np.float64)
    links = (_field(tree, "left_child"), _field(tree, "right_child"))
    left, right = (np.where(child < 0, forks + ~child, child) for child in links)
    # NaN goes right at a split by category, and counts as 0 where training had none.
    by_category = kinds & _BY_CATEGORY > 0
    missing_left = np.where(kinds & _NAN_IS_MISSING, kinds & _DEFAULT_LEFT > 0, thresholds >= 0)
    thresholds[thresholds == -_ZERO] = np.nextafter(-_ZERO, -1)
    words, bounds = _field(tree, "cat_threshold").tolist(), _field(tree, "cat_boundaries")
    starts = np.array([sets.add(words[start:stop]) for start, stop in pairwise(bounds)])
    thresholds[by_category] = starts[thresholds[by_category].astype(int)]
    of_forks = left, right, _field(tree, "split_feature"), thresholds, missing_left & ~by_category
    *fields, by_category = (
        np.append(field, np.zeros(len(leaves), field.dtype)) for field in (*of_forks, by_category)
    )
    values = np.append(np.zeros(forks), leaves)[:, None]
    return Nodes._make([np.arange(len(values)) >= forks, *fields, values, by_category])


class _Xgboost(ProbabilityModel):
    """Asks XGBoost's own predictor, once for all outputs. It adds in float32, unlike the walker."""

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self._booster, self._missing = model.get_booster(), model.missing

    def scores(self, X: Any) -> RowScores:
        max_magnitude(X, missing=True)
        found = self._booster.inplace_predict(X, missing=self._missing, validate_features=False)
        values = found.reshape(len(X), -1)
        # Of two classes, the second wins above 0.5, which is where `argmax` puts it too.
        binary = self.classes is not None and values.shape[1] == 1
        return RowScores(with_complement(values) if binary else values)
