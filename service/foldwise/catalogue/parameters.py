"""Which parameters of a class a job can set, and to what."""

import inspect
from functools import cache
from typing import Any

import numpy as np
from sklearn import feature_selection
from sklearn.preprocessing import FunctionTransformer

from foldwise.catalogue.constraints import Allowed, declared, number, one_of, whole
from foldwise.catalogue.registry import ENTRIES
from foldwise.errors import Invalid, did_you_mean

NESTED = ("estimator", "regressor", "transformer", "final_estimator")
SCORE_FUNCTIONS = {
    "classification": {
        "f_classif": feature_selection.f_classif,
        "chi2": feature_selection.chi2,
        "mutual_info_classif": feature_selection.mutual_info_classif,
    },
    "regression": {
        "f_regression": feature_selection.f_regression,
        "mutual_info_regression": feature_selection.mutual_info_regression,
    },
}
TARGET_FUNCTIONS = {
    name: getattr(np, name) for name in ("log", "exp", "log1p", "expm1", "sqrt", "square")
}
INVERSES = {"log": "exp", "log1p": "expm1", "sqrt": "square"}
STEP_FUNCTIONS = {name: getattr(np, name) for name in ("log", "log1p", "sqrt", "abs", "square")}

# These reach outside the fit, overwrite data that candidates share, or take code.
_WITHHELD = {
    *("n_jobs", "verbose", "memory", "warm_start", "copy", "copy_X", "prefit", "refit"),
    *("input", "encoding", "decode_error", "preprocessor", "tokenizer", "token_pattern"),
    *("vocabulary", "dtype", "init", "covariance_estimator", "importance_getter"),
    *("feature_name_combiner", "missing_values", "store_cv_results", "precompute"),
    *("kw_args", "inv_kw_args"),
}
_RETIRED = {
    "LogisticRegression.penalty": (
        "Use l1_ratio instead: 0 for 'l2', 1 for 'l1' (with solver 'saga' or 'liblinear'), "
        "a value between for 'elasticnet' (with 'saga'). For no penalty use a large C."
    ),
    "SVC.probability": (
        'For probabilities use "estimator": "CalibratedClassifierCV" with '
        '"params": {"estimator": {"estimator": "SVC"}, "ensemble": false}.'
    ),
}
_BY_NAME = {
    "score_func": [one_of(*(name for names in SCORE_FUNCTIONS.values() for name in names))],
    "func": [one_of(*INVERSES), None],
    "inverse_func": [one_of(*INVERSES.values()), None],
    "TunedThresholdClassifierCV.cv": [whole(2), number(0, 1, closed="neither"), None],
    "TunedThresholdClassifierCV.scoring": [str, dict],
    "FunctionTransformer.func": [one_of(*STEP_FUNCTIONS), None],
    "FunctionTransformer.inverse_func": [one_of(*TARGET_FUNCTIONS), None],
    "NMF.init": [one_of("random", "nndsvd", "nndsvda", "nndsvdar"), None],
    "monotonic_cst": [dict, list, None],
    "TargetEncoder.cv": [whole(2), dict],
    "cv": [whole(2), None],
    "estimators": [list],
}


def is_job_function(step: Any) -> bool:
    """Whether this is a `FunctionTransformer` whose function a job can name, or that has none."""
    return type(step) is FunctionTransformer and step.func in (None, *STEP_FUNCTIONS.values())


@cache
def settable(cls: type) -> dict[str, Allowed]:
    """The parameters that a job can set, in the constructor's order."""
    entry = ENTRIES.get(cls.__name__)
    if entry and entry.constraints:
        return {name: Allowed(each) for name, each in entry.constraints.items()}
    return {
        name: Allowed(
            _BY_NAME.get(f"{cls.__name__}.{name}") or _BY_NAME.get(name) or declared(cls)[name]
        )
        for name, default in own_defaults(cls).items()
        if (name not in _WITHHELD or f"{cls.__name__}.{name}" in _BY_NAME)
        and default != "deprecated"
    }


@cache
def own_defaults(cls: type) -> dict[str, Any]:
    """The constructor's arguments and their defaults; None where there is none."""
    arguments = inspect.signature(cls).parameters.values()
    return {each.name: None if each.default is each.empty else each.default for each in arguments}


def allowed_for(cls: type, name: str, field: str) -> Allowed:
    """What the parameter accepts, if a job can set it."""
    known = settable(cls)
    if name in known:
        return known[name]
    owner = cls.__name__
    if name.startswith("early_stopping") and owner.startswith(("LGBM", "XGB")):
        raise Invalid(
            f"{name} needs a validation set, and a job has its folds instead. Put "
            '"n_estimators": {"range": [25, 1001, 25]} in param_grid: it does the same job, and '
            "one fit scores every length.",
            field,
        )
    if own_defaults(cls).get(name) == "deprecated":
        advice = _RETIRED.get(f"{owner}.{name}", "Leave it out.")
        raise Invalid(f"scikit-learn has deprecated {name} in {owner}. {advice}", field)
    if name in own_defaults(cls):
        raise Invalid(f"A job cannot set {name} of {owner}. Leave it out.", field)
    raise Invalid(f"{owner} has no parameter {name!r:.80}.{did_you_mean(name, known)}", field)
