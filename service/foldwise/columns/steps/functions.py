"""Steps that apply a function to each value, and learn nothing."""

from dataclasses import dataclass
from operator import methodcaller
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.preprocessing import FunctionTransformer

from foldwise.catalogue.parameters import is_job_function
from foldwise.columns.steps.inputs import (
    Cells,
    DenseNumbers,
    FrameColumns,
    MatrixRows,
    RequestColumns,
    ServingInput,
    SplitRows,
    TrainingInput,
)
from foldwise.columns.steps.kind import (
    ANY,
    Coverage,
    FunctionKind,
    StepKind,
    applying,
    require,
    require_type,
)
from foldwise.engine.step_fitter import Parts


@dataclass(frozen=True, eq=False)
class CastBooleans:
    """Boolean columns of the frame, as floats."""

    columns: FrameColumns

    def __call__(self, split: SplitRows) -> Parts:
        return [part.astype("float64") for part in self.columns(split)]


class ToFloatKind(FunctionKind):
    """Booleans as 0.0, 1.0 and NaN: in every column, or only in the `columns` named."""

    name = "ToFloat"

    def transformer(self, **params: Any) -> FunctionTransformer:
        only = dict.fromkeys(params.get("columns", ()), "float64")
        return applying(methodcaller("astype", only or "float64"))

    def training(self, step: Any, source: TrainingInput) -> TrainingInput:
        return CastBooleans(require_type(source, FrameColumns))

    def serving(self, step: Any, source: ServingInput) -> ServingInput:
        columns = require_type(source, RequestColumns)
        require(columns.types <= {"boolean", "number"})
        return RequestColumns(columns.names, frozenset({"number"}))


class IsMissingKind(FunctionKind):
    """True where a value is missing. Unlike `MissingIndicator`, it takes columns of any type."""

    name = "IsMissing"

    def transformer(self, **params: Any) -> FunctionTransformer:
        return applying(pd.isna)

    def training(self, step: Any, source: TrainingInput) -> TrainingInput:
        columns = require_type(source, FrameColumns)
        return FrameColumns(columns.whole.isna(), columns.names)

    def serving(self, step: Any, source: ServingInput) -> ServingInput:
        names = require_type(source, RequestColumns).names
        return DenseNumbers(lambda cells: np.array([_gaps(cells, n) for n in names], np.float64).T)


class ToMatrixKind(FunctionKind):
    """Numbers as a float64 array that lies in memory one way, however pandas held them."""

    name = "ToMatrix"

    def transformer(self, **params: Any) -> FunctionTransformer:
        return applying(np.asfortranarray, dtype="float64")

    def training(self, step: Any, source: TrainingInput) -> TrainingInput:
        return MatrixRows(np.asfortranarray(require_type(source, FrameColumns).whole, np.float64))

    def serving(self, step: Any, source: ServingInput) -> ServingInput:
        return DenseNumbers(source.numbers())


class FunctionTransformerKind(StepKind):
    """One of the functions that a job can name, such as `log1p`, or none."""

    name, cls = "FunctionTransformer", FunctionTransformer
    serving_covers: ClassVar[Coverage] = dict.fromkeys(
        ("func", "inverse_func", "check_inverse", "accept_sparse", "feature_names_out"), ANY
    )

    def recognises(self, step: Any) -> bool:
        return is_job_function(step)

    def serving(self, step: Any, source: ServingInput) -> ServingInput:
        if step.func is None:  # which is also what a fitted `"passthrough"` becomes
            return source
        numbers = source.numbers()
        return DenseNumbers(lambda cells: step.func(numbers(cells)))


def _gaps(cells: Cells, name: str) -> Any:
    values = cells[name]
    if isinstance(values, np.ndarray):
        return np.isnan(values)
    return [value is None or value != value for value in values]
