"""A job's results as the API gives them: means, ranks, and ties with the winner."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.stats import rankdata

from foldwise.schemas.common import Notice
from foldwise.schemas.jobs import Job, Leader
from foldwise.schemas.results import Candidate, Results, Scores
from foldwise.search import ties
from foldwise.search.strategies import choose
from foldwise.search.trials import Trial, finite, provisional_means, score_table

Sort = Literal["index", "rank"]


class Leaderboard:
    """The means, ranks, winner and p-values of all of a job's trials."""

    def __init__(self, trials: Sequence[Trial], job: Job) -> None:
        self.trials, self.job = trials, job
        self.scores = score_table(trials)
        self.means, self.stds = mean_and_std(self.scores)

    @cached_property
    def winner(self) -> int | None:
        """The job's choice, or while it runs, the choice among the complete trials."""
        if self.job.best_index is not None:
            return self.job.best_index
        return choose(self.trials, self.job.spec, self.means)

    @cached_property
    def complete(self) -> np.ndarray:
        """Which trials have run on every split."""
        complete = np.ones(len(self.trials), dtype=bool)
        unscored = np.flatnonzero(np.isnan(self.means)).tolist()
        complete[unscored] = [self.trials[index].complete for index in unscored]
        return complete

    @cached_property
    def ranks(self) -> np.ndarray:
        """In the first metric."""
        return rank(self.means, self.complete)

    @cached_property
    def best_first(self) -> np.ndarray:
        """Indices by rank, and then the unfinished trials by their means so far.

        In halving later rounds come first, as they saw more rows. In a race, so do the trials that
        stayed in it longer.
        """
        rounds = np.array([trial.n_resources or 0 for trial in self.trials])
        so_far, missed = np.zeros((2, len(self.trials)))
        unfinished = [self.trials[index] for index in np.flatnonzero(~self.complete).tolist()]
        so_far[~self.complete] = provisional_means(unfinished)
        if self.job.spec.search.kind == "race":
            missed[~self.complete] = [t.dropped * t.cells.count(None) for t in unfinished]
        unscored = np.isnan(np.where(self.complete, self.means, so_far))
        return np.lexsort((-so_far, missed, self.ranks, -rounds, unscored, ~self.complete))

    @cached_property
    def leader(self) -> Leader | None:
        """The winner so far or, until a trial is complete, the first of the unfinished ones."""
        index = self.winner
        if index is None and not self.complete.all():
            index = int(self.best_first[self.complete.sum()])
        if index is None:
            return None
        trial = self.trials[index]
        score = finite(trial.mean() if trial.complete else provisional_means([trial])[0])
        if score is None:
            return None
        return Leader(
            index=index,
            params=trial.params,
            score=score,
            splits=trial.splits_scored,
            provisional=not trial.complete,
        )

    @cached_property
    def p_values(self) -> np.ndarray:
        """Against the winner; NaN where the test does not apply."""
        found = np.full(len(self.trials), math.nan)
        if self.winner is None or ties.obstacle(self.job, self.scores.shape[1]):
            return found
        rows = self.trials[self.winner].n_resources
        paired = np.isfinite(self.means) & [trial.n_resources == rows for trial in self.trials]
        found[paired] = ties.p_values(self.scores[paired] - self.scores[self.winner], self.job)
        return found

    def candidates(self, indices: Sequence[int]) -> list[Candidate]:
        """Those trials in full."""
        chosen = [self.trials[index] for index in indices]
        metrics, train = self.job.spec.metrics, self.job.spec.return_train_score
        scores = [_scores(chosen, metric, train) for metric in range(len(metrics))]
        return [
            self._candidate(index, dict(zip(metrics, own, strict=True)))
            for index, *own in zip(indices, *scores, strict=True)
        ]

    def _candidate(self, index: int, scores: dict[str, Scores]) -> Candidate:
        trial, p_value = self.trials[index], finite(self.p_values[index])
        seconds = [cell.fit_seconds for cell in trial.cells if cell]
        return Candidate(
            index=index,
            params=trial.params,
            status=trial.status,
            rank=int(self.ranks[index]) or None,
            error=trial.error,
            fit_seconds=sum(seconds) / len(seconds) if seconds else None,
            scores=scores,
            iteration=trial.iteration,
            n_resources=trial.n_resources,
            tied_with_best=None if p_value is None else p_value >= ties.SIGNIFICANCE,
            p_value=p_value,
        )


def page(trials: Sequence[Trial], job: Job, sort: Sort, offset: int, limit: int) -> Results:
    """One slice of the candidates, as proposed or as a leaderboard."""
    leaderboard = Leaderboard(trials, job)
    order = leaderboard.best_first if sort == "rank" else np.arange(len(trials))
    items = leaderboard.candidates(order[offset : offset + limit].tolist())
    return Results(items=items, total=len(trials), warnings=caveats(trials, job))


def caveats(trials: Sequence[Trial], job: Job) -> list[Notice]:
    """Where the test for ties does not apply."""
    if len(trials) < 2:
        return []
    if reason := ties.obstacle(job, len(trials[0].cells)):
        message = f"Candidates are not tested against the winner: {reason}."
        return [Notice(code="no_tie_test", message=message)]
    if trials[0].n_resources != trials[-1].n_resources:
        message = (
            "Halving rounds use different rows, so scores and ranks compare only within a round. "
            "Only the winner's round is tested against it."
        )
        return [Notice(code="rounds_differ", message=message)]
    if job.spec.search.kind == "race" and any(trial.status == "dropped" for trial in trials):
        message = (
            "Dropped candidates have exact scores on the splits that they ran, and a provisional "
            "mean of those. They have no rank, and are not tested against the winner."
        )
        return [Notice(code="candidates_dropped", message=message)]
    return []


def mean_and_std(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of each row, as `GridSearchCV` has them."""
    with np.errstate(invalid="ignore", over="ignore"):
        return table.mean(axis=1), table.std(axis=1)


def rank(means: np.ndarray, complete: np.ndarray) -> np.ndarray:
    """scikit-learn's ranks: equals share the better one, failures the last. 0 if incomplete."""
    ranks = np.zeros(len(means), dtype=int)
    ranks[complete] = rankdata(np.where(np.isnan(means), np.inf, -means)[complete], method="min")
    return ranks


def _scores(trials: Sequence[Trial], metric: int, with_train: bool) -> list[Scores]:
    columns = _summary(score_table(trials, metric), "")
    so_far = zip(trials, provisional_means(trials, metric), strict=True)
    columns["provisional_mean"] = [None if t.complete else finite(mean) for t, mean in so_far]
    if with_train:
        columns |= _summary(score_table(trials, metric, train=True), "train_")
    rows = zip(*columns.values(), strict=True)
    return [Scores(**dict(zip(columns, row, strict=True))) for row in rows]


def _summary(table: np.ndarray, prefix: str) -> dict[str, list]:
    parts = zip(("mean", "std", "splits"), (*mean_and_std(table), table), strict=True)
    return {
        prefix + name: np.where(np.isfinite(part), part, np.array(None)).tolist()
        for name, part in parts
    }
