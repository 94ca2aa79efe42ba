"""Which columns a job learns from.

As in `columns/auto.py`, a change to these rules goes behind a test of `preprocessing_version`.
"""

import re

import numpy as np
import pandas as pd

from foldwise.errors import Invalid, did_you_mean
from foldwise.schemas.column_plan import ColumnPlan
from foldwise.schemas.common import Notice
from foldwise.schemas.datasets import Column
from foldwise.schemas.spec import JobSpec, Preprocessing
from foldwise.tables.names import NameIndex, listed
from foldwise.tables.table import Table

ROLES = ("target", "groups", "order_by", "sample_weight")
_PRESENCE = "ids, apart from whether there is one"
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_]|^(index|idx|row[\W_]?(n|no|num|number)?|no\.?)$"
    r"|^unnamed|编号|序号|#$)|[a-z](Id|ID)$"
)
# In fewer rows than this, a column can count up or never repeat by chance.
_ROWS_TO_TELL = 10
_SERIAL_DIGITS = 6
_LEAST_SHARE_TO_TELL = 0.02


def name_columns(spec: JobSpec, table: Table) -> JobSpec:
    """The spec with every column spelt as the dataset spells it."""
    index = NameIndex(column.name for column in table.columns)

    def spelt(name: str, field: str) -> str:
        if (found := index.find(name)) is not None:
            return found
        hint = did_you_mean(name, index.names)
        raise Invalid(f"The dataset has no column {name!r:.80}.{hint}", field)

    roles = {role: spelt(name, role) for role in ROLES if (name := getattr(spec, role)) is not None}
    for role, name in roles.items():
        if role != "target" and name == roles["target"]:
            raise Invalid(f"{name!r} is the target, so it cannot be {role} too.", role)
    exclude = [spelt(name, "exclude") for name in spec.exclude]
    features = spec.features and list(dict.fromkeys(spelt(n, "features") for n in spec.features))
    spec = spec.changed(**roles, exclude=exclude, features=features)
    if spec.fold_column is not None and not isinstance(spec.cv, int):
        column = spelt(spec.fold_column, "cv.column")
        if column == spec.target:
            raise Invalid(f"{column!r} is the target, so it cannot hold the folds.", "cv.column")
        spec = spec.changed(cv=spec.cv.model_copy(update={"column": column}))
    if not isinstance(spec.preprocessing, Preprocessing):
        return spec
    branches = []
    for at, branch in enumerate(spec.branches):
        field = f"preprocessing.branches.{at}.columns"
        names = [spelt(name, field) for name in branch.columns]
        _check_branch_columns(names, spec, field)
        branches.append(branch.model_copy(update={"columns": names}))
    return spec.changed(preprocessing=spec.preprocessing.model_copy(update={"branches": branches}))


def _roles(spec: JobSpec) -> dict[str | None, str]:
    """The columns that are no features, with what each is. `features` can make `order_by` one."""
    roles = [
        role for role in ROLES if role != "order_by" or spec.order_by not in (spec.features or ())
    ]
    return {getattr(spec, role): role for role in roles} | {spec.fold_column: "fold column"}


def _check_branch_columns(names: list[str], spec: JobSpec, field: str) -> None:
    roles = _roles(spec)
    features, seen = set(spec.features or ()), set[str]()
    for name in names:
        if name in seen:
            raise Invalid(f"{name!r} is in this branch twice. Name it once.", field)
        if name in spec.exclude:
            raise Invalid(f"{name!r} is in exclude too. Take it out of one of them.", field)
        if name in roles and name not in features:
            message = f"{name!r} is the job's {roles[name]}, so it is not a feature. Take it out."
            raise Invalid(message, field)
        if spec.features is not None and name not in features:
            raise Invalid(f"{name!r} is not in features. Add it, or leave features out.", field)
        seen.add(name)


def choose_features(
    spec: JobSpec, table: Table, plan: ColumnPlan | None
) -> tuple[list[Column], list[Notice]]:
    """The features, and what the job should say about those that it left out.

    A stored `plan` has already settled which they are.
    """
    roles = _roles(spec)
    excluded = set(spec.exclude)
    if spec.remainder == "drop":
        excluded |= {column.name for column in table.columns} - _in_branches(spec)
    if spec.features is not None:
        columns, notices = _named(spec.features, roles, excluded, table), list[Notice]()
    else:
        offered = [c for c in table.columns if c.name not in roles and c.name not in excluded]
        columns, notices = _useful(offered, spec, table.frame)
        if plan is not None:
            planned = {name for branch in plan.branches for name in branch.columns}
            columns = [column for column in offered if column.name in planned]
    if not columns:
        said = " ".join(notice.message for notice in notices) or "Name at least one in features."
        raise Invalid(f"No column is left to learn from. {said}", "features")
    if spec.preprocessing == "none":
        _check_numeric(columns)
    return columns, notices + _unnamed_groups(columns, spec, len(table.frame))


