"""Lets a request wait for a job to change, for `?wait=` and server-sent events."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress

from anyio import to_thread

from foldwise.schemas.jobs import Job

_POLL_SECONDS = 0.5  # for changes that another server makes


class JobWatcher:
    """Wakes the requests that wait on a job as soon as this server changes it."""

    def __init__(self) -> None:
        self._waiters: dict[str, set[asyncio.Event]] = defaultdict(set)
        self._loop: asyncio.AbstractEventLoop | None = None
        self._closed = False

    def changed(self, job_id: str) -> None:
        """Wake the requests that wait on this job. Any thread may call it."""
        if self._loop and job_id in self._waiters:
            with suppress(RuntimeError):  # the loop has closed
                self._loop.call_soon_threadsafe(self._wake, job_id)

    def close(self) -> None:
        """End every wait, so that the server can stop."""
        self._closed = True
        for job_id in list(self._waiters):
            self.changed(job_id)

    async def states(self, job_id: str, get: Callable[[str], Job]) -> AsyncGenerator[Job]:
        """The job now, and after each change, until it ends."""
        self._loop = asyncio.get_running_loop()
        woken, last = asyncio.Event(), None
        self._waiters[job_id].add(woken)
        try:
            while True:
                woken.clear()
                job = await to_thread.run_sync(get, job_id)
                if job != last:
                    yield (last := job)
                if job.ended or self._closed:
                    return
                with suppress(TimeoutError):
                    await asyncio.wait_for(woken.wait(), _POLL_SECONDS)
        finally:
            self._waiters[job_id].remove(woken)
            if not self._waiters[job_id]:
                del self._waiters[job_id]

    async def until_ended(self, job: Job, seconds: float, get: Callable[[str], Job]) -> Job:
        """The job when it ends, or as it is after `seconds`."""
        if seconds and not job.ended:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds), aclosing(self.states(job.id, get)) as states:
                    async for state in states:
                        job = state
        return job

    def _wake(self, job_id: str) -> None:
        for woken in self._waiters.get(job_id, ()):
            woken.set()
