"""MLflow's scoring protocol. `/models/{ref}` stands where `mlflow models serve` would."""

from fastapi import Request, Response

from foldwise.api import bodies, replies, sources
from foldwise.api.declaring import errors_as, json_body
from foldwise.api.predicting import predict_rows, predict_table
from foldwise.api.routes.models import Loaded
from foldwise.api.routes.predict import IRIS_ROW
from foldwise.api.routing import make_router
from foldwise.api.services import Wired
from foldwise.schemas.datasets import ReadOptions
from foldwise.schemas.protocols import Invocation, InvocationReply, MlflowError, Ready
from foldwise.serving import mlflow

router = make_router("MLflow", "/models/{ref}")

_SPLIT = {"columns": list(IRIS_ROW), "data": [list(IRIS_ROW.values())]}
_EXAMPLES = {
    "dataframe_split, for an iris model": {"dataframe_split": _SPLIT},
    "dataframe_records": {"dataframe_records": [IRIS_ROW]},
    "inputs": {"inputs": _SPLIT["data"]},
}
_FILES = {
    replies.CSV: {"schema": {"type": "string"}},
    "application/vnd.apache.parquet": {"schema": {"type": "string", "format": "binary"}},
}


@router.post(
    "/invocations",
    summary="Predict, as an MLflow scoring server does",
    response_model=InvocationReply,
    responses=errors_as(MlflowError),
    openapi_extra=json_body(Invocation, _EXAMPLES, _FILES),
)
async def invoke(services: Wired, request: Request, served: Loaded) -> Response:
    if not request.headers.get("content-type", "").lower().startswith(tuple(_FILES)):
        body = await bodies.json_bytes(request.receive, services.settings)
        asked = sources.validated(Invocation, await sources.parsed(body, services))
        rows = await sources.sized(body, services, mlflow.rows_of, asked)
        reply = await predict_rows(services, served, body, rows, probabilities=False)
        return Response(replies.as_json(served.model, reply), media_type=replies.JSON)
    async with sources.file_frames(request, ReadOptions(), served.model, services) as frames:
        return await predict_table(services, served, frames, False, replies.JSON)


@router.get(
    "/ping",
    summary="Check that a model answers, as an MLflow scoring server does",
    responses=errors_as(MlflowError),
)
async def ping(_: Loaded) -> Ready:
    return Ready()
