"""How every fast path steps aside for the library's own code, and how its failures are reported.

A fast path is any quicker way to the library's answer: a sweep, a compiled kernel, a column step
in NumPy, a direct predictor. It raises `FastPathUnavailable` for input that it does not cover. Any
other error is a fault in Foldwise: stock code answers instead, and the fault is logged and counted.
"""

import logging
import os
import threading
import traceback
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple, TypeVar

T = TypeVar("T")

FAILURES_FILE = "FAST_PATH_FAILURES_FILE"
"""A variable that names a file to append each failure to. Tests set it, and fail on any entry."""

log = logging.getLogger(__name__)


class FastPathUnavailable(Exception):
    """The input is outside what this fast path covers. It is expected, and is not a failure."""


class FastPathFailures(NamedTuple):
    """How often one fast path has failed in a process, and where it first did."""

    path: str
    times: int
    traceback: str


_lock = threading.Lock()
_counts: Counter[str] = Counter()
_tracebacks: dict[str, str] = {}


def with_fallback(path: str, fast: Callable[[], T], stock: Callable[[], T]) -> T:
    """The result of `fast`, or that of `stock` if `fast` declines or fails.

    `path` labels the count in `/metrics`, such as "sweep.Forest", so it must hold no user's text.
    If `stock` raises too, the input is at fault: that error is raised, and nothing is reported.
    """
    try:
        return fast()
    except FastPathUnavailable:
        failure = None
    except Exception as error:
        failure = error
    result = stock()
    if failure is not None:
        report_failure(path, failure)
    return result


def report_failure(path: str, error: BaseException) -> None:
    """Log and count an error that stock code does not share. A decline is ignored."""
    if isinstance(error, FastPathUnavailable):
        return
    if file := os.environ.get(FAILURES_FILE):
        whole = "".join(traceback.format_exception(error))
        with Path(file).open("a") as failures:
            failures.write(f"Fast path {path} failed:\n{whole}")
    # The message stays out of the log, because it may quote a user's rows.
    frames = "".join(traceback.format_tb(error.__traceback__))
    add_failures([FastPathFailures(path, 1, frames + type(error).__name__)])


def add_failures(failures: Iterable[FastPathFailures]) -> None:
    """Count failures, from this process or from a worker, and log each path's first."""
    with _lock:
        for path, times, where in failures:
            _counts[path] += times
            if path not in _tracebacks:
                _tracebacks[path] = where
                log.warning("Fast path %s failed, so slower stock code is used.\n%s", path, where)


def take_failures() -> list[FastPathFailures]:
    """The failures since the last call, which a worker sends to its server with each reply."""
    with _lock:
        taken = [FastPathFailures(path, n, _tracebacks[path]) for path, n in _counts.items()]
        _counts.clear()
    return taken


def failure_counts() -> dict[str, int]:
    """How often each fast path has failed, here and in this process's workers."""
    with _lock:
        return dict(_counts)
