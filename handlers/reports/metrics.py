"""The 45 metrics in the report's order, and the table of them in docs/coach/metrics.md."""

import sys
from collections.abc import Iterable, Sequence
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any

from handrail.handlers.reports import metrics_lows, metrics_practice, metrics_routine
from handrail.handlers.reports.cases import Case, Pool
from handrail.handlers.reports.history import History
from handrail.handlers.reports.targets import Metric
from handrail.handlers.reports.wording import DESCRIBED, title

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


def reference() -> str:
    lines = ["", "A metric needs the cases in brackets, on each side of any comparison.", ""]
    lines += ["| Metric | Definition | Target |", "|---|---|---|"]
    for failure_mode, metrics in groupby(METRICS, key=attrgetter("failure_mode")):
        lines.append(f"| **{title(failure_mode)}** |||")
        for m in metrics:
            least = m.target.needs.split()[0]
            lines.append(f"| `{m.id}` ({m.unit}) | {m.definition} | {m.target.text} ({least}) |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":  # rewrites the last section of the page that is named
    page = Path(sys.argv[1])
    start, heading, _ = page.read_text("utf-8").partition("## Definitions\n")
    page.write_text(start + heading + reference(), "utf-8")
