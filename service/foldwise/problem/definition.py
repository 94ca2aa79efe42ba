"""A job made concrete: its rows, pipeline, splits, scorers and candidates."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from foldwise.engine.search_data import SearchData, Split
from foldwise.problem.space import Space
from foldwise.problem.suspects import Suspect
from foldwise.schemas.column_plan import ColumnPlan
from foldwise.schemas.common import Label, Notice, Params, Task
from foldwise.schemas.datasets import Column
from foldwise.schemas.spec import JobSpec


@dataclass(frozen=True, eq=False)
class Rows:
    """Some of a dataset's rows, in the order that they are used."""

    X: pd.DataFrame  # the feature columns, with a plain range index
    y: np.ndarray  # the user's own labels, in their own type
    positions: np.ndarray  # where each row stands in its dataset
    sample_weight: np.ndarray | None
    groups: np.ndarray | None  # equal for the rows of a group, or for copies that stay together
    periods: np.ndarray | None = None  # in time order, each row's place among the distinct times
    folds: np.ndarray | None = None  # each row's test fold, where a column gives it

    @property
    def units(self) -> np.ndarray | None:
        """Equal for rows that belong on one side of a split."""
        return self.periods if self.groups is None else self.groups

    def take(self, at: np.ndarray) -> "Rows":
        """Some of these rows."""
        X, *arrays = vars(self).values()
        taken: list[Any] = [None if each is None else each[at] for each in arrays]
        return Rows(X.take(at).reset_index(drop=True), *taken)

    def followed_by(self, others: "Rows") -> "Rows":
        """These rows and then the others."""
        frames, *pairs = zip(vars(self).values(), vars(others).values(), strict=True)
        joined: list[Any] = [None if b is None else np.concatenate([a, b]) for a, b in pairs]
        return Rows(pd.concat(frames, ignore_index=True), *joined)


@dataclass(frozen=True, eq=False)
class Problem:
    """A checked job: all that a worker needs to run any part of it. It can be pickled."""

    spec: JobSpec  # with every default filled in
    task: Task
    columns: list[Column]  # the features, in the order of `X`
    column_plan: ColumnPlan | None  # None where the columns reach the steps as they are
    read_csv: Params | None  # how pandas can read the uploaded file
    target: Column
    classes: list[Label] | None
    train: Rows
    holdout: Rows | None
    dropped: int  # rows that have no target
    search_data: SearchData  # the training rows, and an unfitted `Pipeline` that ends in `model`
    cv: Any  # a splitter, which takes the rows' `units` as its groups
    outer_cv: Any | None
    splits: list[Split]
    space: Space
    warnings: list[Notice]
    suspects: list[Suspect]  # columns by which the winner is also scored

    def all_rows(self) -> Rows:
        """The training rows and then the hold-out."""
        return self.train.followed_by(self.holdout) if self.holdout else self.train
