"""The client's methods for datasets, estimators and jobs."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from foldwise.client.base import BaseClient, Data, Options, parse_reply, stored_id, url_path
from foldwise.client.bodies import (
    Table,
    as_file,
    as_json,
    declared_types,
    is_frame,
    with_plain_target,
)
from foldwise.client.connection import new_key
from foldwise.client.frames import results_frame
from foldwise.client.progress import progress_bar
from foldwise.errors import Conflict, FoldwiseError, Invalid
from foldwise.schemas.common import Page
from foldwise.schemas.datasets import Dataset
from foldwise.schemas.estimators import Estimator
from foldwise.schemas.jobs import Job, Status
from foldwise.schemas.results import Results

if TYPE_CHECKING:
    import pandas as pd

_PAGE = 1000
_POLL_SECONDS = 0.25
_SILENT_SECONDS = 60  # a connection that a crash left open never answers


class JobFailed(FoldwiseError):
    """A job failed or was cancelled.

    Attributes
    ----------
    job : Job
        The ended job, with its `status` and `error`.
    """

    def __init__(self, job: Job) -> None:
        how = "was cancelled." if job.status == "cancelled" else f"failed. {job.error}"
        super().__init__(f"Job {job.id} {how}")
        self.job, self.args = job, (job,)


class TuningMethods(BaseClient):
    """The part of `Client` that uploads tables, and runs and reads jobs."""

    def upload(self, table: Table, name: str | None = None, **read: Any) -> Dataset:
        """Store a table on the server.

        Parameters
        ----------
        table : DataFrame or path
            A DataFrame's index is left out. A file may be delimited text, xlsx, Parquet or JSON.
        name : str, optional
            The default is the file's name.
        **read
            Fields of `ReadOptions`, such as `separator` or `types`, to override what is detected.

        Returns
        -------
        Dataset
            Its `id`, its typed `columns`, and any `warnings` about how it was read.

        Raises
        ------
        Invalid, TooLarge
            If the table cannot be read, or is past a limit.
        """
        name = name or ("DataFrame" if is_frame(table) else _file_name(table))
        if is_frame(table):
            read["types"] = [*declared_types(table), *(read.get("types") or ())]
        with as_file(table) as file:
            reply = self._request("POST", "/datasets", {"name": name, **read}, file, new_key())
        return parse_reply(Dataset, reply)

    def datasets(self, limit: int = 100, offset: int = 0) -> Page[Dataset]:
        """List the datasets: up to `limit`, after the first `offset`."""
        return self._get(Page[Dataset], "/datasets", limit=limit, offset=offset)

    def dataset(self, id: str) -> Dataset:
        """Get the dataset with this `id`."""
        return self._get(Dataset, url_path("datasets", id))

    def delete_dataset(self, id: str) -> None:
        """Delete the dataset with this `id`. Raises `Conflict` while a job needs it."""
        self._request("DELETE", url_path("datasets", id))

    def estimators(self) -> Page[Estimator]:
        """List the estimators and transformers that a job can name."""
        return self._get(Page[Estimator], "/estimators")

    def estimator(self, name: str) -> Estimator:
        """Get the parameters and the suggested grid of the class with this `name`."""
        return self._get(Estimator, url_path("estimators", name))

    def tune(
        self, data: Data, *, target: str, estimator: str, progress: bool = True, **fields: Any
    ) -> Job:
        """Run a search and wait for it, as `GridSearchCV.fit` does. Ctrl-C cancels the job.

        Parameters
        ----------
        data : DataFrame, path, Dataset or str
            The table, or a stored dataset or its id. A DataFrame or a file is uploaded first.
        target : str
            The column to predict.
        estimator : str
            A class name from `estimators`, such as "RandomForestClassifier".
        progress : bool, default=True
            Whether to show a progress bar on a terminal or in a notebook.
        **fields
            The other fields of `JobSpec`, such as `param_grid`, `cv` and `scoring`, and `read` as
            in `submit`.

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
        job = self.submit(data, target=target, estimator=estimator, **fields)
        try:
            job = self.wait(job.id, progress)
        except KeyboardInterrupt:
            self.cancel(job.id)
            raise
        if job.status != "succeeded":
            raise JobFailed(job)
        return job

    def submit(self, data: Data, /, *, read: Options = None, **fields: Any) -> Job:
        """Queue a search without waiting for it.

        Parameters
        ----------
        data : DataFrame, path, Dataset or str
            The table, or a stored dataset or its id. A DataFrame or a file is uploaded first.
        read : dict, optional
            How to read a file, such as ``{"separator": ";"}``; see `ReadOptions`.
        **fields
            The fields of `JobSpec`: `target`, `estimator`, `param_grid` and so on.

        Returns
        -------
        Job
            The new job, whose `id` goes to `wait`.

        Raises
        ------
        Invalid
            If the job cannot work. Data that was uploaded for it is deleted.
        """
        if stored := stored_id(data, read):
            return self._queue(fields | {"dataset": stored})
        uploaded = self.upload(with_plain_target(data, fields.get("target")), **(read or {}))
        try:
            return self._queue(fields | {"dataset": uploaded.id})
        except Invalid:
            self.delete_dataset(uploaded.id)  # or each corrected attempt would leave a copy
            raise

    def wait(self, job_id: str, progress: bool = True) -> Job:
        """Wait for a job to end, through any restart of the server.

        Parameters
        ----------
        job_id : str
            The job's `id`.
        progress : bool, default=True
            Whether to show a progress bar on a terminal or in a notebook.

        Returns
        -------
        Job
            The ended job. Its `status` says whether it succeeded, failed or was cancelled.
        """
        path, params = url_path("jobs", job_id), {"wait": _POLL_SECONDS}
        with progress_bar(progress) as show:
            while True:
                job = parse_reply(
                    Job, self._request("GET", path, params, read_seconds=_SILENT_SECONDS)
                )
                if job.ended:
                    return job
                show(job)

    def jobs(
        self,
        limit: int = 100,
        offset: int = 0,
        dataset: str | None = None,
        status: Status | None = None,
    ) -> Page[Job]:
        """List the jobs, or only those on a `dataset` (its id) or with a `status`."""
        filters = {"dataset": dataset, "status": status}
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

    def candidates(
        self, job_id: str, sort: Literal["index", "rank"] = "index", limit: int | None = None
    ) -> Results:
        """Get a job's candidates and their scores so far.

        Parameters
        ----------
        job_id : str
            The job's `id`.
        sort : {"index", "rank"}, default="index"
            In the order proposed, or the best first.
        limit : int, optional
            How many to return. The default is all.

        Returns
        -------
        Results
            One `Candidate` in `items` for each setting of the parameters.
        """
        page = partial(self._get, Results, url_path("jobs", job_id, "results"), sort=sort)
        found = page(limit=_PAGE if limit is None else min(limit, _PAGE))
        wanted = found.total if limit is None else min(limit, found.total)
        for offset in range(_PAGE, wanted, _PAGE):
            found.items += page(offset=offset, limit=min(_PAGE, wanted - offset)).items
        return found

    def results(self, job_id: str) -> "pd.DataFrame":
        """Get a job's candidates as a DataFrame with the columns of `cv_results_`."""
        return results_frame(self.candidates(job_id).items)

    def results_csv(self, job_id: str) -> bytes:
        """Get a job's `cv_results_` as the bytes of a CSV file."""
        return self._request("GET", url_path("jobs", job_id, "results"), {"format": "csv"}).content

    def script(self, job_id: str) -> str:
        """Get the source of a plain scikit-learn script that repeats the job."""
        return self._request("GET", url_path("jobs", job_id, "script")).text

    def _queue(self, spec: dict[str, Any]) -> Job:
        post = partial(self._request, "POST", "/jobs", body=as_json(spec), key=new_key())
        try:
            return parse_reply(Job, post())
        except KeyboardInterrupt:
            with suppress(FoldwiseError):
                self.cancel(parse_reply(Job, post()).id)  # the key finds the job if it was queued
            raise


def _file_name(path: Any) -> str:
    return Path(path).name.encode(errors="replace").decode()
