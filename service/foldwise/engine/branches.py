"""Imputing, scaling and one-hot encoding in NumPy, on columns that are read once for all splits.

The matrices equal scikit-learn's to the last bit and lie the same way in memory, since the order
of a sum, and so its rounding, follows the layout.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import clone, get_config
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from foldwise.engine.candidates import named_steps, token
from foldwise.engine.fast_paths import FastPathUnavailable

Parts = list[Any]  # the rows to fit on, then each set of rows to transform
Reader = Callable[[Sequence[np.ndarray]], Parts]  # given the positions of the same

_EPSILON = np.finfo(np.float64).eps


def _require(condition: Any) -> None:
    if not condition:
        raise FastPathUnavailable


def _gives_arrays(step: Any) -> bool:
    own = getattr(step, "_sklearn_output_config", None)
    return not own and get_config()["transform_output"] == "default"


def _is(step: Any, kind: type, **params: Any) -> bool:
    return (
        type(step) is kind
        and all(token(getattr(step, name)) == token(value) for name, value in params.items())
        and _gives_arrays(step)
    )


def fit_and_transform(step: Any, parts: Parts, y: Any) -> Parts:
    """Fit an unfitted transformer on the first part, as a pipeline would, and apply it to all."""
    if is_standard(step) and all(map(_are_finite_doubles, parts)):
        return _standardised(parts)
    if hasattr(step, "fit_transform"):
        first = step.fit_transform(parts[0], y)
    else:
        first = step.fit(parts[0], y).transform(parts[0])
    return [first, *map(step.transform, parts[1:])]


def is_standard(step: Any) -> bool:
    """Whether this is a `StandardScaler` as it comes."""
    return _is(step, StandardScaler, with_mean=True, with_std=True, copy=True)


def _are_finite_doubles(X: Any) -> bool:
    return type(X) is np.ndarray and X.dtype == np.float64 and X.size > 0 and np.isfinite(X.sum())


def _standardised(parts: Parts) -> Parts:
    X, rows = parts[0], len(parts[0])
    mean = X.sum(axis=0) / rows
    centred = X - mean
    variance = ((centred**2).sum(axis=0) - centred.sum(axis=0) ** 2 / rows) / rows
    constant = variance <= rows * _EPSILON * variance + (rows * mean * _EPSILON) ** 2
    scale = np.sqrt(np.where(constant, 1.0, variance))
    centred /= scale
    return [centred, *((part - mean) / scale for part in parts[1:])]


class NumericColumns:
    """Numeric columns as the arrays that scikit-learn makes of some of a frame's rows."""

    def __init__(self, frame: Any, columns: Any = slice(None), dtype: Any = None) -> None:
        _require(isinstance(frame, pd.DataFrame) and len(frame) > 2)
        chosen = frame.loc[:, columns]
        kinds = {"bool", "boolean"} if dtype is bool else {"int64", "float64"}
        _require(chosen.shape[1] and {each.name for each in chosen.dtypes} <= kinds)
        sample = frame.take([2, 0, 1]).loc[:, columns]
        if dtype is bool:
            chosen, sample, dtype = chosen.astype("float64"), sample.astype("float64"), np.float64
        self._by_column = np.array(sample.to_numpy(), order="K").flags.f_contiguous
        self.values = np.asarray(chosen.to_numpy(dtype), order="F" if self._by_column else "C")
        _require(not np.isinf(self.values).any())

    def __call__(self, parts: Sequence[np.ndarray]) -> Parts:
        if self._by_column:
            return [self.values.T.take(rows, axis=1).T for rows in parts]
        return [self.values.take(rows, axis=0) for rows in parts]


def _imputed(numbers: NumericColumns, statistic: Callable[[np.ndarray], Any]) -> Reader:
    gapped = np.flatnonzero(np.isnan(numbers.values).any(axis=0))

    def read(rows: Sequence[np.ndarray]) -> Parts:
        parts = numbers(rows)
        for column in gapped:
            known = parts[0][~np.isnan(parts[0][:, column]), column]
            fill = statistic(known) if len(known) else 0.0
            for part in parts:
                part[np.isnan(part[:, column]), column] = fill
        return parts

    return read


