"""Reads xlsx workbooks. calamine gives the values, and `xlsx_parts` what calamine leaves out."""

from xml.etree.ElementTree import ParseError
from zipfile import ZipFile

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from foldwise.errors import Invalid
from foldwise.tables.sheets import Sheet, first_table, sheet_blocks
from foldwise.tables.source import Block, Source, no_rows
from foldwise.tables.unpack import ZIP_ERRORS, named_sheet
from foldwise.tables.xlsx_parts import WorkbookParts

# A sheet with more cells than this is a table, whatever the others hold.
_SURELY_A_TABLE = 200


def read_xlsx(source: Source) -> list[Block]:
    """The rows of data in the chosen sheet."""
    source.read_as.format = "xlsx"
    try:
        with ZipFile(source.path) as archive:
            parts = WorkbookParts(archive)
            parts.check_size(source)
            sheet = _sheet(source)
            parts.add_formats_and_formulas(source.read_as.sheet or "", sheet)
    except (CalamineError, ParseError, KeyError, OverflowError, *ZIP_ERRORS):
        raise Invalid("The workbook is damaged or locked. Save it again as xlsx.", "file") from None
    return sheet_blocks(sheet, source)


def _sheet(source: Source) -> Sheet:
    with source.path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        if asked := source.options.sheet:
            name = named_sheet(asked, [sheet.name for sheet in sheets], "workbook has no sheet")
            cells = book.get_sheet_by_name(name, load_merged_cells=True)
        else:
            names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
            cells = _first_table(book, names, source)
    source.read_as.sheet = cells.name
    if cells.end is None:
        raise no_rows()
    height, width = (last + 1 for last in cells.end)
    # calamine leaves out the empty columns on the left.
    rows = ([""] * (width - len(row)) + row for row in cells.iter_rows())
    return Sheet(rows, height, cells.merged_cell_ranges)


def _first_table(book: CalamineWorkbook, names: list[str], source: Source) -> CalamineSheet:
    """Only the sheets that may be chosen are kept in memory."""
    sizes, kept = dict[str, int](), dict[str, CalamineSheet]()
    for name in names:
        is_open = max(sizes.values(), default=0) <= _SURELY_A_TABLE
        sheet = book.get_sheet_by_name(name, load_merged_cells=is_open)
        sizes[name] = sheet.height * sheet.width
        if is_open:
            kept[name] = sheet
    return kept[first_table(sizes, source)]
