"""The interface of a search strategy."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from foldwise.engine.search_data import Split
from foldwise.problem.definition import Problem
from foldwise.search.trials import Decide, Evaluate, Trial


class Scope(NamedTuple):
    """The rows that a search may see: all the training rows, or those of one outer split."""

    y: np.ndarray
    n_splits: int


class Strategy(NamedTuple):
    """One kind of search."""

    run: Callable[[Problem, Scope, Sequence[Split], Evaluate, Decide], list[Trial]]
    size: Callable[[Problem, Scope], int]  # how many trials `run` will return
