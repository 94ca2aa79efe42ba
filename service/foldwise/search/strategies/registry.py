"""The kinds of search by name, with the two that need only one round."""

from collections.abc import Sequence

from foldwise.engine.search_data import Split
from foldwise.problem.definition import Problem
from foldwise.search.strategies import bayes, halving
from foldwise.search.strategies.base import Scope, Strategy
from foldwise.search.trials import Decide, Evaluate, Round, Trial, decide_afresh


def _grid(
    problem: Problem, scope: Scope, splits: Sequence[Split], evaluate: Evaluate, _: Decide
) -> list[Trial]:
    return evaluate(Round(problem.space.candidates(), splits))


def _grid_size(problem: Problem, _: Scope) -> int:
    assert problem.space.size is not None
    return problem.space.size


def _random(
    problem: Problem, scope: Scope, splits: Sequence[Split], evaluate: Evaluate, _: Decide
) -> list[Trial]:
    drawn = problem.space.draws(_random_size(problem, scope), problem.spec.seed)
    return evaluate(Round(list(drawn), splits))


def _random_size(problem: Problem, _: Scope) -> int:
    n_iter = problem.spec.search.n_iter
    assert n_iter is not None
    return min(n_iter, problem.space.size or n_iter)


STRATEGIES = {
    "grid": Strategy(_grid, _grid_size),
    "random": Strategy(_random, _random_size),
    "halving": Strategy(halving.run, halving.size),
    "bayes": Strategy(bayes.run, bayes.size),
}


def search(problem: Problem, evaluate: Evaluate, decide: Decide = decide_afresh) -> list[Trial]:
    """Every trial of the job's search, in the order proposed."""
    scope = Scope(problem.train.y, len(problem.splits))
    return STRATEGIES[problem.spec.search.kind].run(
        problem, scope, problem.splits, evaluate, decide
    )
