"""What broken streaks have in common, and so which protocol to strengthen."""

from collections import Counter
from datetime import date
from typing import Any

from handrail.handlers.live.monthly import PREVENTIVE
from handrail.handlers.reports.history import History
from handrail.handlers.reports.targets import LEAST


class BreakClusters:
    def __init__(self) -> None:
        self._total = self._after_release = self._at_weekend = 0
        self._on_workdays: Counter[str] = Counter()

    def add(self, h: History, days: range) -> None:
        for signals in (each.signals for each in h.of("streak_catastrophize") if each.day in days):
            self._total += 1
            self._after_release += "after_release" in signals
            if date.fromisoformat(signals["missed_day"]).toordinal() in h.weekend:
                self._at_weekend += 1
            else:
                self._on_workdays[signals["weekday"]] += 1

    def clusters(self) -> list[dict[str, Any]]:
        """Where half or more of the breaks, and at least 3, have something in common."""
        found = [
            ("after a release", "post_release_crash", self._after_release),
            ("at the weekend", PREVENTIVE, self._at_weekend),
        ]
        found += [
            (f"on a {day.capitalize()}", "work_stress", count)
            for day, count in sorted(self._on_workdays.items())
        ]
        return [
            {"when": when, "breaks": count, "of": self._total, "failure_mode": failure_mode}
            for when, failure_mode, count in found
            if count >= max(LEAST, self._total / 2)
        ]
