"""The LightGBM sweep: one binned dataset for a split, and one fit for every number of rounds."""

from collections.abc import Container, Mapping, Sequence
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from foldwise.engine.fast_paths import with_fallback
from foldwise.engine.kernels.loading import KERNELS
from foldwise.engine.sweeps.base import (
    EnsembleSweep,
    Fold,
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

# LightGBM has many other names for the length, the booster and early stopping.
_ALIASES = ("iter", "round", "num_tree", "n_tree", "early_stop", "boosting", "boost_")
_CHANGE_PREDICTIONS = ("pred_", "predict_")
_WIDEST_BY_ROWS = 100
_WIDEST_SAMPLED = 50  # columns, of which the kernel sums all where LightGBM sums those drawn
# What binning does not read. It does read `min_child_samples`, to drop columns that cannot split.
_AFTER_BINNING = (
    *("learning_rate", "num_leaves", "max_depth", "min_child_weight", "min_split_gain"),
    *("reg_alpha", "reg_lambda", "subsample", "subsample_freq", "colsample_bytree"),
    *("lambda_l1", "lambda_l2", "bagging_fraction", "bagging_freq", "feature_fraction"),
)
_KERNEL = KERNELS["lightgbm_trees"]
# The kernel covers any value of these parameters, and the listed values of the next. No others.
_COMPILED_FOR_ANY = {
    *("learning_rate", "num_leaves", "max_depth", "min_child_weight", "min_child_samples"),
    *("min_split_gain", "reg_alpha", "reg_lambda", "scale_pos_weight", "colsample_bytree"),
    *("subsample", "subsample_freq", "subsample_for_bin", "max_bin", "random_state", "num_class"),
    *("num_iterations", "categorical_column", "categorical_feature", "metric", "verbose"),
    *("deterministic", "force_col_wise", "force_row_wise", "enable_bundle"),
}
_COMPILED_FOR: dict[str, Container[Any]] = {
    "objective": ("regression", "l2", "mse", "rmse", "binary", "multiclass"),
    "boosting_type": ("gbdt",),
    "num_threads": (1,),  # several would add up a histogram in another order
    "extra_trees": (False,),
    "monotone_constraints": (None,),
}


class _BinnedDataset(NamedTuple):
    """What a split's candidates share."""

    classes: np.ndarray | None
    dataset: Any
    queries: list[Any]
    params: dict[str, Any]  # of the first candidate
    for_kernel: list[Any]  # its form of the rows, and the first margins, once those are made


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
        binned = binned_once(fold, type(model), own, _AFTER_BINNING, partial(_bin, fold, model))
        lengths = by_length(models)
        params = binned.params | {name: own[name] for name in _AFTER_BINNING if name in own}
        params["num_iterations"] = lengths[-1][0]
        by_library = partial(_boost, binned, params, lengths)
        work = seconds_to_boost(fold, lengths[-1][0])
        if not (kernel := _is_covered(binned, params) and _KERNEL.for_work(work)):
            return by_library()
        import_module("lightgbm").Booster(params, binned.dataset)  # which checks the parameters
        compiled = partial(_boost_compiled, kernel, fold, binned, params, lengths)
        return with_fallback(_KERNEL.path, compiled, by_library)


def _boost(
    binned: _BinnedDataset, params: dict[str, Any], lengths: list[tuple[int, int]]
) -> Predictors:
    if params["num_threads"] == 1 and binned.dataset.num_feature() <= _WIDEST_BY_ROWS:
        # On one thread both layouts add each bin's rows in order, and this one is quicker.
        params = params | {"force_col_wise": False, "force_row_wise": True}
    booster, done = import_module("lightgbm").Booster(params, binned.dataset), 0
    # A round that finds no split adds no tree, and a later round on another sample still may.
    for length, at in lengths:
        for _ in range(length - done):
            booster.update()
        done = length
        yield at, partial(_predict, booster, binned.queries, binned.classes)


def _is_covered(binned: _BinnedDataset, params: dict[str, Any]) -> bool:
    """Whether the kernel covers these parameters, and rows that are dense numbers."""
    others = params.keys() - _COMPILED_FOR_ANY
    listed = all(params[name] in _COMPILED_FOR.get(name, ()) for name in others)
    has_limits = params["min_child_samples"] > 0 and params["min_child_weight"] > 0
    is_quicker = (
        params["colsample_bytree"] >= 0.5 or binned.dataset.num_feature() <= _WIDEST_SAMPLED
    )
    return listed and has_limits and is_quicker and all(map(is_dense_numbers, binned.queries))


def _boost_compiled(
    kernel: ModuleType,
    fold: Fold,
    binned: _BinnedDataset,
    params: dict[str, Any],
    lengths: list[tuple[int, int]],
) -> Predictors:
    classes, dataset, queries, _, kept = binned
    if not kept:
        parts = [_as_floats(rows) for rows in (_as_numbers(fold.X, dataset), *queries)]
        rows = kernel.LightGBMRows.of(dataset, parts)
        kept += rows, kernel.first_margins(dataset, params, parts[0][:1])
    run = kernel.LightGBMRun(kept[0], dataset, kept[1], params)
    ends, done, answers = np.cumsum([len(query) for query in queries]), 0, []
    for length, at in lengths:
        run.boost(int(length - done))
        outputs, margins = (np.split(run.outputs(raw), ends) for raw in (False, True))
        answers.append((at, partial(_answer, outputs, margins, classes)))
        done = length
    return iter(answers)


def _answer(outputs: Any, margins: Any, classes: Any, method: str, query: int) -> np.ndarray:
    raw = method == "decision_function"
    return margins[query] if raw else answers_from(outputs[query], classes, method)


def _bin(fold: Fold, model: Any) -> _BinnedDataset:
    """The rows as the wrapper bins them, from a fit of one round."""
    seen: list[Any] = []
    watch = [lambda state: seen.extend([state.model.train_set, state.params])]
    wrapper = fold.fit(copy_with(model, n_estimators=1), callbacks=watch)
    dataset, params = seen
    queries = [_as_numbers(rows, dataset) for rows in fold.queries]
    return _BinnedDataset(getattr(wrapper, "classes_", None), dataset, queries, params, [])


def _as_numbers(rows: Any, dataset: Any) -> Any:
    """The rows as the wrapper's `predict` would convert them on each call."""
    if isinstance(rows, pd.DataFrame):
        convert = import_module("lightgbm.basic")._data_from_pandas
        return convert(rows, "auto", "auto", dataset.pandas_categorical)[0]
    return check_array(rows, accept_sparse=True, ensure_all_finite=False)


def _as_floats(rows: np.ndarray) -> np.ndarray:
    """LightGBM takes any type but double precision to single."""
    return rows if rows.dtype == np.float64 else rows.astype(np.float32, copy=False)


def _predict(booster: Any, queries: Any, classes: Any, method: str, query: int) -> np.ndarray:
    raw, threads = method == "decision_function", booster.params["num_threads"]
    outputs = booster.predict(queries[query], raw_score=raw, num_threads=threads)
    return outputs if raw else answers_from(outputs, classes, method)
