"""The `read` step of a stored pipeline, which reads a DataFrame's columns as the server would.

It lets the downloaded pipeline take what `pd.read_csv` makes of the uploaded file. The server
reads its own input, so it leaves the step out. The rules follow those of `foldwise.tables`.
"""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from itertools import groupby
from operator import methodcaller

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from foldwise.columns.steps.kind import applying
from foldwise.schemas.datasets import Column
from foldwise.serving.pandas_calls import (
    ColumnFunction,
    among,
    as_type,
    blanking,
    chain,
    each,
    looking_up,
    on_strings,
    refusing,
    replacing,
)
from foldwise.serving.read_dates import date_functions, time_of_day_functions
from foldwise.tables.cast import TRUTHS
from foldwise.tables.missing import SPACES, MissingMarkers, markers_of

READ_STEP = "read columns"  # which no step of a job can be called
_USE_ARGUMENTS = "Read the file with the read_csv arguments in the model's description"
# The default `na_values` of `pd.read_csv`.
_MISSING_TO_PANDAS = frozenset(
    {"None", "NA", "N/A", "n/a", "NaN", "nan", "-NaN", "-nan", "NULL", "null", "<NA>"}
    | {"#NA", "#N/A", "#N/A N/A", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"}
)
_AS_OBJECTS, _AS_STRINGS, _CASEFOLDED = as_type(object), as_type("str"), each(str.casefold)
_STRIPPED = each(methodcaller("strip", SPACES))
_AS_TEXT = chain(each(str), _STRIPPED)


def with_read_step(
    pipeline: Pipeline,
    columns: Sequence[Column],
    X: pd.DataFrame,
    known: Mapping[str, Collection[str | None]],
) -> Pipeline:
    """The fitted pipeline behind a reader of the table `X`, unless pandas reads that right anyway.

    `known` has the categories that the pipeline's encoders have seen.
    """
    if all(_is_plain(column) for column in columns):
        return pipeline
    readers: dict[str, ColumnFunction] = {}
    for _, run in groupby(columns, _spelling):
        first, *others = run
        read = chain(_AS_OBJECTS, *_functions(first, X[first.name], known.get(first.name, ())))
        readers |= {column.name: read for column in (first, *others)}
    step = applying(pd.DataFrame.apply, func=readers, by_row=False).fit(X)
    return Pipeline([(READ_STEP, step), *pipeline.steps])


def without_read_step(pipeline: Pipeline) -> Pipeline:
    """The stored pipeline, for rows that have been read already."""
    return pipeline[1:] if pipeline.steps[0][0] == READ_STEP else pipeline


def _is_plain(column: Column) -> bool:
    hints = (column.decimal, column.unit, column.missing_values, column.time_of_day)
    return column.type == "number" and not column.missing and not any(hints)


def _spelling(column: Column) -> object:
    """Equal for columns that one function can read."""
    if column.type != "number" or column.decimal == "," or column.unit == "%":
        return column.name
    return column.model_dump(exclude={"name", "missing", "distinct"})


def _functions(
    column: Column, values: pd.Series, known: Collection[str | None]
) -> Iterator[ColumnFunction]:
    markers = markers_of(column)
    if column.type in ("category", "text"):
        yield from _word_functions(column, values, sorted(filter(None, known)))
        return
    yield blanking(pd.isna)  # None and `pd.NA` too become NaN
    unmarked = blanking(among(markers.values))
    if column.type == "datetime":
        yield chain(_AS_TEXT, unmarked, *date_functions(column))
        return
    if column.type == "boolean":
        yield chain(_AS_TEXT, unmarked, looking_up(TRUTHS, each(str.lower)))
    elif column.time_of_day:
        yield chain(_AS_TEXT, unmarked, *time_of_day_functions())
    else:
        if column.unit == "%":
            yield _refusing_fractions(column.name, values)
        yield on_strings(_STRIPPED, unmarked, *_number_functions(column))
    yield as_type("float64")
    if markers.numbers:
        yield blanking(among(markers.numbers))
    if column.decimal == "," and values.abs().max() >= 1000 and not (values % 1).any():
        fractional = chain(methodcaller("mod", 1), methodcaller("gt", 0))
        doubt = f"Column {column.name!r} has a fraction, as if 1.234 had been meant as 1234"
        yield refusing(fractional, f"{doubt}. {_USE_ARGUMENTS}")


def _refusing_fractions(name: str, percentages: pd.Series) -> ColumnFunction:
    """`pd.read_excel` gives 0.4 for 40%, which is far below any percentage that training had."""
    bound = float(np.fmin(percentages[percentages > 0].min() / 2, 1))
    numbers = on_strings(blanking(pd.notna)), as_type("float64")
    is_fraction = chain(*numbers, methodcaller("between", 0, bound, inclusive="neither"))
    doubt = f"Column {name!r} seems to hold 0.4 for 40%, as pd.read_excel gives"
    return refusing(is_fraction, f"{doubt}. Multiply it by 100, or write each as text with its %")


def _number_functions(column: Column) -> Iterator[ColumnFunction]:
    """These make numbers as people write them plain."""
    if column.unit:
        yield replacing(rf"\s*{re.escape(column.unit)}\s*", "")
    yield replacing("[\u2212\u2013]", "-")
    yield replacing(r"^\( ?(.+?) ?\)$|^(.+)-$", r"-\1\2")
    separators = "\\s'\u2019" + {".": ",", ",": ".", None: ""}[column.decimal]
    between_groups = rf"[{separators}](?=\d{{3}}(?!\d)|\d\d[{separators}]\d{{2,3}})"
    yield replacing(rf"(?<=\d)(?<!\d{{4}})(?<!^0)(?<!^-0){between_groups}", "")
    if column.decimal:
        yield replacing(",", ".")


def _word_functions(
    column: Column, values: pd.Series, known: list[str]
) -> Iterator[ColumnFunction]:
    distinct = values.dropna().unique().to_numpy(object)
    if lost := sorted(_MISSING_TO_PANDAS.intersection(distinct)):
        is_nan = chain(methodcaller("map", repr), methodcaller("eq", "nan"))
        doubt = f"Column {column.name!r} has NaN, which pandas also makes of its value {lost[0]!r}"
        yield refusing(is_nan, f"{doubt}. {_USE_ARGUMENTS}, or write None for missing")
    if column.subheader and column.subheader not in distinct:
        doubt = f"Column {column.name!r} holds {column.subheader!r}, from a second row of names"
        yield refusing(among([column.subheader]), f"{doubt}. {_USE_ARGUMENTS}")
    if known:
        yield from _codes_from_numbers(column.name, distinct)
    yield _as_words(markers_of(column))
    cases = Counter(word.casefold() for word in known)
    if by_case := {word.casefold(): word for word in known if cases[word.casefold()] == 1}:
        yield looking_up(by_case, _CASEFOLDED)
    yield _AS_STRINGS


def _codes_from_numbers(name: str, codes: np.ndarray) -> Iterator[ColumnFunction]:
    """These undo pandas' reading of codes as numbers, where no two became the same number."""
    numbers = pd.to_numeric(codes, errors="coerce").tolist()
    pairs = [pair for pair in zip(numbers, codes, strict=True) if not math.isnan(pair[0])]
    if merged := [n for n, count in Counter(n for n, _ in pairs).items() if count > 1]:
        doubt = f"Column {name!r} has codes that differ as text but not as numbers"
        yield refusing(among(merged), f"{doubt}. {_USE_ARGUMENTS}")
    if pairs:
        yield looking_up(dict(pairs))


@lru_cache(maxsize=16)  # so that columns share one object, which is stored once
def _as_words(markers: MissingMarkers) -> ColumnFunction:
    composed = each(partial(unicodedata.normalize, "NFC"))
    missing = markers.words | {str(number) for number in markers.numbers}
    return chain(_AS_TEXT, composed, replacing("\xa0", " "), blanking(among(missing)))
