"""The client's methods that start, watch and end jobs."""

import math
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from hashlib import sha256
from typing import Any

from foldwise.client.base import Data, Options, Tags, list_filters, parse_reply, stored_id, url_path
from foldwise.client.bodies import as_json, dataset_id, holds_objects, is_frame, with_plain_target
from foldwise.client.connection import request_key
from foldwise.client.datasets import DatasetMethods
from foldwise.client.progress import progress_bar
from foldwise.errors import Busy, Conflict, FoldwiseError, Invalid, NotFound, TooLarge
from foldwise.schemas.common import Page
from foldwise.schemas.datasets import Dataset
from foldwise.schemas.jobs import Job, JobCheck, Status

Store = Callable[[Any, Options], str]

_POLL_SECONDS = 0.25
_SILENT_SECONDS = 60  # a connection that a crash left open never answers


class JobFailed(FoldwiseError):
    """A job failed or was cancelled.

    Attributes
    ----------
    job : Job
        The ended job, with its `status` and `error`.
    """

    code = "job_failed"

    def __init__(self, job: Job) -> None:
        how = "was cancelled." if job.status == "cancelled" else f"failed. {job.error}"
        super().__init__(f"Job {job.id} {how}")
        self.job, self.args = job, (job,)


class WaitTimeout(FoldwiseError, TimeoutError):
    """A job had not ended when the time to wait for it was up.

    Attributes
    ----------
    job : Job
        The job as it was then, with its `progress` and `leader`.
    """

    code = "wait_timeout"

    def __init__(self, job: Job) -> None:
        super().__init__(f"Job {job.id} is still {job.status}. Wait for it again, or cancel it.")
        self.job, self.args = job, (job,)


