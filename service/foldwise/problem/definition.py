"""A job made concrete: its rows, pipeline, splits, scorers and candidates."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.model_selection import BaseCrossValidator

from foldwise.engine.search_data import SearchData, Split
from foldwise.problem.space import Space
from foldwise.schemas.column_plan import ColumnPlan
from foldwise.schemas.common import Label, Notice, Task
from foldwise.schemas.datasets import Column
from foldwise.schemas.spec import JobSpec


@dataclass(frozen=True, eq=False)
class Rows:
    """Some of a dataset's rows, in the order that they are used."""

    X: pd.DataFrame  # the feature columns, with a plain range index
    y: np.ndarray  # the user's own labels, in their own type
    positions: np.ndarray  # where each row stands in the dataset
    sample_weight: np.ndarray | None
    groups: np.ndarray | None


@dataclass(frozen=True, eq=False)
class Problem:
    """A checked job: all that a worker needs to run any part of it. It can be pickled."""

    spec: JobSpec  # with every default filled in
    task: Task
    columns: list[Column]  # the features, in the order of `X`
    column_plan: ColumnPlan | None  # None for `"preprocessing": "none"`
    target: Column
    classes: list[Label] | None
    train: Rows
    holdout: Rows | None
    dropped: int
    search_data: SearchData  # the training rows, and an unfitted `Pipeline` that ends in `model`
    cv: BaseCrossValidator
    outer_cv: BaseCrossValidator | None
    splits: list[Split]
    space: Space
    warnings: list[Notice]
