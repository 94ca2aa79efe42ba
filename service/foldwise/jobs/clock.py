"""The clock that a job's time limit and its scheduling follow."""

import time
from collections.abc import Collection
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any


class Clock:
    """Real time. Tests give a job a simulated clock in its place."""

    def now(self) -> float:
        """Seconds since an arbitrary moment."""
        return time.monotonic()

    def wait(self, futures: Collection[Future[Any]], seconds: float) -> Collection[Future[Any]]:
        """The futures that are done, as soon as one is or after `seconds`."""
        return wait(futures, seconds, FIRST_COMPLETED).done
