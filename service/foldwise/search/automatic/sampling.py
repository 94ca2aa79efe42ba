"""Cuts a large job's splits down to what its budget can score many candidates on."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from foldwise.catalogue.labels import codes_of
from foldwise.engine.search_data import Split
from foldwise.problem.definition import Problem

_LEAST_ROWS = 2000  # a split is never cut below this
_ROWS_OF_EACH_CLASS = 10
_ENOUGH_TEST_ROWS = 2500  # with fewer, scores are too noisy to choose by
_MOST_TEST_ROWS = 60_000  # in all; each candidate's predictions of them are kept
_MOST_TEST_VALUES = 200_000


class Sample(NamedTuple):
    """How many of a job's splits are used, and at most how many rows of each."""

    splits: int
    train_rows: int
    test_rows: int


def plan_sample(problem: Problem, seconds: Callable[[int], float], allowed: float) -> Sample:
    """The most for which a fit on each split takes `allowed` in all. Splits go before rows do.

    `seconds` gives the time of a typical fit on so many rows.
    """
    total = len(problem.splits)
    train = max(split.train_size for split in problem.splits)
    test = max(len(split.test) for split in problem.splits)
    least = min(total, max(2, -(-_ENOUGH_TEST_ROWS // test)), 10)
    splits = int(np.clip(allowed // seconds(train), least, total))
    while train > _LEAST_ROWS and splits * seconds(train) > allowed:
        train = max(_LEAST_ROWS, int(train * 0.8))
    kept = min(_MOST_TEST_ROWS, _MOST_TEST_VALUES // len(problem.classes or [0]))
    return Sample(splits, train, min(test, max(_LEAST_ROWS, min(train, kept // splits))))


def sampled_splits(problem: Problem, sample: Sample) -> list[Split]:
    """The last splits, which in time order have the latest rows. Each keeps all its classes."""
    rng = np.random.default_rng(problem.spec.seed)
    codes = codes_of(problem.train.y) if problem.classes else None

    def some(rows: np.ndarray, most: int) -> np.ndarray:
        if len(rows) <= most:
            return rows
        shuffled = rng.permutation(rows)
        kept = [shuffled[:most]]
        if codes is not None:
            drawn = codes[shuffled]
            counts = np.bincount(drawn[:most], minlength=len(problem.classes or ()))
            rare = np.flatnonzero(counts < _ROWS_OF_EACH_CLASS)
            kept += [shuffled[drawn == code][:_ROWS_OF_EACH_CLASS] for code in rare]
        return np.unique(np.concatenate(kept))

    return [
        Split.of(some(each.train, sample.train_rows), some(each.test, sample.test_rows), each.rows)
        for each in problem.splits[-sample.splits :]
    ]
