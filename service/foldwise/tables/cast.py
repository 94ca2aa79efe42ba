"""Parses one column as a given type."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldwise.errors import Invalid
from foldwise.schemas.common import Notice
from foldwise.schemas.datasets import Column, ColumnType, DecimalMark, ReadOptions
from foldwise.tables.cells import (
    EXACT,
    DistinctTexts,
    RawColumn,
    blank_out,
    flags,
    matches,
    without,
)
from foldwise.tables.dates import STAMP, from_serials, parse_dates, within_calendar
from foldwise.tables.missing import MissingMarkers, markers_of
from foldwise.tables.numbers import NumberParser, ParsedNumbers, plain_numbers

TRUTHS = dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True) | dict.fromkeys(
    ("false", "f", "no", "n", "0", "0.0"), False
)
NOUNS = {"number": "a finite number", "datetime": "a date", "boolean": "true or false"}


@dataclass(frozen=True)
class ParseContext:
    """What the options and the rest of a file say about how a column is written."""

    options: ReadOptions = field(default_factory=ReadOptions)
    separator: str | None = None
    decimal: DecimalMark | None = None
    # A guess about training data can be seen and undone; one about a model's input cannot.
    may_guess: bool = False


@dataclass
class ParsedColumn:
    """A column's typed values, with the format that was found and any warnings."""

    type: ColumnType
    values: Any
    hints: dict[str, Any] = field(default_factory=dict)
    notices: list[Notice] = field(default_factory=list)
    distinct: int | None = None

    def warn(self, code: str, message: str) -> "ParsedColumn":
        self.notices.append(Notice(code=code, message=message))
        return self


def cast(cells: RawColumn, column: Column, style: ParseContext) -> ParsedColumn:
    """The cells as `column`'s type, or an error that names the first one that will not do."""
    return ColumnReader(cells, column, style).read()


