"""Turns a spreadsheet's cells into raw columns, as the sheet's own CSV export would give them."""

from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import chain, islice
from typing import Any

from foldwise.errors import Invalid
from foldwise.interrupts import checkpoint
from foldwise.tables.cells import EXACT, RawColumn, from_python, joined, to_text
from foldwise.tables.data_rows import column_names, data_blocks
from foldwise.tables.layout import Layout, find_layout, head_rows
from foldwise.tables.names import fold, listed, shown
from foldwise.tables.number_formats import NumberFormat
from foldwise.tables.source import Block, Source, no_rows

_CELLS_AT_ONCE = 100_000

# The first and the last cell of a rectangle, each as a row and a column counted from 0.
Area = tuple[tuple[int, int], tuple[int, int]]


@dataclass
class Sheet:
    """A sheet's rows, from its very first and all of one width, and what else is known of them."""

    rows: Iterable[list[Any]]
    height: int
    merged: list[Area] = field(default_factory=list)
    # By column, the rows in order whose format changes what a number says, and those formats.
    formats: dict[int, tuple[array, list[NumberFormat]]] = field(
        default_factory=lambda: defaultdict(lambda: (array("q"), []))
    )
    # By column, the rows of formulas that have no saved value.
    unsaved: dict[int, array] = field(default_factory=lambda: defaultdict(lambda: array("q")))

    def set_format(self, row: int, column: int, number_format: NumberFormat) -> None:
        rows, formats = self.formats[column]
        rows.append(row)
        formats.append(number_format)


def first_table(sizes: dict[str, int], source: Source) -> str:
    """The first sheet that is more than a cover or a page of notes, given each one's cells."""
    enough = min(max(sizes.values(), default=0) / 5, 200)
    chosen = next((name for name, size in sizes.items() if size > enough), None)
    if chosen is None:
        raise no_rows()
    if others := [name for name, size in sizes.items() if size and name != chosen]:
        message = f"Only sheet {shown(chosen)} was read. Set sheet to read {listed(others)}."
        source.warn("other_sheets", message, sheet=None)
    return chosen


def sheet_blocks(sheet: Sheet, source: Source) -> list[Block]:
    """The rows of data in a sheet."""
    if source.as_first_release:
        sheet.merged, sheet.unsaved = [], {}
    rows = _unmerged(sheet, source)
    head = list(islice(rows, head_rows(source)))
    layout = find_layout([[to_text(cell) for cell in row] for row in head], source)
    names = column_names(layout, source)
    body = chain(head[layout.start :], rows)
    block = _columns(sheet, body, names, layout.start, source)
    blocks = list(data_blocks(iter([block] if block else []), layout, source, keeps_gaps=True))
    _check_formulas(sheet, names, layout, source)
    return blocks


def _unmerged(sheet: Sheet, source: Source) -> Iterator[list[Any]]:
    """The rows, with a merged cell's value in each of its places."""
    starting, size = defaultdict(list), 0
    for (top, left), (bottom, right) in sheet.merged:
        starting[top].append((left, right + 1, min(bottom, sheet.height)))
    active: list[tuple[int, list[Any], int]] = []
    for at, row in enumerate(sheet.rows):
        # A value that is alone in its row and spread across it is a title or a note.
        is_alone = at in starting and not active and sum(cell != "" for cell in row) == 1
        for left, right, bottom in starting.get(at, ()):
            if left < len(row) and not (is_alone and right > left + 1):
                cells = [row[left]] * (min(right, len(row)) - left)
                size += len(cells) * (bottom - at + 1) * (8 + len(to_text(row[left])))
                source.check_bytes(size)
                active.append((left, cells, bottom))
        if active:
            for left, cells, _ in active:
                row[left : left + len(cells)] = cells
            active = [one for one in active if one[2] > at]
        yield row


def _columns(
    sheet: Sheet, body: Iterator[list[Any]], names: list[str], start: int, source: Source
) -> Block:
    parts: list[list[RawColumn]] = [[] for _ in names]
    uses_formats, end = _uses_formats(source), start
    value = _stored if source.as_first_release else _value
    while batch := list(islice(body, _CELLS_AT_ONCE // len(names) + 100)):
        checkpoint()
        for at, (name, cells) in enumerate(zip(names, zip(*batch, strict=True), strict=False)):
            values = list(map(value, cells))
            if at in sheet.formats and uses_formats(name):
                _apply_formats(values, end, *sheet.formats[at])
            parts[at].append(from_python(name, values, range(0)))
        end += len(batch)
    return [joined(column, range(start + 1, end + 1)) for column in parts if column]


def _uses_formats(source: Source) -> Callable[[str], bool]:
    """Release 0.1.0 ignored formats, so only a column that had `%` in its text has seen any."""
    signed = {fold(column.name) for column in source.expect or () if column.unit == "%"}
    return lambda name: not source.as_first_release or fold(name) in signed


def _apply_formats(values: list[Any], first: int, rows: array, formats: list[NumberFormat]) -> None:
    for at in range(bisect_left(rows, first), bisect_left(rows, first + len(values))):
        place = rows[at] - first
        if 0 <= place < len(values) and type(values[place]) in (int, float):
            values[place] = formats[at].apply(values[place])


def _stored(cell: Any) -> Any:
    """A workbook stores every number as a float."""
    if type(cell) is float and cell.is_integer() and abs(cell) < EXACT:
        return int(cell)
    return None if cell == "" else cell


def _value(cell: Any) -> Any:
    if type(cell) is not timedelta:
        return _stored(cell)
    minutes, seconds = divmod(round(abs(cell.total_seconds())), 60)
    return f"{'-' * (cell.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"


def _check_formulas(sheet: Sheet, names: list[str], layout: Layout, source: Source) -> None:
    """Refuse a formula with no value, unless its row or its column is left out anyway."""
    wanted = {fold(column.name) for column in source.expect or ()}
    left_out = source.skip_rows.union(source.read_as.skipped_rows or ())
    for at, rows in sorted(sheet.unsaved.items()):
        name = names[at] if at < len(names) else None
        if wanted and layout.header and fold(name or "") not in wanted:
            continue
        if row := next((r + 1 for r in rows if r + 1 >= layout.start and r + 1 not in left_out), 0):
            raise Invalid(
                f"Cell {_letters(at)}{row} holds a formula with no saved value. Open the workbook "
                "in Excel or LibreOffice and save it, or write values in place of formulas.",
                "file",
                row,
                name,
            )


def _letters(column: int) -> str:
    return (_letters(column // 26 - 1) if column >= 26 else "") + chr(65 + column % 26)
