"""Where the rows of a predict or score request come from: JSON, a dataset or a file."""

import re
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager
from typing import Any, TypeVar

import orjson
import pandas as pd
from pydantic import ValidationError
from starlette.requests import Request
from starlette.types import Message

from foldwise.api import bodies, estimates, long_body, validation
from foldwise.api.services import Services
from foldwise.errors import Forbidden, Invalid
from foldwise.interrupts import checkpoint
from foldwise.schemas.common import Notice
from foldwise.schemas.datasets import Column, ReadOptions
from foldwise.schemas.lazy_list import MOST_VALUES_HELD, LazyList
from foldwise.schemas.models import Model
from foldwise.schemas.predict import PredictRequest, RowSource, ScoreRequest
from foldwise.schemas.protocols import InferRequest, Invocation
from foldwise.serving.inputs import FrameReader
from foldwise.serving.long_rows import frames_of_rows
from foldwise.tables.conform import conform
from foldwise.tables.names import match_columns
from foldwise.tables.parquet import parquet_batches
from foldwise.tables.read import read_batches

Result = TypeVar("Result")
Shape = TypeVar("Shape", bound=RowSource | Invocation | InferRequest)
Source = TypeVar("Source", bound=RowSource)

_MOST_ROWS = 50_000
_MOST_CELLS = 1_000_000
WHOLE_BYTES = 512 * 1024  # the most that is parsed in one call
# Not `application/jsonl` or `application/json-lines`, which are files.
_JSON_TYPE = re.compile(r"application/json(?![\w-])")
_FIELDS = PredictRequest.model_fields | ScoreRequest.model_fields
_OUR_JSON = re.compile(rb'\s*\{\s*"(%b)"\s*:' % "|".join(_FIELDS).encode())


async def run_by_size(
    body: bytes, services: Services, function: Callable[..., Result], *args: Any
) -> Result:
    """Do work that grows with a body: here if that is short, or else off the event loop."""
    if bodies.is_short(body):
        return function(*args)
    return await services.model_cache.threads.run_batch(function, *args)


def validated(shape: type[Shape], data: Any) -> Shape:
    """The request, or the error that FastAPI's own validation would give."""
    if isinstance(data, list | LazyList) and () in shape.row_paths:  # a file of JSON records
        data = {"rows": data}
    try:
        return shape.__pydantic_validator__.validate_python(data)
    except ValidationError as error:
        raise validation.invalid(error, data) from None


async def parse_request(shape: type[Shape], body: bytes, services: Services) -> Shape:
    """A JSON request for rows. A long one is parsed in a thread, and its rows may be lazy."""
    if len(body) <= WHOLE_BYTES:
        return validated(shape, _parse(body))

    def parse() -> Shape:
        lazy = shape.row_paths if _has_many_values(body) else frozenset()
        return validated(shape, long_body.parse(body, _parse, lazy))

    await services.heavy_work.hold_memory(estimates.of_json(body))
    return await services.reading(parse)


@asynccontextmanager
async def table_of(
    request: Request, shape: type[Source], options: ReadOptions, model: Model, services: Services
) -> AsyncIterator[tuple[FrameReader, Source]]:
    """A request's rows, dataset or file, and its JSON body, which for a file is an empty one."""
    request, is_json = await detect_json(request)
    if is_json:
        body = await bodies.json_bytes(request.receive, services.settings)
        asked = await parse_request(shape, body, services)
        yield frames_of(asked, model, request.scope["role"], services), asked
    else:
        async with file_frames(request, options, model, services) as frames:
            yield frames, validated(shape, {})


async def detect_json(request: Request) -> tuple[Request, bool]:
    """The request, still unread, and whether it is JSON rather than a file.

    `curl -d` labels JSON and files alike as forms, so the first bytes are looked at too.
    """
    if _JSON_TYPE.search(request.headers.get("content-type", "").lower()):
        return request, True
    unread = [await request.receive()]

    async def receive() -> Message:
        return unread.pop() if unread else await request.receive()

    return Request(request.scope, receive), bool(_OUR_JSON.match(unread[0].get("body", b"")))


def frames_of(
    source: RowSource, model: Model, role: str, services: Services, keep: Sequence[str] = ()
) -> FrameReader:
    """The rows or the dataset that a JSON request names. `keep` is as in `read_batches`."""
    rows, dataset = source.rows, source.dataset
    if rows is not None and dataset is None:
        return lambda columns, _: frames_of_rows(rows, columns)
    if rows is not None or dataset is None:
        raise Invalid('Send either "rows", such as {"rows": [{...}]}, or "dataset".', "rows")
    if role != "admin":
        raise Forbidden("This key may not read stored datasets. Send the rows, or an admin key.")

    def read(columns: Sequence[Column], _: list[Notice]) -> Iterator[pd.DataFrame]:
        first_row, stored = 1, services.datasets.get(dataset).columns
        for frame in parquet_batches(services.datasets.open_parquet(dataset), _piece(len(stored))):
            checkpoint()
            typed = conform(frame, columns, model.target.name, first_row, stored)
            for at, name in enumerate(keep):
                typed[at] = frame[match_columns([name], frame.columns, "The dataset")[0]]
            yield typed
            first_row += len(frame)

    return read


@asynccontextmanager
async def file_frames(
    request: Request,
    options: ReadOptions,
    model: Model,
    services: Services,
    keep: Sequence[str] = (),
) -> AsyncIterator[FrameReader]:
    """The file that a request holds, read with the model's own types."""
    settings, target = services.settings, model.target.name
    words: Iterable[str] = ()
    if model.target.read_by:
        words = (await services.model_cache.get(model.id)).validator.known_words()
    async with bodies.uploaded(request, settings) as upload:

        def read(columns: Sequence[Column], warnings: list[Notice]) -> Iterator[pd.DataFrame]:
            rows, path = _piece(len(columns)), upload.path
            frames = read_batches(
                path, options, settings, columns, rows, target, warnings, words, keep
            )
            for frame in frames:
                checkpoint()
                yield frame

        yield read


def _piece(width: int) -> int:
    return min(_MOST_ROWS, _MOST_CELLS // width + 1)


def _parse(body: bytes) -> Any:
    try:
        return orjson.loads(body)
    except orjson.JSONDecodeError:
        return bodies.parse_json(body)  # slower, but it takes NaN, and words the refusal


def _has_many_values(body: bytes) -> bool:
    starts = range(0, len(body), WHOLE_BYTES)
    return sum(body.count(b",", at, at + WHOLE_BYTES) for at in starts) > MOST_VALUES_HELD
