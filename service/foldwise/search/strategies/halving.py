"""Successive halving, with the rounds and subsamples of `HalvingGridSearchCV`."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils import resample

from foldwise.engine.search_data import Split
from foldwise.problem.checks.limits import check_halving
from foldwise.problem.definition import Problem
from foldwise.search.strategies.base import Scope
from foldwise.search.trials import Decide, Evaluate, Round, Trial, mean_scores


class Rung(NamedTuple):
    """How many candidates one round scores, and on how many rows."""

    candidates: int
    rows: int


def run(
    problem: Problem, scope: Scope, splits: Sequence[Split], evaluate: Evaluate, decide: Decide
) -> list[Trial]:
    """Score all candidates on a few rows, then ever fewer of them on ever more."""
    trials: list[Trial] = []
    latest: list[Trial] = []
    candidates = problem.space.candidates()
    for iteration, rung in enumerate(_schedule(problem, scope)):
        if latest:
            kept = decide(f"kept for round {iteration}", partial(_top, latest, rung.candidates))
            candidates = [latest[position].params for position in kept]
        fraction = rung.rows / len(scope.y)
        smaller = [_subsample(split, fraction, problem.spec.seed) for split in splits]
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


def _subsample(split: Split, fraction: float, seed: int) -> Split:
    train, test = (
        resample(
            rows, replace=False, random_state=seed, n_samples=max(1, int(fraction * len(rows)))
        )
        for rows in (split.train, split.test)
    )
    return Split.of(train, test, split.rows)


def _top(trials: list[Trial], keep: int) -> list[int]:
    """The positions of the best candidates, best last.

    NumPy's default sort breaks ties as scikit-learn's does. How it does depends on the processor,
    so a job that resumes on another machine must not sort again.
    """
    means = mean_scores(trials)
    order = np.roll(np.argsort(means), np.count_nonzero(np.isnan(means)))
    return order[-keep:].tolist()
