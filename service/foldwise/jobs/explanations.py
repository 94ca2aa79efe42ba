"""The processes that explain predictions, apart from both the server and the searches.

They start on first use and stay, with `shap` imported and the latest models loaded.
"""

import io
import threading
import time
from collections import OrderedDict
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from multiprocessing import get_context
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from foldwise.engine import fast_paths
from foldwise.engine.capture_warnings import capture_warnings
from foldwise.errors import Busy, NotFound, TooLarge
from foldwise.interrupts import checkpoint
from foldwise.schemas.models import Model
from foldwise.serving.background import BACKGROUND_FILE, summarise
from foldwise.serving.explaining.explainer import Explained, Explainer, as_extra
from foldwise.serving.extras import Extra
from foldwise.serving.inputs import part
from foldwise.serving.loaded_model import LoadedModel
from foldwise.serving.packing import unpack_pipeline
from foldwise.serving.probes import ANSWERS_FILE, ROWS_FILE, Probes
from foldwise.settings import Settings
from foldwise.store import models
from foldwise.store.database import Database
from foldwise.tables.rows import Values
from foldwise.workers import Stopped, WorkerDied, worker

MOST_ROWS = 10_000
_MOST_CONTRIBUTIONS = 2_000_000
_MOST_WAITING = 32
_MODELS_KEPT = 8
_QUICK_SECONDS = 0.1
_TURN_SECONDS = 0.25
_UNKNOWN_ROW_SECONDS = 0.05

_explainers: OrderedDict[str, Explainer] = OrderedDict()  # in an explaining process


class _Turn(NamedTuple):
    """What one call of an explaining process gave."""

    rows: list[Explained]
    seconds: float
    failures: list[fast_paths.FastPathFailures]


class _ExplainingProcess:
    """One process, which takes its calls in the order that they come."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._executor: ProcessPoolExecutor | None = None
        self._waiting = threading.Semaphore(_MOST_WAITING)
        self._closed = False

    def explain(self, *args: Any) -> _Turn | None:
        if not self._waiting.acquire(blocking=False):
            raise Busy("Too many explanations are waiting. Send the request again shortly.")
        try:
            for _ in range(2):
                executor = self._started()
                try:
                    return executor.submit(_explain, *args).result()
                except BrokenProcessPool:
                    with self._lock:
                        self._executor = None if self._executor is executor else self._executor
            raise WorkerDied("The explaining process died. It may have run out of memory.")
        finally:
            self._waiting.release()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._executor:
                self._executor.shutdown(wait=False)

    def _started(self) -> ProcessPoolExecutor:
        with self._lock:
            if self._closed:
                raise Stopped
            if self._executor is None:
                self._executor = ProcessPoolExecutor(1, get_context("forkserver"), worker.settle)
            return self._executor


class Explainers:
    """A process for quick requests and one for long ones, which take short turns."""

    def __init__(self, db: Database, settings: Settings) -> None:
        self._db, self.time_limit = db, settings.request_time_limit
        self._quick, self._long = _ExplainingProcess(), _ExplainingProcess()
        self._row_seconds: WeakKeyDictionary[LoadedModel, float] = WeakKeyDictionary()

    def row_seconds(self, loaded: LoadedModel) -> float:
        """What a row of this model last took."""
        return self._row_seconds.get(loaded, _UNKNOWN_ROW_SECONDS)

    def explain(
        self, loaded: LoadedModel, values: Values, predictions: np.ndarray, is_quick: bool
    ) -> _Turn:
        """Explain a few rows. It blocks, the first time for as long as loading takes."""
        process = self._quick if is_quick else self._long
        args = (loaded.model.id, values, predictions)
        turn = process.explain(*args) or process.explain(*args, self._stored(loaded))
        assert turn is not None
        fast_paths.add_failures(turn.failures)
        self._row_seconds[loaded] = max(turn.seconds / len(turn.rows), 1e-6)
        return turn

    def close(self) -> None:
        self._quick.close()
        self._long.close()

    def _stored(self, loaded: LoadedModel) -> tuple[Model, bytes, pd.DataFrame, pd.DataFrame]:
        def read(name: str) -> bytes:
            return models.read_file(self._db, loaded.model.id, name)

        probes, background = Probes.read(read(ROWS_FILE), read(ANSWERS_FILE)).rows, None
        with suppress(NotFound):
            background = pd.read_parquet(io.BytesIO(read(BACKGROUND_FILE)))
        if background is None:  # storage format 0001 has only the probes to summarise
            background = summarise(probes, loaded.model.columns)
        return loaded.model, read(loaded.file), background, probes


class Explanations:
    """Explains the rows of one request, within its limits."""

    def __init__(self, explainers: Explainers, loaded: LoadedModel) -> None:
        self._explainers, self._loaded = explainers, loaded
        self._rows, self._seconds = 0, 0.0

    def __call__(self, values: Values, predictions: np.ndarray) -> Extra:
        explainers, loaded = self._explainers, self._loaded
        self._rows += len(predictions)
        self._check_size(min(MOST_ROWS, _MOST_CONTRIBUTIONS // len(values)))
        is_quick = self._rows * explainers.row_seconds(loaded) <= _QUICK_SECONDS
        rows: list[Explained] = []
        while (at := len(rows)) < len(predictions):
            checkpoint()
            stop = at + 1 + int(_TURN_SECONDS / explainers.row_seconds(loaded))
            turn = explainers.explain(
                loaded, part(values, at, stop), predictions[at:stop], is_quick
            )
            rows += turn.rows
            self._seconds += turn.seconds
            # By then the fixed cost of a call no longer swells the estimate.
            if self._seconds > 4 * _TURN_SECONDS and len(rows) < len(predictions):
                done = self._rows - len(predictions) + len(rows)
                self._check_size(max(int(explainers.time_limit * done / self._seconds), 1))
        return as_extra(loaded.model, rows)

    def _check_size(self, most: int) -> None:
        if self._rows > most:
            raise TooLarge(
                f"One request can explain about {most:,} rows of this model. Send fewer at a time.",
                "explain",
            )


def _explain(
    model_id: str,
    values: Values,
    predictions: np.ndarray,
    stored: tuple[Model, bytes, pd.DataFrame, pd.DataFrame] | None = None,
) -> _Turn | None:
    """None if this process needs to be sent the stored model."""
    with capture_warnings():
        if model_id not in _explainers:
            if stored is None:
                return None
            model, pickled, background, probes = stored
            pipeline = unpack_pipeline(pickled)
            _explainers[model_id] = Explainer(model, pipeline, background, probes)
            if len(_explainers) > _MODELS_KEPT:
                _explainers.popitem(last=False)
        _explainers.move_to_end(model_id)
        started = time.process_time()
        rows = _explainers[model_id].explain(values, predictions)
    return _Turn(rows, time.process_time() - started, fast_paths.take_failures())
