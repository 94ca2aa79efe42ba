"""Steps that turn categories into numbers."""

from functools import partial
from itertools import repeat
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from sklearn.preprocessing import OneHotEncoder, TargetEncoder

from foldwise.columns.steps.imputing import CodedStrings
from foldwise.columns.steps.inputs import (
    Cells,
    DenseNumbers,
    FilledStrings,
    ServingInput,
    SparseNumbers,
    SplitRows,
    TrainingInput,
)
from foldwise.columns.steps.kind import ANY, Coverage, StepKind
from foldwise.engine.fast_paths import FastPathUnavailable
from foldwise.engine.step_fitter import Parts

if TYPE_CHECKING:
    from foldwise.catalogue.build import Builder


class OneHotEncoderKind(StepKind):
    """Gives each category a column of its own."""

    name, cls = "OneHotEncoder", OneHotEncoder
    training_covers: ClassVar[Coverage] = {"handle_unknown": ("ignore",), "sparse_output": (False,)}
    serving_covers: ClassVar[Coverage] = {
        "handle_unknown": ("ignore", "infrequent_if_exist"),
        "sparse_output": (False, True),
        "max_categories": ANY,
        "min_frequency": ANY,
    }

    def training(self, step: Any, source: TrainingInput) -> TrainingInput:
        if not isinstance(source, CodedStrings):
            raise FastPathUnavailable
        return partial(_one_hot, source)

    def serving(self, step: Any, source: ServingInput) -> ServingInput:
        if not isinstance(source, FilledStrings):
            raise FastPathUnavailable
        lookup = _OneHotLookup(step, source.fills)
        return SparseNumbers(lookup) if step.sparse_output else DenseNumbers(lookup)


class TargetEncoderKind(StepKind):
    """Replaces each category by its mean target, estimated on other rows."""

    name, cls = "TargetEncoder", TargetEncoder
    serving_covers: ClassVar[Coverage] = {"cv": ANY, "smooth": ANY, "target_type": ANY}

    def stock(self, params: dict[str, Any], builder: "Builder") -> Any:
        return builder.estimator(self.name, params, "transformer", "preprocessing")  # seeds `cv`

    def serving(self, step: Any, source: ServingInput) -> ServingInput:
        if not isinstance(source, FilledStrings):
            raise FastPathUnavailable
        means, lookups = np.atleast_1d(step.target_mean_), []
        for at, (name, fill) in enumerate(source.fills.items()):
            # `encodings_` has an array for each column and class. An unseen category gets the
            # target's mean, which is the last row here.
            encodings = step.encodings_[at * len(means) : (at + 1) * len(means)]
            rows = {category: row for row, category in enumerate(step.categories_[at].tolist())}
            rows[None] = rows.get(fill, -1)
            lookups.append((name, rows.get, np.vstack([np.column_stack(encodings), means])))

        def encode(cells: Cells) -> np.ndarray:
            blocks = [table[list(map(row, cells[n], repeat(-1)))] for n, row, table in lookups]
            return np.concatenate(blocks, axis=1)

        return DenseNumbers(encode)


def _one_hot(strings: CodedStrings, split: SplitRows) -> Parts:
    """A column for each value in the training rows, in sorted order. Other values set none."""
    places, width = [], 0
    for codes, words in strings.columns:
        seen = np.bincount(codes[split.positions[0]], minlength=len(words)) > 0
        places.append(np.where(seen, width + seen.cumsum() - 1, -1))
        width += int(seen.sum())
    encoded = [np.zeros((len(rows), width)) for rows in split.positions]
    for matrix, rows in zip(encoded, split.positions, strict=True):
        for (codes, _), place in zip(strings.columns, places, strict=True):
            at = place[codes[rows]]
            known = np.flatnonzero(at >= 0)
            matrix[known, at[known]] = 1.0
    return encoded


class _OneHotLookup:
    """A fitted `OneHotEncoder` as a dictionary from each category to its output column."""

    def __init__(self, encoder: OneHotEncoder, fills: dict[str, str]) -> None:
        # A value with no column sets a spare one past the end, which is then cut off.
        self._width = spare = len(encoder.get_feature_names_out())
        self._lookups: list[tuple[str, Any, int]] = []
        infrequent = getattr(encoder, "infrequent_categories_", [None] * len(fills))
        first = 0
        for at, (name, fill) in enumerate(fills.items()):
            rare = set() if infrequent[at] is None else set(infrequent[at].tolist())
            common = [each for each in encoder.categories_[at].tolist() if each not in rare]
            # Infrequent categories share a column after the others. An unseen value joins them
            # under "infrequent_if_exist", but not under "ignore".
            shared = first + len(common)
            places = {each: first + i for i, each in enumerate(common)}
            places |= dict.fromkeys(rare, shared)
            unseen = shared if rare and encoder.handle_unknown != "ignore" else spare
            places[None] = places.get(fill, unseen)
            self._lookups.append((name, places.get, unseen))
            first = shared + bool(rare)

    def __call__(self, cells: Cells) -> np.ndarray:
        places: list[int] = []
        for name, place, unseen in self._lookups:
            places.extend(map(place, cells[name], repeat(unseen)))
        hot = np.fromiter(places, np.intp, len(places)).reshape(len(self._lookups), -1)
        X = np.zeros((hot.shape[1], self._width + 1))
        X[np.arange(len(X)), hot] = 1
        return X[:, :-1]
