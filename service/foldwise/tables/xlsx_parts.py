"""Looks into an xlsx file's XML for its true size, its number formats and its unsaved formulas."""

import posixpath
import re
from array import array
from collections.abc import Iterator
from xml.etree.ElementTree import Element, fromstring, iterparse
from zipfile import ZipFile

from foldwise.settings import MB
from foldwise.tables.number_formats import NumberFormat, parse_format
from foldwise.tables.sheets import Sheet
from foldwise.tables.source import Source

_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Za-z]+)(\d+)["'][^<>]*(?<!/)>""")
_ROW_NUMBER = re.compile(rb"""row\s[^<>]*?\br=["'](\d+)["'][^<>]*>\s*<(?:\w+:)?c(?: [^r<>]*)?>""")
_SHARED_CELL = re.compile(rb"""\bt=["']s["'][^<>]*>\s*<(?:\w+:)?v>(\d{1,9})<""")
_FORMULA = re.compile(rb"<(?:\w+:)?f[\s/>]")
_ADDRESS = re.compile(r"([A-Za-z]+)(\d+)")
# calamine keeps a cell of this many bytes for every place in the rectangle that a sheet spans.
_CELL_BYTES = 32
_BUILT_IN_FORMATS = {"9": "0%", "10": "0.00%"}


class WorkbookParts:
    """The XML files inside a workbook. The long ones are read a piece at a time."""

    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self._names = {name.lower(): name for name in archive.namelist()}
        self._with_formulas: set[str] = set()

    def check_size(self, source: Source) -> None:
        """Refuse a small file that would fill the memory."""
        source.check_bytes(sum(part.file_size for part in self._archive.infolist()))
        sizes = array("q")
        for name in [name for name in self._names if name.endswith("sharedstrings.xml")][:1]:
            for piece in self._pieces(name, b"si>"):
                sizes.extend(map(len, re.split(rb"</(?:\w+:)?si>", piece)[:-1]))
        source.check_bytes(sum(self._sheet_bytes(name, sizes, source) for name in self._names))

    def add_formats_and_formulas(self, title: str, sheet: Sheet) -> None:
        """Note both in `sheet`. Most sheets have neither, and are not gone through again."""
        book, styles = self._xml("xl/workbook.xml"), self._styles()
        name = self._sheet_part(book, title)
        if not styles and name not in self._with_formulas:
            return
        # Libraries that cannot calculate save a 0, and ask whoever opens the file to do it.
        asks = book.find("{*}calcPr[@fullCalcOnLoad]")
        are_placeholders = asks is not None and asks.get("fullCalcOnLoad") in ("1", "true")
        zeros: list[tuple[int, int]] = []
        for row, column, cell in self._cells(name):
            if number_format := styles.get(cell.get("s", "0")):
                sheet.set_format(row, column, number_format)
            if len(cell) and cell[0].tag.rpartition("}")[2] == "f":
                value = cell.findtext("{*}v")
                if not value and cell.get("t") not in ("str", "inlineStr"):
                    sheet.unsaved[column].append(row)
                elif are_placeholders := are_placeholders and value == "0":
                    zeros.append((row, column))
        for row, column in zeros if are_placeholders else ():
            sheet.unsaved[column].append(row)

    def _xml(self, name: str) -> Element:
        return fromstring(self._archive.read(self._names[name]))

    def _styles(self) -> dict[str, NumberFormat]:
        """The formats that change what a number says, by the number of their cell style."""
        if "xl/styles.xml" not in self._names:
            return {}
        root = self._xml("xl/styles.xml")
        codes = _BUILT_IN_FORMATS | {
            one.get("numFmtId", ""): one.get("formatCode", "")
            for one in root.iterfind("{*}numFmts/{*}numFmt")
        }
        styles = root.iterfind("{*}cellXfs/{*}xf")
        formats = (parse_format(codes.get(style.get("numFmtId", ""), "")) for style in styles)
        return {str(at): one for at, one in enumerate(formats) if one}

    def _sheet_part(self, book: Element, title: str) -> str:
        links = {
            link.get("Id"): link.get("Target", "")
            for link in self._xml("xl/_rels/workbook.xml.rels")
        }
        targets = {
            sheet.get("name"): links[value]
            for sheet in book.iterfind("{*}sheets/{*}sheet")
            for key, value in sheet.items()
            if key.endswith("}id")
        }
        return posixpath.normpath(posixpath.join("/xl", targets[title])).lstrip("/").lower()

    def _cells(self, name: str) -> Iterator[tuple[int, int, Element]]:
        """Each cell with its row and column from 0. One with no address follows the one before."""
        row = -1
        with self._archive.open(self._names[name]) as file:
            for _, element in iterparse(file):
                if not element.tag.endswith("}row"):
                    continue
                row, column = int(element.get("r", row + 2)) - 1, -1
                for cell in element:
                    address = _ADDRESS.fullmatch(cell.get("r", ""))
                    column = _column_number(address[1].encode()) - 1 if address else column + 1
                    yield row, column, cell
                element.clear()

    def _pieces(self, name: str, end: bytes) -> Iterator[bytes]:
        """A part's bytes, cut only after `end`."""
        held: list[bytes] = []
        with self._archive.open(self._names[name]) as file:
            while block := file.read(MB):
                before, found, after = block.rpartition(end)
                if found:
                    yield b"".join([*held, before, found])
                    held.clear()
                held.append(after)
        yield b"".join(held)

    def _sheet_bytes(self, name: str, text_sizes: array, source: Source) -> int:
        height = width = text = 0
        is_sheet = False
        for xml in self._pieces(name, b"</row>"):
            if not (is_sheet := is_sheet or b"sheetData" in xml):
                continue
            cells = _FILLED_CELL.findall(xml)
            numbers = {number for _, number in cells}.union(_ROW_NUMBER.findall(xml))
            height = max([height, *(int(number[:12]) for number in numbers)])
            width = max([width, *map(_column_number, {letters for letters, _ in cells})])
            used = (int(index) for index in _SHARED_CELL.findall(xml))
            text += sum(text_sizes[index] for index in used if index < len(text_sizes))
            if (b"<f" in xml or b":f" in xml) and _FORMULA.search(xml):
                self._with_formulas.add(name)
        source.check_columns(width)
        return _CELL_BYTES * height * max(width, 1) + text


def _column_number(letters: bytes) -> int:
    return sum((code - 64) * 26**at for at, code in enumerate(reversed(letters[:8].upper())))
