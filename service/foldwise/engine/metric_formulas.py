"""scikit-learn's common metrics without their input checks, equal to the last bit.

Each follows the original's arithmetic in the original's order, so that candidates tie here exactly
when they tie there. Each returns None for a case that it leaves to the original.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn import metrics

_EPSILON = np.finfo(np.float64).eps


class Truth(NamedTuple):
    """The true targets of some rows. Classes are positions in the sorted list of all labels."""

    y: np.ndarray
    weights: np.ndarray | None
    labels: int = 0  # how many there are in the whole table
    fitted: np.ndarray = np.empty(0, dtype=np.intp)  # the classes that the model has seen


Formula = Callable[[Truth, np.ndarray], float | None]


def _mean(values: np.ndarray, weights: np.ndarray | None) -> float:
    """`np.average`, whose pairwise sums a dot product would not match."""
    if weights is None:
        return values.sum() / len(values)
    return (values * weights).sum() / weights.sum()


def _accuracy(truth: Truth, predicted: np.ndarray) -> float:
    right = truth.y == predicted
    if truth.weights is None:
        return np.count_nonzero(right) / len(right)
    return _mean(right, truth.weights)


def _balanced_accuracy(truth: Truth, predicted: np.ndarray) -> float:
    seen = np.flatnonzero(np.bincount(np.concatenate([truth.y, predicted])))
    pairs = seen.searchsorted(truth.y) * len(seen) + seen.searchsorted(predicted)
    confusion = np.bincount(pairs, truth.weights, len(seen) ** 2).reshape(len(seen), -1)
    actual = confusion.sum(axis=1)
    return _mean(confusion.diagonal()[actual > 0] / actual[actual > 0], None)


def _by_class(
    ratio: Callable[..., tuple[np.ndarray, np.ndarray]],
    truth: Truth,
    predicted: np.ndarray,
    average: str | None = "binary",
    pos_label: int | None = None,
) -> float | None:
    """Precision, recall or F1, as a ratio of true positives, predicted and actual counts."""
    chosen: Any
    if average in ("micro", "macro", "weighted"):
        chosen = np.flatnonzero(np.bincount(np.concatenate([truth.y, predicted])))
    elif average == "binary" and truth.labels == 2 and pos_label is not None:
        chosen = [pos_label]
    else:
        return None
    right, weights = truth.y == predicted, truth.weights
    true_positives = np.bincount(
        truth.y[right], weights if weights is None else weights[right], truth.labels
    )
    # `multilabel_confusion_matrix` subtracts and then adds these, which rounds weighted counts.
    predicted_as = true_positives + (np.bincount(predicted, weights, truth.labels) - true_positives)
    actual = true_positives + (np.bincount(truth.y, weights, truth.labels) - true_positives)
    counts = [count[chosen] for count in (true_positives, predicted_as, actual)]
    if average == "micro":
        counts = [count.sum(keepdims=True) for count in counts]
    above, below = ratio(*counts)
    return _mean(
        above / np.where(below == 0, 1, below), counts[2] if average == "weighted" else None
    )


def _curve(
    positive: np.ndarray, scores: np.ndarray, weights: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """False and true positives at each distinct score, as `confusion_matrix_at_thresholds`."""
    if weights is not None:
        positive, scores, weights = (part[weights != 0] for part in (positive, scores, weights))
    # Counts are exact in any order of tied scores; sums of weights need the original's order.
    order = np.argsort(-scores, kind=None if weights is None else "stable")
    positive, scores = positive[order], scores[order]
    ends = np.append(np.flatnonzero(scores[1:] != scores[:-1]), len(scores) - 1)
    if weights is None:
        true = positive.cumsum(dtype=np.float64)[ends]
        return 1 + ends - true, true
    return (~positive * weights[order]).cumsum()[ends], (positive * weights[order]).cumsum()[ends]


def _area(positive: np.ndarray, scores: np.ndarray, weights: np.ndarray | None) -> float | None:
    false, true = _curve(positive, scores, weights)
    if false[-1] <= 0 or true[-1] <= 0:
        return None
    # `roc_curve` drops the points that are not corners, and `auc` then adds trapezoids.
    corners = np.ones(len(true), dtype=bool)
    corners[1:-1] = np.logical_or(np.diff(false, 2), np.diff(true, 2))
    x, y = np.append(0.0, false[corners]) / false[-1], np.append(0.0, true[corners]) / true[-1]
    return ((x[1:] - x[:-1]) * (y[1:] + y[:-1]) / 2.0).sum()


def _roc_auc(
    truth: Truth,
    scores: np.ndarray,
    multi_class: str = "raise",
    average: str | None = "macro",
    labels: np.ndarray | None = None,
) -> float | None:
    if scores.ndim == 1:
        return _area(truth.y == 1, scores, truth.weights) if truth.labels == 2 else None
    one_against_rest = multi_class == "ovr" and average in ("macro", "weighted")
    if not one_against_rest or truth.weights is not None or not _columns_match(truth, labels):
        return None
    areas = [_area(truth.y == code, scores[:, at], None) for at, code in enumerate(truth.fitted)]
    if None in areas or not np.allclose(1, scores.sum(axis=1)):
        return None
    sizes = np.bincount(truth.y)[truth.fitted]
    return _mean(np.array(areas), sizes if average == "weighted" else None)


def _average_precision(truth: Truth, scores: np.ndarray, pos_label: int | None) -> float | None:
    if scores.ndim > 1 or truth.labels != 2 or pos_label is None:
        return None
    false, true = _curve(truth.y == pos_label, scores, truth.weights)
    if true[-1] == 0:
        return None
    precision, recall = (true / (true + false))[::-1], np.append((true / true[-1])[::-1], 0.0)
    return max(0.0, -(np.diff(recall) * precision).sum())


def _columns_match(truth: Truth, labels: np.ndarray | None) -> bool:
    """Whether the metric would take the model's probability columns for the right classes."""
    if labels is None:
        return np.array_equal(np.flatnonzero(np.bincount(truth.y)), truth.fitted)
    return len(labels) == truth.labels and np.array_equal(labels, truth.fitted)


