"""Finds columns that may mean that a job's rows are not independent: groups, and times."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from foldwise.catalogue.labels import codes_of
from foldwise.schemas.datasets import Column
from foldwise.schemas.spec import JobSpec
from foldwise.tables.table import Table

_FEWEST_VALUES = 10
_MOST_OF_A_KIND = 2
_SAMPLE_ROWS = 3000
_SAMPLE_COLUMNS = 20
_ENTITIES = {
    *("id", "uuid", "guid", "patient", "subject", "participant", "person", "user", "customer"),
    *("client", "account", "member", "student", "employee", "household", "player", "speaker"),
    *("author", "device", "machine", "sensor", "unit", "site", "station", "store", "shop"),
    *("school", "hospital", "clinic", "company", "firm", "session", "batch", "group", "cluster"),
}
# These repeat evenly and in runs too, but new rows will have the same values.
_CALENDAR = {"year", "yr", "month", "mnth", "week", "day", "hour", "hr", "minute", "time", "age"}


class Suspect(NamedTuple):
    """A column that the job might have named in `field`."""

    field: Literal["groups", "order_by"]
    column: str
    codes: np.ndarray  # each of the dataset's rows' place among the sorted values; -1 if missing


def find_suspects(spec: JobSpec, table: Table, features: Sequence[Column]) -> list[Suspect]:
    """The likeliest few, among all columns: one that is no feature leaks through the others."""
    rows = len(table.frame)
    offered = [
        column
        for column in table.columns
        if column.name not in (spec.target, spec.sample_weight)
        and column.distinct >= _FEWEST_VALUES
        and column.missing <= rows / 10
    ]
    times = [column for column in offered if column.type == "datetime"]
    repeating = [c for c in offered if c.type in ("category", "number") and c.distinct <= rows / 2]
    named = [column for column in repeating if _words(column) & _ENTITIES]
    groups = [
        *named,
        *_shaped_like_groups(table, [c for c in repeating if c not in named], features),
    ]
    kinds: dict[Literal["groups", "order_by"], list[Column]] = {"groups": groups, "order_by": times}
    return [
        Suspect(field, column.name, codes_of(table.frame[column.name]))
        for field, columns in kinds.items()
        for column in columns[:_MOST_OF_A_KIND]
    ]


def _words(column: Column) -> set[str]:
    return set(re.findall("[a-z]+", re.sub("([a-z])([A-Z])", r"\1 \2", column.name).lower()))


def _shaped_like_groups(
    table: Table, columns: Sequence[Column], features: Sequence[Column]
) -> Iterator[Column]:
    """Labels or whole numbers whose rows come in runs, in equal numbers, or look alike."""
    varied = sorted(columns, key=lambda column: -column.distinct)[:_SAMPLE_COLUMNS]
    names = [each.name for each in features if each.type == "number"][: _SAMPLE_COLUMNS + 1]

    @cache
    def numbers() -> np.ndarray:
        return table.frame.iloc[: 20 * _SAMPLE_ROWS][names].to_numpy(dtype=float, na_value=0)

    for column in (each for each in varied if not _words(each) & _CALENDAR):
        values = table.frame[column.name]
        if column.type == "number" and (values.to_numpy()[:_SAMPLE_ROWS] % 1 > 0).any():
            continue
        others = [at for at, name in enumerate(names) if name != column.name][:_SAMPLE_COLUMNS]
        codes = pd.factorize(values, sort=True, use_na_sentinel=False)[0]
        sizes = np.bincount(codes)
        in_runs = np.count_nonzero(np.diff(codes)) < 1.5 * len(sizes)
        # Drawn at random, the sizes would have a variance of about their mean.
        equal = sizes.var() < sizes.mean() / 4
        small = column.type == "category" and sizes.mean() <= 30 <= len(sizes)
        if in_runs or equal or small or _rows_look_alike(codes, numbers(), others):
            yield column


def _rows_look_alike(codes: np.ndarray, numbers: np.ndarray, others: list[int]) -> bool:
    """Whether rows with one value are much more alike than rows with neighbouring values.

    That tells a numbering of groups from a measurement that goes with the other features.
    """
    narrow = codes[: len(numbers)].astype(np.min_scalar_type(codes.max()))  # sorts by radix
    at = np.argsort(narrow, kind="stable")[:_SAMPLE_ROWS]
    follows = codes[at][1:] == codes[at][:-1]
    if len(others) < 2 or not follows.any() or np.count_nonzero(~follows) < _FEWEST_VALUES - 1:
        return False
    with np.errstate(all="ignore"):
        steps = np.diff(numbers[at][:, others], axis=0) ** 2
        return bool(np.mean(steps[follows].mean(axis=0) < steps[~follows].mean(axis=0) / 4) >= 0.5)
