"""Parses a long JSON body a piece at a time, since a parser holds the interpreter to its end.

Only the cuts between items are found here. The pieces go to the parser of short bodies, so the
values and the refusals are the same at any length.
"""

import re
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

import numpy as np

from foldwise.errors import Invalid
from foldwise.interrupts import checkpoint
from foldwise.schemas.lazy_list import LazyList, Paths

Loads = Callable[[bytes], Any]

_PIECE = 32 * 1024
_DEEPEST = 200  # as in pydantic's parser
_NOWHERE: Paths = frozenset()
_CLOSERS = {b"[": b"]", b"{": b"}"}
_STRING = rb'"(?:[^"\\]++|\\.)*+"'
_SPACES = re.compile(rb"[ \t\r\n]*+")
_KEY = re.compile(rb"(%b)[ \t\r\n]*+:" % _STRING)
_SCALAR = re.compile(_STRING + rb"|[^,\]}]*+")
_IS_MARK = bytes(code in b'[]{}",' for code in range(256))
_DEPTH_STEP = np.array([(code in b"[{") - (code in b"]}") for code in range(256)], np.int8)
_TO_SPACES = bytes(code if code == ord("\n") else ord(" ") for code in range(256))


def parse(body: bytes, loads: Loads, lazy: Paths = _NOWHERE) -> Any:
    """What `loads(body)` gives or raises, but with a `LazyList` for each list at a `lazy` path."""
    parser = _BodyParser(body, loads, 3 * body.startswith("\ufeff".encode()))
    try:
        value = parser.value(lazy)
        if not parser.next_byte():
            return value
    except Invalid:
        pass
    return loads(parser.without_valid_items())


class _BodyParser:
    """A position in a body. It raises `Invalid` at a fault, and leaves the wording to `parse`."""

    def __init__(self, body: bytes, loads: Loads, at: int) -> None:
        self._body, self._loads, self._at = body, loads, at
        self._valid: list[slice] = []

    def next_byte(self) -> bytes:
        """Moves past any spaces. Empty at the end of the body."""
        self._take(_SPACES)
        return self._body[self._at : self._at + 1]

    def value(self, lazy: Paths, depth: int = 0) -> Any:
        """The value that starts here."""
        opener = self.next_byte()
        if opener not in _CLOSERS:
            return self._loads(b" " + self._take(_SCALAR)[0])
        if opener == b"{":
            return {k: v for piece in self._pieces(lazy, depth) for k, v in piece.items()}
        if () not in lazy:
            return list(chain.from_iterable(self._pieces(lazy, depth)))
        start = (self._body, self._loads, self._at)
        length = sum(map(len, self._pieces(_NOWHERE, depth)))
        return LazyList(
            length, lambda: chain.from_iterable(_BodyParser(*start)._pieces(_NOWHERE, 0))
        )

    def without_valid_items(self) -> bytes:
        """The body with spaces for most of what was parsed: quick to parse, with the same fault."""
        body = bytearray(self._body)
        for items in self._valid:
            body[items] = body[items].translate(_TO_SPACES)
        return bytes(body)

    def _pieces(self, lazy: Paths, depth: int) -> Iterator[Any]:
        """The list or object that starts here, as several short ones."""
        opener = self.next_byte()
        closer, last = _CLOSERS[opener], None
        self._at += 1
        while depth <= _DEEPEST:
            checkpoint()
            self.next_byte()
            start = self._at
            if (size := _whole_items(self._body[start : start + _PIECE])) is None:
                piece = self._long_item(opener, lazy, depth + 1)
            else:
                self._at += size
                piece = self._loads(opener + self._body[start : self._at] + closer)
            after = self.next_byte()
            if after not in (b",", closer) or (not piece and (last or after == b",")):
                break
            yield piece
            self._at += 1
            if after == closer:
                return
            # The latest items stay, as a fault's wording depends on whether a comma came before.
            self._valid += [last] if last else []
            last = slice(start, self._at)
        raise Invalid("")

    def _long_item(self, opener: bytes, lazy: Paths, depth: int) -> Any:
        key = self._loads(self._take(_KEY)[1]) if opener == b"{" else None
        within = frozenset(path[1:] for path in lazy if path and path[0] in (key, "*"))
        value = self.value(within, depth)
        return [value] if key is None else {key: value}

    def _take(self, pattern: re.Pattern[bytes]) -> re.Match[bytes]:
        if not (found := pattern.match(self._body, self._at)):
            raise Invalid("")
        self._at = found.end()
        return found


def _whole_items(text: bytes) -> int | None:
    """How many bytes come before the closing bracket, or else before the last item's comma."""
    if b"\\" in text:
        text = text.replace(b"\\\\", b"  ").replace(b'\\"', b"  ")
    places = np.flatnonzero(np.frombuffer(text.translate(_IS_MARK), bool))
    marks = np.frombuffer(text, np.uint8)[places]
    unquoted = ~np.logical_xor.accumulate(marks == ord('"'))
    depths = np.cumsum(_DEPTH_STEP.take(marks) * unquoted, dtype=np.int32)
    if len(closed := places[depths < 0]):
        return int(closed[0])
    commas = places[(marks == ord(",")) & unquoted & (depths == 0)]
    return int(commas[-1]) if len(commas) else None
