"""What the direct models share."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from foldwise.engine.fast_paths import FastPathUnavailable

# Far more than a sum of float64 terms can be out by, as a share of their sizes.
ROUNDING = 1e-11
_HUGE = 1e30  # trees work in float32, and refuse what does not fit in it


class Answers(NamedTuple):
    """One label or number for each row, and class probabilities if they were asked for."""

    predictions: np.ndarray
    probabilities: np.ndarray | None = None

    def part(self, start: int, stop: int) -> "Answers":
        """The answers for some of the rows."""
        labels, shares = self
        return Answers(labels[start:stop], None if shares is None else shares[start:stop])


Direct = Callable[[np.ndarray, bool], Answers]


def largest(X: np.ndarray, missing: bool = False) -> float:
    """The greatest size of any value, which must be an ordinary one."""
    if not isinstance(X, np.ndarray):
        raise FastPathUnavailable
    size = (np.fmax if missing else np.maximum).reduce(np.abs(X), axis=None, initial=0.0)
    if not size < _HUGE:
        raise FastPathUnavailable
    return size


def winners(scores: np.ndarray, slack: float) -> np.ndarray:
    """The best class of each row. A single column is the second class's lead over the first."""
    if scores.shape[1] == 1:
        leads, best = np.abs(scores), (scores[:, 0] > 0).view(np.uint8)
    else:
        ordered = np.sort(scores, axis=1)
        leads, best = ordered[:, -1] - ordered[:, -2], scores.argmax(axis=1)
    if not leads.min() > slack:
        raise FastPathUnavailable
    return best


def logistic(scores: np.ndarray) -> np.ndarray:
    """Probabilities from log-odds: one column for two classes, or else one for each."""
    if scores.shape[1] == 1:
        second = expit(scores)
        return np.concatenate([1 - second, second], axis=1)
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)
