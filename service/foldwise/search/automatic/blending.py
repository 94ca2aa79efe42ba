"""Chooses weighted blends of candidates from their out-of-fold predictions, and scores them.

Weights that are scored on the rows that chose them would flatter. So the rows are put in parts, and
each part is predicted with weights that the same rule chose from the other parts.
"""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from foldwise.catalogue.labels import codes_of
from foldwise.engine.search_data import Split
from foldwise.problem.definition import Problem
from foldwise.search.holdout_scorer import HoldoutScorer

MOST_MEMBERS = 8
_PARTS = 5
_STEPS = 25  # each adds one candidate, so weights are multiples of one over this, or coarser
_METRIC_STEPS = 8
_EQUAL_MEMBERS = 3
_METRIC_ROWS = 8000

Weights = dict[int, float]
"""By the position of each member among the entrants."""


class Entrant(NamedTuple):
    """A candidate that may join a blend."""

    learner: str
    responses: Sequence[np.ndarray]  # on each split: class probabilities, or predictions
    refit_seconds: float


class Blend(NamedTuple):
    """Members by position, their weights, and each split's score in each metric."""

    members: list[int]
    weights: list[float]
    scores: list[list[float]]


def find_blends(
    problem: Problem,
    splits: Sequence[Split],
    entrants: Sequence[Entrant],
    refit_seconds: float,
    seconds: float,
) -> list[Blend]:
    """One blend for each rule. Their members' refits take at most `refit_seconds` in all.

    The rules that ask the job's metric are left out if that would take over `seconds`.
    """
    blender = _Blender(problem, splits, entrants, refit_seconds)
    rules = [blender.by_squared_error]
    if blender.seconds_by_metric() < seconds:
        rules += [blender.by_metric, blender.leaders_alike]
    found: dict[str, Blend] = {}
    for rule in rules:
        weights = dict(Counter(rule(None)).most_common())
        if len(weights) > 1:
            blend = Blend([*weights], [round(w, 4) for w in weights.values()], blender.scores(rule))
            found.setdefault(repr(blend[:2]), blend)
    return [blend for blend in found.values() if np.isfinite(blend.scores)[:, 0].all()]


