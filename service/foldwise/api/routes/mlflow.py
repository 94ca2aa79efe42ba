"""MLflow's scoring protocol. `/models/{ref}` stands where `mlflow models serve` would."""

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse

from foldwise import __version__
from foldwise.api import bodies, replies, sources
from foldwise.api.openapi_extras import errors_as, json_body
from foldwise.api.predicting import as_response, predict_rows, predict_table
from foldwise.api.routes.models import ModelDep
from foldwise.api.routes.predict import IRIS_ROW
from foldwise.api.routing import make_router
from foldwise.api.services import ServicesDep
from foldwise.schemas.datasets import ReadOptions
from foldwise.schemas.protocols import Invocation, InvocationReply, MlflowError, Ready
from foldwise.serving import mlflow
from foldwise.serving.outputs import PREDICTIONS

router = make_router("MLflow", "/models/{ref}")

_SPLIT = {"columns": list(IRIS_ROW), "data": [list(IRIS_ROW.values())]}
_EXAMPLES = {
    "dataframe_split, for an iris model": {"dataframe_split": _SPLIT},
    "dataframe_records": {"dataframe_records": [IRIS_ROW]},
    "inputs": {"inputs": _SPLIT["data"]},
}
_TEXT = {"content": {"text/plain": {"schema": {"type": "string"}}}}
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
async def invoke(services: ServicesDep, request: Request, loaded: ModelDep) -> Response:
    if not request.headers.get("content-type", "").lower().startswith(tuple(_FILES)):
        body = await bodies.json_bytes(request.receive, services.settings)
        asked = await sources.parse_request(Invocation, body, services)
        rows = await sources.run_by_size(body, services, mlflow.rows_of, asked)
        return as_response(await predict_rows(services, loaded, body, rows, PREDICTIONS))
    async with sources.file_frames(request, ReadOptions(), loaded.model, services) as frames:
        return await predict_table(services, loaded, frames, PREDICTIONS, replies.JSON)


@router.get(
    "/health",
    name="model_health",
    summary="The same as ping, under MLflow's other name for it",
    responses=errors_as(MlflowError),
)
@router.get(
    "/ping",
    summary="Check that a model answers, as an MLflow scoring server does",
    responses=errors_as(MlflowError),
)
async def ping(_: ModelDep) -> Ready:
    return Ready()


@router.get(
    "/version",
    summary="Get the server's version as text, as from an MLflow scoring server",
    response_class=Response,
    responses=errors_as(MlflowError) | {200: _TEXT},
)
async def server_version(_: ModelDep) -> PlainTextResponse:
    return PlainTextResponse(__version__)
