"""Parses one column as a given type."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldwise.errors import Invalid
from foldwise.schemas.common import Notice
from foldwise.schemas.datasets import Column, ColumnType, DecimalMark, ReadOptions
from foldwise.tables import years, zones
from foldwise.tables.cells import (
    EXACT,
    DistinctTexts,
    Place,
    RawColumn,
    blank_out,
    flags,
    matches,
    without,
)
from foldwise.tables.dates import STAMP, from_epoch, from_serials, parse_dates, within_calendar
from foldwise.tables.fixes import Advice, with_fixes
from foldwise.tables.missing import MissingMarkers, markers_of
from foldwise.tables.numbers import (
    NumberParser,
    ParsedNumbers,
    find_currency,
    narrow_plain_numbers,
    plain_numbers,
)
from foldwise.tables.times import parse_times

TRUTHS = dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True) | dict.fromkeys(
    ("false", "f", "no", "n", "0", "0.0"), False
)
NOUNS = {"number": "a finite number", "datetime": "a date", "boolean": "true or false"}

_CHOICES = {"decimal": [".", ","], "date_format": ["%d/%m/%Y", "%m/%d/%Y"]}


@dataclass(frozen=True)
class ParseContext:
    """What the options and the rest of a file say about how a column is written."""

    options: ReadOptions = field(default_factory=ReadOptions)
    separator: str | None = None
    decimal: DecimalMark | None = None
    # A guess about training data can be seen and undone; one about a model's input cannot.
    may_guess: bool = False
    # Values are held as compactly as they can be, until the table is stored.
    is_large: bool = False


@dataclass
class ParsedColumn:
    """A column's typed values, with the format that was found and any warnings."""

    type: ColumnType
    values: Any
    hints: dict[str, Any] = field(default_factory=dict)
    notices: list[Notice] = field(default_factory=list)
    distinct: int | None = None

    def warn(self, code: str, message: str, **fixes: Advice) -> "ParsedColumn":
        self.notices.append(with_fixes(code, message, fixes))
        return self


def cast(cells: RawColumn, column: Column, context: ParseContext) -> ParsedColumn:
    """The cells as `column`'s type, or an error that names the first one that will not do."""
    return ColumnReader(cells, column, context).read()


