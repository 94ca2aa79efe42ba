"""Takes a table out of a gzip or zip file."""

import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from io import BufferedIOBase
from lzma import LZMAError
from pathlib import Path, PurePosixPath
from typing import IO
from zipfile import BadZipFile, ZipFile

from foldwise.errors import Invalid, did_you_mean
from foldwise.interrupts import checkpoint
from foldwise.scratch import scratch_file
from foldwise.settings import MB
from foldwise.tables.names import find_column, listed, shown
from foldwise.tables.source import Source

GZIP = b"\x1f\x8b"
ZIP = (b"PK\x03\x04", b"PK\x05\x06")
ZIP_ERRORS = (BadZipFile, zlib.error, LZMAError, EOFError, RuntimeError, ValueError, OSError)

_HIDDEN = re.compile(r"(^|/)(__MACOSX/|\.[^/]|~\$)|/$")
_DESCRIPTION = re.compile(
    r"(?i)(^|/)(read.?me|licen[cs]e|index$|thumbs\.db)[^/]*$"
    r"|\.(md|rst|pdf|docx?|html?|names|info|png|jpe?g|py|r|ipynb|ini)$"
)


def blocks_of(path: Path) -> Iterator[bytes]:
    """A file's bytes, a megabyte at a time."""
    with path.open("rb") as file:
        yield from iter(partial(file.read, MB), b"")


def gunzip(source: Source, cleanup: ExitStack) -> None:
    """Leave `source.path` at the unpacked file."""
    try:
        with gzip.open(source.path) as packed:
            _unpack(packed, source, cleanup)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise Invalid("The gzip file is damaged or cut short. Send it again.", "file") from None
    source.read_as.compression = "gzip"


def unzip(source: Source, cleanup: ExitStack) -> None:
    """Leave `source.path` at the zip's table. A workbook is a zip too, and stays as it is."""
    try:
        with ZipFile(source.path) as archive:
            names = archive.namelist()
            if "xl/workbook.xml" in map(str.lower, names):
                return
            if {"mimetype", "[Content_Types].xml"}.intersection(names):
                raise Invalid(
                    "The file is a document, but not xlsx. Save it as xlsx or CSV.", "file"
                )
            name = _chosen([name for name in names if not _HIDDEN.search(name)], source)
            with archive.open(name) as packed:
                _unpack(packed, source, cleanup)
    except ZIP_ERRORS:
        message = "The zip file or workbook is damaged or locked. Save it again, with no password."
        raise Invalid(message, "file") from None
    source.read_as.compression, source.read_as.sheet = "zip", name


def named_sheet(asked: str, names: list[str], what: str) -> str:
    """The one of `names` that the option `sheet` gives by name or by number."""
    by_number = {str(number): name for number, name in enumerate(names, 1)}
    if name := find_column(asked, names) or by_number.get(asked):
        return name
    raise Invalid(f"The {what} {shown(asked)}.{did_you_mean(asked, names)}", "sheet")


def _chosen(names: list[str], source: Source) -> str:
    tables = [name for name in names if not _DESCRIPTION.search(name)]
    asked = source.options.sheet
    if asked and not (len(tables) == 1 and tables[0].lower().endswith((".xlsx", ".xls"))):
        source.options = source.options.model_copy(update={"sheet": None})
        paths = {name: PurePosixPath(name) for name in names}
        found = [name for name, path in paths.items() if asked in (name, path.name, path.stem)]
        return found[0] if len(found) == 1 else named_sheet(asked, tables, "zip has no table")
    if len(tables) > 1:
        raise Invalid(
            f"The zip holds several tables: {listed(tables, 20)}. Set sheet to the one to read.",
            "sheet",
        )
    if not tables:
        raise Invalid("The zip holds no table. Send CSV, xlsx, Parquet or JSON.", "file")
    return tables[0]


def _unpack(packed: IO[bytes] | BufferedIOBase, source: Source, cleanup: ExitStack) -> None:
    unpacked = cleanup.enter_context(scratch_file())
    with unpacked.open("wb") as out:
        while block := packed.read(MB):
            checkpoint()
            source.check_bytes(out.tell() + len(block))
            out.write(block)
    source.path = unpacked
