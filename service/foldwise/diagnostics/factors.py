"""A search's parameters as the factors of an experiment."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from foldwise.diagnostics.formatting import value_text
from foldwise.schemas.common import Params
from foldwise.search.trials import Trial, score_table

UNSET = "(not set)"


@dataclass(frozen=True, eq=False)
class Factor:
    """One parameter's distinct values, numbers first and ascending, and each candidate's."""

    key: str
    levels: list[Any]
    codes: np.ndarray  # each candidate's position in `levels`
    alone: bool = False  # no other parameter varies

    @classmethod
    def of(cls, key: str, candidates: Sequence[Params]) -> "Factor":
        """Values are told apart by `repr`, since 1, 1.0 and true are equal in Python."""
        values = [params.get(key, UNSET) for params in candidates]
        names = [repr(value) for value in values]
        distinct = dict(zip(names, values, strict=True)).values()
        levels = sorted(distinct, key=lambda value: (0, value) if is_number(value) else (1, 0))
        position = {repr(level): index for index, level in enumerate(levels)}
        return cls(key, levels, np.array([position[name] for name in names]))

    @property
    def numbers(self) -> list[float]:
        """The levels that are numbers."""
        return [level for level in self.levels if is_number(level)]

    @property
    def numeric(self) -> bool:
        """Whether the levels all have their own place on a number line."""
        return len(set(self.numbers)) == len(self.levels)

    @property
    def scattered(self) -> bool:
        """Whether most values were tried just once beside other changes, as in a random search."""
        numbers = len(self.numbers)
        rows = int((self.codes < numbers).sum())
        return not self.alone and numbers > 5 and numbers > rows / 2

    @property
    def labels(self) -> list[str]:
        """The levels as text."""
        return [label_of(level) for level in self.levels]

    def binned(self, bins: int) -> "Factor":
        """With the numbers merged into at most `bins` ranges that hold equally many of them."""
        count = len(self.numbers)
        if count <= bins:
            return self
        starts, labels = np.linspace(0, count, bins + 1).astype(int), self.labels
        ranges = [
            labels[low] if high == low + 1 else f"{labels[low]} to {labels[high - 1]}"
            for low, high in pairwise(starts)
        ]
        codes = np.searchsorted(starts, self.codes, side="right") - 1
        codes += np.maximum(self.codes - count, 0)
        return Factor(self.key, ranges + self.levels[count:], codes)


def factors(candidates: Sequence[Params]) -> list[Factor]:
    """The parameters that vary among the candidates."""
    keys = dict.fromkeys(key for params in candidates for key in params)
    varied = [factor for key in keys if len((factor := Factor.of(key, candidates)).levels) > 1]
    return [replace(factor, alone=len(varied) == 1) for factor in varied]


def inert_parameters(trials: Sequence[Trial]) -> list[str]:
    """The parameters whose values all gave the same scores, whenever nothing else differed."""
    trials = first_round(trials)
    scored = [trial for trial in trials if np.isfinite(trial.mean())]
    if not (inert := _inert_among(scored)):
        return []
    # Equal candidates finish a race together, so those that were dropped must agree as well.
    scored += [t for t in trials if t.status == "dropped" and t.splits_scored]
    common = np.flatnonzero(np.isfinite(score_table(scored)).all(axis=0)).tolist()
    also = _inert_among([Trial(t.params, [t.cells[at] for at in common]) for t in scored])
    return [key for key in inert if key in also]


def _inert_among(scored: Sequence[Trial]) -> list[str]:
    varied = factors([trial.params for trial in scored])
    scores = [tuple(cell.test for cell in trial.cells if cell) for trial in scored]
    if len(set(scores)) == 1:
        return [factor.key for factor in varied]
    return [factor.key for factor in varied if _is_inert(factor, varied, scores)]


def _is_inert(factor: Factor, varied: Sequence[Factor], scores: Sequence[Hashable]) -> bool:
    others = [other.codes.tolist() for other in varied if other is not factor]
    seen: dict[Hashable, Hashable] = {}
    settings = set()
    for level, score, *rest in zip(factor.codes.tolist(), scores, *others, strict=True):
        if factor.levels[level] != UNSET:
            settings.add((level, *rest))
            if seen.setdefault(tuple(rest), score) != score:
                return False
    # A random search that happens on one equal pair has shown too little.
    return len(settings) >= 2 * len(seen) > 0


def first_round(trials: Sequence[Trial]) -> list[Trial]:
    """All the trials, or in halving those of the one round that has every candidate."""
    return [trial for trial in trials if trial.n_resources == trials[0].n_resources]


def is_number(value: Any) -> bool:
    """Whether a value is an int or a float. A bool does not count."""
    return isinstance(value, int | float) and not isinstance(value, bool)


def is_logarithmic(ascending: Sequence[float]) -> bool:
    """Whether the numbers are spread more evenly on a logarithmic scale than on a plain one."""
    if len(ascending) < 3 or ascending[0] <= 0 or ascending[-1] < 8 * ascending[0]:
        return False
    numbers = np.array(ascending, dtype=float)
    return _unevenness(np.log(numbers)) < _unevenness(numbers)


def _unevenness(ascending: np.ndarray) -> float:
    places = (ascending - ascending[0]) / (ascending[-1] - ascending[0])
    return float(np.abs(places - np.linspace(0, 1, len(places))).mean())


def label_of(value: Any) -> str:
    """A value, briefly."""
    if isinstance(value, float):
        return repr(float(f"{value:.4g}"))
    if isinstance(value, dict) and "estimator" in value:
        params = value.get("params")
        return f"{value['estimator']} {value_text(params)}" if params else str(value["estimator"])
    return value_text(value)
