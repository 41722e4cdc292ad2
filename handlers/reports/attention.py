"""Who needs attention: the stored flags that only a human can close, beside the red flags."""

from math import inf
from typing import Any

from handrail.fsm.calendar import iso_date
from handrail.handlers.live.flags import TITLES
from handrail.handlers.reports.flags import earlier_findings
from handrail.handlers.reports.history import History
from handrail.handlers.storage.flags import URGENCIES
from handrail.handlers.vocabulary import URGENCY

Line = dict[str, Any]


def stored_flags(h: History, days: range) -> list[Line]:
    """As they stood at the range's end: all that were open, and those closed within it."""

    def day_before_end(at: float | None) -> str | None:
        return None if at is None or at >= h.end else iso_date(h.day_of(at))

    rows = [row for row in h.flags if row["opened_at"] < h.end]
    if h.owed_flags:  # they will be opened when the database is next written
        open_now = {row["reason"] for row in rows if row["closed_at"] is None}
        rows += [
            {"id": None, "reason": why, "urgency": URGENCY[why], "opened_at": at, "raised_at": at}
            for why, at in earlier_findings(h)
            if why not in open_now
        ]
    lines = []
    for row in rows:
        opened = iso_date(h.day_of(row["opened_at"]))
        closed, taken = day_before_end(row.get("closed_at")), day_before_end(row.get("taken_at"))
        if closed is None or closed >= iso_date(days.start):
            lines.append(
                {
                    "subject": h.subject,
                    "flag": row["id"],
                    "reason": row["reason"],
                    "title": TITLES[row["reason"]],
                    "urgency": row["urgency"],
                    "open": closed is None,
                    "opened": opened,
                    "latest": day_before_end(row["raised_at"]) or opened,
                    "taken_by": taken and row["taken_by"],
                    "closed": closed,
                    "closed_by": closed and row["closed_by"],
                }
            )
    return lines


def with_standing(red_flag: Line, stored: list[Line]) -> Line:
    """Adds whether a flag is open for it, or who has closed one since it was last seen."""
    alike = [each for each in stored if each["reason"] == red_flag["flag"]]
    is_open = any(each["open"] for each in alike)
    since = [each for each in alike if not is_open and each["closed"] >= red_flag["date"]]
    return {**red_flag, "open": is_open, "closed_by": since[-1]["closed_by"] if since else None}


def is_pressing(red_flag: Line) -> bool:
    return bool(red_flag["open"] or (red_flag["recent"] and not red_flag["closed_by"]))


def in_order(stored: list[Line]) -> list[Line]:
    """Open ones by urgency, then closed ones, and within those the newest first."""
    newest = sorted(stored, key=lambda each: each["closed"] or each["latest"], reverse=True)
    return sorted(
        newest, key=lambda each: URGENCIES.index(each["urgency"]) if each["open"] else inf
    )
