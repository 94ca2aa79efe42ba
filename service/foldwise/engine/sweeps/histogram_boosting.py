"""The histogram boosting sweep: compiled trees on rows that are binned once for each split."""

from collections.abc import Sequence
from functools import partial
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier
from threadpoolctl import threadpool_limits

from foldwise.engine.candidates import token
from foldwise.engine.fast_paths import with_fallback
from foldwise.engine.kernels.loading import KERNELS
from foldwise.engine.sweeps.base import Fold, Predictors, by_length
from foldwise.engine.sweeps.boosting import StagedSweep, at_lengths, from_raw

_KERNEL = KERNELS["histogram_boosting"]
_LOSSES = ("log_loss", "squared_error", "poisson", "gamma", "absolute_error", "quantile")
_LIMITS = ("max_leaf_nodes", "max_depth")
_OF_GROWTH = (  # none of these changes how the rows are divided, weighted or binned
    *("max_iter", "learning_rate", "l2_regularization", "min_samples_leaf", *_LIMITS),
    *("max_features", "n_iter_no_change", "tol"),
)
_MOST_ROWS = 2**24  # above this, scikit-learn's float32 count of the root's rows rounds
_SECONDS_PER_TREE, _SECONDS_PER_VALUE = 3e-3, 6e-9  # of scikit-learn's, roughly
_ROWS_WORTH_THREADS = 20_000
_THREADS_THAT_OUTRUN_KERNEL = 16


class HistogramBoosting(StagedSweep):
    """Sweeps histogram gradient boosting along `max_iter`."""

    estimators = ("sklearn.HistGradientBoostingClassifier", "sklearn.HistGradientBoostingRegressor")
    axes = ("max_iter",)
    example = ({"max_iter": 1, "max_depth": 2, "min_samples_leaf": 3}, {"max_iter": 2})

    def run(self, fold: Fold, models: Sequence[Any]) -> Predictors:
        lengths = by_length(models, "max_iter")
        longest, stock = models[lengths[-1][1]], partial(super().run, fold, models)
        if not (kernel := _kernel_for(fold, longest)):
            return stock()
        compiled = partial(_boost, kernel, fold, longest, lengths)
        return with_fallback(_KERNEL.path, compiled, stock)

    def refit(self, fold: Fold, model: Any) -> None:
        threads = fold.threads if len(fold.y) >= _ROWS_WORTH_THREADS else 1
        if threads < _THREADS_THAT_OUTRUN_KERNEL and (kernel := _kernel_for(fold, model)):
            problem = _binned(kernel, fold, model)
            fitted = kernel.HistogramBooster(problem, model, keep=True).fitted_attributes()
            vars(model).update(vars(problem.fitted) | vars(model) | fitted)
            return
        with threadpool_limits(threads if threads > 1 else None, user_api="openmp"):
            fold.fit(model)


def _kernel_for(fold: Fold, model: Any) -> ModuleType | None:
    """The kernel, if it covers this model and these rows, and is ready."""
    stops_early = len(fold.y) > 10_000 if model.early_stopping == "auto" else model.early_stopping
    covered = (
        model.loss in _LOSSES
        and model.monotonic_cst is None
        and model.interaction_cst is None
        and (model.scoring == "loss" or not stops_early)
        and not model.verbose
        and np.ndim(fold.y) == 1
        and len(getattr(fold.X, "shape", ())) == 2
        and len(fold.y) < _MOST_ROWS
    )
    if not covered:
        return None
    trees = model.max_iter * (max(1, len(set(fold.y[:1000])) - 1) if is_classifier(model) else 1)
    return _KERNEL.for_work(trees * (_SECONDS_PER_TREE + _SECONDS_PER_VALUE * fold.X.size))


def _key(model: Any, ignored: Sequence[str]) -> Any:
    params = {name: value for name, value in vars(model).items() if name not in ignored}
    params["categorical_features"] = np.asarray(model.categorical_features).tolist()
    return type(model), token(params)


def _binned(kernel: ModuleType, fold: Fold, model: Any) -> Any:
    problems = fold.memo.setdefault("binned", {})
    if (key := _key(model, _OF_GROWTH)) not in problems:
        problems[key] = kernel.BinnedProblem(model, fold.X, fold.y, fold.weights, fold.queries)
    return problems[key]


class _FinishedRun(NamedTuple):
    """A run's predictions, which are also those of any limits that no tree of it came up to."""

    limits: list[int | None]
    reached: Sequence[int]
    raw: list[Any]

    def serves(self, limits: list[int | None]) -> bool:
        return all(
            own == other or reached < min(own or np.inf, other or np.inf)
            for own, other, reached in zip(self.limits, limits, self.reached, strict=True)
        )


def _boost(
    kernel: ModuleType, fold: Fold, model: Any, lengths: list[tuple[int, int]]
) -> Predictors:
    problem, sizes = _binned(kernel, fold, model), tuple(length for length, _ in lengths)
    limits = [getattr(model, name) for name in _LIMITS]
    earlier = fold.memo.setdefault("finished", {}).setdefault((_key(model, _LIMITS), sizes), [])
    run = next((each for each in earlier if each.serves(limits)), None)
    if run is None:
        booster = kernel.HistogramBooster(problem, model)
        raw = list(at_lengths(booster.stages(), sizes))
        run = _FinishedRun(limits, booster.reached, raw)
        if any(most < (limit or np.inf) for most, limit in zip(run.reached, limits, strict=True)):
            earlier.append(run)
    stages = zip(lengths, run.raw, strict=True)
    return ((at, from_raw(fold, problem.fitted, stage)) for (_, at), stage in stages)
