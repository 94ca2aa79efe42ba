"""The XGBoost sweep: one binned matrix for a split, and one fit for every number of rounds."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from foldwise.engine.fast_paths import FastPathUnavailable, with_fallback
from foldwise.engine.kernels.loading import KERNELS
from foldwise.engine.sweeps.base import (
    EnsembleSweep,
    Fold,
    Predict,
    Predictors,
    by_length,
    copy_with,
    is_length,
)
from foldwise.engine.sweeps.binned_rows import (
    answers_from,
    binned_once,
    is_dense_numbers,
    seconds_to_boost,
)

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
_KERNEL = KERNELS["xgboost_trees"]
_USUAL_ROUNDS = 100
_MOST_COLUMNS = 2**16 - 1  # more are shuffled in another way
# The kernel covers any value of these parameters, and the listed values of the next. No others.
_COMPILED_FOR_ANY = {
    *("learning_rate", "min_child_weight", "gamma", "reg_alpha", "reg_lambda", "scale_pos_weight"),
    *("base_score", "max_bin", "random_state", "verbosity", "eval_metric", "num_class"),
    *("subsample", "colsample_bytree"),
}
_COMPILED_FOR: dict[str, Container[Any]] = {
    "objective": ("reg:squarederror", "binary:logistic", "multi:softprob"),
    "booster": ("gbtree",),
    "tree_method": ("hist",),
    "grow_policy": ("depthwise",),
    "max_depth": range(1, 31),
    **dict.fromkeys(("max_leaves", "max_delta_step"), (0,)),
    **dict.fromkeys(("n_jobs", "colsample_bylevel", "colsample_bynode"), (1,)),
}


class _Binned(NamedTuple):
    """What a split's candidates share."""

    classes: np.ndarray | None
    matrix: Any
    queries: list[Any]
    params: dict[str, Any]  # of the first candidate
    for_kernel: dict[Any, Any]  # its form of the rows, and first margins, once those are made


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
        length = params["n_estimators"]
        return appends and ordinary and (length is None or is_length(length))

    def cost(self, params: Mapping[str, Any]) -> float:
        return super().cost({**params, "n_estimators": params["n_estimators"] or _USUAL_ROUNDS})

    def run(self, fold: Fold, models: Sequence[Any]) -> Predictors:
        for each in models:
            each.n_estimators = each.get_num_boosting_rounds()  # in place of None
        model, lengths = models[0], by_length(models)
        own = vars(model) | {"n_estimators": None}
        binned = binned_once(fold, type(model), own, _AFTER_BINNING, partial(_bin, fold, model))
        params = binned.params | {name: own[name] for name in _AFTER_BINNING}
        params = {name: value for name, value in params.items() if value is not None}
        by_library = partial(_boost, binned, params, lengths)
        with import_module("xgboost").config_context(verbosity=model.verbosity):
            work = seconds_to_boost(fold, lengths[-1][0])
            if not (kernel := _is_covered(fold, model, params) and _KERNEL.for_work(work)):
                return by_library()
            compiled = partial(_boost_compiled, kernel, fold, binned, params, lengths)
            return with_fallback(_KERNEL.path, compiled, by_library)


def _boost(binned: _Binned, params: dict[str, Any], lengths: list[tuple[int, int]]) -> Predictors:
    xgboost, matrix = import_module("xgboost"), binned.matrix
    booster = xgboost.Booster(params, [matrix, *binned.queries])
    booster.update(matrix, 0)
    # What `update` calls, once it has compared the columns' names, which is slow.
    boost, check = xgboost.core._LIB.XGBoosterUpdateOneIter, xgboost.core._check_call
    for number in range(1, lengths[-1][0]):
        check(boost(booster.handle, number, matrix.handle))
    predict = partial(_predict, booster)
    return (
        (at, partial(predict, rounds, binned.queries, binned.classes)) for rounds, at in lengths
    )


