"""The step that fills missing values."""

from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.impute import SimpleImputer

from foldwise.columns.steps.functions import CastBooleans
from foldwise.columns.steps.inputs import (
    Cells,
    DenseNumbers,
    FilledColumns,
    FrameColumns,
    MatrixRows,
    RequestColumns,
    ServingInput,
    SplitRows,
    TrainingInput,
)
from foldwise.columns.steps.kind import ANY, Coverage, StepKind, require
from foldwise.engine.fast_paths import FastPathUnavailable
from foldwise.engine.numeric_columns import NumericColumns
from foldwise.engine.step_fitter import Parts

PANDAS_NA = "<NA>"
"""How a plan spells `pd.NA` as `missing_values`, where it matches None as well as NaN."""

_Statistic = Callable[[np.ndarray, int], Any]
"""What fills one column of a training matrix."""


class CodedStrings:
    """String columns with their gaps filled, as positions among each column's sorted values.

    With no `fill`, each split fills a column with its commonest training value.
    """

    def __init__(self, source: FrameColumns, fill: str | None, keeps_empty: bool = False) -> None:
        columns = [source.frame[name] for name in source.names]
        require(all(column.dtype == "str" for column in columns))
        self._gaps = [column.isna().to_numpy() for column in columns]
        self._fill, self._keeps_empty = fill, keeps_empty and fill is not None
        filled = columns if fill is None else [column.fillna(fill) for column in columns]
        self.columns = [pd.factorize(column, sort=True) for column in filled]

    def codes(self, split: SplitRows) -> Iterator[np.ndarray]:
        """Each column's codes for all the rows, as this split fills them."""
        train = split.positions[0]
        for (codes, _), gaps in zip(self.columns, self._gaps, strict=True):
            require(self._keeps_empty or not gaps[train].all())
            if self._fill is None and gaps.any():
                # `SimpleImputer` breaks a tie towards the smaller value.
                yield np.where(gaps, np.bincount(codes[train[~gaps[train]]]).argmax(), codes)
            else:
                yield codes

    def __call__(self, split: SplitRows) -> Parts:
        values = [words.to_numpy(object) for _, words in self.columns]
        columns = list(zip(self.codes(split), values, strict=True))
        return [
            np.array([words[codes[rows]] for codes, words in columns]).T for rows in split.positions
        ]


class SimpleImputerKind(StepKind):
    """Fills each column's gaps with one value."""

    name, cls = "SimpleImputer", SimpleImputer
    training_covers: ClassVar[Coverage] = {
        "strategy": ("mean", "median", "most_frequent", "constant"),
        "fill_value": ANY,
        "keep_empty_features": ANY,
        "missing_values": (np.nan, pd.NA),
    }
    serving_covers: ClassVar[Coverage] = {**training_covers, "add_indicator": ANY}

    def stock(self, params: dict[str, Any], builder: Any) -> Any:
        if params.get("missing_values") == PANDAS_NA:
            params = params | {"missing_values": pd.NA}
        return SimpleImputer(**params)

    def training(self, step: Any, source: TrainingInput) -> TrainingInput:
        keeps_empty, statistics = step.keep_empty_features, {"mean": _mean, "median": _median}
        match step.strategy, source:
            case "mean" | "median", FrameColumns(frame, names):
                numbers = MatrixRows(NumericColumns(frame, names, np.float64).values)
                return _imputed(numbers, statistics[step.strategy], keeps_empty)
            case "mean" | "median", MatrixRows() as numbers:
                return _imputed(numbers, statistics[step.strategy], keeps_empty)
            case "most_frequent", CastBooleans(FrameColumns(frame, names)):
                numbers = MatrixRows(NumericColumns(frame, names, bool).values)
                return _imputed(numbers, _commonest_truth, keeps_empty)
            case "most_frequent", FrameColumns() as columns:
                return CodedStrings(columns, None)
            case "constant", FrameColumns() as columns:
                fill = "missing_value" if step.fill_value is None else step.fill_value
                require(isinstance(fill, str))
                return CodedStrings(columns, fill, keeps_empty)
        raise FastPathUnavailable

    def serving(self, step: Any, source: ServingInput) -> ServingInput:
        # `statistics_` holds what is filled in under every strategy; `fill_value` does not.
        # It has NaN for a column that the imputer drops.
        require(not pd.isna(step.statistics_).any())
        if isinstance(source, RequestColumns) and not step.add_indicator:
            require("datetime" not in source.types)
            fills = dict(zip(source.names, step.statistics_.tolist(), strict=True))
            return FilledColumns(fills, source.types)
        numbers, statistics = source.numbers(), step.statistics_.astype(np.float64)

        def impute(cells: Cells) -> np.ndarray:
            gaps = np.isnan(X := numbers(cells))
            X = np.where(gaps, statistics, X)
            return np.hstack([X, gaps[:, step.indicator_.features_]]) if step.add_indicator else X

        return DenseNumbers(impute)


def _imputed(numbers: MatrixRows, statistic: _Statistic, keeps_empty: bool) -> TrainingInput:
    with_gaps = np.flatnonzero(np.isnan(numbers.values).any(axis=0)).tolist()

    def impute(split: SplitRows) -> Parts:
        parts = numbers(split)
        for column in with_gaps:
            empty = np.isnan(parts[0][:, column]).all()
            require(keeps_empty or not empty)
            fill = 0.0 if empty else statistic(parts[0], column)
            for part in parts:
                part[np.isnan(part[:, column]), column] = fill
        return parts

    return impute


def _known(X: np.ndarray, column: int) -> np.ndarray:
    return X[~np.isnan(X[:, column]), column]


def _median(X: np.ndarray, column: int) -> float:
    return np.median(_known(X, column))


def _mean(X: np.ndarray, column: int) -> float:
    """A masked mean adds zeros for the gaps: pairwise if columns are contiguous, else in turn."""
    values = np.nan_to_num(X[:, column])
    total = values.sum() if X.flags.f_contiguous else values.cumsum()[-1]
    return total / len(_known(X, column))


def _commonest_truth(X: np.ndarray, column: int) -> float:
    """`SimpleImputer` breaks a tie towards the smaller value."""
    values = _known(X, column)
    return float(2 * values.sum() > len(values))
