"""Score candidates on a split, and fit the one that is chosen."""

from collections.abc import Hashable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

from sklearn.base import clone

from foldwise.engine.candidates import CandidatePipeline, CandidateReader
from foldwise.engine.grouping import group
from foldwise.engine.search_data import Cell, SearchData, Split
from foldwise.engine.shared_fits import SharedFitter
from foldwise.engine.sklearn_fallback import run_in_sklearn, weights_for_fit
from foldwise.engine.sweeps import sharing
from foldwise.engine.sweeps.base import Fold

_runners: WeakKeyDictionary[SearchData, SharedFitter] = WeakKeyDictionary()


def run_unit(
    data: SearchData, split: Split, candidates: Sequence[dict], threads: int = 1
) -> list[Cell]:
    """A cell for each candidate, with `GridSearchCV`'s scores. A failure is a cell too.

    Any candidates may come together. Consecutive calls on one split share its preprocessing.
    `threads` are used only where the answers stay the same.
    """
    runner = _runners.get(data) or _runners.setdefault(data, SharedFitter(data))
    recipes = [runner.recipes.read(candidate) for candidate in candidates]
    cells: dict[int, Cell] = {}
    for members in group(recipes):
        read = {at: recipe for at in members if (recipe := recipes[at])}
        cells |= _run_distinct(runner, split, read, threads)
    return [
        cells.get(at) or run_in_sklearn(data, split, [candidate])[0]
        for at, candidate in enumerate(candidates)
    ]


def _run_distinct(
    runner: SharedFitter, split: Split, recipes: dict[int, CandidatePipeline], threads: int
) -> dict[int, Cell]:
    """Run one of each set of candidates that are the same model."""
    by_model: dict[Hashable, list[int]] = {}
    for at, recipe in recipes.items():
        by_model.setdefault(sharing(recipe.model).twin, []).append(at)
    twins = list(by_model.values())
    cells = runner.run(split, [recipes[same[0]] for same in twins], threads) if twins else {}
    return {at: cell for which, cell in cells.items() for at in twins[which]}


def fit_candidate(
    data: SearchData, candidate: dict, X: Any, y: Any, sample_weight: Any, threads: int = 1
) -> Any:
    """The candidate as `clone(estimator).set_params(**candidate).fit(X, y)` would leave it."""
    estimator = clone(data.estimator).set_params(**clone(candidate, safe=False))
    recipe = CandidateReader(estimator).read({})
    sweep = recipe and sharing(recipe.model).sweep
    if not recipe or not sweep or getattr(estimator, "memory", None) is not None:
        estimator.fit(X, y, **weights_for_fit(estimator, sample_weight))
        return estimator
    if recipe.prefix:
        X = estimator[:-1].fit_transform(X, y)  # a slice holds the pipeline's own steps
    sweep.refit(Fold(X, y, sample_weight, (), threads), recipe.model.template)
    return estimator
