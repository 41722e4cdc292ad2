"""What broken streaks have in common, and so which protocol to strengthen."""

from collections import Counter
from collections.abc import Iterator
from datetime import date
from typing import Any

from handrail.handlers.live.monthly import PREVENTIVE
from handrail.handlers.reports.history import History
from handrail.handlers.reports.metrics_routine import BREAK
from handrail.handlers.reports.targets import LEAST


def circumstances(h: History, days: range) -> Iterator[tuple[str, str]]:
    """When each break came, and the failure mode whose protocol is for such times."""
    for signals in (each.signals for each in h.of(BREAK) if each.day in days):
        if "after_release" in signals:
            yield "after a release", "post_release_crash"
        if date.fromisoformat(signals["missed_day"]).toordinal() in h.weekend:
            yield "at the weekend", PREVENTIVE
        else:
            yield f"on a {signals['weekday'].capitalize()}", "work_stress"


def clusters(found: Counter[tuple[str, str]], total: int) -> list[dict[str, Any]]:
    """Where half or more of the breaks, and at least 3, have something in common."""
    return [
        {"when": when, "breaks": count, "of": total, "failure_mode": failure_mode}
        for (when, failure_mode), count in sorted(found.items())
        if count >= max(LEAST, total / 2)
    ]
