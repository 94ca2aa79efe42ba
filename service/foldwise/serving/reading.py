"""A fast path for typing many JSON rows: a column at a time, where no value needs converting."""

import struct
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import reduce
from operator import iadd, itemgetter
from typing import Any

import numpy as np

from foldwise.schemas.datasets import Column
from foldwise.serving.inputs import KnownCategories
from foldwise.tables.missing import markers_of
from foldwise.tables.rows import NotPlain, RowReader, Values

MANY_ROWS = 32
"""From so many rows on, numbers are quicker to handle as an array than as a list."""


class BatchReader:
    """Types JSON rows as `RowReader` does, and leaves to it any column that needs converting."""

    def __init__(self, columns: Sequence[Column], known: KnownCategories) -> None:
        self._whole, self._names = RowReader(columns), [column.name for column in columns]
        self._columns = [CellsReader(column, known.get(column.name)) for column in columns]

    def read(self, rows: Sequence[Any], quickly: bool = False) -> Values:
        if len(rows) >= MANY_ROWS and not quickly and (cells := self._cells(rows)):
            return {column.name: column.read(cells[column.name]) for column in self._columns}
        return self._whole.read(rows, quickly)

    def _cells(self, rows: Sequence[Any]) -> dict[str, list[Any]] | None:
        names, kinds = self._names, set(map(type, rows))
        if kinds == {dict} and len(names) > 1:
            # The parser makes each key once, and finding that very object compares no text.
            keys = {key: key for key in rows[0]}
            with suppress(KeyError):
                return transposed(map(itemgetter(*(keys[name] for name in names)), rows), names)
        elif kinds == {list} and set(map(len, rows)) == {len(names)}:
            return transposed(rows, names)
        return None


def transposed(rows: Iterable[Sequence[Any]], names: Sequence[str]) -> dict[str, Any]:
    """A list for each column. Each row is visited once, and the columns are slices of one list."""
    flat: list[Any] = reduce(iadd, rows, [])
    width = len(names)
    return {name: flat[at::width] for at, name in enumerate(names)}


def is_plain_number(column: Column) -> bool:
    """Whether a finite JSON number in this column always stands for itself."""
    return column.type == "number" and not (column.time_of_day or markers_of(column).numbers)


def as_numbers(cells: Any) -> np.ndarray:
    """A list of numbers as an array, in half of `np.array`'s time. It raises for other values."""
    return np.frombuffer(struct.pack(f"{len(cells)}d", *cells))


class CellsReader:
    """Passes a column of plain numbers or known categories through, and converts any other."""

    def __init__(self, column: Column, known: frozenset[str | None] | None) -> None:
        self.name, self._reader = column.name, RowReader([column])
        self._numbers = is_plain_number(column)
        self._categories = frozenset(self._converted(list(known or ()))) & (known or frozenset())

    def read(self, cells: list[Any], quickly: bool = False) -> Any:
        """`quickly` raises `NotPlain` for a value that needs the slower rules for files."""
        with suppress(TypeError, OverflowError, struct.error):
            if self._numbers:
                if not np.isinf(numbers := as_numbers(cells)).any():
                    return numbers
            elif self._categories.issuperset(cells):
                return cells
        return self._reader.plain(0, cells) if quickly else self._converted(cells)

    def _converted(self, cells: Sequence[Any]) -> Any:
        try:
            return self._reader.plain(0, cells)
        except NotPlain:
            return self._reader.read([{self.name: cell} for cell in cells])[self.name]
