"""Lets requests wait for a job to change, for `?wait=` and server-sent events."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import contextmanager, suppress

from anyio import to_thread

from foldwise.api.caller import on_leaving
from foldwise.schemas.jobs import Job

_POLL_SECONDS = 0.5  # for changes that another server makes
# Reading a job and sending it both take time, so the more there are, the less often it is done.
_SECONDS_PER_JOB = 0.02
_SECONDS_PER_STREAM = 0.005

GetJob = Callable[[str], Job]


class _Watch:
    """One job that requests wait on. One task reads it for all of them."""

    def __init__(self) -> None:
        self.state: Job | Exception | None = None
        self.stale = asyncio.Event()
        self.streams: set[asyncio.Event] = set()  # woken by every reading
        self.waits: set[asyncio.Event] = set()  # woken by the last one
        self.reader: asyncio.Task[None] | None = None

    @property
    def job(self) -> Job | None:
        """The latest reading, or the error that it met."""
        if isinstance(self.state, Exception):
            raise self.state
        return self.state


class JobWatcher:
    """Wakes the requests that wait on a job as soon as this server changes it."""

    def __init__(self) -> None:
        self._watches: dict[str, _Watch] = {}
        self._loop: asyncio.AbstractEventLoop | None = None
        self._closed = False
        self.waiting = 0

    def changed(self, job_id: str) -> None:
        """Have this job read again, if anyone waits on it. Any thread may call it."""
        if self._loop and (watch := self._watches.get(job_id)):
            with suppress(RuntimeError):  # the loop has closed
                self._loop.call_soon_threadsafe(watch.stale.set)

    def close(self) -> None:
        """End every wait, so that the server can stop."""
        self._closed = True
        for job_id in list(self._watches):
            self.changed(job_id)

    async def states(self, job_id: str, get: GetJob) -> AsyncGenerator[Job]:
        """The job now, and after each change, until it ends or the client leaves."""
        woken, left, last = asyncio.Event(), asyncio.Event(), None

        def leave() -> None:
            left.set()
            woken.set()

        with (
            self._watching(job_id, get, woken, every_change=True) as watch,
            on_leaving(leave),
        ):
            while await woken.wait() and not left.is_set():
                woken.clear()
                is_last = self._watches.get(job_id) is not watch
                if (job := watch.job) and job != last:
                    yield (last := job)
                if is_last:
                    return

    async def until_ended(self, job: Job, seconds: float, get: GetJob) -> Job:
        """The job when it ends, or as it is after `seconds` or when the client leaves."""
        if not seconds or job.ended:
            return job
        woken = asyncio.Event()
        with self._watching(job.id, get, woken, every_change=False) as watch, on_leaving(woken.set):
            with suppress(TimeoutError):
                await asyncio.wait_for(woken.wait(), seconds)
            return watch.job or job

    @contextmanager
    def _watching(
        self, job_id: str, get: GetJob, woken: asyncio.Event, every_change: bool
    ) -> Iterator[_Watch]:
        self._loop = asyncio.get_running_loop()
        if (watch := self._watches.get(job_id)) is None:
            watch = self._watches[job_id] = _Watch()
            watch.reader = asyncio.create_task(self._read(job_id, get, watch))
        listeners = watch.streams if every_change else watch.waits
        listeners.add(woken)
        if every_change:
            watch.stale.set()
        self.waiting += 1
        try:
            yield watch
        finally:
            self.waiting -= 1
            listeners.remove(woken)

    async def _read(self, job_id: str, get: GetJob, watch: _Watch) -> None:
        try:
            while watch.streams or watch.waits:
                watch.stale.clear()
                watch.state = job = await to_thread.run_sync(get, job_id)
                if job.ended or self._closed:
                    break
                for woken in list(watch.streams):  # in turn, so that other requests pass between
                    woken.set()
                    await asyncio.sleep(_SECONDS_PER_STREAM)
                with suppress(TimeoutError):
                    poll = max(_POLL_SECONDS, _SECONDS_PER_JOB * len(self._watches))
                    await asyncio.wait_for(watch.stale.wait(), poll)
        except Exception as error:
            watch.state = error
        finally:
            del self._watches[job_id]
            for woken in watch.streams | watch.waits:
                woken.set()
