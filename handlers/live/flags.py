"""Open flags, as whoever looks after the people sees them. docs/coach/care.md describes them."""

from datetime import datetime
from typing import get_args

from handrail.fsm.calendar import utc
from handrail.fsm.effects import Frozen
from handrail.handlers.storage.flags import FlagRow, open_flags
from handrail.handlers.vocabulary import Urgency
from handrail.persistence.store import Transaction

URGENCIES: tuple[str, ...] = get_args(Urgency)
TITLES = {
    "risk_language": "Words about suicide or self-harm",
    "asked_for_help": "Asked for help",
    "deep_collapse": "A deep collapse",
    "long_low": "Low on most days for two weeks",
    "went_silent": "Went silent at a bad time",
    "long_survival": "14 survival days or more in a row",
    "possible_harm": "The programme may be doing harm",
    "collapses_more_frequent": "Collapses are getting more frequent",
    "crises_more_frequent": "Identity crises are getting more frequent",
    "baseline_shift": "Mood fell below their own baseline",
    "deletion_request": "Asked to delete evidence",
    "crashes_no_better": "Crashes are no better after 90 days",
}


class Flag(Frozen):
    """An open request for a human to look. It holds none of the person's words."""

    flag: str
    subject: str
    reason: str
    urgency: Urgency
    opened_at: datetime
    raised_at: datetime  # when its reason was last seen
    times: int
    overdue_at: datetime | None
    taken_at: datetime | None
    taken_by: str | None


def _rank(row: FlagRow) -> tuple[int, float, float]:
    """Most urgent first, and then the newest. A repeat makes a flag new again."""
    return URGENCIES.index(row["urgency"]), -row["raised_at"], -row["opened_at"]


def listed(tx: Transaction, subject: str | None) -> list[Flag]:
    # Of a subject's flags that were raised together, the last to open is the newest.
    rows = sorted(open_flags(tx, subject), key=lambda row: row["id"], reverse=True)
    return [_flag(row) for row in sorted(rows, key=_rank)]


def _flag(row: FlagRow) -> Flag:
    fields = {name: row["id" if name == "flag" else name] for name in Flag.model_fields}
    for name in ("opened_at", "raised_at", "overdue_at", "taken_at"):
        fields[name] = None if fields[name] is None else utc(fields[name])
    return Flag.unchecked(fields)
