"""Runs the work of requests that is too long for the event loop: reading, checking, reporting.

Such work waits until its memory is free, shares the interpreter with predictions, and stops at
its next `checkpoint` once its client has left or its time is up.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import TypeVar

from anyio import CapacityLimiter, to_thread
from starlette.requests import ClientDisconnect

from foldwise.api.caller import on_leaving
from foldwise.api.memory_budget import MemoryBudget
from foldwise.errors import Unavailable
from foldwise.interrupts import StopSignal
from foldwise.resources import usable_resources
from foldwise.settings import Settings

Result = TypeVar("Result")
Runner = Callable[[Callable[[], Result]], Awaitable[Result]]

_LEAST_BYTES = 256 * 1024
_THREADS = 64
_STARTING_AT_ONCE = 3
_QUICK_SECONDS = 0.25  # work that lasts longer is slow, and makes way for new work
_SLICE_SECONDS = 0.005
_LONGEST_PAUSE = 0.25
_POOL_GRACE_SECONDS = 2.0  # stopping a call costs a warm worker, so a short one may finish

_has_memory: ContextVar[bool] = ContextVar("has_memory", default=False)


class _PacedSignal(StopSignal):
    """A signal whose checkpoints also make work take turns.

    The event loop queues for the interpreter with every busy thread. So after each slice, work
    pauses for the slices of the others, and few are busy at once. New work ignores slow work.
    """

    def __init__(self, new: set[StopSignal], slow: set[StopSignal]) -> None:
        super().__init__()
        self._new, self._slow = new, slow
        self._slice_end = time.monotonic() + _SLICE_SECONDS

    def check(self) -> None:
        super().check()
        if time.monotonic() > self._slice_end:
            others = len(self._new) - 1 + (len(self._slow) if self in self._slow else 0)
            time.sleep(min(max(others, 0) * _SLICE_SECONDS, _LONGEST_PAUSE))
            self._slice_end = time.monotonic() + _SLICE_SECONDS


class HeavyWork:
    """Admits, runs and stops heavy work."""

    def __init__(self, settings: Settings) -> None:
        self.budget = MemoryBudget(usable_resources(settings).memory_bytes // 4)
        self.running = 0
        self._time_limit = settings.request_time_limit
        self._starting = asyncio.Semaphore(_STARTING_AT_ONCE)
        self._new: set[StopSignal] = set()
        self._slow: set[StopSignal] = set()
        # Neither kind can use up the threads of the other, nor those of quick requests.
        self._computing = CapacityLimiter(_THREADS)
        self._waiting_for_pool = CapacityLimiter(_THREADS)

    async def hold_memory(self, size: int) -> None:
        """Wait for `size` bytes, which then cover all of this request's work until it ends."""
        request = asyncio.current_task()
        if request and not _has_memory.get():
            await self._unless_left(self.budget.acquire(size))
            _has_memory.set(True)
            request.add_done_callback(lambda _: self.budget.release(size))

    async def compute(self, work: Callable[[], Result], memory: int) -> Result:
        """Run work that keeps a thread busy, and needs about `memory` bytes."""
        signal, loop = _PacedSignal(self._new, self._slow), asyncio.get_running_loop()

        def make_way() -> None:
            self._new.remove(signal)
            self._slow.add(signal)
            self._starting.release()

        async def run(watched: Callable[[], Result]) -> Result:
            await self._unless_left(self._starting.acquire())
            self._new.add(signal)
            timers = [
                loop.call_later(_QUICK_SECONDS, make_way),
                loop.call_later(self._time_limit, signal.stop, self._too_long()),
            ]
            try:
                return await to_thread.run_sync(watched, limiter=self._computing)
            finally:
                for timer in timers:
                    timer.cancel()
                if signal in self._new:
                    make_way()
                self._slow.remove(signal)

        return await self.run_with(run, work, memory, signal)

    async def wait_for_pool(self, work: Callable[[], Result], memory: int) -> Result:
        """Run work that mostly waits for the workers, whose calls have their own time limit."""

        def run(watched: Callable[[], Result]) -> Awaitable[Result]:
            limiter = self._waiting_for_pool
            return to_thread.run_sync(watched, limiter=limiter, abandon_on_cancel=True)

        return await self.run_with(run, work, memory, grace=_POOL_GRACE_SECONDS)

    async def run_with(
        self,
        run: Runner[Result],
        work: Callable[[], Result],
        memory: int,
        signal: StopSignal | None = None,
        grace: float = 0,
    ) -> Result:
        """Admit `work`, hand it to `run`, and stop it `grace` seconds after its client leaves."""
        stop, loop = signal or StopSignal(), asyncio.get_running_loop()

        def watched() -> Result:
            with stop.watching():
                return work()

        if size := 0 if _has_memory.get() else max(memory, _LEAST_BYTES):
            await self._unless_left(self.budget.acquire(size))
        self.running += 1
        try:
            with on_leaving(lambda: loop.call_later(grace, stop.stop, ClientDisconnect())):
                return await run(watched)
        except asyncio.CancelledError:
            stop.stop(Unavailable("The server is stopping. Send the request again."))
            raise
        finally:
            self.running -= 1
            self.budget.release(size)

    async def _unless_left(self, waiting: Awaitable[object]) -> None:
        try:
            async with asyncio.timeout(None) as patience:
                with on_leaving(lambda: patience.reschedule(0)):
                    await waiting
        except TimeoutError:
            raise ClientDisconnect from None

    def _too_long(self) -> Unavailable:
        return Unavailable(
            f"This request took more than {self._time_limit:g} seconds, and was stopped. Send a "
            "smaller table or grid, or raise FOLDWISE_REQUEST_TIME_LIMIT.",
            code="request_time_limit",
        )
