"""A job's predictions, importances and plots: made in the pool on first request, then stored."""

import io
import logging
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

import pandas as pd
from pydantic import TypeAdapter

from foldwise.diagnostics.dependence import Dependence, partial_dependence
from foldwise.diagnostics.importance import caveats, column_importance
from foldwise.diagnostics.predictions import split_predictions
from foldwise.errors import Conflict, Invalid, NotFound, Unavailable
from foldwise.interrupts import on_stop
from foldwise.jobs import tasks
from foldwise.jobs.datasets import Datasets
from foldwise.jobs.transient_errors import is_transient
from foldwise.problem.definition import Problem
from foldwise.reports import plots
from foldwise.schemas.common import Params
from foldwise.schemas.jobs import Job
from foldwise.schemas.models import Model
from foldwise.schemas.results import Importance
from foldwise.search.trials import Trial
from foldwise.serving.intervals import CALIBRATION_FILE, Calibration, calibrate, splits_to_fit
from foldwise.serving.packing import pack_rows
from foldwise.settings import Settings
from foldwise.store import jobs, models
from foldwise.store.database import Database
from foldwise.tables.samples import SAMPLES
from foldwise.workers import Pool, PoolSession, Result, Stopped
from foldwise.workers.calls import Call

log = logging.getLogger(__name__)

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

    def probabilities(self, job: Job) -> pd.DataFrame:
        """The same with their probabilities and weights, or a refusal if the winner gives none."""
        frame = self._in_full(job)
        if not frame.columns.str.startswith("probability_").any():
            name = job.spec.estimator_of(job.best_params or {})
            fix = " Tune it in CalibratedClassifierCV." if job.task == "classification" else ""
            raise Invalid(f"This job's {name} gives no probabilities.{fix}")
        return frame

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
            read = self._in_full if name == "threshold" else self.predictions
            predictions = read(job) if needs == "predictions" else None
            importances = self.column_importances(job) if needs == "importances" else None
            dependence = self._dependence(job) if needs == "dependence" else ()
            given = (job, trials, predictions, importances, dependence)
            draw = partial(plots.draw, name, file_format, *given)
            return self._once(job, draw, tasks.call)

        return self._kept(job, f"plots/{name}.{file_format}", make) if job.ended else make()

    def calibration(self, model: Model) -> Calibration:
        """What a regressor's intervals need. It is stored with the model, to outlive the job."""
        with self._turn(model.id, CALIBRATION_FILE):
            with suppress(NotFound):
                data = models.read_file(self._db, model.id, CALIBRATION_FILE)
                return Calibration.model_validate_json(data)
            problem = self.problem(model)
            with self._session(None, problem) as session:
                frame = self._fit_splits(session, problem, model.params, splits_to_fit(problem))
                found = Call(session, calibrate, frame, time_limit=self._time_limit).result()
            models.add_file(self._db, model.id, CALIBRATION_FILE, found.model_dump_json().encode())
            return found

    def calibrate_models_of(self, dataset_id: str) -> None:
        """Do so while the dataset is still there. Only a passing fault holds its deletion up."""
        if dataset_id in SAMPLES:
            return
        self._datasets.get(dataset_id)
        for model in models.of_dataset(self._db, dataset_id):
            try:
                if model.task == "regression":
                    self.calibration(model)
            except Exception as error:
                if is_transient(error):
                    raise
                log.warning("model=%s will have no intervals: %s", model.id, type(error).__name__)

    def refit(self, model: Model) -> tuple[dict[str, bytes], dict[str, float | None] | None]:
        """Fit a model again, with the installed libraries: its files and hold-out scores."""
        problem = self.problem(model)
        fitted = self._once(None, problem, tasks.fit_model, model.params, 1)
        package = fitted.packed.with_rows(self._once(None, problem, pack_rows), problem)
        return package.files, fitted.holdout_scores

    def _in_full(self, job: Job) -> pd.DataFrame:
        """Predictions that storage format 0001 kept have no weights, so they are made again."""
        frame = self.predictions(job)
        if "weight" in frame or not job.spec.sample_weight:
            return frame
        data = self._kept(job, "weighted-predictions.parquet", partial(self._predict, job))
        return pd.read_parquet(io.BytesIO(data))

    def _dependence(self, job: Job) -> list[Dependence]:
        ranked = [] if caveats(job) else [each.name for each in self.column_importances(job)]
        names = ranked or job.features
        return self._once(job, self.problem(job), partial_dependence, job.best_params, names)

    def _predict(self, job: Job) -> bytes:
        problem = self.problem(job)
        with self._session(job, problem) as session:
            every = range(len(problem.splits))
            return self._fit_splits(session, problem, job.best_params, every).to_parquet()

    def _fit_splits(
        self, session: PoolSession, problem: Problem, params: Params | None, splits: Iterable[int]
    ) -> pd.DataFrame:
        """The predictions for these splits, and for any hold-out."""
        calls = [
            Call(session, split_predictions, params, part, time_limit=self._time_limit)
            for part in [*splits, *([None] if problem.holdout else [])]
        ]
        return pd.concat([call.result() for call in calls], ignore_index=True)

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

    def _turn(self, owner: str, name: str) -> Any:
        """The lock that whoever makes this file holds."""
        with self._lock:
            return self._making.setdefault((owner, name), threading.RLock())

    def _kept(self, job: Job, name: str, make: Callable[[], bytes]) -> bytes:
        """A job's file, made by one caller while any others wait."""
        with self._turn(job.id, name):
            data = jobs.read_file(self._db, job.id, name)
            if data is None:
                jobs.get(self._db, job.id)  # it may have been deleted during the wait
                data = make()
                jobs.write_file(self._db, job.id, name, data)
            return data
