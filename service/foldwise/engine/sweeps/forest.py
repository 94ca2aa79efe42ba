"""The forest sweep: smaller forests are the first trees of the largest, and depths share trees."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, NamedTuple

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
from foldwise.engine.sweeps.pruning import PRUNING_AXES, Pruning, by_order_of_growth

_ROWS_WORTH_THREADS = 500


class Forest(EnsembleSweep):
    """Sweeps forests along `n_estimators` and their trees' size. Each tree is freed after use."""

    estimators: ClassVar[tuple[str, ...]] = (
        "sklearn.RandomForestClassifier",
        "sklearn.ExtraTreesClassifier",
        "sklearn.ExtraTreesRegressor",
    )
    axes: ClassVar[tuple[str, ...]] = ("n_estimators", "max_depth", *PRUNING_AXES)
    example = ({"n_estimators": 1, "max_depth": 2, "random_state": 0}, {"n_estimators": 2})

    def accepts(self, params: Mapping[str, Any]) -> bool:
        return params["oob_score"] is False or (params["oob_score"] is True and params["bootstrap"])

    def run(self, fold: Fold, models: Sequence[Any]) -> Predictors:
        fit = _grow_together if can_grow(fold, models[0]) else _fit_by_size
        for positions in by_order_of_growth(models):
            # No score depends on the out-of-bag one.
            own = [copy_with(models[at], oob_score=False) for at in positions]
            yield from ((positions[at], predict) for at, predict in fit(fold, own))

    def refit(self, fold: Fold, model: Any) -> None:
        if not can_grow(fold, model):
            _fit_in_threads(fold, model)
            return
        stump = copy_with(model, max_depth=1, n_estimators=1, oob_score=False)
        forest_grower = _ForestGrower(fold, stump, model.n_estimators)
        grow = partial(forest_grower.grow, sizes=[_TreeSize.of(model, len(fold.y))])
        seeds, depth = forest_grower.seeds(model.n_estimators), model.max_depth
        trees = [
            copy_with(stump.estimators_[0], max_depth=depth, random_state=seed, tree_=tree)
            for seed, (tree,) in zip(
                seeds, ordered_map(grow, seeds, forest_grower.threads), strict=True
            )
        ]
        vars(model).update(vars(stump) | model.get_params(deep=False), estimators_=trees)
        if model.oob_score:
            _score_out_of_bag(model, as_float32(fold)[0], forest_grower.grower.y)


class RegressionForest(Forest):
    """Sweeps the sizes of nodes too. On whole-number targets, the trees share their best cuts."""

    estimators = ("sklearn.RandomForestRegressor",)
    axes = (*Forest.axes, "min_samples_split", "min_samples_leaf")


class _TreeSize(NamedTuple):
    """All that sets apart the trees of one run's forests."""

    limits: TreeLimits
    pruning: Pruning

    @classmethod
    def of(cls, model: Any, rows: int) -> "_TreeSize":
        return cls(TreeLimits.of(model, rows), Pruning.of(model))


def _score_out_of_bag(forest: Any, X: np.ndarray, y: np.ndarray) -> None:
    """The last step of `fit`, at which a classifier still lists its classes by output."""
    scored = copy_with(forest, n_classes_=[getattr(forest, "n_classes_", None)])
    scored._set_oob_score_and_attributes(X, y)
    vars(forest).update({name: each for name, each in vars(scored).items() if "oob" in name})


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
        counts = np.bincount(drawn, minlength=rows)
        if self._forest.class_weight != "balanced_subsample":
            return counts
        labels = self.grower.y[:, 0].astype(np.intp)
        of_class = np.bincount(labels, counts)  # a class that was not drawn has no weight anyway
        return counts * (size / (np.count_nonzero(of_class) * of_class.clip(1)))[labels]

    def grow(self, seed: int, sizes: Sequence[_TreeSize]) -> list[Any]:
        """One seed's tree at each of the sizes, given with the loosest limits first."""
        limits = list(dict.fromkeys(size.limits for size in sizes))
        grown = self.grower.grow(seed, self._bootstrap(seed), limits)
        return [size.pruning.apply(grown[limits.index(size.limits)]) for size in sizes]


def _by_size(fold: Fold, models: Sequence[Any]) -> dict[_TreeSize, list[tuple[int, int]]]:
    """The length and position of each model with trees of that size, shortest first."""
    groups: dict[_TreeSize, list[tuple[int, int]]] = {}
    for length, at in by_length(models):
        groups.setdefault(_TreeSize.of(models[at], len(fold.y)), []).append((length, at))
    return dict(sorted(groups.items(), key=lambda group: group[0].limits.loosest_first()))


def _grow_together(fold: Fold, models: Sequence[Any]) -> Predictors:
    """The first of the models has the most leaves."""
    due = _by_size(fold, models)
    longest = {size: lengths[-1][0] for size, lengths in due.items()}
    stump = copy_with(models[0], max_depth=1, n_estimators=1)
    forest_grower, queries = _ForestGrower(fold, stump, sum(longest.values())), as_float32(fold)[1]

    def predictions(numbered: tuple[int, int]) -> Iterator[tuple[_TreeSize, list[np.ndarray]]]:
        sizes = [size for size, length in longest.items() if numbered[0] < length]
        trees = forest_grower.grow(numbered[1], sizes)
        return zip(
            sizes, [list(forest_grower.grower.predict(t, queries)) for t in trees], strict=True
        )

    averages = {size: Average(stump) for size in due}
    seeds = list(enumerate(forest_grower.seeds(max(longest.values()))))
    for grown in ordered_map(predictions, seeds, forest_grower.threads):
        for size, predicted in grown:
            averages[size].add(predicted)
            for length, at in due[size]:
                if length == averages[size].members:
                    yield at, averages[size].predictor()


def _fit_by_size(fold: Fold, models: Sequence[Any]) -> Predictors:
    for lengths in _by_size(fold, models).values():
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
