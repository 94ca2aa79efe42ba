"""The steps of a prediction that the predict route, its shortcut, MLflow and `/v2` share."""

from asyncio import Future
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeGuard

from starlette.responses import Response
from starlette.types import Receive

from foldwise.api import bodies, estimates, replies, sources
from foldwise.api.extras import ExtraOptions, Extras, requested_extras
from foldwise.api.services import Services
from foldwise.errors import TooLarge
from foldwise.schemas.common import Notice
from foldwise.schemas.lazy_list import Items
from foldwise.schemas.models import Model
from foldwise.schemas.predict import PredictRequest
from foldwise.serving.inputs import FrameReader, count
from foldwise.serving.loaded_model import LoadedModel, Piece, Reply
from foldwise.serving.outputs import AnswerLists, OutputOptions, Outputs, requested_outputs
from foldwise.settings import MB, Settings

Pieces = Callable[[list[Notice]], Iterable[Piece]]
"""Answers a request's rows piece by piece, adding any warnings to the list."""
Spool = Callable[[Iterable[Piece], list[Notice]], replies.SpooledBody]
"""Writes the pieces in a reply's format."""

_SPOOLS = {replies.JSON: replies.spool_json, replies.CSV: replies.spool_csv}
_MOST_VALUES_HELD = 20_000  # of a reply that is made whole, in memory
_BYTES_PER_VALUE = 20


class QueryOptions(OutputOptions, ExtraOptions, Protocol):
    """The options of predict that can come in the query as well as in a JSON body."""

    @property
    def keep(self) -> list[str] | None: ...


class UsualPrediction(NamedTuple):
    """A request that `UsualRequests` has read, and whose answers are on their way."""

    model: Model
    answers: "Future[AnswerLists]"
    warnings: list[Notice]

    def reply(self, services: Services, answers: AnswerLists) -> bytes:
        """The reply's body, once the answers have come."""
        services.metrics.predicted_rows += len(answers["predictions"])
        return replies.as_json(self.model, Reply(answers, {}, self.warnings))


def start_usual(loaded: LoadedModel, body: bytes) -> UsualPrediction | None:
    """Start on a JSON body, unless any of its values is unusual or its reply would be large."""
    usual = loaded.usual_requests.read(body, bodies.is_short(body))
    if not usual or count(usual[0]) * loaded.width(usual[1]) > _MOST_VALUES_HELD:
        return None
    return UsualPrediction(loaded.model, *loaded.predict_usual(*usual))


def kept_names(*options: QueryOptions | None) -> list[str]:
    """The columns that any of a request's sources of options keeps, each once."""
    return list({name: None for each in options if each and each.keep for name in each.keep})


def is_small(
    rows: Items, loaded: LoadedModel, outputs: Outputs, kept: int = 0
) -> TypeGuard[list[Any]]:
    """Whether the reply for these rows can be made whole, rather than spooled."""
    return (
        isinstance(rows, list) and len(rows) * (loaded.width(outputs) + kept) <= _MOST_VALUES_HELD
    )


async def predict_small(
    services: Services,
    loaded: LoadedModel,
    body: bytes,
    rows: Sequence[Any],
    outputs: Outputs,
    keep: Sequence[str] = (),
) -> Reply:
    """Answer the rows that were read from `body`, if their reply `is_small`."""
    reply = await loaded.predict(rows, outputs, keep, bodies.is_short(body))
    services.metrics.predicted_rows += len(rows)
    return reply


async def predict_rows(
    services: Services,
    loaded: LoadedModel,
    body: bytes,
    rows: Items,
    outputs: Outputs,
    keep: Sequence[str] = (),
    media_type: str = replies.JSON,
    extras: Extras | None = None,
) -> bytes | Response:
    """Answer the rows that were read from `body`. The usual reply, a little JSON, is just bytes."""
    if media_type == replies.JSON and not extras and is_small(rows, loaded, outputs, len(keep)):
        reply = await predict_small(services, loaded, body, rows, outputs, keep)
        return replies.as_json(loaded.model, reply)
    spool = partial(_SPOOLS[media_type], loaded.model)
    return await spool_rows(services, loaded, rows, outputs, keep, spool, extras)


