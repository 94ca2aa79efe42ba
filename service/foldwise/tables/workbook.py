"""Reads Excel workbooks."""

import re
import zlib
from collections.abc import Iterator
from functools import partial
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from foldwise.errors import Invalid, did_you_mean
from foldwise.tables.cells import EXACT, from_python, to_text
from foldwise.tables.data_rows import column_names, data_blocks
from foldwise.tables.layout import find_layout, head_rows
from foldwise.tables.names import find_column, listed, shown
from foldwise.tables.source import Block, Source, no_rows

_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Za-z]+)(\d+)["'][^<>]*(?<!/)>""")
_ROW_NUMBER = re.compile(rb"""row\s[^<>]*?\br=["'](\d+)["'][^<>]*>\s*<(?:\w+:)?c(?: [^r<>]*)?>""")
_SHARED_CELL = re.compile(rb"""\bt=["']s["'][^<>]*>\s*<(?:\w+:)?v>(\d{1,9})<""")
# calamine keeps a cell of this many bytes for every place in the rectangle that a sheet spans.
_CELL_BYTES = 32


def read_workbook(source: Source) -> Iterator[Block]:
    source.read_as.format = "xlsx"
    try:
        _check_size(source)
        grid = _grid(source)
    except (BadZipFile, CalamineError, zlib.error, EOFError, RuntimeError, ValueError, OSError):
        raise Invalid("The workbook is damaged or locked. Save it again as xlsx.", "file") from None
    head = [[to_text(cell) for cell in row] for row in grid[: head_rows(source)]]
    layout = find_layout(head, source)
    body = grid[layout.start :]
    rows = np.arange(layout.start + 1, len(grid) + 1)
    columns = zip(column_names(layout, source), zip(*body, strict=True), strict=False)
    block = [from_python(name, [_value(c) for c in cells], rows) for name, cells in columns]
    return data_blocks(iter([block] if block else []), layout, source)


def _value(cell: Any) -> Any:
    """A workbook stores every number as a float."""
    if type(cell) is float and cell.is_integer() and abs(cell) < EXACT:
        return int(cell)
    return None if cell == "" else cell


def _grid(source: Source) -> list[list[Any]]:
    with source.path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        load = partial(book.get_sheet_by_name, load_merged_cells=False)
        sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        if asked := source.options.sheet:
            sheet = load(_named_sheet(asked, [sheet.name for sheet in sheets]))
        else:
            names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
            sheet = _first_table([load(name) for name in names], source)
        source.read_as.sheet = sheet.name
        return sheet.to_python(skip_empty_area=False) if sheet.height else []


def _first_table(sheets: list[CalamineSheet], source: Source) -> CalamineSheet:
    """The first sheet that is more than a cover or a page of notes."""
    sizes = {sheet.name: sheet.height * sheet.width for sheet in sheets}
    enough = min(max(sizes.values(), default=0) / 5, 200)
    chosen = next((sheet for sheet in sheets if sizes[sheet.name] > enough), None)
    if chosen is None:
        raise no_rows()
    if others := [name for name, size in sizes.items() if size and name != chosen.name]:
        message = f"Only sheet {shown(chosen.name)} was read. Set sheet to read {listed(others)}."
        source.warn("other_sheets", message)
    return chosen


def _named_sheet(asked: str, names: list[str]) -> str:
    by_number = {str(number): name for number, name in enumerate(names, 1)}
    if name := find_column(asked, names) or by_number.get(asked):
        return name
    raise Invalid(f"The workbook has no sheet {shown(asked)}.{did_you_mean(asked, names)}", "sheet")


def _check_size(source: Source) -> None:
    """Refuse a small file that would fill the memory."""
    with ZipFile(source.path) as archive:
        parts = archive.infolist()
        source.check_bytes(sum(part.file_size for part in parts))
        if not any(part.filename.lower() == "xl/workbook.xml" for part in parts):
            raise Invalid(
                "The file is a zip archive, but not an xlsx workbook. Unpack it and send the "
                "table in it, or save it as xlsx or CSV.",
                "file",
            )
        shared = [p for p in parts if p.filename.lower().endswith("sharedstrings.xml")]
        texts = re.split(rb"</(?:\w+:)?si>", archive.read(shared[0])) if shared else []
        sizes = [len(text) for text in texts]
        source.check_bytes(sum(_sheet_bytes(archive.read(part), sizes, source) for part in parts))


def _sheet_bytes(xml: bytes, text_sizes: list[int], source: Source) -> int:
    if b"sheetData" not in xml:
        return 0
    cells = _FILLED_CELL.findall(xml)
    numbers = {number for _, number in cells}.union(_ROW_NUMBER.findall(xml))
    height = max((int(number[:12]) for number in numbers), default=0)
    width = max(map(_column_number, {letters for letters, _ in cells}), default=0)
    source.check_columns(width)
    used = (int(index) for index in _SHARED_CELL.findall(xml))
    text = sum(text_sizes[index] for index in used if index < len(text_sizes))
    return _CELL_BYTES * height * max(width, 1) + text


def _column_number(letters: bytes) -> int:
    return sum((code - 64) * 26**at for at, code in enumerate(reversed(letters[:8].upper())))
