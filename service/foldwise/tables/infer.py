"""Deciding a column's type from its cells."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldwise.schemas.datasets import Column, ColumnType
from foldwise.tables.cast import NOUNS, ColumnReader, ParseContext, ParsedColumn, booleans, failures
from foldwise.tables.cells import (
    DistinctTexts,
    Place,
    RawColumn,
    even_sample,
    flags,
    matches,
    without,
)
from foldwise.tables.dates import MONTH_DOT_YEAR, by_format, from_serials, parse_dates
from foldwise.tables.lookalikes import (
    are_day_numbers,
    are_outline_numbers,
    periods_in_a_year,
    respelt_number,
)
from foldwise.tables.missing import na_is_a_code
from foldwise.tables.names import fold, respellings, shown
from foldwise.tables.numbers import SIGN, NumberParser, find_unit
from foldwise.tables.times import LIKE_A_TIME, parse_times

_MOST_STRAYS = 100
_MOST_COMPARED = 1000
_MOST_HOURS = 24
_MOST_LEVELS_WITH_UNIT = 20
_LIKE_A_DATE = re.compile(r"\d\d\D+\d|\d\D+\d\d|([a-z]{3}|^\d\d?)[-/ ]\d{4}$")
_LIKE_A_TIME = re.compile(LIKE_A_TIME)
_DOTTED_TIME = re.compile(r"(\d\d\.){2}\d\d")
_LIKE_A_NUMBER = re.compile(r"\W{0,3}([a-z]{1,2}\$\W{0,2})?\d")
# Chinese and Japanese have no spaces, and about two characters to a word. Thai, Lao, Tibetan,
# Burmese and Khmer have none either, and about five.
_HAN, _THAI = r"\u3040-\u9fff", r"\u0e00-\u109f\u1780-\u17ff"
_WORD = re.compile(rf"[{_HAN}]{{1,2}}|[{_THAI}]{{1,5}}|[^\s{_HAN}{_THAI}]+")
_NATIVE: tuple[ColumnType, ...] = ("boolean", "datetime", "number")


def infer(cells: RawColumn, context: ParseContext, given: ColumnType | None = None) -> ParsedColumn:
    """Read a column as the `given` type, or as the one that suits it."""
    column = Column(name=cells.name, type=given or "text", missing=0, distinct=0)
    if given == "number" and cells.is_text:
        texts = DistinctTexts(cells).texts
        column.time_of_day = parse_times(even_sample(texts)).is_valid().true_count > 0 or None
        column.unit = None if column.time_of_day else find_unit(texts)
    reader = ColumnReader(cells, column, context)
    if given in NOUNS:
        reading = reader.read()
    elif given or cells.is_category:
        reading = _as_words(reader, DistinctTexts(cells.as_text()), given or "category")
    else:
        reading = _stored_or_plain(reader) or _from_text(reader, DistinctTexts(cells.as_text()))
        if reading.type == "number" and not reading.hints.get("time_of_day"):
            reading = _unless_lookalike(reader, reading)
    added = [*reader.markers.added, *reading.hints.get("missing_values", ())]
    reading.hints["missing_values"] = added or None
    return reading


def _stored_or_plain(reader: ColumnReader) -> ParsedColumn | None:
    """The values, if the file stores their type or they are all simple numbers."""
    reading = next(filter(None, map(reader.native, _NATIVE)), None)
    date_format = reader.context.options.date_format
    if date_format and _written_as(reader.cells, date_format):
        return None
    reading = reading or reader.plain()
    return reading if reading and reading.values.null_count < len(reading.values) else None


def _unless_lookalike(reader: ColumnReader, numbers: ParsedColumn) -> ParsedColumn:
    """The numbers, unless they are days, months, weeks or codes."""
    cells, name = reader.cells, reader.cells.name
    number, category = f"{name}:number", f"{name}:category"
    as_number = f"Set types to {number} if they are numbers."
    hints = {"missing_values": numbers.hints.get("missing_values", ())}
    if are_day_numbers(name, numbers.values):
        words = DistinctTexts(cells.as_text())
        days = reader.finish(words, ParsedColumn("datetime", from_serials(words.texts), hints))
        if days.values.null_count == numbers.values.null_count:
            message = "Such values were read as dates, as a spreadsheet counts days."
            message = f"{_first(cells, days)}. {message} {as_number}"
            return days.warn("number_like_dates", message, types=number)
    if highest := periods_in_a_year(numbers.values):
        first, words = _first(cells, numbers), DistinctTexts(cells.as_text())
        if highest > 12:
            message = (
                f"{first}. Such values were taken for weeks and years, and read as a category. "
                f"{as_number}"
            )
            return _as_words(reader, words).warn("number_like_dates", message, types=number)
        months = by_format(words.texts, MONTH_DOT_YEAR)
        reading = ParsedColumn("datetime", months, hints | {"date_format": MONTH_DOT_YEAR})
        message = f"{first}. Such values were read as a month and a year. {as_number}"
        return reader.finish(words, reading).warn("number_like_dates", message, types=number)
    if twins := respelt_number(cells, numbers.values):
        words = DistinctTexts(cells)
        found = f"{words.place_of(twins[1])}, and another row holds "
        found += f"{shown(twins[0])}."
        if are_outline_numbers(cells):
            message = f"{found} The column was read as codes, which keeps them apart. {as_number}"
            return _as_words(reader, words).warn("possible_codes", message, types=number)
        message = f"They were read as one number. If they are codes, set types to {category}."
        numbers.warn("possible_codes", f"{found} {message}", types=category)
    return numbers


def _first(cells: RawColumn, reading: ParsedColumn) -> Place:
    """The first cell that is not missing."""
    return cells.place(pc.index(reading.values.is_valid(), True).as_py())


def _written_as(cells: RawColumn, date_format: str) -> bool:
    """Whether the first cells fit the format, as 20240131 fits %Y%m%d."""
    head = RawColumn(cells.name, cells.values.slice(0, 50), cells.rows).as_text().values
    head = head.combine_chunks()
    head = head.filter(matches(head, r"\d{6}"))
    return len(head) > 0 and by_format(head, date_format).null_count == 0


def _from_text(reader: ColumnReader, words: DistinctTexts) -> ParsedColumn:
    """A sample of the distinct texts says which type is worth trying on all of them."""
    texts = without(words.texts, reader.markers.values)
    sample, date_format = even_sample(texts), reader.context.options.date_format
    starts = [text[:80].lower() for text in sample.to_pylist()]
    if 0 < len(starts) < 20 and {"true", "false"}.issuperset(starts):
        return reader.finish(words, booleans(texts))
    if _are_times(sample, starts):
        return _unless_many_fail(reader, words, texts, reader.times(texts))
    may_be_dates = starts and (date_format or any(map(_LIKE_A_DATE.search, starts)))
    if may_be_dates and 2 * parse_dates(sample, date_format).values.null_count <= len(sample):
        return _unless_many_fail(reader, words, texts, reader.dates(words, texts))
    if any(map(_LIKE_A_NUMBER.match, starts)):
        unit = find_unit(sample)
        fits = NumberParser(sample, unit).fits
        if (fits["."] | fits[","]).mean() >= 0.2:
            return _as_numbers(reader, words, texts, unit)
    return _as_words(reader, words)


def _are_times(sample: pa.Array, starts: list[str]) -> bool:
    """18.00.00 could be a code. Whole hours lose nothing as a category, so a few stay one."""
    if not any(map(_LIKE_A_TIME.match, starts)) and (
        len(starts) <= _MOST_HOURS or not any(map(_DOTTED_TIME.fullmatch, starts))
    ):
        return False
    # 01.02.24 is a date sooner than a time.
    is_dated = parse_dates(sample).values.null_count == 0
    return not is_dated and 5 * parse_times(sample).null_count <= len(sample)


def _as_numbers(
    reader: ColumnReader, words: DistinctTexts, texts: pa.Array, unit: str | None
) -> ParsedColumn:
    reading, numbers = reader.numbers(words, texts, unit)
    number = f"{words.cells.name}:number"
    as_number = f"Set types to {number} to read"
    if numbers.zero_padded.any():
        return _as_words(reader, words)
    if numbers.huge.any():
        return _as_words(reader, words).warn(
            "huge_integers",
            f"{words.place(numbers.huge)}, which has more digits than a number keeps, so the "
            f"column was read as a category. {as_number} it rounded.",
            types=number,
        )
    if unit:
        place = words.place(has_unit := flags(pc.match_substring(texts, unit)))
        # A few values lose little as a category, and 1.2k beside 500 is not 1.2.
        measured = np.count_nonzero(has_unit & flags(reading.values.is_valid()))
        are_measurements = measured == len(texts) - texts.null_count > _MOST_LEVELS_WITH_UNIT
        if not SIGN.fullmatch(unit) and not are_measurements:
            message = f"{place}, so it was not read as numbers. {as_number} it without the unit."
            return _as_words(reader, words).warn("units_in_cells", message, types=number)
        message = f"{place}. The column was read as the numbers shown, without {unit!r}."
        reading.warn("sign_removed", message)
    return _unless_many_fail(reader, words, texts, reading, numbers.infinite)


def _unless_many_fail(
    reader: ColumnReader,
    words: DistinctTexts,
    texts: pa.Array,
    reading: ParsedColumn,
    infinite: np.ndarray | None = None,
) -> ParsedColumn:
    """Keep a reading that fails on a few stray cells at most; otherwise read words."""
    bad = failures(texts, reading)
    if not bad.any():
        return reader.finish(words, reading)
    good = flags(reading.values.is_valid())
    strays = bad if infinite is None else bad & ~infinite
    stray_cells, good_cells = int(words.counts[strays].sum()), int(words.counts[good].sum())
    name, others = words.cells.name, int(words.counts[bad].sum()) - 1
    noun = "a time of day" if reading.hints.get("time_of_day") else NOUNS[reading.type]
    found = f"{words.place(bad)}, which is not {noun}"
    found += f", nor are {others} more of its cells." if others else "."
    few = stray_cells <= max(1, good_cells // 20) and bad.sum() <= _MOST_STRAYS
    # A word that recurs among a handful of numbers is a level, as in 0, 1, 2, 3+.
    is_level = stray_cells > 1 and good.sum() <= 10 and reading.type == "number"
    is_label = is_level or _counts_rows(reading.values, good_cells)
    if few and not is_label and good_cells >= max(1, 3 * stray_cells):
        reading.hints["missing_values"] = texts.filter(bad).to_pylist()
        return reader.finish(words, reading).warn(
            "stray_value",
            f"{found} Such cells were read as missing. Correct them, name them in missing, "
            f"or set types to {name}:category to keep them.",
            missing=None,
            types=f"{name}:category",
        )
    fallback = _as_words(reader, words)
    if good_cells >= 4 * stray_cells or (good_cells >= stray_cells and strays.sum() <= 3):
        fallback.warn(
            "mixed_column",
            f"{found} The column was read as {fallback.type}. If such cells mean missing, name "
            f"them in missing; otherwise set types to {name}:{fallback.type}.",
            missing=None,
            types=f"{name}:{fallback.type}",
        )
    return fallback


def _counts_rows(values: pa.Array, cells: int) -> bool:
    """Whether these are row numbers. An odd one still names its row, so it is not missing."""
    if not pa.types.is_integer(values.type) or cells < 100:
        return False
    ends = pc.min_max(values).as_py()
    return len(values) - values.null_count == cells and ends["max"] - ends["min"] < 1.1 * cells


def _as_words(
    reader: ColumnReader, words: DistinctTexts, kind: ColumnType | None = None
) -> ParsedColumn:
    markers, reading = reader.markers, ParsedColumn("category", None)
    is_na = flags(pc.equal(words.texts, "NA"))
    if is_na.any() and "NA" not in (*markers.added, *markers.kept):
        others = even_sample(without(words.texts, markers.words)).to_pylist()
        if na_is_a_code(others):
            markers = markers.with_option(["!NA"])
            message = (
                "which was kept as a code like its neighbours. Set missing to NA if it is not."
            )
            reading.warn("na_kept", f"{words.place(is_na)}, {message}", missing="NA")
    texts = without(words.texts, markers.words)
    levels = texts if words.were_clean else pc.unique(texts)
    if kind is None and len(levels) <= _MOST_COMPARED:
        texts = _merge_case_variants(reading, words, texts)
        levels = pc.unique(texts)
    as_codes = reader.context.is_large and 2 * len(texts) < len(words.codes)
    reading.values = words.spread_as_codes(texts) if as_codes else words.spread(texts)
    reading.distinct = len(levels) - levels.null_count
    reading.hints["kept_values"] = list(markers.kept) or None
    present = len(reading.values) - reading.values.null_count
    reading.type = kind or ("text" if _is_prose(levels, present) else "category")
    if reading.type == "category" and len(levels) <= _MOST_COMPARED:
        _warn_of_variants(reading, words, levels.drop_null().to_pylist())
    return reading


def _is_prose(levels: pa.Array, present: int) -> bool:
    """Whether the values are several words long and seldom repeat."""
    count = len(levels) - levels.null_count
    if count < 5:
        return False
    sample = even_sample(levels).to_pylist()
    length = sum(len(_WORD.findall(text[:200])) for text in sample) / len(sample)
    return length >= 3 and (2 * count > present or count * length > 150)


def _merge_case_variants(reading: ParsedColumn, words: DistinctTexts, texts: pa.Array) -> pa.Array:
    """Give words that differ only in case their commonest spelling.

    In a code of one or two letters case may matter, as in Aa and AA, or mW and MW.
    """
    spelt = texts.to_pylist()
    if len({text and text.casefold() for text in spelt}) == len(set(spelt)):
        return texts
    commonest: dict[str, str] = {}
    for at in np.argsort(-words.counts, kind="stable"):
        if (text := spelt[at]) and (sum(map(str.isalpha, text)) > 2 or text.lower() == "no"):
            commonest.setdefault(text.casefold(), text)
    changes = respellings(spelt, commonest.values())
    if not changes:
        return texts
    first = next(iter(changes))
    reading.warn(
        "case_joined",
        f"{words.place_of(first)}, which was read as {shown(changes[first])}, "
        f"like any others that differ only in case. To keep them apart, set types to "
        f"{words.cells.name}:category.",
        types=f"{words.cells.name}:category",
    )
    return pa.array([changes.get(text, text) for text in spelt], texts.type)


def _warn_of_variants(reading: ParsedColumn, words: DistinctTexts, levels: list[str]) -> None:
    seen: dict[str, str] = {}
    for level in levels:
        twin = seen.setdefault(fold(level).rstrip("."), level)
        if twin != level:
            reading.warn(
                "similar_categories",
                f"{words.place_of(level)}, and another row holds "
                f"{shown(twin)}. They were kept apart. If they are one category, spell them alike.",
            )
            return
