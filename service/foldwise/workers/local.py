"""A pool of warm local processes that can be killed one at a time."""

import itertools
import logging
import pickle
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

import joblib
import psutil

from foldwise.settings import MB, Settings
from foldwise.workers import Result, Stopped, WorkerDied
from foldwise.workers.process import WorkerProcess, preload

log = logging.getLogger(__name__)

# A job that has had no worker for this long gets a spare one, so that it need not wait for
# other jobs' long fits. Spares exist only while they are needed.
_STARVED_SECONDS = 0.5
_SPARES = 2


@dataclass(eq=False)
class _PendingCall:
    """A submitted call, which is waiting or running."""

    session: "LocalSession"
    function: Callable[..., Any]
    args: tuple[Any, ...]
    time_limit: float | None
    future: Future[Any] = field(default_factory=Future)
    queued_at: float = field(default_factory=time.monotonic)
    cancelled: bool = False


class LocalSession:
    """One job's `PoolSession` on the local pool. Its lists are guarded by the pool's lock."""

    def __init__(self, pool: "LocalPool", number: int, value: Any) -> None:
        self.number = number
        self.waiting: deque[_PendingCall] = deque()
        self.running: set[_PendingCall] = set()
        self.used_seconds = 0.0
        self._pool = pool
        self._value = value
        self._pickled: bytes | None = None
        self._pickling = threading.Lock()

    @property
    def width(self) -> int:
        return self._pool.size

    @property
    def cores(self) -> int:
        return max(1, self._pool.size // max(1, len(self._pool.sessions)))

    def submit(
        self, function: Callable[..., Result], *args: Any, time_limit: float | None = None
    ) -> Future[Result]:
        call = _PendingCall(self, function, args, time_limit)
        with self._pool.changed:
            if self.number in self._pool.sessions:
                self.waiting.append(call)
                self._pool.changed.notify_all()
            else:
                call.future.set_exception(Stopped())
        return call.future

    def cancel(self, future: Future[Any]) -> None:
        self._stop(lambda call: call.future is future)

    def close(self) -> None:
        with self._pool.changed:
            self._pool.sessions.pop(self.number, None)
            self._stop(lambda call: True)
            self._pool.changed.notify_all()

    def pickled(self) -> bytes:
        with self._pickling:
            self._pickled = self._pickled or pickle.dumps(self._value, protocol=5)
            return self._pickled

    def _stop(self, chosen: Callable[[_PendingCall], bool]) -> None:
        with self._pool.changed:
            for call in filter(chosen, self.running):
                call.cancelled = True
            for call in list(filter(chosen, self.waiting)):
                self.waiting.remove(call)
                call.future.set_exception(Stopped())


class LocalPool:
    """A `Pool` of processes on this machine. A thread feeds, watches and replaces each one."""

    trouble = None

    def __init__(self, settings: Settings) -> None:
        preload()
        self.size = settings.workers or joblib.cpu_count()
        self.deaths = 0
        self.sessions: dict[int, LocalSession] = {}
        self.changed = threading.Condition()
        self._memory_bytes = _worker_memory(settings, self.size)
        self._numbers = itertools.count()
        self._closed = False
        warm = [WorkerProcess(self._memory_bytes) for _ in range(self.size)]
        self._threads = [
            threading.Thread(target=self._feed, args=(process,), name="pool", daemon=True)
            for process in [*warm, *[None] * _SPARES]
        ]
        for thread in self._threads:
            thread.start()

    @property
    def busy(self) -> int:
        with self.changed:
            return sum(len(session.running) for session in self.sessions.values())

    def session(self, value: Any) -> LocalSession:
        session = LocalSession(self, next(self._numbers), value)
        with self.changed:
            # Starting level with the others keeps a newcomer from shutting them out.
            session.used_seconds = min((s.used_seconds for s in self.sessions.values()), default=0)
            if not self._closed:
                self.sessions[session.number] = session
        return session

    def close(self) -> None:
        with self.changed:
            self._closed = True
            for session in list(self.sessions.values()):
                session.close()
            self.changed.notify_all()
        for thread in self._threads:
            thread.join()

    def _feed(self, process: WorkerProcess | None) -> None:
        spare = process is None
        while not self._closed:
            call = self._next_call(spare, warm=process is not None)
            if process and (not process.alive or (spare and not call)):
                process.kill()
                process = None
            try:
                if not process and (call or not spare):
                    process = WorkerProcess(self._memory_bytes)
            except (OSError, EOFError, psutil.Error) as error:
                log.error("A worker could not be started: %s", error)
            if call:
                self._run(call, process)
                del call  # it holds its session's data
            if process:
                process.keep_only(self.sessions)
        if process:
            process.kill()

    def _next_call(self, spare: bool, warm: bool) -> _PendingCall | None:
        """The next call of the session that has had the least, or None after a short wait."""
        with self.changed:
            if not self._ready(spare, warm) and not self._closed:
                self.changed.wait(_STARVED_SECONDS / 2)
            ready = self._ready(spare, warm)
            if not ready:
                return None
            session = min(ready, key=lambda each: (len(each.running), each.used_seconds))
            call = session.waiting.popleft()
            session.running.add(call)
            return call

    def _ready(self, spare: bool, warm: bool) -> list[LocalSession]:
        ready = [session for session in self.sessions.values() if session.waiting]
        if not spare:
            return ready
        since = time.monotonic() - (0 if warm else _STARVED_SECONDS)
        return [s for s in ready if not s.running and s.waiting[0].queued_at <= since]

    def _run(self, call: _PendingCall, process: WorkerProcess | None) -> None:
        session, started = call.session, time.monotonic()
        result, error = None, None
        try:
            if process is None:
                raise WorkerDied("No worker process could be started; the server's log says why.")
            work = (call.function, call.args)
            result = process.call(
                session.number, session.pickled, work, call.time_limit, lambda: call.cancelled
            )
        except Exception as failure:
            error = failure
        with self.changed:
            session.running.remove(call)
            session.used_seconds += time.monotonic() - started
            self.deaths += isinstance(error, WorkerDied)
        if error:
            call.future.set_exception(error)
        else:
            call.future.set_result(result)


def _worker_memory(settings: Settings, workers: int) -> int:
    if settings.worker_memory_mb:
        return settings.worker_memory_mb * MB
    return max(2048 * MB, psutil.virtual_memory().total * 3 // 4 // workers)
