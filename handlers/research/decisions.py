"""The `decisions` table, as analyses read it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from handrail.fsm.errors import InputError, brief, nearest
from handrail.handlers.research.sample import TrialSample
from handrail.handlers.storage.schema import RECORDS
from handrail.persistence.records import all_records
from handrail.persistence.store import Transaction

Row = dict[str, Any]

CONTEXT = (
    *("recent_mood", "recent_tasks", "recent_sends", "notifications_today"),
    *("weekend", "days_enrolled", "decision_point"),
)


def as_of(row: Row, now: float) -> Row:
    """A window ends on time even if the person is never heard from again."""
    if row["window_ends_at"] <= now:
        return row | {"outcome": row.get("outcome_so_far")}
    return row | dict.fromkeys(("outcome", "checked_in", "paused"))


def stored_decisions(tx: Transaction, now: float) -> list[Row]:
    """By subject, and then in the order of time."""
    return [as_of(row, now) for row in all_records(tx, "decisions", RECORDS["decisions"].columns)]


def design_of(row: Row) -> tuple[object, ...]:
    return row["message"], row["vary"], row["measure"], round(row["window_ends_at"] - row["at"])


def by_trial(rows: Iterable[Row]) -> dict[str, list[Row]]:
    """A trial whose message, outcome or window was changed begins again."""
    trials = defaultdict(list)
    for row in rows:
        trials[row["trial"]].append(row)
    latest = {name: design_of(max(own, key=lambda row: row["at"])) for name, own in trials.items()}
    return {
        name: [r for r in trials[name] if design_of(r) == latest[name]] for name in sorted(trials)
    }


def choose_trial(wanted: str | None, names: Sequence[str]) -> str:
    if not names:
        raise InputError(
            "too few people: no trial has made a decision; the profile needs a [trials.NAME] "
            "table, and people must have set research to true"
        )
    if wanted is None and len(names) > 1:
        raise InputError(f"name a trial with --trial: {', '.join(map(brief, names[:20]))}")
    if wanted is not None and wanted not in names:
        raise InputError(f"unknown trial {brief(wanted)}; {nearest(wanted, names)}")
    return wanted or names[0]


def sample_of(rows: Iterable[Row], covariates: Sequence[str] = ()) -> TrialSample:
    for name in covariates:
        if name not in CONTEXT:
            raise InputError(f"unknown column {brief(name)}; use one of {', '.join(CONTEXT)}")
    sample = TrialSample(covariates)
    for row in rows:
        sample.add(row["subject"], row, [row[name] for name in covariates])
    return sample