def _commonest_truth(values: np.ndarray) -> float:
    return float(2 * values.sum() > len(values))


class _Categories:
    """Text columns, with one word for missing, as positions among their sorted values."""

    def __init__(self, frame: pd.DataFrame, columns: list[str], fill: Any) -> None:
        _require(isinstance(fill, str) and all(frame[name].dtype == "str" for name in columns))
        self._columns = [pd.factorize(frame[name].fillna(fill), sort=True) for name in columns]

    def words(self, parts: Sequence[np.ndarray]) -> Parts:
        columns = [(codes, words.to_numpy(object)) for codes, words in self._columns]
        return [np.array([words[codes[rows]] for codes, words in columns]).T for rows in parts]

    def one_hot(self, parts: Sequence[np.ndarray]) -> Parts:
        places, width = [], 0
        for codes, words in self._columns:
            seen = np.bincount(codes[parts[0]], minlength=len(words)) > 0
            places.append(np.where(seen, width + seen.cumsum() - 1, -1))
            width += int(seen.sum())
        encoded = [np.zeros((len(rows), width)) for rows in parts]
        for matrix, rows in zip(encoded, parts, strict=True):
            for (codes, _), place in zip(self._columns, places, strict=True):
                at = place[codes[rows]]
                known = np.flatnonzero(at >= 0)
                matrix[known, at[known]] = 1.0
        return encoded


def _imputes(step: Any, strategy: str) -> bool:
    usual = {"keep_empty_features": True, "add_indicator": False, "copy": True}
    return _is(step, SimpleImputer, strategy=strategy, missing_values=np.nan, **usual)


def _casts_to_float(step: Any) -> bool:
    plain = _is(step, FunctionTransformer, kw_args=None, inverse_func=None, validate=False)
    return plain and repr(step.func) == "operator.methodcaller('astype', 'float64')"


def _is_one_hot(step: Any) -> bool:
    usual = dict.fromkeys(("drop", "min_frequency", "max_categories"))
    usual |= {"categories": "auto", "handle_unknown": "ignore", "sparse_output": False}
    return _is(step, OneHotEncoder, dtype=np.float64, **usual)


def _branch(frame: pd.DataFrame, branch: Any, columns: Any) -> tuple[Reader, list[Any]]:
    """How to read a branch's columns through its first steps, and the steps that are left."""
    _require(isinstance(columns, list) and columns and all(type(name) is str for name in columns))
    steps = [step for _, step in named_steps(branch) or [("", branch)]]
    first, second = steps[0], steps[1] if len(steps) > 1 else None
    if _imputes(first, "median"):
        return _imputed(NumericColumns(frame, columns, np.float64), np.median), steps[1:]
    if _casts_to_float(first) and _imputes(second, "most_frequent"):
        return _imputed(NumericColumns(frame, columns, bool), _commonest_truth), steps[2:]
    _require(_imputes(first, "constant"))
    categories = _Categories(frame, columns, first.fill_value)
    return (categories.one_hot, steps[2:]) if _is_one_hot(second) else (categories.words, steps[1:])


class Branches:
    """A `ColumnTransformer` over one frame. Steps that are not followed here run as they are."""

    def __init__(self, step: Any, frame: Any) -> None:
        _require(_is(step, ColumnTransformer, remainder="drop", transformer_weights=None))
        _require(isinstance(frame, pd.DataFrame) and frame.columns.is_unique)
        _require(step.sparse_threshold == 0 and step.transformers)
        self._branches = [_branch(frame, branch, names) for _, branch, names in step.transformers]

    def transform(self, rows: Sequence[np.ndarray], y: Any) -> Parts:
        """Fit on the first rows, whose target is `y`, and transform each set of rows."""
        outputs = []
        for read, steps in self._branches:
            parts = read(rows)
            for step in steps:
                if step not in (None, "passthrough"):
                    parts = fit_and_transform(step if is_standard(step) else clone(step), parts, y)
            outputs.append([part.toarray() if sparse.issparse(part) else part for part in parts])
        return [np.hstack(pieces) for pieces in zip(*outputs, strict=True)]
