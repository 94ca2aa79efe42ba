"""Parses JSON a piece at a time. As Python objects, a document takes ten times its size or more.

The standard library does the parsing. A list or an object that is longer than a piece is kept
packed, and unpacked a few items at a time as it is gone through.
"""

import json
import marshal
import re
import zlib
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, TextIO

from foldwise.errors import Invalid
from foldwise.interrupts import checkpoint

_PIECE = 32 * 1024
_ITEMS_AT_ONCE = 500
# Spaces, code fences and comments.
_BETWEEN = re.compile(r"\s*(?:(?:```|//|#).*\s*)*")
_decode = json.JSONDecoder().raw_decode


class PackedItems:
    """The items of a long list or object."""

    def __init__(self, items: Iterable[Any] = ()) -> None:
        self._parts: list[bytes | list[Any]] = []
        self._length = 0
        self.extend(items)

    def __len__(self) -> int:
        return self._length

    def extend(self, items: Iterable[Any]) -> None:
        unread = iter(items)
        while part := list(islice(unread, _ITEMS_AT_ONCE)):
            self._length += len(part)
            try:
                self._parts.append(zlib.compress(marshal.dumps(part), 1))
            except ValueError:  # it holds a value that is packed itself
                self._parts.append(part)

    def _unpacked(self) -> Iterator[Any]:
        for part in self._parts:
            yield from marshal.loads(zlib.decompress(part)) if isinstance(part, bytes) else part


class PackedList(PackedItems):
    """A long JSON list."""

    def __iter__(self) -> Iterator[Any]:
        return self._unpacked()


class PackedObject(PackedItems):
    """A long JSON object, whose items are pairs of a key and a value."""

    def __iter__(self) -> Iterator[str]:
        return (key for key, _ in self._unpacked())

    def items(self) -> Iterator[tuple[str, Any]]:
        return self._unpacked()

    def values(self) -> Iterator[Any]:
        return (value for _, value in self._unpacked())


def packed(value: Any) -> Any:
    if isinstance(value, dict):
        return PackedObject(value.items())
    return PackedList(value) if isinstance(value, list) else value


def unpacked(value: Any) -> Any:
    if isinstance(value, PackedObject):
        return {key: unpacked(item) for key, item in value.items()}
    return [unpacked(item) for item in value] if isinstance(value, PackedList) else value


def json_values(file: TextIO) -> Iterator[Any]:
    """The one value of a JSON document, or each value of JSON Lines."""
    text = _JsonText(file)
    try:
        while text.next_character():
            yield text.value()
    except json.JSONDecodeError as error:
        place = text.place(error)
        raise Invalid(f"The JSON is not valid at {place}: {error.msg}.", "file") from None
    except UnicodeError:
        raise
    except (RecursionError, ValueError):
        raise Invalid("The JSON is nested too deeply, or a number is too long.", "file") from None


class _JsonText:
    """A position in a file, with at least a piece of the text after it in memory."""

    def __init__(self, file: TextIO) -> None:
        self._file, self._text, self._at, self._is_all = file, "", 0, False
        # The lines, and the characters of the last line, that are no longer held.
        self._lines = self._characters = 0

    def place(self, error: json.JSONDecodeError) -> str:
        before = self._characters if error.lineno == 1 else 0
        return f"line {self._lines + error.lineno}, character {before + error.colno}"

    def next_character(self) -> str:
        """Moves on to the next thing that is JSON. Empty at the end of the file."""
        while True:
            between = _BETWEEN.match(self._text, self._at)
            end = between.end() if between else self._at
            if self._is_all or end + _PIECE <= len(self._text):
                self._at = end
                return self._text[end : end + 1]
            self._read_more()

    def value(self) -> Any:
        """The value that starts here."""
        while True:
            try:
                value, self._at = _decode(self._text, self._at)
                return value
            except json.JSONDecodeError:
                first = self._text[self._at : self._at + 1]
                if first in ("[", "{"):
                    return self._long_value(first)
                if first != '"' or self._is_all:
                    raise
                self._read_more()

    def _read_more(self) -> None:
        done, rest = self._text[: self._at], self._text[self._at :]
        self._lines += done.count("\n")
        self._characters = len(done) - done.rfind("\n") - 1 + self._characters * ("\n" not in done)
        more = self._file.read(max(2 * _PIECE, len(rest)))
        self._text, self._at, self._is_all = rest + more, 0, not more

    def _long_value(self, opener: str) -> PackedItems:
        items, closer = (PackedList(), "]") if opener == "[" else (PackedObject(), "}")
        self._at += 1
        while self.next_character() != closer:
            checkpoint()
            items.extend(self._many(opener, closer) or self._singly(closer))
        self._at += 1
        return items

    def _many(self, opener: str, closer: str) -> Any:
        """A piece's items in one parse. A cut anywhere but between two items is not JSON."""
        piece = self._text[self._at : self._at + _PIECE]
        for end in ("},", "],", ","):
            if (cut := piece.rfind(end)) <= 0:
                continue
            whole = opener + piece[: cut + len(end) - 1] + closer
            try:
                found, length = _decode(whole)
            except json.JSONDecodeError:
                continue
            # Past the comma, or up to the true closer if that came first.
            self._at += length - 1 if length == len(whole) else length - 2
            return found.items() if isinstance(found, dict) else found
        return None

    def _singly(self, closer: str) -> Iterator[Any]:
        size = 0
        while size < _PIECE and self.next_character() != closer:
            start, item = self._at, self.value()
            if closer == "}":
                if not isinstance(item, str) or self.next_character() != ":":
                    raise json.JSONDecodeError("Expecting a name and ':'", self._text, self._at)
                self._at += 1
                self.next_character()
                item = (item, self.value())
            if self.next_character() not in (",", closer):
                raise json.JSONDecodeError("Expecting ',' delimiter", self._text, self._at)
            self._at += self._text[self._at] == ","
            size += self._at - start if self._at > start else _PIECE
            yield item
