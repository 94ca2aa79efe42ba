"""Loads a stored model, and makes sure that its id gives the answers that it always gave.

Nothing that was stored is overwritten. If a library upgrade has changed what a pipeline answers,
it is fitted again. A rebuild with the old answers is kept beside the original file, and any other
becomes a new model.
"""

import hashlib
import logging
import math
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import NamedTuple

from sklearn.exceptions import InconsistentVersionWarning
from sklearn.pipeline import Pipeline

from foldwise.engine.capture_warnings import describe
from foldwise.errors import FoldwiseError, NotFound, StorageFull, Unavailable
from foldwise.schemas.models import Model
from foldwise.serving.packing import (
    FINGERPRINTS_FILE,
    PIPELINE_FILE,
    library_versions,
    unpack_pipeline,
)
from foldwise.serving.probes import ANSWERS_FILE, RELATIVE_ROUNDING, ROWS_FILE, Probes
from foldwise.store import models
from foldwise.store.database import Database
from foldwise.store.tables import now

log = logging.getLogger(__name__)

Scores = dict[str, float | None] | None
Refit = Callable[[Model], tuple[Mapping[str, bytes], Scores]]
"""Fits a model again with the installed libraries, and returns its files and hold-out scores."""


class AnswersChanged(Unavailable):
    """The installed libraries cannot give a model's answers, so asking again will not help."""

    new_model_id: str | None = None


class VerifiedPipeline(NamedTuple):
    """A pipeline that gives a model's stored answers, and the name of the file that it is from."""

    pipeline: Pipeline
    file: str


class ModelLoader:
    """Loads one model. Its methods block, perhaps for as long as a fit."""

    def __init__(self, db: Database, refit: Refit, model: Model) -> None:
        self._db, self._refit, self._model = db, refit, model
        self.probes = Probes.read(self._file(ROWS_FILE), self._file(ANSWERS_FILE))

    def load(self) -> VerifiedPipeline:
        """A pipeline that gives the stored answers. Raises `AnswersChanged` if none does."""
        for name in (PIPELINE_FILE, self._rebuilt_file):
            with suppress(NotFound):
                pipeline, probes = self._try(self._file(name))
                if pipeline is not None and self._is_same(probes):
                    return VerifiedPipeline(pipeline, name)
        with suppress(NotFound):
            raise self._replaced_by(models.get(self._db, self._new_id))
        return self._rebuild()

    def _rebuild(self) -> VerifiedPipeline:
        log.warning("model=%s failed its probes%s; rebuilding it", self._model.id, self._upgrade)
        try:
            files, scores = self._refit(self._model)
        except Unavailable as error:  # the workers may be back for the next request
            raise Unavailable(f"{self._changed}, and is not rebuilt yet. {error.detail}") from None
        except Exception as error:
            reason = error.detail if isinstance(error, FoldwiseError) else describe(error)
            raise self._without_rebuild(reason) from None
        pipeline, probes = self._try(files[PIPELINE_FILE])
        if pipeline is None or probes is None:
            raise self._without_rebuild("The rebuilt pipeline does not work here.")
        # A few probes can miss a change in one branch of a tree, which the hold-out may show.
        if not (self._is_same(probes) and _same_scores(self._model.holdout_scores, scores)):
            raise self._store_new_model({**files, **probes.files}, scores)
        with suppress(StorageFull):  # it can serve all the same, and is rebuilt at the next load
            models.add_file(self._db, self._model.id, self._rebuilt_file, files[PIPELINE_FILE])
        return VerifiedPipeline(pipeline, self._rebuilt_file)

    def _without_rebuild(self, reason: str) -> AnswersChanged:
        """If the original file still runs, it is the new model, with the answers it gives now."""
        files = {name: self._file(name) for name in (PIPELINE_FILE, FINGERPRINTS_FILE)}
        _, probes = self._try(files[PIPELINE_FILE])
        if probes is None:
            return AnswersChanged(f"{self._changed}, and could not be rebuilt. {reason}")
        return self._store_new_model(files | probes.files, None)

    def _store_new_model(self, files: Mapping[str, bytes], scores: Scores) -> AnswersChanged:
        changes = {
            "id": self._new_id,
            "cv_score": None,  # the search did not score this model
            "holdout_scores": scores,
            "versions": library_versions(),
            "size_bytes": len(files[PIPELINE_FILE]),
            "created_at": now(),
        }
        models.add(self._db, new := self._model.model_copy(update=changes), files)
        return self._replaced_by(new)

    def _replaced_by(self, new: Model) -> AnswersChanged:
        files = (models.read_file(self._db, new.id, name) for name in (ROWS_FILE, ANSWERS_FILE))
        agreement = self.probes.agreement(Probes.read(*files), self._model.task)
        metric = self._model.spec.metrics[0]
        before, after = ((each.holdout_scores or {}).get(metric) for each in (self._model, new))
        scored = before is not None and after is not None
        error = AnswersChanged(
            f"{self._changed}, so it does not serve. {new.id} is its counterpart under the "
            f"installed libraries. {agreement}"
            + (f" Hold-out {metric} went from {before:.6g} to {after:.6g}." if scored else "")
            + f" To accept that, move the alias to {new.id} or call it by id. To keep the old "
            "answers, install the versions that the model lists."
        )
        error.new_model_id = new.id
        return error

    def _try(self, pickled: bytes) -> tuple[Pipeline, Probes] | tuple[None, None]:
        """The pipeline and its answers to the probe rows, if it works at all."""
        # The probes settle what this warning can only suspect.
        warnings.filterwarnings("ignore", category=InconsistentVersionWarning)
        try:
            pipeline = unpack_pipeline(pickled)
            return pipeline, Probes.of(pipeline, self.probes.rows)
        except MemoryError:
            raise
        except Exception as error:
            log.warning("model=%s does not load: %s", self._model.id, type(error).__name__)
            return None, None

    def _is_same(self, probes: Probes | None) -> bool:
        return probes is not None and self.probes.agreement(probes, self._model.task).complete

    @property
    def _new_id(self) -> str:
        """The same on every server with these libraries, so that they all name one new model."""
        libraries = sorted(each for each in library_versions().items() if each[0] != "foldwise")
        return f"model_{hashlib.sha256(f'{self._model.id}{libraries}'.encode()).hexdigest()[:16]}"

    @property
    def _rebuilt_file(self) -> str:
        return f"rebuilt-{self._new_id.removeprefix('model_')}.joblib"

    @property
    def _changed(self) -> str:
        return f"Model {self._model.id} no longer gives its stored answers{self._upgrade}"

    @property
    def _upgrade(self) -> str:
        before = self._model.versions
        changes = [
            f"{name} {before[name]} to {installed}"
            for name, installed in library_versions().items()
            if before.get(name, installed) != installed
        ]
        return f" after the change from {', '.join(changes)}" if changes else ""

    def _file(self, name: str) -> bytes:
        return models.read_file(self._db, self._model.id, name)


def _same_scores(before: Scores, after: Scores) -> bool:
    pairs = ((score, (after or {}).get(name)) for name, score in (before or {}).items())
    return all(
        math.isclose(old, new, rel_tol=RELATIVE_ROUNDING, abs_tol=RELATIVE_ROUNDING)
        for old, new in pairs
        if old is not None and new is not None
    )
