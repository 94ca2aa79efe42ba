"""The interface of a direct model, and the arithmetic that several of them share."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from foldwise.engine.fast_paths import FastPathUnavailable
from foldwise.serving.outputs import Answers, Outputs

# Far more than a sum of float64 terms can be out by, as a share of their sizes.
ROUNDING = 1e-11
# Past this slack, terms that cancel could leave an output wrong by a billionth.
LARGEST_SLACK = 1e-5
_HUGE = 1e30  # trees work in float32, and refuse what does not fit in it


class RowScores(NamedTuple):
    """What a model works out for each row, and from which all its outputs follow."""

    values: Any
    slack: float = 0.0
    """Far more than the outputs can differ from the estimator's own by. 0 if the bits are equal."""


class DirectModel:
    """Answers as one fitted estimator would, or raises `FastPathUnavailable`.

    A subclass gives `scores`. By default those are a regressor's predictions, in one column, or a
    classifier's log-odds: a column for each class, or one for the second of two.
    """

    rowwise = True
    """Whether a row's scores are known to have the same bits in any batch."""

    def __init__(self, model: Any) -> None:
        self.classes: Any = getattr(model, "classes_", None)

    def __call__(self, X: Any, outputs: Outputs) -> Answers:
        scores = self.scores(X)
        answers: Answers = {"predictions": self.predict(scores)}
        if "probabilities" in outputs:
            answers["probabilities"] = self.predict_proba(scores)
        return answers

    def scores(self, X: Any) -> RowScores:
        raise NotImplementedError

    def predict(self, scores: RowScores) -> np.ndarray:
        if self.classes is None:
            return scores.values[:, 0]
        return self.classes.take(best_classes(*scores))

    def predict_proba(self, scores: RowScores) -> np.ndarray:
        return logistic(scores.values)

    def decision_function(self, scores: RowScores) -> np.ndarray:
        return scores.values[:, 0] if scores.values.shape[1] == 1 else scores.values

    def response(self, method: str, X: Any) -> RowScores:
        """What one of the estimator's methods returns, for a model that holds this one."""
        scores = self.scores(X)
        return RowScores(getattr(self, method)(scores), scores.slack)

    def rounded(self, values: np.ndarray, terms: float) -> RowScores:
        """Scores added up in another order than the estimator's, from terms this large."""
        return self.within(values, max(terms, 1) * ROUNDING)

    def within(self, values: np.ndarray, slack: float) -> RowScores:
        """Scores with this slack, unless it is too much. A regressor's may grow with its values."""
        if slack <= LARGEST_SLACK or (
            self.classes is None and slack <= LARGEST_SLACK * np.abs(values).min()
        ):
            return RowScores(values, slack)
        raise FastPathUnavailable


class ProbabilityModel(DirectModel):
    """A direct model whose scores, if it is a classifier, are its probabilities."""

    def predict_proba(self, scores: RowScores) -> np.ndarray:
        return scores.values


Derive = Callable[[Any], DirectModel]
"""Gives the direct model of an estimator that another holds."""


def max_magnitude(X: np.ndarray, missing: bool = False) -> float:
    """The largest absolute value. Declines sparse input, huge values, and NaN unless `missing`."""
    if not isinstance(X, np.ndarray) or X.dtype.kind != "f":
        raise FastPathUnavailable
    size = (np.fmax if missing else np.maximum).reduce(np.abs(X), axis=None, initial=0.0)
    if not size < _HUGE:
        raise FastPathUnavailable
    return size


def products(X: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`X @ weights.T`. Unlike that, it adds in the same order whatever the number of rows."""
    return np.matvec(weights, np.ascontiguousarray(X))


def best_classes(scores: np.ndarray, slack: float) -> np.ndarray:
    """Each row's best class, declining if there is slack and any leads by no more than that.

    As in `decision_function`, a single column is the second class's lead over the first.
    """
    width = scores.shape[1]
    if slack:
        top = scores if width <= 2 else np.partition(scores, -2, axis=1)
        require_margin(top if width == 1 else top[:, -1] - top[:, -2], slack)
    return (scores[:, 0] > 0).view(np.uint8) if width == 1 else scores.argmax(axis=1)


def require_margin(differences: np.ndarray, slack: float) -> None:
    """Decline if rounding could have decided the sign of any of these."""
    if slack and not np.minimum.reduce(np.abs(differences), axis=None) > slack:
        raise FastPathUnavailable


def logistic(scores: np.ndarray) -> np.ndarray:
    """Probabilities from log-odds, as in `predict_proba`: `expit` of one column, else softmax."""
    if scores.shape[1] == 1:
        return with_complement(expit(scores))
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def with_complement(second: np.ndarray) -> np.ndarray:
    """The probabilities of two classes, from a column of the second's."""
    return np.concatenate([1 - second, second], axis=1)


def normalised(shares: np.ndarray) -> np.ndarray:
    """Probabilities from each class's own against the rest. If all are 0, they become equal."""
    if shares.shape[1] == 1:
        return with_complement(shares)
    totals, equal = shares.sum(axis=1, keepdims=True), np.full(shares.shape, 1 / shares.shape[1])
    return np.divide(shares, totals, out=equal, where=totals != 0)
