"""Reads and checks the columns that say how rows are split and weighted."""

import math
from typing import Any

import numpy as np
import pandas as pd

from foldwise.catalogue.labels import codes_of, match_label
from foldwise.errors import Invalid
from foldwise.problem.target import Target
from foldwise.schemas.spec import JobSpec, Splitter


def in_time_order(spec: JobSpec) -> bool:
    """A `time_series` splitter with no `order_by` takes the file's order as time."""
    kinds = [cv.kind for cv in (spec.cv, spec.nested_cv) if isinstance(cv, Splitter)]
    return spec.order_by is not None or "time_series" in kinds


def read_groups(spec: JobSpec, frame: pd.DataFrame, target: Target) -> np.ndarray | None:
    """A number for each row's group."""
    if spec.groups is None:
        return None
    if in_time_order(spec):
        raise Invalid(
            "One split cannot both keep groups whole and follow time. Use groups to score on new "
            "groups, or order_by to score on later rows.",
            "groups",
        )
    return codes_of(_filled(frame[spec.groups], target.positions, "groups"))


def read_periods(spec: JobSpec, frame: pd.DataFrame, target: Target) -> np.ndarray | None:
    """Each row's place among the distinct times, if the job is in time order."""
    if spec.order_by is None:
        return np.arange(len(target.y)) if in_time_order(spec) else None
    values = _filled(frame[spec.order_by], target.positions, "order_by")
    if values.dtype.kind not in "iufM":
        raise Invalid(
            f"{values.name!r} holds neither dates nor numbers, so its order in time is unknown. "
            "Name another column, or upload the file with a date_format.",
            "order_by",
        )
    periods, times = pd.factorize(values, sort=True)
    checked = values.dtype.kind != "M" and spec.tied_times == "together"
    if checked and (spelling := _date_spelling(times.to_numpy(dtype=float))):
        raise Invalid(
            f"{values.name!r} holds numbers such as {times[-1]}, which look like dates written as "
            f"{spelling} and do not sort in time order. Upload the file with this column's type "
            "set to datetime and a date_format such as %m.%Y, or write them as 2015-01.",
            "order_by",
        )
    return periods


def read_weights(spec: JobSpec, frame: pd.DataFrame, target: Target) -> np.ndarray | None:
    """Each row's weight."""
    if spec.sample_weight is None:
        return None
    values = _filled(frame[spec.sample_weight], target.positions, "sample_weight")
    if values.dtype.kind not in "iuf" or values.min() < 0 or not 0 < values.max() < math.inf:
        raise Invalid(
            f"Weights are numbers of 0 or more, and not all 0. {values.name!r} is not that.",
            "sample_weight",
        )
    return values.to_numpy(dtype=float)


def read_folds(cv: Any, column: pd.Series, positions: np.ndarray) -> tuple[Splitter, np.ndarray]:
    """A `predefined` splitter with `test` spelt as its column does, and these rows' test folds.

    As in `PredefinedSplit`, a row of fold -1 is never tested.
    """
    values = _filled(column, positions, "cv.column")
    values = values.astype(str) if values.dtype.kind == "M" else values
    labels = sorted(values.unique().tolist())
    if named := getattr(cv, "test", None):
        of = f"a value of {column.name!r:.80} in the training rows"
        named = [*dict.fromkeys(match_label(each, labels, "cv.test", of) for each in named)]
    tested = named or [label for label in labels if label != -1]
    if not tested:
        raise Invalid(
            "Every row has fold -1, which is never tested. Number the folds.", "cv.column"
        )
    resolved = Splitter.model_validate({"kind": cv.kind, "column": cv.column, "test": named})
    return resolved, pd.Index(tested).get_indexer(values)


def _filled(column: pd.Series, positions: np.ndarray, role: str) -> pd.Series:
    values = column.take(positions)
    if values.hasnans:
        raise Invalid(
            f"{role} needs a value in every row, but {column.name!r} lacks "
            f"{values.isna().sum():,}, the first in row {values.index[values.isna()].min() + 1:,}. "
            "Fill them in, or remove those rows.",
            role,
        )
    return values


def _date_spelling(numbers: np.ndarray) -> str | None:
    """How these distinct numbers spell dates, if they do so in a way that sorts wrongly."""
    if not np.isfinite(numbers).all():
        return None
    whole, part = np.divmod(numbers, 1)
    digits = np.round(part * 10_000, 4)
    if _within(whole, 1, 53) and _within(digits, 1900, 2100) and np.ptp(digits):
        return "month.year"
    # October, 2015.10, has become January. Only a November or December shows that.
    late = np.isin(digits, (1100, 1200))
    if _within(whole, 1900, 2100) and late.any() and _within(digits[~late] / 1000, 1, 9):
        return "year.month" if (digits > 1200).any() else None
    before, year = np.divmod(numbers, 10_000)
    if not _within(year, 1900, 2100) or not np.ptp(before):
        return None
    if _within(before, 1, 12):
        return "month and year" if np.ptp(year) else None
    with_day = all(_within(each, 1, 31) for each in np.divmod(before, 100))
    return "day, month and year" if with_day else None


def _within(numbers: np.ndarray, low: int, high: int) -> bool:
    """Whether all are whole, and in that range."""
    return bool(((numbers >= low) & (numbers <= high) & (numbers % 1 == 0)).all())
