"""Prometheus metrics for each alias."""

from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from foldwise.api.scrape_query import ScrapeQuery
from foldwise.models.drift_monitor import DriftMonitor

_DRIFT_SECONDS = 5.0


class AliasMetrics(Collector):
    """This server's predictions, and the drift that all servers together have seen."""

    def __init__(self, monitor: DriftMonitor) -> None:
        self._monitor = monitor
        self._drifted = ScrapeQuery(self._count_drifted, _DRIFT_SECONDS)

    def _count_drifted(self) -> dict[str, int]:
        self._monitor.try_to_flush()
        return self._monitor.drifted_by_alias()

    def collect(self) -> Iterator[Metric]:
        drifted_columns = self._drifted.counts()  # first, as it brings the rows up to date
        rows = CounterMetricFamily(
            "foldwise_alias_predictions", "Rows predicted by an alias's model.", labels=["alias"]
        )
        for alias, count in dict(self._monitor.rows_by_alias).items():
            rows.add_metric([alias], count)
        yield rows
        drifted = GaugeMetricFamily(
            "foldwise_drifted_columns", "Inputs unlike those of training.", labels=["alias"]
        )
        for alias, count in drifted_columns.items():
            drifted.add_metric([alias], count)
        yield drifted
