"""Bayesian search with Optuna's tree-structured Parzen estimator, through ask and tell."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from foldwise.engine.search_data import Split
from foldwise.problem.definition import Problem
from foldwise.problem.grids import Distribution
from foldwise.schemas.common import Params
from foldwise.search.strategies.base import Scope
from foldwise.search.trials import Decide, Evaluate, Round, Trial

if TYPE_CHECKING:
    import optuna

# Fixed, so that the answer does not depend on the number of workers.
FIRST_BATCH = 8  # drawn at random, before there is anything to learn from
BATCH = 4

Point = dict[str, Any]
"""A candidate as Optuna sees it: a grid's position, and a number on each of that grid's axes."""


@dataclass(frozen=True)
class Axis:
    """One searched parameter. A list is searched by position, since values need not be scalars."""

    key: str
    name: str
    kind: str  # a distribution's kind, or "choice" for values that have no order
    low: Any
    high: Any
    values: list[Any] | None = None

    @classmethod
    def of(cls, grid: int, key: str, values: list[Any] | Distribution) -> "Axis":
        """Lists of numbers are sorted, so that what is learnt of one tells of its neighbours."""
        name = f"{grid}:{key}"
        if isinstance(values, Distribution):
            high = values.high - 1 if values.kind == "randint" else values.high
            if values.kind != "randint" and math.isclose(values.low, high):
                high = values.low  # too few floats lie between them to model, or to keep drawing
            return cls(key, name, values.kind, values.low, high)
        if len(values) > 2 and all(type(value) in (int, float) for value in values):
            return cls(key, name, "randint", 0, len(values) - 1, sorted(values))
        return cls(key, name, "choice", 0, len(values) - 1, list(values))

    @property
    def size(self) -> float:
        """How many values there are."""
        if self.kind in ("choice", "randint"):
            return self.high - self.low + 1
        return math.inf if self.low < self.high else 1

    def suggest(self, trial: "optuna.Trial") -> Any:
        """The sampler's number on this axis."""
        if self.kind == "choice":
            return trial.suggest_categorical(self.name, range(self.high + 1))
        if self.kind == "randint":
            return trial.suggest_int(self.name, self.low, self.high)
        return trial.suggest_float(self.name, self.low, self.high, log=self.kind == "loguniform")

    def moved(self, number: Any, reach: int, rng: random.Random) -> Any:
        """Some other number, up to `reach` steps away where the values have an order."""
        if self.kind == "choice":
            return rng.randint(self.low, self.high)
        if self.kind == "randint":
            return rng.randint(max(self.low, number - reach), min(self.high, number + reach))
        return rng.uniform(self.low, self.high)


class Proposer:
    """Asks a study for candidates that have not been tried."""

    def __init__(self, problem: Problem) -> None:
        import optuna  # slow to import, and most jobs never need it

        optuna.logging.set_verbosity(optuna.logging.WARNING)
        sampler = optuna.samplers.TPESampler(seed=problem.spec.seed, n_startup_trials=FIRST_BATCH)
        self._study = optuna.create_study(direction="maximize", sampler=sampler)
        self._ignored = optuna.trial.TrialState.FAIL
        self._grids = _axes(problem)
        self._rng = random.Random(problem.spec.seed)
        self._tried: set[frozenset[tuple[str, Any]]] = set()

    def ask(self) -> tuple[int, Params]:
        """A ticket for `tell`, and a candidate."""
        trial = self._suggest()
        if self._is_tried(trial.params):
            self._study.tell(trial, state=self._ignored)
            self._study.enqueue_trial(self._untried_near(trial.params))
            trial = self._suggest()
        point = trial.params
        self._tried.add(frozenset(point.items()))
        return trial.number, {
            axis.key: axis.values[point[axis.name]] if axis.values else point[axis.name]
            for axis in self._grids[point["grid"]]
        }

    def tell(self, ticket: int, score: float) -> None:
        """A failure counts as the worst score, so that the search moves away from it."""
        self._study.tell(ticket, score if math.isfinite(score) else -math.inf)

    def _suggest(self) -> "optuna.Trial":
        trial = self._study.ask()
        for axis in self._grids[trial.suggest_categorical("grid", range(len(self._grids)))]:
            axis.suggest(trial)
        return trial

    def _is_tried(self, point: Point) -> bool:
        return frozenset(point.items()) in self._tried

    def _untried_near(self, point: Point) -> Point:
        """On lists the sampler often repeats its favourite. Wander ever further from it."""
        reach = 0
        while self._is_tried(point):
            reach += 1
            axes = self._grids[point["grid"]]
            if axes and reach % 10:
                axis = self._rng.choice(axes)
                point = point | {axis.name: axis.moved(point[axis.name], reach, self._rng)}
            else:
                point = self._anywhere()
        return point

    def _anywhere(self) -> Point:
        grid = self._rng.randrange(len(self._grids))
        axes = self._grids[grid]
        return {"grid": grid} | {a.name: a.moved(a.low, a.high - a.low, self._rng) for a in axes}


def run(
    problem: Problem, scope: Scope, splits: Sequence[Split], evaluate: Evaluate, _: Decide
) -> list[Trial]:
    """Score batches of candidates, each proposed from the scores of those before it."""
    proposer, total = Proposer(problem), size(problem, scope)
    trials: list[Trial] = []
    while left := total - len(trials):
        batch, iteration = (BATCH, trials[-1].iteration + 1) if trials else (FIRST_BATCH, 0)
        asked = dict(proposer.ask() for _ in range(min(batch, left)))
        scored = evaluate(Round(list(asked.values()), splits, iteration))
        for ticket, trial in zip(asked, scored, strict=True):
            proposer.tell(ticket, trial.mean())
        trials += scored
    return trials


def size(problem: Problem, _: Scope) -> int:
    """`n_iter`, or fewer if there are no more candidates than that."""
    assert problem.spec.search.n_iter is not None
    points = sum(math.prod(axis.size for axis in axes) for axes in _axes(problem))
    return int(min(problem.spec.search.n_iter, points))


def _axes(problem: Problem) -> list[list[Axis]]:
    return [
        [Axis.of(index, key, values) for key, values in sorted(grid.items())]
        for index, grid in enumerate(problem.space.grids)
    ]
