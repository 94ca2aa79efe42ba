"""The server's handle on one local worker process."""

import multiprocessing
from collections.abc import Callable, Container
from contextlib import suppress
from typing import Any

import psutil

from foldwise.engine.fast_paths import add_failures
from foldwise.settings import MB
from foldwise.workers import WorkerDied, worker

PROCESS_BYTES = 32 * MB
"""About how much of the fork server's memory a worker copies by writing to it."""

_WATCH_SECONDS = 0.25
_context = multiprocessing.get_context("forkserver")


class WorkerProcess:
    """One worker process. One thread makes its calls; any may measure, pause or kill it."""

    def __init__(self) -> None:
        self.kept: set[int] = set()  # the sessions whose values it holds
        self.killed = False
        self._paused = False
        self._connection, theirs = _context.Pipe()
        # Not a daemon, because joblib refuses to use threads inside one.
        self._process = _context.Process(target=worker.serve, args=(theirs,), name="worker")
        self._process.start()
        theirs.close()
        # multiprocessing takes a worker for dead once the fork server is, and will not signal it.
        self._handle = psutil.Process(self._process.pid)
        self.shared_bytes = self.resident_bytes = self._handle.memory_info().rss

    @property
    def alive(self) -> bool:
        """An idle worker says nothing, so anything to read is the end of its pipe."""
        return not self.killed and not self._connection.poll()

    @property
    def own_bytes(self) -> int:
        """Its memory when last measured, less what it shares with the fork server."""
        return 0 if self.killed else max(0, self.resident_bytes - self.shared_bytes) + PROCESS_BYTES

    def call(
        self,
        session: int,
        pickled_value: Callable[[], bytes],
        call: tuple[Callable[..., Any], tuple[Any, ...]],
    ) -> Any:
        """The function's result or its exception."""
        try:
            if session not in self.kept:
                payload = pickled_value()
                self._connection.send(("keep", session))
                self._connection.send_bytes(payload)
                self.kept.add(session)
            self._connection.send(("call", session, *call))
            while not self._connection.poll(_WATCH_SECONDS):
                if self.killed:  # a child of its own may be keeping the pipe open
                    raise EOFError
            result, error, failures = self._connection.recv()
        except (EOFError, OSError):
            self.close()
            raise WorkerDied(
                f"Its worker process died (exit code {self._process.exitcode}). "
                "It may have crashed or run out of memory."
            ) from None
        add_failures(failures)
        if error:
            raise error
        return result

    def keep_only(self, sessions: Container[int]) -> None:
        """Free the values of the other sessions."""
        for session in [session for session in self.kept if session not in sessions]:
            self.kept.remove(session)
            try:
                self._connection.send(("forget", session))
            except OSError:
                self.kill()

    def measure(self) -> None:
        """Update `resident_bytes`."""
        try:
            self.resident_bytes = self._handle.memory_info().rss
        except psutil.Error:
            self.kill()

    def set_paused(self, paused: bool) -> None:
        """Take it off the processor with all its work intact, or let it go on."""
        if paused != self._paused:
            self._paused = paused
            with suppress(psutil.NoSuchProcess):
                self._handle.suspend() if paused else self._handle.resume()

    def kill(self) -> None:
        """End it, and with that any call that is under way."""
        self.killed = True
        with suppress(psutil.NoSuchProcess):
            self._handle.kill()

    def close(self) -> None:
        """Kill it and wait for that. Only the thread that makes its calls may."""
        self.kill()
        self._process.join()
        self._connection.close()
