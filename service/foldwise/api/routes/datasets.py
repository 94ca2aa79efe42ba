"""Tables to tune on."""

from functools import partial
from typing import Annotated, Any

from anyio import to_thread
from fastapi import Path, Query, Request, Response
from pydantic import Field

from foldwise.api import bodies
from foldwise.api.routing import IdempotencyKey, Limit, Offset, also, attachment, make_router
from foldwise.api.services import ServicesDep
from foldwise.schemas.common import Page
from foldwise.schemas.datasets import Dataset, ReadOptions
from foldwise.scratch import scratch_file
from foldwise.tables.memory import memory_needed
from foldwise.tables.parquet import parquet_slice
from foldwise.tables.rows import to_rows

router = make_router("datasets", "/datasets")

DatasetId = Annotated[str, Path(openapi_examples={"sample": {"value": "iris"}})]

_PARQUET = "application/vnd.apache.parquet"
# Enough rows of each class for a hold-out and five folds, with the target of the example jobs.
_EXAMPLE = "size,colour,target\n" + "".join(
    f"{2 + row % 7 / 10 + row % 2 / 2:.1f},{('green', 'red')[row % 5 % 2]},"
    f"{('unripe', 'ripe')[row % 2]}\n"
    for row in range(40)
)
_BODY = {"text/csv": {"schema": {"type": "string"}, "example": _EXAMPLE}, **bodies.FILE_BODY}


class UploadOptions(ReadOptions):
    """How to read a file, and what to call it."""

    name: str | None = Field(None, max_length=255, description="By default, the file's name.")


@router.post(
    "",
    summary="Upload a table",
    status_code=201,
    openapi_extra={"requestBody": {"required": True, "content": _BODY}},
)
async def upload_dataset(
    services: ServicesDep,
    request: Request,
    response: Response,
    options: Annotated[UploadOptions, Query()],
    idempotency_key: IdempotencyKey = None,
) -> Dataset:
    """CSV or other delimited text, Excel, Parquet, JSON, JSON Lines or ARFF, packed or not.

    Send it as the form field `file`, or as the whole body. `read_as` shows how it was read.
    """
    async with bodies.uploaded(request, services.settings) as upload:
        name = options.name or (upload.filename or "upload")[:255]
        add = partial(services.datasets.add, upload.path, name, options, idempotency_key)
        dataset = await services.reading(add, memory=memory_needed(upload.path))
    response.headers["Location"] = f"/datasets/{dataset.id}"
    return dataset


@router.post("/{id}/reread", summary="Read a dataset's file with other options", status_code=201)
async def reread_dataset(
    services: ServicesDep,
    response: Response,
    id: str,
    options: Annotated[UploadOptions, Query()],
    idempotency_key: IdempotencyKey = None,
) -> Dataset:
    """Makes a new dataset, and leaves this one to its jobs. `can_reread` says if this will work.

    These options replace all of the dataset's `options`, so repeat those that should stay.
    """
    datasets = services.datasets
    with scratch_file() as path:
        name = options.name or (await to_thread.run_sync(datasets.get, id)).name
        await to_thread.run_sync(datasets.write_original, id, path)
        add = partial(datasets.add, path, name, options, idempotency_key)
        dataset = await services.reading(add, memory=memory_needed(path))
    response.headers["Location"] = f"/datasets/{dataset.id}"
    return dataset


@router.get("", summary="List the uploads, newest first, and the built-in samples")
def list_datasets(services: ServicesDep, limit: Limit = 100, offset: Offset = 0) -> Page[Dataset]:
    return services.datasets.page(limit, offset)


@router.get("/{id}", summary="See a dataset's columns and how it was read")
def get_dataset(services: ServicesDep, id: DatasetId) -> Dataset:
    return services.datasets.get(id)


@router.get("/{id}/rows", summary="Preview a dataset's rows")
def list_rows(
    services: ServicesDep, id: DatasetId, limit: Limit = 100, offset: Offset = 0
) -> Page[dict[str, Any]]:
    total = services.datasets.get(id).rows
    frame = parquet_slice(services.datasets.open_parquet(id), offset, limit)
    return Page(items=to_rows(frame), total=total)


@router.get(
    "/{id}/download",
    summary="Download the typed table as Parquet",
    response_class=Response,
    responses=also(_PARQUET),
)
def download_dataset(services: ServicesDep, id: DatasetId, like: str | None = None) -> Response:
    """With `like`, the id of another dataset, its columns get that one's names and types."""
    datasets = services.datasets
    data = datasets.parquet(id) if like is None else datasets.parquet_like(id, like)
    return attachment(data, _PARQUET, f"{id}.parquet")


@router.delete("/{id}", summary="Delete a dataset; its jobs and models stay", status_code=204)
def delete_dataset(services: ServicesDep, id: str) -> None:
    """First it calibrates the intervals of its regressors, which takes a few fits for each."""
    services.artifacts.calibrate_models_of(id)
    services.datasets.delete(id)
