"""A model in memory: the one path from rows to answers, whatever the route."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import pandas as pd
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.pipeline import Pipeline

from foldwise.errors import Invalid, Unavailable
from foldwise.schemas.common import Notice
from foldwise.schemas.models import Model
from foldwise.serving.batching import Batcher, as_lists
from foldwise.serving.direct import Answers
from foldwise.serving.features import known_categories
from foldwise.serving.inputs import Inspector, unseen_notices, values_of
from foldwise.serving.predictor import Predictor
from foldwise.serving.reading import Reader
from foldwise.serving.threads import Threads
from foldwise.tables.rows import Values

_FEW_ROWS = 64


class Reply(NamedTuple):
    """What a model said of one request's rows."""

    predictions: list[Any]
    probabilities: list[list[float]] | None
    warnings: list[Notice]


class Served:
    """Only `predict` belongs to the event loop. The rest block, and suit any thread."""

    def __init__(
        self, model: Model, pipeline: Pipeline, probes: pd.DataFrame, threads: Threads
    ) -> None:
        self.model = model
        self.predictor = Predictor(pipeline, model.columns, probes)
        imputes = model.spec.preprocessing == "auto" or any(
            isinstance(step, SimpleImputer | KNNImputer) for _, step in pipeline.steps
        )
        known = known_categories(pipeline.steps[0][1])
        self.inspector = Inspector(model, known, imputes)
        self._reader = Reader(model.columns, known)
        self._threads = threads
        self._batcher = Batcher(self.predictor, threads.models)

    async def predict(self, rows: Sequence[Any], probabilities: bool, short: bool) -> Reply:
        """Answer JSON rows: a few from a `short` body with other requests, or else in a thread."""
        if not (short and 0 < len(rows) <= _FEW_ROWS):
            return await self._threads.in_bulk(self.predict_now, rows, probabilities)
        values, warnings = self._read(rows, probabilities)
        labels, shares = await self._batcher.submit(values, len(rows), probabilities)
        return Reply(labels, shares, warnings)

    def predict_now(self, rows: Sequence[Any], probabilities: bool) -> Reply:
        """Answer JSON rows in this thread."""
        values, warnings = self._read(rows, probabilities)
        if not rows:
            return Reply([], [] if probabilities else None, warnings)
        return Reply(*as_lists(self.predictor.answer(values, probabilities)), warnings)

    def predict_frames(
        self, frames: Iterable[pd.DataFrame], probabilities: bool, warnings: list[Notice]
    ) -> Iterator[Answers]:
        """Answer a table piece by piece. At its end, add to `warnings`."""
        self.check_offered(probabilities)
        for _, values in self.inspected(frames, warnings):
            yield self.predictor.answer(values, probabilities)

    def inspected(
        self, frames: Iterable[pd.DataFrame], warnings: list[Notice]
    ) -> Iterator[tuple[pd.DataFrame, Values]]:
        """Each piece of a table that has rows, with its values. At the end, add to `warnings`."""
        unseen: dict[str, set[Any]] = {}
        first_row = 1
        for frame in filter(len, frames):
            if self._threads.closed:  # or the process could not exit before the table's end
                raise Unavailable("The server is stopping. Send the request again.")
            sent = values_of(frame, self.model.columns)
            self.inspector.check(values := dict(sent), unseen, first_row)
            first_row += len(frame)
            for name in [name for name in sent if values[name] is not sent[name]]:
                frame[name] = pd.array(values[name], "str")
            yield frame, values
        warnings += [*self.model.warnings, *unseen_notices(unseen)]

    def check_offered(self, probabilities: bool) -> None:
        """Refuse to be asked for probabilities that the model cannot give."""
        if probabilities and not self.predictor.has_probabilities:
            fix = "" if self.model.classes is None else ", or tune it in CalibratedClassifierCV"
            raise Invalid(
                f"This {self.model.estimator} gives no probabilities. Do not ask for them{fix}.",
                "probabilities",
            )

    def _read(self, rows: Sequence[Any], probabilities: bool) -> tuple[Values, list[Notice]]:
        self.check_offered(probabilities)
        values = self._reader.read(rows)
        unseen: dict[str, set[Any]] = {}
        self.inspector.check(values, unseen)
        warnings = self.model.warnings
        return values, [*warnings, *unseen_notices(unseen)] if unseen else warnings
