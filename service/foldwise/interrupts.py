"""Lets long work in a thread be stopped, at the points where it calls `checkpoint`."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")


class _Interrupted(BaseException):
    """Unwinds stopped work. It is no `Exception`, so that no fallback takes it for a failure."""


class StopSignal:
    """Tells one piece of work to stop, and why. Any thread may set it."""

    def __init__(self) -> None:
        self.reason: Exception | None = None
        self._lock = threading.Lock()
        self._callbacks: list[Callable[[], object]] = []

    def stop(self, reason: Exception) -> None:
        """Make the work raise `reason`. Only the first call counts."""
        with self._lock:
            if self.reason is None:
                self.reason = reason
                for callback in self._callbacks:
                    callback()

    def check(self) -> None:
        """What `checkpoint` does in this work."""
        if self.reason is not None:
            raise _Interrupted

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Run a block that this signal can stop."""
        token = _current.set(self)
        try:
            self.check()
            yield
        except _Interrupted:
            assert self.reason is not None
            raise self.reason from None
        finally:
            _current.reset(token)

    @contextmanager
    def calling(self, callback: Callable[[], object]) -> Iterator[None]:
        """Call `callback` if the signal is set during the block."""
        with self._lock:
            self.check()
            self._callbacks.append(callback)
        try:
            yield
        finally:
            with self._lock:
                self._callbacks.remove(callback)


_current: ContextVar[StopSignal | None] = ContextVar("stop_signal", default=None)


def checkpoint() -> None:
    """End this work if nobody wants it any more. Call it in each long loop, holding no lock."""
    if signal := _current.get():
        signal.check()


def interruptible(items: Iterable[Item]) -> Iterator[Item]:
    """The items, with a `checkpoint` before each."""
    for item in items:
        checkpoint()
        yield item


@contextmanager
def on_stop(callback: Callable[[], object]) -> Iterator[None]:
    """For a block that waits, and so reaches no checkpoint: `callback` must end the wait."""
    with (_current.get() or StopSignal()).calling(callback):
        yield
