"""The ASGI application."""

from collections.abc import Sequence
from functools import cache

from fastapi import APIRouter, FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.routing import iter_route_contexts
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from foldwise import __version__
from foldwise.api import openapi, problems
from foldwise.api.guard import RequestGuard
from foldwise.api.routes import (
    aliases,
    datasets,
    estimators,
    jobs,
    mlflow,
    models,
    monitoring,
    predict,
    results,
    status,
    v2,
)
from foldwise.api.services import Services
from foldwise.api.shortcut import PredictShortcut
from foldwise.errors import FoldwiseError

_ROUTES = (
    datasets,
    estimators,
    jobs,
    results,
    models,
    predict,
    monitoring,
    aliases,
    mlflow,
    v2,
    status,
)


def create_api(routers: Sequence[APIRouter] = ()) -> FastAPI:
    """The routes and their documents, with any further `routers`, such as the pages."""
    api = FastAPIOffline(
        title="Foldwise",
        version=__version__,
        description=openapi.DESCRIPTION,
        redoc_url=None,
        static_url="/docs-assets",
        swagger_ui_parameters={"validatorUrl": None, "defaultModelsExpandDepth": 0},
        generate_unique_id_function=lambda route: route.name,
        separate_input_output_schemas=False,
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    for router in [*(module.router for module in _ROUTES), *routers]:
        api.include_router(router)
    for kind in (FoldwiseError, RequestValidationError, HTTPException, Exception):
        api.add_exception_handler(kind, _respond)
    generate = api.openapi
    api.openapi = cache(lambda: openapi.complete(generate()))  # type: ignore[method-assign]
    return api


def create_app(services: Services, routers: Sequence[APIRouter] = ()) -> RequestGuard:
    """The API behind its guard."""
    api = create_api(routers)
    api.state.services = services
    return RequestGuard(PredictShortcut(api, services), services)


async def _respond(request: Request, error: Exception) -> Response:
    path = request.scope["api_path"]
    if isinstance(error, HTTPException) and error.status_code == 405:
        error.headers = {"Allow": ", ".join(sorted(_methods(request.app, path)))}
    return problems.respond(error, path)


def _methods(api: FastAPI, path: str) -> set[str]:
    """Those of every route with this path. The router names only its first match's."""
    routes = (route for route in iter_route_contexts(api.routes) if route.path_regex.match(path))
    methods = {method for route in routes for method in route.methods or ("GET",)}
    return methods | {"HEAD"} if "GET" in methods else methods