async def spool_rows(
    services: Services,
    loaded: LoadedModel,
    rows: Items,
    outputs: Outputs,
    keep: Sequence[str],
    spool: Spool,
    extras: Extras | None = None,
) -> Response:
    """Answer JSON rows in bounded memory, however large their reply."""
    loaded.check_offered(outputs)
    _check_size(len(rows), loaded.width(outputs), services.settings)
    pieces = partial(loaded.pieces_of_rows, rows, outputs, keep)
    return await _spooled(services, pieces, loaded.width(outputs), spool, extras)


async def predict_json(
    services: Services,
    loaded: LoadedModel,
    receive: Receive,
    role: str,
    media_type: str = replies.JSON,
    query: QueryOptions | None = None,
) -> bytes | Response:
    """Answer a JSON request, for rows or for a stored dataset."""
    body = await bodies.json_bytes(receive, services.settings)
    is_plain = query is None and media_type == replies.JSON and len(body) <= sources.WHOLE_BYTES
    if is_plain and (usual := start_usual(loaded, body)):
        return usual.reply(services, await usual.answers)
    asked = await sources.parse_request(PredictRequest, body, services)
    outputs = requested_outputs(asked, query)
    keep = kept_names(asked, query) if asked.keep or query else ()
    extras = None
    if asked.interval or asked.explain or query:
        extras = await requested_extras(services, loaded, asked, query)
    if (rows := asked.rows) is not None and asked.dataset is None:
        return await predict_rows(services, loaded, body, rows, outputs, keep, media_type, extras)
    frames = sources.frames_of(asked, loaded.model, role, services, keep)
    return await predict_table(services, loaded, frames, outputs, media_type, keep, extras)


async def predict_table(
    services: Services,
    loaded: LoadedModel,
    frames: FrameReader,
    outputs: Outputs,
    media_type: str,
    keep: Sequence[str] = (),
    extras: Extras | None = None,
) -> Response:
    """Answer a file or a dataset in bounded memory."""
    pieces = partial(loaded.pieces_of_table, frames, outputs, keep)
    spool = partial(_SPOOLS[media_type], loaded.model)
    return await _spooled(services, pieces, loaded.width(outputs), spool, extras)


def as_response(reply: bytes | Response) -> Response:
    """What `predict_rows` gave, for a route to return."""
    return Response(reply, media_type=replies.JSON) if isinstance(reply, bytes) else reply


async def _spooled(
    services: Services, pieces: Pieces, width: int, spool: Spool, extras: Extras | None
) -> Response:
    warnings: list[Notice] = [*extras.warnings] if extras else []

    def within_limit() -> Iterator[Piece]:
        rows = 0
        for piece in pieces(warnings):
            _check_size(rows := rows + piece.rows, width, services.settings)
            yield extras.added_to(piece) if extras else piece

    if extras and extras.explains:  # which waits for another process, in none of predict's threads
        body = await services.on_pool(spool, within_limit(), warnings, memory=estimates.EXPLAINING)
    else:
        body = await services.in_pieces(spool, within_limit(), warnings)
    services.metrics.predicted_rows += body.rows
    return replies.sent(body)


def _check_size(rows: int, width: int, settings: Settings) -> None:
    if rows > (most := settings.max_unpacked_mb * MB // (_BYTES_PER_VALUE * width)):
        raise TooLarge(
            f"At {width:,} values for each row, the reply would take more than "
            f"{settings.max_unpacked_mb} MB. Send up to {most:,} rows at a time, or raise "
            "FOLDWISE_MAX_UNPACKED_MB."
        )
