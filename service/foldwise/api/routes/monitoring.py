"""A model after training: retraining it, comparing it with another, and drift."""

from contextlib import suppress
from typing import Annotated, Any

from fastapi import Body, Query, Request, Response
from pydantic import Field

from foldwise.api import sources
from foldwise.api.openapi_extras import json_body
from foldwise.api.routes.jobs import Wait, accepted, dataset_memory
from foldwise.api.routes.models import FoundModel, ModelDep
from foldwise.api.routes.predict import FILES, SCORE_EXAMPLES, ScoreOptions
from foldwise.api.routing import IdempotencyKey, make_router
from foldwise.api.services import Services, ServicesDep
from foldwise.errors import Invalid, NotFound
from foldwise.jobs import repeats
from foldwise.models.drift_monitor import KEPT_HOURS, USUAL_HOURS
from foldwise.schemas.common import Notice
from foldwise.schemas.datasets import Column, ReadOptions
from foldwise.schemas.jobs import Job
from foldwise.schemas.monitoring import Comparison, Drift, RetrainRequest
from foldwise.schemas.predict import RowSource, ScoreRequest
from foldwise.schemas.scoring import Scoring
from foldwise.serving.comparison import compare
from foldwise.serving.drift.counting import InputCounts
from foldwise.serving.drift.report import drift_report
from foldwise.serving.inputs import FrameReader
from foldwise.serving.loaded_model import LoadedModel
from foldwise.serving.outputs import PREDICTIONS
from foldwise.serving.packing import FINGERPRINTS_FILE
from foldwise.store import models

router = make_router("monitoring", "/models/{ref}")

_RETRAIN_EXAMPLES: dict[str, Any] = {"iris": {"value": {"dataset": "iris"}}}
_DRIFT_EXAMPLES = {"A stored dataset": {"dataset": "iris"}}


class CompareOptions(ScoreOptions):
    """The other model, the metric, and how to read a file."""

    other: str = Field(alias="with", description="The other model's id or alias.")


@router.post(
    "/retrain", summary="Repeat a model's job on new data", status_code=202, response_model=Job
)
async def retrain_model(
    services: ServicesDep,
    model: FoundModel,
    asked: Annotated[RetrainRequest, Body(openapi_examples=_RETRAIN_EXAMPLES)],
    wait: Wait = 0,
    idempotency_key: IdempotencyKey = None,
) -> Response:
    """What the first job left to the defaults is decided afresh. No alias moves."""
    spec = repeats.on_new_data(model, asked)
    memory = await dataset_memory(services, spec.dataset)
    job = await services.reading(services.jobs.submit, spec, idempotency_key, memory=memory)
    return await accepted(services, job, wait)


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
    pair, names = [loaded, await services.model_cache.get(options.other)], options.metrics()
    async with sources.table_of(request, ScoreRequest, options, loaded.model, services) as table:
        return await services.in_pieces(_compare, services, pair, *table, names)


@router.get("/drift", summary="Compare recent inputs and predictions with training")
async def get_drift(
    services: ServicesDep,
    loaded: ModelDep,
    hours: Annotated[
        int, Query(ge=0, le=KEPT_HOURS, description="How many whole hours before this one.")
    ] = USUAL_HOURS,
) -> Drift:
    """It is worked out from counts that all servers add to. No rows are stored."""

    def report() -> Drift:
        services.drift.try_to_flush()
        return services.drift.recent(loaded.model, hours)

    return await services.reading(report)


@router.post(
    "/drift",
    summary="Compare rows, a stored dataset or a file with training",
    openapi_extra=json_body(RowSource, _DRIFT_EXAMPLES, FILES),
)
async def check_drift(
    services: ServicesDep,
    request: Request,
    loaded: ModelDep,
    options: Annotated[ReadOptions, Query()],
) -> Drift:
    """Takes what predict takes. These rows do not count among the recent ones."""
    async with sources.table_of(request, RowSource, options, loaded.model, services) as (frames, _):
        return await services.in_pieces(_drift_of, services, loaded, frames)


def _drift_of(services: Services, loaded: LoadedModel, read: FrameReader) -> Drift:
    profile, total, warnings = services.drift.profile(loaded.model), InputCounts(), list[Notice]()
    for frame, values in loaded.validated_frames(read(loaded.model.columns, warnings), warnings):
        predictions, rows = loaded.predictor.answer(values, PREDICTIONS)["predictions"], len(frame)
        bins = profile.count(values, predictions, loaded.recorder.known)
        total = total.plus(InputCounts(rows, rows, bins))
    return drift_report(loaded.model.id, profile, [total]).model_copy(update={"warnings": warnings})


def _compare(
    services: Services,
    pair: list[LoadedModel],
    frames: FrameReader,
    asked: ScoreRequest,
    names: Scoring | None,
) -> Comparison:
    orders = {tuple(column.name for column in each.model.columns) for each in pair}
    if len(orders) > 1 and any(isinstance(row, list) for row in asked.rows or ()):
        raise Invalid("The models' columns differ, so send rows as objects, not lists.", "rows")
    scoring = names if asked.scoring is None else asked.scoring
    prints = [models.read_file(services.db, each.model.id, FINGERPRINTS_FILE) for each in pair]
    columns: list[Column] = []
    for each in pair:
        with suppress(NotFound):
            columns += services.datasets.get(each.model.spec.dataset).columns
    return compare(pair, prints, frames, scoring, columns, services.settings)
