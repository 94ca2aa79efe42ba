"""The LightGBM sweep: one binned dataset for a split, and one fit for every number of rounds."""

from collections.abc import Mapping, Sequence
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from foldwise.engine.sweeps.base import (
    EnsembleSweep,
    Fold,
    Predictors,
    by_length,
    copy_with,
    is_length,
)
from foldwise.engine.sweeps.binned_rows import answers_from, binned_once

# LightGBM has many other names for the length, the booster and early stopping.
_ALIASES = ("iter", "round", "num_tree", "n_tree", "early_stop", "boosting", "boost_")
_CHANGE_PREDICTIONS = ("pred_", "predict_")
_WIDEST_BY_ROWS = 100
# What binning does not read. It does read `min_child_samples`, to drop columns that cannot split.
_AFTER_BINNING = (
    *("learning_rate", "num_leaves", "max_depth", "min_child_weight", "min_split_gain"),
    *("reg_alpha", "reg_lambda", "subsample", "subsample_freq", "colsample_bytree"),
    *("lambda_l1", "lambda_l2", "bagging_fraction", "bagging_freq", "feature_fraction"),
)


class LightGBM(EnsembleSweep):
    """Sweeps LightGBM along `n_estimators`. DART rescales its earlier trees, so it is left out."""

    estimators = ("lightgbm.LGBMClassifier", "lightgbm.LGBMRegressor")
    example = (
        {"n_estimators": 1, "min_child_samples": 3, "n_jobs": 1, "verbose": -1},
        {"n_estimators": 2},
    )

    def accepts(self, params: Mapping[str, Any]) -> bool:
        others = params.keys() - {"boosting_type"}
        parts = _ALIASES + _CHANGE_PREDICTIONS
        aliased = "boost" in others or any(part in name for name in others for part in parts)
        ordinary = not aliased and not any(map(callable, params.values()))
        return params["boosting_type"] == "gbdt" and is_length(params["n_estimators"]) and ordinary

    def run(self, fold: Fold, models: Sequence[Any]) -> Predictors:
        model, own = models[0], models[0].get_params() | {"n_estimators": None}
        classes, dataset, queries, params = binned_once(
            fold, type(model), own, _AFTER_BINNING, partial(_bin, fold, model)
        )
        lengths = by_length(models)
        params = params | {name: own[name] for name in _AFTER_BINNING if name in own}
        params["num_iterations"] = lengths[-1][0]
        if params["num_threads"] == 1 and dataset.num_feature() <= _WIDEST_BY_ROWS:
            # On one thread both layouts add each bin's rows in order, and this one is quicker.
            params |= {"force_col_wise": False, "force_row_wise": True}
        booster, done = import_module("lightgbm").Booster(params, dataset), 0
        # A round that finds no split adds no tree, and a later round on another sample still may.
        for length, at in lengths:
            for _ in range(length - done):
                booster.update()
            done = length
            yield at, partial(_predict, booster, queries, classes)


def _bin(fold: Fold, model: Any) -> tuple[Any, Any, list[Any], dict[str, Any]]:
    """The classes, binned training rows, scored rows and parameters, from a fit of one round."""
    seen: list[Any] = []
    watch = [lambda state: seen.extend([state.model.train_set, state.params])]
    wrapper = fold.fit(copy_with(model, n_estimators=1), callbacks=watch)
    dataset, params = seen
    queries = [_as_numbers(rows, dataset.pandas_categorical) for rows in fold.queries]
    return getattr(wrapper, "classes_", None), dataset, queries, params


def _as_numbers(rows: Any, categories: Any) -> Any:
    """The rows as the wrapper's `predict` would convert them on each call."""
    if isinstance(rows, pd.DataFrame):
        convert = import_module("lightgbm.basic")._data_from_pandas
        return convert(rows, "auto", "auto", categories)[0]
    return check_array(rows, accept_sparse=True, ensure_all_finite=False)


def _predict(booster: Any, queries: Any, classes: Any, method: str, query: int) -> np.ndarray:
    raw, threads = method == "decision_function", booster.params["num_threads"]
    outputs = booster.predict(queries[query], raw_score=raw, num_threads=threads)
    return outputs if raw else answers_from(outputs, classes, method)
