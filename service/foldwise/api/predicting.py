"""Predict, as the route, its shortcut and the two protocols all do it."""

from collections.abc import Sequence
from typing import Any

from starlette.responses import Response
from starlette.types import Receive

from foldwise.api import bodies, replies, sources
from foldwise.api.services import Services
from foldwise.schemas.common import Notice
from foldwise.schemas.predict import PredictRequest
from foldwise.serving.inputs import Frames
from foldwise.serving.served import Reply, Served

_SPOOLS = {replies.JSON: replies.spool_json, replies.CSV: replies.spool_csv}


async def predict_rows(
    services: Services, served: Served, body: bytes, rows: Sequence[Any], probabilities: bool
) -> Reply:
    """Answer the rows that were read from `body`."""
    reply = await served.predict(rows, probabilities, sources.is_short(body))
    services.metrics.predicted_rows.inc(len(rows))
    return reply


async def predict_json(
    services: Services,
    served: Served,
    receive: Receive,
    role: str,
    media_type: str = replies.JSON,
    probabilities: bool = False,
) -> bytes | Response:
    """Answer a JSON request. The usual reply, JSON for rows, is just its body."""
    body = await bodies.json_bytes(receive, services.settings)
    asked = await sources.asked(PredictRequest, body, services)
    probabilities |= asked.probabilities
    if asked.rows is not None and asked.dataset is None and media_type == replies.JSON:
        reply = await predict_rows(services, served, body, asked.rows, probabilities)
        return replies.as_json(served.model, reply)
    frames = sources.frames_of(asked, served.model, role, services)
    return await predict_table(services, served, frames, probabilities, media_type)


async def predict_table(
    services: Services, served: Served, frames: Frames, probabilities: bool, media_type: str
) -> Response:
    """Answer any number of rows in bounded memory."""
    model, warnings = served.model, list[Notice]()

    def work() -> replies.Spooled:
        pieces = served.predict_frames(frames(model.columns, warnings), probabilities, warnings)
        return _SPOOLS[media_type](model, pieces, warnings)

    body = await services.registry.threads.over_table(work)
    services.metrics.predicted_rows.inc(body.rows)
    return replies.streamed(body, media_type, model, warnings)
