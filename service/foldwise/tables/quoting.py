"""Finds how a delimited file quotes its cells, if not in the standard way."""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldwise.tables.dialect import BACKSLASH, SINGLE, STANDARD, UNQUOTED, Quoting, split
from foldwise.tables.layout import is_typed
from foldwise.tables.source import Source
from foldwise.tables.unpack import blocks_of

# Programs that write these separators seldom quote, since text seldom holds them.
_SELDOM_QUOTED = "\t|"


def find_quoting(lines: list[str], separator: str, source: Source) -> Quoting:
    """The standard way, unless only another gives every row of the file the same width."""
    if not separator.strip(" "):
        return STANDARD
    rivals = _rivals(source.path, separator)
    if source.as_first_release:
        # Its models know the cells as the standard way gave them, but lost rows help no one.
        rivals = [rival for rival in rivals if rival is UNQUOTED]
    table = _Table(source.path, separator, _title_lines(lines, separator)) if rivals else None
    for rival in rivals:
        if table and (rows := table.even_rows(rival)) and table.prefers(rival, rows, source):
            return rival
    return STANDARD


def file_matches(path: Path, pattern: str, offset: int = 0) -> bool:
    """Whether a regular expression is found in a file's bytes, in time linear in its size."""
    with pa.memory_map(str(path)) as file:
        data = file.read_buffer().slice(offset)
        ends = pa.py_buffer(np.array([0, data.size], np.int64))
        whole = pa.Array.from_buffers(pa.large_binary(), 1, [None, ends, data])
        return pc.match_substring_regex(whole, pattern)[0].as_py()


def _rivals(path: Path, separator: str) -> list[Quoting]:
    """The other ways that the file shows any sign of. Most files show none, and cost little."""
    marks = {mark for block in blocks_of(path) for mark in (b"\\", b"'", b'"') if mark in block}
    between = rf"\x{ord(separator):02x}"
    end = rf"{between}\r\n"
    inside = end if separator in _SELDOM_QUOTED else r"\r\n"
    cell = rf'(?:"(?:[^"{inside}]|"")*" *|(?:[^"{end}][^{end}]*)?)'
    rivals = []
    if b"\\" in marks and file_matches(path, rf'\\["{between}]'):
        rivals.append(BACKSLASH)
    if b"'" in marks and file_matches(path, rf"(?:\A(?:\xef\xbb\xbf)?|[{end}]) ?'"):
        rivals.append(SINGLE)
    if b'"' in marks and not file_matches(path, rf"\A(?:\xef\xbb\xbf)?{cell}(?:[{end}]{cell})*\z"):
        rivals.append(UNQUOTED)
    return rivals


def _title_lines(lines: list[str], separator: str) -> int:
    counts = [line.count(separator) for line in lines]
    least = min(filter(None, counts[len(counts) // 2 :]), default=0)
    return next((at for at, count in enumerate(counts) if 2 * count >= least), 0)


class _Table:
    """The lines of a file below its titles, to be split in one way after another."""

    def __init__(self, path: Path, separator: str, titles: int) -> None:
        self._path, self._separator, self._titles = path, separator, titles

    def even_rows(self, quoting: Quoting) -> int:
        """How many rows there are, or 0 if they differ in width or a quote is out of place."""
        count, width = 0, None
        try:
            for row in self._rows(quoting):
                if len(row) != (width := width or len(row)):
                    return 0
                count += 1
        except csv.Error:
            return 0
        return count

    def prefers(self, rival: Quoting, rows: int, source: Source) -> bool:
        """Whether a way that gives so many even rows is likelier than the standard one."""
        standard = self.even_rows(STANDARD)
        if rival is SINGLE:
            return not standard or self._wraps_all_words()
        if rival is BACKSLASH:
            return not standard
        seldom_quoted = self._separator in _SELDOM_QUOTED
        if not standard:
            return seldom_quoted and not source.as_first_release
        return rows > standard and (seldom_quoted or self._has_typed_column())

    def _rows(self, quoting: Quoting) -> Iterator[list[str]]:
        with self._path.open(encoding="utf-8-sig", newline="") as file:
            rows = split(islice(file, self._titles, None), self._separator, True, quoting)
            yield from (row for row in rows if len(row) > 1 or "".join(row).strip())

    def _wraps_all_words(self) -> bool:
        rows = islice(self._rows(STANDARD), 1, 50)
        words = [cell for row in rows for cell in row if cell and not is_typed(cell)]
        wrapped = [bool(re.fullmatch("'.*'", word)) for word in words]
        header = next(self._rows(STANDARD))
        return (any(wrapped) and all(wrapped)) or all(re.fullmatch("'.*'", c) for c in header)

    def _has_typed_column(self) -> bool:
        """Whether the lines inside quotes are rows too, with numbers where the others have them."""
        rows = islice(self._rows(UNQUOTED), 1, None)
        typed = [at for at, cell in enumerate(next(rows, [])) if is_typed(cell)]
        for row in rows:
            if not (typed := [at for at in typed[:5] if not row[at] or is_typed(row[at])]):
                break
        return bool(typed)
