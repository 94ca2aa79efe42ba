"""The long-lived parts of one server, which routes receive as a dependency."""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Request

from foldwise.api import estimates
from foldwise.api.access import Access
from foldwise.api.alias_metrics import AliasMetrics
from foldwise.api.heavy_work import HeavyWork
from foldwise.api.job_watcher import JobWatcher
from foldwise.api.metrics import Metrics
from foldwise.jobs.artifacts import JobArtifacts
from foldwise.jobs.datasets import Datasets
from foldwise.jobs.explanations import Explainers
from foldwise.jobs.runner import JobRunner
from foldwise.jobs.service import JobService
from foldwise.jobs.transient_errors import RepeatedTask
from foldwise.models.cache import ModelCache
from foldwise.models.drift_monitor import DriftMonitor
from foldwise.settings import Settings
from foldwise.store import revision
from foldwise.store.migrate import open_database
from foldwise.workers.opening import on_demand, open_pool

Result = TypeVar("Result")

_WATCH_SECONDS = 0.4
_COUNTING_SECONDS = 2


class Services:
    """A server's database, worker pool, job runner and model cache.

    Making one opens the database, starts the workers and begins to run jobs. An `embedded` one
    serves a single CLI command: it starts workers only to fit, and runs no other queued job.
    """

    def __init__(self, settings: Settings, embedded: bool = False) -> None:
        self.settings = settings
        self.job_watcher = JobWatcher()
        self.heavy_work = HeavyWork(settings)
        with ExitStack() as stack:
            self.db = open_database(settings.db)
            stack.callback(self.db.close)
            seen = revision.current(self.db)
            self.access = Access(self.db, settings)
            self.datasets = Datasets(self.db, settings)
            self.pool = on_demand(settings) if embedded else open_pool(settings)
            stack.callback(self.pool.close)
            self.artifacts = JobArtifacts(self.db, settings, self.datasets, self.pool)
            self.drift = DriftMonitor(self.db, self.artifacts.problem)
            stack.callback(self.drift.try_to_flush)
            self.model_cache = ModelCache(self.db, settings, self.artifacts.refit, self.drift)
            stack.callback(self.model_cache.close)
            self.explainers = Explainers(self.db, settings)
            stack.callback(self.explainers.close)
            self.metrics = Metrics(
                self.db, self.pool, self.heavy_work, self.job_watcher, self.model_cache
            )
            self.metrics.registry.register(AliasMetrics(self.drift))
            parts = (self.db, settings, self.datasets, self.pool)
            self.runner = JobRunner(*parts, self.job_watcher.changed, embedded)
            stack.callback(self.runner.close)
            self.jobs = JobService(*parts, self.runner)
            self._closing = threading.Event()
            stack.callback(self._closing.set)
            threading.Thread(target=self._watch, args=(seen,), name="watch", daemon=True).start()
            threading.Thread(target=self._count_inputs, name="drift", daemon=True).start()
            self.close = stack.pop_all().close

    async def reading(self, function: Callable[..., Result], *args: Any, memory: int = 0) -> Result:
        """Run something that holds a whole table, or a job's results: about `memory` bytes."""
        return await self.heavy_work.compute(partial(function, *args), memory)

    async def on_pool(self, function: Callable[..., Result], *args: Any, memory: int = 0) -> Result:
        """Run something that waits for the workers, and holds about `memory` bytes meanwhile."""
        return await self.heavy_work.wait_for_pool(partial(function, *args), memory)

    async def in_pieces(self, function: Callable[..., Result], *args: Any) -> Result:
        """Run something that takes a table through a model, a piece at a time."""
        run = self.model_cache.threads.run_table
        return await self.heavy_work.run_with(run, partial(function, *args), estimates.PIECE)

    def _count_inputs(self) -> None:
        counting = RepeatedTask("Storing counts of models' inputs")
        while not self._closing.wait(_COUNTING_SECONDS):
            with counting.attempt():
                self.drift.flush()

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
