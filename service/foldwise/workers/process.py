"""The server's handle on one local worker process."""

import math
import multiprocessing
import multiprocessing.forkserver
import time
from collections.abc import Callable, Container
from contextlib import suppress
from typing import Any

import psutil

from foldwise.engine.fast_paths import add_failures
from foldwise.settings import MB
from foldwise.workers import Stopped, TimedOut, WorkerDied, worker

_WATCH_SECONDS = 0.1
_context = multiprocessing.get_context("forkserver")


def preload() -> None:
    """Start the process that workers are forked from, with the libraries already imported.

    A replacement worker is then ready in milliseconds. Called early, this runs beside the
    server's own imports.
    """
    _context.set_forkserver_preload(["foldwise.workers.worker", "foldwise.jobs.tasks"])
    multiprocessing.forkserver.ensure_running()


class WorkerProcess:
    """One worker process, used by one thread at a time. A crash, limit or cancel kills it."""

    def __init__(self, memory_bytes: int) -> None:
        self._memory_bytes = memory_bytes
        self._kept: set[int] = set()
        self._connection, theirs = _context.Pipe()
        # Not a daemon, because joblib refuses to use threads inside one.
        self._process = _context.Process(target=worker.serve, args=(theirs,), name="worker")
        self._process.start()
        theirs.close()
        # multiprocessing takes a worker for dead once the fork server is, and will not signal it.
        self._handle = psutil.Process(self._process.pid)

    @property
    def alive(self) -> bool:
        """An idle worker says nothing, so anything to read is the end of its pipe."""
        return not self._connection.closed and not self._connection.poll()

    def call(
        self,
        session: int,
        pickled_value: Callable[[], bytes],
        call: tuple[Callable[..., Any], tuple[Any, ...]],
        time_limit: float | None,
        cancelled: Callable[[], bool],
    ) -> Any:
        """The function's result or its exception."""
        try:
            if session not in self._kept:
                payload = pickled_value()
                self._connection.send(("keep", session))
                self._connection.send_bytes(payload)
                self._kept.add(session)
            self._connection.send(("call", session, *call))
            self._wait(time_limit, cancelled)
            result, error, failures = self._connection.recv()
        except (EOFError, OSError, psutil.Error):
            self.kill()
            raise WorkerDied(
                f"Its worker process died (exit code {self._process.exitcode}). "
                "It may have crashed or run out of memory."
            ) from None
        except (Stopped, TimedOut, WorkerDied):
            self.kill()
            raise
        add_failures(failures)
        if error:
            raise error
        return result

    def keep_only(self, sessions: Container[int]) -> None:
        """Free the values of the other sessions."""
        for session in [session for session in self._kept if session not in sessions]:
            self._kept.remove(session)
            try:
                self._connection.send(("forget", session))
            except OSError:
                self.kill()

    def kill(self) -> None:
        with suppress(psutil.NoSuchProcess):
            self._handle.kill()
        self._process.join()
        self._connection.close()

    def _wait(self, time_limit: float | None, cancelled: Callable[[], bool]) -> None:
        deadline = time.monotonic() + (time_limit or math.inf)
        while not self._connection.poll(_WATCH_SECONDS):
            if cancelled():
                raise Stopped
            if time.monotonic() > deadline:
                raise TimedOut("It ran past its time limit.")
            if self._handle.memory_info().rss > self._memory_bytes:
                raise WorkerDied(
                    f"It needed more than a worker's {self._memory_bytes // MB} MB of memory. "
                    "Make the model smaller, or raise FOLDWISE_WORKER_MEMORY_MB."
                )
