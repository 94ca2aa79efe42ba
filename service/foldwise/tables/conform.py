"""Converts a stored dataset to the columns and types that a model takes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from foldwise.errors import Invalid
from foldwise.schemas.datasets import Column
from foldwise.tables.cast import ParseContext, cast
from foldwise.tables.cells import RawColumn
from foldwise.tables.frames import frame_of, to_arrow
from foldwise.tables.names import match_columns, original_positions, place_columns, shown, unnamed
from foldwise.tables.zones import zone_of


def conform(
    frame: pd.DataFrame,
    columns: Sequence[Column],
    target: str | None = None,
    first_row: int = 1,
    stored: Sequence[Column] = (),
) -> pd.DataFrame:
    """Just `columns`, in their order, names and types, by the rules for files.

    `target` helps to place the columns of a file that had no header. Messages count rows from
    `first_row`. `stored` describes the frame's own columns, whose zones and units it lacks.
    """
    names, have = [column.name for column in columns], list(frame.columns)
    if original_positions(columns) and all(name == unnamed(at) for at, name in enumerate(have)):
        sources = [have[at] for at in place_columns(columns, len(have), target)]
    else:
        sources = match_columns(names, have, "The dataset")
    rows, described = range(first_row, first_row + len(frame)), {c.name: c for c in stored}
    readings = []
    for column, source in zip(columns, sources, strict=True):
        values = frame[source]
        if source in described:
            values = _as_written(values, described[source], column)
        readings.append(
            cast(RawColumn(column.name, to_arrow(values), rows), column, ParseContext())
        )
    return frame_of(names, [reading.values for reading in readings])


def _as_written(values: pd.Series, stored: Column, wanted: Column) -> pd.Series:
    """Stored values with their zone again, unless the wanted column has the same clock."""
    if what := _difference(stored, wanted):
        raise Invalid(
            f"The dataset's column {shown(stored.name)} holds {what}, unlike the one in training. "
            "Send the file itself, which is then read as the training file was.",
            column=stored.name,
        )
    if wanted.type != "datetime" or stored.time_zone in (None, zone_of(wanted)):
        return values
    # The hour that autumn repeats is taken as the first of the two.
    first = np.ones(len(values), bool)
    return values.dt.tz_localize(stored.time_zone, ambiguous=first, nonexistent="shift_forward")


def _difference(stored: Column, wanted: Column) -> str | None:
    """What the stored column holds, if its numbers would mean something else to the model."""
    if stored.time_of_day and not wanted.time_of_day:
        return "times of day"
    if stored.unit == "%" and wanted.unit != "%" and not stored.read_by:
        return "percentages"
    other_unit = wanted.type != "number" or wanted.unit not in (None, stored.unit)
    if stored.unit and other_unit and not stored.read_by:
        return f"numbers in {stored.unit}"
    if stored.utc_offsets and stored.utc_offsets != wanted.utc_offsets:
        return f"dates with the offsets {' and '.join(stored.utc_offsets)}"
    return None
