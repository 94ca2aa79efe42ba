"""A confidence interval for a hold-out score.

Accuracy on independent rows has Wilson's interval. Any other score gets its variance from a
block jackknife, which costs twenty evaluations of the metric where a bootstrap needs a thousand,
and its interval is laid out on a scale that keeps it within the metric's range.
"""

import math
from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from foldwise.problem.definition import Rows
from foldwise.schemas.jobs import Interval

LEVEL = 0.95
BLOCKS = 20
ORDERED_BLOCKS = 10  # fewer and so longer, to hold rows that depend on their neighbours
_UPPER = (1 + LEVEL) / 2
_AT_MOST_ONE = ("r2", "explained_variance", "d2_")
_FROM_MINUS_ONE = ("matthews_corrcoef", "cohen_kappa", "adjusted_")


def interval(
    metric: str, score: float, score_on: Callable[[np.ndarray], float], rows: Rows, ordered: bool
) -> Interval | None:
    """None where the rows are too few, or the metric is an extreme and not an average.

    `score_on(mask)` is the metric on some of the rows. Independent rows must be in random order,
    as a hold-out's are.
    """
    if not math.isfinite(score) or metric == "neg_max_error":
        return None
    if metric == "accuracy" and not ordered and rows.groups is None and rows.sample_weight is None:
        low, high = _wilson(score, len(rows.y), ndtri(_UPPER))
        return Interval(low=low, high=high, level=LEVEL, method="wilson")
    units = np.arange(len(rows.y)) if rows.groups is None else pd.factorize(rows.groups)[0]
    if (found := jackknife(score_on, units, ordered)) is None:
        return None
    error, t = found
    low, high = _bounds(metric, score, error, t, lambda: _evidence(metric, rows, units))
    kind = "group" if rows.groups is not None else "time_block" if ordered else "block"
    return Interval(low=low, high=high, level=LEVEL, method=f"{kind}_jackknife")


def jackknife(
    score_on: Callable[[np.ndarray], float], units: np.ndarray, ordered: bool
) -> tuple[float, float] | None:
    """A score's standard error, and how many of those reach each end of its interval.

    `units` numbers each row's group or time from 0. Blocks are runs of those numbers.
    """
    count = min(units.max() + 1, ORDERED_BLOCKS if ordered else BLOCKS)
    if count < 2:
        return None
    blocks = units * count // (units.max() + 1)
    without = np.array([score_on(blocks != block) for block in range(count)])
    if not np.isfinite(without).all():
        return None
    return math.sqrt((count - 1) * without.var()), stdtrit(count - 1, _UPPER)


def median_interval(errors: np.ndarray, rows: Rows, ordered: bool) -> Interval | None:
    """For the negated median of these errors, whose variance a jackknife gets wrong.

    Woodruff's way: bound the share of rows at or below the median, and read off those quantiles.
    """
    weights = np.ones(len(errors)) if rows.sample_weight is None else rows.sample_weight

    def quantile(share: float) -> float:
        return np.quantile(errors, share, weights=weights, method="inverted_cdf")

    below = weights * (errors <= quantile(0.5))
    with np.errstate(invalid="ignore"):
        shares = interval(
            "accuracy", 0.5, lambda at: below[at].sum() / weights[at].sum(), rows, ordered
        )
    if shares is None:
        return None
    low, high = -quantile(shares.high), -quantile(shares.low)
    return Interval(low=low, high=high, level=LEVEL, method="order_statistics")


def _bounds(
    metric: str, score: float, error: float, t: float, evidence: Callable[[], int]
) -> tuple[float, float]:
    if metric.startswith("neg_"):
        low, high = _positive(-score, t * error)
        return -high, -low
    if metric.startswith(_AT_MOST_ONE):
        low, high = _positive(1 - score, t * error)
        return 1 - high, 1 - low
    if metric in ("positive_likelihood_ratio", "mutual_info_score"):
        return _positive(score, t * error)
    floor = -1 if metric.startswith(_FROM_MINUS_ONE) else 0
    share, error = min(max((score - floor) / (1 - floor), 0), 1), error / (1 - floor)
    # As many independent trials as would give this variance. A perfect score shows no variance.
    trials = share * (1 - share) / error**2 if error > 1e-12 and 0 < share < 1 else evidence()
    low, high = _wilson(share, trials, t)
    return min(score, floor + low * (1 - floor)), max(score, floor + high * (1 - floor))


def _evidence(metric: str, rows: Rows, units: np.ndarray) -> int:
    """How many independent rows or groups there are; for most metrics, in the rarest class."""
    if metric == "accuracy":
        return int(units.max() + 1)
    return int(pd.Series(units).groupby(rows.y).nunique().min())


def _positive(value: float, margin: float) -> tuple[float, float]:
    """Symmetric in the logarithm, since errors are skewed and cannot go below zero."""
    if value <= 0:
        return value, value + margin
    ratio = math.exp(min(margin / value, 30))
    return value / ratio, value * ratio


def _wilson(share: float, trials: float, z: float) -> tuple[float, float]:
    pull = z**2 / trials
    centre = (share + pull / 2) / (1 + pull)
    margin = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return min(share, max(0.0, centre - margin)), max(share, min(1.0, centre + margin))
