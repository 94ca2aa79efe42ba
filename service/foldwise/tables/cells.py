"""One column as a file stores it, before it has a type."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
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
_SAMPLE = 200
_NEEDS_CLEANING = (
    r"[\p{M}\x{A0}\x{0374}\x{037E}\x{0387}\x{0958}-\x{0B5D}\x{1161}-\x{11FF}\x{1F71}-\x{2001}"
    r"\x{2126}-\x{212B}\x{F900}-\x{FB4E}]"
)

# The number that a spreadsheet would show beside each row. A range takes no memory.
RowNumbers = range | np.ndarray


@dataclass(frozen=True)
class Place:
    """One cell. As text, it is the start of a message about that cell."""

    row: int
    column: str
    value: Any

    def __str__(self) -> str:
        return f"Row {self.row}, column {shown(self.column)} holds {shown(self.value)}"

    def invalid(self, rest: str, field: str | None = None) -> Invalid:
        """The error whose message goes on with `rest`."""
        return Invalid(f"{self}{rest}", field, self.row, self.column)


@dataclass(frozen=True)
class RawColumn:
    """A column's text, or values of the file's own types, with their row numbers for messages."""

    name: str
    values: pa.ChunkedArray
    rows: RowNumbers
    # Text that was made from true numbers, so that a point is known to be the decimal mark.
    has_floats: bool = False
    # The file itself says that these are categories.
    is_category: bool = False

    @property
    def is_text(self) -> bool:
        return self.values.type in (pa.string(), pa.large_string())

    def place(self, position: int) -> Place:
        value = self.values[position].as_py()
        value = value.isoformat() if isinstance(value, date) else value
        value = clean(value) if isinstance(value, str) else value
        return Place(int(self.rows[position]), self.name, value)

    def as_text(self) -> "RawColumn":
        if self.is_text:
            return self
        if pa.types.is_integer(self.values.type):
            return RawColumn(self.name, self.values.cast(pa.string()), self.rows)
        texts = (_as_texts(part.to_pylist()) for part in in_slices(self.values))
        return RawColumn(self.name, pa.chunked_array(texts, pa.string()), self.rows, True)


def in_slices(values: Any, size: int = _SLICE) -> Iterator[Any]:
    """Work on a slice at a time makes no copy of a whole column."""
    return (values.slice(at, size) for at in range(0, len(values), size))


def as_array(rows: RowNumbers) -> np.ndarray:
    """The row numbers as an array."""
    return np.arange(rows.start, rows.stop, dtype=np.int32) if isinstance(rows, range) else rows


def joined(parts: Sequence[RawColumn], rows: RowNumbers) -> RawColumn:
    """Successive parts of a column as one, typed as `from_python` would type them together."""
    filled = [part for part in parts if part.values.null_count < len(part.values)] or parts[:1]
    kinds = {part.values.type for part in filled}
    if kinds == {pa.int64(), pa.float64()}:
        with suppress(pa.ArrowInvalid):
            return replace(filled[0], values=_concatenated(parts, pa.float64()), rows=rows)
    if len(kinds) > 1:
        parts = filled = [part.as_text() for part in parts]
    values = _concatenated(parts, filled[0].values.type)
    return replace(
        filled[0], values=values, rows=rows, has_floats=any(p.has_floats for p in filled)
    )


def _concatenated(parts: Sequence[RawColumn], kind: pa.DataType) -> pa.ChunkedArray:
    chunks = (chunk for part in parts for chunk in part.values.chunks)
    return pa.chunked_array(
        [pa.nulls(len(c), kind) if c.null_count == len(c) else c.cast(kind) for c in chunks], kind
    )


def narrowest(size: int) -> pa.DataType:
    """The smallest type of whole number that holds `size`, with either sign."""
    return pa.from_numpy_dtype(np.min_scalar_type(-min(size, 2**63 - 1) - 1))


def _as_texts(values: Sequence[Any]) -> pa.Array:
    return pa.array([None if value is None else to_text(value) for value in values], pa.string())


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


def from_python(name: str, values: Sequence[Any], rows: RowNumbers) -> RawColumn:
    """Values of one type keep it; a mixture becomes text."""
    kinds = set(map(type, values)) - {type(None)}
    try:
        if kinds in ({int}, {float}, {int, float}, {bool}, {str}, {date}, {datetime}):
            return RawColumn(name, pa.chunked_array([pa.array(values)]), rows)
    except (OverflowError, pa.ArrowInvalid, UnicodeError):
        pass
    try:
        texts = _as_texts(values)
    except UnicodeError:
        message = f"Column {shown(name)} holds text that is not valid Unicode."
        raise Invalid(message, column=name) from None
    return RawColumn(name, pa.chunked_array([texts]), rows, float in kinds)


def flags(mask: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """An Arrow mask as a NumPy one, with false for null."""
    return np.asarray(mask.fill_null(False))


def matches(texts: pa.Array | pa.ChunkedArray, pattern: str) -> np.ndarray:
    """A mask of the texts in which a regular expression is found."""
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


def even_sample(values: pa.Array) -> pa.Array:
    """A few values from all over an array, none of them null."""
    present = np.flatnonzero(flags(values.is_valid()))
    return values.take(present[:: len(present) // _SAMPLE + 1])


class DistinctTexts:
    """A text column by its distinct values, so that each is cleaned and parsed once."""

    def __init__(self, cells: RawColumn) -> None:
        self.cells = cells
        fits = cells.values.nbytes < 2**31
        parts = pc.dictionary_encode(cells.values if fits else cells.values.cast(pa.large_string()))
        texts = parts.chunks[-1].dictionary if parts.num_chunks else pa.array([], pa.string())
        texts, kind = texts.cast(pa.large_string()), narrowest(len(texts))
        codes = [part.indices.cast(kind) for part in parts.chunks]
        self.codes = pa.chunked_array(codes, kind).combine_chunks()
        self.were_clean = all(_cleaned(part).equals(part) for part in in_slices(texts))
        self.texts = texts if self.were_clean else _cleaned(texts)

    @cached_property
    def counts(self) -> np.ndarray:
        counts = np.zeros(len(self.texts), np.int64)
        for part in in_slices(self.codes):
            np.add.at(counts, np.asarray(part.drop_null()), 1)
        return counts

    def spread(self, values: pa.Array) -> pa.Array:
        """From one value for each distinct text to one for each row."""
        are_all_distinct = len(self.texts) == len(self.codes)
        return values if are_all_distinct else values.take(self.codes)

    def spread_as_codes(self, texts: pa.Array) -> pa.Array:
        """As `spread`, but each text is held once."""
        levels = pc.dictionary_encode(texts)
        codes = self.spread(levels.indices.cast(self.codes.type))
        return pa.DictionaryArray.from_arrays(codes, levels.dictionary)

    def place(self, mask: np.ndarray) -> Place:
        """The first cell whose text is flagged."""
        return self.cells.place(pc.index(self.codes, int(mask.argmax())).as_py())

    def place_of(self, text: str) -> Place:
        """The first cell that holds this text."""
        return self.place(flags(pc.equal(self.texts, text)))
