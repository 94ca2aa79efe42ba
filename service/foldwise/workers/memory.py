"""How much memory the local workers may use, together and each alone."""

from collections.abc import Collection, Iterable

import psutil

from foldwise.resources import Resources
from foldwise.settings import MB, Settings
from foldwise.workers import WorkerDied
from foldwise.workers.process import PROCESS_BYTES, WorkerProcess
from foldwise.workers.turns import LocalCall

LEAST_CALL_BYTES = 64 * MB
"""What a call is taken to need until one of its session has needed more."""

# Kubernetes kills a whole container that passes its limit, so leave time to notice and act.
_USABLE_SHARE = 0.9
_FASTEST_GROWTH = 4096 * MB  # in a second, for one process
_WATCH_SECONDS = (0.005, 0.05)
_SMALLEST_WORKER_BYTES = 384 * MB


def default_workers(resources: Resources) -> int:
    """One for each core, unless the memory is too little for so many."""
    return max(1, min(resources.cores, resources.memory_bytes // _SMALLEST_WORKER_BYTES))


class WorkerMemory:
    """What the server and the fork server leave for the workers, and what these have taken."""

    def __init__(self, settings: Settings, resources: Resources, workers: int) -> None:
        self._whole, self._workers = resources.memory_bytes, workers
        self._server = psutil.Process()
        share = max(2048 * MB, self._whole * 3 // 4 // workers)
        self.worker_bytes = settings.worker_memory_mb * MB if settings.worker_memory_mb else share
        self.total_bytes = self.free_bytes = self._whole // 4

    @property
    def reserve_bytes(self) -> int:
        """Paused fits must leave this much, so that a small job can still start."""
        return min(256 * MB, self.total_bytes // 4)

    @property
    def watch_seconds(self) -> float:
        """How soon to measure again: before the workers could take all that is free."""
        shortest, longest = _WATCH_SECONDS
        return min(max(self.free_bytes / _FASTEST_GROWTH / self._workers, shortest), longest)

    def measure(self, processes: Collection[WorkerProcess]) -> None:
        """Read the memory of the server and of its workers."""
        for process in processes:
            process.measure()
        shared = max((process.shared_bytes for process in processes), default=0)
        left = int(_USABLE_SHARE * self._whole) - self._server.memory_info().rss - shared
        # A server that is briefly very large is no reason to fail every fit.
        self.total_bytes = max(left, self._whole // 8)
        self.free_bytes = self.total_bytes - sum(process.own_bytes for process in processes)

    def room(self, started: Iterable[LocalCall], unborn: int) -> int:
        """What will be free once these calls have grown, and `unborn` processes have started."""
        to_come = (max(0, expected_bytes(call) - call.grown_bytes) for call in started)
        return self.free_bytes - sum(to_come) - unborn * PROCESS_BYTES

    def past_worker_limit(self) -> WorkerDied:
        """The error of a call whose process passed `worker_bytes`."""
        return WorkerDied(
            f"It needed more than a worker's {self.worker_bytes // MB} MB of memory. "
            "Make the model smaller, or raise FOLDWISE_WORKER_MEMORY_MB."
        )

    def past_total(self) -> WorkerDied:
        """The error of a call that was too large even with no other beside it."""
        return WorkerDied(
            f"It needed more than the {self.total_bytes // MB} MB of memory that are left for all "
            f"the workers, out of {self._whole // MB} MB. Make the model smaller, or give the "
            "server more memory (its container's limit, or FOLDWISE_MEMORY_MB)."
        )


def expected_bytes(call: LocalCall) -> int:
    """How much a call is likely to add to its process."""
    return max(call.queue.call_bytes, LEAST_CALL_BYTES)
