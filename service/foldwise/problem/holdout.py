"""Splits a table into the training rows and the hold-out, which the search never sees."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupShuffleSplit, train_test_split

from foldwise.catalogue.labels import codes_of, list_counts
from foldwise.errors import Invalid
from foldwise.problem import roles
from foldwise.problem.definition import Rows
from foldwise.problem.duplicates import RowComparer, resolve_duplicates
from foldwise.problem.holdout_table import with_test_rows
from foldwise.problem.portable.groups import joined_groups
from foldwise.problem.portable.periods import between_periods, period_edges
from foldwise.problem.target import Target
from foldwise.schemas.common import Notice
from foldwise.schemas.datasets import Column
from foldwise.schemas.spec import Holdout, JobSpec
from foldwise.tables.table import Table


def split_holdout(
    spec: JobSpec, table: Table, columns: list[Column], target: Target, test: Table | None
) -> tuple[JobSpec, Rows, Rows | None, list[Notice]]:
    """The spec with `holdout` and `duplicates` decided, the training rows, the hold-out, warnings.

    `test` is the table that `holdout.dataset` names.
    """
    frame, own_rows = table.frame, len(target.y)
    if test is not None:
        frame, target = with_test_rows(spec, table, columns, target, test)
    groups = roles.read_groups(spec, frame, target)
    periods = roles.read_periods(spec, frame, target)
    comparer = RowComparer(frame, columns, target)
    units = periods if groups is None else groups
    if spec.fold_column is not None:
        units = codes_of(table.frame[spec.fold_column].take(target.positions[:own_rows]))
    units = np.arange(own_rows) if units is None else units[:own_rows]
    spec, notices = resolve_duplicates(spec, comparer, units)
    if spec.duplicates == "together":
        groups = _groups_with_copies(spec, comparer.originals, groups, periods)
    weights = roles.read_weights(spec, frame, target)
    features = frame[[column.name for column in columns]]

    def rows(at: np.ndarray) -> Rows:
        return Rows(
            features.take(target.positions[at]).reset_index(drop=True),
            target.y[at],
            target.positions[at],
            *(None if each is None else each[at] for each in (weights, groups, periods)),
        )

    order = np.arange(len(target.y)) if periods is None else np.argsort(periods, kind="stable")
    if spec.holdout is None:
        train, held = rows(order), None
    elif spec.holdout.size is None:
        train, held = rows(order[order < own_rows]), rows(order[order >= own_rows])
        held = replace(held, positions=held.positions - len(table.frame))
    else:
        spec = spec.changed(holdout=_stratified(spec, target, groups))
        train, held = map(rows, _draw(spec, target, order, groups, periods))
    if held is not None and held.sample_weight is not None and not held.sample_weight.any():
        raise Invalid(
            "Every row of the hold-out has weight 0. Remove the rows that weigh nothing.",
            "sample_weight",
        )
    if spec.fold_column is not None:
        cv, folds = roles.read_folds(spec.cv, table.frame[spec.fold_column], train.positions)
        spec, train = spec.changed(cv=cv), replace(train, folds=folds)
    return spec, train, held, notices


def _groups_with_copies(
    spec: JobSpec, originals: np.ndarray, groups: np.ndarray | None, periods: np.ndarray | None
) -> np.ndarray | None:
    """Each row's group, where the copies of a row are a group or join the groups that hold them."""
    if np.array_equal(originals, np.arange(len(originals))):
        return groups
    if periods is None:
        return originals if groups is None else joined_groups(groups, originals)
    if spec.tied_times != "together" or (periods != periods[originals]).any():
        raise Invalid(
            "Identical rows have different times, or a cut may fall inside one time, so they "
            'cannot stay together in time order. Set "duplicates": "apart", or remove the copies.',
            "duplicates",
        )
    return None


def _draw(
    spec: JobSpec,
    target: Target,
    order: np.ndarray,
    groups: np.ndarray | None,
    periods: np.ndarray | None,
) -> tuple[np.ndarray, np.ndarray]:
    """The rows to train on and those to hold out."""
    assert spec.holdout is not None and spec.holdout.size is not None
    size = spec.holdout.size
    if periods is not None:
        cut = len(order) - _rows_held(size, len(order))
        if spec.tied_times == "together":
            cut = _between_periods(cut, periods[order])
        return order[:cut], order[cut:]
    if groups is not None and isinstance(size, int):
        size /= len(order)
    if spec.groups is not None and groups is not None:
        return _whole_groups(groups, size, spec.seed)
    drawn = order if groups is None else np.unique(groups)  # a copy's group is its original's row
    classes = target.codes[drawn] if spec.holdout.stratify and target.codes is not None else None
    train, held = train_test_split(drawn, test_size=size, random_state=spec.seed, stratify=classes)
    if groups is None:
        return train, held
    with_copies = pd.Index(groups).get_indexer_for
    return with_copies(train), with_copies(held)


def _stratified(spec: JobSpec, target: Target, groups: np.ndarray | None) -> Holdout:
    """The hold-out with `stratify` decided."""
    assert spec.holdout is not None and spec.holdout.size is not None
    size, drawn = spec.holdout.size, np.arange(len(target.y))
    held = _rows_held(size, len(drawn))
    if groups is not None and spec.groups is None:
        drawn = np.unique(groups)
        held = _rows_held(size / len(groups) if isinstance(size, int) else size, len(drawn))
    hindrance = _against_stratifying(spec, target, drawn, held)
    if spec.holdout.stratify and hindrance:
        raise Invalid(
            f'The hold-out cannot be stratified: {hindrance}. Set "stratify": false.',
            "holdout.stratify",
        )
    stratify = not hindrance if spec.holdout.stratify is None else spec.holdout.stratify
    return Holdout(size=size, stratify=stratify)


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


def _against_stratifying(spec: JobSpec, target: Target, drawn: np.ndarray, held: int) -> str | None:
    if target.classes is None or target.codes is None:
        return "a regression has no classes"
    if spec.groups is not None:
        return "it takes whole groups"
    if roles.in_time_order(spec):
        return "it takes the latest rows"
    counts = np.bincount(target.codes[drawn])
    if counts.min() < 2:
        return f"a class has only one row ({list_counts(target.classes, counts)})"
    if min(held, len(drawn) - held) < len(counts):
        return f"each side needs a row for each of the {len(counts)} classes"
    return None


def _between_periods(cut: int, periods: np.ndarray) -> int:
    edges = period_edges(periods)
    if (count := len(edges) - 1) < 4:
        raise Invalid(
            f"order_by has only {count} different times: too few periods to hold the latest out "
            'and cross-validate on the rest. Order by a finer column, or set "holdout": null.',
            "order_by",
        )
    return int(between_periods([cut], edges)[0])


def _whole_groups(groups: np.ndarray, share: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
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
