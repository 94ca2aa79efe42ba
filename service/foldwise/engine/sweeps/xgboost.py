"""The XGBoost sweep: one fit of the most rounds, which predicts from its first rounds too."""

from collections.abc import Mapping, Sequence
from functools import partial
from importlib import import_module
from types import SimpleNamespace
from typing import Any

from foldwise.engine.sweeps.base import (
    EnsembleSweep,
    Fold,
    Predictors,
    by_length,
    copy_with,
    is_length,
)

_CHANGE_EARLIER_ROUNDS = (
    "early_stopping_rounds",
    "callbacks",
    "rate_drop",
    "one_drop",
    "process_type",
)


class XGBoost(EnsembleSweep):
    """Sweeps XGBoost along `n_estimators`. DART and the linear booster rewrite earlier rounds."""

    estimators = ("xgboost.XGBClassifier", "xgboost.XGBRegressor")
    example = ({"n_estimators": 1, "n_jobs": 1}, {"n_estimators": 2})

    def accepts(self, params: Mapping[str, Any]) -> bool:
        appends = params["booster"] in (None, "gbtree") and not any(
            map(params.get, _CHANGE_EARLIER_ROUNDS)
        )
        return appends and is_length(params["n_estimators"])

    def run(self, fold: Fold, models: Sequence[Any]) -> Predictors:
        longest, lengths = self.fit_longest(fold, models)
        for length, at in lengths:
            yield at, fold.predictor(longest, iteration_range=(0, length))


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
                "xgboost__n_estimators": _,
            }:
                if type(booster).__name__ != "XGBClassifier" or "xgboost" in params:
                    return False
                changes = {key.removeprefix("xgboost__"): value for key, value in params.items()}
                return XGBoost().accepts(vars(booster) | getattr(booster, "kwargs", {}) | changes)
        return False

    def run(self, fold: Fold, models: Sequence[Any]) -> Predictors:
        lengths = by_length([model.estimators[0][1] for model in models])
        longest = fold.fit(models[lengths[-1][1]])
        for length, at in lengths:
            first_rounds = partial(
                longest.estimators_[0].predict_proba, iteration_range=(0, length)
            )
            member = SimpleNamespace(predict_proba=first_rounds)
            yield at, fold.predictor(copy_with(longest, estimators_=[member]))
