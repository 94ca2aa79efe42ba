"""The long-lived parts of one server, which routes receive as a dependency."""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from typing import Annotated, Any, TypeVar

from anyio import CapacityLimiter, to_thread
from fastapi import Depends, Request

from foldwise.api.access import Access
from foldwise.api.job_watcher import JobWatcher
from foldwise.api.metrics import Metrics
from foldwise.jobs.artifacts import JobArtifacts
from foldwise.jobs.datasets import Datasets
from foldwise.jobs.runner import JobRunner
from foldwise.jobs.service import JobService
from foldwise.jobs.transient_errors import RepeatedTask
from foldwise.models.cache import ModelCache
from foldwise.settings import Settings
from foldwise.store import revision
from foldwise.store.migrate import open_database
from foldwise.workers.opening import on_demand, open_pool

Result = TypeVar("Result")

_WATCH_SECONDS = 0.4


class Services:
    """A server's database, worker pool, job runner and model cache.

    Making one opens the database, starts the workers and begins to run jobs. An `embedded` one
    serves a single CLI command: it starts workers only to fit, and runs no other queued job.
    """

    def __init__(self, settings: Settings, embedded: bool = False) -> None:
        self.settings = settings
        self.job_watcher = JobWatcher()
        # Slow work has threads of its own, so that it cannot use up those of quick requests.
        self._reading = CapacityLimiter(4)
        self._on_pool = CapacityLimiter(64)
        with ExitStack() as stack:
            self.db = open_database(settings.db)
            stack.callback(self.db.close)
            seen = revision.current(self.db)
            self.access = Access(self.db, settings)
            self.datasets = Datasets(self.db, settings)
            self.pool = on_demand(settings) if embedded else open_pool(settings)
            stack.callback(self.pool.close)
            self.metrics = Metrics(self.db, self.pool)
            self.artifacts = JobArtifacts(self.db, settings, self.datasets, self.pool)
            self.model_cache = ModelCache(self.db, settings, self.artifacts.refit)
            stack.callback(self.model_cache.close)
            parts = (self.db, settings, self.datasets, self.pool)
            self.runner = JobRunner(*parts, self.job_watcher.changed, embedded)
            stack.callback(self.runner.close)
            self.jobs = JobService(*parts, self.runner)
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
        following = RepeatedTask("Following changes to keys and models")
        while not self._closing.wait(_WATCH_SECONDS):
            with following.attempt():
                if (number := revision.current(self.db)) != seen:
                    self.access.reload()
                    self.model_cache.invalidate()
                    seen = number


async def _of_app(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


ServicesDep = Annotated[Services, Depends(_of_app)]
"""The type of a route's parameter that receives the server's `Services`."""
