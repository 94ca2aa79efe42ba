"""What passes between a search strategy and whatever evaluates its candidates."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from foldwise.engine.search_data import Cell, Split
from foldwise.schemas.common import Params
from foldwise.schemas.results import CandidateStatus


class OutOfTime(Exception):
    """The time limit came before a round was complete."""


@dataclass(frozen=True)
class Round:
    """Candidates, as the user would write them, to score on the same splits.

    A search numbers its rounds from 0 in `iteration`. To score a round split by split, propose
    it again under the same number, with other `only_splits` and with the candidates `dropped` so
    far. Idle workers meanwhile start on `later_splits`, for the candidates that lead; those cells
    count only once they are asked for. All three hold positions. The results list its candidates
    once.
    """

    candidates: Sequence[Params]
    splits: Sequence[Split]
    iteration: int = 0
    n_resources: int | None = None
    only_splits: Sequence[int] | None = None
    dropped: Collection[int] = ()
    later_splits: Sequence[int] = ()

    def continues(self, earlier: "Round") -> bool:
        """Whether it is that round proposed again, as `dataclasses.replace` makes it."""
        return self.candidates is earlier.candidates and self.splits is earlier.splits


@dataclass
class Trial:
    """A candidate and its cells, one for each split; None where that has not run."""

    params: Params
    cells: list[Cell | None]
    iteration: int = 0
    n_resources: int | None = None
    dropped: bool = False  # its remaining splits will not be scored
    fitting: bool = False  # a worker has one of its splits in hand

    @property
    def status(self) -> CandidateStatus:
        """How far it has come. It is running from its first fit until its last."""
        if self.error:
            return "failed"
        if self.complete:
            return "complete"
        if self.dropped:
            return "dropped"
        return "running" if self.fitting or any(self.cells) else "pending"

    @property
    def complete(self) -> bool:
        """Whether every split has run."""
        return None not in self.cells

    @property
    def splits_scored(self) -> int:
        """How many splits have run."""
        return len(self.cells) - self.cells.count(None)

    @property
    def error(self) -> str | None:
        """Why the first failed cell failed."""
        return next((cell.error for cell in self.cells if cell and cell.error), None)

    def scores(self, metric: int = 0) -> np.ndarray:
        """The test score on each split, NaN where it failed or has not run."""
        return np.array([cell.test[metric] if cell else math.nan for cell in self.cells])

    def mean(self, metric: int = 0) -> float:
        """The mean test score as `GridSearchCV` has it, to the last bit."""
        return float(self.scores(metric).mean())


Evaluate = Callable[[Round], list[Trial]]
"""Scores a round, and returns a trial for each candidate, in order, with the cells asked for."""

Decide = Callable[[str, Callable[[], Any]], Any]
"""`decide(name, make)` is `make()` the first time, and that same value whenever the job resumes.

The value must be JSON. A strategy passes through it each choice that might come out otherwise a
second time: one that reads the clock, fit times, or anything that depends on the machine.
"""


def decide_afresh(name: str, make: Callable[[], Any]) -> Any:
    """The `Decide` of a search that is never resumed."""
    return make()


def score_table(trials: Sequence[Trial], metric: int = 0, train: bool = False) -> np.ndarray:
    """A row of scores for each trial, NaN where a split failed or has not run."""
    cells = [cell for trial in trials for cell in trial.cells]
    if train:
        flat = [cell.train[metric] if cell and cell.train else math.nan for cell in cells]
    else:
        flat = [cell.test[metric] if cell else math.nan for cell in cells]
    return np.array(flat, dtype=float).reshape(len(trials), -1 if cells else 1)


def mean_scores(trials: Sequence[Trial]) -> np.ndarray:
    """Each trial's mean test score, NaN unless every split has a score."""
    with np.errstate(invalid="ignore"):
        return score_table(trials).mean(axis=1)


def provisional_means(trials: Sequence[Trial], metric: int = 0) -> np.ndarray:
    """Each trial's mean test score over the splits that have run; NaN if none has or one failed."""
    scores = ([cell.test[metric] for cell in trial.cells if cell] for trial in trials)
    return np.array([sum(own) / len(own) if own else math.nan for own in scores])


def estimated_means(trials: Sequence[Trial]) -> np.ndarray:
    """`mean_scores`, with an estimate for each dropped trial, for judging the parameters.

    Splits differ in difficulty, so the estimate is the best trial's mean, plus the difference
    from that trial on the splits that both have.
    """
    means = mean_scores(trials)
    if np.isfinite(means).any():
        best = int(np.nanargmax(means))
        best_scores = trials[best].scores()
        for index, trial in enumerate(trials):
            if trial.dropped and trial.splits_scored and not trial.complete:
                shared = [cell is not None for cell in trial.cells]
                means[index] = means[best] + (trial.scores() - best_scores)[shared].mean()
    return means


def with_estimates(trials: Sequence[Trial], common: Sequence[int]) -> list[Trial]:
    """The trials on every split that some have run, for guessing the winner before the end.

    A missing score is the trial's mean on the `common` splits, plus how much the others gained on
    that split. A trial that lacks one of the common splits has no mean.
    """
    scores = score_table(trials)
    own = scores[:, common].sum(axis=1, keepdims=True) / max(len(common), 1)
    has_run = np.array([[cell is not None for cell in trial.cells] for trial in trials])
    known = np.isfinite(scores - own)
    gained = np.where(known, scores - own, 0).sum(axis=0) / np.maximum(known.sum(axis=0), 1)
    filled = np.where(has_run, scores, own + gained)[:, has_run.any(axis=0)].tolist()
    return [
        Trial(t.params, [Cell((s,)) for s in row]) for t, row in zip(trials, filled, strict=True)
    ]


def finite(number: float | np.floating) -> float | None:
    """None in place of NaN and infinity."""
    return float(number) if math.isfinite(number) else None
