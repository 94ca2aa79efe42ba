"""What is told about a typed column."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from service.schemas.datasets import Column
from service.tables.cast import Reading
from service.tables.cells import Cells

_SENTINELS = {-200, *(sign * (10**digits - 1) for digits in range(2, 10) for sign in (1, -1))} - {
    99
}


def describe(name: str, reading: Reading, headerless_width: int | None) -> Column:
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
    if not (pa.types.is_floating(values.type) or pa.types.is_integer(values.type)):
        return pc.count_distinct(values).as_py()
    # Sorting is several times quicker than hashing, and counts 0.0 and -0.0 as one.
    ordered = np.sort(np.asarray(values.drop_null()))
    return int(np.count_nonzero(ordered[1:] != ordered[:-1])) + bool(len(ordered))


def warn_of_sentinel(cells: Cells, reading: Reading) -> None:
    """Point out a value such as -999 that lies far from the rest. It may be real, so it stays."""
    values = reading.values
    for end in _SENTINELS.intersection(pc.min_max(values).as_py().values()):
        is_end = pc.equal(values, int(end))
        rest = pc.min_max(values.filter(pc.invert(is_end))).as_py()
        if rest["min"] != rest["max"] and max(bound / end for bound in rest.values()) < 0.5:
            reading.warn(
                "possible_missing_marker",
                f"{cells.place(pc.index(is_end, True).as_py())}, far from the column's other "
                f"values. It was kept as a number. If it means missing, set missing to {end:.0f}.",
            )
