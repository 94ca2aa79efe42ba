"""Single calls on the pool, which are tried again if their worker dies."""

import threading
from collections.abc import Callable
from typing import Any, Generic

from foldwise.workers import PoolSession, Result, WorkerDied

_RETRIES = 2
_GRACE_SECONDS = 1.0  # about what a new worker spends on loading kernels


class Call(Generic[Result]):
    """One call of `function(value, *args)` in a worker, which starts at once."""

    def __init__(
        self,
        session: PoolSession,
        function: Callable[..., Result],
        *args: Any,
        time_limit: float | None,
    ) -> None:
        self._session = session
        self._start = lambda: session.submit(function, *args, time_limit=time_limit)
        self._future = self._start()

    @property
    def running(self) -> bool:
        """Whether it has yet to end."""
        return not self._future.done()

    def result(self) -> Result:
        """Wait for the function's result, or its exception."""
        for _ in range(_RETRIES):
            if not isinstance(self._future.exception(), WorkerDied):
                break
            self._future = self._start()
        return self._future.result()

    def abandon(self) -> None:
        """Stop it unless it ends soon. Stopping costs a warm worker, and the time to replace it."""
        timer = threading.Timer(_GRACE_SECONDS, self._session.cancel, [self._future])
        timer.daemon = True
        timer.start()
