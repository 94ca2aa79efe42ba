"""A fitted pipeline's answers, by the quickest way that is shown to give the same ones."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from foldwise.engine.fast_paths import FastPathUnavailable
from foldwise.errors import Invalid
from foldwise.schemas.datasets import Column
from foldwise.serving.direct import Answers, Direct, derive
from foldwise.serving.features import Features, as_matrix, derive_features
from foldwise.serving.inputs import count, part, values_of
from foldwise.serving.probes import TOLERANCE
from foldwise.tables.names import shown
from foldwise.tables.rows import Values, to_frame

log = logging.getLogger(__name__)

_MOST_ROWS = 4096  # at a time, as a kernel takes memory for each row and training row
_MOST_CELLS = 4_000_000
_TRIED_ALONE = 8
_BRIEF_SECONDS = 0.002
_LEAST_ROW_SECONDS = 2e-6
_ORDINARY = 1e30


class Predictor:
    """Derived from a pipeline, and checked against it on the `probes` before it is trusted."""

    def __init__(self, pipeline: Pipeline, columns: Sequence[Column], probes: pd.DataFrame) -> None:
        *self._steps, self.model = (s for _, s in pipeline.steps if s not in (None, "passthrough"))
        self.has_probabilities = hasattr(self.model, "predict_proba")
        self._names = [column.name for column in columns]
        widest = max(getattr(step, "n_features_in_", 1) for step in (*self._steps, self.model))
        self._rows_at_once = min(_MOST_ROWS, _MOST_CELLS // widest + 1)
        # No reference back to `self`, so that its memory is freed the moment that it is let go.
        self.features: Features = partial(_stock_features, self._steps, columns)
        self.direct: Direct | None = None
        values = values_of(probes, columns)
        with np.errstate(all="ignore"):
            self._adopt(columns, values)
        rows = [part(values, at, at + 1) for at in range(min(count(values), _TRIED_ALONE))]
        self.rowwise = self._is_rowwise(values, rows)
        """Whether a row's answer is the same to the last bit, whatever rows come with it."""
        self.brief_rows = self._brief_rows(values, rows[0]) if self.direct and self.rowwise else 0
        """How many rows `at_once` answers so soon that another thread is not worth waking."""

    def answer(self, values: Values, probabilities: bool) -> Answers:
        """The pipeline's answers for at least one row."""
        pieces = [self._answer(piece, probabilities) for piece in self._pieces(values)]
        if len(pieces) == 1:
            return pieces[0]
        labels, shares = zip(*pieces, strict=True)
        return Answers(np.concatenate(labels), np.concatenate(shares) if probabilities else None)

    def at_once(self, values: Values, probabilities: bool) -> Answers:
        """The answers in one pass. Raises `FastPathUnavailable`, or whatever a step raises."""
        if count(values) > self._rows_at_once:
            raise FastPathUnavailable
        with np.errstate(all="ignore"):
            return (self.direct or self._ask)(self.features(values), probabilities)

    def decisions(self, values: Values) -> np.ndarray:
        """The pipeline's `decision_function`."""
        pieces = map(self.features, self._pieces(values))
        return np.concatenate([self.model.decision_function(self._named(X)) for X in pieces])

    def _pieces(self, values: Values) -> Iterator[Values]:
        total, size = count(values), self._rows_at_once
        if total <= size:
            return iter([values])
        return (part(values, at, at + size) for at in range(0, total, size))

    def _answer(self, values: Values, probabilities: bool) -> Answers:
        try:
            with np.errstate(all="ignore"):
                X = self.features(values)
                with suppress(FastPathUnavailable):
                    return (self.direct or self._ask)(X, probabilities)
                return self._ask(X, probabilities)
        except ValueError as error:
            raise _refusal(values, error) from None

    def _ask(self, X: Any, probabilities: bool) -> Answers:
        X = self._named(X)
        shares = self.model.predict_proba(X) if probabilities else None
        return Answers(self.model.predict(X), shares)

    def _named(self, X: Any) -> Any:
        """With no step before it, the estimator was fitted on a frame."""
        return X if self._steps else pd.DataFrame(X, columns=self._names)

    def _adopt(self, columns: Sequence[Column], values: Values) -> None:
        """Take the derived parts, unless they answer the probes differently."""
        expected = self._ask(self.features(values), self.has_probabilities)
        try:
            features, direct = _derive(self._steps, self.model, columns)
            self._check(features(values), direct, expected)
        except Exception:
            log.warning("A model's shortcuts failed their check and are not used.", exc_info=True)
        else:
            self.features, self.direct = features, direct

    def _check(self, X: Any, direct: Direct | None, expected: Answers) -> None:
        """A direct model is tried row by row, so that doubt of one leaves the others checked."""
        pairs = [] if direct else [(self._ask(X, self.has_probabilities), expected)]
        if direct:
            for at in range(X.shape[0]):
                with suppress(FastPathUnavailable):
                    got = direct(X[at : at + 1], self.has_probabilities)
                    pairs.append((got, expected.part(at, at + 1)))
        if not all(_same(got, stock, TOLERANCE) for got, stock in pairs):
            raise ValueError("The answers differ.")

    def _is_rowwise(self, values: Values, rows: list[Values]) -> bool:
        if self.direct and all(isinstance(step, ColumnTransformer) for step in self._steps):
            return True
        together = self.answer(values, self.has_probabilities)
        alone = (self.answer(row, self.has_probabilities) for row in rows)
        return all(_same(each, together.part(at, at + 1), 0) for at, each in enumerate(alone))

    def _brief_rows(self, values: Values, row: Values) -> int:
        try:
            one = _seconds(lambda: self.at_once(row, self.has_probabilities))
            many = _seconds(lambda: self.at_once(values, self.has_probabilities))
        except FastPathUnavailable:
            return 0
        each = max((many - one) / count(values), _LEAST_ROW_SECONDS)
        return int((_BRIEF_SECONDS - one) / each)


def _derive(
    steps: list[Any], model: Any, columns: Sequence[Column]
) -> tuple[Features, Direct | None]:
    if not steps:
        return as_matrix(columns), derive(model)
    first, rest = derive_features(steps[0], columns), steps[1:]
    return (lambda values: _through(rest, first(values))) if rest else first, derive(model)


def _stock_features(steps: Sequence[Any], columns: Sequence[Column], values: Values) -> Any:
    return _through(steps, to_frame(values, columns))


def _through(steps: Sequence[Any], X: Any) -> Any:
    for step in steps:
        X = step.transform(X)
    return X


def _same(got: Answers, expected: Answers, tolerance: float) -> bool:
    return all(
        np.allclose(a, b, tolerance, tolerance, equal_nan=True)
        if b.dtype.kind == "f"
        else np.array_equal(a, b)
        for a, b in zip(got, expected, strict=True)
        if a is not None and b is not None
    )


def _seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(3):
        started = time.thread_time()
        work()
        times.append(time.thread_time() - started)
    return min(times)


def _refusal(values: Values, error: ValueError) -> Invalid:
    for name, cells in values.items():
        if huge := [cell for cell in cells if isinstance(cell, float) and abs(cell) > _ORDINARY]:
            return Invalid(
                f"Column {shown(name)} holds {huge[0]:g}, which is too large for this model. "
                "Correct it, or send null if it is missing."
            )
    reason = str(error).strip().partition("\n")[0][:300].rstrip(".")
    return Invalid(f"The model cannot answer for these rows: {reason}. Correct the values.")
