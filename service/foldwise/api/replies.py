"""Writes a prediction's outputs as JSON, CSV or tensors.

A long reply is spooled to disk before it is sent, so that a bad row near its end is a 422.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from tempfile import SpooledTemporaryFile
from typing import IO, Any, NamedTuple

import numpy as np
import orjson
import pandas as pd
from starlette.responses import Response, StreamingResponse

from foldwise.errors import Invalid, StorageFull
from foldwise.reports.csv import frame_csv
from foldwise.schemas.common import Notice
from foldwise.schemas.models import Model
from foldwise.schemas.protocols import TensorMetadata
from foldwise.serving import tensors
from foldwise.serving.loaded_model import Piece, Reply
from foldwise.serving.outputs import BY_METHOD, FORMATS, Output
from foldwise.settings import MB

JSON = "application/json"
CSV = "text/csv"
BINARY = "application/octet-stream"
JSON_LENGTH = "Inference-Header-Content-Length"

_MOST_HEADER_BYTES = 3000
_SENT_AT_ONCE = MB

Part = bytes | IO[bytes]


class SpooledBody(NamedTuple):
    """A reply's body, as pieces of bytes and temporary files to be sent in order."""

    parts: list[Part]
    rows: int
    media_type: str
    headers: dict[str, str]


def as_json(model: Model, reply: Reply) -> bytes:
    """The body of `Predictions`. NaN leaves as null."""
    body: dict[str, Any] = {"model_id": model.id}
    for name, values in reply.answers.items():
        if labels := FORMATS[name].json_labels:
            body |= labels(model)
        body[name] = values
    if reply.kept:
        body["kept"] = reply.kept
    body["warnings"] = reply.warnings
    return dumps(body)


def dumps(body: Any) -> bytes:
    """JSON of plain values and notices."""
    return orjson.dumps(body, Notice.model_dump)


def spool_json(model: Model, pieces: Iterable[Piece], warnings: list[Notice]) -> SpooledBody:
    """The body of `Predictions`. `warnings` is read once the pieces have run out."""
    files: dict[Output, IO[bytes]] = defaultdict(_spool, {"predictions": _spool()})
    kept: dict[str, IO[bytes]] = defaultdict(_spool)
    extras: dict[str, IO[bytes]] = defaultdict(_spool)
    rows = 0
    for piece in pieces:
        for extra in piece.extras:
            _write_items(extras[extra.name], extra.items)
        for name, values in piece.answers.items():
            _write_items(files[name], values)
        for column, cells in piece.kept.items():
            _write_items(kept[column], cells)
        rows += piece.rows
    parts: list[Part] = [b'{"model_id":%b,' % dumps(model.id)]
    for name, file in files.items():
        if labels := FORMATS[name].json_labels:
            parts.append(dumps(labels(model))[1:-1] + b",")
        parts += [b"%b:[" % dumps(name), file, b"],"]
    for field, file in extras.items():
        parts += [b"%b:[" % dumps(field), file, b"],"]
    for at, (column, file) in enumerate(kept.items()):
        parts += [b"%b%b:[" % (b"]," if at else b'"kept":{', dumps(column)), file]
    parts += [b"]}," if kept else b"", b'"warnings":%b}' % dumps(warnings)]
    return SpooledBody(parts, rows, JSON, headers(model, warnings))


def spool_csv(model: Model, pieces: Iterable[Piece], warnings: list[Notice]) -> SpooledBody:
    """Any kept columns, and then those of each output in turn, starting with `prediction`."""
    file, rows = _spool(), 0
    for piece in pieces:
        blocks = [pd.DataFrame(piece.kept, dtype=object)] if piece.kept else []
        blocks += [
            pd.DataFrame(values, columns=FORMATS[name].csv_columns(model))
            for name, values in piece.answers.items()
        ]
        frame = pd.concat([*blocks, *(extra.csv_columns() for extra in piece.extras)], axis=1)
        if twice := piece.kept.keys() & set(frame.columns[len(piece.kept) :]):
            raise Invalid(
                f"The reply has its own column {min(twice)!r}. Rename yours, or ask for JSON.",
                "keep",
            )
        _write(file, frame_csv(frame, header=not file.tell()))
        rows += piece.rows
    parts: list[Part] = [file, b"" if file.tell() else b"prediction\r\n"]
    return SpooledBody(parts, rows, CSV, headers(model, warnings))


