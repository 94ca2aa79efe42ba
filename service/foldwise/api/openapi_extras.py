"""OpenAPI for routes that read their own bodies, or whose errors follow another protocol."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel


def json_body(
    shape: type[BaseModel], examples: Mapping[str, Any], others: Mapping[str, Any]
) -> dict[str, Any]:
    """The `openapi_extra` of a route that takes this JSON, or the `others` by media type."""
    schema = shape.model_json_schema()
    as_json = {
        "schema": _inlined(schema, schema.pop("$defs", {})),
        "examples": {summary: {"value": value} for summary, value in examples.items()},
    }
    return {"requestBody": {"required": True, "content": {"application/json": as_json, **others}}}


def errors_as(shape: type[BaseModel]) -> dict[int | str, dict[str, Any]]:
    """The `responses` of a route whose errors are not problems."""
    return {
        "4XX": {"model": shape, "description": "The request cannot be met"},
        "5XX": {"model": shape, "description": "The server is out of order"},
    }


def _inlined(schema: Any, definitions: dict[str, Any]) -> Any:
    if isinstance(schema, list):
        return [_inlined(each, definitions) for each in schema]
    if not isinstance(schema, dict):
        return schema
    if "$ref" in schema:
        return _inlined(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    return {key: _inlined(value, definitions) for key, value in schema.items()}
