"""Steps that fill missing values, and the cast that lets booleans be filled."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import methodcaller
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import FunctionTransformer

from foldwise.columns.steps.inputs import (
    DenseNumbers,
    FilledStrings,
    FrameColumns,
    RequestColumns,
    ServingInput,
    SplitRows,
    TrainingInput,
    as_floats,
)
from foldwise.columns.steps.kind import ANY, Coverage, FunctionKind, StepKind, applying, require
from foldwise.engine.fast_paths import FastPathUnavailable
from foldwise.engine.numeric_columns import NumericColumns
from foldwise.engine.step_fitter import Parts

PANDAS_NA = "<NA>"
"""How a plan spells `pd.NA` as `missing_values`, where it matches None as well as NaN."""


@dataclass(frozen=True, eq=False)
class _CastBooleans:
    """Boolean columns of the frame, as floats."""

    columns: FrameColumns

    def __call__(self, split: SplitRows) -> Parts:
        return [part.astype("float64") for part in self.columns(split)]


class CodedStrings:
    """String columns with their gaps filled, as positions among each column's sorted values."""

    def __init__(self, source: FrameColumns, fill: Any) -> None:
        columns = [source.frame[name] for name in source.names]
        require(isinstance(fill, str) and all(column.dtype == "str" for column in columns))
        self.columns = [pd.factorize(column.fillna(fill), sort=True) for column in columns]

    def __call__(self, split: SplitRows) -> Parts:
        columns = [(codes, words.to_numpy(object)) for codes, words in self.columns]
        return [
            np.array([words[codes[rows]] for codes, words in columns]).T for rows in split.positions
        ]


class ToFloatKind(FunctionKind):
    """Booleans as 0.0, 1.0 and NaN."""

    name = "ToFloat"

    def transformer(self, **params: Any) -> FunctionTransformer:
        return applying(methodcaller("astype", "float64"))

    def training(self, step: Any, source: TrainingInput) -> TrainingInput:
        if not isinstance(source, FrameColumns):
            raise FastPathUnavailable
        return _CastBooleans(source)

    def serving(self, step: Any, source: ServingInput) -> ServingInput:
        if not isinstance(source, RequestColumns) or source.types - {"boolean", "number"}:
            raise FastPathUnavailable
        return DenseNumbers(as_floats(source.names))


class SimpleImputerKind(StepKind):
    """Fills each column's gaps with one value."""

    name, cls = "SimpleImputer", SimpleImputer
    training_covers: ClassVar[Coverage] = {
        "strategy": ("median", "most_frequent", "constant"),
        "fill_value": ANY,
        "keep_empty_features": (True,),
    }
    serving_covers: ClassVar[Coverage] = {
        "strategy": ("mean", "median", "most_frequent", "constant"),
        "fill_value": ANY,
        "keep_empty_features": (True,),
        "missing_values": (np.nan, pd.NA),
    }

    def stock(self, params: dict[str, Any], builder: Any) -> Any:
        if params.get("missing_values") == PANDAS_NA:
            params = params | {"missing_values": pd.NA}
        return SimpleImputer(**params)

    def training(self, step: Any, source: TrainingInput) -> TrainingInput:
        match step.strategy, source:
            case "median", FrameColumns(frame, names):
                return _imputed(NumericColumns(frame, names, np.float64), np.median)
            case "most_frequent", _CastBooleans(FrameColumns(frame, names)):
                return _imputed(NumericColumns(frame, names, bool), _commonest_truth)
            case "constant", FrameColumns() as columns:
                return CodedStrings(columns, step.fill_value)
        raise FastPathUnavailable

    def serving(self, step: Any, source: ServingInput) -> ServingInput:
        # `statistics_` holds what is filled in under every strategy; `fill_value` does not.
        if isinstance(source, RequestColumns) and source.types <= {"category", "text"}:
            require(all(isinstance(fill, str) for fill in step.statistics_))
            return FilledStrings(dict(zip(source.names, step.statistics_, strict=True)))
        numbers, fills = source.numbers(), step.statistics_.astype(np.float64)
        return DenseNumbers(lambda cells: np.where(np.isnan(X := numbers(cells)), fills, X))


def _imputed(numbers: NumericColumns, statistic: Callable[[np.ndarray], Any]) -> TrainingInput:
    with_gaps = np.flatnonzero(np.isnan(numbers.values).any(axis=0))

    def impute(split: SplitRows) -> Parts:
        parts = numbers(split.positions)
        for column in with_gaps:
            known = parts[0][~np.isnan(parts[0][:, column]), column]
            fill = statistic(known) if len(known) else 0.0  # as `keep_empty_features` does
            for part in parts:
                part[np.isnan(part[:, column]), column] = fill
        return parts

    return impute


def _commonest_truth(values: np.ndarray) -> float:
    """`SimpleImputer` breaks a tie towards the smaller value."""
    return float(2 * values.sum() > len(values))
