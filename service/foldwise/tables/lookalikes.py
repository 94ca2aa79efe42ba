"""Finds columns that parse as numbers but mean something else: codes, days, months and weeks."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldwise.tables.cells import DistinctTexts, RawColumn, flags, matches

_SHORT = 2000
_MOST_LEVELS = 20
_FEWEST_PERIODS = 4
_YEARS = (1900, 2100)
# As a word of the name, unlike in `candidate`. An amount is often named as in `sales_to_date`.
_DATE_NAME = re.compile(r"(?i:(?<![a-z])(birth)?(date|fecha|dob)(?![a-z])|datum|日期)|[a-z]Date")
_AMOUNT_NAME = re.compile(r"(?i)to.?date|since|days")
# Counts of days since 1960 or 1970, as SAS, Stata and R keep them, stay below this.
_DAY_NUMBER_OF_1982 = 30_000


def are_day_numbers(name: str, numbers: pa.ChunkedArray) -> bool:
    """Whether a column is named as a date, and reaches a spreadsheet's numbers for recent days."""
    if not _DATE_NAME.search(name) or _AMOUNT_NAME.search(name):
        return False
    return _DAY_NUMBER_OF_1982 < (pc.max(numbers).as_py() or 0) < 70_000


def periods_in_a_year(numbers: pa.ChunkedArray) -> int | None:
    """The highest period, if each number is a period, a point and a year, as 12.2015 is."""
    if numbers.type != pa.float64() or not _are_periods(numbers.slice(0, 50)):
        return None
    distinct = pc.unique(numbers).drop_null()
    periods = np.unique(np.floor(np.asarray(distinct)))
    # A rate that stays near 1.2 has the same digits, but always the same whole part.
    varies = len(periods) > 1 and len(distinct) >= _FEWEST_PERIODS
    return int(periods.max()) if varies and _are_periods(distinct) else None


def _are_periods(numbers: pa.Array | pa.ChunkedArray) -> bool:
    fraction, period = np.modf(np.asarray(numbers.drop_null()))
    year = np.round(fraction * 10_000, 6)
    is_year = (year % 1 == 0) & (year >= _YEARS[0]) & (year <= _YEARS[1])
    return bool(np.all(is_year & (period >= 1) & (period <= 53)))


def respelt_number(cells: RawColumn, numbers: pa.ChunkedArray) -> tuple[str, str] | None:
    """Two texts of the column that are one number, as 1.1 and 1.10 are."""
    if not cells.is_text or not _are_few(numbers):
        return None
    written = cells.values.filter(numbers.is_valid()) if numbers.null_count else cells.values
    if pc.count_distinct(written) == pc.count_distinct(numbers):
        return None
    words = DistinctTexts(cells)
    first_rows = pc.index_in(pa.array(np.arange(len(words.texts)), words.codes.type), words.codes)
    seen: dict[float, str] = {}
    # Among many measurements, 8 beside 8.0 is everyday typing.
    are_many = len(words.texts) > _MOST_LEVELS
    for text, number in zip(
        words.texts.to_pylist(), numbers.take(first_rows).to_pylist(), strict=True
    ):
        if are_many and number and number.is_integer() and not re.search(r"[.,]00|[eE]", text):
            continue
        # Nothing is at stake for a marker such as -200, or for zero.
        if (
            number
            and number > 0
            and _digits(twin := seen.setdefault(number, text)) != _digits(text)
            and not (are_many and _is_padding(max(twin, text, key=len), words.texts, cells))
        ):
            return twin, text
    return None


def _is_padding(text: str, texts: pa.Array, cells: RawColumn) -> bool:
    """Whether a last zero only fills a place that no value uses, as in 9.50 among 9.5 and 12.3."""
    if not (found := re.search(r"[.,](\d*[1-9])0+$", text)):
        return False
    uses_more = matches(texts, rf"[.,]\d{{{len(found[1])},}}[1-9]").any()
    return not uses_more and not are_outline_numbers(cells)


def are_outline_numbers(cells: RawColumn) -> bool:
    """Whether the texts count on after the point, as 1.9, 1.10 and 1.11 do, unlike 1.05 or 1.50."""
    texts = DistinctTexts(cells).texts
    texts = texts.filter(matches(texts, r"\d"))
    if matches(texts, r"[.,]0\d").any() or not matches(texts, r"^\d+([.,]\d+)?$").all():
        return False
    tails = pc.replace_substring_regex(texts, r"^\d+[.,]?", "")
    padded = set(tails.filter(flags(pc.ends_with(tails, "0"))).to_pylist()) - {"0"}
    return bool(padded) and padded == {str(10 * (at + 1)) for at in range(len(padded))}


def _are_few(numbers: pa.ChunkedArray) -> bool:
    """Measurements seldom repeat, and hashing a long column of them would be slow."""
    if not pa.types.is_floating(numbers.type):
        return False
    if len(numbers) <= _SHORT:
        return True
    head = np.asarray(numbers.slice(0, _SHORT).drop_null())
    return 2 * len(np.unique(head)) <= len(head)


def _digits(text: str) -> str:
    """What is left without signs and separators, whose differences are never those of codes."""
    return re.sub(r"[^\deE]", "", text)
