"""Which flags are pushed to the operator's phone, and in what words."""

from handrail.fsm.calendar import DAY
from handrail.fsm.effects import Event
from handrail.handlers.live.flags import TITLES
from handrail.handlers.model.effects import Effect
from handrail.handlers.storage.flags import FlagRow, open_flags
from handrail.persistence.store import Transaction

# An upgrade can find hundreds of old signs at once, and they would bury the one from last night.
STALE_SECONDS = 14 * DAY

_AGAIN = "flag_repeated"
_LEADS = {
    "flag_opened": "Urgent",
    "flag_overdue": "Overdue, and nobody has taken it",
    _AGAIN: "Urgent, and not for the first time",
}


def is_urgent(effect: Effect) -> bool:
    """A flag that is still open cannot open again, so a new spell of acute risk counts too."""
    if effect.kind == "transition":
        return effect.machine == "risk" and effect.source != effect.target == "acute"
    return (
        effect.kind == "event"
        and effect.event in _LEADS
        and getattr(effect, "urgency", None) == "now"
    )


def page_for(tx: Transaction, effect: Effect, now: float) -> Event | None:
    """None if nobody is needed any more. Its fields are the stored flag's, whatever was emitted."""
    for row in sorted(open_flags(tx, effect.subject), key=lambda row: row["id"]):
        is_pressing = row["urgency"] == "now" and row["raised_at"] > now - STALE_SECONDS
        if is_pressing and _is_about(effect, row):
            event = effect.event if effect.kind == "event" else _AGAIN
            about = {"flag": row["id"], "reason": row["reason"], "urgency": row["urgency"]}
            return Event(id=effect.id, subject=effect.subject, at=effect.at, event=event, **about)
    return None


def _is_about(effect: Effect, row: FlagRow) -> bool:
    if effect.kind == "event":
        return row["id"] == getattr(effect, "flag", None) and row["taken_at"] is None
    # A subject's ids rise, so this flag was open before the move. Stored times are rounded down.
    return bool(row["id"] < effect.id and row["raised_at"] > effect.at.timestamp() - 1)


def text_of(page: Effect, *, named: bool) -> str:
    fields = page.model_dump()
    lines = [f"{_LEADS[fields['event']]}: {TITLES[fields['reason']].lower()}."]
    lines += [f"Subject: {page.subject}"] * named
    return "\n".join([*lines, f"Flag: {fields['flag']}"])
