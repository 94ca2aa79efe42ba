"""Excel workbooks."""

import re
import zlib
from collections.abc import Iterator
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from service.errors import Invalid, did_you_mean
from service.tables.cells import EXACT, from_python, to_text
from service.tables.grid import column_names, data_blocks
from service.tables.layout import find_layout, head_rows
from service.tables.names import find_column, listed, shown
from service.tables.source import Block, Source

_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Za-z]+)(\d+)["'][^<>]*(?<!/)>""")
_ROW_NUMBER = re.compile(rb"""row\s[^<>]*?\br=["'](\d+)["'][^<>]*>\s*<(?:\w+:)?c(?: [^r<>]*)?>""")
_SHARED_CELL = re.compile(rb"""\bt=["']s["'][^<>]*>\s*<(?:\w+:)?v>(\d{1,9})<""")
# calamine keeps a cell of this many bytes for every place in the rectangle that a sheet spans.
_CELL_BYTES = 32


def read_workbook(source: Source) -> Iterator[Block]:
    source.read_as.format = "xlsx"
    try:
        filled_sheets = _check_size(source)
        grid = _grid(source, filled_sheets)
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


def _grid(source: Source, filled_sheets: int) -> list[list[Any]]:
    with source.path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        sheets.sort(key=lambda sheet: sheet.visible != SheetVisibleEnum.Visible)
        names, asked = [sheet.name for sheet in sheets], source.options.sheet
        for name in [_named_sheet(asked, names)] if asked else names:
            source.read_as.sheet = name
            sheet = book.get_sheet_by_name(name)
            if sheet.height:
                if filled_sheets > 1 and not asked:
                    others = listed([other for other in names if other != name])
                    message = f"Only sheet {shown(name)} was read. Set sheet to read {others}."
                    source.warn("other_sheets", message)
                return sheet.to_python(skip_empty_area=False)
    return []


def _named_sheet(asked: str, names: list[str]) -> str:
    by_number = {str(number): name for number, name in enumerate(names, 1)}
    if name := find_column(asked, names) or by_number.get(asked):
        return name
    raise Invalid(f"The workbook has no sheet {shown(asked)}.{did_you_mean(asked, names)}", "sheet")


def _check_size(source: Source) -> int:
    """Refuse a small file that would fill the memory. Returns how many sheets hold cells."""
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
        return sum(_check_sheet(archive.read(part), sizes, source) for part in parts)


def _check_sheet(xml: bytes, text_sizes: list[int], source: Source) -> bool:
    if b"sheetData" not in xml:
        return False
    cells = _FILLED_CELL.findall(xml)
    numbers = {number for _, number in cells}.union(_ROW_NUMBER.findall(xml))
    height = max((int(number[:12]) for number in numbers), default=0)
    width = max(map(_column_number, {letters for letters, _ in cells}), default=0)
    source.check_columns(width)
    used = (int(index) for index in _SHARED_CELL.findall(xml))
    text = sum(text_sizes[index] for index in used if index < len(text_sizes))
    source.check_bytes(_CELL_BYTES * height * max(width, 1) + text)
    return height > 0


def _column_number(letters: bytes) -> int:
    return sum((code - 64) * 26**at for at, code in enumerate(reversed(letters[:8].upper())))
