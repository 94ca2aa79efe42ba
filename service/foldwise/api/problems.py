"""Errors as RFC 9457 problem replies."""

import re
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import Response

from foldwise import errors
from foldwise.schemas.common import ERRORS, ProblemDetails
from foldwise.schemas.protocols import InferError, MlflowError

MEDIA_TYPE = "application/problem+json"

_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "5"}}
_MOST_FAULTS = 5
_MLFLOW = re.compile(r"/models/[^/]+/(invocations|ping)")
_MLFLOW_CODES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "RESOURCE_DOES_NOT_EXIST",
    503: "TEMPORARILY_UNAVAILABLE",
}


def describe(error: Exception) -> ProblemDetails:
    """What to tell the client. An unexpected error says nothing of itself."""
    field = None
    if isinstance(error, RequestValidationError):
        error = invalid(error.errors(), skip=1)
    if isinstance(error, errors.FoldwiseError):
        status = next((code for code, kind in ERRORS.items() if isinstance(error, kind)), 500)
        detail, field = error.detail, error.field
    elif isinstance(error, HTTPException):
        status, detail = error.status_code, f"{error.detail.rstrip('.')}. /docs lists the routes."
    else:
        status, detail = 500, "Something failed in the server. Its log has this request's id."
    title = HTTPStatus(status).phrase
    return ProblemDetails(title=title, status=status, detail=detail, field=field)


def respond(error: Exception, path: str = "") -> Response:
    """The reply to any error, in the shape that the clients of this path know."""
    problem = describe(error)
    headers = getattr(error, "headers", None) or _HEADERS.get(problem.status)
    if foreign := _in_other_protocol(problem, path):
        status = 400 if problem.status == 422 else problem.status
        return Response(foreign.model_dump_json(), status, headers, "application/json")
    return Response(problem.model_dump_json(), problem.status, headers, MEDIA_TYPE)


def invalid(faults: Any, skip: int = 0) -> errors.Invalid:
    """Pydantic's list of faults as one sentence each. The input is never echoed."""
    located = [(_path(fault, skip), _message(fault)) for fault in faults[:_MOST_FAULTS]]
    sentences = [f"{path}: {message}" if path else message for path, message in located]
    return errors.Invalid(" ".join(dict.fromkeys(sentences)), located[0][0] or None)


def _in_other_protocol(problem: ProblemDetails, path: str) -> MlflowError | InferError | None:
    if _MLFLOW.fullmatch(path):
        usual = "BAD_REQUEST" if problem.status < 500 else "INTERNAL_ERROR"
        code = _MLFLOW_CODES.get(problem.status, usual)
        return MlflowError(error_code=code, message=problem.detail)
    return InferError(error=problem.detail) if f"{path}/".startswith("/v2/") else None


def _path(fault: Mapping[str, Any], skip: int) -> str:
    # Pydantic adds the branch of a union to the path; those are the parts with brackets.
    return ".".join(str(part) for part in fault["loc"][skip:] if not set("<[") & set(str(part)))


def _message(fault: Mapping[str, Any]) -> str:
    if fault["type"] == "missing" and tuple(fault["loc"]) == ("body",):
        return "The request needs a JSON body."
    message: str = fault["msg"].removeprefix("Value error, ")
    return message if message.endswith((".", "?")) else f"{message}."
