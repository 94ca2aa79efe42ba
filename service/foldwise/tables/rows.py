"""JSON rows to typed values and back. Plain values take a path with no pandas or Arrow in it."""

import math
import re
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from foldwise.errors import Invalid
from foldwise.schemas.datasets import Column
from foldwise.tables.cast import TRUTHS, ParseContext, cast
from foldwise.tables.cells import RawColumn, from_python, to_text
from foldwise.tables.dates import STAMP
from foldwise.tables.frames import frame_of, to_arrow
from foldwise.tables.missing import MissingMarkers, clean, markers_of
from foldwise.tables.names import listed, match_columns, shown
from foldwise.tables.zones import moment_on_clock

Values = dict[str, list[Any] | np.ndarray]

_PLAIN_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_PLAIN_TIME = re.compile(r"([01]?[0-9]|2[0-3]):([0-5][0-9])(?::([0-5][0-9]))?")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?)?")
_ARROW = {"number": pa.float64(), "boolean": pa.bool_(), "datetime": STAMP}


class NotPlain(Exception):
    """A value is neither of its column's own type nor plainly spelt, as "$5" is not."""


class RowReader:
    """Reads the rows of predict and score requests for one model."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self.columns = list(columns)
        self._names = [column.name for column in columns]
        self._plans = [(_plain_reader(c), markers_of(c)) for c in columns]

    def read(self, rows: Sequence[Any], quickly: bool = False) -> Values:
        """One list for each column, under the model's names and in its order.

        Numbers are floats, with NaN for missing. The other types have None for missing.
        `quickly` raises `NotPlain` for a value that needs the slower rules for files.
        """
        if not rows:
            return {name: [] for name in self._names}
        values: Values = {}
        for at, cells in enumerate(self.cells(rows)):
            column = self.columns[at]
            try:
                values[column.name] = self.plain(at, cells)
            except NotPlain:
                if quickly:
                    raise
                raw = raw_column(column.name, cells, range(1, len(cells) + 1))
                typed = as_in_a_file(raw, column).to_pylist()
                if column.type == "number":
                    typed = [math.nan if value is None else value for value in typed]
                values[column.name] = typed
        return values

    def cells(self, rows: Sequence[Any], first_row: int = 1) -> Any:
        """Each column's values as they were sent. Messages count rows from `first_row`."""
        try:
            return [[row[name] for row in rows] for name in self._names]
        except (KeyError, TypeError):
            keys: dict[tuple[str, ...], list[str]] = {}
            ordered = [self._in_order(row, at, keys) for at, row in enumerate(rows, first_row - 1)]
            return zip(*ordered, strict=True)

    def plain(self, at: int, cells: Sequence[Any]) -> list[Any]:
        """The typed values of the column at this position, or else `NotPlain`."""
        plain, markers = self._plans[at]
        try:
            return [plain(cell, markers) for cell in cells]
        except (ValueError, OverflowError):
            raise NotPlain from None

    def _in_order(self, row: Any, at: int, keys: dict[tuple[str, ...], list[str]]) -> list[Any]:
        if isinstance(row, dict):
            if (shape := tuple(row)) not in keys:
                keys[shape] = match_columns(self._names, shape, f"Row {at + 1}", at + 1)
            return [row[key] for key in keys[shape]]
        if not isinstance(row, list):
            message = f"Row {at + 1} must be an object or a list of values."
            raise Invalid(message, f"rows.{at}", at + 1)
        if len(row) != len(self._names):
            raise Invalid(
                f"Row {at + 1} has {len(row)} values, but the model takes {len(self._names)}, "
                f"in this order: {listed(self._names, 30)}.",
                f"rows.{at}",
                at + 1,
            )
        return row


# Each of these raises ValueError for a value that is not plain.


def _number(value: Any, markers: MissingMarkers) -> float:
    if type(value) is not float:
        if isinstance(value, str):
            if value in markers.values:
                return math.nan
            if not _PLAIN_NUMBER.fullmatch(value):
                raise ValueError
        elif not isinstance(value, int | float):
            return _nothing(value, markers) or math.nan
        value = float(value)
    if value in markers.numbers:
        return math.nan
    if math.isinf(value):
        raise ValueError
    return value


