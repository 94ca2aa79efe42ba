"""Reads the JSON body that a route declares, without holding up the event loop."""

import json
import json.scanner
from typing import Any

from pydantic import TypeAdapter, ValidationError
from starlette.types import Message, Receive

from foldwise.api import bodies, estimates, validation
from foldwise.api.services import Services
from foldwise.errors import Invalid
from foldwise.interrupts import checkpoint
from foldwise.settings import Settings

_SHORT_BYTES = 16 * 1024
_VALUES_PER_CANDIDATE = 5


async def read(receive: Receive, shape: TypeAdapter[Any], services: Services) -> tuple[bytes, Any]:
    """The body, and its value. A long one is parsed and validated as `shape` in a thread."""
    settings = services.settings
    body = await bodies.json_bytes(_counting_values(receive, settings), settings)
    if len(body) <= _SHORT_BYTES:
        data = bodies.parse_json(body) if body else None
        bodies.check_storable(data, settings.max_json_depth)
        return body, data

    def validate() -> Any:
        data = _parse_in_python(body)
        bodies.check_storable(data, settings.max_json_depth)
        try:
            return shape.validate_python(data)
        except ValidationError as error:
            raise validation.invalid(error, data) from None

    return body, await services.reading(validate, memory=estimates.of_json(body))


def _counting_values(receive: Receive, settings: Settings) -> Receive:
    """Validating and storing a spec hold the interpreter for a time that grows with its values."""
    most = _VALUES_PER_CANDIDATE * max(settings.max_candidates, settings.max_columns)
    seen = 0

    async def counted() -> Message:
        nonlocal seen
        message = await receive()
        seen += message.get("body", b"").count(b",")
        if seen > most:
            raise Invalid(
                f"The body holds more than {most:,} values. Write long lists as ranges, such as "
                '{"range": [1, 1000]}, or raise FOLDWISE_MAX_CANDIDATES.'
            )
        return message

    return counted


def _parse_in_python(body: bytes) -> Any:
    """Compiled parsers hold the interpreter to the end. This one lets other threads run."""
    decoder: Any = json.JSONDecoder(object_hook=_after_checkpoint)
    decoder.scan_once = json.scanner.py_make_scanner(decoder)  # type: ignore[attr-defined]
    try:
        return decoder.decode(body.decode("utf-8-sig"))
    except RecursionError:
        raise Invalid("The body is not valid JSON: recursion limit exceeded.") from None
    except ValueError as error:
        raise Invalid(f"The body is not valid JSON: {error}.") from None


def _after_checkpoint(value: dict[str, Any]) -> dict[str, Any]:
    checkpoint()
    return value
