"""A pool whose workers are those of a Dask cluster."""

import asyncio
import itertools
import pickle
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from secrets import token_hex
from typing import Any

from distributed import Client, KilledWorker
from distributed.comm import get_address_host_port

from foldwise.engine.fast_paths import add_failures
from foldwise.errors import Invalid, Unavailable
from foldwise.workers import Result, Stopped, WorkerDied
from foldwise.workers.dask import host, wire
from foldwise.workers.dask.link import Link

# A job's calls go before others' until it has had this much of the workers' time.
_SMALL_JOB_SECONDS = 10.0


class DaskSession:
    """A `PoolSession` whose value the scheduler holds, for workers to fetch."""

    def __init__(self, pool: "DaskPool", value: Any) -> None:
        self.calls: dict[Future[Any], asyncio.Task[Any]] = {}
        self._pool = pool
        self._name = pool.link.session_name(token_hex(8))
        self._numbers = itertools.count()
        self._used_seconds = 0.0
        self._ended: Unavailable | None = None
        self._published = pool.start(self._publish(wire.packed(value)))

    @property
    def width(self) -> int:
        # One call waits behind each that runs, so that no worker idles through a round trip.
        return max(1, 2 * self._pool.size)

    @property
    def cores(self) -> int:
        # A lone call leaves the other workers of its machine idle, and Dask picks the machine.
        least = min(self._pool.link.threads.values(), default=1)
        return max(1, least // max(1, len(self._pool.sessions)))

    def submit(
        self, function: Callable[..., Result], *args: Any, time_limit: float | None = None
    ) -> Future[Result]:
        call = wire.dumps((function, args))
        task = wire.dumps(wire.Deferred(host.run, self._name, wire.versions(), call, time_limit))
        future: Future[Result] = Future()
        self._pool.soon(self._begin, future, task)
        return future

    def cancel(self, future: Future[Any]) -> None:
        self._pool.soon(self._stop, future, Stopped())

    def close(self) -> None:
        self._pool.soon(self.end, Stopped())

    def end(self, why: Unavailable) -> None:
        """Fail every call, now and later. Like all below, it runs on the pool's loop."""
        if not self._ended:
            self._ended = why
            self._pool.sessions.discard(self)
            for future in list(self.calls):
                self._stop(future, why)
            self._pool.start(self._withdraw())

    async def _publish(self, pickled: bytes) -> Client:
        if not (client := self._pool.link.client):
            raise ConnectionError("there is no connection")
        await client.publish_dataset(pickled, name=self._name)
        return client

    async def _withdraw(self) -> None:
        with suppress(Exception):  # with its connection gone, the value is an orphan
            client = await asyncio.wrap_future(self._published)
            await client.unpublish_dataset(self._name)

    def _begin(self, future: Future[Any], task: bytes) -> None:
        if self._ended:
            future.set_exception(self._ended)
        else:
            self.calls[future] = asyncio.create_task(self._call(future, task))

    def _stop(self, future: Future[Any], why: Unavailable) -> None:
        if waiting := self.calls.pop(future, None):
            waiting.cancel()
            future.set_exception(why)

    async def _call(self, future: Future[Any], task: bytes) -> None:
        try:
            (result, error), failures = pickle.loads(await self._through_dask(task))
            add_failures(failures)
        except KilledWorker:
            result, error = None, WorkerDied("Each Dask worker that ran it died.")
        except Exception as fault:
            result, error = None, self._pool.outage(fault)
        self._pool.deaths += isinstance(error, WorkerDied)
        if not self.calls.pop(future, None):
            return
        if error:
            future.set_exception(error)
        else:
            future.set_result(result)

    async def _through_dask(self, task: bytes) -> bytes:
        client = await asyncio.shield(asyncio.wrap_future(self._published))
        started = time.monotonic()
        remote = client.submit(
            pickle.loads,
            task,
            key=(self._name.partition("@")[0], next(self._numbers)),
            priority=wire.URGENT if self._used_seconds < _SMALL_JOB_SECONDS else 0,
            fifo_timeout=0,
        )
        try:
            reply: bytes = await remote
            return reply
        finally:
            remote.release()  # which cancels it, if it has not ended
            self._used_seconds += time.monotonic() - started


class DaskPool:
    """A `Pool` on a Dask cluster. It starts whether or not the scheduler can be reached.

    When the scheduler is lost, calls end with a plain `Unavailable`, and their jobs resume from
    their stored cells once it is back.
    """

    def __init__(self, address: str) -> None:
        _check_address(address)
        self.deaths = 0
        self.sessions: set[DaskSession] = set()
        self.link = Link(address, lambda why: self._end_all(Unavailable(why)))
        self._closed = False
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, name="dask", daemon=True).start()
        self._keeping = self.start(self.link.keep())

    @property
    def size(self) -> int:
        return self.link.threads.total()

    @property
    def busy(self) -> int:
        return min(self.size, sum(len(session.calls) for session in list(self.sessions)))

    @property
    def trouble(self) -> str | None:
        return self.link.trouble

    def session(self, value: Any) -> DaskSession:
        session = DaskSession(self, value)
        self.soon(self._admit, session)
        return session

    def close(self) -> None:
        """The loop goes on, idle, so that a late call is still answered with `Stopped`."""
        self.start(self._close()).result()

    def start(self, coroutine: Coroutine[Any, Any, Result]) -> Future[Result]:
        """Run a coroutine on the loop that all of Dask's objects belong to."""
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop)

    def soon(self, function: Callable[..., None], *args: Any) -> None:
        """Run a function on that loop, after those given before."""
        self._loop.call_soon_threadsafe(function, *args)

    def outage(self, fault: Exception) -> Unavailable:
        """The error of a call that the cluster, and not its own function, made fail."""
        return Unavailable(
            self.trouble
            or f"The Dask cluster could not run a call ({type(fault).__name__}: {fault}). "
            "The logs of its scheduler and workers say more."
        )

    def _admit(self, session: DaskSession) -> None:
        self.sessions.add(session)
        if self._closed:
            session.end(Stopped())

    def _end_all(self, why: Unavailable) -> None:
        for session in list(self.sessions):
            session.end(why)

    async def _close(self) -> None:
        self._closed = True
        self._end_all(Stopped())
        await asyncio.sleep(0.1)  # for the values to be withdrawn
        self._keeping.cancel()
        if others := asyncio.all_tasks() - {asyncio.current_task()}:
            await asyncio.wait(others, timeout=2)


def _check_address(address: str) -> None:
    try:
        get_address_host_port(address)
    except (ValueError, NotImplementedError):
        raise Invalid(
            f"{address!r} is not the address of a Dask scheduler. Give one like tcp://HOST:8786."
        ) from None
