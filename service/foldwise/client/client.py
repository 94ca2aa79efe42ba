"""Every operation of a Foldwise server, as a method."""

import io
import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self, TypeAlias, TypeVar
from urllib.parse import quote

import httpx2
from pydantic import BaseModel, ValidationError

from foldwise.client.bodies import (
    Table,
    as_file,
    as_json,
    dataset_id,
    declared_types,
    is_frame,
    with_plain_target,
)
from foldwise.client.connection import Connection, new_key
from foldwise.client.frames import results_frame
from foldwise.client.progress import progress_bar
from foldwise.errors import Conflict, FoldwiseError, Invalid, Unavailable
from foldwise.schemas.common import Notice, Page
from foldwise.schemas.datasets import Dataset
from foldwise.schemas.estimators import Estimator
from foldwise.schemas.jobs import Job, Status
from foldwise.schemas.models import Alias, Model
from foldwise.schemas.predict import Predictions, Score
from foldwise.schemas.results import Results

if TYPE_CHECKING:
    import pandas as pd
    from sklearn.pipeline import Pipeline

Shape = TypeVar("Shape", bound=BaseModel)
Data: TypeAlias = "Table | Dataset"
"""A DataFrame, a path, a dataset or its id."""
Rows: TypeAlias = "Data | Sequence[Mapping[str, Any]] | Sequence[Sequence[Any]]"
Options = Mapping[str, Any] | None

_PAGE = 1000
_POLL_SECONDS = 0.25
_SILENT_SECONDS = 60  # a connection that a crash left open never answers


class JobFailed(FoldwiseError):
    """A job failed or was cancelled. `job` holds all that is known of it."""

    def __init__(self, job: Job) -> None:
        how = "was cancelled." if job.status == "cancelled" else f"failed. {job.error}"
        super().__init__(f"Job {job.id} {how}")
        self.job, self.args = job, (job,)


class Csv(NamedTuple):
    """Predictions as a file that is safe to open in a spreadsheet."""

    content: bytes
    warnings: list[Notice]