def spool_tensors(
    head: dict[str, Any],
    wanted: Iterable[tuple[TensorMetadata, bool]],
    pieces: Iterable[Piece],
    warnings: list[Notice],
) -> SpooledBody:
    """The body of `InferReply`, with each tensor as JSON or, if it says so, as bytes after that."""
    outputs, rows = [(form, binary, _spool()) for form, binary in wanted], 0
    for piece in pieces:
        for form, binary, file in outputs:
            cells = piece.answers[BY_METHOD[form.name]].ravel()
            if binary:
                _write(file, tensors.as_bytes(cells, form.datatype))
            else:
                _write_items(file, cells)
        rows += piece.rows
    if warnings:
        head = head | {"parameters": {"warnings": dumps(warnings).decode()}}
    text: list[Part] = [dumps(head)[:-1] + b',"outputs":[']
    for at, (form, binary, file) in enumerate(outputs):
        tensor = form.model_dump() | {"shape": [rows, form.shape[1]]}
        text.append(b"," if at else b"")
        if binary:
            text.append(dumps(tensor | {"parameters": {"binary_data_size": file.tell()}}))
        else:
            text += [dumps(tensor)[:-1] + b',"data":[', file, b"]}"]
    text.append(b"]}")
    if after := [file for _, binary, file in outputs if binary]:
        return SpooledBody([*text, *after], rows, BINARY, {JSON_LENGTH: str(_size(text))})
    return SpooledBody(text, rows, JSON, {})


def sent(body: SpooledBody) -> Response:
    """A spooled body as a response, which is streamed if it is long."""
    fields: Mapping[str, str] = body.headers | {"Content-Length": str(size := _size(body.parts))}
    if size <= _SENT_AT_ONCE:
        return Response(b"".join(_chunks(body)), headers=fields, media_type=body.media_type)
    return StreamingResponse(_chunks(body), headers=fields, media_type=body.media_type)


def headers(model: Model, warnings: list[Notice]) -> dict[str, str]:
    """The model that answered, and as many of the warnings as proxies let through.

    CSV has no other room for them.
    """
    found = {"Foldwise-Model": model.id}
    for count in range(1, len(warnings) + 1):
        text = json.dumps([notice.model_dump() for notice in warnings[:count]])
        if len(text) > _MOST_HEADER_BYTES:
            break
        found["Foldwise-Warnings"] = text
    return found


def _spool() -> IO[bytes]:
    return SpooledTemporaryFile(_SENT_AT_ONCE, prefix="foldwise-")


def _write_items(file: IO[bytes], values: np.ndarray | list[Any]) -> None:
    """Add to the items of a JSON list."""
    if isinstance(values, np.ndarray):
        is_float = values.dtype.kind == "f"
        values = np.ascontiguousarray(values, np.float64) if is_float else values.tolist()
    items = orjson.dumps(values, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1]
    _write(file, b"," + items if file.tell() else items)


def _write(file: IO[bytes], data: bytes) -> None:
    try:
        file.write(data)
    except OSError as error:
        raise StorageFull(
            f"The answers could not be written to the temporary folder ({error.strerror}). "
            "Free some space, or send fewer rows."
        ) from None


def _size(parts: Iterable[Part]) -> int:
    return sum(len(part) if isinstance(part, bytes) else part.tell() for part in parts)


def _chunks(body: SpooledBody) -> Iterator[bytes]:
    for part in body.parts:
        if isinstance(part, bytes):
            yield part
            continue
        with part:
            part.seek(0)
            while chunk := part.read(_SENT_AT_ONCE):
                yield chunk
