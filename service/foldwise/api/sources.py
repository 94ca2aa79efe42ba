"""Where the rows of a predict or score request come from: JSON, a dataset or a file."""

import re
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

import orjson
import pandas as pd
from pydantic import BaseModel, ValidationError
from starlette.requests import Request
from starlette.types import Message

from foldwise.api import bodies, estimates, validation
from foldwise.api.services import Services
from foldwise.errors import Forbidden, Invalid
from foldwise.interrupts import checkpoint
from foldwise.schemas.common import Notice
from foldwise.schemas.datasets import Column, ReadOptions
from foldwise.schemas.models import Model
from foldwise.schemas.predict import PredictRequest, RowSource, ScoreRequest
from foldwise.serving.inputs import FrameReader
from foldwise.tables.conform import conform
from foldwise.tables.names import match_columns
from foldwise.tables.parquet import parquet_batches
from foldwise.tables.read import read_batches
from foldwise.tables.rows import RowReader, to_frame

Result = TypeVar("Result")
Shape = TypeVar("Shape", bound=BaseModel)

_MOST_ROWS = 50_000
_MOST_CELLS = 1_000_000
_SHORT_BYTES = 16 * 1024
_SLICE_BYTES = 512 * 1024
_BETWEEN_ROWS = re.compile(rb"[}\]]\s*(,)\s*[{\[]")
# Not `application/jsonl` or `application/json-lines`, which are files.
_JSON_TYPE = re.compile(r"application/json(?![\w-])")
_FIELDS = PredictRequest.model_fields | ScoreRequest.model_fields
_OUR_JSON = re.compile(rb'\s*\{\s*"(%b)"\s*:' % "|".join(_FIELDS).encode())


async def parsed(body: bytes, services: Services) -> Any:
    """A JSON body. A parser holds the interpreter, so a long one is parsed a slice at a time."""
    if len(body) <= _SLICE_BYTES:
        return _parse(body)
    await services.heavy_work.hold_memory(estimates.of_json(body))
    return await services.model_cache.threads.run_batch(_parse_long, body)


def is_short(body: bytes) -> bool:
    """Whether work that grows with this body is too little to hold up the event loop."""
    return len(body) <= _SHORT_BYTES


async def run_by_size(
    body: bytes, services: Services, function: Callable[..., Result], *args: Any
) -> Result:
    """Do work that grows with a body: here if that is short, or else off the event loop."""
    if is_short(body):
        return function(*args)
    return await services.model_cache.threads.run_batch(function, *args)


def validated(shape: type[Shape], data: Any) -> Shape:
    """The request, or the error that FastAPI's own validation would give."""
    try:
        return shape.__pydantic_validator__.validate_python(data)
    except ValidationError as error:
        raise validation.invalid(error, data) from None


async def parse_request(shape: type[Shape], body: bytes, services: Services) -> Shape:
    """A JSON request for rows. A file of JSON records is a bare list of them."""
    data = await parsed(body, services)
    return validated(shape, {"rows": data} if isinstance(data, list) else data)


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
        return lambda columns, _: iter([to_frame(RowReader(columns).read(rows), columns)])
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


def _parse_long(body: bytes) -> Any:
    """Cut between rows. A cut anywhere else leaves a slice that is not JSON."""
    slices, start = [], 0
    while cut := _BETWEEN_ROWS.search(body, start + _SLICE_BYTES):
        slices.append(slice(start, cut.start(1)))
        start = cut.end(1)
    with suppress(Invalid, ValueError):
        first, *middle = slices
        head = _parse(body[first] + b"]}")
        *_, rows = (value for value in head.values() if isinstance(value, list))
        for each in middle:
            rows += _parse(b"[" + body[each] + b"]")
        tail = _parse(b'{"":[' + body[start:])
        rows += tail.pop("")
        return head | tail
    return _parse(body)
