"""Coverage by simulation: in about 95% of samples the interval should hold the true score."""

import numpy as np
import pytest
from scipy import signal, stats

from foldwise.problem.definition import Rows
from foldwise.search.interval import interval, median_interval

SAMPLES = 400


def mean_of(values, y=None, weights=None, groups=None):
    rows = Rows(None, values if y is None else y, None, weights, groups)
    weights = np.ones(len(values)) if weights is None else weights
    return lambda at: values[at] @ weights[at] / weights[at].sum(), rows


def accuracy(rng):
    return mean_of(1.0 * (rng.random(30) < 0.9))


def weighted_accuracy(rng):
    return mean_of(1.0 * (rng.random(100) < 0.8), weights=rng.exponential(size=100))


def grouped_accuracy(rng):
    groups = rng.permutation(np.arange(300) % 15)
    return mean_of(1.0 * (rng.random(300) < rng.beta(2.1, 0.9, 15)[groups]), groups=groups)


def squared_error(rng):
    return mean_of(-(rng.normal(size=60) ** 2))


def drifting_squared_error(rng):
    return mean_of(-(signal.lfilter([0.6], [1, -0.8], rng.normal(size=450))[50:] ** 2))


def r2(rng):
    residual = rng.normal(size=80)
    y = rng.normal(size=80) + residual
    return lambda at: 1 - (residual[at] ** 2).mean() / y[at].var(), Rows(None, y, None, None, None)


def f1(rng):
    y = rng.random(150) < 0.2
    said = y ^ (rng.random(150) < 0.1)
    rows = Rows(None, y, None, None, None)
    return lambda at: 2 * (y & said)[at].sum() / (y[at].sum() + said[at].sum()), rows


def auc(rng):
    y = rng.permutation(60) < 20
    scores = rng.normal(size=60) + 2 * y
    rows = Rows(None, y, None, None, None)
    return lambda at: (scores[at][y[at], None] > scores[at][~y[at]]).mean(), rows


CASES = [
    (accuracy, "accuracy", 0.9, "wilson"),
    (weighted_accuracy, "accuracy", 0.8, "block_jackknife"),
    (grouped_accuracy, "accuracy", 0.7, "group_jackknife"),
    (squared_error, "neg_mean_squared_error", -1, "block_jackknife"),
    (drifting_squared_error, "neg_mean_squared_error", -1, "time_block_jackknife"),
    (r2, "r2", 0.5, "block_jackknife"),
    (f1, "f1", 0.36 / 0.46, "block_jackknife"),
    (auc, "roc_auc", stats.norm.cdf(2**0.5), "block_jackknife"),
]


def coverage(draw, metric, truth, method):
    rng, covered = np.random.default_rng(0), 0
    for _ in range(SAMPLES):
        score_on, rows = draw(rng)
        found = interval(metric, score_on(slice(None)), score_on, rows, "time" in method)
        assert found.method == method
        covered += found.low <= truth <= found.high
    return covered / SAMPLES


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0].__name__)
def test_coverage(case):
    assert 0.91 <= coverage(*case) <= 0.99


@pytest.mark.parametrize("groups", [None, np.arange(200) % 20])
def test_coverage_of_the_median(groups):
    rng, covered = np.random.default_rng(0), 0
    for _ in range(SAMPLES):
        noise = rng.normal(size=200)
        errors = np.abs(noise if groups is None else 0.6 * noise + rng.normal(0, 0.8, 20)[groups])
        found = median_interval(errors, Rows(None, errors, None, None, groups), False)
        covered += found.low <= -stats.norm.ppf(0.75) <= found.high
    assert 0.91 <= covered / SAMPLES <= 0.99


def test_accuracy_has_wilsons_interval():
    score_on, rows = mean_of(1.0 * (np.arange(30) > 2))
    found = interval("accuracy", 0.9, score_on, rows, False)
    assert (found.low, found.high) == pytest.approx(
        stats.binomtest(27, 30).proportion_ci(method="wilson")
    )


def test_a_perfect_score_on_few_rows_of_a_class_is_not_certain():
    score_on, rows = mean_of(np.ones(100), y=np.arange(100) % 25 == 0)
    found = interval("recall", 1.0, score_on, rows, False)
    assert found.low < 0.6 and found.high == 1


def test_no_interval_from_one_group_or_for_an_extreme():
    assert interval("accuracy", 1.0, *mean_of(np.ones(9), groups=np.zeros(9)), False) is None
    assert interval("neg_max_error", -1.0, *mean_of(-np.ones(9)), False) is None
