"""The order of simplicity that `select: "one_standard_error"` follows."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.stats import rankdata

from foldwise.schemas.common import Params
from foldwise.schemas.spec import JobSpec

SIMPLER_WHEN_SMALLER = (
    "C", "degree", "gamma", "hidden_layer_sizes", "k", "learning_rate", "max_bins", "max_depth",
    "max_features", "max_iter", "max_leaf_nodes", "max_leaves", "n_bins", "n_components",
    "n_estimators", "n_knots", "num_leaves", "percentile",
)  # fmt: skip
SIMPLER_WHEN_LARGER = (
    "alpha", "ccp_alpha", "epsilon", "l1_ratio", "l2_regularization", "min_child_samples",
    "min_child_weight", "min_impurity_decrease", "min_samples_leaf", "min_samples_split",
    "min_split_gain", "min_weight_fraction_leaf", "n_neighbors", "radius", "reg_alpha",
    "reg_lambda", "reg_param", "shrinkage", "var_smoothing",
)  # fmt: skip
# Where a library gives a name another meaning: a cost per split, and a quantile.
EXCEPTIONS = {
    ("XGBClassifier", "gamma"): -1,
    ("XGBRegressor", "gamma"): -1,
    ("GradientBoostingRegressor", "alpha"): 0,
}
# Simplest first. An estimator's family is the first entry that its name contains.
FAMILIES = (
    ("Dummy",),
    ("NB", "NearestCentroid"),
    ("Linear", "Logistic", "Ridge", "Lasso", "Elastic", "SGD", "Huber", "Quantile", "Perceptron",
     "Poisson", "Gamma", "Tweedie"),
    ("Quadratic", "DecisionTree"),
    ("Neighbors",),
    ("SVC", "SVR", "GaussianProcess"),
    ("Forest", "ExtraTrees", "Bagging"),
    ("Boost", "LGBM", "XGB"),
    ("MLP",),
)  # fmt: skip
_DIRECTIONS = dict.fromkeys(SIMPLER_WHEN_SMALLER, 1) | dict.fromkeys(SIMPLER_WHEN_LARGER, -1)


def complexities(candidates: Sequence[Params], spec: JobSpec) -> np.ndarray:
    """Numbers that are lower for simpler candidates.

    The estimator's family decides first. Within a family, each parameter of known direction
    places the candidates between 0 and 1, and those places are averaged.
    """
    estimators = [spec.estimator_of(params) for params in candidates]
    sizes: dict[tuple[str, str], dict[int, float]] = defaultdict(dict)
    for index, (estimator, params) in enumerate(zip(estimators, candidates, strict=True)):
        for key, value in params.items():
            if not math.isnan(size := _complexity(estimator, key.rpartition("__")[2], value)):
                sizes[estimator, key][index] = size
    places, counts = np.zeros((2, len(candidates)))
    for by_index in sizes.values():
        ranks = rankdata(list(by_index.values()), method="dense")
        places[list(by_index)] += (ranks - 0.5) / ranks.max()
        counts[list(by_index)] += 1
    within = np.where(counts > 0, places / np.maximum(counts, 1), 0.5)
    return np.array([_family(name) for name in estimators]) + within.round(12)


def _family(estimator: str) -> int:
    found = (at for at, parts in enumerate(FAMILIES) if any(part in estimator for part in parts))
    return next(found, len(FAMILIES))


def _complexity(estimator: str, name: str, value: Any) -> float:
    """Grows with the model's freedom. NaN where the parameter or the value says nothing of it."""
    direction = EXCEPTIONS.get((estimator, name), _DIRECTIONS.get(name, 0))
    if not direction:
        return math.nan
    if value is None or (name == "max_depth" and value == -1) or value == "all":
        return math.inf if direction > 0 else 0.0  # no limit, or no penalty
    if name == "hidden_layer_sizes":
        return float(np.sum(value))
    return direction * value if isinstance(value, int | float) else math.nan
