"""A flag asks a human to look. However old it gets, only a named human closes it.

A subject has one instance for each reason, so a repeat finds the flag that is already open.
"""

from msgspec import Struct

from handrail.fsm.api import Edge, Machine, State, Timer
from handrail.fsm.calendar import HOUR
from handrail.fsm.errors import SignalError, brief
from handrail.handlers.model.effects import Answer
from handrail.handlers.model.occasions import FLAG_RAISED
from handrail.handlers.model.person import Person
from handrail.handlers.model.signals import FlagClosed, FlagNoted, FlagTaken, OperatorSignal
from handrail.handlers.model.turn import CoachTurn
from handrail.handlers.vocabulary import URGENCY

CLOSED, OPEN, WAITING, OVERDUE, TAKEN = "closed", "open", "waiting", "overdue", "taken"


class Raised(Struct, omit_defaults=True):
    times: int = 0  # since it was opened
    taken_by: str = ""


Turn = CoachTurn[Raised]


def _reason(turn: Turn) -> str:
    return turn.machine.name.partition("/")[2]


def _record(turn: Turn, **columns: object) -> None:
    turn.record("flags", turn.person.flags[_reason(turn)], **columns)


def _emit(turn: Turn, event: str) -> None:
    reason = _reason(turn)
    turn.emit(event, flag=turn.person.flags[reason], reason=reason, urgency=URGENCY[reason])


def open_the_flag(turn: Turn) -> None:
    reason = _reason(turn)
    turn.person.flags[reason], turn.instance.data = turn.new_id(), Raised()
    _record(turn, reason=reason, urgency=URGENCY[reason], opened_at=turn.detail)
    count_it(turn)
    _emit(turn, "flag_opened")


def count_it(turn: Turn) -> None:
    turn.data.times += 1
    _record(turn, raised_at=turn.detail, times=turn.data.times)


def escalate(turn: Turn) -> None:
    _record(turn, overdue_at=turn.now)
    _emit(turn, "flag_overdue")


def note_who_took_it(turn: Turn) -> None:
    turn.data.taken_by = turn.signal.by
    _record(turn, taken_at=turn.at, taken_by=turn.signal.by)


def close_the_flag(turn: Turn) -> None:
    _record(turn, closed_at=turn.at, closed_by=turn.signal.by, outcome=turn.signal.outcome)
    del turn.person.flags[_reason(turn)]


def _patience(turn: Turn) -> float:
    return turn.profile.flags.overdue_hours[URGENCY[_reason(turn)]] * HOUR


UNTAKEN = Timer("untaken", wait=_patience, label="an hour, a day or a week, by urgency")

# fmt: off
FLAG: Machine[Turn] = Machine("flag", [
    CLOSED,
    State(OPEN, states=[State(WAITING, timers=UNTAKEN), OVERDUE, TAKEN]),
], [
    Edge(CLOSED,  FLAG_RAISED, WAITING, None, open_the_flag,    "open"),
    Edge(OPEN,    FLAG_RAISED, None,    None, count_it,         "repeat"),
    Edge(WAITING, UNTAKEN,     OVERDUE, None, escalate,         "escalate"),
    Edge(OPEN,    FlagTaken,   TAKEN,   None, note_who_took_it, "take"),
    Edge(OPEN,    FlagClosed,  CLOSED,  None, close_the_flag,   "close"),
], data=Raised, silent=True)
# fmt: on

BY_REASON = {reason: FLAG.keyed(reason) for reason in URGENCY}


def _reason_for(person: Person, signal: OperatorSignal) -> str | None:
    return next((why for why, flag in person.flags.items() if flag == signal.flag), None)


def check_from_operator(person: Person, signal: OperatorSignal) -> None:
    """Refuses a live signal from an operator who has not seen how the flag now stands."""
    if isinstance(signal, FlagNoted) and signal.flag.startswith(f"{person.origin}-"):
        return  # a closed flag takes notes too
    if (reason := _reason_for(person, signal)) is None:
        raise SignalError("flag", f"the subject has no open flag {brief(signal.flag)}")
    found = person.machines[BY_REASON[reason].name]
    raised: Raised = FLAG.data_of(found)
    if isinstance(signal, FlagClosed) and (signal.times or 1) != raised.times:
        cause = f"the flag's count is now {raised.times}; look at what is new, and give that count"
        raise SignalError("times", cause)
    if isinstance(signal, FlagTaken) and found.state == TAKEN:
        # A flag that was taken before format 3 has its holder's name only in the table.
        holder = raised.taken_by or signal.instead_of or "a colleague"
        if holder not in (signal.by, signal.instead_of):
            raise SignalError("instead_of", f"{brief(holder)} has the flag; name them to take over")


def take_from_operator(turn: Turn, signal: OperatorSignal) -> None:
    if reason := _reason_for(turn.person, signal):
        turn.tell(BY_REASON[reason], signal.type)
    elif not isinstance(signal, FlagNoted):
        turn.add(Answer, allowed=False, code="not_found", reason="No such flag is open.")
