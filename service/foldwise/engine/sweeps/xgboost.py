"""The longest XGBoost run, asked for its first rounds."""

from collections.abc import Mapping, Sequence
from functools import partial
from types import SimpleNamespace
from typing import Any

from foldwise.engine.sweeps.base import Answers, Ensemble, Fold, altered, by_length, is_length

_LOOK_BACK = ("early_stopping_rounds", "callbacks", "rate_drop", "one_drop", "process_type")


class XGBoost(Ensemble):
    """Along `n_estimators`. DART and the linear booster rewrite earlier rounds."""

    estimators = ("xgboost.XGBClassifier", "xgboost.XGBRegressor")

    def accepts(self, params: Mapping[str, Any]) -> bool:
        appends = params["booster"] in (None, "gbtree") and not any(map(params.get, _LOOK_BACK))
        return appends and is_length(params["n_estimators"])

    def run(self, fold: Fold, models: Sequence[Any]) -> Answers:
        longest, lengths = self.fit_longest(fold, models)
        for length, at in lengths:
            yield at, fold.ask(longest, iteration_range=(0, length))


class VoteOfXGBoost(Ensemble):
    """The same, inside the vote of one that lets XGBoost take any labels."""

    estimators = ("sklearn.VotingClassifier",)
    axes = ("xgboost__n_estimators",)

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

    def run(self, fold: Fold, models: Sequence[Any]) -> Answers:
        lengths = by_length([model.estimators[0][1] for model in models])
        longest = fold.fit(models[lengths[-1][1]])
        for length, at in lengths:
            first_rounds = partial(
                longest.estimators_[0].predict_proba, iteration_range=(0, length)
            )
            member = SimpleNamespace(predict_proba=first_rounds)
            yield at, fold.ask(altered(longest, estimators_=[member]))
