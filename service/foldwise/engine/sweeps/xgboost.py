"""The XGBoost sweep: one binned matrix for a split, and one fit for every number of rounds."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from foldwise.engine.fast_paths import FastPathUnavailable
from foldwise.engine.sweeps.base import (
    EnsembleSweep,
    Fold,
    Predict,
    Predictors,
    by_length,
    copy_with,
    is_length,
)
from foldwise.engine.sweeps.binned_rows import answers_from, binned_once

_CHANGE_EARLIER_ROUNDS = (
    "early_stopping_rounds",
    "callbacks",
    "rate_drop",
    "one_drop",
    "process_type",
)
_HOW_TO_READ = ("missing", "feature_types", "enable_categorical")
_AFTER_BINNING = (
    *("learning_rate", "max_depth", "max_leaves", "min_child_weight", "gamma", "max_delta_step"),
    *("reg_alpha", "reg_lambda", "scale_pos_weight", "grow_policy", "subsample"),
    *("colsample_bytree", "colsample_bylevel", "colsample_bynode"),
)


class XGBoost(EnsembleSweep):
    """Sweeps XGBoost along `n_estimators`. DART and the linear booster rewrite earlier rounds."""

    estimators = ("xgboost.XGBClassifier", "xgboost.XGBRegressor")
    example = ({"n_estimators": 1, "n_jobs": 1}, {"n_estimators": 2})

    def accepts(self, params: Mapping[str, Any]) -> bool:
        appends = params["booster"] in (None, "gbtree") and not any(
            map(params.get, _CHANGE_EARLIER_ROUNDS)
        )
        objective = params["objective"]
        ordinary = not (
            callable(objective) or objective == "multi:softmax" or "num_class" in params
        )
        return appends and ordinary and is_length(params["n_estimators"])

    def run(self, fold: Fold, models: Sequence[Any]) -> Predictors:
        model, xgboost = models[0], import_module("xgboost")
        own = vars(model) | {"n_estimators": None}
        classes, matrix, queries, params = binned_once(
            fold, type(model), own, _AFTER_BINNING, partial(_bin, fold, model)
        )
        changes = {name: own[name] for name in _AFTER_BINNING}
        lengths = by_length(models)
        with xgboost.config_context(verbosity=model.verbosity):
            booster = xgboost.Booster(params | changes, [matrix, *queries])
            booster.update(matrix, 0)
            # What `update` calls, once it has compared the columns' names, which is slow.
            boost, check = xgboost.core._LIB.XGBoosterUpdateOneIter, xgboost.core._check_call
            for number in range(1, lengths[-1][0]):
                check(boost(booster.handle, number, matrix.handle))
        for length, at in lengths:
            yield at, partial(_predict, booster, length, queries, classes)


def _predict(
    booster: Any, rounds: int, queries: Any, classes: Any, method: str, query: int
) -> np.ndarray:
    # The booster keeps its sums for these rows, and adds only the rounds since the last call.
    outputs = booster.predict(queries[query], iteration_range=(0, rounds), validate_features=False)
    return answers_from(outputs, classes, method)


def _bin(fold: Fold, model: Any) -> tuple[Any, Any, list[Any], dict[str, Any]]:
    """The classes, training and scored matrices, and parameters, from a fit of one round."""
    wrapper, matrices = copy_with(model, n_estimators=1), []

    def create_and_keep(**arguments: Any) -> Any:
        matrices.append(model._create_dmatrix(**arguments))
        return matrices[-1]

    wrapper._create_dmatrix = create_and_keep
    params = fold.fit(wrapper).get_xgb_params()  # with the objective that `fit` has chosen
    if getattr(wrapper, "n_classes_", 0) > 2:
        params["num_class"] = wrapper.n_classes_
    xgboost = import_module("xgboost")
    reading = {name: vars(model)[name] for name in _HOW_TO_READ}
    try:
        # The labels are never read, but the quantile objective checks their shape in every matrix.
        queries = [
            xgboost.DMatrix(rows, np.zeros(np.shape(rows)[0]), nthread=model.n_jobs, **reading)
            for rows in fold.queries
        ]
    except xgboost.core.XGBoostError as error:
        raise FastPathUnavailable("Only `predict` takes infinite values.") from error
    return getattr(wrapper, "classes_", None), matrices[0], queries, params


class VoteOfXGBoost(EnsembleSweep):
    """The XGBoost sweep, for a booster that is wrapped in a `VotingClassifier` to encode labels."""

    estimators = ("sklearn.VotingClassifier",)
    axes = ("xgboost__n_estimators",)

    def examples(self, kind: type) -> list[Any]:
        boosters = XGBoost().examples(import_module("xgboost").XGBClassifier)
        return [kind([("xgboost", booster)], voting="soft") for booster in boosters]

    def accepts(self, params: Mapping[str, Any]) -> bool:
        match params:
            case {
                "estimators": [("xgboost", booster)],
                "voting": "soft",
                "weights": None,
                "xgboost__n_estimators": _,
            }:
                if type(booster).__name__ != "XGBClassifier" or "xgboost" in params:
                    return False
                changes = {key.removeprefix("xgboost__"): value for key, value in params.items()}
                return XGBoost().accepts(vars(booster) | getattr(booster, "kwargs", {}) | changes)
        return False

    def run(self, fold: Fold, models: Sequence[Any]) -> Predictors:
        classes, codes = np.unique(fold.y, return_inverse=True)
        if len(classes) < 2:
            raise FastPathUnavailable("A vote needs two classes.")
        boosters = [model.estimators[0][1] for model in models]
        for at, predict in XGBoost().run(replace(fold, y=codes), boosters):
            yield at, partial(_vote, predict, classes)


def _vote(predict: Predict, classes: np.ndarray, method: str, query: int) -> np.ndarray:
    answers = predict(method, query)
    return classes[answers] if method == "predict" else answers
