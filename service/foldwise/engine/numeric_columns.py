"""A frame's numeric columns, converted once and then indexed for each split."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from foldwise.engine.fast_paths import FastPathUnavailable
from foldwise.engine.step_fitter import Parts


class NumericColumns:
    """Numeric columns as the arrays that scikit-learn makes of some of a frame's rows.

    With `dtype=bool` the columns are booleans, read as after `astype("float64")`.
    """

    def __init__(self, frame: Any, columns: Any = slice(None), dtype: Any = None) -> None:
        if not isinstance(frame, pd.DataFrame) or len(frame) <= 2:
            raise FastPathUnavailable
        chosen = frame.loc[:, columns]
        kinds = {"bool", "boolean"} if dtype is bool else {"int64", "float64"}
        if not chosen.shape[1] or not {each.name for each in chosen.dtypes} <= kinds:
            raise FastPathUnavailable
        sample = frame.take([2, 0, 1]).loc[:, columns]
        if dtype is bool:
            chosen, sample, dtype = chosen.astype("float64"), sample.astype("float64"), np.float64
        # The order of a sum, and so its rounding, follows the layout in memory. Three rows show
        # which layout `check_array` would get from pandas for any rows of this frame.
        self._by_column = np.array(sample.to_numpy(), order="K").flags.f_contiguous
        self.values = np.asarray(chosen.to_numpy(dtype), order="F" if self._by_column else "C")
        if np.isinf(self.values).any():
            raise FastPathUnavailable

    @classmethod
    def of(cls, X: Any) -> "NumericColumns | None":
        """All of `X`, if it is a frame of nothing but numbers."""
        try:
            return cls(X)
        except FastPathUnavailable:
            return None

    def __call__(self, parts: Sequence[np.ndarray]) -> Parts:
        """A new array for each set of row positions."""
        if self._by_column:
            return [self.values.T.take(rows, axis=1).T for rows in parts]
        return [self.values.take(rows, axis=0) for rows in parts]
