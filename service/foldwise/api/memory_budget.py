"""The memory that requests may hold at once, and the queue for it."""

import asyncio
import math
from dataclasses import dataclass, field
from typing import NamedTuple


class _Waiter(NamedTuple):
    """A request for memory, and the future that grants it."""

    size: int
    granted: asyncio.Future[None]


@dataclass
class _SizeClass:
    """The part of the budget that is kept for requests of up to `largest` bytes."""

    largest: float
    room: float
    held: int = 0
    queue: list[_Waiter] = field(default_factory=list)

    def grant(self) -> None:
        """In order of arrival. One that needs more than all the room goes alone."""
        while self.queue and (not self.held or self.held + self.queue[0].size <= self.room):
            waiter = self.queue.pop(0)
            self.held += waiter.size
            waiter.granted.set_result(None)


class MemoryBudget:
    """Grants memory, by estimate. Use it only on the event loop.

    Small, middling and large requests each have their own part, so none waits for larger ones.
    """

    def __init__(self, total: int) -> None:
        self._classes = [
            _SizeClass(total / 1024, total / 16),
            _SizeClass(total / 32, total * 3 / 16),
            _SizeClass(math.inf, total * 3 / 4),
        ]

    @property
    def held(self) -> int:
        """The bytes that are granted now."""
        return sum(each.held for each in self._classes)

    @property
    def waiting(self) -> int:
        """How many requests wait for memory."""
        return sum(len(each.queue) for each in self._classes)

    async def acquire(self, size: int) -> None:
        """Wait until `size` bytes are free, and hold them."""
        own, waiter = self._class(size), _Waiter(size, asyncio.get_running_loop().create_future())
        own.queue.append(waiter)
        own.grant()
        try:
            await asyncio.shield(waiter.granted)
        except asyncio.CancelledError:
            if waiter.granted.done():
                own.held -= size
            else:
                own.queue.remove(waiter)
            own.grant()
            raise

    def release(self, size: int) -> None:
        """Give back what `acquire` granted."""
        own = self._class(size)
        own.held -= size
        own.grant()

    def _class(self, size: int) -> _SizeClass:
        return next(each for each in self._classes if size <= each.largest)
