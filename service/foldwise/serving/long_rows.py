"""Types the rows of a long JSON request, with only a few at a time held as Python objects."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import pandas as pd
import pyarrow as pa

from foldwise.errors import Invalid
from foldwise.interrupts import checkpoint, interruptible
from foldwise.schemas.datasets import Column
from foldwise.schemas.lazy_list import Items
from foldwise.serving.reading import CellsReader
from foldwise.tables.cells import RawColumn, joined
from foldwise.tables.frames import frame_of
from foldwise.tables.rows import NotPlain, RowReader, as_in_a_file, raw_column, to_array

_VALUES_AT_ONCE = 20_000
_VALUES_IN_A_FRAME = 100_000
_ROWS_IN_A_FRAME = (100, 20_000)


def frames_of_rows(rows: Items, columns: Sequence[Column]) -> Iterator[pd.DataFrame]:
    """What `RowReader.read` gives or raises for all the rows at once, as typed frames."""
    reader, typers = RowReader(columns), [CellsReader(column, None) for column in columns]
    plain: dict[int, list[pa.Array]] = {at: [] for at in range(len(columns))}
    for numbers, batch in _batches(rows):
        for at, cells in enumerate(reader.cells(batch, numbers[0])):
            if at in plain:
                try:
                    plain[at].append(to_array(typers[at].read(cells, quickly=True), columns[at]))
                except NotPlain:
                    del plain[at]
    # How a column writes its numbers or dates may show in any row, so it is converted whole.
    others = _raw_columns(rows, reader, [at for at in range(len(columns)) if at not in plain])
    for at, raw in others.items():
        if isinstance(raw, Invalid):
            raise raw
        whole = joined(raw, range(1, len(rows) + 1))
        plain[at] = as_in_a_file(whole, columns[at]).chunks
    least, most = _ROWS_IN_A_FRAME
    step = min(max(least, _VALUES_IN_A_FRAME // len(columns)), most)
    arrays = [pa.chunked_array(plain[at]) for at in range(len(columns))] if len(rows) else []
    for start in interruptible(range(0, len(rows), step)):
        yield frame_of([c.name for c in columns], [array.slice(start, step) for array in arrays])


def _raw_columns(
    rows: Items, reader: RowReader, places: list[int]
) -> dict[int, list[RawColumn] | Invalid]:
    """The parts of each of these columns as they were sent, or else its first refusal."""
    found: dict[int, list[RawColumn] | Invalid] = {at: [] for at in places}
    for numbers, batch in _batches(rows) if places else ():
        for at, cells in enumerate(reader.cells(batch, numbers[0])):
            if isinstance(parts := found.get(at), list):
                try:
                    parts.append(raw_column(reader.columns[at].name, cells, numbers))
                except Invalid as refusal:
                    found[at] = refusal
    return found


def _batches(rows: Items) -> Iterator[tuple[range, list[Any]]]:
    """A few rows at a time, with their numbers."""
    unread, first = iter(rows), 1
    for row in unread:
        checkpoint()
        width = len(row) if isinstance(row, dict | list) else 0
        batch = [row, *islice(unread, max(_VALUES_AT_ONCE // (width + 1), _ROWS_IN_A_FRAME[0]))]
        yield range(first, first + len(batch)), batch
        first += len(batch)
