"""Open flags, as whoever looks after the people sees them. docs/coach/care.md describes them."""

import re
from datetime import datetime

from handrail.fsm.calendar import utc
from handrail.fsm.effects import Frozen
from handrail.fsm.errors import InputError
from handrail.handlers.storage.flags import URGENCIES, FlagRow, Place, open_flag, open_flags
from handrail.handlers.vocabulary import Urgency
from handrail.persistence.store import Transaction

_ID = re.compile(r"[\w.-]+", re.ASCII)
_CURSOR = re.compile(rf"({_ID.pattern})~(\d)~(\d{{1,10}}\.\d+)~(\d{{1,10}}\.\d+)", re.ASCII)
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

    @property
    def cursor(self) -> str:
        """Its place in the list, which stays where it is when the flag closes or rises."""
        times = (f"{each.timestamp():.6f}" for each in (self.raised_at, self.opened_at))
        return "~".join((self.flag, str(URGENCIES.index(self.urgency)), *times))


def listed(
    tx: Transaction, subject: str | None, limit: int | None = None, after: str | None = None
) -> list[Flag]:
    """`after` is a cursor, or the id of an open flag."""
    if limit is not None and not (isinstance(limit, int) and limit >= 0):
        raise InputError("limit: must be a whole number, 0 or more")
    return [*map(_flag, open_flags(tx, subject, limit, _place(tx, after) if after else None))]


def _place(tx: Transaction, after: str) -> Place:
    if _ID.fullmatch(after := str(after)) and (row := open_flag(tx, after)):
        after = _flag(row).cursor
    if not (parts := _CURSOR.fullmatch(after)):
        raise InputError("after: is neither a cursor nor an open flag's id")
    return int(parts[2]), float(parts[3]), float(parts[4]), parts[1]


def _flag(row: FlagRow) -> Flag:
    fields = {name: row["id" if name == "flag" else name] for name in Flag.model_fields}
    for name in ("opened_at", "raised_at", "overdue_at", "taken_at"):
        fields[name] = None if fields[name] is None else utc(fields[name])
    return Flag.unchecked(fields)
