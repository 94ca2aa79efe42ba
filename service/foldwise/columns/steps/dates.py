"""Steps that read dates and take them apart into numbers."""

from dataclasses import dataclass
from operator import attrgetter
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.pipeline import FeatureUnion
from sklearn.preprocessing import FunctionTransformer

from foldwise.columns.steps.inputs import Cells, DenseNumbers, RequestColumns, ServingInput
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
_SERVED_PARTS = ("year", "month", "day", "day_of_week", "hour")


@dataclass(frozen=True)
class _Timestamps(ServingInput):
    """Columns of timestamps in UTC."""

    names: list[str]


class SwapDayAndMonthKind(FunctionKind):
    """Rewrites `31/12/2024` month first. pandas' own `dayfirst` would also swap an ISO date's."""

    name = "SwapDayAndMonth"

    def transformer(self, **params: Any) -> FunctionTransformer:
        return applying(pd.DataFrame.replace, regex=_DAY_AND_MONTH, value=r"\2/\1/")

    def serving(self, step: Any, source: ServingInput) -> ServingInput:
        return _already_parsed(source)


class ParseDatesKind(FunctionKind):
    """Reads strings of one `format` as timestamps in UTC, and lets timestamps through."""

    name = "ParseDates"

    def transformer(self, **params: Any) -> FunctionTransformer:
        return applying(pd.DataFrame.apply, func=pd.to_datetime, format=params["format"], utc=True)

    def recognises(self, step: Any) -> bool:
        spelling = (getattr(step, "kw_args", None) or {}).get("format")
        return calls_same_function(step, self.transformer(format=spelling))

    def serving(self, step: Any, source: ServingInput) -> ServingInput:
        return _Timestamps(_already_parsed(source).names)


class DatePartsKind(StepKind):
    """A column for each of the `parts`, such as `year`, of each timestamp."""

    name, cls = "DateParts", FeatureUnion
    serving_covers: ClassVar[Coverage] = {"transformer_list": ANY}  # `serving` checks the members

    def stock(self, params: dict[str, Any], builder: Any) -> Any:
        return FeatureUnion([(part, _taking(part)) for part in params["parts"]])

    def serving(self, step: Any, source: ServingInput) -> ServingInput:
        if not isinstance(source, _Timestamps):
            raise FastPathUnavailable
        parts, names = [_part_taken(member) for _, member in step.transformer_list], source.names

        def take_apart(cells: Cells) -> np.ndarray:
            dates = [pd.DatetimeIndex(cells[name], dtype="datetime64[us]") for name in names]
            # `FeatureUnion` gives the first part of every column, then the second.
            return np.array([getattr(d, part) for part in parts for d in dates], np.float64).T

        return DenseNumbers(take_apart)


def _already_parsed(source: ServingInput) -> RequestColumns:
    """A request's dates arrive as timestamps, on which steps for strings have no effect."""
    if not isinstance(source, RequestColumns) or source.types != {"datetime"}:
        raise FastPathUnavailable
    return source


def _taking(part: str) -> FunctionTransformer:
    return applying(pd.DataFrame.apply, func=attrgetter(f"dt.{part}"))


def _part_taken(member: Any) -> str:
    found = [part for part in _SERVED_PARTS if calls_same_function(member, _taking(part))]
    require(found and covered(member, FunctionKind.serving_covers))
    return found[0]
