"""Whose call runs next on the local pool, and whose is paused to let it.

Nothing tells how long a fit will take, so the session that has had the least time goes first. A
small job then ends before it has had as much as the long ones, however many of those there are.
"""

from collections import deque
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

# Time used counts half as much after this long, so that no session waits for ever.
_HALF_LIFE_SECONDS = 60.0
# The newest session need not queue behind a burst of others that have had no time either.
_HEAD_START_SECONDS = 1.5
# A batch of quick fits ends sooner than this, and waiting for it saves starting a process.
_PAUSE_AFTER_SECONDS = 0.3
_REBALANCE_AFTER_SECONDS = 2.0


@dataclass(eq=False)
class LocalCall:
    """A submitted call, which is waiting, running or paused."""

    queue: "CallQueue"
    work: tuple[Callable[..., Any], tuple[Any, ...]]
    time_limit: float | None
    future: Future[Any] = field(default_factory=Future)
    seconds: float = 0.0  # that it has run, without its pauses
    paused: bool = False
    error: Exception | None = None  # why its process is to be killed
    grown_bytes: int = 0  # how much memory its process has taken since it began
    on_reserve: bool = False  # it holds memory that is kept for small jobs


@dataclass(eq=False)
class CallQueue:
    """One session's calls, and the time and memory that they have used."""

    number: int
    pickled_value: Callable[[], bytes]
    waiting: deque[LocalCall] = field(default_factory=deque)
    started: list[LocalCall] = field(default_factory=list)
    recent_seconds: float = 0.0
    call_bytes: int = 0  # the most that a call is known to need
    is_long: bool = False  # one of its calls was too long for the reserve

    @property
    def running(self) -> int:
        """How many of its calls have a core."""
        return sum(not call.paused for call in self.started)

    @property
    def paused(self) -> LocalCall | None:
        """The paused call that has come furthest."""
        return next((call for call in self.started if call.paused), None)


def charge(queues: Iterable[CallQueue], seconds: float) -> None:
    """Account for time that has passed."""
    decay = 0.5 ** (seconds / _HALF_LIFE_SECONDS)
    for queue in queues:
        queue.recent_seconds = queue.recent_seconds * decay + seconds * queue.running


class Turns:
    """The order of the open sessions at one moment."""

    def __init__(self, queues: Collection[CallQueue]) -> None:
        self._queues = queues
        self.newest = max(queues, key=lambda queue: queue.number, default=None)

    def wanting(self) -> list[CallQueue]:
        """The sessions that could use a core, the most deserving first."""
        wanting = (queue for queue in self._queues if queue.waiting or queue.paused)
        return sorted(wanting, key=lambda queue: (queue.running, self._used(queue), -queue.number))

    def to_pause(self, wanting: CallQueue, running: Iterable[LocalCall]) -> LocalCall | None:
        """The call that should give its core to this session, if any should."""
        return max(
            (call for call in running if self._gives_way(call, wanting)),
            key=lambda call: (call.queue.running, self._used(call.queue), -call.seconds),
            default=None,
        )

    def _gives_way(self, call: LocalCall, wanting: CallQueue) -> bool:
        has_more_cores = call.queue.running > wanting.running + 1
        if wanting.running:
            return has_more_cores and call.seconds >= _REBALANCE_AFTER_SECONDS
        # The margin makes turns longer as sessions grow older.
        margin = _PAUSE_AFTER_SECONDS + wanting.recent_seconds / 4
        had_more_time = self._used(call.queue) > self._used(wanting) + margin
        return (has_more_cores or had_more_time) and call.seconds >= _PAUSE_AFTER_SECONDS

    def _used(self, queue: CallQueue) -> float:
        return queue.recent_seconds - (_HEAD_START_SECONDS if queue is self.newest else 0)
