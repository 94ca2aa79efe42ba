"""A model in memory: the one path from rows to predictions, whatever the route."""

from asyncio import Future
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.pipeline import Pipeline

from foldwise.errors import Invalid, Unavailable
from foldwise.interrupts import checkpoint
from foldwise.schemas.common import Notice
from foldwise.schemas.lazy_list import Items
from foldwise.schemas.models import Model
from foldwise.serving.batching import Batcher
from foldwise.serving.direct import waits_for_numba
from foldwise.serving.drift.counting import InputRecorder
from foldwise.serving.drift.profile import TrainingProfile
from foldwise.serving.extras import Extra
from foldwise.serving.features import known_categories
from foldwise.serving.input_warnings import Unusual, input_warnings
from foldwise.serving.inputs import (
    FrameReader,
    InputValidator,
    count,
    part,
    values_of,
)
from foldwise.serving.intervals import Calibration
from foldwise.serving.kept import Kept, kept_of_frame, kept_of_rows
from foldwise.serving.long_rows import frames_of_rows
from foldwise.serving.outputs import FORMATS, AnswerLists, Answers, Outputs, as_lists
from foldwise.serving.predictor import Predictor
from foldwise.serving.reading import BatchReader
from foldwise.serving.threads import ThreadPools
from foldwise.serving.usual_requests import UsualRequests
from foldwise.tables.rows import NotPlain, Values

# What the event loop takes on itself: so many rows, and so many values in them or their answers.
_FEW_ROWS = 64
_FEW_VALUES = 2048
_VALUES_IN_A_PIECE = 100_000


class Reply(NamedTuple):
    """The answers for one request's rows, with any warnings about them."""

    answers: AnswerLists
    kept: Kept
    warnings: list[Notice]


class Piece(NamedTuple):
    """The answers for some of a long request's rows, and those rows' kept columns."""

    answers: Answers
    kept: Kept
    values: Values | None = None
    extras: Sequence[Extra] = ()

    @property
    def rows(self) -> int:
        return len(self.answers["predictions"])