def _word(value: Any, markers: MissingMarkers) -> str | None:
    if isinstance(value, str):
        text = clean(value)
        text.encode()  # Half of a surrogate pair is valid JSON, but is not text.
    elif isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        text = to_text(value)
    else:
        return _nothing(value, markers)
    return None if text in markers.words else text


def _boolean(value: Any, markers: MissingMarkers) -> bool | None:
    if isinstance(value, bool):
        return value
    text = to_text(value) if isinstance(value, str | int | float) else ""
    if text.lower() in TRUTHS and text not in markers.values:
        return TRUTHS[text.lower()]
    return _nothing(value, markers)


def _hours(value: Any, markers: MissingMarkers) -> float:
    if isinstance(value, str) and (clock := _PLAIN_TIME.fullmatch(value)):
        if value not in markers.values:
            return (int(clock[1]) * 3600 + int(clock[2]) * 60 + int(clock[3] or 0)) / 3600
    elif isinstance(value, bool):
        raise ValueError
    hours = _number(value, markers)
    if hours < 0 or hours > 24:
        raise ValueError
    return hours


def _datetime(column: Column, value: Any, markers: MissingMarkers) -> datetime | None:
    if not isinstance(value, str) or not _ISO_DATE.fullmatch(value) or value in markers.values:
        return _nothing(value, markers)
    moment = datetime.fromisoformat(value)
    return moment_on_clock(moment, column) if moment.tzinfo else moment


def _nothing(value: Any, markers: MissingMarkers) -> Any:
    if value is None or value != value or (isinstance(value, str) and value in markers.values):
        return None
    raise ValueError


_PLAIN: dict[str, Callable[[Any, MissingMarkers], Any]] = {
    "number": _number,
    "category": _word,
    "text": _word,
    "boolean": _boolean,
}


def _plain_reader(column: Column) -> Callable[[Any, MissingMarkers], Any]:
    if column.type == "datetime":
        return partial(_datetime, column)
    return _hours if column.time_of_day else _PLAIN[column.type]


def raw_column(name: str, cells: Sequence[Any], rows: range) -> RawColumn:
    """JSON values as a file's column, if each could be a cell of one."""
    for row, cell in zip(rows, cells, strict=True):
        if isinstance(cell, dict | list) or (isinstance(cell, float) and math.isinf(cell)):
            what = "infinity" if isinstance(cell, float) else "a list or an object"
            raise Invalid(
                f"Row {row}, column {shown(name)} holds {what}. "
                "Send one finite value, or null if it is missing.",
                f"rows.{row - 1}.{name}",
                row,
                name,
            )
    return from_python(name, cells, rows)


def as_in_a_file(cells: RawColumn, column: Column) -> pa.ChunkedArray:
    """The general reading, which also words every refusal."""
    values = cast(cells, column, ParseContext()).values
    values = values if isinstance(values, pa.ChunkedArray) else pa.chunked_array([values])
    return values.cast(_ARROW.get(column.type, pa.large_string()), safe=False)


def to_array(values: Sequence[Any] | np.ndarray, column: Column) -> pa.Array:
    """One column of what `RowReader.read` gave."""
    return pa.array(values, _ARROW.get(column.type, pa.large_string()), from_pandas=True)


def to_frame(values: Values, columns: Sequence[Column]) -> pd.DataFrame:
    """What `RowReader.read` gave, in the dtypes that `Table` documents."""
    return frame_of([c.name for c in columns], [to_array(values[c.name], c) for c in columns])


def to_rows(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """Rows of values that JSON can hold: None for missing, and ISO 8601 for dates."""
    columns = [to_arrow(column) for _, column in frame.items()]
    lists = [
        [value and value.isoformat() for value in column.to_pylist()]
        if pa.types.is_timestamp(column.type)
        else column.to_pylist()
        for column in columns
    ]
    return [dict(zip(frame.columns, row, strict=True)) for row in zip(*lists, strict=True)]
