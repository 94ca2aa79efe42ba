"""A job's predictions, importances and plots: made in the pool on first request, then stored."""

import io
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

import pandas as pd
from pydantic import TypeAdapter

from foldwise.diagnostics.importance import column_importance
from foldwise.diagnostics.predictions import split_predictions
from foldwise.errors import Conflict, NotFound, Unavailable
from foldwise.interrupts import on_stop
from foldwise.jobs import tasks
from foldwise.jobs.datasets import Datasets
from foldwise.problem.definition import Problem
from foldwise.reports import plots
from foldwise.schemas.jobs import Job
from foldwise.schemas.models import Model
from foldwise.schemas.results import Importance
from foldwise.search.trials import Trial
from foldwise.settings import Settings
from foldwise.store import jobs
from foldwise.store.database import Database
from foldwise.workers import Pool, PoolSession, Result, Stopped
from foldwise.workers.calls import Call

_IMPORTANCES = TypeAdapter(list[Importance])
_WATCH_SECONDS = 0.5


class JobArtifacts:
    """Makes and stores a job's predictions, importances and plots. Every method blocks."""

    def __init__(self, db: Database, settings: Settings, datasets: Datasets, pool: Pool) -> None:
        self._db = db
        self._time_limit = settings.time_limit
        self._datasets = datasets
        self._pool = pool
        self._making: WeakValueDictionary[tuple[str, str], Any] = WeakValueDictionary()
        self._lock = threading.Lock()

    def problem(self, stored: Job | Model) -> Problem:
        """The problem of an ended job or of a model, whose dataset may since have gone."""
        try:
            return self._datasets.problem(stored.spec, stored.column_plan)
        except NotFound:
            raise Conflict(
                f"This needs the job's dataset, {stored.spec.dataset}, which was deleted. "
                "Upload it and run the job again."
            ) from None

    def predictions(self, job: Job) -> pd.DataFrame:
        """The winner's out-of-fold and hold-out predictions."""
        data = self._kept(job, "predictions.parquet", partial(self._predict, job))
        return pd.read_parquet(io.BytesIO(data))

    def column_importances(self, job: Job) -> list[Importance]:
        """What shuffling each column costs the winner on the hold-out."""

        def make() -> bytes:
            ranked = self._once(job, self.problem(job), column_importance, job.best_params)
            return _IMPORTANCES.dump_json(ranked)

        return _IMPORTANCES.validate_json(self._kept(job, "importances.json", make))

    def plot(self, job: Job, trials: list[Trial], name: str, file_format: Any) -> bytes:
        """One of the pictures that `plots.available` lists for this job."""

        def make() -> bytes:
            needs = plots.needs(name)
            predictions = self.predictions(job) if needs == "predictions" else None
            importances = self.column_importances(job) if needs == "importances" else None
            draw = partial(plots.draw, name, file_format, job, trials, predictions, importances)
            return self._once(job, draw, tasks.call)

        return self._kept(job, f"plots/{name}.{file_format}", make) if job.ended else make()

    def refit(self, model: Model) -> tuple[dict[str, bytes], dict[str, float | None] | None]:
        """Fit a model again, with the installed libraries: its files and hold-out scores."""
        fitted = self._once(None, self.problem(model), tasks.fit_model, model.params, 1)
        return fitted.package.files, fitted.holdout_scores

    def _predict(self, job: Job) -> bytes:
        problem = self.problem(job)
        parts = [*range(len(problem.splits)), *([None] if problem.holdout else [])]
        with self._session(job, problem) as session:
            calls = [
                Call(session, split_predictions, job.best_params, part, time_limit=self._time_limit)
                for part in parts
            ]
            frames = [call.result() for call in calls]
        return pd.concat(frames, ignore_index=True).to_parquet()

    def _once(
        self, job: Job | None, value: Any, function: Callable[..., Result], *args: Any
    ) -> Result:
        with self._session(job, value) as session:
            return Call(session, function, *args, time_limit=self._time_limit).result()

    @contextmanager
    def _session(self, job: Job | None, value: Any) -> Iterator[PoolSession]:
        """A session that ends when its client leaves, or when any server deletes its job."""
        if trouble := self._pool.trouble:
            raise Unavailable(trouble)
        done = threading.Event()
        with closing(self._pool.session(value)) as session, on_stop(session.close):
            if job:
                watch = partial(self._close_if_deleted, job.id, session, done)
                threading.Thread(target=watch, name="deletion", daemon=True).start()
            try:
                yield session
            except Stopped:
                if job:
                    jobs.get(self._db, job.id)  # so that a deleted job is a 404
                raise
            finally:
                done.set()

    def _close_if_deleted(self, job_id: str, session: PoolSession, done: threading.Event) -> None:
        while not done.wait(_WATCH_SECONDS):
            with suppress(Unavailable):
                if not jobs.exists(self._db, job_id):
                    session.close()

    def _kept(self, job: Job, name: str, make: Callable[[], bytes]) -> bytes:
        """A job's file, made by one caller while any others wait."""
        with self._lock:
            turn = self._making.setdefault((job.id, name), threading.RLock())
        with turn:
            data = jobs.read_file(self._db, job.id, name)
            if data is None:
                jobs.get(self._db, job.id)  # it may have been deleted during the wait
                data = make()
                jobs.write_file(self._db, job.id, name, data)
            return data
