"""Reads and checks a job's target column, its classes and its positive label."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from foldwise.catalogue.labels import match_label
from foldwise.errors import Invalid
from foldwise.schemas.common import Label, Task
from foldwise.schemas.datasets import Column

_FEW_CLASSES = 20
_MOST_NUMERIC_CLASSES = 200


@dataclass(frozen=True, eq=False)
class Target:
    """The rows that have a target, and its values there."""

    positions: np.ndarray
    y: np.ndarray
    classes: list[Label] | None = None
    codes: np.ndarray | None = None  # each row's index in `classes`

    def codes_at(self, positions: np.ndarray) -> np.ndarray | None:
        """The codes of the rows that stand at those positions in the dataset."""
        if self.codes is None:
            return None
        by_position = np.empty(self.positions[-1] + 1, dtype=self.codes.dtype)
        by_position[self.positions] = self.codes
        return by_position[positions]


def read_target(column: Column, values: pd.Series, task: Task) -> Target:
    """Refuses a target that does not suit the task."""
    positions = np.flatnonzero(values.notna().to_numpy())
    values = values.take(positions) if len(positions) < len(values) else values
    if column.type == "datetime":
        raise Invalid(f"{column.name!r} holds dates. Predict a number or a class.", "target")
    if column.distinct < 2:
        held = "only one value" if column.distinct else "no values"
        raise Invalid(f"{column.name!r} has {held}: nothing to learn. Choose another.", "target")
    if task == "regression":
        return Target(positions, _amounts(column, values))
    codes, found = pd.factorize(values, sort=True)
    classes = _labels(column, found, np.bincount(codes))
    return Target(positions, classes[codes], classes.tolist(), codes)


def choose_positive(given: Label | None, target: Target) -> Label | None:
    """The class that `f1` and its like are about; None unless there are two."""
    if target.classes is None or target.codes is None or len(target.classes) != 2:
        if given is not None:
            raise Invalid("positive_label needs two classes. Leave it out.", "positive_label")
        return None
    if given is not None:
        return match_label(given, target.classes, "positive_label")
    first, second = np.bincount(target.codes)
    return target.classes[0 if first < second and target.classes != [0, 1] else 1]


def _amounts(column: Column, values: pd.Series) -> np.ndarray:
    if column.type not in ("number", "boolean"):
        raise Invalid(
            f"{column.name!r} holds labels such as {values.iloc[0]!r:.40}, and a regressor "
            "predicts numbers. Use a classifier, such as LogisticRegression.",
            "estimator",
        )
    y = values.to_numpy(dtype=float if column.type == "boolean" else None)
    if not np.isfinite(y).all():
        raise Invalid(f"{column.name!r} holds infinity. Remove those rows.", "target")
    return y


def _labels(column: Column, found: pd.Index, counts: np.ndarray) -> np.ndarray:
    scattered = len(found) > _FEW_CLASSES and (counts == 1).mean() > 0.25
    if column.type == "boolean":
        return found.to_numpy(dtype=bool)
    if column.type != "number":
        if scattered and len(found) > counts.sum() / 2:
            raise Invalid(
                f"{column.name!r} has {len(found):,} different values in {counts.sum():,} rows, "
                "too few of each to learn them as classes. Choose another target.",
                "target",
            )
        return found.to_numpy(dtype=object)
    numbers = found.to_numpy()
    whole = numbers.dtype.kind in "iu" or all(abs(n) < 2**53 and n.is_integer() for n in numbers)
    if scattered or len(found) > _MOST_NUMERIC_CLASSES or not whole:
        raise Invalid(
            f"{column.name!r} is continuous ({len(found):,} different numbers), and a classifier "
            "predicts classes. Use a regressor, such as Ridge or RandomForestRegressor. If these "
            "are classes, upload the file with this column's type set to category.",
            "estimator",
        )
    return numbers.astype(np.int64)  # a column with gaps is read as floats