class LoadedModel:
    """A stored model, ready to validate rows and predict for them.

    `predict` and `predict_usual` run on the event loop. The others block, and suit any thread.
    """

    def __init__(
        self,
        model: Model,
        pipeline: Pipeline,
        file: str,
        probes: pd.DataFrame,
        threads: ThreadPools,
    ) -> None:
        self.model = model
        self.file = file
        """The name of the stored file that `pipeline` is from."""
        self.calibration: Calibration | None = None
        """What its intervals need, once a request has asked for one."""
        self.predictor = Predictor(pipeline, model.columns)
        if waits_for_numba(self.predictor.model):
            # The pipeline itself answers meanwhile, and its first answer has the interpreter first.
            threads.load_soon(self.predictor.speed_up, probes)
        else:
            self.predictor.speed_up(probes)
        imputes = model.spec.preprocessing != "none" or any(
            isinstance(step, SimpleImputer | KNNImputer) for _, step in pipeline.steps
        )
        known = known_categories(pipeline)
        self.validator = InputValidator(model, known, imputes)
        self.recorder = InputRecorder(None, known)
        self._reader = BatchReader(model.columns, known)
        self.usual_requests = UsualRequests(model.columns, self.validator.usual)
        self._widths = {name: len(form.csv_columns(model)) for name, form in FORMATS.items()}
        widest = max(len(model.columns), self.width(self.predictor.outputs))
        self._few_rows = min(_FEW_ROWS, _FEW_VALUES // widest)
        self._threads = threads
        self._batcher = Batcher(self.predictor, self.recorder, threads.models)

    def watch(self, profile: TrainingProfile) -> None:
        """Compare later rows with this summary of the training rows."""
        self.validator.ranges |= profile.plausible
        self._batcher.recorder = self.recorder = InputRecorder(profile, self.recorder.known)

    def width(self, outputs: Outputs) -> int:
        """How many values these outputs hold for each row."""
        return sum(map(self._widths.__getitem__, outputs))

    async def predict(
        self, rows: Sequence[Any], outputs: Outputs, keep: Sequence[str], short: bool
    ) -> Reply:
        """Answer JSON rows: a few from a `short` body with other requests, or else in a thread."""
        if short and 0 < len(rows) <= self._few_rows:
            with suppress(NotPlain):
                values, kept, warnings = self._read(rows, outputs, keep, quickly=True)
                return Reply(await self._answer_soon(values, outputs), kept, warnings)
        return await self._threads.run_batch(self.predict_now, rows, outputs, keep)

    def predict_usual(
        self, values: Values, outputs: Outputs
    ) -> tuple["Future[AnswerLists]", list[Notice]]:
        """The coming answers for what `usual_requests` has read, and any warnings."""
        self.check_offered(outputs)
        unusual: Unusual = {}
        self.validator.check_gaps_and_ranges(values, unusual)
        return self._answer_soon(values, outputs), self._warnings(unusual)

    def _answer_soon(self, values: Values, outputs: Outputs) -> "Future[AnswerLists]":
        """With other requests, unless that would hold them up."""
        if (rows := count(values)) > self._few_rows and rows > self.predictor.inline_rows:
            return self._threads.run_batch(lambda: as_lists(self._answer(values, outputs)))
        return self._batcher.submit(values, rows, outputs)

    def predict_now(self, rows: Sequence[Any], outputs: Outputs, keep: Sequence[str] = ()) -> Reply:
        """Answer JSON rows in this thread."""
        values, kept, warnings = self._read(rows, outputs, keep)
        return Reply(as_lists(self._answer(values, outputs)), kept, warnings)

    def pieces_of_rows(
        self, rows: Items, outputs: Outputs, keep: Sequence[str], warnings: list[Notice]
    ) -> Iterator[Piece]:
        """Answer JSON rows piece by piece, adding to `warnings`."""
        if isinstance(rows, list):
            values, kept, found = self._read(rows, outputs, keep)
            warnings += found
            yield from self._pieces(values, outputs, kept)
            return
        columns, unread, first_row = self.model.columns, iter(rows), 1
        for frame, values in self.validated_frames(frames_of_rows(rows, columns), warnings):
            sent = list(islice(unread, len(frame))) if keep else []
            yield from self._pieces(values, outputs, kept_of_rows(sent, keep, columns, first_row))
            first_row += len(frame)

    def pieces_of_table(
        self, read: FrameReader, outputs: Outputs, keep: Sequence[str], warnings: list[Notice]
    ) -> Iterator[Piece]:
        """Answer a table piece by piece. At its end, add to `warnings`."""
        self.check_offered(outputs)
        for frame, values in self.validated_frames(read(self.model.columns, warnings), warnings):
            yield from self._pieces(values, outputs, kept_of_frame(frame, keep))

    def validated_frames(
        self, frames: Iterable[pd.DataFrame], warnings: list[Notice]
    ) -> Iterator[tuple[pd.DataFrame, Values]]:
        """Each piece of a table that has rows, with its values. At the end, add to `warnings`."""
        unusual: Unusual = {}
        first_row = 1
        for frame in filter(len, frames):
            if self._threads.closed:  # or the process could not exit before the table's end
                raise Unavailable("The server is stopping. Send the request again.")
            sent = values_of(frame, self.model.columns)
            self.validator.check(values := dict(sent), unusual, first_row)
            first_row += len(frame)
            for name in [name for name in sent if values[name] is not sent[name]]:
                frame[name] = pd.array(values[name], "str")
            yield frame, values
        warnings += self._warnings(unusual)

    def check_offered(self, outputs: Outputs) -> None:
        """Refuse to be asked for an output that the model cannot give."""
        if not outputs <= self.predictor.outputs:
            name = min(outputs - self.predictor.outputs)
            fix = "" if self.model.classes is None else ", or tune it in CalibratedClassifierCV"
            raise Invalid(
                f"This {self.model.estimator} gives no {name}. Do not ask for them{fix}.", name
            )

    def _read(
        self, rows: Sequence[Any], outputs: Outputs, keep: Sequence[str], quickly: bool = False
    ) -> tuple[Values, Kept, list[Notice]]:
        self.check_offered(outputs)
        values = self._reader.read(rows, quickly)
        unusual: Unusual = {}
        self.validator.check(values, unusual)
        kept = kept_of_rows(rows, keep, self.model.columns) if keep else {}
        return values, kept, self._warnings(unusual)

    def _warnings(self, unusual: Unusual) -> list[Notice]:
        return [*self.model.warnings, *input_warnings(unusual)] if unusual else self.model.warnings

    def _pieces(self, values: Values, outputs: Outputs, kept: Kept) -> Iterator[Piece]:
        step = _VALUES_IN_A_PIECE // self.width(outputs) + 1
        for at in range(0, count(values) or 1, step):
            checkpoint()
            some = part(values, at, at + step)
            beside = {name: cells[at : at + step] for name, cells in kept.items()}
            yield Piece(self._answer(some, outputs), beside, some)

    def _answer(self, values: Values, outputs: Outputs) -> Answers:
        if count(values):
            answers = self.predictor.answer(values, outputs)
            self.recorder.record(values, answers["predictions"])
            return answers
        return {name: np.empty((0, self._widths[name])) for name in FORMATS if name in outputs}
