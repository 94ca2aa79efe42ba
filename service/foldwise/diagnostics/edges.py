"""Finds parameters whose best value is at the edge of the grid, and suggests a wider grid."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from foldwise.diagnostics.factors import first_round, is_logarithmic, is_number
from foldwise.errors import Invalid
from foldwise.problem.definition import Problem
from foldwise.problem.grids import Distribution, as_list
from foldwise.schemas.common import Params
from foldwise.search.trials import Trial, estimated_means

FURTHER = 3  # values added to a list
MARGIN = 0.05  # the share of a distribution's range that counts as its edge
MOST_CELLS = 50_000  # past this a list is moved along, not lengthened, to stay within any limits
_LARGEST = 1e15  # that a distribution may reach
# Past these, a legal value is seldom of use. Parameters in the data's own units have no such range.
_USEFUL = {
    "learning_rate": (0.001, 0.5),
    "learning_rate_init": (1e-5, 0.1),
    "eta0": (1e-5, 1),
    "momentum": (0.5, 0.99),
    "tol": (1e-10, 0.1),
    "degree": (1, 7),
    "p": (1, 10),
    "n_estimators": (10, 5000),
    "max_iter": (10, 10_000),
    "max_depth": (1, 64),
    "max_bin": (15, 1023),
    "n_knots": (2, 50),
    "var_smoothing": (1e-12, 1),
    **dict.fromkeys(("num_leaves", "max_leaves", "max_leaf_nodes"), (2, 4096)),
    **dict.fromkeys(("subsample", "colsample_bytree", "colsample_bylevel"), (0.1, 1)),
    "colsample_bynode": (0.1, 1),
}
_USEFUL_IN_ADABOOST = _USEFUL | {"learning_rate": (0.01, 2)}


class Edge(NamedTuple):
    """A parameter whose best value may lie beyond those tried."""

    key: str
    upper: bool
    wider: Any  # its values, as written in a request


def widen(problem: Problem, trials: Sequence[Trial], best: int) -> tuple[list[Edge], Params]:
    """The winner's edges, and its own grid with those pushed out."""
    winner = trials[best].params
    position = next(i for i, grid in enumerate(problem.space.grids) if _holds(grid, winner))
    finder = _EdgeFinder(problem, problem.space.grids[position], trials, best)
    edges = [edge for key in winner if (edge := finder.edge(key))]
    grid = as_list(problem.spec.param_grid)[position]
    return edges, grid | {edge.key: edge.wider for edge in edges}


