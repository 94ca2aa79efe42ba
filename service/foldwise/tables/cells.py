"""One column as a file stores it, before it has a type."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldwise.errors import Invalid
from foldwise.tables.missing import SPACES, clean, value_set
from foldwise.tables.names import shown

# Above this, a float no longer holds every whole number.
EXACT = 2**53
_SLICE = 32_768
_NEEDS_CLEANING = (
    r"[\p{M}\x{A0}\x{0374}\x{037E}\x{0387}\x{0958}-\x{0B5D}\x{1161}-\x{11FF}\x{1F71}-\x{2001}"
    r"\x{2126}-\x{212B}\x{F900}-\x{FB4E}]"
)


@dataclass(frozen=True)
class RawColumn:
    """A column's text, or values of the file's own types, with their row numbers for messages."""

    name: str
    values: pa.ChunkedArray
    rows: np.ndarray
    # Text that was made from true numbers, so that a point is known to be the decimal mark.
    has_floats: bool = False
    # The file itself says that these are categories.
    is_category: bool = False

    @property
    def is_text(self) -> bool:
        return self.values.type in (pa.string(), pa.large_string())

    def place(self, position: int) -> str:
        """The start of a message about one cell."""
        value = self.values[position].as_py()
        value = clean(value) if isinstance(value, str) else value
        return f"Row {self.rows[position]}, column {shown(self.name)} holds {shown(value)}"

    def as_text(self) -> "RawColumn":
        if self.is_text:
            return self
        if pa.types.is_integer(self.values.type):
            return RawColumn(self.name, self.values.cast(pa.string()), self.rows)
        texts = [None if value is None else to_text(value) for value in self.values.to_pylist()]
        return RawColumn(self.name, pa.chunked_array([texts], pa.string()), self.rows, True)


def to_text(value: Any) -> str:
    """How a typed value is spelled as a category: 1 and 1.0 are both "1"."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and value.is_integer() and abs(value) < EXACT:
        return str(int(value))
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False, default=str)
    return str(value).removesuffix(" 00:00:00") if isinstance(value, datetime) else str(value)


def from_python(name: str, values: Sequence[Any], rows: np.ndarray) -> RawColumn:
    """Values of one type keep it; a mixture becomes text."""
    kinds = set(map(type, values)) - {type(None)}
    try:
        if kinds in ({int}, {float}, {int, float}, {bool}, {str}, {date}, {datetime}):
            return RawColumn(name, pa.chunked_array([pa.array(values)]), rows)
    except (OverflowError, pa.ArrowInvalid, UnicodeError):
        pass
    try:
        texts = pa.array([None if v is None else to_text(v) for v in values], pa.string())
    except UnicodeError:
        raise Invalid(f"Column {shown(name)} holds text that is not valid Unicode.") from None
    return RawColumn(name, pa.chunked_array([texts]), rows, float in kinds)


def flags(mask: pa.Array | pa.ChunkedArray) -> np.ndarray:
    return np.asarray(mask.fill_null(False))


def matches(texts: pa.Array | pa.ChunkedArray, pattern: str) -> np.ndarray:
    return flags(pc.match_substring_regex(texts, pattern))


def blank_out(values: pa.Array | pa.ChunkedArray, mask: Any) -> Any:
    """Null where the mask is true."""
    if isinstance(values, pa.ChunkedArray) or values.offset:
        return pc.if_else(mask, pa.scalar(None, values.type), values)
    # A new validity bitmap alone, since long texts are costly to copy.
    valid = pc.and_not(values.is_valid(), pa.array(mask).fill_null(False))
    buffers = [valid.buffers()[1], *values.buffers()[1:]]
    return pa.Array.from_buffers(values.type, len(values), buffers)


def without(texts: pa.Array | pa.ChunkedArray, markers: frozenset[str]) -> Any:
    """The same texts, with null for each marker."""
    return blank_out(texts, pc.is_in(texts, value_set(markers)))


def rewrite(texts: pa.Array, pattern: str, change: Callable[[str], str]) -> pa.Array:
    """Apply a Python function to just the texts that match a pattern of non-ASCII letters."""
    if flags(pc.invert(pc.string_is_ascii(texts))).any():
        mask = pa.array(matches(texts, pattern))
        changed = [change(text) for text in texts.filter(mask).to_pylist()]
        return pc.replace_with_mask(texts, mask, pa.array(changed, texts.type))
    return texts


def _cleaned(texts: pa.Array) -> pa.Array:
    return rewrite(pc.utf8_trim(texts, SPACES), _NEEDS_CLEANING, clean)


def even_sample(values: pa.Array, most: int = 200) -> pa.Array:
    """A few values from all over an array, none of them null."""
    present = np.flatnonzero(flags(values.is_valid()))
    return values.take(present[:: len(present) // most + 1])


class DistinctTexts:
    """A text column by its distinct values, so that each is cleaned and parsed once."""

    def __init__(self, cells: RawColumn) -> None:
        self.cells = cells
        parts = pc.dictionary_encode(cells.values.cast(pa.large_string())).chunks
        self.codes = pa.chunked_array([part.indices for part in parts], pa.int32()).combine_chunks()
        texts = parts[-1].dictionary if parts else pa.array([], pa.large_string())
        # Looking at a slice at a time spares a copy of a long column of free text.
        slices = (texts.slice(at, _SLICE) for at in range(0, len(texts), _SLICE))
        self.were_clean = all(_cleaned(part).equals(part) for part in slices)
        self.texts = texts if self.were_clean else _cleaned(texts)

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(np.asarray(self.codes.drop_null()), minlength=len(self.texts))

    def spread(self, values: pa.Array) -> pa.Array:
        """From one value for each distinct text to one for each row."""
        are_all_distinct = len(self.texts) == len(self.codes)
        return values if are_all_distinct else values.take(self.codes)

    def place(self, mask: np.ndarray) -> str:
        """The start of a message about the first cell whose text is flagged."""
        return self.cells.place(pc.index(self.codes, int(mask.argmax())).as_py())
