"""The server's HTTP connections: uvicorn's, with a fast path for the usual prediction.

For a small model, ASGI's scope, task, messages and two writes cost more than the prediction does.
So a request that `UsualRequests` can read, for a model in memory, is answered here. The bytes of
every other request, and of any that meets an error here, go to uvicorn as they came.
"""

import asyncio
import time
from contextlib import suppress
from functools import lru_cache, partial
from types import SimpleNamespace
from typing import Any, NamedTuple

import httptools
from starlette.types import Scope
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from foldwise.api import caller
from foldwise.api.guard import RequestGuard
from foldwise.api.predicting import UsualPrediction, start_usual
from foldwise.api.services import Services
from foldwise.api.shortcut import ROUTE, model_to_predict
from foldwise.api.sources import WHOLE_BYTES
from foldwise.errors import FoldwiseError
from foldwise.serving.loaded_model import LoadedModel
from foldwise.serving.outputs import AnswerLists

_LONGEST_HEAD = 4096
_NEED_UVICORN = {b"transfer-encoding", b"expect", b"upgrade", b"origin"}
_REPLY = (
    b"HTTP/1.1 200 OK\r\n%b: %b\r\ncontent-length: %d\r\ncontent-type: application/json\r\n"
    b"x-request-id: %b\r\nx-content-type-options: nosniff\r\n\r\n%b"
)


class _Head(NamedTuple):
    """A request's line and headers, and the size of its body in bytes."""

    scope: Scope
    body_size: int


class _TakenRequest(NamedTuple):
    """A request that the fast path has, and where its body lies among the bytes received."""

    scope: Scope
    loaded: LoadedModel
    body_start: int
    end: int
    started: float


@lru_cache(maxsize=512)  # a client's requests differ in little but their length
def _read_head(head: bytes) -> _Head | None:
    """A head that the fast path covers: a POST to predict, of a known length, and kept alive."""
    url: list[bytes] = []
    headers: list[tuple[bytes, bytes]] = []
    parser = httptools.HttpRequestParser(
        SimpleNamespace(
            on_url=url.append,
            on_header=lambda name, value: headers.append((name.lower(), value.rstrip(b" \t"))),
        )
    )
    try:
        parser.feed_data(head)
    except (httptools.HttpParserError, httptools.HttpParserUpgrade):
        return None
    path, values = b"".join(url).decode("latin-1"), dict(headers)
    body_size = int(values.get(b"content-length", 0))
    is_covered = (
        path.endswith("/predict")
        and path.isascii()
        and not set(path) & set("%?#")
        and parser.get_http_version() == "1.1"
        and parser.should_keep_alive()
        and _NEED_UVICORN.isdisjoint(values)
        and 0 < body_size <= WHOLE_BYTES
    )
    line = {"method": "POST", "path": path, "query_string": b"", "http_version": "1.1"}
    scope = line | {"headers": headers, "route": ROUTE}
    return _Head(scope, body_size) if is_covered else None


class ServerConnection(HttpToolsProtocol):
    """One client's connection. At any moment it is in uvicorn's hands or in the fast path's."""

    def __init__(self, guard: RequestGuard, services: Services, **options: Any) -> None:
        super().__init__(**options)
        self._guard, self._services = guard, services
        self._closed: asyncio.Future[None] = self.loop.create_future()
        self.app_state = {caller.CLOSED: self._closed}
        self._is_parsing = False  # uvicorn has part of a request
        self._request: _TakenRequest | None = None
        self._received = bytearray()  # since that request began
        self._is_stopping = False

    def on_message_begin(self) -> None:
        self._is_parsing = True
        super().on_message_begin()

    def on_message_complete(self) -> None:
        self._is_parsing = False
        super().on_message_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._closed.set_result(None)

    def shutdown(self) -> None:
        self._is_stopping = True
        if not self._request:
            super().shutdown()

    def data_received(self, data: bytes) -> None:
        request = self._request = self._request or self._take(data)
        if not request:
            return super().data_received(data)
        missing = request.end - len(self._received)
        self._received += data
        if missing <= 0:  # the next request, which has to wait for this one's reply
            self.flow.pause_reading()
        elif len(data) >= missing:
            self._answer(request)
        return None

    def _take(self, data: bytes) -> _TakenRequest | None:
        """The request that begins here, if it is admitted and the fast path covers its head."""
        is_busy = self._is_parsing or (self.cycle and not self.cycle.response_complete)
        if is_busy or self.flow.write_paused or not data.startswith(b"POST /"):
            return None
        size = data.find(b"\r\n\r\n", 0, _LONGEST_HEAD) + 4
        if size < 4 or not (head := _read_head(data[:size])):
            return None
        started, scope = time.perf_counter(), {**head.scope, "server": self.server}
        try:
            self._services.access.admit(scope, *self._guard.open(scope))
        except FoldwiseError:
            return None
        ref = model_to_predict(scope)
        if not (loaded := ref and self._services.model_cache.in_memory(ref)):
            return None
        self._unset_keepalive_if_required()
        return _TakenRequest(scope, loaded, size, size + head.body_size, started)

    def _answer(self, request: _TakenRequest) -> None:
        body = bytes(memoryview(self._received)[request.body_start : request.end])
        with suppress(Exception):  # which the application will meet too, and put into words
            if usual := start_usual(request.loaded, body):
                return usual.answers.add_done_callback(partial(self._reply, request, usual))
        return self._hand_over(0)

    def _reply(
        self, request: _TakenRequest, usual: UsualPrediction, answers: "asyncio.Future[AnswerLists]"
    ) -> None:
        try:
            body = usual.reply(self._services, answers.result())
            [date] = self.server_state.default_headers
        except (Exception, asyncio.CancelledError):
            return self._hand_over(0)
        self._guard.record(request.scope, 200, time.perf_counter() - request.started)
        reply = _REPLY % (*date, len(body), request.scope["request_id"].encode(), body)
        # A write wakes the client, which may take this core. So a batch's replies go out together.
        self.loop.call_soon(self._send, reply, request.end)
        return None

    def _send(self, reply: bytes, answered_bytes: int) -> None:
        if not self.transport.is_closing():
            self.transport.write(reply)
            self.on_response_complete()
            self._hand_over(answered_bytes)

    def _hand_over(self, answered_bytes: int) -> None:
        """Give uvicorn the connection, with all that was received and has not been answered."""
        rest = self._received[answered_bytes:]
        self._request, self._received = None, bytearray()
        if rest and not self.transport.is_closing():
            self.flow.resume_reading()
            super().data_received(bytes(rest))
        if self._is_stopping:
            super().shutdown()
