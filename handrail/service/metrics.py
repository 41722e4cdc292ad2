"""Prometheus metrics. No label holds a subject's name, or anything else that a client chose."""

import os
from collections.abc import Callable
from types import SimpleNamespace

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from handrail.delivery import delivery_counts
from handrail.persistence import holds
from handrail.persistence.store import Transaction
from handrail.persistence.timers import earliest_timer, parked_timers
from handrail.runtime.finding import every_count
from handrail.runtime.runtime import Runtime

# With this set, each worker keeps its counts in a file there, and any of them can add them up.
SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"

_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class Metrics:
    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        self._seconds = Histogram(
            "handrail_http_request_duration_seconds",
            "Requests, and how long they took.",
            ("method", "route", "status"),
            buckets=_BUCKETS,
            registry=self._registry,
        )
        self._series: dict[tuple[str, str, int], Histogram] = {}
        signals = Counter(
            "handrail_signals", "Signals sent over HTTP.", ("outcome",), registry=self._registry
        )
        self.accepted, self.refused = signals.labels("accepted"), signals.labels("refused")

    def observe(self, method: str, route: str, status: int, seconds: float) -> None:
        labels = (method, route, status)
        if (series := self._series.get(labels)) is None:
            series = self._series[labels] = self._seconds.labels(*labels)
        series.observe(seconds)

    def text(self, stored: list[Metric]) -> bytes:
        counted: Collector = self._registry
        if SHARED_FOLDER in os.environ:
            counted = MultiProcessCollector(None)  # type: ignore[no-untyped-call]
        up = GaugeMetricFamily("handrail_database_up", "Whether it works.", int(bool(stored)))
        gathered = SimpleNamespace(collect=lambda: [*counted.collect(), up, *stored])
        return generate_latest(gathered)


def gauge_by(label: str, name: str, meaning: str, counts: dict[str, int]) -> Metric:
    family = GaugeMetricFamily(name, meaning, labels=[label])
    for value, count in sorted(counts.items()):
        family.add_metric([value], count)
    return family


def stored_metrics(
    runtime: Runtime, own: Callable[[Transaction], list[Metric]], tx: Transaction
) -> list[Metric]:
    """What the database says, which is the same on every worker. `own` gives the program's."""
    program, now = runtime.programs.current(tx), runtime.now()
    parked, due, waiting = len(parked_timers(tx)), earliest_timer(tx), delivery_counts(tx)
    lag = 0.0 if due is None else max(0.0, now - due)
    stopped = sum(hold.until is None for hold in holds.held(tx, now).values())
    instances = GaugeMetricFamily(
        "handrail_instances", "Instances in each innermost state.", labels=["machine", "state"]
    )
    for name, machine in program.own.items():
        for state, count in every_count(tx, machine).items():
            instances.add_metric([name, state], count)
    return [
        *own(tx),
        instances,
        gauge_by("state", "handrail_undelivered", "Effects not yet delivered.", waiting),
        GaugeMetricFamily("handrail_destinations_stopped", "Those that answered 410.", stopped),
        GaugeMetricFamily("handrail_timers_parked", "Timers set aside after an error.", parked),
        GaugeMetricFamily("handrail_timer_lag_seconds", "How overdue the oldest timer is.", lag),
    ]
