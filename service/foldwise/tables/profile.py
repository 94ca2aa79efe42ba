"""Summary statistics of a typed column, and warnings about suspicious numbers."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldwise.schemas.datasets import Column
from foldwise.tables.cast import ParsedColumn
from foldwise.tables.cells import RawColumn, in_slices

_SENTINELS = {-200, *(sign * (10**digits - 1) for digits in range(2, 10) for sign in (1, -1))} - {
    99
}
_DATE_NAME = re.compile(
    r"date|datum|fecha|日期|day|time|sign.?up|created|joined|birth|start|_at$|_on$", re.IGNORECASE
)


def describe(name: str, reading: ParsedColumn, headerless_width: int | None) -> Column:
    """The `Column` that describes these values, and how they were written."""
    distinct = reading.distinct
    return Column(
        name=name,
        type=reading.type,
        missing=reading.values.null_count,
        distinct=_count_distinct(reading.values) if distinct is None else distinct,
        headerless_width=headerless_width,
        **reading.hints,
    )


def _count_distinct(values: pa.ChunkedArray) -> int:
    if values.type not in (pa.float64(), pa.int64(), pa.int32()):
        return pc.count_distinct(values).as_py()
    # Sorting is several times quicker than hashing, and counts 0.0 and -0.0 as one.
    ordered = np.concatenate([np.asarray(part.drop_null()) for part in in_slices(values, 2**18)])
    ordered.sort()
    return int(np.count_nonzero(ordered[1:] != ordered[:-1])) + bool(len(ordered))


def review_numbers(cells: RawColumn, reading: ParsedColumn) -> None:
    """Point out numbers that may mean something else. They may be real, so they stay."""
    low, high = pc.min_max(reading.values).as_py().values()
    for end in _SENTINELS & {low, high}:
        _warn_of_sentinel(cells, reading, int(end))
    if low and low > 20_000 and high < 60_000 and _DATE_NAME.search(cells.name):
        reading.warn(
            "possible_dates",
            f"{cells.place(pc.index(reading.values, low).as_py())}, which may be a date as a "
            f"spreadsheet counts days. If so, set types to {cells.name}:datetime.",
            types=f"{cells.name}:datetime",
        )


def _warn_of_sentinel(cells: RawColumn, reading: ParsedColumn, end: int) -> None:
    is_end = pc.equal(reading.values, pa.scalar(end, reading.values.type))
    low, high = pc.min_max(reading.values.filter(pc.invert(is_end))).as_py().values()
    if low != high and max(low / end, high / end) < 0.5:
        reading.warn(
            "possible_missing_marker",
            f"{cells.place(pc.index(is_end, True).as_py())}, far from the column's other values. "
            f"It was kept as a number. If it means missing, set missing to {end}.",
            missing=str(end),
        )