class ColumnReader:
    """Parses one raw column as numbers, dates, booleans or text.

    `numbers` and `dates` parse the distinct texts, and give null for one that fails.
    """

    def __init__(self, cells: RawColumn, column: Column, style: ParseContext) -> None:
        self.cells, self.column, self.style = cells, column, style
        self.markers: MissingMarkers = markers_of(column).with_option(style.options.missing)

    def read(self) -> ParsedColumn:
        kind = self.column.type
        if kind in ("category", "text"):
            words = DistinctTexts(self.cells.as_text())
            return ParsedColumn(kind, words.spread(without(words.texts, self.markers.words)))
        if quick := self.native(kind) or (kind == "number" and self.plain()):
            return quick
        words = DistinctTexts(self.cells.as_text())
        texts = without(words.texts, self.markers.values)
        if kind == "number":
            reading, _ = self.numbers(words, texts, self.column.unit)
        else:
            reading = self.dates(words, texts) if kind == "datetime" else booleans(texts)
        if (bad := failures(texts, reading)).any():
            raise self._refusal(words.place(bad))
        return self.finish(words, reading)

    def native(self, kind: ColumnType) -> ParsedColumn | None:
        """The reading of values that the file itself stores as this type."""
        values, stored = self.cells.values, self.cells.values.type
        if kind == "boolean" and pa.types.is_boolean(stored):
            return ParsedColumn(kind, values)
        if kind == "datetime" and (pa.types.is_timestamp(stored) or pa.types.is_date(stored)):
            return ParsedColumn(kind, within_calendar(values.cast(STAMP, safe=False)))
        if kind != "number":
            return None
        if pa.types.is_floating(stored):
            values = values.cast(pa.float64())
            values = self._unmarked(blank_out(values, pc.is_nan(values)))
            return None if pc.any(pc.is_inf(values)).as_py() else ParsedColumn(kind, values)
        if pa.types.is_integer(stored) or pa.types.is_boolean(stored):
            values = self._unmarked(values)
            ends = [end or 0 for end in pc.min_max(values).as_py().values()]
            if max(map(abs, ends)) < (EXACT if values.null_count else 2**63):
                return ParsedColumn(kind, values.cast(pa.int64()))
        return None

    def plain(self) -> ParsedColumn | None:
        """The reading of a text column of simple numbers."""
        decimal = self._given_decimal() or self.style.decimal
        if not self.cells.is_text or (decimal is None and self.column.decimal == ","):
            return None
        values = plain_numbers(self.cells.values, decimal, self.markers.values)
        if values is None or (
            decimal is None and self._point_is_ambiguous and values.type == pa.float64()
        ):
            return None
        return ParsedColumn(
            "number", self._unmarked(values), {"decimal": ","} if decimal == "," else {}
        )

    def numbers(
        self, words: DistinctTexts, texts: pa.Array, unit: str | None
    ) -> tuple[ParsedColumn, ParsedNumbers]:
        numerals, reading = NumberParser(texts, unit), ParsedColumn("number", None)
        decimal = (
            self._given_decimal() or numerals.proven() or self._decimal(words, numerals, reading)
        )
        numbers = numerals.parse(decimal)
        reading.values = numbers.values
        if decimal == "," or matches(texts, ",").any():
            reading.hints["decimal"] = decimal
        reading.hints["unit"] = unit
        if (odd := numerals.with_other_mark(decimal)).any():
            reading.warn(
                "mixed_decimals",
                f"{words.place(odd)}, though the column's decimal mark is {decimal!r}. It was read "
                f"by its own mark. If these are codes, set types to {self.cells.name}:category.",
            )
        return reading, numbers

    def dates(self, words: DistinctTexts, texts: pa.Array) -> ParsedColumn:
        given = self.style.options.date_format
        dates = parse_dates(texts, given or self.column.date_format, binding=bool(given))
        values = dates.values
        if self.column.type == "datetime" and values.null_count > texts.null_count:
            values = pc.coalesce(values, from_serials(texts))
        reading = ParsedColumn("datetime", values, {"date_format": dates.format})
        if dates.ambiguous is not None:
            doubt = f"{words.place(dates.ambiguous)}, and no date shows which part is the day."
            fix = "Set date_format to %d/%m/%Y or %m/%d/%Y, or write dates as 2024-01-31."
            self._report_ambiguity(
                reading, "date_format", doubt, f"It was read as {dates.format}.", fix
            )
        return reading

    def finish(self, words: DistinctTexts, reading: ParsedColumn) -> ParsedColumn:
        """From a reading of the distinct texts to one of every row."""
        values = self._unmarked(reading.values) if reading.type == "number" else reading.values
        reading.values = words.spread(values)
        return reading

    def _given_decimal(self) -> DecimalMark | None:
        exact = self.cells.has_floats or not self.cells.is_text
        return "." if exact else self.style.options.decimal

    @property
    def _point_is_ambiguous(self) -> bool:
        """Between semicolons, 1.234 is as likely to mean a thousand and more."""
        return self.style.may_guess and self.style.separator == ";"

    def _decimal(
        self, words: DistinctTexts, numerals: NumberParser, reading: ParsedColumn
    ) -> DecimalMark:
        """The decimal mark of a column that does not show its own."""
        commas, points = numerals.ambiguous(","), numerals.ambiguous(".")
        known, separator = self.style.decimal or self.column.decimal, self.style.separator
        if commas.any():
            is_open = known is None
        elif not points.any():
            is_open = False
        elif separator is None:
            return "."
        else:
            # Between commas, 1.234 is too ordinary for a habit seen elsewhere to settle it.
            is_open = (known, separator) == (",", ",") or (
                known is None and self._point_is_ambiguous
            )
        if not is_open:
            return known or "."
        guess: DecimalMark = "," if separator == ";" and commas.any() else "."
        doubt = f"{words.place(commas | points)}, whose mark may be decimal or separate thousands."
        taken = f"The decimal mark was taken to be {guess!r}."
        self._report_ambiguity(reading, "decimal", doubt, taken, "Set decimal to '.' or ','.")
        return guess

    def _report_ambiguity(
        self, reading: ParsedColumn, option: str, doubt: str, taken: str, fix: str
    ) -> None:
        if not self.style.may_guess:
            raise Invalid(f"{doubt} {fix}", option)
        reading.warn(f"ambiguous_{option}", f"{doubt} {taken} {fix}")

    def _unmarked(self, values: Any) -> Any:
        if not self.markers.numbers:
            return values
        floats = values.cast(pa.float64(), safe=False)
        return blank_out(values, pc.is_in(floats, pa.array(list(self.markers.numbers))))

    def _refusal(self, place: str) -> Invalid:
        kind = self.column.type
        fix = "Write it as 2024-01-31 or set date_format" if kind == "datetime" else "Correct it"
        return Invalid(f"{place}, which is not {NOUNS[kind]}. {fix}, or leave it empty if missing.")


def booleans(texts: pa.Array) -> ParsedColumn:
    found = pc.index_in(pc.utf8_lower(texts), pa.array(list(TRUTHS)))
    return ParsedColumn("boolean", pa.array(list(TRUTHS.values())).take(found))


def failures(texts: pa.Array, reading: ParsedColumn) -> np.ndarray:
    """A mask of the distinct texts that are present but could not be parsed."""
    return flags(pc.and_(texts.is_valid(), reading.values.is_null()))
