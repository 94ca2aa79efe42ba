"""Scores the winner on unseen groups or on later rows, where the job may have needed that."""

import json
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from sklearn.model_selection import GroupKFold

from foldwise.diagnostics.dummy import baseline
from foldwise.diagnostics.formatting import metric_name, score_text
from foldwise.problem.definition import Problem, Rows
from foldwise.problem.portable.periods import between_periods, period_edges
from foldwise.problem.suspects import Suspect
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


def optimistic_splits(problem: Problem, winner: Trial, name: str = "The winner") -> list[Finding]:
    """A finding for each suspect column by which the winner does clearly worse than reported."""
    review, metric = _StricterSplits(problem, winner), problem.spec.metrics[0]
    scores = ((suspect, review.score_if_worse(suspect)) for suspect in problem.suspects)
    return [
        Finding(
            code="optimistic_split",
            message=f"{name}'s {metric_name(metric)} is {score_text(metric, winner.mean())} on "
            f"this job's splits, but {score_text(metric, score)} "
            + _ADVICE[suspect.field].format(
                shown(suspect.column), json.dumps(suspect.column, ensure_ascii=False)
            ),
        )
        for suspect, score in scores
        if score is not None
    ]


class _StricterSplits:
    """Refits the winner on splits of all the rows that follow a column."""

    def __init__(self, problem: Problem, winner: Trial) -> None:
        self._problem, self._params = problem, winner.params
        self._rows = problem.all_rows()
        self._reported, self._error = winner.mean(), standard_error(winner.scores())
        lead = abs(self._reported - (baseline(problem).cv_score or 0))
        is_loss = scorer_name_of(problem.spec.scoring_entries[0]).startswith("neg_")
        error = -self._reported if is_loss else max(1 - self._reported, LEAST_ERROR * lead)
        self._material = MATERIAL * min(lead, error)

    def score_if_worse(self, suspect: Suspect) -> float | None:
        """The stricter score, unless it is about as good, or the rows do not allow one."""
        codes = suspect.codes[self._rows.positions]
        known = np.flatnonzero(codes >= 0)
        rows, codes = self._rows.take(known), codes[known]
        try:
            if suspect.field == "groups":
                return self._on_new_groups(replace(rows, groups=codes))
            in_order = np.argsort(codes, kind="stable")
            return self._on_later_rows(replace(rows, groups=None, periods=codes).take(in_order))
        except Exception:  # such as a class on one side only; the job itself has succeeded
            return None

    def _on_new_groups(self, rows: Rows) -> float | None:
        folds = self._group_scores(rows)
        first = next(folds, math.inf)
        if not self._is_material(first):  # which spares most sound jobs the other fits
            return None
        scores = np.array([first, *folds])
        margin = STANDARD_ERRORS * math.hypot(self._error, standard_error(scores))
        score = float(scores.mean())
        return score if self._is_material(score) and score < self._reported - margin else None

    def _group_scores(self, rows: Rows) -> Iterator[float]:
        splitter = GroupKFold(GROUP_FOLDS, shuffle=True, random_state=self._problem.spec.seed)
        for train, test in splitter.split(rows.y, None, rows.groups):
            score, _ = self._scored(rows.take(train), rows.take(test))
            if score is not None:
                yield score

    def _on_later_rows(self, rows: Rows) -> float | None:
        at = np.arange(len(rows.y))
        [cut] = between_periods([round(len(at) * (1 - LATEST_SHARE))], period_edges(rows.periods))
        score, bounds = self._scored(rows.take(at[:cut]), rows.take(at[cut:]))
        clear = bounds is not None and bounds.high < self._reported - self._error
        return score if clear and score is not None and self._is_material(score) else None

    def _scored(self, train: Rows, test: Rows) -> tuple[float | None, Interval | None]:
        spec = self._problem.spec.changed(refit_on="train")
        result = refit(replace(self._problem, spec=spec, train=train, holdout=test), self._params)
        return (result.holdout_scores or {})[spec.metrics[0]], result.holdout_interval

    def _is_material(self, score: float) -> bool:
        return self._reported - score > max(self._material, 1e-12)
