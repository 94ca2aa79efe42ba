"""Starting, watching and ending jobs."""

from collections.abc import AsyncIterable
from typing import Annotated, Any, Literal, cast

from anyio import to_thread
from fastapi import Body, Depends, Query, Response
from fastapi.sse import EventSourceResponse, ServerSentEvent
from pydantic import BaseModel

from foldwise.api import estimates
from foldwise.api.routing import Filters, IdempotencyKey, Limit, Offset, make_router
from foldwise.api.services import Services, ServicesDep
from foldwise.errors import NotFound
from foldwise.schemas.common import Page
from foldwise.schemas.jobs import Job, JobCheck, JobOrder, RefitRequest, Status
from foldwise.schemas.spec import JobSpec
from foldwise.store import jobs

router = make_router("jobs", "/jobs")

_EXAMPLES: dict[str, Any] = {
    "grid": {
        "summary": "Tune k on iris",
        "value": {
            "dataset": "iris",
            "target": "target",
            "estimator": "KNeighborsClassifier",
            "param_grid": {"n_neighbors": [1, 3, 5]},
            "cv": 3,
        },
    },
    "steps": {
        "summary": "A tuned PCA step, and two metrics",
        "value": {
            "dataset": "breast_cancer",
            "target": "target",
            "estimator": "LogisticRegression",
            "steps": [{"name": "pca", "estimator": "PCA"}],
            "param_grid": {"pca__n_components": [2, 5, 10], "C": {"logspace": [-2, 2, 5]}},
            "scoring": ["roc_auc", "accuracy"],
        },
    },
    "regression": {
        "summary": "Regression with the suggested grid",
        "value": {
            "dataset": "diabetes",
            "target": "target",
            "estimator": "Ridge",
            "param_grid": "auto",
        },
    },
}

Spec = Annotated[JobSpec, Body(openapi_examples=_EXAMPLES)]
Choice = Annotated[RefitRequest, Body(openapi_examples={"first": {"value": {"candidate": 0}}})]
Wait = Annotated[
    float,
    Query(
        ge=0,
        le=300,
        description="Reply when the job ends, or after this many seconds.",
        openapi_examples={"half a minute": {"value": 30}},
    ),
]


def _job(services: ServicesDep, id: str) -> Job:
    return services.jobs.get(id)


FoundJob = Annotated[Job, Depends(_job)]


@router.post("", summary="Start a tuning job", status_code=202, response_model=Job)
async def create_job(
    services: ServicesDep,
    spec: Spec,
    wait: Wait = 0,
    idempotency_key: IdempotencyKey = None,
) -> Response:
    """A job that cannot succeed is refused with a 422 that gives the fix."""
    memory = await dataset_memory(services, spec.dataset)
    job = await services.reading(services.jobs.submit, spec, idempotency_key, memory=memory)
    return await accepted(services, job, wait)


@router.post("/check", summary="Check a job without starting it", response_model=JobCheck)
async def check_job(services: ServicesDep, spec: Spec) -> Response:
    def check() -> Response:
        return _written(services.jobs.check(spec))

    return await services.reading(check, memory=await dataset_memory(services, spec.dataset))


@router.get("", summary="List jobs, by default newest first", response_model=Page[Job])
def list_jobs(
    services: ServicesDep,
    filters: Filters,
    dataset: Annotated[str | None, Query(pattern=r"^\w+$")] = None,
    status: Status | None = None,
    sort: JobOrder = "created_at",
    order: Annotated[
        Literal["desc", "asc"], Query(description="With a score, `desc` is best first.")
    ] = "desc",
    limit: Limit = 100,
    offset: Offset = 0,
) -> Response:
    page = jobs.page(services.db, limit, offset, dataset, status, sort, order == "desc", filters)
    return _written(page)


@router.get("/{id}", summary="See a job's progress and outcome", response_model=Job)
async def get_job(services: ServicesDep, job: FoundJob, wait: Wait = 0) -> Response:
    job = await services.job_watcher.until_ended(job, wait, services.jobs.get)
    return await to_thread.run_sync(_written, job)


@router.get("/{id}/events", summary="Follow a job", response_class=EventSourceResponse)
async def follow_job(services: ServicesDep, job: FoundJob) -> AsyncIterable[Job]:
    """Server-sent events. Each holds the whole job, and the last is the ended job."""
    async for state in services.job_watcher.states(job.id, services.jobs.get):
        data = (await to_thread.run_sync(_written, state)).body
        yield cast(Job, ServerSentEvent(raw_data=bytes(data).decode()))


@router.post("/{id}/cancel", summary="Stop a job, keeping its results so far", response_model=Job)
def cancel_job(services: ServicesDep, id: str) -> Response:
    return _written(services.jobs.cancel(id))


@router.post(
    "/{id}/models",
    summary="Make a model of a candidate or a threshold",
    status_code=202,
    response_model=Job,
)
async def refit_candidate(
    services: ServicesDep,
    earlier: FoundJob,
    choice: Choice,
    wait: Wait = 0,
    idempotency_key: IdempotencyKey = None,
) -> Response:
    """Starts a job whose grid is that one candidate. Its `model_id` is the new model."""
    submit, memory = services.jobs.submit_candidate, estimates.of_job(earlier)
    job = await services.reading(submit, earlier.id, choice, idempotency_key, memory=memory)
    return await accepted(services, job, wait)


@router.delete("/{id}", summary="Delete an ended job; its model stays", status_code=204)
def delete_job(services: ServicesDep, id: str) -> None:
    jobs.delete(services.db, id)


async def dataset_memory(services: Services, dataset_id: str) -> int:
    """What checking a job on this dataset takes."""
    try:
        return estimates.of_dataset(await to_thread.run_sync(services.datasets.get, dataset_id))
    except NotFound:
        return 0  # the check words the refusal


async def accepted(services: Services, job: Job, wait: float) -> Response:
    """The reply to a request that queued this job."""
    reply = await get_job(services, job, wait)
    reply.status_code, reply.headers["Location"] = 202, f"/jobs/{job.id}"
    return reply


def _written(reply: BaseModel) -> Response:
    """Call it in a thread. FastAPI would write a job on the event loop, however long its grid."""
    return Response(reply.model_dump_json(by_alias=True), media_type="application/json")
