"""The steps of a prediction that the predict route, its shortcut, MLflow and `/v2` share."""

from collections.abc import Sequence
from typing import Any

from starlette.responses import Response
from starlette.types import Receive

from foldwise.api import bodies, replies, sources
from foldwise.api.services import Services
from foldwise.schemas.common import Notice
from foldwise.schemas.predict import PredictRequest
from foldwise.serving.inputs import FrameReader
from foldwise.serving.loaded_model import LoadedModel, Reply
from foldwise.serving.outputs import OutputOptions, Outputs, requested_outputs

_SPOOLS = {replies.JSON: replies.spool_json, replies.CSV: replies.spool_csv}


async def predict_rows(
    services: Services, loaded: LoadedModel, body: bytes, rows: Sequence[Any], outputs: Outputs
) -> Reply:
    """Answer the rows that were read from `body`."""
    reply = await loaded.predict(rows, outputs, sources.is_short(body))
    services.metrics.predicted_rows.inc(len(rows))
    return reply


async def predict_json(
    services: Services,
    loaded: LoadedModel,
    receive: Receive,
    role: str,
    media_type: str = replies.JSON,
    query: OutputOptions | None = None,
) -> bytes | Response:
    """Answer a JSON request. The usual reply, JSON for rows, is just its body."""
    body = await bodies.json_bytes(receive, services.settings)
    asked = await sources.parse_request(PredictRequest, body, services)
    outputs = requested_outputs(asked, query)
    if asked.rows is not None and asked.dataset is None and media_type == replies.JSON:
        reply = await predict_rows(services, loaded, body, asked.rows, outputs)
        return replies.as_json(loaded.model, reply)
    frames = sources.frames_of(asked, loaded.model, role, services)
    return await predict_table(services, loaded, frames, outputs, media_type)


async def predict_table(
    services: Services, loaded: LoadedModel, frames: FrameReader, outputs: Outputs, media_type: str
) -> Response:
    """Answer any number of rows in bounded memory."""
    model, warnings = loaded.model, list[Notice]()

    def work() -> replies.SpooledBody:
        pieces = loaded.predict_frames(frames(model.columns, warnings), outputs, warnings)
        return _SPOOLS[media_type](model, pieces, warnings)

    body = await services.in_pieces(work)
    services.metrics.predicted_rows.inc(body.rows)
    return replies.streamed(body, media_type, model, warnings)
