"""The outermost middleware: access control, request ids, error replies, logging and metrics."""

import itertools
import logging
import time
from http import HTTPMethod
from secrets import token_hex
from urllib.parse import quote

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from foldwise.api import problems
from foldwise.api.access import PUBLIC, SERVING
from foldwise.api.services import Services
from foldwise.errors import FoldwiseError

log = logging.getLogger(__name__)

_METHODS = frozenset(HTTPMethod)
_CLIENT_LEFT = 499


class RequestGuard:
    """Admits, times and logs each request. It is plain ASGI, to add little to a prediction."""

    def __init__(self, app: ASGIApp, services: Services) -> None:
        self._app = app
        self._services = services
        self._prefix = token_hex(4)
        self._numbers = itertools.count(1)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return
        started = time.perf_counter()
        request_id = f"{self._prefix}-{next(self._numbers)}"
        status = 0

        async def stamped(message: Message) -> None:
            nonlocal status
            if not status:
                status = message["status"]
                message["headers"] = [
                    *message.get("headers", ()),
                    (b"x-request-id", request_id.encode()),
                    (b"x-content-type-options", b"nosniff"),
                ]
            await send(message)

        try:
            headers = dict(scope["headers"])
            scope["role"] = self._services.access.admit(scope["method"], scope["path"], headers)
            await self._app(scope, receive, stamped)
        except ClientDisconnect:
            status = _CLIENT_LEFT
        except Exception as error:
            if not isinstance(error, FoldwiseError):
                log.exception("request=%s failed", request_id)
            if not status:
                await problems.respond(error, scope["path"])(scope, receive, stamped)
        self._record(scope, request_id, status, time.perf_counter() - started)

    def _record(self, scope: Scope, request_id: str, status: int, seconds: float) -> None:
        path = scope["path"]
        method = scope["method"] if scope["method"] in _METHODS else "OTHER"
        route = getattr(scope.get("route"), "path", "other")
        self._services.metrics.request_seconds(method, route, status).observe(seconds)
        routine = status < 400 and (SERVING.fullmatch(path) or PUBLIC.fullmatch(path))
        level = logging.DEBUG if routine else logging.INFO
        if log.isEnabledFor(level):
            # No query string and no body: they may hold the user's data.
            line = "request=%s %s %s %d %.1fms"
            log.log(level, line, request_id, method, quote(path[:200]), status, seconds * 1000)
