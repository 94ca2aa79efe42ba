"""What all routes have in common."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Header, Query
from fastapi.routing import APIRoute
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import Response

from foldwise.api import bodies

Limit = Annotated[int, Query(ge=0, le=1000, description="How many items at most.")]
Offset = Annotated[int, Query(ge=0, le=2**31, description="How many items to skip.")]
IdempotencyKey = Annotated[
    str | None,
    Header(max_length=255, description="Repeating a request with the same key does it only once."),
]


class _ParsedRequest(Request):
    """A request whose body is JSON whatever its Content-Type, as `curl -d` sends the wrong one.

    That is safe from other sites' forms because the guard checks Origin.
    """

    @classmethod
    async def of(cls, request: Request) -> "_ParsedRequest":
        settings = request.app.state.services.settings
        MutableHeaders(scope=request.scope)["content-type"] = "application/json"
        parsed = cls(request.scope, request.receive)
        parsed._body = await bodies.json_bytes(request.receive, settings)
        if parsed._body:
            parsed._json = bodies.parse_json(parsed._body)
            bodies.check_storable(parsed._json, settings.max_json_depth)
        return parsed


class _Route(APIRoute):
    """A route that reads its declared JSON body within the server's size and depth limits."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()

        async def with_json(request: Request) -> Response:
            return await handler(await _ParsedRequest.of(request))

        return with_json if self.body_field else handler


def make_router(tag: str, prefix: str = "") -> APIRouter:
    """A router whose declared bodies are read within the limits."""
    return APIRouter(prefix=prefix, tags=[tag], route_class=_Route)


def attachment(content: bytes | str, media_type: str, filename: str) -> Response:
    """A file to save. Any name is safe, as it is percent-encoded."""
    disposition = f"attachment; filename*=UTF-8''{quote(filename, safe='')}"
    if quote(filename, safe="") == filename:
        disposition = f'attachment; filename="{filename}"'
    return Response(content, media_type=media_type, headers={"Content-Disposition": disposition})


def also(*media_types: str) -> dict[int | str, dict[str, Any]]:
    """The `responses` of a route that can answer with a file."""
    content = {kind: {"schema": {"type": "string", "format": "binary"}} for kind in media_types}
    return {200: {"content": content}}
