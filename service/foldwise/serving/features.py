"""The fitted `preprocessing` step as arrays and dictionaries, which give the same bits sooner."""

from collections.abc import Callable, Iterator, Sequence
from itertools import repeat
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler, TargetEncoder

from foldwise.engine.fast_paths import FastPathUnavailable
from foldwise.schemas.datasets import Column
from foldwise.tables.rows import Values, to_frame

Features = Callable[[Values], Any]
Change = Callable[[Any], Any]


def derive_features(step: Any, columns: Sequence[Column]) -> Features:
    """What `step.transform` does. Parts that are not known here are left to scikit-learn."""
    if not isinstance(step, ColumnTransformer):
        return _stock(step, columns)
    by_name = {column.name: column for column in columns}
    blocks = []
    for branch, names in _branches(step):
        taken = [by_name[name] for name in names]
        try:
            blocks.append(_block(branch, taken))
        except FastPathUnavailable:
            blocks.append(_stock(branch, taken))
    join = _join_sparse if step.sparse_output_ else _join_dense
    return lambda values: join([block(values) for block in blocks])


def known_categories(step: Any) -> dict[str, frozenset[str | None]]:
    """What each encoded column held in training, and None, which is never news."""
    known = {}
    for branch, names in _branches(step) if isinstance(step, ColumnTransformer) else ():
        if encoder := getattr(branch, "named_steps", {}).get("encode"):
            for name, categories in zip(names, encoder.categories_, strict=True):
                known[name] = frozenset([*categories.tolist(), None])
    return known


def as_matrix(columns: Sequence[Column]) -> Features:
    """Numbers and booleans as they are, with NaN for missing."""
    names = [column.name for column in columns]
    return lambda values: np.array([values[name] for name in names], np.float64).T


def _branches(step: ColumnTransformer) -> Iterator[tuple[Any, list[str]]]:
    return ((branch, names) for _, branch, names in step.transformers_ if branch != "drop")


def _stock(step: Any, columns: Sequence[Column]) -> Features:
    return lambda values: step.transform(to_frame(values, columns))


def _block(branch: Any, columns: Sequence[Column]) -> Features:
    names = [column.name for column in columns]
    start: Features
    match getattr(branch, "steps", None):
        case [("impute", fill), ("encode", OneHotEncoder() as encoder), *rest]:
            start = _OneHot(names, encoder, fill.fill_value)
        case [("impute", fill), ("encode", TargetEncoder() as encoder), *rest]:
            start = _by_target(names, encoder, fill.fill_value)
        case [("impute", fill), ("flatten", _), ("vectorize", vectorizer), *rest]:
            start = _words(names[0], vectorizer, fill.fill_value)
        case [("parse", _), ("expand", union), *rest] | [_, ("parse", _), ("expand", union), *rest]:
            start = _date_parts(names, [part for part, _ in union.transformer_list])
        case [("cast", _), *rest] | [*rest]:
            start = as_matrix(columns)
        case _:
            raise FastPathUnavailable
    return _then(start, [_change(step) for _, step in rest])


def _then(start: Features, changes: Sequence[Change]) -> Features:
    def block(values: Values) -> Any:
        X = start(values)
        for change in changes:
            X = change(X)
        return X

    return block if changes else start


def _change(step: Any) -> Change:
    match step:
        case SimpleImputer(keep_empty_features=True, add_indicator=False):
            fill = step.statistics_.astype(np.float64)
            return lambda X: np.where(np.isnan(X), fill, X)
        case StandardScaler(with_mean=True, with_std=True):
            return lambda X: (X - step.mean_) / step.scale_
        case MinMaxScaler(clip=True):
            return lambda X: (X * step.scale_ + step.min_).clip(*step.feature_range)
    raise FastPathUnavailable


class _OneHot:
    """A category with no column of its own sets a spare one, which is then cut off."""

    def __init__(self, names: list[str], encoder: OneHotEncoder, fill: str) -> None:
        self._width = len(encoder.get_feature_names_out())
        self._plans: list[tuple[str, Any, int]] = []
        rare = getattr(encoder, "infrequent_categories_", [None] * len(names))
        first = 0
        for name, categories, pooled in zip(names, encoder.categories_, rare, strict=True):
            own = categories if pooled is None else categories[~pd.Index(categories).isin(pooled)]
            places = {category: first + at for at, category in enumerate(own.tolist())}
            other = self._width if pooled is None else first + len(own)
            self._plans.append((name, (places | {None: places.get(fill, other)}).get, other))
            first += len(own) + (pooled is not None)

    def __call__(self, values: Values) -> np.ndarray:
        places: list[int] = []
        for name, place, other in self._plans:
            places.extend(map(place, values[name], repeat(other)))
        hot = np.fromiter(places, np.intp, len(places)).reshape(len(self._plans), -1)
        X = np.zeros((hot.shape[1], self._width + 1))
        X[np.arange(len(X)), hot] = 1
        return X[:, :-1]


def _by_target(names: list[str], encoder: TargetEncoder, fill: str) -> Features:
    means, plans = np.atleast_1d(encoder.target_mean_), []
    for at, (name, categories) in enumerate(zip(names, encoder.categories_, strict=True)):
        encodings = encoder.encodings_[at * len(means) : (at + 1) * len(means)]
        rows = {category: row for row, category in enumerate(categories.tolist())}
        rows[None] = rows.get(fill, -1)
        plans.append((name, rows.get, np.vstack([np.column_stack(encodings), means])))
    return lambda values: np.concatenate(
        [table[list(map(row, values[name], repeat(-1)))] for name, row, table in plans], axis=1
    )


def _words(name: str, vectorizer: Any, fill: str) -> Features:
    return lambda values: vectorizer.transform([fill if t is None else t for t in values[name]])


def _date_parts(names: list[str], parts: list[str]) -> Features:
    def block(values: Values) -> np.ndarray:
        dates = [pd.DatetimeIndex(values[name], dtype="datetime64[us]") for name in names]
        return np.array([getattr(each, part) for part in parts for each in dates], np.float64).T

    return block


def _join_dense(blocks: list[Any]) -> np.ndarray:
    dense = [block.toarray() if hasattr(block, "toarray") else block for block in blocks]
    return np.concatenate(dense, axis=1) if len(dense) > 1 else np.asarray(dense[0])


def _join_sparse(blocks: list[Any]) -> Any:
    return sparse.hstack([sparse.csr_matrix(block) for block in blocks], "csr")