def _are_probabilities(values: np.ndarray) -> bool:
    return values.dtype == np.float64 and values.min() >= 0 and values.max() <= 1


def _log_loss(
    truth: Truth, probabilities: np.ndarray, labels: np.ndarray | None = None
) -> float | None:
    if not _columns_match(truth, labels) or not _are_probabilities(probabilities):
        return None
    columns = truth.fitted.searchsorted(truth.y)
    if probabilities.ndim == 1:
        given = np.where(columns == 1, probabilities, 1 - probabilities)
    else:
        given = probabilities[np.arange(len(columns)), columns]
    # scikit-learn takes NumPy's logarithm. SciPy's `xlogy` differs in the last bit under AVX-512.
    return _mean(-np.log(given.clip(_EPSILON, 1 - _EPSILON)), truth.weights)


def _brier(
    truth: Truth, probabilities: np.ndarray, pos_label: int | None, labels: np.ndarray | None = None
) -> float | None:
    if not _are_probabilities(probabilities):
        return None
    if probabilities.ndim == 2 and _columns_match(truth, labels):
        errors = (truth.y[:, None] == truth.fitted) - probabilities
        return _mean((errors**2).sum(axis=1), truth.weights)
    if probabilities.ndim == 2 or truth.labels != 2 or pos_label is None:
        return None
    actual = (truth.y == pos_label).astype(np.float64)
    # `brier_score_loss` adds the errors of both classes, and halves the mean.
    return (
        _mean(
            ((1 - actual) - (1 - probabilities)) ** 2 + (actual - probabilities) ** 2, truth.weights
        )
        * 0.5
    )


