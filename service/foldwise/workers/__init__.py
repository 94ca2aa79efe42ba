"""Worker processes that run fits, local or on Dask, behind `Pool` and `PoolSession`."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, Protocol, TypeVar

from foldwise.errors import Unavailable

Result = TypeVar("Result")


class WorkerDied(Unavailable):
    """The worker crashed, was killed or ran out of memory during the call."""


class TimedOut(Unavailable):
    """The call passed its time limit and was stopped."""


class Stopped(Unavailable):
    """The call was cancelled, or its session or pool was closed."""

    def __init__(self, detail: str = "The server is stopping. Try again.", field: None = None):
        super().__init__(detail, field)


class PoolSession(Protocol):
    """One job's use of the pool, and a value that each worker is sent at most once.

    It is safe to call from several threads. A future ends with the function's result or
    exception, or with `WorkerDied`, `TimedOut` or `Stopped`.
    """

    @property
    def width(self) -> int:
        """How many calls are worth having under way at once. At least 1, and may change."""

    @property
    def cores(self) -> int:
        """How many threads one call may use if it is this session's only call."""

    def submit(
        self, function: Callable[..., Result], *args: Any, time_limit: float | None = None
    ) -> Future[Result]:
        """Run `function(value, *args)` in a worker. The limit counts the time that it runs."""

    def cancel(self, future: Future[Any]) -> None:
        """Stop one call, even if it has started."""

    def close(self) -> None:
        """Stop every call, and let workers forget the value."""


class Pool(Protocol):
    """Workers that jobs share fairly."""

    @property
    def size(self) -> int:
        """How many workers there are."""

    @property
    def busy(self) -> int:
        """How many of them are in a call."""

    @property
    def deaths(self) -> int:
        """How many calls have lost their worker."""

    @property
    def trouble(self) -> str | None:
        """Why no work can run just now, with the fix. Jobs wait until it is None."""

    def session(self, value: Any) -> PoolSession:
        """Begin one job's use of the pool."""

    def close(self) -> None:
        """Stop every call, and the workers that are ours."""
