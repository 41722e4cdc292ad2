"""Deleting evidence: at once on an ordinary day, and after cooling off in a crisis."""

import math
from collections.abc import Iterable

from handrail.fsm.api import Edge, Machine, State, Timer, guard, say
from handrail.fsm.calendar import HOUR
from handrail.fsm.errors import SignalError
from handrail.fsm.signals import Signal
from handrail.handlers.keepsakes import capsules, evidence
from handrail.handlers.model.inputs import EvidenceQuery, composed_id
from handrail.handlers.model.person import Hold, Person
from handrail.handlers.model.signals import (
    DeletionConfirmed,
    DeletionRequested,
    DeletionWithdrawn,
    EvidenceAdded,
    KeepsakeChosen,
    Settings,
)
from handrail.handlers.model.turn import Turn
from handrail.handlers.speaking.lines import PLAIN, Content, Line, answer

NONE, HELD, COOLING, RIPE = "none", "held", "cooling", "ripe"
COOLED = Timer("cooled", label="the end of cooling off")
MOST_HELD = 5000
_NAMING_EVIDENCE = ("evidence_added", "keepsake_chosen", "deletion_requested", "deletion_confirmed")


def _covering(holds: Iterable[Hold]) -> EvidenceQuery:
    holds = list(holds)
    of_all = [hold for hold in holds if hold.ids is None]
    return EvidenceQuery(
        frozenset(item for hold in holds for item in hold.ids or ()),
        max((hold.through for hold in of_all), default=0),
        max((hold.asked_at or math.inf for hold in of_all), default=0) + evidence.CLOCKS_DIFFER,
    )


def evidence_wanted(person: Person, signal: Signal, at: float) -> EvidenceQuery | None:
    """The stored evidence that must be looked up before this signal is decided."""
    if signal.type not in _NAMING_EVIDENCE:
        return None
    if isinstance(signal, KeepsakeChosen):
        return EvidenceQuery(frozenset({signal.item})) if signal.keep else None
    if isinstance(signal, EvidenceAdded):
        return EvidenceQuery(frozenset({signal.evidence_id}))
    if isinstance(signal, DeletionRequested):
        return _covering([Hold(signal.evidence_ids, person.signals, 0.0, asked_at=at)])
    if isinstance(signal, DeletionConfirmed) and person.holds:
        return _covering(hold for hold in person.holds if hold.ripe)
    return None


def sweeping(turn: Turn, signal: DeletionRequested) -> bool:
    ids = signal.evidence_ids
    return ids is None or len(set(ids)) >= turn.profile.identity_crisis.deleted_items


def check_room(person: Person, signal: DeletionRequested) -> None:
    held = sum(len(hold.ids or "*") for hold in person.holds)
    if held + len(signal.evidence_ids or ()) > MOST_HELD:
        raise SignalError("evidence_ids", f"over {MOST_HELD} would be held; confirm or withdraw")


def _holds(turn: Turn) -> dict[str, object]:
    holds = turn.person.holds
    return {"held": len(holds), "ripe": sum(hold.ripe for hold in holds)}


def _circumstances(turn: Turn) -> dict[str, object]:
    person = turn.person
    in_crisis = "identity_crisis" in person.episodes
    return {"in_crisis": in_crisis, "cooling_off": person.preferences.cooling_off}


@guard("it names nothing")
def is_empty(turn: Turn) -> bool:
    return bool(turn.signal.evidence_ids == ())


@guard("cooling off is on, and identity_crisis is open", _circumstances)
def should_wait(turn: Turn) -> bool:
    # A late request opens no crisis, but being offline at midnight must not skip the hold.
    person = turn.person
    in_crisis = "identity_crisis" in person.episodes or (turn.late and sweeping(turn, turn.signal))
    return in_crisis and person.preferences.cooling_off


def _cooled(turn: Turn) -> list[Hold]:
    waits = turn.person.preferences.cooling_off
    return [h for h in turn.person.holds if not h.ripe and (h.due_at <= turn.now or not waits)]


@guard("{p.identity_crisis.hold_hours:g} hours have passed, or cooling off is turned off", _holds)
def has_cooled(turn: Turn) -> bool:
    return bool(_cooled(turn))


