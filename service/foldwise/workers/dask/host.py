"""The inside of a Dask worker.

A thread cannot be stopped, so each of Dask's threads hands its call to a process of a local pool.
Cancelling, time and memory limits and thread counts then work as they do on the server, and a
worker with many threads does not fit under one interpreter lock.
"""

import multiprocessing
import os
import pickle
import threading
import time
from concurrent.futures import Future, wait
from contextlib import closing, suppress
from functools import cache
from typing import Any

from distributed import Status, Worker, get_client, get_worker, secede

from foldwise.engine.fast_paths import take_failures
from foldwise.errors import Unavailable
from foldwise.settings import MB, Settings
from foldwise.workers import PoolSession
from foldwise.workers.dask import wire
from foldwise.workers.fork_server import preload
from foldwise.workers.local import LocalPool

_WATCH_SECONDS = 0.25
_TIDY_SECONDS = 1.0
_starting = threading.Lock()

# Dask sets this for its workers. Fitting processes that inherited it would return each large
# array's memory to the system, and fault it in again for the next.
os.environ.pop("MALLOC_TRIM_THRESHOLD_", None)


def greet() -> dict[str, str]:
    """Begin to load the libraries, so that the first call need not, and give their versions."""
    preload()
    return wire.versions()


def run(name: str, servers: dict[str, str], call: bytes, time_limit: float | None) -> bytes:
    """The pickled result and error of one call, and the fast paths that have failed here.

    Only the cluster's own faults are raised.
    """
    reply = _reply(name, servers, call, time_limit)
    return wire.dumps((wire.Deferred(pickle.loads, reply), take_failures()))


def _reply(name: str, servers: dict[str, str], call: bytes, time_limit: float | None) -> bytes:
    worker = get_worker()
    if reason := wire.mismatch(worker.address, wire.versions(), servers):
        return wire.dumps((None, Unavailable(reason)))
    with _starting:
        host = _host_of(worker)
    session = host.session(name)
    future = session.submit(wire.apply, call, time_limit=time_limit)
    _attend(worker, name, session, future)
    error = future.exception()
    return wire.dumps((None, error)) if error else future.result()


def _attend(worker: Worker, name: str, session: PoolSession, future: Future[bytes]) -> None:
    """Wait for a call, stop it if Dask no longer wants it, and let small jobs pass it."""
    task = worker.state.tasks[worker.get_current_task()]
    has_slot = True
    while not wait([future], _WATCH_SECONDS).done:
        if task.state == "cancelled":
            session.cancel(future)
        elif has_slot and _small_job_waits(worker, name):
            secede()
            has_slot = False


def _small_job_waits(worker: Worker, name: str) -> bool:
    # A worker holds priorities negated, so that the least comes first.
    urgent = [
        str(task.key[0])
        for task in list(worker.state.tasks.values())
        if task.state == "ready" and task.priority and task.priority[0] == -wire.URGENT
        if isinstance(task.key, tuple)
    ]
    return any(group.startswith(wire.PREFIX) and not name.startswith(group) for group in urgent)


class _Host:
    """One Dask worker's fitting processes, and the values that it has fetched."""

    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._client = get_client()
        self._sessions: dict[str, PoolSession] = {}
        self._fetching: dict[str, Any] = {}
        # A nanny marks its worker as a daemon, which may have no children. Ours end with it.
        multiprocessing.current_process().daemon = False
        self._pool = LocalPool(_settings(worker))
        threading.Thread(target=self._tidy, name="foldwise", daemon=True).start()

    def session(self, name: str) -> PoolSession:
        """The session of this name. The first call that needs its value fetches it."""
        with self._fetching.setdefault(name, threading.Lock()):
            if name not in self._sessions:
                pickled = self._client.get_dataset(name)
                self._sessions[name] = self._pool.session(wire.Deferred(pickle.loads, pickled))
            return self._sessions[name]

    def _tidy(self) -> None:
        with closing(self._pool):
            while self._worker.status not in (Status.closing, Status.closed, Status.failed):
                time.sleep(_TIDY_SECONDS)
                with suppress(Exception):  # a worker that has lost its scheduler soon closes
                    self._forget_withdrawn()

    def _forget_withdrawn(self) -> None:
        if held := set(self._sessions):
            for name in held.difference(self._client.list_datasets(callback_timeout=5)):
                self._sessions.pop(name).close()
                del self._fetching[name]


_host_of = cache(_Host)


def _settings(worker: Worker) -> Settings:
    """A process for each thread, which share the worker's memory limit unless told otherwise."""
    threads = worker.state.nthreads
    part = (worker.memory_manager.memory_limit or 0) // threads // MB
    return Settings(workers=threads, worker_memory_mb=Settings().worker_memory_mb or part or None)
