"""The client of the request in hand, so that work for it can end when it leaves."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from starlette.types import Receive

connection: ContextVar[Receive] = ContextVar("connection")
"""The request's ASGI `receive`, which the guard sets."""


@contextmanager
def on_leaving(callback: Callable[[], object]) -> Iterator[None]:
    """Call `callback` if the client leaves during the block. Any unread body is discarded."""

    async def watch(receive: Receive) -> None:
        while (await receive())["type"] != "http.disconnect":
            pass
        callback()

    watcher = asyncio.create_task(watch(connection.get()))
    try:
        yield
    finally:
        watcher.cancel()
