"""Leaf values under gradient boosting's absolute, quantile and Huber losses.

They are those of each loss's `fit_intercept_only`, whose general percentile takes far longer to
prepare than a leaf's few rows take to sort.
"""

from copy import copy
from typing import Any

import numpy as np


def with_quick_percentiles(loss: Any, name: str) -> Any:
    """A copy of scikit-learn's loss of that name, which shares its changing `delta`."""

    def leaf_value(y_true: np.ndarray, sample_weight: np.ndarray | None) -> float:
        rank = 100 * loss.closs.quantile if name == "quantile" else 50
        if sample_weight is None:  # only in histogram boosting, which has no Huber loss
            return _interpolated(y_true, rank) if name == "quantile" else _median(y_true)
        middle = _percentile(y_true, sample_weight, rank)
        if name != "huber":
            return middle
        steps = (y_true - middle).clip(-loss.closs.delta, loss.closs.delta)
        return middle + (steps * sample_weight).sum() / sample_weight.sum()

    quick = copy(loss)
    if name in ("absolute_error", "quantile", "huber"):
        quick.fit_intercept_only = leaf_value
    return quick


def _median(values: np.ndarray) -> float:
    """`np.median`."""
    ordered = np.sort(values)
    return (ordered[(len(values) - 1) // 2] + ordered[len(values) // 2]) / 2


def _interpolated(values: np.ndarray, rank: float) -> float:
    """`np.percentile`, which goes from the nearer of two neighbours."""
    ordered, (below, share) = np.sort(values), divmod((len(values) - 1) * (rank / 100), 1)
    low, high = ordered[int(below)], ordered[min(int(below) + 1, len(values) - 1)]
    return low + (high - low) * share if share < 0.5 else high - (high - low) * (1 - share)


def _percentile(values: np.ndarray, weights: np.ndarray, rank: float) -> float:
    """scikit-learn's `_weighted_percentile`: the first value with so much weight up to it."""
    order = values.argsort()
    running = weights[order].cumsum()
    return values[order[min(running.searchsorted(rank / 100 * running[-1]), len(order) - 1)]]
