"""LightGBM and XGBoost, where they are installed.

Both take any keyword, and some keywords name files or hosts. Only those listed here can be set.
"""

from typing import Any

from foldwise.catalogue.constraints import number, one_of, whole
from foldwise.catalogue.entry import classifier, regressor

_ABOVE_0 = number(0, closed="neither")
_SHARE = number(0, 1, closed="right")
_COMMON = {
    "n_estimators": [whole(1)],
    "learning_rate": [_ABOVE_0],
    "min_child_weight": [number(0)],
    "subsample": [_SHARE],
    "colsample_bytree": [_SHARE],
    "reg_alpha": [number(0)],
    "reg_lambda": [number(0)],
    "max_bin": [whole(2)],
    "monotone_constraints": [dict, list, None],
    "random_state": ["random_state"],
}
_LIGHTGBM = _COMMON | {
    "boosting_type": [one_of("gbdt", "dart")],
    "num_leaves": [whole(2)],
    "max_depth": [whole(-1)],
    "min_split_gain": [number(0)],
    "min_child_samples": [whole(0)],
    "subsample_freq": [whole(0)],
    "extra_trees": ["boolean"],
}
_XGBOOST = _COMMON | {
    "max_depth": [whole(0)],
    "max_leaves": [whole(0)],
    "grow_policy": [one_of("depthwise", "lossguide")],
    "tree_method": [one_of("hist", "approx", "exact")],
    "gamma": [number(0)],
    "max_delta_step": [number(0)],
    "colsample_bylevel": [_SHARE],
    "colsample_bynode": [_SHARE],
}
_POSITIVE_WEIGHT = {"scale_pos_weight": [_ABOVE_0]}
_LIGHTGBM_LOSSES = {
    "objective": [
        one_of(
            *("regression", "l2", "mse", "rmse", "regression_l1", "l1", "mae", "mape"),
            *("huber", "fair", "quantile", "poisson", "gamma", "tweedie"),
        ),
        None,
    ],
    "alpha": [_ABOVE_0],  # the quantile, or Huber's bound
    "tweedie_variance_power": [number(1, 2)],
}
_XGBOOST_LOSSES = {
    "objective": [
        one_of(
            *("reg:squarederror", "reg:squaredlogerror", "reg:absoluteerror"),
            *("reg:pseudohubererror", "reg:quantileerror"),
            *("count:poisson", "reg:gamma", "reg:tweedie"),
        )
    ],
    "quantile_alpha": [number(0, 1, closed="neither")],
    "huber_slope": [_ABOVE_0],
    "tweedie_variance_power": [number(1, 2)],
}

_LENGTHS = {"n_estimators": [50, 100, 200, 400], "learning_rate": [0.03, 0.1]}
_OF_LIGHTGBM: dict[str, Any] = {
    "summary": "LightGBM's gradient boosting.",
    "grid": _LENGTHS | {"num_leaves": [7, 15, 31]},
    # Left alone, it picks its histogram layout by timing both.
    "fixed": {"n_jobs": 1, "verbose": -1, "deterministic": True, "force_col_wise": True},
    "sparse": True,
    "native": True,
}
_OF_XGBOOST: dict[str, Any] = {
    "summary": "XGBoost's gradient boosting.",
    "grid": _LENGTHS | {"max_depth": [2, 4, 6]},
    "fixed": {"n_jobs": 1},
    "native": True,
}

BOOSTERS = [
    classifier(
        "lightgbm.LGBMClassifier",
        constraints=_LIGHTGBM
        | _POSITIVE_WEIGHT
        | {"objective": [one_of("binary", "multiclass"), None]}
        | {"class_weight": [dict, one_of("balanced"), None]},
        **_OF_LIGHTGBM,
    ),
    regressor("lightgbm.LGBMRegressor", constraints=_LIGHTGBM | _LIGHTGBM_LOSSES, **_OF_LIGHTGBM),
    classifier(
        "xgboost.XGBClassifier",
        constraints=_XGBOOST
        | _POSITIVE_WEIGHT
        | {"objective": [one_of("binary:logistic", "multi:softprob")]},
        **_OF_XGBOOST,
    ),
    regressor("xgboost.XGBRegressor", constraints=_XGBOOST | _XGBOOST_LOSSES, **_OF_XGBOOST),
]
