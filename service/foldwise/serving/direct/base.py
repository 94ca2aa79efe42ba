"""The interface of a direct model, and the arithmetic that several of them share."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

from foldwise.engine.fast_paths import FastPathUnavailable
from foldwise.serving.outputs import Answers, Outputs

# Far more than a sum of float64 terms can be out by, as a share of their sizes.
ROUNDING = 1e-11
_HUGE = 1e30  # trees work in float32, and refuse what does not fit in it


DirectModel = Callable[[np.ndarray, Outputs], Answers]
"""Answers for preprocessed rows as one fitted estimator would, or raises `FastPathUnavailable`."""


def class_answers(labels: np.ndarray, probabilities: np.ndarray, outputs: Outputs) -> Answers:
    """The answers of a classifier that chose its labels by their probabilities."""
    if "probabilities" in outputs:
        return {"predictions": labels, "probabilities": probabilities}
    return {"predictions": labels}


def log_odds_answers(labels: np.ndarray, scores: np.ndarray, outputs: Outputs) -> Answers:
    """The answers of a classifier that chose its labels by their log-odds."""
    if "probabilities" in outputs:
        return {"predictions": labels, "probabilities": _logistic(scores)}
    return {"predictions": labels}


def max_magnitude(X: np.ndarray, missing: bool = False) -> float:
    """The largest absolute value. Declines sparse input, huge values, and NaN unless `missing`."""
    if not isinstance(X, np.ndarray):
        raise FastPathUnavailable
    size = (np.fmax if missing else np.maximum).reduce(np.abs(X), axis=None, initial=0.0)
    if not size < _HUGE:
        raise FastPathUnavailable
    return size


def best_classes(scores: np.ndarray, slack: float) -> np.ndarray:
    """Each row's best class, declining if any leads by no more than `slack`.

    As in `decision_function`, a single column is the second class's lead over the first.
    """
    if scores.shape[1] == 1:
        leads, best = np.abs(scores), (scores[:, 0] > 0).view(np.uint8)
    else:
        ordered = np.sort(scores, axis=1)
        leads, best = ordered[:, -1] - ordered[:, -2], scores.argmax(axis=1)
    if not leads.min() > slack:
        raise FastPathUnavailable
    return best


def _logistic(scores: np.ndarray) -> np.ndarray:
    """Probabilities from log-odds, as in `predict_proba`: `expit` of one column, else softmax."""
    if scores.shape[1] == 1:
        second = expit(scores)
        return np.concatenate([1 - second, second], axis=1)
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)
