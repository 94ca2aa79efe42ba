"""Predictions as JSON and CSV. A table's are put on disk first, so that a late fault is a 422."""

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
from foldwise.serving.direct import Answers
from foldwise.serving.served import Reply
from foldwise.settings import MB

JSON = "application/json"
CSV = "text/csv"

_MOST_HEADER_BYTES = 3000


class Spooled(NamedTuple):
    """A reply's body, as bytes and files in turn."""

    parts: list[bytes | IO[bytes]]
    rows: int


def as_json(model: Model, reply: Reply) -> bytes:
    """The body of `Predictions`. NaN leaves as null."""
    body: dict[str, Any] = {"model_id": model.id, "predictions": reply.predictions}
    if reply.probabilities is not None:
        body |= {"classes": model.classes, "probabilities": reply.probabilities}
    body["warnings"] = reply.warnings
    return dumps(body)


def dumps(body: Any) -> bytes:
    """JSON of plain values and notices."""
    return orjson.dumps(body, Notice.model_dump)


def spool_json(model: Model, pieces: Iterable[Answers], warnings: list[Notice]) -> Spooled:
    """The body of `Predictions`. `warnings` is read once the pieces have run out."""
    labels, shares, rows, with_shares = _spool(), _spool(), 0, False
    for piece in pieces:
        for file, values in zip((labels, shares), piece, strict=True):
            if values is not None:
                _write(file, (b"," if rows else b"") + orjson.dumps(values.tolist())[1:-1])
        rows, with_shares = rows + len(piece.predictions), piece.probabilities is not None
    parts = [b'{"model_id":%b,"predictions":[' % dumps(model.id), labels]
    if with_shares:
        parts += [b'],"classes":%b,"probabilities":[' % dumps(model.classes), shares]
    else:
        shares.close()
    return Spooled([*parts, b'],"warnings":%b}' % dumps(warnings)], rows)  # type: ignore[list-item]


def spool_csv(model: Model, pieces: Iterable[Answers], _: list[Notice]) -> Spooled:
    """The column `prediction`, and then any probabilities."""
    file, rows = _spool(), 0
    for labels, shares in pieces:
        names = None if shares is None else [f"probability_{c}" for c in model.classes or ()]
        frame = pd.DataFrame(shares, range(len(labels)), names)
        frame.insert(0, "prediction", labels)
        _write(file, frame_csv(frame, header=not rows))
        rows += len(frame)
    return Spooled([file, b"" if rows else b"prediction\r\n"], rows)


def streamed(
    body: Spooled, media_type: str, model: Model, warnings: list[Notice]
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


def _chunks(body: Spooled) -> Iterator[bytes]:
    for part in body.parts:
        if isinstance(part, bytes):
            yield part
            continue
        with part:
            part.seek(0)
            while chunk := part.read(MB):
                yield chunk
