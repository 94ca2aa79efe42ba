"""Converts a stored dataset to the columns and types that a model takes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from foldwise.schemas.datasets import Column
from foldwise.tables.cast import ParseContext, cast
from foldwise.tables.cells import RawColumn
from foldwise.tables.frames import frame_of, to_arrow
from foldwise.tables.names import match_columns, original_positions, place_columns, unnamed


def conform(
    frame: pd.DataFrame, columns: Sequence[Column], target: str | None = None, first_row: int = 1
) -> pd.DataFrame:
    """Just `columns`, in their order, names and types, by the rules for files.

    `target` helps to place the columns of a file that had no header. Messages count rows from
    `first_row`.
    """
    names, have = [column.name for column in columns], list(frame.columns)
    if original_positions(columns) and all(name == unnamed(at) for at, name in enumerate(have)):
        sources = [have[at] for at in place_columns(columns, len(have), target)]
    else:
        sources = match_columns(names, have, "The dataset")
    rows, style = np.arange(first_row, first_row + len(frame)), ParseContext()
    readings = [
        cast(RawColumn(column.name, to_arrow(frame[source]), rows), column, style)
        for column, source in zip(columns, sources, strict=True)
    ]
    return frame_of(names, [reading.values for reading in readings])
