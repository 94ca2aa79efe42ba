"""Splits a table into the training rows and the hold-out, which the search never sees."""

import math

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupShuffleSplit, train_test_split

from foldwise.catalogue.labels import codes_of, list_counts
from foldwise.errors import Invalid
from foldwise.problem.definition import Rows
from foldwise.problem.target import Target
from foldwise.schemas.datasets import Column
from foldwise.schemas.spec import Holdout, JobSpec, Splitter
from foldwise.tables.table import Table


def in_time_order(spec: JobSpec) -> bool:
    """A `time_series` splitter with no `order_by` takes the file's order as time."""
    kinds = [cv.kind for cv in (spec.cv, spec.nested_cv) if isinstance(cv, Splitter)]
    return spec.order_by is not None or "time_series" in kinds


def resolve_holdout(spec: JobSpec, target: Target) -> Holdout | None:
    """The hold-out with `stratify` decided."""
    if spec.groups is not None and in_time_order(spec):
        raise Invalid(
            "One split cannot both keep groups whole and follow time. Use groups to score on new "
            "groups, or order_by to score on later rows.",
            "groups",
        )
    if spec.holdout is None:
        return None
    held = _rows_held(spec.holdout.size, len(target.y))
    hindrance = _against_stratifying(spec, target, held)
    if spec.holdout.stratify and hindrance:
        raise Invalid(
            f'The hold-out cannot be stratified: {hindrance}. Set "stratify": false.',
            "holdout.stratify",
        )
    stratify = not hindrance if spec.holdout.stratify is None else spec.holdout.stratify
    return Holdout(size=spec.holdout.size, stratify=stratify)


def part_rows(
    spec: JobSpec, table: Table, columns: list[Column], target: Target
) -> tuple[Rows, Rows | None]:
    """The training rows and the hold-out of a spec whose `holdout` is resolved."""
    features = table.frame[[column.name for column in columns]]
    weights = _weights(spec, table, target)
    grouping = _role(spec, "groups", table, target)
    groups = None if grouping is None else codes_of(grouping)

    def rows(at: np.ndarray) -> Rows:
        return Rows(
            X=features.take(target.positions[at]).reset_index(drop=True),
            y=target.y[at],
            positions=target.positions[at],
            sample_weight=None if weights is None else weights[at],
            groups=None if groups is None else groups[at],
        )

    order = _order(spec, table, target)
    if spec.holdout is None:
        return rows(order), None
    if groups is not None:
        train, held = _whole_groups(groups, spec.holdout.size, spec.seed)
    else:
        train, held = train_test_split(
            order,
            test_size=spec.holdout.size,
            random_state=spec.seed,
            shuffle=not in_time_order(spec),
            stratify=target.codes if spec.holdout.stratify else None,
        )
    if weights is not None and not weights[held].any():
        raise Invalid(
            "Every row of the hold-out has weight 0. Remove the rows that weigh nothing.",
            "sample_weight",
        )
    return rows(train), rows(held)


def _rows_held(size: float, rows: int) -> int:
    if size <= 0 or (isinstance(size, float) and size >= 1):
        raise Invalid(
            f"holdout.size cannot be {size}. Give a share between 0 and 1, or a whole number of "
            'rows; "holdout": null keeps none.',
            "holdout.size",
        )
    held = size if isinstance(size, int) else math.ceil(size * rows)
    if held > rows - 2:
        raise Invalid(
            f"A hold-out of {held:,} rows leaves too few of the {rows:,} to train on. Make it "
            'smaller, or set "holdout": null.',
            "holdout.size",
        )
    return held


def _against_stratifying(spec: JobSpec, target: Target, held: int) -> str | None:
    if target.classes is None or target.codes is None:
        return "a regression has no classes"
    if spec.groups is not None:
        return "it takes whole groups"
    if in_time_order(spec):
        return "it takes the latest rows"
    counts = np.bincount(target.codes)
    if counts.min() < 2:
        return f"a class has only one row ({list_counts(target.classes, counts)})"
    if min(held, len(target.y) - held) < len(counts):
        return f"each side needs a row for each of the {len(counts)} classes"
    return None


def _whole_groups(groups: np.ndarray, size: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    share = size / len(groups) if isinstance(size, int) else size
    count = int(groups.max()) + 1
    if count - math.ceil(share * count) < 2:
        raise Invalid(
            f"There are only {count} groups: too few to hold some out and cross-validate on the "
            'rest. Set "holdout": null, or make it smaller.',
            "holdout",
        )
    return next(
        GroupShuffleSplit(1, test_size=share, random_state=seed).split(groups, None, groups)
    )


def _role(spec: JobSpec, role: str, table: Table, target: Target) -> pd.Series | None:
    if (name := getattr(spec, role)) is None:
        return None
    values = table.frame[name].take(target.positions)
    if values.hasnans:
        raise Invalid(
            f"{role} needs a value in every row, but {name!r} lacks {values.isna().sum():,}, the "
            f"first in row {values.isna().idxmax() + 1:,}. Fill them in, or remove those rows.",
            role,
        )
    return values


def _order(spec: JobSpec, table: Table, target: Target) -> np.ndarray:
    values = _role(spec, "order_by", table, target)
    if values is None:
        return np.arange(len(target.y))
    if values.dtype.kind not in "iufM":
        raise Invalid(
            f"{values.name!r} holds neither dates nor numbers, so its order in time is unknown. "
            "Name another column, or upload the file with a date_format.",
            "order_by",
        )
    return np.argsort(values.to_numpy(), kind="stable")


def _weights(spec: JobSpec, table: Table, target: Target) -> np.ndarray | None:
    values = _role(spec, "sample_weight", table, target)
    if values is None:
        return None
    if values.dtype.kind not in "iuf" or values.min() < 0 or not 0 < values.max() < math.inf:
        raise Invalid(
            f"Weights are numbers of 0 or more, and not all 0. {values.name!r} is not that.",
            "sample_weight",
        )
    return values.to_numpy(dtype=float)
