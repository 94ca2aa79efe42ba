"""A model after training: retraining it, comparing it with another, and drift."""

from contextlib import suppress
from typing import Annotated, Any

from fastapi import Body, Query, Request, Response
from pydantic import Field

from foldwise.api.openapi_extras import json_body
from foldwise.api.routes.jobs import Wait, accepted, dataset_memory
from foldwise.api.routes.models import FoundModel, ModelDep
from foldwise.api.routes.predict import FILES, SCORE_EXAMPLES, ScoreOptions, rows_to_score
from foldwise.api.routing import IdempotencyKey, make_router
from foldwise.api.services import Services, ServicesDep
from foldwise.errors import NotFound
from foldwise.jobs import repeats
from foldwise.schemas.datasets import Column
from foldwise.schemas.jobs import Job
from foldwise.schemas.monitoring import Comparison, RetrainRequest
from foldwise.schemas.predict import ScoreRequest
from foldwise.schemas.scoring import Scoring
from foldwise.serving.comparison import compare
from foldwise.serving.inputs import FrameReader
from foldwise.serving.loaded_model import LoadedModel
from foldwise.serving.packing import FINGERPRINTS_FILE
from foldwise.store import models

router = make_router("monitoring", "/models/{ref}")

_RETRAIN_EXAMPLES: dict[str, Any] = {"iris": {"value": {"dataset": "iris"}}}


class CompareOptions(ScoreOptions):
    """The other model, the metric, and how to read a file."""

    other: str = Field(alias="with", description="The other model's id or alias.")


@router.post("/retrain", summary="Repeat a model's job on new data", status_code=202)
async def retrain_model(
    services: ServicesDep,
    response: Response,
    model: FoundModel,
    asked: Annotated[RetrainRequest, Body(openapi_examples=_RETRAIN_EXAMPLES)],
    wait: Wait = 0,
    idempotency_key: IdempotencyKey = None,
) -> Job:
    """What the first job left to the defaults is decided afresh. No alias moves."""
    spec = repeats.on_new_data(model, asked)
    memory = await dataset_memory(services, spec.dataset)
    job = await services.reading(services.jobs.submit, spec, idempotency_key, memory=memory)
    return await accepted(services, response, job, wait)


@router.post(
    "/compare",
    summary="Compare two models on the same rows",
    openapi_extra=json_body(ScoreRequest, SCORE_EXAMPLES, FILES),
)
async def compare_models(
    services: ServicesDep,
    request: Request,
    loaded: ModelDep,
    options: Annotated[CompareOptions, Query()],
) -> Comparison:
    """Takes what score takes, and uses its first metric. The interval follows groups and time."""
    pair = [loaded, await services.model_cache.get(options.other)]
    same_order = len({tuple(column.name for column in each.model.columns) for each in pair}) == 1
    async with rows_to_score(services, request, loaded.model, options, same_order) as asked:
        return await services.in_pieces(_compare, services, pair, *asked)


def _compare(
    services: Services, pair: list[LoadedModel], frames: FrameReader, scoring: Scoring | None
) -> Comparison:
    prints = [models.read_file(services.db, each.model.id, FINGERPRINTS_FILE) for each in pair]
    columns: list[Column] = []
    for each in pair:
        with suppress(NotFound):
            columns += services.datasets.get(each.model.spec.dataset).columns
    return compare(pair, prints, frames, scoring, columns)
