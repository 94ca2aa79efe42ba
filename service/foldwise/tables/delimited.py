"""CSV and other delimited text.

Arrow splits a regular file. The standard library takes over where Arrow would misread or stop:
aligned spaces, a space before a quote, stray quotes, and rows that are longer than the first ones.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from foldwise.errors import Invalid
from foldwise.settings import MB
from foldwise.tables import dialect
from foldwise.tables.cells import RawColumn
from foldwise.tables.data_rows import blank, column_names, data_blocks
from foldwise.tables.layout import Layout, find_layout, head_rows, is_typed
from foldwise.tables.names import fold
from foldwise.tables.source import Block, Source
from foldwise.tables.unpack import blocks_of

_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t ]*\s*', re.IGNORECASE)
_CELLS_AT_ONCE = 200_000

Columns = list[pa.ChunkedArray]


def read_delimited(source: Source) -> Iterator[Block]:
    file = _DelimitedFile(source)
    return data_blocks(file.blocks(), file.layout, source)


class _DelimitedFile:
    """A delimited file's separator and header, and its rows in blocks."""

    def __init__(self, source: Source) -> None:
        self.source = source
        with self._open() as file:
            lines = _first_lines(file, head_rows(source))
        stated = _SEPARATOR_LINE.fullmatch(lines[0]) if lines else None
        self.separator = source.options.separator or _separator(lines, stated, source)
        source.read_as.separator = None if self.separator == dialect.NONE else self.separator[0]
        head = list(dialect.split(lines, self.separator))
        self.raw_width = max(map(len, head), default=0)
        source.check_columns(self.raw_width - 1)
        self.layout = _with_row_names(find_layout(head, source, above=bool(stated)), head)
        self.raw_width = max([self.layout.width, *map(len, head[self.layout.start :])])
        self.names = column_names(self.layout, source)
        self.offset = self._offset(lines)
        self.next_row = self.layout.start + 1

    def blocks(self) -> Iterator[Block]:
        parts = self._parts()
        if self.source.block_rows is None:
            parts = _all_at_once(parts)
        first = self.layout.start + 1
        for columns in parts:
            rows = np.arange(first, first + len(columns[0]))
            first += len(rows)
            block = [RawColumn(name, columns[at], rows) for at, name in enumerate(self.names)]
            columns.clear()
            yield block

    def _open(self) -> TextIO:
        return self.source.path.open(encoding="utf-8-sig", newline="")

    def _offset(self, lines: list[str]) -> int:
        """How many bytes come before the data."""
        unread = iter(lines)
        list(islice(dialect.split_checked(unread, self.separator, 1), self.layout.start))
        above = lines[: len(lines) - sum(1 for _ in unread)]
        with self.source.path.open("rb") as file:
            return len("".join(above).encode()) + 3 * (file.read(3) == "\ufeff".encode())

    def _parts(self) -> Iterator[Columns]:
        lines, has_quotes = _survey(self.source)
        self.source.check_bytes(8 * lines * self.raw_width)
        if self.separator.strip(" ") and (not has_quotes or self._quotes_are_regular()):
            try:
                yield from map(self._counted, self._arrow_parts(has_quotes))
                return
            except pa.ArrowInvalid:
                pass
        yield from self._python_parts()

    def _quotes_are_regular(self) -> bool:
        """Whether every quote that starts a cell closes, and none follows a leading space."""
        end = rf"\x{ord(self.separator):02x}\r\n"
        rest = rf'[^"{end}][^{end}]*'
        cell = rf'(?:"(?:[^"]|"")*" *|"(?:[^"\r\n]|"")*"{rest}| *(?:[^" {end}][^{end}]*)?)'
        with pa.memory_map(str(self.source.path)) as file:
            data = file.read_buffer().slice(self.offset)
            ends = pa.py_buffer(np.array([0, data.size], np.int64))
            whole = pa.Array.from_buffers(pa.large_binary(), 1, [None, ends, data])
            return pc.match_substring_regex(whole, rf"\A{cell}(?:[{end}]{cell})*\z")[0].as_py()

    def _arrow_parts(self, has_quotes: bool) -> Iterator[Columns]:
        options = (
            arrow_csv.ReadOptions(
                column_names=[str(at) for at in range(self.raw_width)],
                # Each block makes an array for each column, so wide files need long blocks.
                block_size=min(max(MB, 8192 * self.raw_width), 16 * MB),
            ),
            arrow_csv.ParseOptions(
                delimiter=self.separator,
                newlines_in_values=has_quotes,
                ignore_empty_lines=False,
                pad_short_rows=True,
            ),
            arrow_csv.ConvertOptions(default_column_type=pa.string()),
        )
        with pa.OSFile(str(self.source.path)) as file:
            file.seek(self.offset)
            if self.source.block_rows is None:
                yield arrow_csv.read_csv(file, *options).columns
                return
            batches: list[pa.RecordBatch] = []
            for batch in arrow_csv.open_csv(file, *options):
                batches.append(batch)
                if sum(map(len, batches)) >= self.source.block_rows:
                    yield pa.Table.from_batches(batches).columns
                    batches.clear()
            if batches:
                yield pa.Table.from_batches(batches).columns

    def _counted(self, columns: Columns) -> Columns:
        for extra in columns[self.layout.width :]:
            for at in np.flatnonzero(~blank(extra)):
                self._check_width(self.next_row + int(at), "more")
        self.next_row += len(columns[0])
        return columns

    def _python_parts(self) -> Iterator[Columns]:
        width = self.layout.width
        with self._open() as file:
            rows = enumerate(dialect.split_checked(file, self.separator, 1), 1)
            rest = (self._fitted(*row) for row in islice(rows, self.next_row - 1, None))
            while part := list(islice(rest, max(100, _CELLS_AT_ONCE // width))):
                yield [pa.chunked_array([cells], pa.string()) for cells in zip(*part, strict=True)]

    def _fitted(self, row: int, cells: list[str]) -> list[str] | list[str | None]:
        width = self.layout.width
        if len(cells) == width:
            return cells
        if any(map(str.strip, cells[width:])):
            self._check_width(row, "more")
        elif not self.separator.strip(" ") and any(map(is_typed, cells)):
            self._check_width(row, "fewer")
        return [*cells[:width], *[None] * (width - len(cells))]

    def _check_width(self, row: int, how: str) -> None:
        """Refuse a row whose cells cannot be placed, unless it is to be left out anyway."""
        if row in self.source.skip_rows:
            return
        fix = "Quote any value that holds the separator" if how == "more" else "Write NA in gaps"
        raise Invalid(
            f"Row {row} has {how} cells than the {self.layout.width} at the top of the table, "
            f"split at {self.source.read_as.separator!r}. {fix}, leave the row out with skip_rows, "
            "or set separator or header.",
            "file",
        )


def _first_lines(file: TextIO, count: int) -> list[str]:
    """Fewer if they are very long, and no part of a line past any sensible length."""
    lines: list[str] = []
    size = 0
    while len(lines) < count and size < (MB if len(lines) > 20 else 16 * MB):
        if not (line := file.readline(16 * MB)):
            break
        lines.append(line)
        size += len(line)
    if (lines and "\0\0" in lines[0]) or re.search("[\x00-\x08]", "".join(lines[:1]).strip("\0")):
        raise Invalid(
            "The file is not text. Send CSV, xlsx, Parquet or JSON, or set encoding, for example "
            "to utf_16_le.",
            "file",
        )
    return lines


def _separator(lines: list[str], stated: re.Match[str] | None, source: Source) -> str:
    if stated and stated[1].isascii() and stated[1] not in '"\r\0':
        return stated[1]
    if lines and '"' not in lines[0]:
        source.check_columns(max(map(lines[0].count, ",;\t|")))
    if lines and [fold(lines[0])] == [fold(column.name) for column in source.expect or ()]:
        return dialect.NONE
    return dialect.find_separator(lines)


def _with_row_names(layout: Layout, head: list[list[str]]) -> Layout:
    """R and pandas may print the row numbers first, and give them no cell in the header."""
    rows = [row for row in head[layout.start :] if row]
    if layout.header and len(rows) > 1 and all(len(row) == layout.width + 1 for row in rows):
        labels = [row[0] for row in rows]
        if labels in ([str(at + first) for at in range(len(rows))] for first in (0, 1)):
            has_last = any(row[-1].strip() for row in rows)
            if has_last:
                return replace(layout, header=["", *layout.header], width=layout.width + 1)
    return layout


def _survey(source: Source) -> tuple[int, bool]:
    """How many lines the file has, and whether it has any quotes."""
    lines, has_quotes = 0, False
    for block in blocks_of(source.path):
        codes = np.frombuffer(block, np.uint8)
        lines += max(int(np.count_nonzero(codes == end)) for end in b"\r\n")
        has_quotes = has_quotes or b'"' in block
    return lines, has_quotes


def _all_at_once(parts: Iterator[Columns]) -> Iterator[Columns]:
    columns = [
        pa.chunked_array([chunk for piece in pieces for chunk in piece.chunks], pa.string())
        for pieces in zip(*parts, strict=True)
    ]
    if columns:
        yield columns