def _is_covered(fold: Fold, model: Any, params: dict[str, Any]) -> bool:
    """Whether the kernel covers these parameters, and rows that are dense numbers."""
    others = params.keys() - _COMPILED_FOR_ANY
    listed = all(params[name] in _COMPILED_FOR.get(name, ()) for name in others)
    # Several threads would add up a histogram in another order.
    plain = "n_jobs" in params and model.missing != model.missing and np.ndim(fold.y) == 1
    return listed and is_dense_numbers(fold.X) and plain and np.shape(fold.X)[1] <= _MOST_COLUMNS


def _boost_compiled(
    kernel: ModuleType,
    fold: Fold,
    binned: _Binned,
    params: dict[str, Any],
    lengths: list[tuple[int, int]],
) -> Predictors:
    classes, matrix, queries, _, kept = binned
    booster = import_module("xgboost").Booster(params, [matrix])
    booster.save_config()  # which checks the parameters
    if (start := ("margin", params.get("scale_pos_weight"))) not in kept:
        # After a round that learns nothing, every margin is the one that XGBoost starts from.
        booster.set_param({"learning_rate": 0, "max_depth": 1})
        booster.update(matrix, 0)
        margins = booster.predict(matrix, output_margin=True, validate_features=False)
        kept[start] = np.atleast_1d(margins[0])
    if "rows" not in kept:
        parts = [np.asarray(rows, dtype=np.float32) for rows in (fold.X, *fold.queries)]
        kept["rows"] = kernel.CutRows.of(matrix, parts)
    done, answers = 0, []
    run = kernel.XGBoostRun(kept["rows"], matrix, kept[start], params)
    ends = np.cumsum([query.num_row() for query in queries])
    for length, at in lengths:
        run.boost(int(length - done))
        answers.append((at, partial(_answer, np.split(run.outputs(), ends), classes)))
        done = length
    return iter(answers)


def _answer(outputs: list[np.ndarray], classes: Any, method: str, query: int) -> np.ndarray:
    return answers_from(outputs[query], classes, method)


def _predict(
    booster: Any, rounds: int, queries: Any, classes: Any, method: str, query: int
) -> np.ndarray:
    # The booster keeps its sums for these rows, and adds only the rounds since the last call.
    outputs = booster.predict(queries[query], iteration_range=(0, rounds), validate_features=False)
    return answers_from(outputs, classes, method)


def _bin(fold: Fold, model: Any) -> _Binned:
    """The rows as the wrapper bins them, from a fit of one round."""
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
    return _Binned(getattr(wrapper, "classes_", None), matrices[0], queries, params, {})


class VoteOfXGBoost(EnsembleSweep):
    """The XGBoost sweep, for a booster that is wrapped in a `VotingClassifier` to encode labels."""

    estimators = ("sklearn.VotingClassifier",)
    axes = ("xgboost__n_estimators",)

    def examples(self, kind: type) -> list[Any]:
        boosters = XGBoost().examples(import_module("xgboost").XGBClassifier)
        return [kind([("xgboost", booster)], voting="soft") for booster in boosters]

    def accepts(self, params: Mapping[str, Any]) -> bool:
        match params:
            case {"estimators": [("xgboost", booster)], "voting": "soft", "weights": None}:
                is_booster = type(booster).__name__ == "XGBClassifier" and "xgboost" not in params
                return is_booster and XGBoost().accepts(_of_booster(params))
        return False

    def cost(self, params: Mapping[str, Any]) -> float:
        return XGBoost().cost(_of_booster(params))

    def run(self, fold: Fold, models: Sequence[Any]) -> Predictors:
        classes, codes = np.unique(fold.y, return_inverse=True)
        if len(classes) < 2:
            raise FastPathUnavailable("A vote needs two classes.")
        boosters = [model.estimators[0][1] for model in models]
        for at, predict in XGBoost().run(replace(fold, y=codes), boosters):
            yield at, partial(_vote, predict, classes)


def _of_booster(params: Mapping[str, Any]) -> dict[str, Any]:
    """The parameters of a vote's booster, with the candidate's changes."""
    [(_, booster)] = params["estimators"]
    changes = {key.removeprefix("xgboost__"): value for key, value in params.items()}
    return vars(booster) | getattr(booster, "kwargs", {}) | changes


def _vote(predict: Predict, classes: np.ndarray, method: str, query: int) -> np.ndarray:
    answers = predict(method, query)
    return classes[answers] if method == "predict" else answers
