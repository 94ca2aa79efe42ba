"""Request bodies, read within the limits."""

import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from shutil import copyfileobj
from typing import IO, Any, NamedTuple

from anyio import to_thread
from pydantic_core import from_json
from starlette.datastructures import UploadFile
from starlette.requests import ClientDisconnect, Request
from starlette.types import Message, Receive

from foldwise.errors import Invalid, StorageFull, TooLarge
from foldwise.interrupts import checkpoint
from foldwise.scratch import scratch_file
from foldwise.settings import MB, Settings

FILE_BODY = {
    "multipart/form-data": {
        "schema": {
            "type": "object",
            "required": ["file"],
            "properties": {"file": {"type": "string", "format": "binary"}},
        }
    },
    "application/octet-stream": {"schema": {"type": "string", "format": "binary"}},
}
"""The OpenAPI content of a body that `uploaded` reads."""

_SHORT_BYTES = 16 * 1024


class Upload(NamedTuple):
    """A file that a client sent, on disk until the request ends."""

    path: Path
    filename: str | None


async def json_bytes(receive: Receive, settings: Settings) -> bytes:
    """A whole body that is to be parsed in memory."""
    parts, size = [], 0
    while True:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        parts.append(message.get("body", b""))
        size += len(parts[-1])
        if size > settings.max_json_mb * MB:
            raise TooLarge(
                f"A JSON body may be {settings.max_json_mb} MB at most (FOLDWISE_MAX_JSON_MB). "
                "Send rows as a file."
            )
        if not message.get("more_body"):
            return b"".join(parts)


def is_short(body: bytes) -> bool:
    """Whether work that grows with this body is too little to hold up the event loop."""
    return len(body) <= _SHORT_BYTES


def parse_json(body: bytes) -> Any:
    """Parse a body, allowing the NaN that Python clients write."""
    try:
        return from_json(body.removeprefix(b"\xef\xbb\xbf"))
    except ValueError as error:
        raise Invalid(f"The body is not valid JSON: {error}.") from None


def check_storable(value: Any, depth_left: int) -> None:
    """Refuse JSON that is nested too deep, or that would not come back from storage as sent."""
    if isinstance(value, dict | list):
        checkpoint()
        if not depth_left:
            raise Invalid("The JSON is nested too deep (FOLDWISE_MAX_JSON_DEPTH). Flatten it.")
        for item in value.values() if isinstance(value, dict) else value:
            check_storable(item, depth_left - 1)
    elif isinstance(value, float) and not math.isfinite(value):
        raise Invalid("The JSON holds NaN or infinity. Use a finite number, or null for none.")
    elif isinstance(value, int) and abs(value) >= 2**63:
        raise Invalid("The JSON holds a whole number beyond 64 bits. Use a smaller one.")


@asynccontextmanager
async def uploaded(request: Request, settings: Settings) -> AsyncIterator[Upload]:
    """Stream the multipart field `file`, or else the whole body, to a temporary file."""
    request = Request(request.scope, _limited(request, settings))
    with scratch_file() as path:
        try:
            with path.open("wb") as file:
                filename = await _spool(request, file)
        except OSError as error:
            raise StorageFull(
                f"The upload could not be written to the temporary folder ({error.strerror}), "
                "so nothing was stored. Free some space and try again."
            ) from None
        yield Upload(path, filename)


async def _spool(request: Request, file: IO[bytes]) -> str | None:
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        async for chunk in request.stream():
            file.write(chunk)
        return None
    async with request.form(max_files=1, max_fields=16) as form:
        part = form.get("file")
        if not isinstance(part, UploadFile):
            raise Invalid("The form has no file named `file`. With curl: -F file=@data.csv", "file")
        if others := sorted(form.keys() - {"file"}):
            raise Invalid(f"Give {others[0]!r} in the URL's query, not in the form.", others[0])
        await to_thread.run_sync(copyfileobj, part.file, file, MB)
        return part.filename


def _limited(request: Request, settings: Settings) -> Receive:
    declared, received = int(request.headers.get("content-length", 0)), 0

    async def receive() -> Message:
        nonlocal received
        if max(declared, received) > settings.max_upload_mb * MB:
            raise TooLarge(
                f"A file may be {settings.max_upload_mb} MB at most (FOLDWISE_MAX_UPLOAD_MB). "
                "Send it gzipped or as Parquet, or raise the limit."
            )
        message = await request.receive()
        received += len(message.get("body", b""))
        return message

    return receive
