"""Decompresses an uploaded file, and converts its text to UTF-8."""

import codecs
import gzip
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

import charset_normalizer

from foldwise.errors import Invalid
from foldwise.settings import MB
from foldwise.tables.names import shown
from foldwise.tables.source import Source

# With ASCII on the list, the library settles on sound UTF-8 without weighing it against the rest.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "cp1252", "gb18030"]
_UNMARKED = ("cp1252", "gb18030")
_ENOUGH_LETTERS = 4
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_SAMPLE_BYTES = 64 * 1024
_NOT_PLAIN = re.compile(rb"[\x00\x80-\xff]")


def blocks_of(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from iter(partial(file.read, MB), b"")


def gunzip(source: Source, cleanup: ExitStack) -> None:
    unpacked = _scratch_file(cleanup)
    try:
        with gzip.open(source.path) as packed, unpacked.open("wb") as out:
            while block := packed.read(MB):
                source.check_bytes(out.tell() + len(block))
                out.write(block)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise Invalid("The gzip file is damaged or cut short. Send it again.", "file") from None
    source.path, source.read_as.compression = unpacked, "gzip"


def to_utf8(source: Source, cleanup: ExitStack) -> None:
    """Leave `source.path` at UTF-8 text, which may start with a byte-order mark."""
    encoding = source.options.encoding or _encoding(source)
    source.read_as.encoding = codecs.lookup(encoding).name
    if source.read_as.encoding == "utf-8":
        return
    recoded = _scratch_file(cleanup)
    with recoded.open("wb") as out:
        out.writelines(map(str.encode, codecs.iterdecode(blocks_of(source.path), encoding)))
    source.path = recoded


def wrong_encoding(encoding: str | None = None) -> Invalid:
    problem = f"is not valid {encoding} text" if encoding else "is not text in a known encoding"
    return Invalid(
        f"The file {problem}. Set encoding, for example to cp1251 or shift_jis, or send CSV, "
        "xlsx, Parquet or JSON saved as UTF-8.",
        "encoding",
    )


def _encoding(source: Source) -> str:
    sample = _telling_lines(source.path)
    best = charset_normalizer.from_bytes(sample, cp_isolation=_ENCODINGS).best()
    if best is None:
        raise wrong_encoding()
    if best.encoding in _UNMARKED and len(set(_NOT_ASCII.findall(str(best)))) < _ENOUGH_LETTERS:
        word = next((word for word in re.split(r"[\s,;]", str(best)) if not word.isascii()), "")
        source.warn(
            "ambiguous_encoding",
            f"The file has few letters that show its encoding. It was read as {best.encoding}, "
            f"which gives {shown(word)}. If that looks wrong, set encoding.",
        )
    return "utf_8" if best.encoding == "ascii" else best.encoding


def _telling_lines(path: Path) -> bytes:
    """The first few lines, and the first ones that are not plain ASCII, wherever they are."""
    lines, size = [], 0
    with path.open("rb") as file:
        head = [_whole_lines(file, 1) for _ in range(5)]
        while size < _SAMPLE_BYTES and (block := _whole_lines(file, _SAMPLE_BYTES)):
            if not block.isascii() or b"\0" in block:
                found = list(filter(_NOT_PLAIN.search, block.splitlines(keepends=True)))
                lines += found
                size += sum(map(len, found))
    sample = b"".join(head + lines)
    # A cut after a line end may fall inside a two-byte unit.
    return sample + b"\n" * (len(sample) % 2)


def _whole_lines(file: BinaryIO, at_least: int) -> bytes:
    """A very long line is cut, but after a byte that cannot be part of a longer character."""
    block = file.read(at_least - 1) + file.readline(MB)
    if not block.endswith(b"\n"):
        after = file.read(_SAMPLE_BYTES)
        end = match.end() if (match := re.search(rb"[\0-/]", after)) else len(after)
        file.seek(end - len(after), os.SEEK_CUR)
        block += after[:end]
    return block


def _scratch_file(cleanup: ExitStack) -> Path:
    return Path(cleanup.enter_context(TemporaryDirectory(prefix="foldwise-"))) / "table"
