"""Which trial wins."""

import math
from collections.abc import Sequence

import numpy as np

from foldwise.schemas.spec import JobSpec
from foldwise.search.strategies.simplicity import complexities
from foldwise.search.trials import Trial, mean_scores


def choose(trials: Sequence[Trial], spec: JobSpec, means: np.ndarray | None = None) -> int | None:
    """The winner's index, or None if no trial has a finite mean. Of equals, the first wins.

    `means` saves working out the trials' mean scores again.
    """
    means = mean_scores(trials) if means is None else means
    eligible = _contenders(trials, spec, means)
    if not len(eligible):
        return None
    best = int(eligible[np.argmax(means[eligible])])
    if spec.select == "best":
        return best
    close = eligible[means[eligible] >= means[best] - standard_error(trials[best].scores())]
    complexity = complexities([trial.params for trial in trials], spec)[close]
    return int(close[np.lexsort((-means[close], complexity))[0]])


def _contenders(trials: Sequence[Trial], spec: JobSpec, means: np.ndarray) -> np.ndarray:
    """The indices of the trials that can win: those with a score, and in halving one round's.

    A halving round that was cut short may not have reached its best candidate, so the last whole
    round counts, if there is one.
    """
    scored = np.flatnonzero(np.isfinite(means))
    if spec.search.kind != "halving" or not len(scored):
        return scored
    rounds = np.array([trials[index].iteration for index in scored.tolist()])
    whole = set(rounds.tolist()) - {trial.iteration for trial in trials if not trial.complete}
    return scored[rounds == max(whole or rounds)]


def standard_error(scores: np.ndarray) -> float:
    """Of the mean over splits; 0 with a single split."""
    return float(scores.std(ddof=1)) / math.sqrt(len(scores)) if len(scores) > 1 else 0.0
