"""CSV and other delimited text.

Arrow splits a regular file. The standard library takes over where Arrow would misread or stop:
aligned spaces, a space before a quote, stray or escaped quotes, rows that are longer than the first
ones, and rows of empty cells that must keep their place.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import TextIO

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from foldwise.errors import Invalid
from foldwise.interrupts import checkpoint
from foldwise.settings import MB
from foldwise.tables import dialect
from foldwise.tables.cells import RawColumn
from foldwise.tables.data_rows import blank, column_names, data_blocks
from foldwise.tables.layout import Layout, find_layout, head_rows, is_typed
from foldwise.tables.memory import allocate_tightly
from foldwise.tables.names import fold
from foldwise.tables.quoting import file_matches, find_quoting
from foldwise.tables.source import Block, Source
from foldwise.tables.unpack import blocks_of

_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t ]*\s*', re.IGNORECASE)
_NARROW = 4
_CELLS_AT_ONCE = 200_000

Columns = list[pa.ChunkedArray]


def read_delimited(source: Source) -> Iterator[Block]:
    """The rows of data in a delimited file."""
    file = _DelimitedFile(source)
    return data_blocks(file.blocks(), file.layout, source, file.has_gaps)


class _DelimitedFile:
    """A delimited file's separator and header, and its rows in blocks."""

    def __init__(self, source: Source) -> None:
        self.source = source
        with self._open() as file:
            lines = _first_lines(file, head_rows(source))
        stated = _SEPARATOR_LINE.fullmatch(lines[0]) if lines else None
        self.separator = source.options.separator or _separator(lines, stated, source)
        source.read_as.separator = None if self.separator == dialect.NONE else self.separator[0]
        self.quoting = find_quoting(lines, self.separator, source)
        if self.quoting is not dialect.STANDARD:
            source.read_as.quote, source.read_as.escape = (
                self.quoting.quote or "",
                self.quoting.escape,
            )
        head = list(dialect.split(lines, self.separator, quoting=self.quoting))
        self.raw_width = max(map(len, head), default=0)
        source.check_columns(self.raw_width - 1)
        self.layout = self._with_row_names(
            find_layout(head, source, above=bool(stated)), head, lines
        )
        self.raw_width = max([self.layout.width, *map(len, head[self.layout.start :])])
        self.names = column_names(self.layout, source)
        self.offset = self._offset(lines)
        self.next_row = self.layout.start + 1
        # Whether a model's input has rows of empty cells. Arrow cannot tell them from blank lines.
        empty_row = rf'(?m)(?:^|\r) *(?:""|{self._between})(?:""|[ {self._between}])*(?:\r|$)'
        self.has_gaps = bool(source.expect) and file_matches(source.path, empty_row, self.offset)

    def blocks(self) -> Iterator[Block]:
        parts = self._parts()
        if self.source.block_rows is None:
            allocate_tightly(self.raw_width <= _NARROW and self.source.path.stat().st_size > MB)
            parts = _all_at_once(parts)
        first = self.layout.start + 1
        for columns in parts:
            if self.source.block_rows is None:
                pa.default_memory_pool().release_unused()
            rows = range(first, first + len(columns[0]))
            first += len(rows)
            block = [RawColumn(name, columns[at], rows) for at, name in enumerate(self.names)]
            columns.clear()
            yield block

    @property
    def _between(self) -> str:
        """The separator in a regular expression."""
        return rf"\x{ord(self.separator[0]):02x}"

    def _with_row_names(self, layout: Layout, head: list[list[str]], lines: list[str]) -> Layout:
        """R and pandas may print the rows' names first, and give them no cell in the header."""
        rows = [row for row in head[layout.start :] if row]
        labels = [row[0] for row in rows]
        if not layout.header or any(len(row) != layout.width + 1 for row in rows):
            return layout
        if not any(row[-1].strip() for row in rows) or len(set(labels)) < len(labels):
            return layout
        counts = [[str(at + first) for at in range(len(rows))] for first in (0, 1)]
        if len(rows) < 2 or labels not in counts:
            # A comma in each row's text, as in `Lee, Ann` or `2,5`, also gives one cell more.
            is_quoted = lines[-1].startswith('"')
            may_be_text = self.separator == "," and (", " in lines[-1] or is_typed(labels[-1]))
            if not is_quoted and (may_be_text or len(rows) < 3):
                return layout
            self.source.warn(
                "row_names",
                "Each row has one cell more than the header, so the first was taken for the row's "
                "name. If that is wrong, give every column a name in the header.",
            )
        return replace(layout, header=["", *layout.header], width=layout.width + 1)

    def _open(self) -> TextIO:
        return self.source.path.open(encoding="utf-8-sig", newline="")

    def _offset(self, lines: list[str]) -> int:
        """How many bytes come before the data."""
        unread = iter(lines)
        list(islice(dialect.split_checked(unread, self.separator, self.quoting), self.layout.start))
        above = lines[: len(lines) - sum(1 for _ in unread)]
        with self.source.path.open("rb") as file:
            return len("".join(above).encode()) + 3 * (file.read(3) == "\ufeff".encode())

    def _parts(self) -> Iterator[Columns]:
        lines, has_quotes = _survey(self.source)
        self.source.check_bytes(8 * lines * self.raw_width)
        has_quotes = has_quotes and self.quoting.quote is not None
        is_regular = self.separator.strip(" ") and not self.quoting.escape and not self.has_gaps
        if is_regular and (not has_quotes or self._quotes_are_regular()):
            try:
                yield from map(self._counted, self._arrow_parts(has_quotes))
                return
            except pa.ArrowInvalid:
                pass
        yield from self._python_parts()

    def _quotes_are_regular(self) -> bool:
        """Whether every quote that starts a cell closes, and none follows a leading space."""
        end = rf"{self._between}\r\n"
        rest = rf'[^"{end}][^{end}]*'
        cell = rf'(?:"(?:[^"]|"")*" *|"(?:[^"\r\n]|"")*"{rest}| *(?:[^" {end}][^{end}]*)?)'
        return file_matches(self.source.path, rf"\A{cell}(?:[{end}]{cell})*\z", self.offset)

    def _arrow_parts(self, has_quotes: bool) -> Iterator[Columns]:
        # Arrow reads 32 blocks ahead and its threads keep what they free, which weighs much
        # beside short rows.
        is_narrow = self.raw_width <= _NARROW
        block_size = MB // 4 if is_narrow else min(max(MB, 8192 * self.raw_width), 16 * MB)
        options = (
            arrow_csv.ReadOptions(
                column_names=[str(at) for at in range(self.raw_width)],
                use_threads=not is_narrow,
                # Each block makes an array for each column, so wide files need long blocks.
                block_size=block_size,
            ),
            arrow_csv.ParseOptions(
                delimiter=self.separator,
                quote_char=self.quoting.quote or False,
                newlines_in_values=has_quotes,
                ignore_empty_lines=False,
                pad_short_rows=True,
            ),
            arrow_csv.ConvertOptions(default_column_type=pa.string()),
        )
        with pa.OSFile(str(self.source.path)) as file:
            file.seek(self.offset)
            if self.source.block_rows is None and not is_narrow:
                yield arrow_csv.read_csv(file, *options).columns
                return
            batches: list[pa.RecordBatch] = []
            for batch in arrow_csv.open_csv(file, *options):
                batches.append(batch)
                if sum(map(len, batches)) >= (self.source.block_rows or 1):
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
            rows = enumerate(dialect.split_checked(file, self.separator, self.quoting), 1)
            rest = (self._fitted(*row) for row in islice(rows, self.next_row - 1, None))
            while part := list(islice(rest, max(100, _CELLS_AT_ONCE // width))):
                checkpoint()
                yield [pa.chunked_array([cells], pa.string()) for cells in zip(*part, strict=True)]

    def _fitted(self, row: int, cells: list[str]) -> list[str] | list[str | None]:
        width = self.layout.width
        if len(cells) == width:
            return cells
        if len(cells) == 1 and not cells[0].strip():
            cells = []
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
            row,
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
