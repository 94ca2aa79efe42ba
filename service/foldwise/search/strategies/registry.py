"""The kinds of search by name, with those whose candidates are known from the start."""

from collections.abc import Sequence

from foldwise.engine.search_data import Split
from foldwise.problem.definition import Problem
from foldwise.schemas.common import Params
from foldwise.search.strategies import bayes, halving, race
from foldwise.search.strategies.base import Scope, Strategy
from foldwise.search.trials import Decide, Evaluate, Round, Trial, decide_afresh


def _listed(problem: Problem) -> list[Params]:
    """The whole grid, or `n_iter` draws from it."""
    if (n_iter := problem.spec.search.n_iter) is None:
        return problem.space.candidates()
    return list(problem.space.draws(n_iter, problem.spec.seed))


def _listed_size(problem: Problem, _: Scope) -> int:
    return min(size for size in (problem.spec.search.n_iter, problem.space.size) if size)


def _in_full(
    problem: Problem, scope: Scope, splits: Sequence[Split], evaluate: Evaluate, _: Decide
) -> list[Trial]:
    return evaluate(Round(_listed(problem), splits))


def _raced(
    problem: Problem, scope: Scope, splits: Sequence[Split], evaluate: Evaluate, decide: Decide
) -> list[Trial]:
    raced = Round(_listed(problem), splits), problem.spec, evaluate, decide
    return race.recheck(*raced, race.run(*raced))


STRATEGIES = {
    "grid": Strategy(_in_full, _listed_size),
    "random": Strategy(_in_full, _listed_size),
    "race": Strategy(_raced, _listed_size),
    "halving": Strategy(halving.run, halving.size),
    "bayes": Strategy(bayes.run, bayes.size),
}


def search(problem: Problem, evaluate: Evaluate, decide: Decide = decide_afresh) -> list[Trial]:
    """Every trial of the job's search, in the order proposed."""
    scope = Scope(problem.train.y, len(problem.splits))
    return STRATEGIES[problem.spec.search.kind].run(
        problem, scope, problem.splits, evaluate, decide
    )
