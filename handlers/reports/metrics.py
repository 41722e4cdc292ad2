"""The 45 metrics in the report's order."""

from collections.abc import Iterable, Sequence
from typing import Any

from handrail.handlers.reports import metrics_lows, metrics_practice, metrics_routine
from handrail.handlers.reports.cases import Case, Pool
from handrail.handlers.reports.history import History
from handrail.handlers.reports.targets import Metric
from handrail.handlers.reports.wording import DESCRIBED

METRICS = tuple(
    found
    for failure_mode in DESCRIBED
    for module in (metrics_lows, metrics_practice, metrics_routine)
    for found in vars(module).values()
    if isinstance(found, Metric) and found.failure_mode == failure_mode
)


def cases_of(history: History) -> list[list[Case]]:
    """One list for each of `METRICS`."""
    return [list(metric.cases(history)) for metric in METRICS]


class Scorecard:
    def __init__(self) -> None:
        self._pools = [Pool(metric.target.period) for metric in METRICS]

    def add(self, cases: Sequence[Iterable[Case]], days: range) -> None:
        for pool, found in zip(self._pools, cases, strict=True):
            pool.add(found, days.start, days.stop - 1)

    def results(self) -> list[dict[str, Any]]:
        return [metric.result(pool) for metric, pool in zip(METRICS, self._pools, strict=True)]
