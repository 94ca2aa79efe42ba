"""Parses numbers as people write them. Arrow does the parsing, so each is correctly rounded."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldwise.schemas.datasets import DecimalMark
from foldwise.tables.cells import (
    EXACT,
    blank_out,
    even_sample,
    flags,
    in_slices,
    matches,
    narrowest,
    rewrite,
    without,
)

_CURRENCY = r"(?:[A-Z]{0,2}\$|[€£¥￥₹₩₽₺₪฿])"
SIGN = re.compile(rf"{_CURRENCY}|%")
_BESIDE = re.compile(rf"[-−(]?({_CURRENCY}) ?[-−(]?[\d.,' ]+\)?|[-+−(]?[\d.,' ]*\d\)? ?(\D{{1,8}})")
_LONG_SLICE = 262_144
_OTHER: dict[DecimalMark, DecimalMark] = {".": ",", ",": "."}


def _pattern(decimal: str, group: str) -> str:
    # The last form of grouping is India's: 12,34,567.
    grouped = rf"[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}}"
    return rf"^[+-]?(?:(?:\d+|{grouped})(?:{decimal}\d*)?|{decimal}\d+)(?:[eE][+-]?\d+)?$"


PATTERNS = {".": _pattern(r"\.", ","), ",": _pattern(",", r"\.")}


def plain_numbers(
    texts: pa.ChunkedArray, decimal: DecimalMark | None, markers: frozenset[str]
) -> pa.ChunkedArray | None:
    """The quick way, for a column of nothing but simple numbers and markers; otherwise None."""

    def tidy(part: pa.ChunkedArray) -> pa.ChunkedArray:
        return without(pc.ascii_trim_whitespace(part), markers)

    # A cast is slow to fail, so each way is tried on the first few cells.
    for prepare in (lambda part: part, tidy):
        if _cast(prepare(texts.slice(0, 32)), decimal) is not None:
            numbers = _cast(prepare(texts), decimal)
            if numbers is not None:
                return numbers
    return None


def _cast(texts: pa.ChunkedArray, decimal: DecimalMark | None) -> pa.ChunkedArray | None:
    if decimal == ",":
        if pc.any(pc.match_substring(texts, ".")).as_py():
            return None
        texts = pc.replace_substring(texts, ",", ".")
    try:
        texts.slice(0, 32).cast(pa.int64())
        numbers = texts.cast(pa.int64())
        padded = pc.and_(pc.starts_with(texts, "0"), pc.greater(pc.binary_length(texts), 1))
        if pc.any(padded).as_py():
            return None
        if not numbers.null_count:
            return numbers
    except pa.ArrowInvalid:
        try:
            numbers = texts.cast(pa.float64())
        except pa.ArrowInvalid:
            return None
    return numbers if pc.all(pc.less(pc.abs(numbers), EXACT), min_count=0).as_py() else None


def narrow_plain_numbers(
    texts: pa.ChunkedArray, decimal: DecimalMark | None, markers: frozenset[str]
) -> pa.ChunkedArray | None:
    """`plain_numbers` for a long column, whose whole numbers are never all held as int64."""
    parts = []
    for part in in_slices(texts, _LONG_SLICE):
        if (numbers := plain_numbers(part, decimal, markers)) is None:
            return None
        parts.append(narrowed(numbers))
    kind = pa.from_numpy_dtype(np.result_type(*(part.type.to_pandas_dtype() for part in parts)))
    if kind == pa.int64() and any(part.null_count for part in parts):
        kind = pa.float64()
    try:
        return pa.chunked_array([chunk.cast(kind) for part in parts for chunk in part.chunks], kind)
    except pa.ArrowInvalid:  # a whole number that a float cannot hold
        return None


def narrowed(numbers: Any) -> Any:
    """Whole numbers in as few bytes as hold them. As int64, digits take four times their text."""
    if numbers.type != pa.int64():
        return numbers
    low, high = (end or 0 for end in pc.min_max(numbers).as_py().values())
    return numbers.cast(narrowest(max(-low, high)))


def find_currency(texts: pa.Array) -> str | None:
    """The one currency sign that any of these numbers carry."""
    unit = find_unit(texts.filter(matches(texts, _CURRENCY)))
    return unit if unit and re.fullmatch(_CURRENCY, unit) else None


def find_unit(texts: pa.Array) -> str | None:
    """The one sign or unit that most of these numbers carry, such as `$` or `kg`."""
    sample = even_sample(texts).to_pylist()
    found = [match[1] or match[2] for text in sample if (match := _BESIDE.fullmatch(text[:60]))]
    units = [unit for unit in found if unit.strip(".,-) ")]
    unit = max(units, key=units.count, default="")
    if unit and (SIGN.fullmatch(unit) or 2 * units.count(unit) > len(sample)):
        return unit if units.count(unit) >= 0.8 * len(units) else None
    return None


class NumberParser:
    """Parses texts as numbers, and finds which decimal mark they use."""

    def __init__(self, texts: pa.Array, unit: str | None = None) -> None:
        if unit:
            texts = pc.utf8_trim_whitespace(pc.replace_substring(texts, unit, ""))
        texts = rewrite(texts, r"[０-９−–’\x{202F}\x{2009}]", _to_ascii)
        if matches(texts, r"[)-]$").any():
            texts = pc.replace_substring_regex(texts, r"^\( ?(.+?) ?\)$|^([\d.,' ]+)-$", r"-\1\2")
        self.texts = texts
        self.fits = {mark: matches(texts, pattern) for mark, pattern in PATTERNS.items()}

    def proven(self) -> DecimalMark | None:
        """The mark that most of the numbers that allow only one call for."""
        point, comma = self.fits["."], self.fits[","]
        lead = int((point & ~comma).sum()) - int((comma & ~point).sum())
        return None if lead == 0 else "." if lead > 0 else ","

    def ambiguous(self, mark: str) -> np.ndarray:
        """The texts such as 1,234, whose `mark` could be the decimal mark or a separator."""
        return matches(self.texts, rf"^[+-]?[1-9]\d{{0,2}}[{mark}]\d{{3}}$")

    def with_other_mark(self, decimal: DecimalMark) -> np.ndarray:
        """The texts that are numbers only with the other mark, as 2,5 is among 1.5 and 3.5."""
        return self.fits[_OTHER[decimal]] & ~self.fits[decimal]

    def parse(self, decimal: DecimalMark) -> "ParsedNumbers":
        texts, odd = self._bare(decimal, self.fits[decimal]), self.with_other_mark(decimal)
        if odd.any():
            texts = pc.coalesce(texts, self._bare(_OTHER[decimal], odd))
        floats = texts.cast(pa.float64())
        all_whole = not matches(texts, "[.eE]").any()
        huge = flags(pc.greater_equal(pc.abs(floats), float(EXACT))) & all_whole
        infinite = flags(pc.is_inf(floats)) | matches(self.texts, r"(?i)^[+-]?(inf(inity)?|∞)$")
        values = floats.cast(pa.int64()) if all_whole and not huge.any() else floats
        padded = matches(self.texts, r"^0\d+$") & all_whole
        return ParsedNumbers(blank_out(values, infinite), infinite, huge, padded)

    def _bare(self, decimal: DecimalMark, mask: np.ndarray) -> pa.Array:
        texts = pc.ascii_ltrim(blank_out(self.texts, ~mask), "+")
        for separator in (_OTHER[decimal], " ", "'"):
            texts = pc.replace_substring(texts, separator, "")
        return pc.replace_substring(texts, ",", ".")


def _to_ascii(text: str) -> str:
    return re.sub("[−–]", "-", unicodedata.normalize("NFKC", text)).replace("’", "'")


@dataclass(frozen=True)
class ParsedNumbers:
    """Parsed values, null where the text is no finite number, and flags for each text."""

    values: pa.Array
    infinite: np.ndarray
    huge: np.ndarray
    zero_padded: np.ndarray


def file_decimal(columns: list[pa.ChunkedArray]) -> DecimalMark | None:
    """The decimal mark that the first rows of a file agree on."""
    heads = [column.slice(0, 200) for column in columns[:500] if column.type == pa.string()]
    texts = pa.chunked_array([chunk for head in heads for chunk in head.chunks], pa.string())
    return NumberParser(pc.utf8_trim(texts.combine_chunks(), " \t\xa0%$€£")).proven()
