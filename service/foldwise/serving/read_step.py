"""The `read` step of a stored pipeline, which reads a DataFrame's columns as the server would.

It lets the downloaded pipeline take what `pd.read_csv` makes of the uploaded file. The server
reads its own input, so it leaves the step out. The rules follow those of `foldwise.tables`.
"""

import io
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby
from operator import methodcaller

import pandas as pd
from sklearn.compose import ColumnTransformer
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
from foldwise.tables.missing import SPACES, markers_of

READ_STEP = "read columns"  # which no step of a job can be called
_USE_ARGUMENTS = "Read the file with the read_csv arguments in the model's description"
_LONGEST_MARKER = 10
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
    runs = [list(run) for _, run in groupby(columns, _spelling)]
    readers = [(str(at), applying(None), [c.name for c in run]) for at, run in enumerate(runs)]
    step = ColumnTransformer(readers, verbose_feature_names_out=False)
    # The readers learn nothing but the columns' names, so their functions can follow the fit.
    step.set_output(transform="pandas").fit(X.head(1))
    for (name, reader, _), (first, *_) in zip(readers, runs, strict=True):
        read = chain(as_type(object), *_functions(first, X[first.name], known.get(first.name, ())))
        for transformer in (reader, step.named_transformers_[name]):
            transformer.func, transformer.kw_args = pd.DataFrame.apply, {"func": read}
    return Pipeline([(READ_STEP, step), *pipeline.steps])


def without_read_step(pipeline: Pipeline) -> Pipeline:
    """The stored pipeline, for rows that have been read already."""
    return pipeline[1:] if pipeline.steps[0][0] == READ_STEP else pipeline


def _is_plain(column: Column) -> bool:
    hints = (column.decimal, column.unit, column.missing_values, column.time_of_day)
    return column.type == "number" and not column.missing and not any(hints)


def _spelling(column: Column) -> object:
    """Equal for columns that one function can read."""
    if column.type != "number" or column.decimal == ",":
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
        yield on_strings(_STRIPPED, unmarked, *_number_functions(column))
    yield as_type("float64")
    if markers.numbers:
        yield blanking(among(markers.numbers))
    if column.decimal == "," and values.abs().max() >= 1000 and not (values % 1).any():
        fractional = chain(methodcaller("mod", 1), methodcaller("gt", 0))
        doubt = f"Column {column.name!r} has a fraction, as if 1.234 had been meant as 1234"
        yield refusing(fractional, f"{doubt}. {_USE_ARGUMENTS}")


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
    distinct = pd.Series(values.dropna().unique())
    if lost := _missing_to_pandas(distinct):
        is_nan = chain(methodcaller("map", repr), methodcaller("eq", "nan"))
        doubt = f"Column {column.name!r} has NaN, which pandas also makes of its value {lost[0]!r}"
        yield refusing(is_nan, f"{doubt}. {_USE_ARGUMENTS}, or write None for missing")
    if known:
        numbers = pd.to_numeric(distinct, errors="coerce").dropna()
        if merged := set(numbers[numbers.duplicated()].tolist()):
            doubt = f"Column {column.name!r} has codes that differ as text but not as numbers"
            yield refusing(among(merged), f"{doubt}. {_USE_ARGUMENTS}")
        spellings = zip(numbers.tolist(), distinct[numbers.index], strict=True)
        yield looking_up(dict(spellings))
    yield _AS_TEXT
    yield each(partial(unicodedata.normalize, "NFC"))
    yield replacing("\xa0", " ")
    markers = markers_of(column)
    yield blanking(among(markers.words | {f"{number}" for number in markers.numbers}))
    cases = Counter(word.casefold() for word in known)
    by_case = {word.casefold(): word for word in known if cases[word.casefold()] == 1}
    yield looking_up(by_case, each(str.casefold))
    yield as_type("str")


def _missing_to_pandas(distinct: pd.Series) -> list[str]:
    """The values, such as None and NA, that `pd.read_csv` would take for missing."""
    short = distinct[distinct.map(len) <= _LONGEST_MARKER]
    read = pd.read_csv(io.StringIO(short.rename("value").to_csv()), dtype="str")
    return short[read["value"].isna().to_numpy()].tolist()
