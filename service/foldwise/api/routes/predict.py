"""Predictions and scores."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from fastapi import Query, Request, Response
from pydantic import Field

from foldwise.api import bodies, replies, sources
from foldwise.api.extras import requested_extras
from foldwise.api.openapi_extras import json_body
from foldwise.api.predicting import as_response, kept_names, predict_json, predict_table
from foldwise.api.routes.models import ModelDep
from foldwise.api.routing import also, make_router
from foldwise.api.services import Services, ServicesDep
from foldwise.schemas.datasets import ReadOptions
from foldwise.schemas.predict import (
    MOST_KEPT,
    Level,
    Predictions,
    PredictRequest,
    Score,
    ScoreRequest,
)
from foldwise.schemas.scoring import Scoring
from foldwise.serving.evaluation import Evaluation
from foldwise.serving.inputs import FrameReader
from foldwise.serving.loaded_model import LoadedModel
from foldwise.serving.outputs import requested_outputs
from foldwise.serving.packing import FINGERPRINTS_FILE
from foldwise.store import models

router = make_router("predict", "/models/{ref}")

IRIS_ROW = {
    "sepal length (cm)": 6.0,
    "sepal width (cm)": 2.8,
    "petal length (cm)": 4.4,
    "petal width (cm)": 1.3,
}

_SETOSA = dict(zip(IRIS_ROW, (5.0, 3.3, 1.5, 0.3), strict=True))
_PREDICT_EXAMPLES = {
    "Rows for an iris model": {"rows": [IRIS_ROW], "probabilities": True},
    "Rows as lists": {"rows": [list(IRIS_ROW.values()), list(_SETOSA.values())]},
    "A stored dataset": {"dataset": "iris"},
}
SCORE_EXAMPLES = {
    "Rows for an iris model": {"rows": [IRIS_ROW | {"target": 1}, _SETOSA | {"target": 0}]},
    "A stored dataset": {"dataset": "iris", "scoring": ["accuracy", "neg_log_loss"]},
}
FILES: Mapping[str, Any] = {replies.CSV: {"schema": {"type": "string"}}, **bodies.FILE_BODY}


class PredictOptions(ReadOptions):
    """How to answer, and how to read a file."""

    probabilities: bool | None = Field(None, description="As in the JSON body; for files too.")
    keep: list[str] | None = Field(
        None, max_length=MOST_KEPT, description="As in the JSON body. Repeat it for each column."
    )
    interval: Level | None = Field(None, description="As in the JSON body; for files too.")
    explain: bool | None = Field(None, description="As in the JSON body; for files too.")
    format: Literal["json", "csv"] | None = Field(None, description="Or send `Accept: text/csv`.")


class ScoreOptions(ReadOptions):
    """What to score, and how to read a file."""

    scoring: list[str] | None = Field(
        None, description="For files too. Repeat it for each name, or each metric's JSON object."
    )

    def metrics(self) -> Scoring | None:
        """`scoring`, as a JSON body would give it."""
        entries: list[Any] = []
        for each in self.scoring or ():
            entries += [bodies.parse_json(each.encode())] if each[:1] == "{" else each.split(",")
        return sources.validated(ScoreRequest, {"scoring": entries or None}).scoring


@router.post(
    "/predict",
    summary="Predict for rows, a stored dataset or a file",
    response_model=Predictions,
    responses=also(replies.CSV),
    openapi_extra=json_body(PredictRequest, _PREDICT_EXAMPLES, FILES),
)
async def predict(
    services: ServicesDep,
    request: Request,
    loaded: ModelDep,
    options: Annotated[PredictOptions, Query()],
) -> Response:
    """`GET /models/{ref}` shows the columns and an example row. Send a file as to `/datasets`."""
    media_type = _media_type(options, request.headers.get("accept", ""))
    role = request.scope["role"]
    request, is_json = await sources.detect_json(request)
    if not is_json:
        outputs, keep = requested_outputs(options), kept_names(options)
        async with sources.file_frames(request, options, loaded.model, services, keep) as frames:
            extras = await requested_extras(services, loaded, options)
            return await predict_table(services, loaded, frames, outputs, media_type, keep, extras)
    reply = await predict_json(services, loaded, request.receive, role, media_type, options)
    return as_response(reply)


@router.post(
    "/score",
    summary="Score a model on rows whose target is known",
    openapi_extra=json_body(ScoreRequest, SCORE_EXAMPLES, FILES),
)
async def score(
    services: ServicesDep,
    request: Request,
    loaded: ModelDep,
    options: Annotated[ScoreOptions, Query()],
) -> Score:
    """Takes what predict takes, with the target column, and the job's weights if it had any."""
    names = options.metrics()
    async with sources.table_of(request, ScoreRequest, options, loaded.model, services) as table:
        frames, asked = table
        scoring = names if asked.scoring is None else asked.scoring
        return await services.in_pieces(_score, services, loaded, frames, scoring)


def _media_type(options: PredictOptions, accept: str) -> str:
    only_csv = replies.CSV in accept and replies.JSON not in accept
    as_csv = options.format == "csv" if options.format else only_csv
    return replies.CSV if as_csv else replies.JSON


def _score(
    services: Services, loaded: LoadedModel, frames: FrameReader, scoring: Scoring | None
) -> Score:
    prints = models.read_file(services.db, loaded.model.id, FINGERPRINTS_FILE)
    return Evaluation(loaded, scoring, prints, services.settings).run(frames)
