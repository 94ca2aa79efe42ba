"""Steps that read dates and take them apart into numbers."""

from datetime import datetime
from operator import attrgetter
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn import clone
from sklearn.pipeline import FeatureUnion
from sklearn.preprocessing import FunctionTransformer

from foldwise.columns.steps.inputs import (
    Cells,
    DenseNumbers,
    FrameColumns,
    MatrixRows,
    RequestColumns,
    ServingInput,
    TrainingInput,
)
from foldwise.columns.steps.kind import (
    ANY,
    Coverage,
    FunctionKind,
    StepKind,
    applying,
    calls_same_function,
    covered,
    require,
)
from foldwise.engine.fast_paths import FastPathUnavailable

_DAY_AND_MONTH = r"^\s*(\d\d?)[-/.] ?(\d\d?)[-/.] ?"

USUAL_DATE_PARTS = ("year", "month", "day", "day_of_week", "hour")
DATE_PARTS: dict[str, Any] = {
    **{part: attrgetter(part) for part in ("year", "month", "day", "hour", "minute")},
    "day_of_week": datetime.weekday,
    "day_of_year": lambda moment: moment.timetuple().tm_yday,
}
"""The parts that `DateParts` can take, by pandas' names, each with how a `datetime` gives it."""


class _OnDateStrings(FunctionKind):
    """A step for dates that are still strings. Frames and requests hold timestamps already."""

    def training(self, step: Any, source: TrainingInput) -> TrainingInput:
        columns = _timestamps(source)
        return FrameColumns(clone(step).fit_transform(columns.whole), columns.names)

    def serving(self, step: Any, source: ServingInput) -> ServingInput:
        return _already_parsed(source)


class SwapDayAndMonthKind(_OnDateStrings):
    """Rewrites `31/12/2024` month first. pandas' own `dayfirst` would also swap an ISO date's."""

    name = "SwapDayAndMonth"

    def transformer(self, **params: Any) -> FunctionTransformer:
        return applying(pd.DataFrame.replace, regex=_DAY_AND_MONTH, value=r"\2/\1/")


class ParseDatesKind(_OnDateStrings):
    """Reads strings of one `format` as timestamps in UTC, and lets timestamps through."""

    name = "ParseDates"

    def transformer(self, **params: Any) -> FunctionTransformer:
        return applying(pd.DataFrame.apply, func=pd.to_datetime, format=params["format"], utc=True)

    def recognises(self, step: Any) -> bool:
        spelling = (getattr(step, "kw_args", None) or {}).get("format")
        return calls_same_function(step, self.transformer(format=spelling))


class DatePartsKind(StepKind):
    """A column for each of the `parts`, such as `year`, of each timestamp."""

    name, cls = "DateParts", FeatureUnion
    training_covers: ClassVar[Coverage] = {"transformer_list": ANY}  # `_parts` checks the members
    serving_covers = training_covers

    def stock(self, params: dict[str, Any], builder: Any) -> Any:
        return FeatureUnion([(part, _taking(part)) for part in params["parts"]])

    def training(self, step: Any, source: TrainingInput) -> TrainingInput:
        require(_parts(step))
        return MatrixRows(clone(step).fit_transform(_timestamps(source).whole).astype(np.float64))

    def serving(self, step: Any, source: ServingInput) -> ServingInput:
        parts, names = _parts(step), _already_parsed(source).names

        def take_apart(cells: Cells) -> np.ndarray:
            # `FeatureUnion` gives the first part of every column, then the second.
            taken = [
                [None if moment is None else part(moment) for moment in cells[name]]
                for part in parts
                for name in names
            ]
            return np.array(taken, np.float64).T

        return DenseNumbers(take_apart)


def _timestamps(source: TrainingInput) -> FrameColumns:
    if not isinstance(source, FrameColumns) or any(t.kind != "M" for t in source.whole.dtypes):
        raise FastPathUnavailable
    return source


def _already_parsed(source: ServingInput) -> RequestColumns:
    if not isinstance(source, RequestColumns) or source.types != {"datetime"}:
        raise FastPathUnavailable
    return source


def _taking(part: str) -> FunctionTransformer:
    return applying(pd.DataFrame.apply, func=attrgetter(f"dt.{part}"))


def _parts(union: FeatureUnion) -> list[Any]:
    """How a `datetime` gives what each member of the union takes."""
    parts = []
    for _, member in union.transformer_list:
        found = [part for part in DATE_PARTS if calls_same_function(member, _taking(part))]
        require(found and covered(member, FunctionKind.serving_covers))
        parts.append(DATE_PARTS[found[0]])
    return parts