def used_for_presence(spec: JobSpec, table: Table, columns: list[Column]) -> list[str]:
    """The features that are ids, so that only whether they have a value can be learnt from."""
    if spec.features is not None:
        return []
    reasons = _reasons(columns, spec, table.frame)
    return [name for name, reason in reasons.items() if reason == _PRESENCE]


def _in_branches(spec: JobSpec) -> set[str]:
    return {name for branch in spec.branches for name in branch.columns}


def _named(
    names: list[str], roles: dict[str | None, str], excluded: set[str], table: Table
) -> list[Column]:
    by_name = {column.name: column for column in table.columns}
    for name in names:
        if name in roles:
            raise Invalid(
                f"{name!r} is the job's {roles[name]}, so it cannot be a feature. Take it out.",
                "features",
            )
    return [by_name[name] for name in names if name not in excluded]


def _useful(
    offered: list[Column], spec: JobSpec, frame: pd.DataFrame
) -> tuple[list[Column], list[Notice]]:
    reasons = _reasons(offered, spec, frame)
    if all(reasons.values()):
        # A lone column that counts up, under a name that is not an id's, is what was measured.
        reasons |= {
            column.name: None
            for column in offered
            if reasons[column.name] == "row numbers" and not _ID_NAME.search(column.name)
        }
    notices = [
        _left_out([name for name in reasons if reasons[name] == reason], reason)
        for reason in dict.fromkeys(filter(None, reasons.values()))
    ]
    return [column for column in offered if reasons[column.name] in (None, _PRESENCE)], notices


def _reasons(offered: list[Column], spec: JobSpec, frame: pd.DataFrame) -> dict[str, str | None]:
    """Why each column's values are of no use. One that a branch names is always used."""
    named, reasons = _in_branches(spec), {}
    flags_gaps = spec.preprocessing_version != 1 and spec.remainder == "auto"
    least = max(_ROWS_TO_TELL, _LEAST_SHARE_TO_TELL * len(frame))
    for column in offered:
        reason = None if column.name in named else _why_useless(column, spec, frame)
        if flags_gaps and reason == "constant" and column.missing:
            reason = None  # a tick box
        elif flags_gaps and reason == "ids" and least <= column.missing <= len(frame) - least:
            reason = _PRESENCE
        reasons[column.name] = reason
    return reasons


def _left_out(names: list[str], reason: str) -> Notice:
    message = f"Left out as {reason}: {listed(names, 20)}. To use one anyway, name it in features."
    return Notice(code="columns_left_out", message=message)


def _why_useless(column: Column, spec: JobSpec, frame: pd.DataFrame) -> str | None:
    present = len(frame) - column.missing
    if not present:
        return "empty"
    # Whether a category or a text is there at all is something to learn from.
    varies = column.distinct > 1 or (column.missing and column.type in ("category", "text"))
    if not varies:
        return "constant" if spec.remainder == "auto" else None
    if column.distinct <= present / 2 or column.type in ("datetime", "boolean"):
        return None
    if _ID_NAME.search(column.name) and (column.type != "number" or _whole(frame[column.name])):
        return "ids"
    if present < _ROWS_TO_TELL or column.distinct < 0.95 * present:
        return None
    if column.type == "number":
        return "row numbers" if _counts_rows(column, frame[column.name]) else None
    return "ids" if column.type == "category" or _single_tokens(frame[column.name]) else None


def _whole(values: pd.Series) -> bool:
    return values.dtype.kind in "iu" or not (np.nan_to_num(values.to_numpy()[:1000]) % 1).any()


def _counts_rows(column: Column, values: pd.Series) -> bool:
    """Consecutive numbers in any order, or serial numbers that follow the order of the file."""
    if column.missing or column.distinct < len(values) or not _whole(values):
        return False
    low, high, rows = int(values.min()), int(values.max()), len(values)
    if high - low + 1 == rows:
        return True
    if not (values.is_monotonic_increasing or values.is_monotonic_decreasing):
        return False
    filtered = high - low < (10 if rows >= 100 else 1.5) * rows
    fixed_width = len(str(low)) == len(str(high)) >= _SERIAL_DIGITS
    return filtered or fixed_width or not np.ptp(np.diff(values))


def _single_tokens(values: pd.Series) -> bool:
    return all(text.isascii() and " " not in text for text in values.iloc[:200].dropna())


def _check_numeric(columns: list[Column]) -> None:
    if others := [c.name for c in columns if c.type not in ("number", "boolean")]:
        raise Invalid(
            f'"preprocessing": "none" passes only numbers, which leaves {listed(others)}. '
            'Use "auto", or put those in exclude.',
            "preprocessing",
        )


def _unnamed_groups(columns: list[Column], spec: JobSpec, rows: int) -> list[Notice]:
    repeating = [
        column.name
        for column in columns
        if _ROWS_TO_TELL <= column.distinct <= rows / 2 and _ID_NAME.search(column.name)
    ]
    if not repeating or spec.groups or spec.order_by or spec.features or spec.fold_column:
        return []
    message = (
        f"Ids repeat in {listed(repeating)}, so the scores hold only for ids seen in training. "
        "To score on new ones, name the column in groups."
    )
    return [Notice(code="possible_groups", message=message)]
