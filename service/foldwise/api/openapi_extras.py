"""OpenAPI for routes that read their own bodies, or whose errors follow another protocol."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

REFERENCE = "#/components/schemas/{model}"


def json_body(
    shape: type[BaseModel], examples: Mapping[str, Any], others: Mapping[str, Any]
) -> dict[str, Any]:
    """The `openapi_extra` of a route that takes this JSON, or the `others` by media type."""
    as_json = {
        "schema": shape.model_json_schema(ref_template=REFERENCE),
        "examples": {summary: {"value": value} for summary, value in examples.items()},
    }
    return {"requestBody": {"required": True, "content": {"application/json": as_json, **others}}}


def errors_as(shape: type[BaseModel]) -> dict[int | str, dict[str, Any]]:
    """The `responses` of a route whose errors are not problems."""
    return {
        "4XX": {"model": shape, "description": "The request cannot be met"},
        "5XX": {"model": shape, "description": "The server is out of order"},
    }
