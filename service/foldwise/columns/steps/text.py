"""Steps that turn a column of free text into word counts or weights."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain, repeat
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.sparsefuncs_fast import inplace_csr_row_normalize_l2

from foldwise.columns.steps.imputing import CodedStrings
from foldwise.columns.steps.inputs import (
    Cells,
    FilledColumns,
    FrameColumns,
    ServingInput,
    SparseNumbers,
    SparseRows,
    SplitRows,
    TrainingInput,
)
from foldwise.columns.steps.kind import (
    Coverage,
    FunctionKind,
    StepKind,
    applying,
    require,
    require_type,
)
from foldwise.engine.step_fitter import Parts, fit_and_transform

_COUNTING: Coverage = {
    "analyzer": ("word", "char", "char_wb"),
    "binary": (False, True),
    **dict.fromkeys(("strip_accents", "lowercase", "stop_words", "token_pattern", "ngram_range")),
    **dict.fromkeys(("max_df", "min_df", "max_features")),
}
_WEIGHTING: Coverage = {
    "norm": ("l2", None),
    **dict.fromkeys(("use_idf", "smooth_idf", "sublinear_tf"), (False, True)),
}


@dataclass(frozen=True, eq=False)
class _TrainingDocuments:
    """One column of strings as a flat list."""

    strings: CodedStrings

    def __call__(self, split: SplitRows) -> Parts:
        return [np.ravel(part) for part in self.strings(split)]


@dataclass(frozen=True)
class _RequestDocuments(ServingInput):
    """One column of a request as a flat list of strings, with `fill` for missing."""

    name: str
    fill: Any

    def __call__(self, cells: Cells) -> list[Any]:
        return [self.fill if text is None else text for text in cells[self.name]]


class FlattenKind(FunctionKind):
    """Makes a table of one column into the list that a vectorizer takes."""

    name = "Flatten"

    def transformer(self, **params: Any) -> FunctionTransformer:
        return applying(np.ravel)

    def training(self, step: Any, source: TrainingInput) -> TrainingInput:
        if isinstance(source, FrameColumns) and not source.whole.isna().any(axis=None):
            source = CodedStrings(source, None)
        strings = require_type(source, CodedStrings)
        require(len(strings.columns) == 1)
        return _TrainingDocuments(strings)

    def serving(self, step: Any, source: ServingInput) -> ServingInput:
        columns = FilledColumns.of(source)
        require(len(columns.fills) == 1 and columns.types <= {"category", "text"})
        return _RequestDocuments(*next(iter(columns.fills.items())))


class CountVectorizerKind(StepKind):
    """Counts each word. Both fast forms split text with the vectorizer's own analyzer."""

    name: ClassVar[str] = "CountVectorizer"
    cls: ClassVar[type] = CountVectorizer
    training_covers: ClassVar[Coverage] = _COUNTING
    serving_covers: ClassVar[Coverage] = _COUNTING

    def stock(self, params: dict[str, Any], builder: Any) -> Any:
        return self.cls(**params | {"ngram_range": tuple(params.get("ngram_range", (1, 1)))})

    def training(self, step: Any, source: TrainingInput) -> TrainingInput:
        return _WordCounts(step, require_type(source, _TrainingDocuments).strings)

    def serving(self, step: Any, source: ServingInput) -> ServingInput:
        texts = require_type(source, _RequestDocuments)
        analyze, column_of = step.build_analyzer(), step.vocabulary_.get
        width, weigh = len(step.vocabulary_), self._weighting(step)

        def vectorize(cells: Cells) -> SparseRows:
            rows = [list(map(column_of, analyze(text), repeat(-1))) for text in texts(cells)]
            return weigh(_counted(step, rows, width))

        return SparseNumbers(vectorize)

    def _weighting(self, step: Any) -> Callable[[SparseRows], SparseRows]:
        return lambda X: X


