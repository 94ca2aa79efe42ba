"""Converts a text file to UTF-8."""

import codecs
import re
from contextlib import ExitStack
from itertools import islice

import chardet

from foldwise.errors import Invalid
from foldwise.scratch import scratch_file
from foldwise.settings import MB
from foldwise.tables.names import shown
from foldwise.tables.source import Source
from foldwise.tables.unpack import blocks_of

_UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]
# Big5 is left out, because it takes the °C of a Western file for Chinese.
_OTHERS = [*(f"cp{page}" for page in range(1250, 1257)), "cp932", "cp949", "gb18030"]
_FIRST_RELEASE = ["cp1252", "gb18030"]
_WORD = re.compile(r"[^\s,;|\"]{0,30}[^\x00-\x7f][^\s,;|\"]{0,30}")


def to_utf8(source: Source, cleanup: ExitStack) -> None:
    """Leave `source.path` at UTF-8 text, which may start with a byte-order mark."""
    encoding = source.options.encoding or _detected(source)
    source.read_as.encoding = codecs.lookup(encoding).name.removesuffix("-sig")
    if source.read_as.encoding == "utf-8":
        return
    recoded, word = cleanup.enter_context(scratch_file()), None
    with recoded.open("wb") as out:
        for text in codecs.iterdecode(blocks_of(source.path), encoding):
            word = word or (None if text.isascii() else _WORD.search(text))
            out.write(text.encode())
    source.path = recoded
    if word and not source.options.encoding and not is_unicode(source.read_as.encoding):
        source.warn(
            "ambiguous_encoding",
            f"The file is not Unicode. It was read as {source.read_as.encoding}, which gives "
            f"{shown(word[0])}. If that looks wrong, set encoding.",
            encoding=None,
        )


def is_unicode(encoding: str) -> bool:
    return encoding.startswith("utf")


def wrong_encoding(encoding: str | None) -> Invalid:
    """The error for bytes that are not text in that encoding."""
    return Invalid(
        f"The file is not valid {encoding} text. Set encoding, for example to big5, or send CSV, "
        "xlsx, Parquet or JSON saved as UTF-8.",
        "encoding",
    )


def _detected(source: Source) -> str:
    data = source.path.read_bytes()
    trained = {column.encoding for column in source.expect or () if column.encoding}
    encoding = chardet.detect(
        data,
        max_bytes=len(data) or 1,
        include_encodings=[*_UNICODE, *(trained.intersection(_OTHERS) or _OTHERS)],
        no_match_encoding="utf-8",
        compat_names=False,
    )["encoding"]
    encoding = "utf-8" if encoding is None or encoding == "ascii" else encoding
    return _as_in_training(data[:MB], encoding, source) if source.as_first_release else encoding


def _as_in_training(data: bytes, detected: str, source: Source) -> str:
    """Release 0.1.0 garbled some files, and its models know only the garbled words."""
    if data.isascii():
        return detected
    words = list(islice((word for word in source.known_words if not word.isascii()), 200))

    def known(encoding: str) -> int:
        text = data.decode(encoding, "ignore")
        return sum(len(word) for word in words if word in text)

    return max([detected, *_FIRST_RELEASE], key=known)
