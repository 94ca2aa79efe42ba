"""Prometheus metrics for each alias."""

from collections.abc import Iterator
from contextlib import suppress

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from foldwise.errors import Unavailable
from foldwise.models.drift_monitor import DriftMonitor


class AliasMetrics(Collector):
    """This server's predictions, and the drift that all servers together have seen."""

    def __init__(self, monitor: DriftMonitor) -> None:
        self._monitor = monitor

    def collect(self) -> Iterator[Metric]:
        self._monitor.try_to_flush()
        rows = CounterMetricFamily(
            "foldwise_alias_predictions", "Rows predicted by an alias's model.", labels=["alias"]
        )
        for alias, count in dict(self._monitor.rows_by_alias).items():
            rows.add_metric([alias], count)
        yield rows
        drifted = GaugeMetricFamily(
            "foldwise_drifted_columns", "Inputs unlike those of training.", labels=["alias"]
        )
        with suppress(Unavailable):
            for alias, count in self._monitor.drifted_by_alias().items():
                drifted.add_metric([alias], count)
        yield drifted
