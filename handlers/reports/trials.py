"""Each trial's estimate, and the signs of harm in each of its arms."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from math import exp
from typing import Any

from handrail.fsm.errors import InputError, extra
from handrail.handlers.research.decisions import Row, design_of
from handrail.handlers.research.sample import TrialSample


@dataclass
class _Trial:
    latest: Row = field(default_factory=dict)
    decisions: int = 0
    sample: TrialSample = field(default_factory=TrialSample)
    arms: tuple[Counter[str], Counter[str]] = field(default_factory=lambda: (Counter(), Counter()))


class Trials:
    def __init__(self) -> None:
        self._designs: defaultdict[tuple[object, ...], _Trial] = defaultdict(_Trial)

    def add(self, decisions: Iterable[Row]) -> None:
        for row in decisions:
            trial = self._designs[row["trial"], *design_of(row)]
            if row["at"] >= trial.latest.get("at", row["at"]):
                trial.latest = row
            trial.decisions += 1
            trial.sample.add(row["subject"], row, ())
            if row["available"] and row["paused"] is not None:
                trial.arms[row["treated"]].update(
                    windows=1, pauses=int(row["paused"]), missed_check_ins=1 - row["checked_in"]
                )

    def result(self) -> list[dict[str, Any]]:
        in_order = sorted(self._designs.values(), key=lambda each: each.latest["at"])
        current = {each.latest["trial"]: each for each in in_order}
        return [_summary(current[name]) for name in sorted(current)]


def _summary(trial: _Trial) -> dict[str, Any]:
    row = trial.latest
    return {
        **{name: row[name] for name in ("trial", "message", "vary", "probability")},
        "outcome": row["measure"],
        "window_hours": round((row["window_ends_at"] - row["at"]) / 3600, 2),
        "decisions": trial.decisions,
        "people": len({each.subject for each in trial.sample.rows}),
        **_estimate(trial.sample),
        "arms": {
            arm: {name: counts[name] for name in ("windows", "pauses", "missed_check_ins")}
            for arm, counts in (("treated", trial.arms[True]), ("untreated", trial.arms[False]))
        },
    }


def _estimate(sample: TrialSample) -> dict[str, Any]:
    try:
        with extra("research", "an estimate"):
            from handrail.handlers.research.estimators import fit

        found = fit(sample)
    except InputError as error:
        return {"effect": None, "scale": None, "note": str(error)}
    return {"effect": found.effects[0]._asdict(), "scale": found.scale, "note": None}


def interval(trial: dict[str, Any]) -> dict[str, tuple[str, float]]:
    """The estimate, its limits and no effect: each as a label, and in per cent from the left."""
    points = {name: trial["effect"][name] for name in ("low", "estimate", "high")} | {"none": 0}
    reach = max(map(abs, points.values())) or 1
    as_ratio = trial["scale"] == "log_relative_risk"
    return {
        name: (f"{exp(min(x, 20)):.2f}" if as_ratio else f"{x:+.2f}", round(50 + 45 * x / reach, 1))
        for name, x in points.items()
    }
