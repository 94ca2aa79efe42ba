"""The largest forest; smaller ones are its first trees, and shallower ones its shallow trees."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from foldwise.engine.sweeps.averaging import Average
from foldwise.engine.sweeps.base import Answers, Ensemble, Fold, altered, by_length, in_order
from foldwise.engine.sweeps.growing import (
    UNLIMITED,
    Grower,
    as_singles,
    can_grow,
    depth_limit,
    seeded,
    serves,
)

_ROWS_WORTH_THREADS = 500


class Forest(Ensemble):
    """Along `n_estimators` and `max_depth`. A tree is dropped as soon as it has predicted."""

    estimators = (
        "sklearn.RandomForestClassifier",
        "sklearn.RandomForestRegressor",
        "sklearn.ExtraTreesClassifier",
        "sklearn.ExtraTreesRegressor",
    )
    axes = ("n_estimators", "max_depth")

    def accepts(self, params: Mapping[str, Any]) -> bool:
        return not params["oob_score"]

    def run(self, fold: Fold, models: Sequence[Any]) -> Answers:
        return (_grow_together if _can_grow(fold, models[0]) else _fit_by_depth)(fold, models)

    def refit(self, fold: Fold, model: Any) -> None:
        if not _can_grow(fold, model):
            _fit_in_threads(fold, model)
            return
        stump = altered(model, max_depth=1, n_estimators=1)
        nursery = _Nursery(fold, stump, model.n_estimators)
        grow = partial(nursery.grow, limits=[depth_limit(model)])
        seeds, depth = nursery.seeds(model.n_estimators), model.max_depth
        trees = [
            altered(stump.estimators_[0], max_depth=depth, random_state=seed, tree_=tree)
            for seed, (tree,) in zip(seeds, in_order(grow, seeds, nursery.threads), strict=True)
        ]
        vars(model).update(vars(stump), max_depth=depth, n_estimators=len(trees), estimators_=trees)


def _can_grow(fold: Fold, model: Any) -> bool:
    """Whether `_Nursery` covers this forest and these rows."""
    return getattr(model, "class_weight", None) != "balanced_subsample" and can_grow(fold, model)


class _Nursery:
    """Grows the trees of a forest. Fitting one of a single stump has scikit-learn check it all."""

    def __init__(self, fold: Fold, forest: Any, trees: int) -> None:
        self._forest = fold.fit(forest)
        self.grower = Grower(forest.estimators_[0], fold, trees)
        self._rows, self._weights = len(fold.y), forest._sample_weight
        self.threads = fold.threads if self._rows >= _ROWS_WORTH_THREADS else 1

    def seeds(self, trees: int) -> list[int]:
        return seeded(self._forest.random_state).randint(UNLIMITED, size=trees).tolist()

    def _bootstrap(self, seed: int) -> np.ndarray | None:
        size, rows, weights = self._forest._n_samples_bootstrap, self._rows, self._weights
        if size is None:
            return weights
        if weights is None:
            drawn = seeded(seed).randint(0, rows, size)
        else:
            drawn = seeded(seed).choice(rows, size, p=weights / weights.sum())
        return np.bincount(drawn, minlength=rows)

    def grow(self, seed: int, limits: Sequence[int]) -> list[Any]:
        """One seed's tree under each depth limit, given from the highest down."""
        weights = self._bootstrap(seed)
        trees: list[Any] = []
        for limit in limits:
            reused = trees and serves(trees[-1], limit, self._forest)
            trees.append(trees[-1] if reused else self.grower.grow(seed, weights, limit))
        return trees


def _grow_together(fold: Fold, models: Sequence[Any]) -> Answers:
    due: dict[int, dict[int, int]] = {}
    for length, at in by_length(models):
        due.setdefault(depth_limit(models[at]), {})[length] = at
    longest = {limit: max(due[limit]) for limit in sorted(due, reverse=True)}
    stump = altered(models[0], max_depth=1, n_estimators=1)
    nursery, queries = _Nursery(fold, stump, sum(longest.values())), as_singles(fold)[1]

    def predictions(numbered: tuple[int, int]) -> Iterator[tuple[int, list[np.ndarray]]]:
        limits = [limit for limit, length in longest.items() if numbered[0] < length]
        trees = nursery.grow(numbered[1], limits)
        return zip(limits, [list(nursery.grower.answers(t, queries)) for t in trees], strict=True)

    averages = {limit: Average(stump) for limit in due}
    seeds = list(enumerate(nursery.seeds(max(longest.values()))))
    for grown in in_order(predictions, seeds, nursery.threads):
        for limit, answers in grown:
            averages[limit].add(answers)
            if averages[limit].members in due[limit]:
                yield due[limit][averages[limit].members], averages[limit].so_far()


def _fit_by_depth(fold: Fold, models: Sequence[Any]) -> Answers:
    for depth in {model.max_depth for model in models}:
        lengths = [pair for pair in by_length(models) if models[pair[1]].max_depth == depth]
        largest = _fit_in_threads(fold, altered(models[lengths[-1][1]]))
        queries = [largest._validate_X_predict(query) for query in fold.queries]
        method = "predict_proba" if hasattr(largest, "classes_") else "predict"
        average = Average(largest)
        for length, at in lengths:
            for tree in largest.estimators_[average.members : length]:
                average.add(getattr(tree, method)(query, check_input=False) for query in queries)
            yield at, average.so_far()


def _fit_in_threads(fold: Fold, forest: Any) -> Any:
    own = forest.n_jobs
    if own is None and fold.threads > 1:
        forest.n_jobs = fold.threads
    fold.fit(forest)
    forest.n_jobs = own
    return forest
