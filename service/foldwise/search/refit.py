"""From a chosen candidate to the model that is served, and its one score on the hold-out."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from foldwise.catalogue.stock_objects import drop_cost_scorers
from foldwise.engine.capture_warnings import capture_warnings, drain
from foldwise.engine.fitting import fit_candidate, predictor_of
from foldwise.engine.sklearn_fallback import fit_in_sklearn
from foldwise.problem.definition import Problem, Rows
from foldwise.problem.inner_folds import InnerFolds
from foldwise.problem.portable.threshold import at_threshold
from foldwise.schemas.common import Params
from foldwise.schemas.jobs import Interval
from foldwise.schemas.scoring import scorer_name_of
from foldwise.search.holdout_scorer import HoldoutScorer, part_of
from foldwise.search.interval import interval, median_interval
from foldwise.search.trials import finite

_PYTHON_STRINGS = pd.StringDtype("python", np.nan)


@dataclass(frozen=True)
class Refit:
    """A fitted candidate. With no hold-out, there are no scores and no interval."""

    pipeline: Pipeline
    holdout_scores: dict[str, float | None] | None
    holdout_interval: Interval | None  # for the first metric
    warnings: tuple[str, ...]  # each "Category: message"
    holdout_predictions: np.ndarray | None  # this pipeline's


def refit(problem: Problem, params: Params, threads: int = 1) -> Refit:
    """Fit on the training rows and score the hold-out; then, if the job asks, fit on both."""
    scores, bounds, predictions = None, None, None
    with capture_warnings() as log:
        pipeline = fit_on_training_rows(problem, params, threads)
        if problem.holdout:
            scores, bounds, predictions = _examine(problem, problem.holdout, pipeline, threads)
        if problem.holdout and problem.spec.refit_on == "all":
            pipeline = fit_on_rows(problem, params, problem.all_rows(), threads)
            predictions = None
    drop_cost_scorers(pipeline)
    return Refit(pipeline, scores, bounds, drain(log), predictions)


def fit_on_training_rows(problem: Problem, params: Params, threads: int = 1) -> Pipeline:
    """The candidate as it is when it meets the hold-out."""
    return fit_on_rows(problem, params, problem.train, threads)


def fit_on_rows(problem: Problem, params: Params, rows: Rows, threads: int = 1) -> Pipeline:
    """The candidate fitted on any of the job's rows."""
    built, inner = problem.space.build(params), InnerFolds(problem, rows)
    X, y = _with_shared_strings(rows.X, problem), rows.y.copy()
    arguments = problem.search_data, inner.added_to(built), X, y, rows.sample_weight
    is_stock = problem.spec.engine == "sklearn"
    pipeline = fit_in_sklearn(*arguments) if is_stock else fit_candidate(*arguments, threads)
    # Folds of these rows would be wrong for whoever fits the stored pipeline again.
    pipeline.set_params(**{key: step.cv for key, step in inner.steps(built).items()})
    if problem.spec.threshold is None:
        return pipeline
    return at_threshold(pipeline, problem.spec.threshold, problem.spec.positive_label)


def _with_shared_strings(X: pd.DataFrame, problem: Problem) -> pd.DataFrame:
    """A shallow copy whose categories are one Python string each.

    From Arrow, each of scikit-learn's input checks would make a new string for every row.
    """
    X = X.copy(deep=False)
    for name in (column.name for column in problem.columns if column.type == "category"):
        if X[name].dtype == "str":
            codes, values = X[name].array.factorize()
            X[name] = values.astype(_PYTHON_STRINGS).take(codes, allow_fill=True)
    return X


def _examine(
    problem: Problem, holdout: Rows, pipeline: Pipeline, threads: int
) -> tuple[dict[str, float | None], Interval | None, np.ndarray]:
    holdout_scorer, metrics = HoldoutScorer(problem), problem.spec.metrics
    rows, ordered = holdout_scorer.holdout, holdout.periods is not None
    order = np.arange(len(rows))
    if problem.spec.holdout and problem.spec.holdout.dataset and not ordered:
        # The interval needs rows in random order, and a separate table may be sorted.
        order = np.random.default_rng(problem.spec.seed).permutation(len(rows))
        holdout, rows = holdout.take(order), rows[order]
    X, is_stock = _with_shared_strings(holdout.X, problem), problem.spec.engine == "sklearn"
    ask = cache(
        (lambda method: getattr(pipeline, method)(X))
        if is_stock
        else predictor_of(pipeline, X, threads)
    )
    predict = holdout_scorer.predictions(ask)
    scorers = [holdout_scorer.scorer(metric, pipeline) for metric in metrics]
    scores = [scorer(predict, rows) for scorer in scorers]

    def score_on(some: np.ndarray) -> float:
        return scorers[0](part_of(predict, some), rows[some])

    first = scorer_name_of(problem.spec.scoring_entries[0])
    if first == "neg_median_absolute_error" and np.isfinite(scores[0]):
        bounds = median_interval(np.abs(predict("predict") - holdout.y), holdout, ordered)
    else:
        bounds = interval(first, scores[0], score_on, holdout, ordered)
    predictions = np.asarray(ask("predict"))[order.argsort()]
    return dict(zip(metrics, map(finite, scores), strict=True)), bounds, predictions
