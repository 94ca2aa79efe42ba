"""Parses dates as people write them. One with an offset is given in UTC; see `zones`."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from foldwise.tables.cells import blank_out, flags, matches

STAMP = pa.timestamp("us")

# A day number as spreadsheets count them, from 1927 to 2091, with any fraction of a day.
SERIAL = r"^[1-6]\d{4}(\.\d+)?$"
SERIAL_OF_1970 = 25_569
# A `date_format` of a day and a month in either order, and then a year.
USUAL_FORMAT = re.compile(r"(?:(?P<day_first>%d[-/. ]+%m)|%m[-/. ]+%d)[-/. ]+%[Yy]")
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    form: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for form in (name, name[:3])
} | {"sept": 9}
_PART = r"\d{1,4}|[a-z]{3,9}"
DATE = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
    rf"(?P<a>{_PART})(?:st|nd|rd|th)?(?P<mark>[-/. 年]|\. )(?P<b>{_PART})(?:st|nd|rd|th)?"
    r"(?:[-/. 月]|[.,] )(?P<c>\d{1,4})日?"
    r"(?:(?:t|,? +| at )(?P<hour>\d\d?)[:.](?P<minute>\d\d)"
    r"(?:[:.](?P<second>\d\d)(?:[.,](?P<fraction>\d{1,6})\d*)?)?"
    "[ \u202f]?(?P<half>[ap]m)? ?(?:z|utc|gmt)?"
    r"(?:(?P<sign>[+-])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?)?$"
)
# A month alone means its first day.
_WHOLE_MONTHS = (
    (r"^((?:19|20)\d\d)([-/])(\d\d)$", r"\1\2\3\21"),
    (r"^(\d\d?)[-/]((?:19|20)\d\d)$", r"\2-\1-1"),
    (r"^([a-z]{3,9})[- ](\d{4})$", r"1 \1 \2"),
)
# The format of 1.2015, which looks like a number.
MONTH_DOT_YEAR = "%m.%Y"
# By their digits, the units of the counts since 1970 that `DataFrame.to_json` writes.
_EPOCH_DIGITS = {"ms": r"\d{11,13}", "us": r"\d{15,16}", "ns": r"[1-8]?\d{18}"}
_DAY_IN_MS = 86_400_000


@dataclass(frozen=True)
class ParsedDates:
    """Parsed values, null where the text is no date."""

    values: pa.Array
    # Set where the order of day and month matters.
    format: str | None = None
    # Flags the texts that read differently in the other order, if nothing settles it.
    ambiguous: np.ndarray | None = None


def parse_dates(texts: pa.Array, known: str | None = None, binding: bool = False) -> ParsedDates:
    """Read each text as a date.

    A `known` format settles what the texts leave open; a `binding` one also overrules them.
    """
    formatted = by_format(texts, known) if known else None
    if formatted is not None and formatted.null_count == texts.null_count:
        return ParsedDates(formatted, known)
    dates = _iso(texts) or _DateParts(texts).read(_day_first(known), binding)
    if formatted is None:
        return dates
    first, second = (formatted, dates.values) if binding else (dates.values, formatted)
    used = known if binding and formatted.null_count < len(formatted) else None
    return ParsedDates(pc.coalesce(first, second), used or dates.format, dates.ambiguous)


def by_format(texts: pa.Array, date_format: str) -> pa.Array:
    """The texts read by a `strptime` format, or null where they do not fit it."""
    if date_format == MONTH_DOT_YEAR:
        # As a number, 1.2020 loses its last zero.
        texts = pc.replace_substring_regex(texts, r"^(\d\d?)[.,](\d{1,4})$", r"\1.\2000")
        texts = pc.replace_substring_regex(texts, r"^(\d\d?\.\d{4})0{0,3}$", r"\1")
    # pandas reads these two words as the present moment, whatever the format.
    texts = blank_out(texts, matches(texts, "^(now|today)$"))
    parsed = pd.to_datetime(texts.to_pandas(), format=date_format, errors="coerce", utc=True)
    return pa.array(parsed).cast(STAMP, safe=False)


def from_serials(texts: pa.Array) -> pa.Array:
    """The dates of a spreadsheet's day numbers, to the second."""
    days = blank_out(texts, ~matches(texts, SERIAL)).cast(pa.float64())
    seconds = pc.round(pc.multiply(pc.subtract(days, SERIAL_OF_1970), 86_400))
    return seconds.cast(pa.int64()).cast(pa.timestamp("s")).cast(STAMP)


def from_epoch(texts: pa.Array) -> pa.Array:
    """Milliseconds since 1970, or a finer unit. Seconds could be milliseconds early in 1970."""

    def counts(digits: str) -> pa.Array:
        return blank_out(texts, ~matches(texts, rf"^-?(?:{digits})$")).cast(pa.int64())

    small = counts(r"\d{1,10}")
    is_midnight = np.asarray(small.fill_null(1)) % _DAY_IN_MS == 0
    found = [blank_out(small, ~is_midnight).cast(pa.timestamp("ms"))]
    for unit, digits in _EPOCH_DIGITS.items():
        found.append(counts(digits).cast(pa.timestamp(unit)))
    return pc.coalesce(*(one.cast(STAMP, safe=False) for one in found))


def _day_first(date_format: str | None) -> bool | None:
    order = re.findall("%([dmYy])", date_format or "")
    return order[0] == "d" if order[:2] in (["d", "m"], ["m", "d"]) else None


