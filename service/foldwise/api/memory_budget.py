"""The memory that requests may hold at once, and the queue for it."""

import asyncio
from typing import NamedTuple


class _Waiter(NamedTuple):
    """A request for memory, and the future that grants it."""

    size: int
    granted: asyncio.Future[None]


class MemoryBudget:
    """Grants memory, by estimate. Use it only on the event loop.

    Large requests go in their order of arrival, and one that needs more than there is goes alone.
    Small ones have an eighth of the budget to themselves, so that they never wait for large ones.
    """

    def __init__(self, total: int) -> None:
        self._largest_small = total // 32
        self._room = {True: total // 8, False: total - total // 8}  # by whether they are small
        self._held = {True: 0, False: 0}
        self._queues: dict[bool, list[_Waiter]] = {True: [], False: []}

    @property
    def held(self) -> int:
        """The bytes that are granted now."""
        return sum(self._held.values())

    @property
    def waiting(self) -> int:
        """How many requests wait for memory."""
        return sum(map(len, self._queues.values()))

    async def acquire(self, size: int) -> None:
        """Wait until `size` bytes are free, and hold them."""
        small = size <= self._largest_small
        waiter = _Waiter(size, asyncio.get_running_loop().create_future())
        self._queues[small].append(waiter)
        self._grant(small)
        try:
            await asyncio.shield(waiter.granted)
        except asyncio.CancelledError:
            if waiter.granted.done():
                self.release(size)
            else:
                self._queues[small].remove(waiter)
                self._grant(small)
            raise

    def release(self, size: int) -> None:
        """Give back what `acquire` granted."""
        small = size <= self._largest_small
        self._held[small] -= size
        self._grant(small)

    def _grant(self, small: bool) -> None:
        queue = self._queues[small]
        while queue and (
            not self._held[small] or self._held[small] + queue[0].size <= self._room[small]
        ):
            waiter = queue.pop(0)
            self._held[small] += waiter.size
            waiter.granted.set_result(None)