class TuningMethods(DatasetMethods):
    """The part of `Client` that runs jobs."""

    def tune(
        self,
        data: Data,
        *,
        target: str,
        estimator: Any = "auto",
        progress: bool = True,
        **fields: Any,
    ) -> Job:
        """Run a search and wait for it, as `GridSearchCV.fit` does. Ctrl-C cancels the job.

        Parameters
        ----------
        data : DataFrame, path, Dataset or str
            The table, or a stored dataset or its id. A DataFrame or a file is uploaded first.
        target : str
            The column to predict.
        estimator : str or estimator object, default="auto"
            A class name from `estimators`, or "auto" for the best model found in `time_limit`.
            An estimator or a `Pipeline` runs as it is, with no automatic preprocessing. A whole
            `GridSearchCV` or `RandomizedSearchCV` gives the split scores that its `fit` would.
        progress : bool, default=True
            Whether to show a progress bar on a terminal or in a notebook.
        **fields
            The other fields of `JobSpec`, such as `param_grid`, `cv` and `scoring`, which may
            hold scikit-learn's objects; and `read` and `idempotency_key` as in `submit`.

        Returns
        -------
        Job
            The succeeded job, with `best_params`, `holdout_score` and `model_id`.

        Raises
        ------
        Invalid
            If the job cannot work. Data that was uploaded for it is deleted.
        JobFailed
            If the job fails or is cancelled.
        """
        return self._finish(
            self.submit(data, target=target, estimator=estimator, **fields), progress
        )

    def submit(
        self,
        data: Data,
        /,
        *,
        read: Options = None,
        idempotency_key: str | None = None,
        **fields: Any,
    ) -> Job:
        """Queue a search without waiting for it.

        Parameters
        ----------
        data : DataFrame, path, Dataset or str
            The table, or a stored dataset or its id. A DataFrame or a file is uploaded first.
        read : dict, optional
            How to read a file, such as ``{"separator": ";"}``; see `ReadOptions`.
        idempotency_key : str, optional
            A call that is repeated with the same key, even by another process, returns the first
            call's job. With other data or fields it is refused.
        **fields
            The fields of `JobSpec`: `target`, `estimator`, `param_grid` and so on. `holdout` may
            also be a test table, given as `data` is.

        Returns
        -------
        Job
            The new job, whose `id` goes to `wait`.

        Raises
        ------
        Invalid
            If the job cannot work. Data that was uploaded for it is deleted.
        """
        with self._storing(idempotency_key) as store:
            return self._queue("/jobs", self._spec(data, read, fields, store), idempotency_key)

    def check(self, data: Data, /, *, read: Options = None, **fields: Any) -> JobCheck:
        """See what `submit` would do with the same arguments, and leave nothing on the server.

        Returns
        -------
        JobCheck
            The `spec` with its defaults, the `features`, how many `candidates`, and `warnings`.

        Raises
        ------
        Invalid
            If the job cannot work.
        """
        with self._storing(temporary=True) as store:
            body = as_json(self._spec(data, read, fields, store))
            return parse_reply(JobCheck, self._request("POST", "/jobs/check", body=body))

    def refit(
        self,
        job_id: str,
        candidate: int | None = None,
        *,
        threshold: float | None = None,
        progress: bool = True,
        idempotency_key: str | None = None,
    ) -> Job:
        """Make another model from a job, and wait for it as `tune` does.

        Parameters
        ----------
        job_id : str
            The job's `id`.
        candidate : int, optional
            An index in the job's `results`.
        threshold : float, optional
            The probability from which the model predicts the positive class; see `thresholds`.
        progress, idempotency_key
            As for `tune` and `submit`.

        Returns
        -------
        Job
            A new job of one candidate. Its `model_id` is the new model.
        """
        choice = {"candidate": candidate, "threshold": threshold}
        body = {name: value for name, value in choice.items() if value is not None}
        job = self._queue(url_path("jobs", job_id, "models"), body, idempotency_key)
        return self._finish(job, progress)

    def wait(self, job_id: str, progress: bool = True, timeout: float | None = None) -> Job:
        """Wait for a job to end, through any restart of the server.

        Parameters
        ----------
        job_id : str
            The job's `id`.
        progress : bool, default=True
            Whether to show a progress bar on a terminal or in a notebook.
        timeout : float, optional
            The most seconds to wait. The default is no limit.

        Returns
        -------
        Job
            The ended job. Its `status` says whether it succeeded, failed or was cancelled.

        Raises
        ------
        WaitTimeout
            If `timeout` passes first. The job goes on.
        """
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        path, params = url_path("jobs", job_id), {"wait": _POLL_SECONDS}
        with progress_bar(progress) as show:
            while True:
                reply = self._request(
                    "GET", path, params, read_seconds=_SILENT_SECONDS, until=deadline
                )
                if (job := parse_reply(Job, reply)).ended:
                    return job
                if time.monotonic() >= deadline:
                    raise WaitTimeout(job)
                show(job)

    def jobs(
        self,
        limit: int = 100,
        offset: int = 0,
        dataset: str | None = None,
        status: Status | None = None,
        *,
        name: str | None = None,
        target: str | None = None,
        tags: Tags = None,
    ) -> Page[Job]:
        """List the jobs, or those with a `dataset` id, `status`, `name`, `target` or `tags`."""
        filters = {"dataset": dataset, "status": status} | list_filters(name, target, tags)
        return self._get(Page[Job], "/jobs", limit=limit, offset=offset, **filters)

    def job(self, job_id: str) -> Job:
        """Get a job as it is now."""
        return self._get(Job, url_path("jobs", job_id))

    def cancel(self, job_id: str) -> Job:
        """Stop a job, keeping its results so far. One that has ended is returned as it is."""
        with suppress(Conflict):
            return parse_reply(Job, self._request("POST", url_path("jobs", job_id, "cancel")))
        return self.job(job_id)

    def delete_job(self, job_id: str) -> None:
        """Delete a job and its results."""
        self._request("DELETE", url_path("jobs", job_id))

    def _finish(self, job: Job, progress: bool) -> Job:
        """Wait for a job to succeed, and cancel it on Ctrl-C."""
        try:
            job = self.wait(job.id, progress)
        except KeyboardInterrupt:
            self.cancel(job.id)
            raise
        if job.status != "succeeded":
            raise JobFailed(job)
        return job

    def _queue(self, path: str, body: dict[str, Any], key: str | None) -> Job:
        post = partial(self._request, "POST", path, body=as_json(body), key=request_key(key))
        try:
            return parse_reply(Job, post())
        except KeyboardInterrupt:
            with suppress(FoldwiseError):
                self.cancel(parse_reply(Job, post()).id)  # the key finds the job if it was queued
            raise

    def _spec(
        self, data: Any, read: Options, fields: dict[str, Any], store: Store
    ) -> dict[str, Any]:
        """The body of a job, once its tables are stored and its objects are JSON."""
        target, own_read = fields.get("target"), read
        if holds_objects(fields):
            from foldwise.client.objects import translate

            data = data if is_frame(data) else self.dataset(store(data, read))
            data, fields, implied = translate(data, fields)
            read = {**implied, **(read or {})}
            own_read = read if is_frame(data) else None
        spec = fields | {"dataset": store(with_plain_target(data, target), own_read)}
        test = fields.get("holdout")
        if is_frame(test) or isinstance(test, str | os.PathLike | Dataset):
            test_read = None if dataset_id(test) else read
            spec["holdout"] = {"dataset": store(with_plain_target(test, target), test_read)}
        return spec

    @contextmanager
    def _storing(self, key: str | None = None, temporary: bool = False) -> Iterator[Store]:
        """A function that gives a table's id, and uploads it if need be.

        The uploads go if they are `temporary` or the request is refused, or each corrected attempt
        would leave a copy.
        """
        tables: list[str] = []
        uploaded: list[str] = []

        def store(data: Any, read: Options) -> str:
            if not (id := stored_id(data, read)):
                own_key = key and f"{sha256(key.encode()).hexdigest()}-{len(uploaded)}"
                uploaded.append(id := self.upload(data, idempotency_key=own_key, **(read or {})).id)
            tables.append(id)
            return id

        try:
            yield store
        except (Invalid, TooLarge, NotFound, Busy):
            # A key that was used before finds the tables of the job that it queued then.
            temporary = not (key and tables and self.jobs(1, dataset=tables[0]).total)
            raise
        finally:
            for id in uploaded if temporary else ():
                self.delete_dataset(id)
