"""uvicorn's HTTP protocol, with a reply's head and the start of its body sent in one write."""

import asyncio
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


class HttpProtocol(HttpToolsProtocol):
    """Saves a system call and a packet for each reply, which is much of a small prediction."""

    transport: Any

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.transport = _HeadHoldingTransport(transport)

    def on_response_complete(self) -> None:
        self.transport.flush()  # the reply to HEAD has no body to send it with
        super().on_response_complete()


class _HeadHoldingTransport:
    """A transport that holds the head of a 200 reply back until the next write."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._head = transport, b""
        self.is_closing = transport.is_closing

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if self._head:
            self.flush(data)
        elif data[:13] == b"HTTP/1.1 200 ":
            self._head = data
        else:
            self._transport.write(data)

    def flush(self, data: bytes = b"") -> None:
        if self._head:
            self._transport.write(self._head + data)
            self._head = b""

    def close(self) -> None:
        self.flush()
        self._transport.close()
