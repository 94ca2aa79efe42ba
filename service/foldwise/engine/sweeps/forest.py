"""The forest sweep: smaller forests are the first trees of the largest, and depths share trees."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np

from foldwise.engine.kernels.tree_sizes import UNLIMITED, TreeLimits
from foldwise.engine.sweeps.averaging import Average
from foldwise.engine.sweeps.base import (
    EnsembleSweep,
    Fold,
    Predictors,
    by_length,
    copy_with,
    ordered_map,
)
from foldwise.engine.sweeps.growing import (
    TreeGrower,
    as_float32,
    can_grow,
    seeded,
)

_ROWS_WORTH_THREADS = 500


class Forest(EnsembleSweep):
    """Sweeps forests along `n_estimators` and `max_depth`. Each tree is freed after use."""

    estimators: ClassVar[tuple[str, ...]] = (
        "sklearn.RandomForestClassifier",
        "sklearn.ExtraTreesClassifier",
        "sklearn.ExtraTreesRegressor",
    )
    axes: ClassVar[tuple[str, ...]] = ("n_estimators", "max_depth")
    example = ({"n_estimators": 1, "max_depth": 2, "random_state": 0}, {"n_estimators": 2})

    def accepts(self, params: Mapping[str, Any]) -> bool:
        return not params["oob_score"]

    def run(self, fold: Fold, models: Sequence[Any]) -> Predictors:
        return (_grow_together if _can_grow(fold, models[0]) else _fit_by_limits)(fold, models)

    def refit(self, fold: Fold, model: Any) -> None:
        if not _can_grow(fold, model):
            _fit_in_threads(fold, model)
            return
        stump = copy_with(model, max_depth=1, n_estimators=1)
        forest_grower = _ForestGrower(fold, stump, model.n_estimators)
        grow = partial(forest_grower.grow, limits=[TreeLimits.of(model, len(fold.y))])
        seeds, depth = forest_grower.seeds(model.n_estimators), model.max_depth
        trees = [
            copy_with(stump.estimators_[0], max_depth=depth, random_state=seed, tree_=tree)
            for seed, (tree,) in zip(
                seeds, ordered_map(grow, seeds, forest_grower.threads), strict=True
            )
        ]
        vars(model).update(vars(stump), max_depth=depth, n_estimators=len(trees), estimators_=trees)


class RegressionForest(Forest):
    """Sweeps the sizes of nodes too. On whole-number targets, the trees share their best cuts."""

    estimators = ("sklearn.RandomForestRegressor",)
    axes = (*Forest.axes, "min_samples_split", "min_samples_leaf")


def _can_grow(fold: Fold, model: Any) -> bool:
    """Whether `_ForestGrower` covers this forest and these rows."""
    return getattr(model, "class_weight", None) != "balanced_subsample" and can_grow(fold, model)


class _ForestGrower:
    """Grows a forest's trees. It first fits one stump, so that scikit-learn validates the input."""

    def __init__(self, fold: Fold, forest: Any, trees: int) -> None:
        self._forest = fold.fit(forest)
        self.grower = TreeGrower(forest.estimators_[0], fold, trees)
        self._rows, self._weights = len(fold.y), forest._sample_weight
        self.threads = fold.threads if self._rows >= _ROWS_WORTH_THREADS else 1

    def seeds(self, trees: int) -> list[int]:
        # A forest's `_make_estimator` draws one seed for each tree, in this way.
        return seeded(self._forest.random_state).randint(UNLIMITED, size=trees).tolist()

    def _bootstrap(self, seed: int) -> np.ndarray | None:
        """Each row's weight in one tree, drawn as by the forest's `_generate_sample_indices`."""
        size, rows, weights = self._forest._n_samples_bootstrap, self._rows, self._weights
        if size is None:
            return weights
        if weights is None:
            drawn = seeded(seed).randint(0, rows, size)
        else:
            drawn = seeded(seed).choice(rows, size, p=weights / weights.sum())
        return np.bincount(drawn, minlength=rows)

    def grow(self, seed: int, limits: Sequence[TreeLimits]) -> list[Any]:
        """One seed's tree under each of the limits, given with the loosest first."""
        return self.grower.grow(seed, self._bootstrap(seed), limits)


def _by_limits(fold: Fold, models: Sequence[Any]) -> dict[TreeLimits, list[tuple[int, int]]]:
    """The length and position of each model with those limits, shortest first."""
    groups: dict[TreeLimits, list[tuple[int, int]]] = {}
    for length, at in by_length(models):
        groups.setdefault(TreeLimits.of(models[at], len(fold.y)), []).append((length, at))
    return {limits: groups[limits] for limits in sorted(groups, key=TreeLimits.loosest_first)}


def _grow_together(fold: Fold, models: Sequence[Any]) -> Predictors:
    due = _by_limits(fold, models)
    longest = {limit: lengths[-1][0] for limit, lengths in due.items()}
    stump = copy_with(models[0], max_depth=1, n_estimators=1)
    forest_grower, queries = _ForestGrower(fold, stump, sum(longest.values())), as_float32(fold)[1]

    def predictions(numbered: tuple[int, int]) -> Iterator[tuple[TreeLimits, list[np.ndarray]]]:
        limits = [limit for limit, length in longest.items() if numbered[0] < length]
        trees = forest_grower.grow(numbered[1], limits)
        return zip(
            limits, [list(forest_grower.grower.predict(t, queries)) for t in trees], strict=True
        )

    averages = {limit: Average(stump) for limit in due}
    seeds = list(enumerate(forest_grower.seeds(max(longest.values()))))
    for grown in ordered_map(predictions, seeds, forest_grower.threads):
        for limit, predicted in grown:
            averages[limit].add(predicted)
            for length, at in due[limit]:
                if length == averages[limit].members:
                    yield at, averages[limit].predictor()


def _fit_by_limits(fold: Fold, models: Sequence[Any]) -> Predictors:
    for lengths in _by_limits(fold, models).values():
        largest = _fit_in_threads(fold, copy_with(models[lengths[-1][1]]))
        queries = [largest._validate_X_predict(query) for query in fold.queries]
        method = "predict_proba" if hasattr(largest, "classes_") else "predict"
        average = Average(largest)
        for length, at in lengths:
            for tree in largest.estimators_[average.members : length]:
                average.add(getattr(tree, method)(query, check_input=False) for query in queries)
            yield at, average.predictor()


def _fit_in_threads(fold: Fold, forest: Any) -> Any:
    own = forest.n_jobs
    if own is None and fold.threads > 1:
        forest.n_jobs = fold.threads
    try:
        return fold.fit(forest)
    finally:
        forest.n_jobs = own