def _iso(texts: pa.Array) -> ParsedDates | None:
    for kind in (STAMP, pa.timestamp("us", "UTC")):
        try:
            texts.drop_null().slice(0, 8).cast(kind)
            values = texts.cast(kind).cast(STAMP)
        except pa.ArrowInvalid:
            continue
        return ParsedDates(within_calendar(values))
    return None


def within_calendar(values: pa.Array) -> pa.Array:
    """Null for whatever is outside the years 1 to 9999, which Python cannot hold."""
    micros = values.cast(pa.int64())
    low, high = (np.datetime64(year, "us").astype(np.int64) for year in ("0001", "10000"))
    return blank_out(values, pc.or_(pc.less(micros, low), pc.greater_equal(micros, high)))


class _DateParts:
    """The parts of each date, before it is known which is the day."""

    def __init__(self, texts: pa.Array) -> None:
        texts = pc.utf8_lower(texts).cast(pa.string())
        for pattern, replacement in _WHOLE_MONTHS:
            texts = pc.replace_substring_regex(texts, pattern, replacement)
        parts = pc.extract_regex(texts, DATE)
        self.parts = {
            field.name: part.fill_null("")
            for field, part in zip(parts.type, parts.flatten(), strict=True)
        }
        a, b, c = (np.asarray(pc.binary_length(self.parts[name])) for name in "abc")
        self.named = {name: self._month(name) for name in "ab"}
        self.year_first = (a == 4) & (self.named["a"] == 0)
        self.short_year = ~self.year_first & (c == 2)
        self.numeric = ~self.year_first & (self.named["a"] == 0) & (self.named["b"] == 0)
        # 1.2.10 is a version and 1 2 10 a list, not dates.
        looks_odd = self._is("mark", ".") & self.short_year & (a + b < 4) | self._is("mark", " ")
        self.sound = np.where(self.year_first, c <= 2, (c == 2) | (c == 4))
        self.sound &= ~(self.numeric & looks_odd)

    def read(self, day_first: bool | None, binding: bool) -> ParsedDates:
        by_order = {order: self._stamps(order) for order in (True, False)}
        lead = int(np.isnat(by_order[False]).sum()) - int(np.isnat(by_order[True]).sum())
        used = self.numeric & ~(np.isnat(by_order[True]) & np.isnat(by_order[False]))
        if not used.any():
            return ParsedDates(_to_arrow(by_order[True]))
        first, ambiguous = int(used.argmax()), None
        mark = self.parts["mark"][first].as_py()
        if lead and not (binding and day_first is not None):
            day_first = lead > 0
        elif day_first is None:
            # Only slashes and dashes are written month first anywhere.
            differs = used & (by_order[True] != by_order[False])
            ambiguous = differs if differs.any() and "." not in mark else None
            day_first = mark != "/" or _looks_day_first(by_order, used)
        year = "%y" if self.short_year[first] else "%Y"
        date_format = mark.join(("%d", "%m", year) if day_first else ("%m", "%d", year))
        return ParsedDates(_to_arrow(by_order[day_first]), date_format, ambiguous)

    def _is(self, name: str, text: str) -> np.ndarray:
        return flags(pc.equal(self.parts[name], text))

    def _number(self, name: str) -> np.ndarray:
        part = self.parts[name]
        return np.asarray(pc.if_else(pc.ascii_is_decimal(part), part, "0").cast(pa.int64()))

    def _month(self, name: str) -> np.ndarray:
        found = pc.index_in(self.parts[name], pa.array(list(_MONTHS))).fill_null(-1)
        return np.array([*_MONTHS.values(), 0])[np.asarray(found)]

    def _stamps(self, day_first: bool) -> np.ndarray:
        a, b, c = (self._number(name) + self.named.get(name, 0) for name in "abc")
        month_first = (self.named["a"] > 0) | (self.numeric & (not day_first))
        year = np.where(self.year_first, a, c) + self.short_year * np.where(c < 69, 2000, 1900)
        month = np.where(month_first, a, b)
        day = np.where(self.year_first, c, np.where(month_first, b, a))
        months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
        days = months.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
        time, on_clock = self._time()
        real = (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months) & on_clock
        real &= self.sound & ((self.named["a"] == 0) | (self.named["b"] == 0))
        return np.where(real, days + time, np.datetime64("NaT", "us"))

    def _time(self) -> tuple[np.ndarray, np.ndarray]:
        hour, minute, second = (self._number(name) for name in ("hour", "minute", "second"))
        on_clock = (hour < 24) & (minute < 60) & (second < 60)
        hour = np.where(self._is("half", ""), hour, hour % 12 + 12 * self._is("half", "pm"))
        zone = self._number("zone_hour") * 60 + self._number("zone_minute")
        minutes = hour * 60 + minute + np.where(self._is("sign", "-"), zone, -zone)
        fraction = np.asarray(pc.utf8_rpad(self.parts["fraction"], 6, "0").cast(pa.int64()))
        return ((minutes * 60 + second) * 10**6 + fraction).astype("timedelta64[us]"), on_clock


def _looks_day_first(by_order: dict[bool, np.ndarray], used: np.ndarray) -> bool:
    """The better guess: first days of months, or else the order that spans less time."""
    days = {order: stamps[used].astype("datetime64[D]") for order, stamps in by_order.items()}
    for order, values in days.items():
        if (values == values.astype("datetime64[M]")).all():
            return order
    return bool(np.ptp(days[True]) < np.ptp(days[False]))


def _to_arrow(stamps: np.ndarray) -> pa.Array:
    return within_calendar(pa.array(stamps, STAMP, from_pandas=True))
