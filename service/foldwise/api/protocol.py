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
from foldwise.serving.outputs import AnswerLists

_LONGEST_HEAD = 4096
_NEED_UVICORN = {b"transfer-encoding", b"expect", b"upgrade", b"origin"}
_REPLY = (
    b"HTTP/1.1 200 OK\r\n%b: %b\r\ncontent-length: %d\r\ncontent-type: application/json\r\n"
    b"x-request-id: %b\r\nx-content-type-options: nosniff\r\n\r\n%b"
)


class _Head(NamedTuple):
    """A request's line and headers, with their size in bytes and the body's."""

    scope: Scope
    size: int
    body_size: int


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
    return _Head(scope, len(head), body_size) if is_covered else None


class ServerConnection(HttpToolsProtocol):
    """One client's connection. At any moment it is in uvicorn's hands or in the fast path's."""

    def __init__(self, guard: RequestGuard, services: Services, **options: Any) -> None:
        super().__init__(**options)
        self._guard, self._services = guard, services
        self._closed: asyncio.Future[None] = self.loop.create_future()
        self.app_state = {caller.CLOSED: self._closed}
        self._is_parsing = False  # uvicorn has part of a request
        self._head: _Head | None = None  # of the request that the fast path has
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
        if not self._head:
            super().shutdown()

    def data_received(self, data: bytes) -> None:
        if not (head := self._head or self._take(data)):
            return super().data_received(data)
        missing = head.size + head.body_size - len(self._received)
        self._received += data
        if missing <= 0:  # the next request, which has to wait for this one's reply
            self.flow.pause_reading()
        elif len(data) >= missing:
            self._answer(head)
        return None

    def _take(self, data: bytes) -> _Head | None:
        """Take the request that begins here, if the fast path covers its head."""
        is_busy = self._is_parsing or (self.cycle and not self.cycle.response_complete)
        if is_busy or self.flow.write_paused or not data.startswith(b"POST /"):
            return None
        if (end := data.find(b"\r\n\r\n", 0, _LONGEST_HEAD)) > 0:
            self._head = _read_head(data[: end + 4])
            self._unset_keepalive_if_required()
        return self._head

    def _answer(self, head: _Head) -> None:
        started, scope = time.perf_counter(), {**head.scope, "server": self.server}
        with suppress(Exception):  # which the application will meet too, and put into words
            self._services.access.admit(scope, *self._guard.open(scope))
            ref = model_to_predict(scope)
            loaded = self._services.model_cache.in_memory(ref) if ref else None
            body = bytes(memoryview(self._received)[head.size : head.size + head.body_size])
            if usual := loaded and start_usual(loaded, body):
                return usual.answers.add_done_callback(partial(self._reply, scope, usual, started))
        return self._hand_over(0)

    def _reply(
        self,
        scope: Scope,
        usual: UsualPrediction,
        started: float,
        answers: "asyncio.Future[AnswerLists]",
    ) -> None:
        try:
            body = usual.reply(self._services, answers.result())
            [date] = self.server_state.default_headers
        except (Exception, asyncio.CancelledError):
            return self._hand_over(0)
        self._guard.record(scope, 200, time.perf_counter() - started)
        reply = _REPLY % (*date, len(body), scope["request_id"].encode(), body)
        # A write wakes the client, which may take this core. So a batch's replies go out together.
        self.loop.call_soon(self._send, reply)
        return None

    def _send(self, reply: bytes) -> None:
        if self._head and not self.transport.is_closing():
            self.transport.write(reply)
            self.on_response_complete()
            self._hand_over(self._head.size + self._head.body_size)

    def _hand_over(self, answered_bytes: int) -> None:
        """Give uvicorn the connection, with all that was received and has not been answered."""
        rest = self._received[answered_bytes:]
        self._head, self._received = None, bytearray()
        if rest and not self.transport.is_closing():
            self.flow.resume_reading()
            super().data_received(bytes(rest))
        if self._is_stopping:
            super().shutdown()
