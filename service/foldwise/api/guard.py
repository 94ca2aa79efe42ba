"""The outermost middleware: access control, request ids, error replies, logging and metrics."""

import itertools
import logging
import time
from collections.abc import Awaitable
from http import HTTPMethod
from secrets import token_hex
from urllib.parse import quote, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from foldwise.api import caller, problems
from foldwise.api.access import PUBLIC, SERVING
from foldwise.api.services import Services
from foldwise.errors import FoldwiseError

log = logging.getLogger(__name__)

_METHODS = frozenset(HTTPMethod)
_CLIENT_LEFT = 499
_SHOWN_TO_PAGES = ("Foldwise-Model", "Foldwise-Warnings", "Retry-After", "X-Request-ID")


class RequestGuard:
    """Admits, times and logs each request. It is plain ASGI, to add little to a prediction."""

    def __init__(self, app: ASGIApp, services: Services) -> None:
        self._app = app
        self._services = services
        self._prefix = token_hex(4)
        self._numbers = itertools.count(1)
        self._root = services.settings.root_path
        self._answer_other_site = CORSMiddleware(
            self._answer,
            allow_origins=services.settings.cors_origins.split(),
            allow_methods=("GET", "POST"),
            allow_headers=("*",),
            allow_private_network=True,
            expose_headers=_SHOWN_TO_PAGES,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return
        started = time.perf_counter()
        path, headers = self.open(scope)
        scope["status"] = 0
        caller.closed.set(scope.get("state", {}).get(caller.CLOSED))

        def stamped(message: Message) -> Awaitable[None]:
            if not scope["status"]:
                scope["status"] = message["status"]
                message["headers"] = [
                    *message.get("headers", ()),
                    (b"x-request-id", scope["request_id"].encode()),
                    (b"x-content-type-options", b"nosniff"),
                ]
                if message["status"] != 200:
                    self._relocate(message)
            return send(message)

        shared = self._services.access.shares_with(scope["method"], path, headers)
        await (self._answer_other_site if shared else self._answer)(scope, receive, stamped)
        self.record(scope, scope["status"], time.perf_counter() - started)

    def open(self, scope: Scope) -> tuple[str, dict[bytes, bytes]]:
        """Give a request its id, and return its path in the API and its headers."""
        scope["request_id"] = f"{self._prefix}-{next(self._numbers)}"
        scope["api_path"] = path = self._under_root(scope) if self._root else scope["path"]
        scope["header_values"] = headers = dict(scope["headers"])
        return path, headers

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["api_path"]
        try:
            scope["role"] = self._services.access.admit(scope, path, scope["header_values"])
            await self._app(scope, receive, send)
        except ClientDisconnect:
            scope["status"] = _CLIENT_LEFT
        except Exception as error:
            if not isinstance(error, FoldwiseError):
                log.exception("request=%s failed", scope["request_id"])
            if not scope["status"]:
                await problems.respond(error, path)(scope, receive, send)

    def _under_root(self, scope: Scope) -> str:
        """The path without the prefix, which a proxy may have kept or removed.

        The scope is left as ASGI has it, with the prefix in both `root_path` and `path`.
        """
        path: str = scope["path"]
        if f"{path}/".startswith(f"{self._root}/"):
            path = path.removeprefix(self._root)
        scope["root_path"], scope["path"] = self._root, self._root + path
        return path

    def _relocate(self, start: Message) -> None:
        """Make `Location` a path under the prefix. The public scheme and host are unknown here."""
        headers = MutableHeaders(raw=start["headers"])
        if location := headers.get("location"):
            url = urlsplit(location)
            # Routes give a path in the API. The router's redirects are whole URLs.
            whole = url._replace(scheme="", netloc="").geturl()
            headers["location"] = f"/{whole.lstrip('/')}" if url.netloc else self._root + location

    def record(self, scope: Scope, status: int, seconds: float) -> None:
        """Count and log a request that has been answered."""
        path, request_id = scope["api_path"], scope["request_id"]
        method = scope["method"] if scope["method"] in _METHODS else "OTHER"
        route = getattr(scope.get("route"), "path", "other")
        self._services.metrics.request_seconds(method, route, status).observe(seconds)
        routine = status < 400 and (SERVING.fullmatch(path) or PUBLIC.fullmatch(path))
        level = logging.DEBUG if routine else logging.INFO
        if log.isEnabledFor(level):
            # No query string and no body: they may hold the user's data.
            line = "request=%s %s %s %d %.1fms"
            log.log(level, line, request_id, method, quote(path[:200]), status, seconds * 1000)
