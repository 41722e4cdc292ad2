"""Deleting evidence: at once on an ordinary day, and after cooling off in a crisis."""

import math
from collections.abc import Iterable

from handrail.fsm.calendar import HOUR
from handrail.fsm.effects import Answer, Event
from handrail.fsm.errors import SignalError
from handrail.fsm.signals import Signal
from handrail.handlers.keepsakes import capsules, evidence
from handrail.handlers.model.inputs import EvidenceQuery, composed_id
from handrail.handlers.model.person import Hold, Person
from handrail.handlers.model.signals import DeletionConfirmed, DeletionRequested, EvidenceAdded
from handrail.handlers.model.turn import Turn
from handrail.handlers.speaking.lines import PLAIN, Content, Line, counted

TIMER = "deletion"
MOST_HELD = 5000


def _covering(holds: Iterable[Hold]) -> EvidenceQuery:
    holds = list(holds)
    return EvidenceQuery(
        frozenset(item for hold in holds for item in hold.ids or ()),
        max((hold.through for hold in holds if hold.ids is None), default=0),
    )


def evidence_wanted(person: Person, signal: Signal) -> EvidenceQuery | None:
    """The stored evidence that must be looked up before this signal is decided."""
    if isinstance(signal, EvidenceAdded):
        return EvidenceQuery(frozenset({signal.evidence_id}))
    if isinstance(signal, DeletionRequested):
        return _covering([Hold(signal.evidence_ids, person.signals, 0.0)])
    if isinstance(signal, DeletionConfirmed) and person.holds:
        return _covering(hold for hold in person.holds if hold.ripe)
    return None


def sweeping(turn: Turn, signal: DeletionRequested) -> bool:
    ids = signal.evidence_ids
    return ids is None or len(set(ids)) >= turn.profile.identity_crisis.deleted_items


def request(turn: Turn, signal: DeletionRequested) -> None:
    person = turn.person
    if signal.evidence_ids == ():
        return
    # A late request opens no crisis, but being offline at midnight must not skip the hold.
    in_crisis = "identity_crisis" in person.episodes or (turn.late and sweeping(turn, signal))
    if not in_crisis or not person.preferences.cooling_off:
        _delete(turn)
        return
    due_at = turn.now + turn.profile.identity_crisis.hold_hours * HOUR
    person.holds.append(Hold(signal.evidence_ids, person.signals, due_at))
    _schedule(person)
    turn.say("deletion.held")


def check_room(person: Person, signal: DeletionRequested) -> None:
    held = sum(len(hold.ids or "*") for hold in person.holds)
    if held + len(signal.evidence_ids or ()) > MOST_HELD:
        raise SignalError("evidence_ids", f"over {MOST_HELD} would be held; confirm or withdraw")


def ripen(turn: Turn) -> None:
    """Ends the wait of every hold that has cooled off, or no longer needs to."""
    person = turn.person
    for hold in person.holds:
        if not hold.ripe and (hold.due_at <= turn.now or not person.preferences.cooling_off):
            hold.ripe = True
            turn.say("deletion.reminder")
    _schedule(person)


def confirm(turn: Turn) -> None:
    person = turn.person
    if any(hold.ripe for hold in person.holds):
        _delete(turn)
        person.holds = [hold for hold in person.holds if not hold.ripe]
        turn.emit(Answer, allowed=True, code="ok", reason="The evidence is deleted.")
    elif person.holds:
        wait = counted(math.ceil((person.holds[0].due_at - turn.now) / HOUR), "more hour")
        reason = f"The request is held for {wait}, unless cooling_off is turned off."
        turn.emit(Answer, allowed=False, code="cooling_off", reason=reason)
    else:
        turn.emit(Answer, allowed=False, code="nothing_held", reason="No deletion is waiting.")


def withdraw(turn: Turn) -> None:
    turn.person.holds = []
    _schedule(turn.person)


def _schedule(person: Person) -> None:
    person.timers.pop(TIMER, None)
    if waiting := [hold.due_at for hold in person.holds if not hold.ripe]:
        person.timers[TIMER] = min(waiting)


def _delete(turn: Turn) -> None:
    """Deletes the rows that were looked up for this signal."""
    person, rows = turn.person, turn.judgement.evidence
    keepsakes = person.keepsakes
    texts = []
    for row in rows:
        turn.remove("evidence", row.id)
        if row.counted:
            keepsakes.counts[row.item_type] -= 1
            keepsakes.invested = max(0.0, round(keepsakes.invested - row.amount, 6))
        if row.text_id is not None:
            texts += [row.text_id, composed_id(row.text_id)]
    for text in texts:
        turn.remove("capsules", capsules.capsule_id(person, text))
    turn.dropped_texts += tuple(texts)
    ids = list(dict.fromkeys(row.evidence_id for row in rows))
    evidence.withdraw(turn, set(ids))
    turn.emit(Event, event="evidence_deleted", evidence_ids=ids, count=len(ids))


def _held(turn: Turn) -> Content:
    return Content({"hours": counted(turn.profile.identity_crisis.hold_hours, "hour")})


def _reminder(turn: Turn) -> Content | None:
    return PLAIN if any(hold.ripe for hold in turn.person.holds) else None


LINES = (
    Line("deletion.held", _held),
    Line("deletion.reminder", _reminder, retry=True, with_next_signal=True),
)