class TfidfVectorizerKind(CountVectorizerKind):
    """Weights each word's count by its rarity."""

    name, cls = "TfidfVectorizer", TfidfVectorizer
    training_covers: ClassVar[Coverage] = {**_COUNTING, **_WEIGHTING}
    serving_covers = training_covers

    def training(self, step: Any, source: TrainingInput) -> TrainingInput:
        counts = super().training(step, source)
        params = {name: getattr(step, name) for name in _WEIGHTING}
        return lambda split: fit_and_transform(TfidfTransformer(**params), counts(split), None)

    def _weighting(self, step: Any) -> Callable[[SparseRows], SparseRows]:
        """The operations of `TfidfTransformer.transform`, in its order."""
        idf = step.idf_ if step.use_idf else None

        def weigh(X: SparseRows) -> SparseRows:
            if step.sublinear_tf:
                X.data[:] = np.log(X.data) + 1.0
            if idf is not None:
                X.data[:] *= idf[X.indices]
            if step.norm:
                inplace_csr_row_normalize_l2(X)
            return X

        return weigh


class _WordCounts:
    """A vectorizer's counts on any split, from texts that are split into words only once."""

    def __init__(self, step: Any, strings: CodedStrings) -> None:
        self._step, self._strings, analyze = step, strings, step.build_analyzer()
        ids: dict[str, int] = {}
        texts = strings.columns[0][1].tolist()
        counted = (Counter(analyze(text)).items() for text in texts)
        rows = ([(ids.setdefault(word, len(ids)), n) for word, n in row] for row in counted)
        X = _rows(step, rows, 0)
        require(ids)
        alphabetical = np.argsort([ids[word] for word in sorted(ids)])
        # A row for each distinct text, whose words stay in the order that they first appear.
        self._counts = sparse.csr_matrix(
            (X.data, alphabetical[X.indices], X.indptr), shape=(len(texts), len(ids))
        )

    def __call__(self, split: SplitRows) -> Parts:
        [codes] = self._strings.codes(split)
        train, *others = (self._counts[codes[rows]] for rows in split.positions)
        kept = self._vocabulary(train)
        # The order within a row decides how its sums round. While fitting, scikit-learn has
        # the words in the order in which the training rows first use them; later, alphabetical.
        by_first_use = pd.unique(train.indices)
        place = np.zeros(train.shape[1], train.indices.dtype)
        place[by_first_use] = np.arange(len(by_first_use))
        train = sparse.csr_matrix((train.data, place[train.indices], train.indptr), train.shape)
        first = train.sorted_indices()[:, place[kept]]
        return [first, *(X[:, kept].sorted_indices() for X in others)]

    def _vocabulary(self, train: Any) -> np.ndarray:
        """The words that `min_df`, `max_df` and `max_features` keep."""
        step, (rows, words) = self._step, train.shape
        low, high = (
            n * rows if isinstance(n, float | np.floating) else n
            for n in (step.min_df, step.max_df)
        )
        texts = np.bincount(train.indices, minlength=words)
        kept = np.flatnonzero((texts > 0) & (texts >= low) & (texts <= high))
        require(len(kept))
        if step.max_features is not None and len(kept) > step.max_features:
            # The sort is unstable, so it must be scikit-learn's, on the same type of number.
            totals = np.bincount(train.indices, train.data, words).astype(train.dtype)
            kept = np.sort(kept[(-totals[kept]).argsort()[: step.max_features]])
        return kept


def _counted(step: Any, rows: list[list[int]], width: int) -> SparseRows:
    """The vectorizer's counts in column order, given each word's column, or -1 if it has none."""
    starts = np.arange(len(rows) + 1) * width
    columns = np.fromiter(chain.from_iterable(rows), np.intp)
    places = (starts[:-1].repeat(list(map(len, rows))) + columns)[columns >= 0]
    places, counts = np.unique(places, return_counts=True)
    data = (counts > 0 if step.binary else counts).astype(step.dtype)
    indices, indptr = (
        (places % width).astype(np.int32),
        places.searchsorted(starts).astype(np.int32),
    )
    return SparseRows(data, indices, indptr, (len(rows), width))


def _rows(step: Any, rows: Iterable[list[tuple[int, int]]], width: int) -> SparseRows:
    """The vectorizer's counts, given each row's columns and how often each occurs."""
    columns: list[int] = []
    counts: list[int] = []
    ends = [0]
    for row in rows:
        columns += [column for column, _ in row]
        counts += [1 if step.binary else count for _, count in row]
        ends.append(len(columns))
    indices, indptr = np.array(columns, np.int32), np.array(ends, np.int32)
    return SparseRows(np.array(counts, step.dtype), indices, indptr, (len(ends) - 1, width))
