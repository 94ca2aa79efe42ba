"""Successive halving, with the rounds and subsamples of `HalvingGridSearchCV`."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils import resample

from foldwise.engine.search_data import Split
from foldwise.problem.checks.limits import check_halving
from foldwise.problem.definition import Problem
from foldwise.schemas.common import Params
from foldwise.search.strategies.base import Scope
from foldwise.search.trials import Evaluate, Round, Trial, mean_scores


class Rung(NamedTuple):
    """How many candidates one round scores, and on how many rows."""

    candidates: int
    rows: int


def run(problem: Problem, scope: Scope, splits: Sequence[Split], evaluate: Evaluate) -> list[Trial]:
    """Score all candidates on a few rows, then ever fewer of them on ever more."""
    trials: list[Trial] = []
    latest: list[Trial] = []
    for iteration, rung in enumerate(_schedule(problem, scope)):
        candidates = _top(latest, rung.candidates) if latest else problem.space.candidates()
        share = rung.rows / len(scope.y)
        smaller = [_subsample(split, share, problem.spec.seed) for split in splits]
        latest = evaluate(Round(candidates, smaller, iteration, rung.rows))
        trials += latest
    return trials


def size(problem: Problem, scope: Scope) -> int:
    """A candidate counts once for each round that it is in."""
    return sum(rung.candidates for rung in _schedule(problem, scope))


def _schedule(problem: Problem, scope: Scope) -> list[Rung]:
    """The rounds of `min_resources="exhaust"`: the last one uses as many rows as it can."""
    factor, candidates, rows = problem.spec.search.factor, problem.space.size, len(scope.y)
    assert factor is not None and candidates is not None
    needed = 1 + math.floor(math.log(candidates, factor))
    first = max(_fewest_rows(problem, scope), rows // factor ** (needed - 1))
    possible = 1 + math.floor(math.log(rows // first, factor))
    rungs = []
    for iteration in range(min(needed, possible)):
        rungs.append(Rung(candidates, min(int(factor**iteration * first), rows)))
        candidates = math.ceil(candidates / factor)
    return rungs


def _fewest_rows(problem: Problem, scope: Scope) -> int:
    classes = len(pd.unique(scope.y)) if problem.task == "classification" else 1
    check_halving(scope.n_splits, classes, len(scope.y))
    return 2 * scope.n_splits * classes


def _subsample(split: Split, share: float, seed: int) -> Split:
    train, test = (
        resample(rows, replace=False, random_state=seed, n_samples=max(1, int(share * len(rows))))
        for rows in (split.train, split.test)
    )
    return Split.of(train, test, split.rows)


def _top(trials: list[Trial], keep: int) -> list[Params]:
    """The best candidates, best last. The default sort breaks ties as scikit-learn's does."""
    means = mean_scores(trials)
    order = np.roll(np.argsort(means), np.count_nonzero(np.isnan(means)))
    return [trials[index].params for index in order[-keep:]]
