"""From the bytes that were sent to a file of UTF-8 text."""

import codecs
import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import charset_normalizer

from service.errors import Invalid
from service.settings import MB
from service.tables.source import Source

_ENCODINGS = ["utf_8", "utf_16", "cp1252", "gb18030"]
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
    encoding = source.options.encoding or _encoding(source.path)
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


def _encoding(path: Path) -> str:
    match = charset_normalizer.from_bytes(_telling_lines(path), cp_isolation=_ENCODINGS).best()
    if match is None:
        raise wrong_encoding()
    return match.encoding


def _telling_lines(path: Path) -> bytes:
    """The first lines that are not plain ASCII: the others read the same in any encoding."""
    sample = bytearray()
    with path.open("rb") as file:
        while len(sample) < _SAMPLE_BYTES and (block := file.read(MB) + file.readline(MB)):
            if not block.isascii() or b"\0" in block:
                for line in filter(_NOT_PLAIN.search, block.splitlines(keepends=True)):
                    sample += line if len(sample) < _SAMPLE_BYTES else b""
    # A cut after a line end may fall inside a two-byte unit.
    return bytes(sample + b"\n" * (len(sample) % 2))


def _scratch_file(cleanup: ExitStack) -> Path:
    return Path(cleanup.enter_context(TemporaryDirectory(prefix="foldwise-"))) / "table"
