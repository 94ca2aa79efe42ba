"""The engine's inputs and its result: `SearchData`, `Split` and `Cell`."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

from foldwise.engine.step_fitter import StepFitter


@dataclass(frozen=True, eq=False)
class Split:
    """Row positions to fit on and to test on.

    Where the training rows are just all the others, they are not kept, so that leave-one-out
    takes memory in proportion to the rows and not to their square.
    """

    test: np.ndarray
    rows: int
    listed_train: np.ndarray | None = None

    @classmethod
    def of(cls, train: np.ndarray, test: np.ndarray, rows: int) -> "Split":
        """The compact form of a splitter's pair, over a table of `rows` rows."""
        compact = cls(np.asarray(test), rows)
        if np.array_equal(compact.train, train):
            return compact
        return cls(compact.test, rows, np.asarray(train))

    @property
    def train(self) -> np.ndarray:
        """The positions to fit on, in the splitter's order."""
        if self.listed_train is not None:
            return self.listed_train
        others = np.ones(self.rows, dtype=bool)
        others[self.test] = False
        return np.flatnonzero(others)

    @property
    def train_size(self) -> int:
        """How many rows are fitted on."""
        return self.rows - len(self.test) if self.listed_train is None else len(self.listed_train)

    @cached_property
    def key(self) -> str:
        """Equal for splits that hold the same rows in the same order."""
        digest = hashlib.blake2b(f"{self.rows} {len(self.test)}".encode(), digest_size=10)
        for part in (self.test, self.listed_train):
            if part is not None:
                digest.update(part.astype("<i8").tobytes())
        return digest.hexdigest()


class Cell(NamedTuple):
    """One candidate's result on one split. A failed fit or scorer is NaN, and `error` says why."""

    test: tuple[float, ...]  # in the order of the scorers
    train: tuple[float, ...] | None = None
    fit_seconds: float = 0.0
    score_seconds: float = 0.0
    error: str | None = None
    warnings: tuple[str, ...] = ()  # each "Category: message"
    response: np.ndarray | None = None  # for the test rows, if the search `keeps_responses`


@dataclass(frozen=True, eq=False)
class SearchData:
    """The estimator, rows and scorers of a search. A worker is sent them once."""

    estimator: BaseEstimator
    X: Any
    y: Any
    scorers: Mapping[str, Any]
    sample_weight: np.ndarray | None = None
    return_train_score: bool = False
    kernel_bytes: int = 2**30
    step_fitter: type[StepFitter] = StepFitter
    keeps_responses: bool = False  # each class's probability, or a regressor's predictions
