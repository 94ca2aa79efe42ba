"""Converts between Arrow columns and DataFrames with the dtypes that `Table` documents."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
import pyarrow as pa


def to_pandas(table: pa.Table, shared: bool = False) -> pd.DataFrame:
    """A `shared` frame saves a copy of the numbers, but they cannot be changed in place."""
    frame = table.to_pandas(ignore_metadata=True, split_blocks=shared)
    for name, column in zip(table.column_names, table.columns, strict=True):
        if column.null_count and pa.types.is_boolean(column.type):
            frame[name] = pd.BooleanDtype().__from_arrow__(column)
    return frame


def frame_of(names: Sequence[str], columns: Sequence[Any], shared: bool = False) -> pd.DataFrame:
    """A DataFrame of these Arrow columns."""
    return to_pandas(pa.table(list(columns), names=list(names)), shared)


def to_arrow(column: pd.Series) -> pa.ChunkedArray:
    """A column with null for each missing value."""
    values = pa.array(column, from_pandas=True)
    return values if isinstance(values, pa.ChunkedArray) else pa.chunked_array([values])
