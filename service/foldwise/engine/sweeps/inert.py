"""Parameters that make no difference to a model, given its others."""

from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any

Params = Mapping[str, Any]

_UNUSED_BY_KERNEL = {
    "linear": ("gamma", "degree", "coef0"),
    "rbf": ("degree", "coef0"),
    "sigmoid": ("degree",),
}
_UNUSED_BY_SOLVER = {
    "adam": ("learning_rate", "power_t", "momentum", "nesterovs_momentum", "max_fun"),
    "sgd": ("beta_1", "beta_2", "epsilon", "max_fun"),
    "lbfgs": ("learning_rate", "learning_rate_init", "power_t", "momentum", "beta_1", "beta_2"),
}
_LIGHTGBM_DEPTH = 17  # of a full tree with the most leaves that LightGBM allows


def _of_svm(params: Params) -> tuple[str, ...]:
    return _UNUSED_BY_KERNEL.get(params["kernel"], ())


def _of_neighbours(params: Params) -> tuple[str, ...]:
    has_own_power = params["metric"] in ("euclidean", "manhattan", "chebyshev", "cosine")
    unused: tuple[str, ...] = ("p",) if has_own_power and not params["metric_params"] else ()
    return unused + (("leaf_size",) if params["algorithm"] == "brute" else ())


def _of_network(params: Params) -> tuple[str, ...]:
    return _UNUSED_BY_SOLVER[params["solver"]]


def _of_descent(params: Params) -> tuple[str, ...]:
    return () if params["penalty"] == "elasticnet" else ("l1_ratio",)


def _of_lightgbm(params: Params) -> tuple[str, ...]:
    depth, leaves = params["max_depth"], params["num_leaves"]
    limited = isinstance(depth, int) and isinstance(leaves, int) and 0 < depth <= _LIGHTGBM_DEPTH
    return ("num_leaves",) if limited and 2**depth <= leaves <= 2**_LIGHTGBM_DEPTH else ()


def _of_trees(params: Params) -> tuple[str, ...]:
    """A node is never split unless it has the rows for two leaves."""
    split, leaf = params["min_samples_split"], params["min_samples_leaf"]
    in_rows = isinstance(split, Integral) and isinstance(leaf, Integral)
    return ("min_samples_split",) if in_rows and int(split) <= 2 * int(leaf) else ()


_OF_TREES = ("DecisionTree", "ExtraTree", "ExtraTrees", "RandomForest", "GradientBoosting")
_RULES: dict[str, Callable[[Params], tuple[str, ...]]] = {
    **{kind + task: _of_trees for kind in _OF_TREES for task in ("Classifier", "Regressor")},
    **dict.fromkeys(("SVC", "SVR", "NuSVC", "NuSVR"), _of_svm),
    **dict.fromkeys(("KNeighborsClassifier", "KNeighborsRegressor"), _of_neighbours),
    **dict.fromkeys(("MLPClassifier", "MLPRegressor"), _of_network),
    **dict.fromkeys(("SGDClassifier", "SGDRegressor"), _of_descent),
    **dict.fromkeys(("LGBMClassifier", "LGBMRegressor"), _of_lightgbm),
}


def inert(name: str, params: Params) -> tuple[str, ...]:
    """The parameters that make no difference to the estimator of this name."""
    return _RULES[name](params) if name in _RULES else ()
