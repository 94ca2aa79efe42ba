"""What all routes have in common."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Depends, Header, Query, params
from fastapi.dependencies.utils import get_flat_params
from fastapi.routing import APIRoute
from pydantic import TypeAdapter
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import Response

from foldwise.api import json_input
from foldwise.errors import Invalid, did_you_mean
from foldwise.schemas.names import Line, ListFilters, TagFilter

Limit = Annotated[int, Query(ge=0, le=1000, description="How many items at most.")]
Offset = Annotated[int, Query(ge=0, le=2**31, description="How many items to skip.")]
IdempotencyKey = Annotated[
    str | None,
    Header(max_length=255, description="Repeating a request with the same key does it only once."),
]


async def _filters(
    name: Annotated[Line | None, Query(description="Its whole name.")] = None,
    target: Annotated[Line | None, Query(description="The column that it predicts.")] = None,
    tag: Annotated[
        list[TagFilter] | None,
        Query(max_length=100, description="`KEY:VALUE`, or `KEY` for any. Repeat it for each."),
    ] = None,
) -> ListFilters:
    return ListFilters(name, target, tag or [])


Filters = Annotated[ListFilters, Depends(_filters)]


class _ParsedRequest(Request):
    """A request whose body is JSON whatever its Content-Type, as `curl -d` sends the wrong one.

    That is safe from other sites' forms because the guard checks Origin.
    """

    @classmethod
    async def of(cls, request: Request, shape: TypeAdapter[Any]) -> "_ParsedRequest":
        MutableHeaders(scope=request.scope)["content-type"] = "application/json"
        parsed, services = cls(request.scope, request.receive), request.app.state.services
        parsed._body, parsed._json = await json_input.read(request.receive, shape, services)
        return parsed


class _Route(APIRoute):
    """A route that refuses unknown query parameters, and reads its JSON body within the limits."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()
        declared = get_flat_params(self.dependant)
        known = [each.alias for each in declared if _is_in_query(each.field_info)]
        body = self.body_field
        shape = TypeAdapter[Any](body.field_info.annotation or Any) if body else None

        async def checked(request: Request) -> Response:
            if request.scope["query_string"]:
                _refuse_unknown(request, known)
            return await handler(await _ParsedRequest.of(request, shape) if shape else request)

        return checked


def _is_in_query(field: object) -> bool:
    """The fields of a model of query parameters are plain ones, and not `Query`."""
    return not isinstance(field, params.Path | params.Header | params.Cookie)


def _refuse_unknown(request: Request, known: list[str]) -> None:
    for name in request.query_params:
        if name not in known:
            hint = did_you_mean(name, known) or " This route takes none."
            detail = f"Unknown parameter {name[:100]!r}.{hint}"
            raise Invalid(detail, name[:100], code="unknown_parameter")


def make_router(tag: str, prefix: str = "") -> APIRouter:
    """A router whose routes check their parameters, and read declared bodies within the limits."""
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
