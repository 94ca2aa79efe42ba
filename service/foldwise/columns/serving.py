"""A fitted `ColumnTransformer` as arrays and dictionaries, which give the same bits sooner."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import lru_cache
from itertools import accumulate, groupby
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer

from foldwise.columns.steps import kind_of, steps_of
from foldwise.columns.steps.inputs import (
    RequestColumns,
    ServingInput,
    SparseRows,
    row_of_each_value,
)
from foldwise.columns.steps.kind import ANY, Coverage, covered, require
from foldwise.columns.training import dense
from foldwise.engine.fast_paths import FastPathUnavailable
from foldwise.schemas.datasets import Column
from foldwise.tables.rows import Values, to_frame

Features = Callable[[Values], Any]
"""Makes a request's values into a matrix."""

_COVERS: Coverage = {"transformers": ANY, "sparse_threshold": ANY}


class ServingColumns:
    """A fitted `ColumnTransformer` in the serving forms of its steps.

    A branch with a step or a parameter value that those do not cover runs in scikit-learn.
    """

    def __init__(self, step: Any, columns: Sequence[Column]) -> None:
        require(type(step) is ColumnTransformer and covered(step, _COVERS))
        by_name = {column.name: column for column in columns}
        self.fast_branches: set[str] = set()
        self._sparse = step.sparse_output_
        self._branches: list[Features] = []
        for name, branch, names in _branches(step):
            taken = [by_name[each] for each in names]
            try:
                self._branches.append(_fast(branch, taken))
                self.fast_branches.add(name)
            except FastPathUnavailable:
                self._branches.append(stock_features(branch, taken))

    def __call__(self, values: Values) -> Any:
        blocks = [branch(values) for branch in self._branches]
        if self._sparse:
            return _join_sparse(blocks)
        if len(blocks) == 1:
            return np.asarray(dense(blocks[0]))
        return np.concatenate([dense(block) for block in blocks], axis=1)


def stock_features(step: Any, columns: Sequence[Column]) -> Features:
    """The fitted step's own `transform`, on a frame of those columns."""
    return lambda values: step.transform(to_frame(values, columns))


def encoded_categories(step: Any) -> Iterator[tuple[str, list[str]]]:
    """Each column whose strings a fitted `ColumnTransformer` encodes, and those it has seen."""
    for _, branch, columns in _branches(step) if isinstance(step, ColumnTransformer) else ():
        names = columns
        for each in steps_of(branch):
            if isinstance(each, SimpleImputer):  # which may drop columns, or add indicators
                names = each.get_feature_names_out(names)
                continue
            for name, seen in zip(names, getattr(each, "categories_", ()), strict=False):
                if name in columns and (strings := [v for v in seen if isinstance(v, str)]):
                    yield name, strings
            break


def _join_sparse(blocks: list[Any]) -> Any:
    """What `sparse.hstack` makes of the blocks, without a matrix object for each."""
    parts: list[Any] = []
    for is_sparse, run in groupby(blocks, lambda block: hasattr(block, "toarray")):
        if is_sparse:
            parts += [X if type(X) is SparseRows else X.tocsr() for X in run]
        else:
            parts.append(_without_zeros(np.concatenate(list(run), axis=1)))
    *starts, width = accumulate((X.shape[1] for X in parts), initial=0)
    data = np.concatenate([X.data for X in parts])
    columns = [X.indices + start for X, start in zip(parts, starts, strict=True)]
    indices = np.concatenate(columns, dtype=np.int32)
    ends, rows = np.add.reduce([X.indptr for X in parts], dtype=np.int32), parts[0].shape[0]
    if rows > 1:
        by_row = np.concatenate([row_of_each_value(X) for X in parts]).argsort(kind="stable")
        return sparse.csr_matrix((data[by_row], indices[by_row], ends), (rows, width))
    joined = copy(_empty_row(width))  # the constructor's checks would cost the most
    joined.data, joined.indices, joined.indptr = data, indices, ends
    return joined


def _without_zeros(X: np.ndarray) -> SparseRows:
    X = X.astype(np.float64) if X.dtype == object else X
    row, column = X.nonzero()
    ends = row.searchsorted(np.arange(len(X) + 1))
    return SparseRows(X[row, column], column, ends, (len(X), X.shape[1]))


@lru_cache(maxsize=256)
def _empty_row(width: int) -> Any:
    return sparse.csr_matrix((1, width))


def _branches(step: ColumnTransformer) -> list[tuple[str, Any, list[str]]]:
    return [each for each in step.transformers_ if each[1] != "drop"]


def _fast(branch: Any, columns: Sequence[Column]) -> Features:
    names, types = [c.name for c in columns], frozenset(c.type for c in columns)
    source: ServingInput = RequestColumns(names, types)
    for step in steps_of(branch):
        kind = kind_of(step)
        require(covered(step, kind.serving_covers))
        source = kind.serving(step, source)
    return source.output()
