"""Findings about a finished search, such as overfitting, each with a next step."""

from collections.abc import Sequence

import pandas as pd

from foldwise.diagnostics.edges import widen
from foldwise.diagnostics.factors import inert_parameters, label_of
from foldwise.diagnostics.formatting import metric_name, score_text
from foldwise.problem.definition import Problem
from foldwise.schemas.jobs import Finding, Job
from foldwise.schemas.scoring import scorer_name_of
from foldwise.search.strategies.selection import standard_error
from foldwise.search.trials import Trial, score_table

LOST_GAIN = 0.25  # of the gain over the baseline on training rows
RARE = 0.4  # of the share that each class would have if all were equal
_COUNT_ROWS_ALIKE = ("accuracy", "f1_micro", "precision_micro", "recall_micro", "jaccard_micro")


class _SearchReview:
    """Reviews a finished search. Each public method returns one finding, or None."""

    def __init__(self, problem: Problem, trials: Sequence[Trial], job: Job, best: int) -> None:
        self._problem, self._trials, self._job, self._best = problem, trials, job, best
        self._metric = job.spec.metrics[0]
        self._name = metric_name(self._metric)
        self._score = trials[best].mean()
        self._error = standard_error(trials[best].scores())

    def no_better_than_baseline(self) -> Finding | None:
        job = self._job
        for where, score, dummy, margin in (
            ("In cross-validation", self._score, job.baseline_score, self._error),
            ("On the hold-out", job.holdout_score, job.holdout_baseline_score, 0),
        ):
            if score is not None and dummy is not None and score - dummy <= margin + 1e-12:
                return Finding(
                    code="no_better_than_baseline",
                    message=f"{where} the winner does not clearly beat a dummy that ignores the "
                    f"features: {self._name} {self._text(score)} against {self._text(dummy)}. "
                    "Check the target and the features, or try another kind of estimator.",
                )
        return None

    def rare_class(self) -> Finding | None:
        if scorer_name_of(self._job.spec.scoring_entries[0]) not in _COUNT_ROWS_ALIKE:
            return None
        shares = pd.Series(self._problem.train.y).value_counts(normalize=True)
        if shares.iloc[-1] >= RARE / len(shares):
            return None
        return Finding(
            code="rare_class",
            message=f"Only {100 * shares.iloc[-1]:.2g}% of the training rows are "
            f"{shares.index.tolist()[-1]!r:.80}, so {self._name} can be high while that class is "
            'missed. Use "scoring": "balanced_accuracy" or "f1_macro".',
        )

    def overfitting(self) -> Finding | None:
        dummy = self._job.baseline_score
        train = score_table([self._trials[self._best]], train=True).mean()
        if dummy is None or not train - self._score > max(
            LOST_GAIN * (train - dummy), 2 * self._error, 1e-12
        ):
            return None
        return Finding(
            code="overfitting",
            message=f"The winner's {self._name} is {self._text(train)} on the rows it was fitted "
            f"on, but {self._text(self._score)} on others. Expect the second. More rows, fewer "
            "features or stronger regularisation may close the gap.",
        )

    def holdout_worse(self) -> Finding | None:
        job, bounds = self._job, self._job.holdout_interval
        if bounds is None or job.holdout_score is None or bounds.high >= self._score - self._error:
            return None
        return Finding(
            code="holdout_worse",
            message=f"The hold-out's {self._name}, {self._text(job.holdout_score)}, is clearly "
            f"worse than the search's {self._text(self._score)}. The winner may have been lucky, "
            "or the hold-out's rows differ. Expect its figure, or check with nested_cv.",
        )

    def no_effect(self) -> Finding | None:
        if self._job.spec.is_automatic or not (keys := inert_parameters(self._trials)):
            return None
        return Finding(
            code="no_effect",
            message=f"Changing {', '.join(keys)} changed no score, so the winner's value was not "
            "tuned: it only came first among equals. Check that it applies to this estimator with "
            "these settings, try values further apart, or leave it out of the grid.",
        )

    def edge_of_grid(self) -> Finding | None:
        if self._job.spec.is_automatic:  # which has no grid
            return None
        edges, wider = widen(self._problem, self._trials, self._best)
        if not edges:
            return None
        params = self._trials[self._best].params
        places = ", and ".join(
            f"{key}={label_of(params[key])} is at the {'top' if upper else 'bottom'} of its range"
            for key, upper, _ in edges
        )
        return Finding(
            code="edge_of_grid",
            message=f"The winner is at the edge of the grid: {places}. A better value may lie "
            "beyond. Run the job again with the wider grid given here.",
            param_grid=wider,
        )

    def _text(self, score: float) -> str:
        return score_text(self._metric, score)


def findings(problem: Problem, trials: Sequence[Trial], job: Job) -> list[Finding]:
    """The gravest first. The job has its winner, baseline and hold-out scores."""
    assert job.best_index is not None
    review = _SearchReview(problem, trials, job, job.best_index)
    found = (
        review.no_better_than_baseline(),
        review.rare_class(),
        review.holdout_worse(),
        review.overfitting(),
        review.no_effect(),
        review.edge_of_grid(),
    )
    return [finding for finding in found if finding]
