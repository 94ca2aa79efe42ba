"""Writes a prediction's outputs as JSON or CSV.

A table's reply is spooled to disk before it is sent, so that a bad row near its end is a 422.
"""

import json
from collections.abc import Iterable, Iterator
from tempfile import SpooledTemporaryFile
from typing import IO, Any, NamedTuple

import orjson
import pandas as pd
from starlette.responses import StreamingResponse

from foldwise.errors import StorageFull
from foldwise.reports.csv import frame_csv
from foldwise.schemas.common import Notice
from foldwise.schemas.models import Model
from foldwise.serving.loaded_model import Reply
from foldwise.serving.outputs import FORMATS, Answers, Output
from foldwise.settings import MB

JSON = "application/json"
CSV = "text/csv"

_MOST_HEADER_BYTES = 3000


class SpooledBody(NamedTuple):
    """A reply's body, as pieces of bytes and temporary files to be sent in order."""

    parts: list[bytes | IO[bytes]]
    rows: int


def as_json(model: Model, reply: Reply) -> bytes:
    """The body of `Predictions`. NaN leaves as null."""
    body: dict[str, Any] = {"model_id": model.id}
    for name, values in reply.answers.items():
        if labels := FORMATS[name].json_labels:
            body |= labels(model)
        body[name] = values
    body["warnings"] = reply.warnings
    return dumps(body)


def dumps(body: Any) -> bytes:
    """JSON of plain values and notices."""
    return orjson.dumps(body, Notice.model_dump)


def spool_json(model: Model, pieces: Iterable[Answers], warnings: list[Notice]) -> SpooledBody:
    """The body of `Predictions`. `warnings` is read once the pieces have run out."""
    files: dict[Output, IO[bytes]] = {"predictions": _spool()}
    rows = 0
    for piece in pieces:
        for name, values in piece.items():
            if name not in files:
                files[name] = _spool()
            _write(files[name], (b"," if rows else b"") + orjson.dumps(values.tolist())[1:-1])
        rows += len(piece["predictions"])
    parts: list[bytes | IO[bytes]] = [b'{"model_id":%b,' % dumps(model.id)]
    for name, file in files.items():
        if labels := FORMATS[name].json_labels:
            parts.append(dumps(labels(model))[1:-1] + b",")
        parts += [b"%b:[" % dumps(name), file, b"],"]
    return SpooledBody([*parts, b'"warnings":%b}' % dumps(warnings)], rows)


def spool_csv(model: Model, pieces: Iterable[Answers], _: list[Notice]) -> SpooledBody:
    """The columns of each output in turn, starting with `prediction`."""
    file, rows = _spool(), 0
    for piece in pieces:
        blocks = [
            pd.DataFrame(values, columns=FORMATS[name].csv_columns(model))
            for name, values in piece.items()
        ]
        frame = pd.concat(blocks, axis=1)
        _write(file, frame_csv(frame, header=not rows))
        rows += len(frame)
    return SpooledBody([file, b"" if rows else b"prediction\r\n"], rows)


def streamed(
    body: SpooledBody, media_type: str, model: Model, warnings: list[Notice]
) -> StreamingResponse:
    """Send a spooled body. CSV has no room for the model and the warnings, so headers hold them."""
    return StreamingResponse(_chunks(body), media_type=media_type, headers=headers(model, warnings))


def headers(model: Model, warnings: list[Notice]) -> dict[str, str]:
    """The model that answered, and as many of the warnings as proxies let through."""
    found = {"Foldwise-Model": model.id}
    for count in range(1, len(warnings) + 1):
        text = json.dumps([notice.model_dump() for notice in warnings[:count]])
        if len(text) > _MOST_HEADER_BYTES:
            break
        found["Foldwise-Warnings"] = text
    return found


def _spool() -> IO[bytes]:
    return SpooledTemporaryFile(4 * MB, prefix="foldwise-")


def _write(file: IO[bytes], data: bytes) -> None:
    try:
        file.write(data)
    except OSError as error:
        raise StorageFull(
            f"The answers could not be written to the temporary folder ({error.strerror}). "
            "Free some space, or send fewer rows."
        ) from None


def _chunks(body: SpooledBody) -> Iterator[bytes]:
    for part in body.parts:
        if isinstance(part, bytes):
            yield part
            continue
        with part:
            part.seek(0)
            while chunk := part.read(MB):
                yield chunk
