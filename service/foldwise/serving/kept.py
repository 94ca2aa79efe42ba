"""The columns that `keep` names, which a reply repeats beside its predictions as they were sent."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from foldwise.errors import Invalid, did_you_mean
from foldwise.schemas.datasets import Column
from foldwise.tables.cells import to_text
from foldwise.tables.frames import to_arrow
from foldwise.tables.names import find_column, shown

Kept = dict[str, list[Any]]

# The JSON parser rounds a whole number of this size, which must not happen to an id.
_ROUNDED = 2.0**63


def kept_of_rows(
    rows: Sequence[Any], names: Sequence[str], columns: Sequence[Column], first_row: int = 1
) -> Kept:
    """Those fields of JSON rows that a model has accepted."""
    places = {column.name: at for at, column in enumerate(columns)}
    return {
        name: [_cell(row, number, name, places) for number, row in enumerate(rows, first_row)]
        for name in names
    }


def kept_of_frame(frame: pd.DataFrame, names: Sequence[str]) -> Kept:
    """Those columns of a table's piece, where they are labelled by their positions in `names`."""
    return {
        name: [
            cell if cell is None or isinstance(cell, int | float) else to_text(cell) or None
            for cell in to_arrow(frame[at]).to_pylist()
        ]
        for at, name in enumerate(names)
    }


def _cell(row: Any, number: int, name: str, places: dict[str, int]) -> Any:
    keys = row if isinstance(row, dict) else places
    if (key := name if name in keys else find_column(name, keys)) is None:
        fix = did_you_mean(name, row) if keys is row else " Send rows as objects that have it."
        raise Invalid(f"Row {number} has no {shown(name)} to keep.{fix}", "keep", number, name)
    cell = row[key] if keys is row else row[places[key]]
    if isinstance(cell, dict | list) or (isinstance(cell, int | float) and abs(cell) >= _ROUNDED):
        raise Invalid(
            f"Row {number}, column {shown(name)} holds a list, an object or a number beyond 64 "
            "bits, which cannot be kept. Send it as a string.",
            "keep",
            number,
            name,
        )
    return cell
