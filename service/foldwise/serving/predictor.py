"""Predicts as a fitted pipeline does, through fast paths that are first checked against it."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from foldwise.columns.steps import steps_of
from foldwise.engine.fast_paths import FastPathUnavailable, report_failure, with_fallback
from foldwise.errors import Invalid
from foldwise.schemas.datasets import Column
from foldwise.serving.direct import DirectModel, derive
from foldwise.serving.features import Features, fast_features, first_steps, through
from foldwise.serving.inputs import count, part, values_of
from foldwise.serving.outputs import (
    BY_METHOD,
    Answers,
    Outputs,
    concat_answers,
    outputs_of_methods,
    slice_answers,
)
from foldwise.tables.names import shown
from foldwise.tables.rows import Values, to_frame

_TOLERANCE = 1e-9
_MOST_ROWS = 4096  # at a time, as a kernel takes memory for each row and training row
_MOST_CELLS = 4_000_000
_ARRAYS_OF_SCORES = 8  # about as many as are held at once on the way to probabilities
_TRIED_ALONE = 8
_INLINE_SECONDS = 0.002
_LEAST_ROW_SECONDS = 1e-6
_ORDINARY = 1e30


class Predictor:
    """Gives a pipeline's answers for typed rows.

    Given probes, at once or by `speed_up`, it uses fast preprocessing (`features`) and a stand-in
    for the estimator (`direct`), if they agree with the pipeline on those rows.
    """

    def __init__(
        self, pipeline: Pipeline, columns: Sequence[Column], probes: pd.DataFrame | None = None
    ) -> None:
        *self._steps, self.model = steps_of(pipeline)
        self.outputs = outputs_of_methods(name for name in BY_METHOD if hasattr(self.model, name))
        """The outputs that this estimator can give."""
        self._columns = columns
        widths = [getattr(step, "n_features_in_", 1) for step in (*self._steps, self.model)]
        widths += [
            at.stop
            for step in first_steps(pipeline)
            for at in getattr(step, "output_indices_", {}).values()
        ]
        widest = max(*widths, _ARRAYS_OF_SCORES * len(getattr(self.model, "classes_", ())))
        self._rows_at_once = min(_MOST_ROWS, _MOST_CELLS // widest + 1)
        # No reference back to `self`, so that its memory is freed the moment that it is let go.
        stock = [partial(to_frame, columns=columns), *(step.transform for step in self._steps)]
        self.features: Features = partial(through, stock)
        self.direct: DirectModel | None = None
        self._fast_path = f"serving.{type(self.model).__name__}"
        self.rowwise = False
        """Whether a row's answer is the same to the last bit, whatever rows come with it."""
        self.inline_rows = 0
        """How many rows `at_once` answers quickly enough to run on the event loop."""
        if probes is not None:
            self.speed_up(probes)

    def speed_up(self, probes: pd.DataFrame) -> None:
        """Derive and check the fast paths. Other threads may go on predicting meanwhile."""
        values = values_of(probes, self._columns)
        with np.errstate(all="ignore"):
            self._adopt_fast_paths(values)
        rows = [part(values, at, at + 1) for at in range(min(count(values), _TRIED_ALONE))]
        self.rowwise = self._is_rowwise(values, rows)
        if self.direct and self.rowwise:
            self.inline_rows = self._inline_rows(values, rows[0])

    def answer(self, values: Values, outputs: Outputs) -> Answers:
        """The pipeline's answers for at least one row."""
        pieces = [self._answer(piece, outputs) for piece in self._pieces(values)]
        return pieces[0] if len(pieces) == 1 else concat_answers(pieces)

    def at_once(self, values: Values, outputs: Outputs) -> Answers:
        """The answers in one pass. Raises `FastPathUnavailable`, or whatever a step raises."""
        if count(values) > self._rows_at_once:
            raise FastPathUnavailable
        with np.errstate(all="ignore"):
            return (self.direct or self._ask_estimator)(self.features(values), outputs)

    def decisions(self, values: Values) -> np.ndarray:
        """The pipeline's `decision_function`."""
        pieces = map(self.features, self._pieces(values))
        return np.concatenate([self.model.decision_function(self._named(X)) for X in pieces])

    def _pieces(self, values: Values) -> Iterator[Values]:
        total, size = count(values), self._rows_at_once
        if total <= size:
            return iter([values])
        return (part(values, at, at + size) for at in range(0, total, size))

    def _answer(self, values: Values, outputs: Outputs) -> Answers:
        try:
            with np.errstate(all="ignore"):
                direct = self.direct  # before `features`, since `speed_up` sets it after them
                X = self.features(values)
                stock = partial(self._ask_estimator, X, outputs)
                if direct is None:
                    return stock()
                return with_fallback(self._fast_path, partial(direct, X, outputs), stock)
        except ValueError as error:
            raise _refusal(values, error) from None

    def _ask_estimator(self, X: Any, outputs: Outputs) -> Answers:
        X = self._named(X)
        return {
            name: getattr(self.model, method)(X)
            for method, name in BY_METHOD.items()
            if name in outputs
        }

    def _named(self, X: Any) -> Any:
        """With no step before it, the estimator was fitted on a frame."""
        if isinstance(X, dict):
            return to_frame(X, self._columns)
        return X if self._steps else pd.DataFrame(X, columns=[c.name for c in self._columns])

    def _adopt_fast_paths(self, values: Values) -> None:
        """Take the derived parts, unless they answer the probes differently."""
        expected = self._ask_estimator(self.features(values), self.outputs)
        # A model that holds whole pipelines leaves the request's values to them.
        holds_pipelines = not self._steps and list(first_steps(self.model))
        columns = self._columns if holds_pipelines else None
        direct = with_fallback(self._fast_path, partial(derive, self.model, columns), lambda: None)
        try:
            features: Features = dict if columns else fast_features(self._steps, self._columns)
            self._check(features(values), direct, expected)
        except Exception as error:
            report_failure(self._fast_path, error)
        else:
            self.features = features
            self.direct = direct

    def _check(self, X: Any, direct: DirectModel | None, expected: Answers) -> None:
        """If a direct model declines, it is tried row by row, so that the others are checked."""
        try:
            pairs = [((direct or self._ask_estimator)(X, self.outputs), expected)]
        except FastPathUnavailable:
            pairs = []
            for at in range(len(expected["predictions"])):
                row = part(X, at, at + 1) if isinstance(X, dict) else X[at : at + 1]
                with suppress(FastPathUnavailable):
                    got = (direct or self._ask_estimator)(row, self.outputs)
                    pairs.append((got, slice_answers(expected, at, at + 1)))
        if not all(_same(got, stock, _TOLERANCE) for got, stock in pairs):
            raise ValueError("The answers differ.")

    def _is_rowwise(self, values: Values, rows: list[Values]) -> bool:
        if (
            self.direct
            and self.direct.rowwise
            and all(isinstance(step, ColumnTransformer) for step in self._steps)
        ):
            return True
        together = self.answer(values, self.outputs)
        alone = (self.answer(row, self.outputs) for row in rows)
        return all(
            _same(each, slice_answers(together, at, at + 1), 0) for at, each in enumerate(alone)
        )

    def _inline_rows(self, values: Values, row: Values) -> int:
        try:
            one = _seconds(lambda: self.at_once(row, self.outputs))
            many = _seconds(lambda: self.at_once(values, self.outputs))
        except FastPathUnavailable:
            return 0
        each = max((many - one) / count(values), _LEAST_ROW_SECONDS)
        return int((_INLINE_SECONDS - one) / each)


def _same(got: Answers, expected: Answers, tolerance: float) -> bool:
    return all(
        np.allclose(a, b, tolerance, tolerance, equal_nan=True)
        if b.dtype.kind == "f"
        else np.array_equal(a, b)
        for a, b in ((got[name], expected[name]) for name in expected)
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
