"""The parts of the OpenAPI document that come from the guard and not from the routes."""

from typing import Any

from foldwise.api.access import PUBLIC
from foldwise.api.problems import MEDIA_TYPE
from foldwise.schemas.common import ProblemDetails

DESCRIPTION = """\
Upload a table, tune a scikit-learn model on it, and call the winner.

To begin, open **POST /jobs** and press *Try it out*: its example tunes a model on the built-in
`iris` sample. Paste the reply's `model_id` into **POST /models/{ref}/predict**.
"""

_PROBLEM = {"content": {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/ProblemDetails"}}}}


def complete(document: dict[str, Any]) -> dict[str, Any]:
    """Declare the bearer key, and problem replies in place of FastAPI's own 422."""
    components = document["components"]
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    components["schemas"]["ProblemDetails"] = ProblemDetails.model_json_schema()
    for name in ("HTTPValidationError", "ValidationError"):
        components["schemas"].pop(name, None)
    for path, operations in document["paths"].items():
        for operation in operations.values():
            if not PUBLIC.fullmatch(path):
                operation["security"] = [{"key": []}]
            replies = operation["responses"]
            if replies.get("422", {}).get("description") == "Validation Error":
                del replies["422"]
            replies.setdefault("4XX", {"description": "The request cannot be met", **_PROBLEM})
            replies.setdefault("5XX", {"description": "The server is out of order", **_PROBLEM})
    return document
