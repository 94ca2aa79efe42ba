"""Captures the warnings of each thread, and describes warnings and errors in one line."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

_FOR_DEVELOPERS = (DeprecationWarning, PendingDeprecationWarning, ImportWarning, ResourceWarning)


def describe(problem: BaseException) -> str:
    """An error or warning as "Category: message"."""
    return f"{type(problem).__name__}: {str(problem).strip()}"


class _WarningRouter:
    """Sends each warning to the list of the thread that raised it.

    `catch_warnings` swaps process-wide state, so threads cannot each have their own. The first
    thread enters one for all, and the last leaves it.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._logs: dict[int, list[list[str]]] = {}
        self._catching = ExitStack()

    @contextmanager
    def capture_warnings(self) -> Iterator[list[str]]:
        thread = threading.get_ident()
        log: list[str] = []
        with self._lock:
            if not self._logs:
                self._start()
            self._logs.setdefault(thread, []).append(log)
        try:
            yield log
        finally:
            with self._lock:
                self._logs[thread].pop()
                if not self._logs[thread]:
                    del self._logs[thread]
                if not self._logs:
                    self._catching.close()

    def _start(self) -> None:
        self._catching.enter_context(warnings.catch_warnings())
        warnings.resetwarnings()
        warnings.simplefilter("always")
        show = warnings.showwarning

        def route(message: Any, *where: Any) -> None:
            if isinstance(message, _FOR_DEVELOPERS):
                return
            if logs := self._logs.get(threading.get_ident()):
                logs[-1].append(describe(message))
            else:
                show(message, *where)

        warnings.showwarning = route  # type: ignore[assignment]


capture_warnings = _WarningRouter().capture_warnings
"""A context whose value collects this thread's warnings, whatever the filters say."""


def drain(log: list[str]) -> tuple[str, ...]:
    """The distinct warnings since the last call."""
    distinct = tuple(dict.fromkeys(log))
    log.clear()
    return distinct
