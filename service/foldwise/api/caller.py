"""The client of the request in hand, so that work for it can end when it leaves."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

CLOSED = "connection_closed"
"""The key, in a request's ASGI state, of a future that is done once its connection has closed."""

closed: ContextVar["asyncio.Future[None] | None"] = ContextVar("closed", default=None)
"""That future, which the guard sets. A command that runs the API in its own process has none."""


@contextmanager
def on_leaving(callback: Callable[[], object]) -> Iterator[None]:
    """Call `callback` if the client leaves during the block, or has left."""
    future, is_watching = closed.get(), True

    def call(_: object) -> None:
        if is_watching:  # a done future's callback cannot be taken back
            callback()

    if future:
        future.add_done_callback(call)
    try:
        yield
    finally:
        is_watching = False
        if future:
            future.remove_done_callback(call)
