"""Nested cross-validation, and the size of a job that may include it."""

import math
from collections.abc import Iterator

import numpy as np

from foldwise.engine.search_data import Split
from foldwise.problem.definition import Problem
from foldwise.problem.splits import make_splits
from foldwise.search.strategies.base import Scope
from foldwise.search.strategies.registry import STRATEGIES
from foldwise.search.strategies.selection import choose
from foldwise.search.trials import Decide, Evaluate, Round, decide_afresh


def nested_scores(
    problem: Problem, evaluate: Evaluate, decide: Decide = decide_afresh
) -> list[float]:
    """For each outer split, the test score of the candidate that a search of its other rows picks.

    NaN where no candidate had a score.
    """
    return [
        _outer_score(problem, outer, evaluate, _prefixed(decide, f"outer split {number}: "))
        for number, outer in enumerate(_outer_splits(problem))
    ]


def count(problem: Problem) -> tuple[int, int]:
    """The trials of the search, and the cells of the whole job."""
    size = STRATEGIES[problem.spec.search.kind].size
    candidates = size(problem, Scope(problem.train.y, len(problem.splits)))
    scopes = (_scope(problem, outer.train) for outer in _outer_splits(problem))
    nested = sum(size(problem, scope) * scope.n_splits + 1 for scope in scopes)
    return candidates, candidates * len(problem.splits) + nested


def _prefixed(decide: Decide, prefix: str) -> Decide:
    return lambda name, make: decide(prefix + name, make)


def _outer_splits(problem: Problem) -> Iterator[Split]:
    if problem.outer_cv is not None:
        yield from make_splits(problem.outer_cv, problem.train)


def _scope(problem: Problem, within: np.ndarray) -> Scope:
    y, groups = problem.train.y[within], problem.train.groups
    return Scope(y, problem.cv.get_n_splits(within, y, None if groups is None else groups[within]))


def _outer_score(problem: Problem, outer: Split, evaluate: Evaluate, decide: Decide) -> float:
    within = outer.train
    inner = make_splits(problem.cv, problem.train, within)
    run = STRATEGIES[problem.spec.search.kind].run
    trials = run(problem, _scope(problem, within), inner, evaluate, decide)
    winner = choose(trials, problem.spec)
    if winner is None:
        return math.nan
    return evaluate(Round([trials[winner].params], [outer]))[0].mean()
