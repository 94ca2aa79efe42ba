"""From a chosen candidate to the model that is served, and its one score on the hold-out."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from foldwise.catalogue.stock_objects import drop_cost_scorers
from foldwise.engine.capture_warnings import capture_warnings, drain
from foldwise.engine.fitting import fit_candidate
from foldwise.problem.definition import Problem, Rows
from foldwise.problem.holdout import in_time_order
from foldwise.schemas.common import Params
from foldwise.schemas.jobs import Interval
from foldwise.schemas.scoring import scorer_name_of
from foldwise.search.holdout_scorer import HoldoutScorer, joined_weights, part_of
from foldwise.search.interval import interval, median_interval
from foldwise.search.trials import finite


@dataclass(frozen=True)
class Refit:
    """A fitted candidate. With no hold-out, there are no scores and no interval."""

    pipeline: Pipeline
    holdout_scores: dict[str, float | None] | None
    holdout_interval: Interval | None  # for the first metric
    warnings: tuple[str, ...]  # each "Category: message"


def refit(problem: Problem, params: Params, threads: int = 1) -> Refit:
    """Fit on the training rows and score the hold-out; then, if the job asks, fit on both."""
    scores, bounds = None, None
    with capture_warnings() as log:
        pipeline = fit_on_training_rows(problem, params, threads)
        if problem.holdout:
            scores, bounds = _examine(problem, problem.holdout, pipeline)
        if problem.holdout and problem.spec.refit_on == "all":
            pipeline = _fit(problem, params, [problem.train, problem.holdout], threads)
    drop_cost_scorers(pipeline)
    return Refit(pipeline, scores, bounds, drain(log))


def fit_on_training_rows(problem: Problem, params: Params, threads: int = 1) -> Pipeline:
    """The candidate as it is when it meets the hold-out."""
    return _fit(problem, params, [problem.train], threads)


def _fit(problem: Problem, params: Params, parts: list[Rows], threads: int) -> Pipeline:
    X = pd.concat([part.X for part in parts], ignore_index=True)
    y = np.concatenate([part.y for part in parts])
    built = problem.space.build(params)
    return fit_candidate(problem.search_data, built, X, y, joined_weights(parts), threads)


def _examine(
    problem: Problem, holdout: Rows, pipeline: Pipeline
) -> tuple[dict[str, float | None], Interval | None]:
    holdout_scorer, metrics = HoldoutScorer(problem), problem.spec.metrics
    predict, rows = holdout_scorer.predictions(pipeline, holdout.X), holdout_scorer.holdout
    scorers = [holdout_scorer.scorer(metric, pipeline) for metric in metrics]
    scores = [scorer(predict, rows) for scorer in scorers]

    def score_on(some: np.ndarray) -> float:
        return scorers[0](part_of(predict, some), rows[some])

    ordered, first = in_time_order(problem.spec), scorer_name_of(problem.spec.scoring_entries[0])
    if first == "neg_median_absolute_error" and np.isfinite(scores[0]):
        bounds = median_interval(np.abs(predict("predict") - holdout.y), holdout, ordered)
    else:
        bounds = interval(first, scores[0], score_on, holdout, ordered)
    return dict(zip(metrics, map(finite, scores), strict=True)), bounds
