"""Reads Excel's old xls workbooks."""

import io
from typing import Any

import xlrd

from foldwise.errors import Invalid
from foldwise.tables.number_formats import parse_format
from foldwise.tables.sheets import Sheet, first_table, sheet_blocks
from foldwise.tables.source import Block, Source
from foldwise.tables.unpack import named_sheet

XLS = b"\xd0\xcf\x11\xe0"


def read_xls(source: Source) -> list[Block]:
    """The rows of data in the chosen sheet."""
    source.read_as.format = "xls"
    try:
        book = xlrd.open_workbook(
            file_contents=source.path.read_bytes(),
            logfile=io.StringIO(),
            formatting_info=True,
            ragged_rows=True,
        )
    except Exception:  # xlrd raises whatever a damaged file happens to cause
        raise Invalid(
            "The workbook is damaged or has a password. Save it again as xlsx, with none.", "file"
        ) from None
    if asked := source.options.sheet:
        name = named_sheet(asked, book.sheet_names(), "workbook has no sheet")
    else:
        visible = [sheet for sheet in book.sheets() if not sheet.visibility]
        name = first_table({sheet.name: sheet.nrows * sheet.ncols for sheet in visible}, source)
    source.read_as.sheet = name
    cells = book.sheet_by_name(name)
    source.check_shape(cells.nrows, cells.ncols)
    return sheet_blocks(_sheet(book, cells), source)


def _sheet(book: xlrd.Book, cells: xlrd.sheet.Sheet) -> Sheet:
    def row(at: int) -> list[Any]:
        values = [_value(cell, book.datemode) for cell in cells.row(at)]
        return values + [""] * (cells.ncols - len(values))

    merged = [((top, left), (end - 1, right - 1)) for top, end, left, right in cells.merged_cells]
    sheet = Sheet(map(row, range(cells.nrows)), cells.nrows, merged)
    codes = {key: one.format_str or "" for key, one in book.format_map.items()}
    styles = {xf.xf_index: parse_format(codes.get(xf.format_key, "")) for xf in book.xf_list}
    for at in range(cells.nrows):
        for column, cell in enumerate(cells.row(at)):
            if number_format := styles.get(cell.xf_index):
                sheet.set_format(at, column, number_format)
    return sheet


def _value(cell: xlrd.sheet.Cell, datemode: int) -> Any:
    if cell.ctype == xlrd.XL_CELL_DATE and 0 <= cell.value < 2_950_000:  # before the year 10000
        moment = xlrd.xldate_as_datetime(cell.value, datemode)
        return moment.time() if cell.value < 1 else moment
    if cell.ctype == xlrd.XL_CELL_BOOLEAN:
        return bool(cell.value)
    return "" if cell.ctype == xlrd.XL_CELL_ERROR else cell.value