class _Blender:
    """Holds the predictions. A rule gives weights from all the rows but those of one part."""

    predict = predict_proba = None  # it stands in for the model, of which scorers check the names

    def __init__(
        self, problem: Problem, splits: Sequence[Split], entrants: Sequence[Entrant], most: float
    ) -> None:
        self._entrants, self._most_seconds = entrants, most
        self._rows = np.concatenate([split.test for split in splits])
        self._ends = np.cumsum([len(split.test) for split in splits])
        self._responses = np.stack([np.concatenate(each.responses) for each in entrants])
        self._parts = _parts(problem, splits, self._rows)
        scoring = HoldoutScorer(problem)
        self.classes_ = scoring.labels
        self._scorers = [scoring.scorer(metric, self) for metric in problem.spec.metrics]
        self._known_leaders: dict[int | None, list[int]] = {}
        self._products = self._error_products(scoring)
        self._order = np.random.default_rng(problem.spec.seed).permutation(len(self._rows))

    def by_squared_error(self, left_out: int | None) -> Weights:
        """Greedy selection on the squared error, which is far less noisy than most metrics."""
        products = sum(each for part, each in enumerate(self._products) if part != left_out)
        own = np.diagonal(products)

        def gains(counts: np.ndarray, allowed: list[int]) -> np.ndarray:
            shared = counts @ products
            return -(shared @ counts + 2 * shared + own)[allowed] / (counts.sum() + 1) ** 2

        return self._greedy(range(len(own)), gains, _STEPS)

    def by_metric(self, left_out: int | None) -> Weights:
        """Greedy selection on the job's metric, among the best candidate of each learner."""
        at, leaders = self._judged_on(left_out), self._leaders(left_out)
        responses = {each: self._responses[each, at] for each in leaders}

        def gains(counts: np.ndarray, allowed: list[int]) -> np.ndarray:
            total = sum(counts[each] * responses[each] for each in leaders if counts[each])
            means = ((total + responses[each]) / (counts.sum() + 1) for each in allowed)
            return np.array([self._score(mean, at) for mean in means])

        return self._greedy(leaders, gains, _METRIC_STEPS)

    def leaders_alike(self, left_out: int | None) -> Weights:
        """Equal weights for the leading learners. With little to choose, it suits small tables."""
        members, room = [], self._most_seconds
        for each in self._leaders(left_out)[:_EQUAL_MEMBERS]:
            if (seconds := self._entrants[each].refit_seconds) <= room:
                members.append(each)
                room -= seconds
        return {each: 1 / len(members) for each in members}

    def seconds_by_metric(self) -> float:
        """About how long it takes to choose and score a blend with `by_metric`."""
        at, times = self._order[:_METRIC_ROWS], []
        for response in self._responses[:2]:
            started = time.perf_counter()
            self._score(response[at], at)
            times.append(time.perf_counter() - started)
        learners = len({each.learner for each in self._entrants})
        return min(times) * (_PARTS + 1) * (len(self._entrants) + learners * _METRIC_STEPS)

    def scores(self, rule: Callable[[int | None], Weights]) -> list[list[float]]:
        """Each split's scores, where no row has had a say in the weights that predict it."""
        blended = np.zeros(self._responses.shape[1:])
        for part in np.unique(self._parts).tolist():
            inside = self._parts == part
            for position, weight in rule(part).items():
                blended[inside] += weight * self._responses[position, inside].astype(float)
        return [
            [self._score(blended[at], at, metric) for metric in range(len(self._scorers))]
            for at in np.split(np.arange(len(self._rows)), self._ends[:-1])
        ]

    def _judged_on(self, left_out: int | None) -> np.ndarray:
        return self._order[self._parts[self._order] != left_out][:_METRIC_ROWS]

    def _leaders(self, left_out: int | None) -> list[int]:
        """The best candidate of each learner by the job's metric, the best first."""
        if left_out not in self._known_leaders:
            at, best = self._judged_on(left_out), dict[str, int]()
            alone = np.array([self._score(response[at], at) for response in self._responses])
            for position in np.argsort(-alone, kind="stable").tolist():
                best.setdefault(self._entrants[position].learner, position)
            self._known_leaders[left_out] = list(best.values())
        return self._known_leaders[left_out]

    def _greedy(
        self, pool: Sequence[int], gains: Callable[[np.ndarray, list[int]], np.ndarray], steps: int
    ) -> Weights:
        """Caruana's ensemble selection: add the best candidate again and again, with repeats."""
        counts = best = np.zeros(len(self._entrants))
        costs, highest = np.array([each.refit_seconds for each in self._entrants]), -np.inf
        for _ in range(steps):
            members = counts > 0
            room = self._most_seconds - costs[members].sum() if members.sum() < MOST_MEMBERS else -1
            allowed = [each for each in pool if members[each] or costs[each] <= room]
            if not allowed:
                break
            found = np.nan_to_num(gains(counts, allowed), nan=-np.inf)
            counts = counts.copy()
            counts[allowed[int(found.argmax())]] += 1
            if found.max() > highest:
                best, highest = counts, found.max()
        return {int(each): float(best[each] / best.sum()) for each in np.flatnonzero(best)}

    def _score(self, response: np.ndarray, at: np.ndarray, metric: int = 0) -> float:
        def predict(method: str) -> np.ndarray:
            if not len(self.classes_):
                return response
            if method == "predict":
                return response.argmax(axis=1)
            return response / response.sum(axis=1, keepdims=True, dtype=float)

        return self._scorers[metric](predict, self._rows[at])

    def _error_products(self, scoring: HoldoutScorer) -> list[np.ndarray]:
        """For each part, the inner product of every two entrants' errors."""
        products = []
        for part in range(_PARTS):
            inside = self._parts == part
            rows = self._rows[inside]
            y = scoring.y[rows]
            truth = y[:, None] == np.arange(len(self.classes_)) if len(self.classes_) else y
            errors = self._responses[:, inside].astype(float) - truth
            if scoring.weights is not None:
                errors *= np.sqrt(scoring.weights[rows]).reshape(-1, *[1] * (errors.ndim - 2))
            errors = errors.reshape(len(errors), truth.size)
            products.append(errors @ errors.T)
        return products


def _parts(problem: Problem, splits: Sequence[Split], rows: np.ndarray) -> np.ndarray:
    """Each tested row's part: its split, unless that is the only one or shares rows with others."""
    if len(splits) > 1 and len(np.unique(rows)) == len(rows):
        return np.repeat(np.arange(len(splits)) % _PARTS, [len(split.test) for split in splits])
    train = problem.train
    units = rows if train.units is None else codes_of(train.units)[rows]
    distinct, codes = np.unique(units, return_inverse=True)
    if train.periods is not None:
        return codes * _PARTS // len(distinct)
    return np.random.default_rng(problem.spec.seed).permutation(len(distinct))[codes] % _PARTS
