"""Stored models."""

from typing import Annotated, Any

from anyio import to_thread
from fastapi import Depends, Path, Query, Response
from fastapi.responses import PlainTextResponse

from foldwise.api.routes.jobs import dataset_memory
from foldwise.api.routing import Filters, Limit, Offset, also, attachment, make_router
from foldwise.api.services import Services, ServicesDep
from foldwise.errors import Unavailable
from foldwise.jobs import repeats
from foldwise.models.loading import AnswersChanged
from foldwise.reports.script import script
from foldwise.schemas.common import Notice, Page
from foldwise.schemas.models import Model
from foldwise.serving.loaded_model import LoadedModel
from foldwise.serving.packing import PIPELINE_FILE, library_versions
from foldwise.store import models

router = make_router("models", "/models")

Ref = Annotated[str, Path(description="A model's id, such as a job's `model_id`, or an alias.")]

_BINARY = "application/octet-stream"


async def _load(services: ServicesDep, ref: Ref) -> LoadedModel:
    return await services.model_cache.get(ref)


ModelDep = Annotated[LoadedModel, Depends(_load)]
"""The type of a route's parameter that receives the model that `{ref}` names."""


def _describe(services: ServicesDep, ref: Ref) -> Model:
    return models.get(services.db, ref)


FoundModel = Annotated[Model, Depends(_describe)]
"""The same for its description alone, which needs no loading."""


@router.get("", summary="List the models, newest first")
def list_models(
    services: ServicesDep, filters: Filters, limit: Limit = 100, offset: Offset = 0
) -> Page[Model]:
    return models.page(services.db, limit, offset, filters)


@router.get("/{ref}", summary="See a model's inputs, an example row, its scores and versions")
async def get_model(services: ServicesDep, model: FoundModel) -> Model:
    if model.versions != library_versions():
        model.warnings += await _upgrade_warnings(services, model)
    return model


@router.get("/{ref}/schema", summary="Get the JSON Schema of a model's predict requests")
def get_model_schema(loaded: ModelDep) -> dict[str, Any]:
    return loaded.validator.schema()


@router.get(
    "/{ref}/download",
    summary="Download the scikit-learn pipeline as a joblib file",
    response_class=Response,
    responses=also(_BINARY),
)
async def download_model(
    services: ServicesDep,
    model: FoundModel,
    rebuilt: Annotated[
        bool, Query(description="The file that serves, if a library upgrade had it rebuilt.")
    ] = False,
) -> Response:
    """It needs only the libraries in the model's `versions`, and predicts from a DataFrame."""
    name = (await services.model_cache.get(model.id)).file if rebuilt else PIPELINE_FILE
    data = await to_thread.run_sync(models.read_file, services.db, model.id, name)
    return attachment(data, _BINARY, f"{model.id}.joblib")


@router.get(
    "/{ref}/script",
    summary="Get a plain scikit-learn script that fits this model",
    response_class=PlainTextResponse,
)
async def get_model_script(services: ServicesDep, model: FoundModel) -> Response:
    """It scores and fits the model's own parameters, and needs the dataset but not the job."""
    spec = repeats.of_candidate(model.spec, model.params)

    def write() -> str:
        problem = services.artifacts.problem(model.model_copy(update={"spec": spec}))
        return script(problem, services.datasets.get(spec.dataset))

    memory = await dataset_memory(services, spec.dataset)
    return PlainTextResponse(await services.reading(write, memory=memory))


@router.delete("/{ref}", summary="Delete a model that no alias names", status_code=204)
def delete_model(
    services: ServicesDep,
    ref: Ref,
    force: Annotated[bool, Query(description="Even if an alias would roll back to it.")] = False,
) -> None:
    models.delete(services.db, ref, force)
    services.model_cache.invalidate()


async def _upgrade_warnings(services: Services, model: Model) -> list[Notice]:
    """What became of a model from other library releases, which only loading it shows."""
    try:
        loaded = await services.model_cache.get(model.id)
    except Unavailable as error:
        code = "answers_changed" if isinstance(error, AnswersChanged) else "not_rebuilt"
        return [Notice(code=code, message=error.detail)]
    message = (
        "This model's file does not give its answers under the installed libraries, so a rebuild "
        "that does is serving. Download that one with ?rebuilt=true."
    )
    return [] if loaded.file == PIPELINE_FILE else [Notice(code="rebuilt", message=message)]
