"""Prometheus metrics."""

from collections.abc import Iterator
from functools import cache, partial

from anyio import CapacityLimiter, to_thread
from prometheus_client import (
    CollectorRegistry,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from foldwise.api.heavy_work import HeavyWork
from foldwise.api.job_watcher import JobWatcher
from foldwise.api.scrape_query import ScrapeQuery
from foldwise.engine.fast_paths import failure_counts
from foldwise.models.cache import ModelCache
from foldwise.store import jobs
from foldwise.store.database import Database
from foldwise.workers import Pool

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 60, 300)
_DATABASE_SECONDS = 2.0


class Metrics(Collector):
    """Requests and predictions are counted as they happen; the rest is read when scraped."""

    def __init__(
        self, db: Database, pool: Pool, heavy: HeavyWork, watcher: JobWatcher, models: ModelCache
    ) -> None:
        self._models = models
        self._heavy = heavy
        self._watcher = watcher
        self._pool = pool
        self._unfinished = ScrapeQuery(partial(jobs.count_unfinished, db), _DATABASE_SECONDS)
        # Its own, as requests that wait for the database can use up the common threads.
        self._scraping = CapacityLimiter(1)
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)
        self.predicted_rows = 0  # only the event loop adds to it
        seconds = Histogram(
            "foldwise_request_seconds",
            "Time to answer a request.",
            ["method", "route", "status"],
            buckets=_BUCKETS,
            registry=self.registry,
        )
        self.request_seconds = cache(seconds.labels)

    async def scrape(self) -> bytes:
        """Every metric, in Prometheus's text format."""
        return await to_thread.run_sync(generate_latest, self.registry, limiter=self._scraping)

    def collect(self) -> Iterator[Metric]:
        unfinished = GaugeMetricFamily("foldwise_jobs", "Jobs in the queue.", labels=["status"])
        counts = self._unfinished.counts()
        reachable = bool(counts)
        yield GaugeMetricFamily("foldwise_database_up", "Whether the database answers.", reachable)
        for status, count in counts.items():
            unfinished.add_metric([status], count)
        yield unfinished
        yield from self._requests()
        yield GaugeMetricFamily("foldwise_models_loaded", "Models in memory.", self._models.count)
        yield CounterMetricFamily("foldwise_predictions", "Rows predicted.", self.predicted_rows)
        pool = self._pool
        yield GaugeMetricFamily("foldwise_workers", "Workers in the pool.", pool.size)
        yield GaugeMetricFamily("foldwise_workers_busy", "Workers in a call.", pool.busy)
        yield CounterMetricFamily("foldwise_worker_deaths", "Workers lost in a call.", pool.deaths)
        failures = CounterMetricFamily(
            "foldwise_fast_path_failures", "Faults that stock code stood in for.", labels=["path"]
        )
        for path, count in failure_counts().items():
            failures.add_metric([path], count)
        yield failures

    def _requests(self) -> Iterator[Metric]:
        budget = self._heavy.budget
        long = GaugeMetricFamily("foldwise_long_requests", "Requests under way.", labels=["state"])
        long.add_metric(["working"], self._heavy.running)
        long.add_metric(["waiting_for_memory"], budget.waiting)
        long.add_metric(["waiting_for_job"], self._watcher.waiting)
        yield long
        yield GaugeMetricFamily("foldwise_reserved_bytes", "Memory held for requests.", budget.held)
