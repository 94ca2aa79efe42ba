"""Which parameters mattered, and which columns."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from foldwise.diagnostics.factors import Factor, factors, first_round
from foldwise.engine.capture_warnings import capture_warnings
from foldwise.engine.fitting import predictor_of
from foldwise.problem.definition import Problem
from foldwise.schemas.common import Notice, Params
from foldwise.schemas.jobs import Job
from foldwise.schemas.results import Importance
from foldwise.search.holdout_scorer import HoldoutScorer, part_of
from foldwise.search.refit import fit_on_training_rows
from foldwise.search.trials import Trial, estimated_means

REPEATS = 5
MAX_COLUMNS = 1000
PREDICTED_ROWS = 200_000  # in all, as long as that leaves a sample within the next bounds
SAMPLE_ROWS = (100, 2000)


def parameter_importance(trials: Sequence[Trial]) -> list[Importance]:
    """The share of the variance in mean scores that each parameter explains by itself."""
    trials = first_round(trials)
    means = estimated_means(trials)
    scored = np.flatnonzero(np.isfinite(means))
    return _most_first(
        Importance(name=factor.key, importance=variance_share(factor, means[scored]))
        for factor in factors([trials[index].params for index in scored.tolist()])
    )


def variance_share(factor: Factor, means: np.ndarray) -> float:
    """The factor's main effect, as in an analysis of variance.

    Drawn values are put in ranges, and what so many ranges would explain by chance is taken off.
    """
    if np.ptp(means) == 0:
        return 0.0
    if factor.alone:
        return 1.0
    total = len(means)
    codes = factor.binned(math.isqrt(total)).codes if factor.scattered else factor.codes
    counts, deviations = np.bincount(codes), (means - means.mean()) / np.ptp(means)
    share = (np.bincount(codes, deviations) ** 2 / counts).sum() / (deviations**2).sum()
    if factor.scattered and total > len(counts):
        share = 1 - (1 - share) * (total - 1) / (total - len(counts))
    return float(np.clip(share, 0, 1))


def caveats(job: Job) -> list[Notice]:
    """Why the job has no column importances, if it has none."""
    if not job.rows.holdout:
        reason = "Columns are judged on the hold-out, and this job kept none. Set holdout."
    elif len(job.features) > MAX_COLUMNS:
        reason = f"Columns are judged only up to {MAX_COLUMNS} of them. Name fewer in features."
    else:
        return []
    return [Notice(code="no_column_importance", message=reason)]


def column_importance(problem: Problem, params: Params) -> list[Importance]:
    """What scikit-learn's `permutation_importance` gives, on the hold-out or a sample of it."""
    if problem.holdout is None or len(problem.columns) > MAX_COLUMNS:
        return []
    sample = _sample(len(problem.holdout.y), len(problem.columns), problem.spec.seed)
    with capture_warnings():  # the job has already reported what this fit warns of
        losses = _losses(problem, params, problem.holdout.X.iloc[sample], sample)
    return _most_first(
        Importance(name=name, importance=lost.mean(), std=lost.std())
        for name, lost in losses.items()
        if np.isfinite(lost).all()
    )


def _losses(
    problem: Problem, params: Params, X: pd.DataFrame, sample: np.ndarray
) -> dict[str, np.ndarray]:
    """The score lost in each shuffle of each column. A column's shuffles are predicted at once."""
    model, holdout_scorer = fit_on_training_rows(problem, params), HoldoutScorer(problem)
    score = holdout_scorer.scorer(problem.spec.metrics[0], model)
    rows = holdout_scorer.holdout[sample]
    intact = score(holdout_scorer.predictions(predictor_of(model, X)), rows)
    copies = pd.concat([X] * REPEATS, ignore_index=True)
    shuffles, parts = _shuffles(len(X), problem.spec.seed), np.split(copies.index.values, REPEATS)
    losses = {}
    for name in X:
        shuffled = copies.copy(deep=False)
        shuffled[name] = X[name].array[shuffles]
        predict = holdout_scorer.predictions(predictor_of(model, shuffled))
        losses[name] = intact - np.array([score(part_of(predict, part), rows) for part in parts])
    return losses


def _sample(rows: int, columns: int, seed: int) -> np.ndarray:
    size = np.clip(PREDICTED_ROWS // (REPEATS * columns), *SAMPLE_ROWS)
    return np.sort(np.random.default_rng(seed).permutation(rows)[:size])


def _shuffles(rows: int, seed: int) -> np.ndarray:
    """The orders that `permutation_importance` draws for this seed, one after another."""
    rng = np.random.RandomState(np.random.RandomState(seed).randint(2**31))
    step = np.arange(rows)
    orders = [np.arange(rows)]
    for _ in range(REPEATS):
        rng.shuffle(step)
        orders.append(orders[-1][step])
    return np.concatenate(orders[1:])


def _most_first(items: Iterable[Importance]) -> list[Importance]:
    return sorted(items, key=lambda item: -item.importance)
