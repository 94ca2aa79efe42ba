"""Estimators and their parameters as JSON. Each `where` is the path that an error names."""

import inspect
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn import feature_selection
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import FeatureUnion, Pipeline

from foldwise.client.objects.refusal import cannot_send, name_of, unsendable_generator
from foldwise.client.objects.scorers import is_scorer, metric_json
from foldwise.client.objects.splitters import is_splitter, splitter_json
from foldwise.schemas.common import Params

L1_RATIOS = {"l1": 1.0, "l2": 0.0}
"""The `l1_ratio` that has replaced each `penalty` of `LogisticRegression`."""

_LIBRARIES = ("sklearn", "lightgbm", "xgboost")
_UFUNCS = ("log", "log1p", "sqrt", "abs", "square", "exp", "expm1")
# These change no score, and the server chooses them.
_NO_EFFECT = {
    *("n_jobs", "verbose", "verbosity", "silent", "copy", "copy_X", "warm_start"),
    *("eval_metric", "use_label_encoder", "importance_type", "feature_names_out"),
}
# The server has other defaults for these, so scikit-learn's are spelt out.
_ALWAYS_SENT = {
    "OneHotEncoder": ("handle_unknown", "sparse_output"),
    "OrdinalEncoder": ("handle_unknown", "unknown_value"),
    "KBinsDiscretizer": ("encode",),
    "TargetEncoder": ("target_type",),
    "TransformedTargetRegressor": ("regressor",),
    **dict.fromkeys(("SelectKBest", "SelectPercentile", "SelectFpr"), ("score_func",)),
}


def is_estimator(value: Any) -> bool:
    """Whether this is an instance with scikit-learn's interface."""
    return hasattr(value, "get_params") and not isinstance(value, type)


def estimator_json(estimator: Any, where: str, also: Params | None = None) -> Params:
    """Its class, and the parameters that differ from the defaults or are named in `also`."""
    if not is_estimator(estimator):
        raise cannot_send(where, f"{name_of(estimator)} is not an estimator object")
    name = type(estimator).__name__
    if type(estimator).__module__.partition(".")[0] not in _LIBRARIES:
        fix = "Use a class from `client.estimators()`, or do that work on the frame first."
        raise cannot_send(where, f"{name} is code that the server does not have", fix)
    if isinstance(estimator, Pipeline | ColumnTransformer | FeatureUnion):
        fix = "A job is one pipeline, and only its first step can split the columns."
        raise cannot_send(where, f"a {name} cannot stand there", fix)
    defaults, always = _defaults(type(estimator)), (*_ALWAYS_SENT.get(name, ()), *(also or ()))
    given = {
        key: value
        for key, value in estimator.get_params(deep=False).items()
        if key not in _NO_EFFECT and (key in always or repr(value) != repr(defaults.get(key)))
    }
    if name == "LogisticRegression" and given.get("penalty") in (*L1_RATIOS, "elasticnet"):
        penalty = given.pop("penalty")
        given["l1_ratio"] = L1_RATIOS.get(penalty, estimator.l1_ratio)
    params = {key: value_json(value, f"{where}__{key}") for key, value in given.items()}
    return {"estimator": name, "params": params}


def value_json(value: Any, where: str) -> Any:
    """A parameter's value."""
    if isinstance(value, np.ndarray | np.generic | pd.Index | pd.Series):
        value = value.tolist()
    if isinstance(value, float) and not math.isfinite(value):
        raise cannot_send(where, f"JSON has no {value}", "Use a finite number.")
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {value_json(key, where): value_json(each, where) for key, each in value.items()}
    if isinstance(value, list | tuple | range):
        if len(value) == 2 and isinstance(value[0], str) and is_estimator(value[1]):
            member = f"{where.removesuffix('__estimators')}__{value[0]}"  # of a vote or a stack
            return {"name": value[0], **estimator_json(value[1], member)}
        return [value_json(each, where) for each in value]
    if is_estimator(value):
        return estimator_json(value, where)
    if is_splitter(value):
        return splitter_json(value, where)
    if is_scorer(value):
        return metric_json(value, where)
    return _function_name(value, where)


def _function_name(value: Any, where: str) -> str:
    if name := next((name for name in _UFUNCS if getattr(np, name) is value), None):
        return name
    if getattr(feature_selection, name_of(value), None) is value:
        return name_of(value)
    if isinstance(value, np.random.RandomState | np.random.Generator):
        raise unsendable_generator(where)
    if callable(value) and not isinstance(value, type):
        fix = f"It has NumPy's {', '.join(_UFUNCS)}. Do other work on the frame first."
        raise cannot_send(where, f"{name_of(value)} is code that the server does not have", fix)
    raise cannot_send(where, f"{name_of(value)} has no JSON form", "Leave it out.")


def _defaults(cls: type) -> Params:
    if not cls.__module__.startswith("sklearn."):
        return cls().get_params(deep=False)  # the boosters' signatures hide theirs in `**kwargs`
    return {name: each.default for name, each in inspect.signature(cls).parameters.items()}
