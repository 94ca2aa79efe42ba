"""Scores the winner on unseen groups or on later rows, where the job may have needed that."""

import json
import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import GroupKFold

from foldwise.diagnostics.formatting import metric_name, score_text
from foldwise.problem.definition import Problem, Rows
from foldwise.problem.portable.periods import between_periods, period_edges
from foldwise.schemas.common import Params
from foldwise.schemas.jobs import Finding, Interval
from foldwise.schemas.scoring import scorer_name_of
from foldwise.search.refit import refit
from foldwise.search.strategies.selection import standard_error
from foldwise.search.trials import Trial
from foldwise.tables.names import shown

GROUP_FOLDS = 5
LATEST_SHARE = 0.2
MATERIAL = 0.1  # of the winner's lead over the dummy, or of its error if that is less
LEAST_ERROR = 0.2  # of that lead, so that a fall from 0.999 to 0.99 does not count
STANDARD_ERRORS = 2.5
_ADVICE = {
    "groups": "for values of {0} that it was not fitted on. If you will predict for new ones, "
    'expect that, and set "groups": {1}.',
    "order_by": "on the latest fifth of the rows by {0}, when fitted on the earlier ones. If you "
    'will predict later rows, expect that, and set "order_by": {1}.',
}


class StricterScore(NamedTuple):
    """A candidate's first metric on one split that follows a suspect column."""

    score: float | None  # None where the metric is not defined
    interval: Interval | None


Start = Callable[[int, int], Callable[[], StricterScore | None]]
"""Starts `stricter_score` for a suspect and a fold, by position. What it gives waits for that."""


class StricterSplits:
    """Compares the winner's reported score with those on splits that follow the suspect columns.

    Making one starts a fit for each suspect. Only a group that does badly in it gets its others.
    """

    def __init__(self, problem: Problem, winner: Trial, start: Start) -> None:
        self._problem, self._start = problem, start
        self._reported, self._error = winner.mean(), standard_error(winner.scores())
        self._first_folds = [start(at, 0) for at in range(len(problem.suspects))]

    def findings(self, dummy_score: float | None, name: str = "The winner") -> list[Finding]:
        """One for each suspect column by which the winner does clearly worse than reported."""
        metric, bar = self._problem.spec.metrics[0], self._bar(dummy_score or 0)
        scores = [
            self._on_new_groups(at, bar) if suspect.field == "groups" else self._on_later_rows(at)
            for at, suspect in enumerate(self._problem.suspects)
        ]
        return [
            Finding(
                code="optimistic_split",
                message=f"{name}'s {metric_name(metric)} is {score_text(metric, self._reported)} "
                f"on this job's splits, but {score_text(metric, score)} "
                + _ADVICE[suspect.field].format(
                    shown(suspect.column), json.dumps(suspect.column, ensure_ascii=False)
                ),
            )
            for suspect, score in zip(self._problem.suspects, scores, strict=True)
            if score is not None and score < bar
        ]

    def _bar(self, dummy_score: float) -> float:
        """The score below which a fall is material."""
        lead = abs(self._reported - dummy_score)
        is_loss = scorer_name_of(self._problem.spec.scoring_entries[0]).startswith("neg_")
        error = -self._reported if is_loss else max(1 - self._reported, LEAST_ERROR * lead)
        return self._reported - max(MATERIAL * min(lead, error), 1e-12)

    def _on_new_groups(self, suspect: int, bar: float) -> float | None:
        """The mean over the folds, if it is below the reported score by more than chance."""
        first = self._first_folds[suspect]()
        if first is None or (first.score is not None and first.score >= bar):
            return None  # which spares most sound jobs the other fits
        started = [self._start(suspect, fold) for fold in range(1, GROUP_FOLDS)]
        folds = [first, *(wait() for wait in started)]
        scores = np.array([fold.score for fold in folds if fold and fold.score is not None])
        if None in folds or not len(scores):
            return None
        margin = STANDARD_ERRORS * math.hypot(self._error, standard_error(scores))
        return float(scores.mean()) if scores.mean() < self._reported - margin else None

    def _on_later_rows(self, suspect: int) -> float | None:
        """The score on the latest rows, if it is below the reported one by more than chance."""
        score, bounds = self._first_folds[suspect]() or (None, None)
        return score if bounds and bounds.high < self._reported - self._error else None


def stricter_score(
    problem: Problem, params: Params, suspect: int, fold: int
) -> StricterScore | None:
    """Refit on all the rows but one fold of groups, or the latest. None if they do not allow it."""
    field, _, codes = problem.suspects[suspect]
    rows = problem.all_rows()
    rows = rows.take(np.flatnonzero(codes[rows.positions] >= 0))
    codes, spec = codes[rows.positions], problem.spec.changed(refit_on="train")
    try:
        by_group = field == "groups"
        train, test = _by_group(rows, codes, spec.seed, fold) if by_group else _by_time(rows, codes)
        result = refit(replace(problem, spec=spec, train=train, holdout=test), params)
    except Exception:  # such as a class on one side only; the job itself has succeeded
        return None
    return StricterScore((result.holdout_scores or {})[spec.metrics[0]], result.holdout_interval)


def _by_group(rows: Rows, codes: np.ndarray, seed: int, fold: int) -> list[Rows]:
    splits = GroupKFold(GROUP_FOLDS, shuffle=True, random_state=seed).split(rows.y, None, codes)
    return [replace(rows, groups=codes).take(part) for part in list(splits)[fold]]


def _by_time(rows: Rows, codes: np.ndarray) -> list[Rows]:
    rows = replace(rows, groups=None, periods=codes).take(np.argsort(codes, kind="stable"))
    at = np.arange(len(rows.y))
    [cut] = between_periods([round(len(at) * (1 - LATEST_SHARE))], period_edges(rows.periods))
    return [rows.take(at[:cut]), rows.take(at[cut:])]
