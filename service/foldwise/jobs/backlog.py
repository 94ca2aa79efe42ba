"""The order in which a round's fits are handed to workers, and the size of each batch."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

BATCH_SECONDS = 0.2
"""How long one call to a worker should last: brief enough for progress and for fairness."""


class Unit(NamedTuple):
    """Candidates that run together on one split, by their positions in the round."""

    split: int
    candidates: tuple[int, ...]


@dataclass(eq=False)
class Lane:
    """One chain of calls, which the pool tends to run on one worker."""

    split: int | None = None
    stay_seconds: float = 0.0
    batch_size: int = 1


class Backlog:
    """The units of a round that no worker has been given yet.

    A lane stays on one split, whose preprocessing its worker holds. After `stay_seconds` it
    moves to the split that is furthest behind, so that candidates complete as the search goes
    and not all at its end.
    """

    def __init__(self, units: Iterable[Unit], stay_seconds: float) -> None:
        self._queues: dict[int, deque[Unit]] = {}
        for unit in units:
            self._queues.setdefault(unit.split, deque()).append(unit)
        self._size = sum(map(len, self._queues.values()))
        self.stay_seconds = stay_seconds
        self._turns = deque(self._queues)
        self._done, self._seconds = 0, 0.0

    def __len__(self) -> int:
        return self._size

    @property
    def seconds_per_unit(self) -> float | None:
        """The mean of the units that have been reported, if any have."""
        return self._seconds / self._done if self._done else None

    def take(self, lane: Lane, lanes: int) -> list[Unit]:
        """The lane's next batch. Batches shrink toward the end, so that lanes finish together."""
        if lane.stay_seconds >= self.stay_seconds:
            self._move(lane)
        count = min(lane.batch_size, max(1, self._size // (lanes + 1)), self._size)
        return [self._next(lane) for _ in range(count)]

    def report(self, lane: Lane, units: int, seconds: float) -> None:
        """Size the lane's next batch from how long this one took."""
        self._done, self._seconds = self._done + units, self._seconds + seconds
        lane.stay_seconds += seconds
        fitting = int(units * BATCH_SECONDS / max(seconds, 1e-6))
        lane.batch_size = max(1, min(fitting, 8 * lane.batch_size))

    def put_back(self, units: list[Unit]) -> None:
        """Return units to the front of their splits."""
        for unit in reversed(units):
            if unit.split not in self._queues:
                self._turns.appendleft(unit.split)
            self._queues.setdefault(unit.split, deque()).appendleft(unit)
        self._size += len(units)

    def _next(self, lane: Lane) -> Unit:
        if lane.split not in self._queues:
            self._move(lane)
        assert lane.split is not None
        queue = self._queues[lane.split]
        if len(queue) == 1:
            del self._queues[lane.split]
        self._size -= 1
        return queue.popleft()

    def _move(self, lane: Lane) -> None:
        while self._turns[0] not in self._queues:
            self._turns.popleft()
        lane.split, lane.stay_seconds = self._turns[0], 0.0
        self._turns.rotate(-1)
