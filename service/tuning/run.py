"""Score candidates on a split, and fit the one that is chosen."""

from collections.abc import Hashable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

from sklearn.base import clone

from service.tuning.plan import group
from service.tuning.recipes import Recipe, Recipes
from service.tuning.runner import Runner
from service.tuning.stock import run_stock, weights_for_fit
from service.tuning.sweeps import sharing
from service.tuning.sweeps.base import Fold
from service.tuning.work import Cell, Split, Work

_runners: WeakKeyDictionary[Work, Runner] = WeakKeyDictionary()


def run_unit(work: Work, split: Split, candidates: Sequence[dict], threads: int = 1) -> list[Cell]:
    """A cell for each candidate, with `GridSearchCV`'s scores. A failure is a cell too.

    Any candidates may come together. Consecutive calls on one split share its preprocessing.
    `threads` are used only where the answers stay the same.
    """
    runner = _runners.get(work) or _runners.setdefault(work, Runner(work))
    recipes = [runner.recipes.read(candidate) for candidate in candidates]
    cells: dict[int, Cell] = {}
    for members in group(recipes):
        read = {at: recipe for at in members if (recipe := recipes[at])}
        cells |= _run_distinct(runner, split, read, threads)
    return [
        cells.get(at) or run_stock(work, split, [candidate])[0]
        for at, candidate in enumerate(candidates)
    ]


def _run_distinct(
    runner: Runner, split: Split, recipes: dict[int, Recipe], threads: int
) -> dict[int, Cell]:
    """Run one of each set of candidates that are the same model."""
    by_model: dict[Hashable, list[int]] = {}
    for at, recipe in recipes.items():
        by_model.setdefault(sharing(recipe.model).twin, []).append(at)
    twins = list(by_model.values())
    cells = runner.run(split, [recipes[same[0]] for same in twins], threads) if twins else {}
    return {at: cell for which, cell in cells.items() for at in twins[which]}


def fit_candidate(
    work: Work, candidate: dict, X: Any, y: Any, sample_weight: Any, threads: int = 1
) -> Any:
    """The candidate as `clone(estimator).set_params(**candidate).fit(X, y)` would leave it."""
    estimator = clone(work.estimator).set_params(**clone(candidate, safe=False))
    recipe = Recipes(estimator).read({})
    sweep = recipe and sharing(recipe.model).sweep
    if not recipe or not sweep or getattr(estimator, "memory", None) is not None:
        estimator.fit(X, y, **weights_for_fit(estimator, sample_weight))
        return estimator
    if recipe.prefix:
        X = estimator[:-1].fit_transform(X, y)  # a slice holds the pipeline's own steps
    sweep.refit(Fold(X, y, sample_weight, (), threads), recipe.model.template)
    return estimator