class ColumnReader:
    """Parses one raw column as numbers, dates, booleans or text.

    `numbers` and `dates` parse the distinct texts, and give null for one that fails.
    """

    def __init__(self, cells: RawColumn, column: Column, context: ParseContext) -> None:
        self.cells, self.column, self.context = cells, column, context
        self.markers: MissingMarkers = markers_of(column).with_option(context.options.missing)

    def read(self) -> ParsedColumn:
        kind = self.column.type
        if kind in ("category", "text"):
            words = DistinctTexts(self.cells.as_text())
            return ParsedColumn(kind, words.spread(without(words.texts, self.markers.words)))
        is_time = self.column.time_of_day
        if not is_time and (quick := self.native(kind) or (kind == "number" and self.plain())):
            return quick
        words = DistinctTexts(self.cells.as_text())
        texts = without(words.texts, self.markers.values)
        if is_time:
            reading = self.times(texts)
        elif kind == "number":
            reading, _ = self.numbers(words, texts, self.column.unit or find_currency(texts))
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
            reading = ParsedColumn(kind, within_calendar(values.cast(STAMP, safe=False)))
            if zone := getattr(stored, "tz", None):
                offsets = zones.stored_offsets(reading.values, zone)
                self._to_clock(
                    reading, offsets, lambda at: self.cells.place(int(at.argmax())), zone
                )
            return reading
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
        decimal = self._given_decimal() or self.context.decimal
        if not self.cells.is_text or (decimal is None and self.column.decimal == ","):
            return None
        parse = narrow_plain_numbers if self.context.is_large else plain_numbers
        values = parse(self.cells.values, decimal, self.markers.values)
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
                types=f"{self.cells.name}:category",
            )
        return reading, numbers

    def dates(self, words: DistinctTexts, texts: pa.Array) -> ParsedColumn:
        given = self.context.options.date_format
        dates = parse_dates(texts, given or self.column.date_format, binding=bool(given))
        reading = ParsedColumn("datetime", dates.values, {"date_format": dates.format})
        self._to_century(reading, words, texts)
        offsets = zones.written_offsets(texts, dates.format)
        if self.column.type == "datetime" and reading.values.null_count > texts.null_count:
            counted = blank_out(from_epoch(texts), reading.values.is_valid())
            # pandas counts from 1970 in UTC if dates have a zone, and on their own clock if not.
            if self.column.time_zone or self.column.utc_offsets:
                offsets = np.where(flags(counted.is_valid()), np.inf, offsets)
            reading.values = pc.coalesce(reading.values, from_serials(texts), counted)
        self._to_clock(reading, offsets, words.place)
        if dates.ambiguous is not None:
            doubt = words.place(dates.ambiguous), ", and no date shows which part is the day."
            fix = "Set date_format to %d/%m/%Y or %m/%d/%Y, or write dates as 2024-01-31."
            self._report_ambiguity(
                reading, "date_format", doubt, f"It was read as {dates.format}.", fix
            )
        return reading

    def times(self, texts: pa.Array) -> ParsedColumn:
        """Times of day. Once a column is known to hold them, plain hours will do too."""
        hours = parse_times(texts)
        if self.column.time_of_day:
            plain = NumberParser(texts).parse(".").values.cast(pa.float64())
            is_outside = pc.or_(pc.less(plain, 0), pc.greater(plain, 24))
            hours = pc.coalesce(hours, blank_out(plain, is_outside))
        return ParsedColumn("number", hours, {"time_of_day": True})

    def finish(self, words: DistinctTexts, reading: ParsedColumn) -> ParsedColumn:
        """From a reading of the distinct texts to one of every row."""
        values = self._unmarked(reading.values) if reading.type == "number" else reading.values
        reading.values = words.spread(values)
        return reading

    def _to_century(self, reading: ParsedColumn, words: DistinctTexts, texts: pa.Array) -> None:
        latest = self.context.options.latest_year or self.column.latest_year
        if latest is None and self.context.may_guess:
            latest, doubtful = years.guess_latest_year(self.cells.name, texts, reading.values)
            if doubtful.any():
                reading.warn(
                    "ambiguous_century",
                    f"{words.place(doubtful)}, whose year has two digits. Such years were read as "
                    f"{latest - 99} to {latest}. If that is wrong, set latest_year.",
                    latest_year=None,
                )
        if latest and latest < years.USUAL_LATEST_YEAR:
            later = years.short_years_after(latest, texts, reading.values)
            reading.values = years.century_earlier(reading.values, later)
            is_short = later.any() or "%y" in (reading.hints["date_format"] or "")
            reading.hints["latest_year"] = latest if is_short else None

    def _to_clock(
        self,
        reading: ParsedColumn,
        offsets: zones.Offsets,
        place: Callable[[np.ndarray], Place],
        named: str | None = None,
    ) -> None:
        """Put dates that have offsets on the column's clock, which an upload's own dates set."""
        column = self.column
        if self.context.may_guess:
            found = {"time_zone": named} if named else zones.find_zone(reading.values, offsets)
            if found is None:
                found = {"time_zone": "UTC"}
                reading.warn(
                    "mixed_time_zones",
                    f"{place(~np.isnan(offsets))}, and other rows have other offsets. All were "
                    "turned to UTC. For local hours, leave the offsets out.",
                )
            reading.hints |= found
            column = column.model_copy(update=found)
        elif (lost := zones.unplaced(offsets, column) & flags(reading.values.is_valid())).any():
            had = " or ".join(column.utc_offsets or ["no offset"])
            raise place(lost).invalid(
                f", but the dates in training had {had}, so the local time is not known. "
                "Send it as the local clock read, such as 2024-01-31T18:00, with no offset."
            )
        reading.values = zones.on_clock(reading.values, offsets, column)

    def _given_decimal(self) -> DecimalMark | None:
        exact = self.cells.has_floats or not self.cells.is_text
        return "." if exact else self.context.options.decimal

    @property
    def _point_is_ambiguous(self) -> bool:
        """Between semicolons, 1.234 is as likely to mean a thousand and more."""
        return self.context.may_guess and self.context.separator == ";"

    def _decimal(
        self, words: DistinctTexts, numerals: NumberParser, reading: ParsedColumn
    ) -> DecimalMark:
        """The decimal mark of a column that does not show its own."""
        commas, points = numerals.ambiguous(","), numerals.ambiguous(".")
        known, separator = self.context.decimal or self.column.decimal, self.context.separator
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
        doubt = words.place(commas | points), ", whose mark may be decimal or separate thousands."
        taken = f"The decimal mark was taken to be {guess!r}."
        self._report_ambiguity(reading, "decimal", doubt, taken, "Set decimal to '.' or ','.")
        return guess

    def _report_ambiguity(
        self, reading: ParsedColumn, option: str, doubt: tuple[Place, str], taken: str, fix: str
    ) -> None:
        place, why = doubt
        if not self.context.may_guess:
            raise place.invalid(f"{why} {fix}", option)
        message = f"{place}{why} {taken} {fix}"
        reading.warn(f"ambiguous_{option}", message, **{option: _CHOICES[option]})

    def _unmarked(self, values: Any) -> Any:
        if not self.markers.numbers:
            return values
        floats = values.cast(pa.float64(), safe=False)
        return blank_out(values, pc.is_in(floats, pa.array(list(self.markers.numbers))))

    def _refusal(self, place: Place) -> Invalid:
        kind = self.column.type
        if self.column.time_of_day:
            return place.invalid(", which is not a time of day. Write it as 14:35.")
        if kind == "number" and str(place.value).endswith("%") and not self.context.may_guess:
            return place.invalid(
                ", but the numbers in training had no percent sign, so 40% could mean 40 or 0.4. "
                "Write it as training did."
            )
        fix = "Write it as 2024-01-31 or set date_format" if kind == "datetime" else "Correct it"
        return place.invalid(f", which is not {NOUNS[kind]}. {fix}, or leave it empty if missing.")


def booleans(texts: pa.Array) -> ParsedColumn:
    """True or false for each text, or null where it is neither."""
    found = pc.index_in(pc.utf8_lower(texts), pa.array(list(TRUTHS)))
    return ParsedColumn("boolean", pa.array(list(TRUTHS.values())).take(found))


def failures(texts: pa.Array, reading: ParsedColumn) -> np.ndarray:
    """A mask of the distinct texts that are present but could not be parsed."""
    return flags(pc.and_(texts.is_valid(), reading.values.is_null()))
