"""Completes the OpenAPI document: the guard's part in it, and what its readers need."""

import json
from collections.abc import Iterator
from typing import Any

from foldwise.api.access import PUBLIC
from foldwise.api.openapi_extras import REFERENCE
from foldwise.api.problems import MEDIA_TYPE
from foldwise.schemas.common import ProblemDetails

DESCRIPTION = """\
Upload a table, tune a scikit-learn model on it, and call the winner.

To begin, open **POST /jobs** and press *Try it out*: its example tunes a model on the built-in
`iris` sample, and waits for it. Paste the reply's `model_id` into `ref` in
**POST /models/{ref}/predict**. For a table of your own, send it to **POST /datasets**, and give
the reply's `id` as the job's `dataset`.
"""

_PROBLEM = {"content": {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/ProblemDetails"}}}}


def complete(document: dict[str, Any]) -> dict[str, Any]:
    """Declare the bearer key, and problem replies in place of FastAPI's own 422."""
    components = document["components"]
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    _named(ProblemDetails.model_json_schema(ref_template=REFERENCE), components["schemas"])
    for name in ("HTTPValidationError", "ValidationError"):
        components["schemas"].pop(name, None)
    for path, operations in document["paths"].items():
        for operation in operations.values():
            if not PUBLIC.fullmatch(path):
                operation["security"] = [{"key": []}]
            for parameter in operation.get("parameters", ()):
                if "examples" in parameter:  # or "Try it out" would send the default instead
                    _describe_default(parameter["schema"])
            body = operation.get("requestBody", {}).get("content", {}).get("application/json", {})
            if "properties" in body.get("schema", {}):  # of a route that reads its own body
                body["schema"] = _named(body["schema"], components["schemas"])
            for schema in _properties(operation.get("requestBody"), components["schemas"], set()):
                _describe_default(schema)
            replies = operation["responses"]
            if replies.get("422", {}).get("description") == "Validation Error":
                del replies["422"]
            replies.setdefault("4XX", {"description": "The request cannot be met", **_PROBLEM})
            replies.setdefault("5XX", {"description": "The server is out of order", **_PROBLEM})
    return document


def _named(schema: dict[str, Any], schemas: dict[str, Any]) -> dict[str, str]:
    """Move a model's schema and its parts among the named ones, and give a reference to it."""
    for name, part in {**schema.pop("$defs", {}), schema["title"]: schema}.items():
        schemas.setdefault(name, part)
    return {"$ref": REFERENCE.format(model=schema["title"])}


def _describe_default(schema: dict[str, Any]) -> None:
    """Give a default in words only.

    Client generators misread the keyword in a body: openapi-python-client drops a model whose
    default is an object, and openapi-typescript makes each field that has one required.
    """
    if (default := schema.pop("default", None)) is not None:
        said = f"{schema.get('description', '')} Default: `{json.dumps(default)}`."
        schema["description"] = said.strip()


def _properties(node: Any, schemas: dict[str, Any], seen: set[str]) -> Iterator[dict[str, Any]]:
    """The schema of every field in a part of the document, or in what it refers to."""
    if isinstance(node, dict):
        if (name := node.get("$ref", "").rpartition("/")[2]) and name not in seen:
            seen.add(name)
            yield from _properties(schemas[name], schemas, seen)
        yield from node.get("properties", {}).values()
        node = list(node.values())
    for child in node if isinstance(node, list) else ():
        yield from _properties(child, schemas, seen)
