"""The Open Inference Protocol, as KServe, Triton and MLServer speak it."""

import zlib
from functools import partial
from typing import Annotated, Any

import numpy as np
from fastapi import Depends, Path, Request, Response

from foldwise import __version__
from foldwise.api import bodies, replies, sources
from foldwise.api.openapi_extras import errors_as, json_body
from foldwise.api.predicting import is_small, predict_small, spool_rows
from foldwise.api.routes.models import ModelDep, Ref
from foldwise.api.routes.predict import IRIS_ROW
from foldwise.api.routing import also, make_router
from foldwise.api.services import ServicesDep
from foldwise.errors import Invalid, NotFound, TooLarge
from foldwise.schemas import protocols
from foldwise.serving import tensors
from foldwise.serving.loaded_model import LoadedModel, Piece
from foldwise.serving.outputs import BY_METHOD, outputs_of_methods
from foldwise.settings import MB, Settings

router = make_router("Open Inference Protocol", "/v2")
router.responses = errors_as(protocols.InferError)

_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS
_MATRIX = {"name": "rows", "shape": [1, 4], "datatype": "FP64", "data": list(IRIS_ROW.values())}
_COLUMNS = [
    {"name": name, "shape": [1, 1], "datatype": "FP64", "data": [value]}
    for name, value in IRIS_ROW.items()
]
_EXAMPLES = {
    "One matrix, for an iris model": {"inputs": [_MATRIX]},
    "One tensor for each column": {"inputs": _COLUMNS, "outputs": [{"name": "predict"}]},
}
_INFER: dict[str, Any] = {
    "response_model": protocols.InferReply,
    "responses": also(replies.BINARY),
    "openapi_extra": json_body(protocols.InferRequest, _EXAMPLES, {}),
}
_VERSIONED = "/models/{ref}/versions/{version}"


async def _check_version(
    loaded: ModelDep,
    version: Annotated[
        str, Path(description="The model's id, or 1.", openapi_examples={"1": {"value": "1"}})
    ],
) -> None:
    if version not in ("1", loaded.model.id):
        raise NotFound(f"This name has only the version {loaded.model.id}. Leave the version out.")


def _of_version(name: str, summary: str) -> dict[str, Any]:
    return {"name": name, "summary": summary, "dependencies": [Depends(_check_version)]}


@router.get("", summary="See the server's name and extensions")
async def v2_server() -> protocols.ServerMetadata:
    return protocols.ServerMetadata(
        name="foldwise", version=__version__, extensions=["binary_tensor_data"]
    )


@router.get("/health/live", summary="Check that the server is running")
async def v2_live() -> protocols.Live:
    return protocols.Live()


@router.get("/health/ready", summary="Check that the server takes requests")
async def v2_ready() -> protocols.Ready:
    return protocols.Ready()


@router.get(_VERSIONED, **_of_version("v2_version", "See the tensors of one version"))
@router.get("/models/{ref}", summary="See a model's input and output tensors")
async def v2_model(ref: Ref, loaded: ModelDep) -> protocols.ModelMetadata:
    return protocols.ModelMetadata(
        name=ref,
        versions=[loaded.model.id],
        platform="sklearn",
        inputs=tensors.inputs_of(loaded.model),
        outputs=tensors.outputs_of(loaded.model, loaded.predictor.outputs),
    )


@router.get(f"{_VERSIONED}/ready", **_of_version("v2_version_ready", "Check one version"))
@router.get("/models/{ref}/ready", summary="Check that a model answers")
async def v2_model_ready(ref: Ref, _: ModelDep) -> protocols.ModelReady:
    return protocols.ModelReady(name=ref)


@router.post(
    f"{_VERSIONED}/infer", **_of_version("v2_version_infer", "Predict with one version"), **_INFER
)
@router.post("/models/{ref}/infer", summary="Predict from tensors", **_INFER)
async def v2_infer(services: ServicesDep, request: Request, ref: Ref, loaded: ModelDep) -> Response:
    """Tensors may also follow the JSON as bytes, as tritonclient sends them."""
    body = await bodies.json_bytes(request.receive, services.settings)
    if request.headers.get("content-encoding") in ("gzip", "deflate"):
        body = await services.model_cache.threads.run_batch(_unpack, body, services.settings)
    end = _json_length(request.headers.get(replies.JSON_LENGTH), len(body))
    asked = await sources.parse_request(protocols.InferRequest, body[:end], services)
    wanted = _wanted(asked, loaded)
    model = loaded.model
    rows = await sources.run_by_size(
        body, services, tensors.rows_of, asked.inputs, body[end:], model
    )
    head = {"model_name": ref, "model_version": model.id} | ({"id": asked.id} if asked.id else {})
    outputs = outputs_of_methods(wanted)
    loaded.check_offered(outputs)
    forms = {form.name: form for form in tensors.outputs_of(model, outputs)}
    spool = partial(replies.spool_tensors, head, [(forms[name], wanted[name]) for name in wanted])
    if not is_small(rows, loaded, outputs):
        return await spool_rows(services, loaded, rows, outputs, (), spool)
    reply = await predict_small(services, loaded, body, rows, outputs)
    piece = Piece({name: np.array(values) for name, values in reply.answers.items()}, {})
    return replies.sent(await sources.run_by_size(body, services, spool, [piece], reply.warnings))


def _unpack(body: bytes, settings: Settings) -> bytes:
    most = settings.max_json_mb * MB
    try:
        unpacked = zlib.decompressobj(_GZIP_OR_ZLIB).decompress(body, most + 1)
    except zlib.error:
        raise Invalid("The body is not packed as its Content-Encoding says. Correct one.") from None
    if len(unpacked) > most:
        raise TooLarge(
            f"A body may unpack to {settings.max_json_mb} MB at most (FOLDWISE_MAX_JSON_MB). "
            "Send fewer rows."
        )
    return unpacked


def _json_length(header: str | None, total: int) -> int:
    if header is None:
        return total
    if not (header.isdecimal() and len(header) < 20 and int(header) <= total):
        raise Invalid(f"{replies.JSON_LENGTH} must be the number of bytes of JSON in the body.")
    return int(header)


def _wanted(asked: protocols.InferRequest, loaded: LoadedModel) -> dict[str, bool]:
    """The tensors to send, and whether each is to go as bytes."""
    binary = bool(asked.parameters and asked.parameters.binary_data_output)
    if not asked.outputs:
        offered = loaded.predictor.outputs
        return {method: binary for method, name in BY_METHOD.items() if name in offered}
    own = {out.name: out.parameters and out.parameters.binary_data for out in asked.outputs}
    return {name: binary if choice is None else bool(choice) for name, choice in own.items()}
