"""A fast path for typing many JSON rows: a column at a time, where no value needs converting."""

import struct
from collections.abc import Sequence
from contextlib import suppress
from functools import reduce
from operator import iadd, itemgetter
from typing import Any

import numpy as np

from foldwise.schemas.datasets import Column
from foldwise.serving.inputs import KnownCategories
from foldwise.tables.missing import markers_of
from foldwise.tables.rows import RowReader, Values

_LONG = 32


class BatchReader:
    """Types JSON rows as `RowReader` does, and leaves to it any column that needs converting."""

    def __init__(self, columns: Sequence[Column], known: KnownCategories) -> None:
        self._whole = RowReader(columns)
        self._columns = [_ColumnReader(column, known.get(column.name)) for column in columns]

    def read(self, rows: Sequence[Any], quickly: bool = False) -> Values:
        if len(rows) >= _LONG and not quickly and (cells := self._cells(rows)):
            return {c.name: c.read(own) for c, own in zip(self._columns, cells, strict=True)}
        return self._whole.read(rows, quickly)

    def _cells(self, rows: Sequence[Any]) -> list[list[Any]] | None:
        """Each row is visited once, and the columns are then slices of one list."""
        width, kinds = len(self._columns), set(map(type, rows))
        flat: list[Any] = []
        try:
            if kinds == {dict}:
                # The parser makes each key once, and finding that very object compares no text.
                keys = {key: key for key in rows[0]}
                picked = map(itemgetter(*(keys[column.name] for column in self._columns)), rows)
                flat = reduce(iadd, picked, flat) if width > 1 else list(picked)
            elif kinds == {list} and set(map(len, rows)) == {width}:
                flat = reduce(iadd, rows, flat)
        except KeyError:
            return None
        return [flat[at::width] for at in range(width)] if flat else None


class _ColumnReader:
    """Passes a column of plain numbers or known categories through, and converts any other."""

    def __init__(self, column: Column, known: frozenset[str | None] | None) -> None:
        self.name, self._reader = column.name, RowReader([column])
        self._numbers = column.type == "number" and not markers_of(column).numbers
        self._categories = frozenset(self._row_by_row(list(known or ()))) & (known or frozenset())

    def read(self, cells: list[Any]) -> Any:
        with suppress(TypeError, OverflowError, struct.error):
            if self._numbers:
                numbers = np.frombuffer(struct.pack(f"{len(cells)}d", *cells))
                if not np.isinf(numbers).any():
                    return numbers
            elif self._categories.issuperset(cells):
                return cells
        return self._row_by_row(cells)

    def _row_by_row(self, cells: Sequence[Any]) -> Any:
        name = self.name
        return self._reader.read([{name: cell} for cell in cells])[name]
