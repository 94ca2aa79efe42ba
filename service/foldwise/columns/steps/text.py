"""Steps that turn a column of free text into word weights."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import FunctionTransformer

from foldwise.columns.steps.inputs import FilledStrings, ServingInput, SparseNumbers
from foldwise.columns.steps.kind import Coverage, FunctionKind, StepKind, applying
from foldwise.engine.fast_paths import FastPathUnavailable


@dataclass(frozen=True)
class _Documents(ServingInput):
    """One column as a flat list of strings, with `fill` for missing."""

    name: str
    fill: str


class FlattenKind(FunctionKind):
    """Makes a table of one column into the list that a vectorizer takes."""

    name = "Flatten"

    def transformer(self, **params: Any) -> FunctionTransformer:
        return applying(np.ravel)

    def serving(self, step: Any, source: ServingInput) -> ServingInput:
        if not isinstance(source, FilledStrings) or len(source.fills) != 1:
            raise FastPathUnavailable
        [(name, fill)] = source.fills.items()
        return _Documents(name, fill)


class TfidfVectorizerKind(StepKind):
    """TF-IDF weights. Serving calls the fitted vectorizer, so it covers every parameter."""

    name, cls = "TfidfVectorizer", TfidfVectorizer
    serving_covers: ClassVar[Coverage] = dict.fromkeys(TfidfVectorizer().get_params())

    def serving(self, step: Any, source: ServingInput) -> ServingInput:
        if not isinstance(source, _Documents):
            raise FastPathUnavailable
        name, fill = source.name, source.fill
        return SparseNumbers(
            lambda cells: step.transform([fill if text is None else text for text in cells[name]])
        )
