"""Between Arrow columns and frames in the dtypes that `Table` documents."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
import pyarrow as pa

# Below this many rows one block for each dtype is worth a copy: pandas is quicker with it.
_LONG = 100_000


def to_pandas(table: pa.Table) -> pd.DataFrame:
    frame = table.to_pandas(ignore_metadata=True, split_blocks=table.num_rows > _LONG)
    for name, column in zip(table.column_names, table.columns, strict=True):
        if column.null_count and pa.types.is_boolean(column.type):
            frame[name] = pd.BooleanDtype().__from_arrow__(column)
    return frame


def frame_of(names: Sequence[str], columns: Sequence[Any]) -> pd.DataFrame:
    return to_pandas(pa.table(list(columns), names=list(names)))


def to_arrow(column: pd.Series) -> pa.ChunkedArray:
    values = pa.array(column, from_pandas=True)
    return values if isinstance(values, pa.ChunkedArray) else pa.chunked_array([values])
