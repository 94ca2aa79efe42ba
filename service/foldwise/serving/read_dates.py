"""How a stored pipeline's `read` step reads dates and times of day, from strings.

Each date is first rewritten with its year in front, so that pandas has nothing to guess.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from operator import methodcaller

import pandas as pd

from foldwise.schemas.datasets import Column
from foldwise.serving.pandas_calls import (
    ColumnFunction,
    as_type,
    chain,
    each,
    matching,
    refusing,
    replacing,
    where,
)
from foldwise.tables.dates import MONTH_DOT_YEAR, SERIAL, SERIAL_OF_1970, USUAL_FORMAT
from foldwise.tables.years import USUAL_LATEST_YEAR
from foldwise.tables.zones import zone_of

_DAY_OR_MONTH = r"(?:\d\d?|[a-z]{3,9})[-/., ]+"
_NUMERIC_DATE = r"^(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4})"
_CLOCK = r"(:\d\d(?:\.\d+)?(?:\s?[ap]m)?)\s?"
_ANY_ZONE = rf"{_CLOCK}(?:z|utc|gmt|[+-]\d\d(?::?\d\d)?)$"
_DOTTED_CLOCK = (
    replacing(r"(^|[ t])(\d\d?)\.(\d\d)\.(\d\d)\b", r"\1\2:\3:\4"),
    replacing(r"([ t])(\d\d?)\.(\d\d)(?![\d.])", r"\1\2:\3"),
    replacing(r"(:\d\d),(\d)", r"\1.\2"),
)
_PARSED = partial(pd.to_datetime, format="mixed")
_FROM_SERIALS = chain(
    as_type("float64"),
    methodcaller("sub", SERIAL_OF_1970),
    methodcaller("mul", 86_400),
    methodcaller("round"),
    partial(pd.to_datetime, unit="s"),
    each(str),
)


def date_functions(column: Column) -> Iterator[ColumnFunction]:
    """From strings to timestamps on the column's own clock."""
    spelling, name = column.date_format, column.name
    usual = USUAL_FORMAT.fullmatch(spelling or "")
    last = (column.latest_year or USUAL_LATEST_YEAR) - 2000
    past_century = _two_digits(range(last + 1, 100))
    if spelling == MONTH_DOT_YEAR:  # as a number, 1.2020 has lost its last zero
        yield replacing(r"^(\d\d?)[.,](\d{1,4})$", r"\1.\g<2>000")
        yield replacing(r"^(\d\d?\.\d{4})0+$", r"\1")
    if spelling and not usual:
        parsed = partial(pd.to_datetime, format=spelling, errors="coerce")
        century = [replacing(f"^20({past_century})", r"19\1")] if "%y" in spelling else []
        yield replacing(r"^(\d+)\.0$", r"\1")  # whole numbers beside gaps are floats to pandas
        yield where(chain(parsed, pd.notna), parsed, each(str), *century)
    yield where(matching(SERIAL), _FROM_SERIALS)
    yield replacing(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? |(?<=\d)(?:st|nd|rd|th|日)", "")
    yield replacing("[年月]", "-")
    yield replacing(r",? at |(?<=\d{4}), ", " ")
    yield replacing(rf"^({_DAY_OR_MONTH}{_DAY_OR_MONTH})({past_century})(?![\d:])", r"\g<1>19\2")
    yield replacing(rf"^({_DAY_OR_MONTH}{_DAY_OR_MONTH})(\d\d)(?![\d:])", r"\g<1>20\2")
    if usual:
        yield replacing(_NUMERIC_DATE, r"\3-\2-\1" if usual["day_first"] else r"\3-\1-\2")
    unclear = matching(rf"{_NUMERIC_DATE}|^-?\d*\.?\d*$")
    yield refusing(unclear, f"Column {name!r} has an unclear date. Write it as 2024-01-31")
    yield from _DOTTED_CLOCK
    yield from _on_own_clock(column)
    yield _PARSED
    yield as_type("datetime64[us]")


def time_of_day_functions() -> Iterator[ColumnFunction]:
    """From strings such as 2:30 PM to hours since midnight. A plain number is hours already."""
    midnight = pd.Timestamp("2000-01-01")
    yield where(
        matching(r":|\.\d\d\.|[ap]\.?m"),
        replacing("^(?=.)", f"{midnight:%Y-%m-%d} "),
        *_DOTTED_CLOCK,
        _PARSED,
        methodcaller("sub", midnight),
        methodcaller("div", pd.Timedelta(hours=1)),
    )


def _on_own_clock(column: Column) -> Iterator[ColumnFunction]:
    yield replacing(r"(?:utc|gmt)(?=[+-])", "")  # after which dateutil would turn the sign round
    if zone := zone_of(column):
        moved = each(methodcaller("tz_convert", zone)), each(methodcaller("tz_localize", None))
        yield where(matching(_ANY_ZONE), partial(_PARSED, utc=True), *moved, each(str))
        return
    for offset in column.utc_offsets or ():
        hours, minutes = offset.split(":")
        written = rf"\{hours}(?::?{minutes})" + ("?" if minutes == "00" else "")
        also = "|z|utc|gmt" if offset == "+00:00" else ""
        yield replacing(rf"{_CLOCK}(?:{written}{also})$", r"\1")
    doubt = f"Column {column.name!r} has a time zone that the model cannot place"
    yield refusing(matching(_ANY_ZONE), f"{doubt}. Write local times, without one")


def _two_digits(numbers: Iterable[int]) -> str:
    return "|".join(f"{number:02}" for number in numbers)
