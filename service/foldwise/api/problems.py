"""Errors as RFC 9457 problem replies."""

import re
from http import HTTPStatus

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import Response

from foldwise.api import validation
from foldwise.errors import FoldwiseError, Invalid
from foldwise.schemas.common import ERRORS, FieldError, ProblemDetails
from foldwise.schemas.protocols import InferError, MlflowError

MEDIA_TYPE = "application/problem+json"

_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "5"}}
_HTTP_CODES = {404: "no_such_route", 405: "method_not_allowed"}
_MLFLOW = re.compile(r"/models/[^/]+/(invocations|ping|health|version)")
_MLFLOW_CODES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "RESOURCE_DOES_NOT_EXIST",
    503: "TEMPORARILY_UNAVAILABLE",
}


def describe(error: Exception) -> ProblemDetails:
    """What to tell the client. An unexpected error says nothing of itself."""
    status = None
    if isinstance(error, RequestValidationError):
        error = validation.invalid_request(error.errors(), error.body)
    elif isinstance(error, HTTPException):
        status, detail = error.status_code, f"{error.detail.rstrip('.')}. /docs lists the routes."
        error = FoldwiseError(detail, code=_HTTP_CODES.get(status, "bad_request"))
    if not isinstance(error, FoldwiseError):
        error = FoldwiseError("Something failed in the server. Its log has this request's id.")
    status = status or next((code for code, kind in ERRORS.items() if isinstance(error, kind)), 500)
    code = "invalid_value" if error.code == Invalid.code and error.row else error.code
    faults = [FieldError(field=error.field, detail=error.detail)] if status == 422 else []
    return ProblemDetails(
        type=f"urn:foldwise:problem:{code}",
        code=code,
        title=HTTPStatus(status).phrase,
        status=status,
        detail=error.detail,
        field=error.field,
        row=error.row,
        column=error.column,
        errors=getattr(error, "faults", None) or faults,
    )


def respond(error: Exception, path: str = "") -> Response:
    """The reply to any error, in the shape that the clients of this path know."""
    problem = describe(error)
    headers = getattr(error, "headers", None) or _HEADERS.get(problem.status)
    if foreign := _in_other_protocol(problem, path):
        status = 400 if problem.status == 422 else problem.status
        return Response(foreign.model_dump_json(), status, headers, "application/json")
    return Response(problem.model_dump_json(), problem.status, headers, MEDIA_TYPE)


def _in_other_protocol(problem: ProblemDetails, path: str) -> MlflowError | InferError | None:
    if _MLFLOW.fullmatch(path):
        usual = "BAD_REQUEST" if problem.status < 500 else "INTERNAL_ERROR"
        code = _MLFLOW_CODES.get(problem.status, usual)
        return MlflowError(error_code=code, message=problem.detail)
    return InferError(error=problem.detail) if f"{path}/".startswith("/v2/") else None