def _r2(truth: Truth, predicted: np.ndarray) -> float | None:
    weights = 1.0 if truth.weights is None else truth.weights
    spread = (weights * (truth.y - _mean(truth.y, truth.weights)) ** 2).sum()
    if len(predicted) < 2 or spread == 0:
        return None
    return 1 - (weights * (truth.y - predicted) ** 2).sum() / spread


def _squared_error(truth: Truth, predicted: np.ndarray) -> float:
    return _mean((truth.y - predicted) ** 2, truth.weights)


def _root_squared_error(truth: Truth, predicted: np.ndarray) -> float:
    return np.sqrt(_squared_error(truth, predicted))


def _absolute_error(truth: Truth, predicted: np.ndarray) -> float:
    return _mean(np.abs(predicted - truth.y), truth.weights)


def _percentage_error(truth: Truth, predicted: np.ndarray) -> float:
    return _mean(np.abs(predicted - truth.y) / np.maximum(np.abs(truth.y), _EPSILON), truth.weights)


def _median_error(truth: Truth, predicted: np.ndarray) -> float | None:
    return np.median(np.abs(predicted - truth.y)) if truth.weights is None else None


def _max_error(truth: Truth, predicted: np.ndarray) -> float:
    return np.abs(truth.y - predicted).max()


_OF_NUMBERS: dict[Callable, Formula] = {
    metrics.r2_score: _r2,
    metrics.mean_squared_error: _squared_error,
    metrics.root_mean_squared_error: _root_squared_error,
    metrics.mean_absolute_error: _absolute_error,
    metrics.mean_absolute_percentage_error: _percentage_error,
    metrics.median_absolute_error: _median_error,
    metrics.max_error: _max_error,
}
_AVERAGED = {"average", "pos_label"}
# Each formula comes with the options of the original that it follows.
_OF_LABELS: dict[Callable, tuple[Callable, set[str]]] = {
    metrics.accuracy_score: (_accuracy, set()),
    metrics.balanced_accuracy_score: (_balanced_accuracy, set()),
    metrics.precision_score: (
        partial(_by_class, lambda tp, predicted, _: (tp, predicted)),
        _AVERAGED,
    ),
    metrics.recall_score: (partial(_by_class, lambda tp, _, actual: (tp, actual)), _AVERAGED),
    metrics.f1_score: (
        partial(_by_class, lambda tp, predicted, actual: (2 * tp, actual + predicted)),
        _AVERAGED,
    ),
}
_OF_CONFIDENCES: dict[Callable, tuple[Callable, set[str]]] = {
    metrics.roc_auc_score: (_roc_auc, {"multi_class", "average", "labels"}),
    metrics.average_precision_score: (_average_precision, {"pos_label"}),
    metrics.log_loss: (_log_loss, {"labels"}),
    metrics.brier_score_loss: (_brier, {"pos_label", "labels"}),
}


def regression_formula(metric: Callable, options: Mapping[str, Any]) -> Formula | None:
    """The quick form of a metric of finite float64 predictions, if there is one."""
    return None if options else _OF_NUMBERS.get(metric)


def classification_formula(
    metric: Callable, options: Mapping[str, Any], method: str, codes: Mapping[Any, int]
) -> Formula | None:
    """The quick form of a metric of what `method` returns, given each label's position."""
    formula, known = (_OF_LABELS if method == "predict" else _OF_CONFIDENCES).get(
        metric, (None, ())
    )
    if formula is None or not set(options) <= set(known):
        return None
    coded = dict(options)
    if "pos_label" in known:
        coded["pos_label"] = codes.get(options.get("pos_label", 1))
        if metric is metrics.brier_score_loss and options.get("pos_label") is None:
            coded["pos_label"] = 1 if list(codes) == [0, 1] else None
    if options.get("labels") is not None:
        coded["labels"] = np.array([codes.get(label, -1) for label in options["labels"]])
    return partial(formula, **coded)
