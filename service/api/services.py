"""The long-lived parts of one server, wired together."""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from importlib.util import find_spec
from typing import Annotated, Any, TypeVar

from anyio import CapacityLimiter, to_thread
from fastapi import Depends, Request

from service.api.access import Access
from service.api.metrics import Metrics
from service.api.waiting import Waiting
from service.errors import Unavailable
from service.jobs.desk import Desk
from service.jobs.extras import Extras
from service.jobs.library import Library
from service.jobs.outage import Chore
from service.jobs.pools import Pool
from service.jobs.pools.local import LocalPool
from service.jobs.registry import Registry
from service.settings import Settings
from service.store import revision
from service.store.migrate import open_database

Result = TypeVar("Result")

_WATCH_SECONDS = 0.4


class Services:
    """Making one opens the database, starts the workers and begins to run jobs."""

    def __init__(self, settings: Settings, pool: Pool | None = None) -> None:
        self.settings = settings
        self.waiting = Waiting()
        # Slow work has threads of its own, so that it cannot use up those of quick requests.
        self._reading = CapacityLimiter(4)
        self._on_pool = CapacityLimiter(64)
        with ExitStack() as stack:
            self.db = open_database(settings.db)
            stack.callback(self.db.close)
            seen = revision.current(self.db)
            self.access = Access(self.db, settings)
            self.library = Library(self.db, settings)
            self.pool = open_pool(settings) if pool is None else pool
            stack.callback(self.pool.close)
            self.metrics = Metrics(self.db, self.pool)
            self.extras = Extras(self.db, settings, self.library, self.pool)
            self.registry = Registry(self.db, settings, self.extras)
            stack.callback(self.registry.close)
            self.desk = Desk(self.db, settings, self.library, self.pool, self.waiting.changed)
            stack.callback(self.desk.close)
            self._closing = threading.Event()
            stack.callback(self._closing.set)
            threading.Thread(target=self._watch, args=(seen,), name="watch", daemon=True).start()
            self.close = stack.pop_all().close

    async def reading(self, function: Callable[..., Result], *args: Any) -> Result:
        """Run something that holds a whole table in memory, a few at a time."""
        return await to_thread.run_sync(function, *args, limiter=self._reading)

    async def on_pool(self, function: Callable[..., Result], *args: Any) -> Result:
        """Run something that waits for the workers."""
        return await to_thread.run_sync(
            function, *args, limiter=self._on_pool, abandon_on_cancel=True
        )

    def _watch(self, seen: int) -> None:
        """Follow what other servers and `foldwise keys` change."""
        following = Chore("Following changes to keys and models")
        while not self._closing.wait(_WATCH_SECONDS):
            with following.attempt():
                if (number := revision.current(self.db)) != seen:
                    self.access.reload()
                    self.registry.invalidate()
                    seen = number


def open_pool(settings: Settings) -> Pool:
    """Start the local workers, or reach for Dask's."""
    if not settings.dask:
        return LocalPool(settings)
    if not find_spec("distributed"):
        raise Unavailable("--dask needs Foldwise's `dask` extra. Install it, or leave --dask out.")
    from service.jobs.pools.dask.pool import DaskPool

    return DaskPool(settings.dask)


async def _of_app(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


Wired = Annotated[Services, Depends(_of_app)]
"""The type of a route's parameter that receives the server's `Services`."""