class _EdgeFinder:
    """Tests each numeric parameter for a best value at either end of those tried."""

    def __init__(self, problem: Problem, grid: Params, trials: Sequence[Trial], best: int) -> None:
        self._space = problem.space
        self._grid, self._winner = grid, trials[best].params
        boosts = problem.spec.estimator_of(self._winner).startswith("AdaBoost")
        self._useful = _USEFUL_IN_ADABOOST if boosts else _USEFUL
        self._rivals = first_round(trials)
        self._means = np.nan_to_num(estimated_means(self._rivals), nan=-math.inf)
        self._score = trials[best].mean() if trials[best].n_resources is None else None
        self._room = MOST_CELLS / (len(trials) * len(problem.splits))

    def edge(self, key: str) -> Edge | None:
        values = self._grid[key]
        if key.endswith("random_state") or not is_number(self._winner[key]):
            return None
        edge = (self._of_range if isinstance(values, Distribution) else self._of_list)(key, values)
        return edge if edge and self._gains(key) else None

    def _gains(self, key: str) -> bool:
        """On a plateau the first candidate wins, and that is no reason to go further."""
        own = np.array([trial.params.get(key) == self._winner[key] for trial in self._rivals])
        others = self._means[~own]
        if self._score is None:  # the rounds of halving compare only among themselves
            return self._means[own].max() not in others
        return bool((others < self._score).all())

    def _of_list(self, key: str, values: list[Any]) -> Edge | None:
        numbers = sorted({value for value in values if is_number(value)})
        upper = self._winner[key] == numbers[-1]
        if len(numbers) < 3 or not (upper or self._winner[key] == numbers[0]):
            return None
        if upper and None in values:  # no limit at all was tried too
            return None
        whole = all(isinstance(number, int) for number in numbers)
        low, high = self._useful_range(key)
        useful = dict.fromkeys(min(max(v, low), high) for v in _continued(numbers, upper, whole))
        beyond = (v for v in useful if (v > numbers[-1] if upper else v < numbers[0]))
        further = [v for v in beyond if self._can_run(key, v)]
        if not further:
            return None
        growth = 1 + len(further) / len(values)
        if growth > self._room:
            further = further[: len(numbers) - 1]
            far_end = numbers[: len(further)] if upper else numbers[-len(further) :]
            values = [value for value in values if value not in far_end]
        else:
            self._room /= growth
        return Edge(key, upper, values + further if upper else further[::-1] + values)

    def _of_range(self, key: str, drawn: Distribution) -> Edge | None:
        scale = math.log if drawn.kind == "loguniform" else float
        low, high = map(scale, drawn.extremes)
        place = (scale(self._winner[key]) - low) / ((high - low) or math.nan)
        if not (place <= MARGIN or place >= 1 - MARGIN):
            return None
        upper = place > 0.5
        for share in (1 / 2, 1 / 4, 1 / 8):
            wider = _stretched(drawn, upper, share, self._useful_range(key))
            grew = wider.high > drawn.high if upper else wider.low < drawn.low
            if grew and wider.high < _LARGEST and self._can_run(key, wider.extremes[upper]):
                return Edge(key, upper, {wider.kind: [wider.low, wider.high]})
        return None

    def _useful_range(self, key: str) -> tuple[float, float]:
        return self._useful.get(key.rpartition("__")[2], (-math.inf, math.inf))

    def _can_run(self, key: str, value: float) -> bool:
        """Beside the winner's other values, and legal for each estimator that the grid names."""
        params = self._winner | {key: value}
        swaps = [
            {other: option}
            for other, options in self._grid.items()
            if other != key and isinstance(options, list)
            for option in options
            if isinstance(option, str | dict | list)
        ]
        try:
            for swap in [{}, *swaps]:
                self._space.build(params | swap)
        except Invalid:
            return False
        return self._space.obstacle(params) is None


def _holds(grid: Params, params: Params) -> bool:
    return grid.keys() == params.keys() and all(
        params[key] in values
        if isinstance(values, list)
        else is_number(params[key]) and values.low <= params[key] <= values.high
        for key, values in grid.items()
    )


def _continued(ascending: list[Any], upper: bool, whole: bool) -> list[Any]:
    """The next few numbers at the same spacing. Where that would reach 0, they halve instead."""
    inner, edge = ascending[-2:] if upper else ascending[1::-1]
    steps = range(1, FURTHER + 1)
    if is_logarithmic(ascending):
        ratio = min(max(edge / inner, 1e-3), 1e3)
        further = [edge * ratio**step for step in steps]
    elif edge > 0 >= 2 * edge - inner:
        further = [edge / 2**step for step in steps]
    else:
        further = [edge + (edge - inner) * step for step in steps]
    tidy = (_tidy(number, whole) for number in further if math.isfinite(number))
    # Below 1, a count such as max_depth means something else, or nothing.
    beyond = (n for n in tidy if not ascending[0] <= n <= ascending[-1] and (n > 0 or edge < 0))
    return list(dict.fromkeys(beyond))


def _stretched(
    drawn: Distribution, upper: bool, share: float, useful: tuple[float, float]
) -> Distribution:
    """Longer at one end by that share of its range, as far as is useful."""
    low, high, whole = drawn.low, drawn.high, drawn.kind == "randint"
    if drawn.kind == "loguniform":
        ratio = min((high / low) ** share, 1e6)
        end = high * ratio if upper else low / ratio
    else:
        step = max(share * (high - low), whole)
        end = high + step if upper else max(low - step, low / 2) if low >= 0 else low - step
    end = min(end, useful[1]) if upper else max(end, useful[0])
    end = math.ceil(end) if whole else _tidy(end, whole)
    return replace(drawn, high=end) if upper else replace(drawn, low=end)


def _tidy(number: float, whole: bool) -> float:
    return round(number) if whole else float(f"{number:.4g}")
