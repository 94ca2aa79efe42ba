"""Steps that turn categories into numbers."""

import struct
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, TargetEncoder

from foldwise.columns.steps.imputing import CodedStrings
from foldwise.columns.steps.inputs import (
    Cells,
    DenseNumbers,
    FilledColumns,
    FrameColumns,
    ServingInput,
    SparseNumbers,
    SplitRows,
    TrainingInput,
)
from foldwise.columns.steps.kind import ANY, Coverage, StepKind, require
from foldwise.engine.fast_paths import FastPathUnavailable
from foldwise.engine.step_fitter import Parts

if TYPE_CHECKING:
    from foldwise.catalogue.build import Builder

NAN = "NaN"
"""How a plan, being JSON, spells NaN as an `unknown_value`."""


class OneHotEncoderKind(StepKind):
    """Gives each category a column of its own."""

    name, cls = "OneHotEncoder", OneHotEncoder
    training_covers: ClassVar[Coverage] = {
        "handle_unknown": ("error", "ignore"),
        "sparse_output": (False, True),
    }
    serving_covers: ClassVar[Coverage] = {
        "handle_unknown": ("error", "ignore", "infrequent_if_exist"),
        **dict.fromkeys(("sparse_output", "max_categories", "min_frequency", "categories", "drop")),
    }

    def training(self, step: Any, source: TrainingInput) -> TrainingInput:
        if isinstance(source, FrameColumns):
            return partial(_one_hot, step, _CodedValues(source))
        if not isinstance(source, CodedStrings):
            raise FastPathUnavailable
        return partial(_one_hot, step, source)

    def serving(self, step: Any, source: ServingInput) -> ServingInput:
        lookup = _OneHotLookup(step, FilledColumns.of(source))
        return SparseNumbers(lookup) if step.sparse_output else DenseNumbers(lookup)


class OrdinalEncoderKind(StepKind):
    """Numbers each column's categories."""

    name, cls = "OrdinalEncoder", OrdinalEncoder
    training_covers: ClassVar[Coverage] = {
        "handle_unknown": ("use_encoded_value",),
        "unknown_value": (np.nan, -1),
    }
    serving_covers: ClassVar[Coverage] = dict.fromkeys(
        ("categories", "handle_unknown", "unknown_value", "encoded_missing_value")
    )

    def stock(self, params: dict[str, Any], builder: "Builder") -> Any:
        return OrdinalEncoder(**{k: np.nan if v == NAN else v for k, v in params.items()})

    def training(self, step: Any, source: TrainingInput) -> TrainingInput:
        if not isinstance(source, CodedStrings):
            raise FastPathUnavailable

        def encode(split: SplitRows) -> Parts:
            numbers = np.column_stack([numbers for numbers, _ in _numbered(source, split)])
            numbers = np.where(numbers < 0, float(step.unknown_value), numbers)
            return [numbers[rows] for rows in split.positions]

        return encode

    def serving(self, step: Any, source: ServingInput) -> ServingInput:
        columns, lookups = FilledColumns.of(source), []
        for name, categories in zip(columns.fills, step.categories_, strict=True):
            numbers = {
                each: step.encoded_missing_value if each != each else number
                for number, each in enumerate(categories.tolist())
            }
            lookups.append(columns.lookup(name, numbers, step.unknown_value))
        return DenseNumbers(lambda cells: np.array([f(cells) for f in lookups], np.float64).T)


class TargetEncoderKind(StepKind):
    """Replaces each category by its mean target, estimated on other rows."""

    name, cls = "TargetEncoder", TargetEncoder
    serving_covers: ClassVar[Coverage] = {"cv": ANY, "smooth": ANY, "target_type": ANY}

    def stock(self, params: dict[str, Any], builder: "Builder") -> Any:
        return builder.estimator(self.name, params, "transformer", "preprocessing")  # seeds `cv`

    def serving(self, step: Any, source: ServingInput) -> ServingInput:
        columns, means, lookups = FilledColumns.of(source), np.atleast_1d(step.target_mean_), []
        for at, name in enumerate(columns.fills):
            # `encodings_` has an array for each column and class. An unseen category gets the
            # target's mean, which is the last row here.
            encodings = step.encodings_[at * len(means) : (at + 1) * len(means)]
            rows = {category: row for row, category in enumerate(step.categories_[at].tolist())}
            table = np.vstack([np.column_stack(encodings), means])
            lookups.append((columns.lookup(name, rows, -1), table))

        def encode(cells: Cells) -> np.ndarray:
            return np.concatenate([table[rows(cells)] for rows, table in lookups], axis=1)

        return DenseNumbers(encode)


