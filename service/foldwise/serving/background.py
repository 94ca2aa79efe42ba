"""The background that explanations compare a row with: a summary of the training table.

Anyone who may predict may ask for explanations, so it holds no training row and no rare value.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from foldwise.schemas.datasets import Column

BACKGROUND_FILE = "background.parquet"
_ROWS = 64
_MOST_READ = 50_000
_LEAST_ROWS = 5  # that stand behind any value
_FEW_NUMBERS = 12  # so few may be codes, which an average would make meaningless


def summarise(X: pd.DataFrame, columns: Sequence[Column]) -> pd.DataFrame:
    """Made-up rows in which each column, by itself, is spread as it is in `X`."""
    rng = np.random.default_rng(0)
    X = X.sample(_MOST_READ, random_state=0) if len(X) > _MOST_READ else X
    return pd.DataFrame(
        {c.name: _summary(X[c.name], c).take(rng.permutation(_ROWS)) for c in columns}
    )


def _summary(values: pd.Series, column: Column) -> Any:
    if column.type == "text":
        return pd.array([""] * _ROWS, values.dtype)
    present = values.dropna() if values.hasnans else values
    gaps = round(_ROWS * (1 - len(present) / len(values)))
    is_amount = column.type == "datetime" or (
        column.type == "number" and column.distinct > _FEW_NUMBERS
    )
    if not len(present):
        return values.array[:1].repeat(_ROWS)
    summary = (_averages if is_amount else _common_values)(present, max(_ROWS - gaps, 1))
    at = np.arange(_ROWS)
    return summary.take(np.where(at < len(summary), at, -1), allow_fill=True)


def _averages(present: pd.Series, count: int) -> Any:
    """The means of equal slices of the sorted values, so that their own mean is the column's."""
    slices = int(np.clip(len(present) // _LEAST_ROWS, 1, count))
    is_date = present.dtype.kind == "M"
    numbers = np.sort((present.astype("int64") if is_date else present).to_numpy(float))
    edges = np.linspace(0, len(numbers), slices + 1)
    totals = np.interp(edges, np.arange(len(numbers) + 1), np.append(0, numbers.cumsum()))
    means = pd.Series((np.diff(totals) / np.diff(edges))[_evenly(slices, count)])
    return (means.astype("int64").astype(present.dtype) if is_date else means).array


def _common_values(present: pd.Series, count: int) -> Any:
    """In their proportions. If all are rare, the commonest, which a model's example shows too."""
    # Ties go by value, since the order in which values first come would hint at the first rows.
    codes, values = present.array.factorize()
    counts, order = np.bincount(codes), values.argsort()
    order = order[np.argsort(-counts[order], kind="stable")]
    ends = counts[order[: max(int((counts >= _LEAST_ROWS).sum()), 1)]].cumsum()
    return values.take(order[ends.searchsorted(_evenly(ends[-1], count), side="right")])


def _evenly(total: int, count: int) -> np.ndarray:
    return ((np.arange(count) + 0.5) * total / count).astype(int)
