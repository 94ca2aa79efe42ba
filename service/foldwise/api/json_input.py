"""Reads the JSON body that a route declares, without holding up the event loop."""

from typing import Any

from pydantic import TypeAdapter, ValidationError
from starlette.types import Message, Receive

from foldwise.api import bodies, estimates, long_body, validation
from foldwise.api.services import Services
from foldwise.errors import Invalid
from foldwise.settings import Settings

_VALUES_PER_CANDIDATE = 5


async def read(receive: Receive, shape: TypeAdapter[Any], services: Services) -> tuple[bytes, Any]:
    """The body, and its value. A long one is parsed and validated as `shape` in a thread."""
    settings = services.settings
    body = await bodies.json_bytes(_counting_values(receive, settings), settings)
    if bodies.is_short(body):
        data = bodies.parse_json(body) if body else None
        bodies.check_storable(data, settings.max_json_depth)
        return body, data

    def validate() -> Any:
        data = long_body.parse(body, bodies.parse_json)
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
