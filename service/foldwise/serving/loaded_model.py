"""A model in memory: the one path from rows to predictions, whatever the route."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import pandas as pd
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.pipeline import Pipeline

from foldwise.errors import Invalid, Unavailable
from foldwise.schemas.common import Notice
from foldwise.schemas.models import Model
from foldwise.serving.batching import Batcher
from foldwise.serving.direct import waits_for_numba
from foldwise.serving.features import known_categories
from foldwise.serving.inputs import InputValidator, unseen_notices, values_of
from foldwise.serving.outputs import FORMATS, AnswerLists, Answers, Outputs, as_lists
from foldwise.serving.predictor import Predictor
from foldwise.serving.reading import BatchReader
from foldwise.serving.threads import ThreadPools
from foldwise.tables.rows import Values

_FEW_ROWS = 64


class Reply(NamedTuple):
    """The answers for one request's rows, with any warnings about them."""

    answers: AnswerLists
    warnings: list[Notice]


class LoadedModel:
    """A stored model, ready to validate rows and predict for them.

    Only `predict` runs on the event loop. The other methods block, and suit any thread.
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
        self._reader = BatchReader(model.columns, known)
        self._threads = threads
        self._batcher = Batcher(self.predictor, threads.models)

    async def predict(self, rows: Sequence[Any], outputs: Outputs, short: bool) -> Reply:
        """Answer JSON rows: a few from a `short` body with other requests, or else in a thread."""
        if not (short and 0 < len(rows) <= _FEW_ROWS):
            return await self._threads.run_batch(self.predict_now, rows, outputs)
        values, warnings = self._read(rows, outputs)
        return Reply(await self._batcher.submit(values, len(rows), outputs), warnings)

    def predict_now(self, rows: Sequence[Any], outputs: Outputs) -> Reply:
        """Answer JSON rows in this thread."""
        values, warnings = self._read(rows, outputs)
        if not rows:
            return Reply({name: [] for name in FORMATS if name in outputs}, warnings)
        return Reply(as_lists(self.predictor.answer(values, outputs)), warnings)

    def predict_frames(
        self, frames: Iterable[pd.DataFrame], outputs: Outputs, warnings: list[Notice]
    ) -> Iterator[Answers]:
        """Answer a table piece by piece. At its end, add to `warnings`."""
        self.check_offered(outputs)
        for _, values in self.validated_frames(frames, warnings):
            yield self.predictor.answer(values, outputs)

    def validated_frames(
        self, frames: Iterable[pd.DataFrame], warnings: list[Notice]
    ) -> Iterator[tuple[pd.DataFrame, Values]]:
        """Each piece of a table that has rows, with its values. At the end, add to `warnings`."""
        unseen: dict[str, set[Any]] = {}
        first_row = 1
        for frame in filter(len, frames):
            if self._threads.closed:  # or the process could not exit before the table's end
                raise Unavailable("The server is stopping. Send the request again.")
            sent = values_of(frame, self.model.columns)
            self.validator.check(values := dict(sent), unseen, first_row)
            first_row += len(frame)
            for name in [name for name in sent if values[name] is not sent[name]]:
                frame[name] = pd.array(values[name], "str")
            yield frame, values
        warnings += [*self.model.warnings, *unseen_notices(unseen)]

    def check_offered(self, outputs: Outputs) -> None:
        """Refuse to be asked for an output that the model cannot give."""
        if not outputs <= self.predictor.outputs:
            name = min(outputs - self.predictor.outputs)
            fix = "" if self.model.classes is None else ", or tune it in CalibratedClassifierCV"
            raise Invalid(
                f"This {self.model.estimator} gives no {name}. Do not ask for them{fix}.", name
            )

    def _read(self, rows: Sequence[Any], outputs: Outputs) -> tuple[Values, list[Notice]]:
        self.check_offered(outputs)
        values = self._reader.read(rows)
        unseen: dict[str, set[Any]] = {}
        self.validator.check(values, unseen)
        warnings = self.model.warnings
        return values, [*warnings, *unseen_notices(unseen)] if unseen else warnings
