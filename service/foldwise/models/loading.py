"""Loads a stored model, and refits it if a library upgrade has changed its answers."""

import io
import logging
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress

import joblib
from sklearn.exceptions import InconsistentVersionWarning
from sklearn.pipeline import Pipeline

from foldwise.engine.capture_warnings import describe
from foldwise.errors import FoldwiseError, StorageFull, Unavailable
from foldwise.schemas.common import Notice
from foldwise.schemas.models import Model
from foldwise.serving.packing import PIPELINE_FILE, library_versions
from foldwise.serving.probes import ANSWERS_FILE, ROWS_FILE, Probes
from foldwise.store import models
from foldwise.store.database import Database

log = logging.getLogger(__name__)

_NOT_REBUILT = "not_rebuilt"

Refit = Callable[[Model], dict[str, bytes]]
"""Fits a model again with the installed libraries, and returns the model's files."""


class ModelLoader:
    """Loads one model. Its methods block, perhaps for as long as a fit."""

    def __init__(self, db: Database, refit: Refit, model: Model) -> None:
        self._db, self._refit_files, self._model = db, refit, model
        self.probes = Probes.read(self._file(ROWS_FILE), self._file(ANSWERS_FILE))
        self._lasting = [notice for notice in model.warnings if notice.code != _NOT_REBUILT]

    def load(self) -> tuple[Model, Pipeline]:
        """A pipeline that gives the stored answers, or else a model whose warnings say so."""
        pipeline, changed = self._try(self._file(PIPELINE_FILE))
        if pipeline is not None and not changed:
            return self._store({}, warnings=self._lasting), pipeline
        try:
            return self._rebuild()
        except FoldwiseError as error:
            if pipeline is None:
                raise Unavailable(
                    f"Model {self._model.id} no longer loads{self._upgrade}, and could not be "
                    f"rebuilt. {error.detail}"
                ) from None
            notice = self._notice(_NOT_REBUILT, "could not be rebuilt", changed, error.detail)
            return self._store({}, warnings=[*self._lasting, notice]), pipeline

    def _rebuild(self) -> tuple[Model, Pipeline]:
        log.warning("model=%s failed its probes%s; rebuilding it", self._model.id, self._upgrade)
        files = self._refit()
        pipeline, changed = self._try(files[PIPELINE_FILE])
        if pipeline is None:
            raise Unavailable("The rebuilt model does not work here. Run its job again.")
        notices = list(self._lasting)
        if changed:
            fix = "Its scores describe the earlier model. Run the job again to replace it."
            notices.append(self._notice("answers_changed", "was rebuilt", changed, fix))
        size, versions = len(files[PIPELINE_FILE]), library_versions()
        return self._store(files, warnings=notices, versions=versions, size_bytes=size), pipeline

    def _refit(self) -> dict[str, bytes]:
        try:
            return self._refit_files(self._model)
        except FoldwiseError:
            raise
        except Exception as error:
            raise Unavailable(f"Its fit failed: {describe(error)} Run its job again.") from None

    def _try(self, pickled: bytes) -> tuple[Pipeline | None, int]:
        """The pipeline, if it works at all, and how many probes it answers differently."""
        # The probes settle what this warning can only suspect.
        warnings.filterwarnings("ignore", category=InconsistentVersionWarning)
        try:
            pipeline = joblib.load(io.BytesIO(pickled))
            return pipeline, self.probes.changed(pipeline)
        except Exception as error:
            log.warning("model=%s does not load: %s", self._model.id, type(error).__name__)
            return None, 0

    def _notice(self, code: str, what: str, changed: int, fix: str) -> Notice:
        return Notice(
            code=code,
            message=f"This model {what}{self._upgrade}, and its answers have changed for "
            f"{changed} of {len(self.probes.rows)} probe rows. {fix}",
        )

    @property
    def _upgrade(self) -> str:
        before = self._model.versions
        changes = [
            f"{name} {before[name]} to {now}"
            for name, now in library_versions().items()
            if before.get(name, now) != now
        ]
        return f" after the change from {', '.join(changes)}" if changes else ""

    def _store(self, files: Mapping[str, bytes], **changes: object) -> Model:
        model = self._model.model_copy(update=changes)
        if files or model != self._model:
            with suppress(StorageFull):  # it can serve all the same, and is checked at each load
                models.replace(self._db, model, files)
        return model

    def _file(self, name: str) -> bytes:
        return models.read_file(self._db, self._model.id, name)