class Client:
    """A server at `url`, by default FOLDWISE_URL, with `api_key`, by default FOLDWISE_API_KEY.

    A request that fails for a passing reason is repeated for up to `retry_seconds`. A refusal
    raises one of `foldwise.errors`, with the server's message.
    """

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        retry_seconds: float = 120,
        transport: httpx2.BaseTransport | None = None,
    ) -> None:
        url = url or os.environ.get("FOLDWISE_URL") or "http://127.0.0.1:8000"
        api_key = api_key or os.environ.get("FOLDWISE_API_KEY")
        self._connection = Connection(url, api_key, retry_seconds, transport)
        self._request = self._connection.request

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def upload(self, table: Table, name: str | None = None, **read: Any) -> Dataset:
        """Store a DataFrame, without its index, or a file. `read` overrides how it is read."""
        name = name or ("DataFrame" if is_frame(table) else _file_name(table))
        if is_frame(table):
            read["types"] = [*declared_types(table), *(read.get("types") or ())]
        with as_file(table) as file:
            reply = self._request("POST", "/datasets", {"name": name, **read}, file, new_key())
        return _parsed(Dataset, reply)

    def datasets(self, limit: int = 100, offset: int = 0) -> Page[Dataset]:
        return self._get(Page[Dataset], "/datasets", limit=limit, offset=offset)

    def dataset(self, id: str) -> Dataset:
        return self._get(Dataset, _path("datasets", id))

    def delete_dataset(self, id: str) -> None:
        self._request("DELETE", _path("datasets", id))

    def estimators(self) -> Page[Estimator]:
        return self._get(Page[Estimator], "/estimators")

    def estimator(self, name: str) -> Estimator:
        return self._get(Estimator, _path("estimators", name))

    def tune(
        self, data: Data, *, target: str, estimator: str, progress: bool = True, **fields: Any
    ) -> Job:
        """`submit` a job and wait. Raises `JobFailed` unless it succeeds; Ctrl-C cancels it."""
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
        """Queue a job, whose `fields` are those of `POST /jobs`, uploading `data` if need be."""
        if stored := _stored(data, read):
            return self._queue(fields | {"dataset": stored})
        uploaded = self.upload(with_plain_target(data, fields.get("target")), **(read or {}))
        try:
            return self._queue(fields | {"dataset": uploaded.id})
        except Invalid:
            self.delete_dataset(uploaded.id)  # or each corrected attempt would leave a copy
            raise

    def wait(self, job_id: str, progress: bool = True) -> Job:
        """The job once it has ended, however that is. It outlasts a restart of the server."""
        path, params = _path("jobs", job_id), {"wait": _POLL_SECONDS}
        with progress_bar(progress) as show:
            while True:
                job = _parsed(Job, self._request("GET", path, params, read_seconds=_SILENT_SECONDS))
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
        filters = {"dataset": dataset, "status": status}
        return self._get(Page[Job], "/jobs", limit=limit, offset=offset, **filters)

    def job(self, job_id: str) -> Job:
        return self._get(Job, _path("jobs", job_id))

    def cancel(self, job_id: str) -> Job:
        """Stop a job, keeping its results so far. One that has ended is returned as it is."""
        with suppress(Conflict):
            return _parsed(Job, self._request("POST", _path("jobs", job_id, "cancel")))
        return self.job(job_id)

    def delete_job(self, job_id: str) -> None:
        self._request("DELETE", _path("jobs", job_id))

    def candidates(
        self, job_id: str, sort: Literal["index", "rank"] = "index", limit: int | None = None
    ) -> Results:
        """A job's candidates so far: the first `limit`, or all of them."""
        page = partial(self._get, Results, _path("jobs", job_id, "results"), sort=sort)
        found = page(limit=_PAGE if limit is None else min(limit, _PAGE))
        wanted = found.total if limit is None else min(limit, found.total)
        for offset in range(_PAGE, wanted, _PAGE):
            found.items += page(offset=offset, limit=min(_PAGE, wanted - offset)).items
        return found

    def results(self, job_id: str) -> "pd.DataFrame":
        """A job's candidates under the column names of `cv_results_`."""
        return results_frame(self.candidates(job_id).items)

    def results_csv(self, job_id: str) -> bytes:
        return self._request("GET", _path("jobs", job_id, "results"), {"format": "csv"}).content

    def script(self, job_id: str) -> str:
        """A plain scikit-learn script that repeats the job."""
        return self._request("GET", _path("jobs", job_id, "script")).text

    def models(self, limit: int = 100, offset: int = 0) -> Page[Model]:
        return self._get(Page[Model], "/models", limit=limit, offset=offset)

    def model(self, ref: str) -> Model:
        """`ref`, here and below, is a model's id or an alias."""
        return self._get(Model, _path("models", ref))

    def delete_model(self, ref: str) -> None:
        self._request("DELETE", _path("models", ref))

    def predict(
        self, ref: str, data: Rows, probabilities: bool = False, read: Options = None
    ) -> Predictions:
        """One answer for each row, in the rows' order."""
        reply = self._ask(ref, "predict", data, read, probabilities=probabilities)
        return _parsed(Predictions, reply)

    def predict_csv(
        self, ref: str, data: Rows, probabilities: bool = False, read: Options = None
    ) -> Csv:
        reply = self._ask(ref, "predict", data, read, probabilities=probabilities, format="csv")
        warnings = json.loads(reply.headers.get("foldwise-warnings", "[]"))
        return Csv(reply.content, [Notice(**each) for each in warnings])

    def score(
        self, ref: str, data: Rows, scoring: str | Sequence[str] | None = None, read: Options = None
    ) -> Score:
        """How well the model does on rows that include the target."""
        return _parsed(Score, self._ask(ref, "score", data, read, scoring=scoring))

    def download(self, ref: str) -> bytes:
        """The fitted pipeline as a joblib file."""
        return self._request("GET", _path("models", ref, "download")).content

    def pipeline(self, ref: str) -> "Pipeline":
        """The fitted pipeline. Loading it runs the server's pickle, so trust the server."""
        import joblib

        return joblib.load(io.BytesIO(self.download(ref)))

    def aliases(self, limit: int = 100, offset: int = 0) -> Page[Alias]:
        return self._get(Page[Alias], "/aliases", limit=limit, offset=offset)

    def alias(self, name: str) -> Alias:
        return self._get(Alias, _path("aliases", name))

    def set_alias(self, name: str, ref: str) -> Alias:
        """Make an alias, or switch it."""
        body = as_json({"model_id": ref})
        return _parsed(Alias, self._request("PUT", _path("aliases", name), body=body))

    def rollback_alias(self, name: str) -> Alias:
        """Switch an alias to the model that it named before."""
        # Not the server's own rollback: repeating that after a lost reply would undo it.
        history = self.alias(name).history
        if len(history) < 2:
            raise Conflict(f"The alias {name!r} has never named another model.")
        return self.set_alias(name, history[1].model_id)

    def delete_alias(self, name: str) -> None:
        self._request("DELETE", _path("aliases", name))

    def _get(self, shape: type[Shape], path: str, **params: Any) -> Shape:
        return _parsed(shape, self._request("GET", path, params))

    def _queue(self, spec: dict[str, Any]) -> Job:
        post = partial(self._request, "POST", "/jobs", body=as_json(spec), key=new_key())
        try:
            return _parsed(Job, post())
        except KeyboardInterrupt:
            with suppress(FoldwiseError):
                self.cancel(_parsed(Job, post()).id)  # the key finds the job if it was queued
            raise

    def _ask(self, ref: str, verb: str, data: Any, read: Options, **params: Any) -> httpx2.Response:
        post = partial(
            self._request, "POST", _path("models", ref, verb), {**params, **(read or {})}
        )
        if stored := _stored(data, read):
            return post(as_json({"dataset": stored}))
        if is_frame(data) or isinstance(data, str | os.PathLike):
            with as_file(data) as file:
                return post(file)
        return post(as_json({"rows": [data] if isinstance(data, Mapping) else data}))


def _stored(data: Any, read: Options) -> str | None:
    if (stored := dataset_id(data)) and read:
        raise Invalid(
            f"{stored} is not a file here, so {next(iter(read))} cannot apply. "
            "To read a dataset another way, upload its file again."
        )
    return stored


def _file_name(path: Any) -> str:
    return Path(path).name.encode(errors="replace").decode()


def _path(noun: str, name: str, *rest: str) -> str:
    """A name stays one part of the path, whatever it holds."""
    if not isinstance(name, str) or not name.isprintable() or "/" in name or not name.strip("."):
        raise Invalid(f"{name!r:.100} is not an id or a name in {noun}.")
    return "/".join(["", noun, quote(name, safe=""), *rest])


def _parsed(shape: type[Shape], reply: httpx2.Response) -> Shape:
    try:
        return shape.model_validate_json(reply.content)
    except ValidationError:
        raise Unavailable(
            f"The reply from {reply.url.path} is not what this release of Foldwise sends. "
            "Check the server's address and version."
        ) from None