@guard("a later request is still cooling off", _holds)
def more_are_waiting(turn: Turn) -> bool:
    return not all(hold.ripe for hold in turn.person.holds)


def hold_the_request(turn: Turn) -> None:
    due_at = turn.now + turn.profile.identity_crisis.hold_hours * HOUR
    hold = Hold(turn.signal.evidence_ids, turn.person.signals, due_at, asked_at=turn.at)
    turn.person.holds.append(hold)
    _await_the_next(turn)


def end_the_wait(turn: Turn) -> None:
    for hold in _cooled(turn):
        hold.ripe = True
    _await_the_next(turn)


def _await_the_next(turn: Turn) -> None:
    turn.stop_timer(COOLED)
    if waiting := [hold.due_at for hold in turn.person.holds if not hold.ripe]:
        turn.start_timer(COOLED, min(waiting))


def note_the_deletion(turn: Turn) -> None:
    person, signal = turn.person, turn.signal
    requests = [(hold.ids, hold.asked_at) for hold in person.holds if hold.ripe]
    if isinstance(signal, DeletionRequested):
        requests = [(signal.evidence_ids, turn.at)]
    for ids, at in requests:
        evidence.note_time(person.keepsakes.deleted_at, ids or [evidence.EVERY_ITEM], at or 0.0)


def confirm(turn: Turn) -> None:
    turn.person.holds = [hold for hold in turn.person.holds if not hold.ripe]
    answer(turn, True, "ok", "deleted")


def answer_not_yet(turn: Turn) -> None:
    hours = math.ceil((turn.person.holds[0].due_at - turn.now) / HOUR)
    answer(turn, False, "cooling_off", "cooling_off", wait=lambda w: w.counted(hours, "more_hours"))


def answer_nothing_held(turn: Turn) -> None:
    answer(turn, False, "nothing_held", "nothing_held")


def forget_the_requests(turn: Turn) -> None:
    turn.person.holds = []


def delete_evidence(turn: Turn) -> None:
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
    turn.emit("evidence_deleted", evidence_ids=ids, count=len(ids))


def _held(turn: Turn) -> Content:
    hours = turn.profile.identity_crisis.hold_hours
    return Content({"hours": turn.profile.words.counted(hours, "hour")})


def _reminder(turn: Turn) -> Content | None:
    return PLAIN if any(hold.ripe for hold in turn.person.holds) else None


LINES = (
    Line("deletion.held", _held),
    Line("deletion.reminder", _reminder, retry=True, with_next_signal=True),
)

HOLD = (hold_the_request, say("deletion.held"))
DELETE = (delete_evidence, note_the_deletion)
CONFIRM = (*DELETE, confirm)

# fmt: off
DELETION_HOLD: Machine[Turn] = Machine("deletion_hold", [
    NONE,
    State(HELD, timers=COOLED, states=[COOLING, RIPE]),
], [
    Edge((NONE, HELD), DeletionRequested,  None,    is_empty,         (),                                       "ignore"),
    Edge(NONE,         DeletionRequested,  COOLING, should_wait,      HOLD,                                     "hold"),
    Edge(HELD,         DeletionRequested,  None,    should_wait,      HOLD,                                     "hold_another"),
    Edge((NONE, HELD), DeletionRequested,  None,    None,             DELETE,                                   "delete"),
    Edge(HELD,         (COOLED, Settings), RIPE,    has_cooled,       (end_the_wait, say("deletion.reminder")), "ripen"),
    Edge(RIPE,         DeletionConfirmed,  COOLING, more_are_waiting, CONFIRM,                                  "confirm"),
    Edge(RIPE,         DeletionConfirmed,  NONE,    None,             CONFIRM,                                  "confirm"),
    Edge(COOLING,      DeletionConfirmed,  None,    None,             answer_not_yet,                           "too_soon"),
    Edge(NONE,         DeletionConfirmed,  None,    None,             answer_nothing_held,                      "nothing_held"),
    Edge(HELD,         DeletionWithdrawn,  NONE,    None,             forget_the_requests,                      "withdraw"),
], silent=True)
# fmt: on