class _CodedValues:
    """Columns as positions among their sorted values. As in an encoder, NaN is the last value."""

    def __init__(self, source: FrameColumns) -> None:
        columns = [source.frame[name] for name in source.names]
        require(all(column.dtype.name in ("str", "int64", "bool") for column in columns))
        coded = (pd.factorize(column, sort=True) for column in columns)
        self._codes = [np.where(codes < 0, len(values), codes) for codes, values in coded]

    def codes(self, split: SplitRows) -> list[np.ndarray]:
        return self._codes


def _numbered(
    source: CodedStrings | _CodedValues, split: SplitRows
) -> Iterator[tuple[np.ndarray, int]]:
    """For each column, every row's rank among the training values, or -1, and their number."""
    for codes in source.codes(split):
        seen = np.bincount(codes[split.positions[0]], minlength=codes.max() + 1) > 0
        yield np.where(seen, seen.cumsum() - 1, -1)[codes], int(seen.sum())


def _one_hot(step: Any, source: CodedStrings | _CodedValues, split: SplitRows) -> Parts:
    """A column for each value in the training rows, in sorted order. Other values set none."""
    columns, width = [], 0
    for numbers, count in _numbered(source, split):
        columns.append(np.where(numbers < 0, -1, width + numbers))
        width += count
    places, encoded = np.column_stack(columns), []
    for rows in split.positions:
        known = (hot := places[rows]) >= 0
        require(step.handle_unknown == "ignore" or known.all())
        ends = np.concatenate([[0], known.sum(axis=1).cumsum()])
        X = sparse.csr_matrix((np.ones(ends[-1]), hot[known], ends), shape=(len(rows), width))
        encoded.append(X if step.sparse_output else X.toarray())
    return encoded


class _OneHotLookup:
    """A fitted `OneHotEncoder` as a dictionary from each category to its output column."""

    def __init__(self, encoder: OneHotEncoder, columns: FilledColumns) -> None:
        # A value with no column sets a spare one past the end, which is then cut off.
        self._width = spare = len(encoder.get_feature_names_out())
        self._lookups = []
        nothing = [None] * len(columns.fills)
        infrequent = getattr(encoder, "infrequent_categories_", nothing)
        dropped = nothing if encoder.drop_idx_ is None else encoder.drop_idx_
        first = 0
        for at, name in enumerate(columns.fills):
            categories = encoder.categories_[at]
            is_rare = pd.Index(categories).isin(() if infrequent[at] is None else infrequent[at])
            has_column = ~is_rare
            if dropped[at] is not None:
                require(not is_rare.any())
                has_column[dropped[at]] = False
            # Infrequent categories share a column after the others. An unseen value joins them
            # under "infrequent_if_exist", but not under "ignore".
            shared = first + int(has_column.sum())
            others = np.where(is_rare, shared, spare)
            places = np.where(has_column, first + has_column.cumsum() - 1, others)
            pooled = shared if is_rare.any() else spare
            unseen = {"error": None, "ignore": spare}.get(encoder.handle_unknown, pooled)
            table = dict(zip(categories.tolist(), places.tolist(), strict=True))
            self._lookups.append(columns.lookup(name, table, unseen))
            first = shared + int(is_rare.any())

    def __call__(self, cells: Cells) -> np.ndarray:
        places: list[int] = []
        for lookup in self._lookups:
            places += lookup(cells)
        packed = struct.pack(f"{len(places)}n", *places)  # quicker than `np.array`
        hot = np.frombuffer(packed, np.intp).reshape(len(self._lookups), -1)
        X = np.zeros((hot.shape[1], self._width + 1))
        X[np.arange(len(X)), hot] = 1
        return X[:, :-1]
